"""What a sample takes from the other settings: its luminosity, and what it is a variation of."""

from collections.abc import Mapping
from typing import Any

from attobarn.analysis.data.samples import FACTORS, Sample
from attobarn.analysis.data.weighing.quantities import Luminosity
from attobarn.files import suggest

HANDED_DOWN = (
    *("tree", "define", "columns", "preselect", "event_id"),
    *("luminosity", "cross_section", *FACTORS, "weight", "sum_of_weights"),
)


def set_apart(samples: Any) -> Any:
    """The samples as they are written. A variation with files of its own becomes one of them."""
    if not isinstance(samples, dict):
        return samples
    found = dict(samples)
    for name, sample in samples.items():
        variations = sample.get("variations") if isinstance(sample, dict) else None
        if not isinstance(variations, dict):
            continue
        apart = {key: v for key, v in variations.items() if isinstance(v, dict) and "files" in v}
        found[name] = sample | {
            "variations": {k: v for k, v in variations.items() if k not in apart}
        }
        for key, variation in apart.items():
            if (own := f"{name}__{key}") in found:
                raise ValueError(f"{own} is a sample, and a variation of {name} too. Rename one")
            found[own] = {"kind": sample.get("kind"), **variation, "varies": name}
    return found


def _inherited(
    sample: Sample, samples: Mapping[str, Sample], luminosity: Luminosity | None
) -> dict[str, Any]:
    if sample.kind == "aux":
        return {}
    observed = [each for each in samples.values() if each.kind == "data"]
    if sample.kind == "mc" and len(observed) == 1:
        luminosity = observed[0].luminosity or luminosity
    given: dict[str, Any] = {"luminosity": luminosity}
    if sample.varies:
        nominal = samples[sample.varies]
        given |= {key: getattr(nominal, key) for key in HANDED_DOWN if nominal.states(key)}
        if nominal.sum_of_weights and nominal.sum_of_weights.value:
            del given["sum_of_weights"]  # That is the sum of other files.
        if sample.cross_section not in (None, nominal.cross_section):
            given = {key: value for key, value in given.items() if key not in FACTORS}
    return given


def handed_down(samples: Mapping[str, Sample], luminosity: Luminosity | None) -> dict[str, Sample]:
    """Each sample with all that holds for it."""
    found, nominal = {}, [n for n, s in samples.items() if s.kind == "mc" and not s.varies]
    for name, sample in samples.items():
        if sample.varies and sample.varies not in nominal:
            raise ValueError(f"{name} varies no simulated sample{suggest(sample.varies, nominal)}")
        given = _inherited(sample, samples, luminosity)
        found[name] = sample.model_copy(
            update={key: value for key, value in given.items() if not sample.states(key)}
        )
        if not found[name].cross_section and any(map(sample.states, FACTORS)):
            raise ValueError(f"{name} has a factor on a cross-section, but no `cross_section`")
        for key in FACTORS if sample.varies else ():
            if samples[str(sample.varies)].states(key) and not found[name].states(key):
                raise ValueError(f"{name} has a cross-section of its own, so give its `{key}` too")
    return found


def own_parts(samples: Mapping[str, Sample], luminosity: Luminosity | None) -> dict[str, Sample]:
    """Each sample less all that `handed_down` would give it."""
    return {
        name: sample.model_copy(
            update={
                key: Sample.model_fields[key].default
                for key, value in _inherited(sample, samples, luminosity).items()
                if getattr(sample, key) == value
            }
        )
        for name, sample in samples.items()
    }
