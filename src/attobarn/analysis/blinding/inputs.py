"""What an analysis works on: whether its views still show that, and what each phase has seen."""

import hashlib
import json
from collections.abc import Iterator, Sequence
from itertools import pairwise
from pathlib import Path

from attobarn.analysis.blinding import gate
from attobarn.analysis.data.samples import View
from attobarn.analysis.state import history
from attobarn.analysis.state.checksums import checksums_of
from attobarn.analysis.state.folder import Analysis
from attobarn.analysis.state.history import Aspect, Inputs, InputsUsed
from attobarn.analysis.state.phases import Phase
from attobarn.errors import UsageError

KINDS: tuple[Aspect, ...] = ("data", "mc", "aux")
# The settings, beside the samples and the image, that change what the work is or what it gives.
SETTINGS = {"type", "results", "simulated", "software", "mounts", "codebases", "resamples"}
NOUNS: dict[Aspect, str] = {
    "data": "the data file",
    "mc": "the simulation file",
    "aux": "the auxiliary file",
    "samples": "the declaration",
    "scripts": "the region's script of the sample",
    "settings": "the setting",
    "question": "the",
    "image": "the",
    "secret": "the",
}
# In place of a declaration that an older version did not keep.
UNRECORDED = {"": ""}
MAX_VALUE = 200


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()


def _by_kind(analysis: Analysis, checksums: dict[str, str]) -> Inputs:
    kinds = {name: sample.kind for name, sample in analysis.config.samples.items()}
    found: Inputs = {kind: {} for kind in KINDS}
    for name, checksum in checksums.items():
        found[kinds.get(name.partition("/")[0], "data")][name] = checksum
    return found


def files_in(inputs: Inputs) -> dict[str, str]:
    return {name: checksum for kind in KINDS for name, checksum in inputs[kind].items()}


def files(analysis: Analysis, *, keep: bool = False) -> dict[str, str]:
    """The SHA-256 of each "sample/file", as it is now."""
    paths = {
        f"{name}/{file}": path
        for name, sample in analysis.config.samples.items()
        for file, path in sample.resolve(analysis.root).items()
    }
    checksums = checksums_of(analysis, paths.values(), keep=keep)
    return {name: checksums[path] for name, path in paths.items()}


def _declared(analysis: Analysis) -> dict[str, str]:
    """With no paths: files that have only moved are the same files."""
    return {
        f"{name}.{key}": json.dumps(value, ensure_ascii=False)
        for name, sample in analysis.config.samples.items()
        for key, value in sample.with_scripts(lambda script: Path(script).name)
        .model_dump(mode="json", exclude_defaults=True, exclude={"files"})
        .items()
    }


def current(analysis: Analysis, *, keep: bool = False) -> Inputs:
    config = analysis.config
    settings = config.model_dump(mode="json", include=SETTINGS)
    found = _by_kind(analysis, files(analysis, keep=keep))
    found["samples"] = _declared(analysis)
    found["scripts"] = gate.script_hashes(analysis)
    found["settings"] = {key: json.dumps(v, ensure_ascii=False) for key, v in settings.items()}
    found["question"] = {"question": _digest(analysis.question)}
    found["secret"] = {"secret": _digest(config.secret or "")}
    if analysis.image.exists():
        found["image"] = {"image": gate.image_hash(analysis, keep=keep)}
    return found


def stale_views(analysis: Analysis, views: Sequence[View], *, keep: bool = False) -> list[View]:
    """Those that were built, but from other files or another declaration than today's."""
    built = {v: analysis.views(v) for v in views if (analysis.root / f"views/{v}.json").is_file()}
    if not built:
        return []
    everything, declaration = files(analysis, keep=keep), gate.inputs_hash(analysis)
    observed = _by_kind(analysis, everything)["data"]
    return [
        view
        for view, record in built.items()
        if record.declaration != declaration
        or record.checksums != (everything if view == "blinded" else observed)
    ]


def require_fresh(analysis: Analysis, phase: Phase, *, keep: bool = False) -> None:
    if stale_views(analysis, phase.views, keep=keep):
        raise UsageError(
            "A sample's files or its declaration have changed since its view was built. To build "
            f"it anew:  {gate.command(analysis, 'resume')}"
        )


def record(analysis: Analysis, phase: Phase | None) -> None:
    """Work begins in this phase. With no phase it is the last run, which gives `results/`."""
    require_fresh(analysis, phase or analysis.phases[-1], keep=True)
    fact = InputsUsed(
        phases=[phase.id] if phase else [],
        inputs=current(analysis, keep=True),
        image=analysis.image.stem,
        set_asides=len(history.read(analysis, history.SetAside)),
    )
    history.append(analysis, fact)


def used(analysis: Analysis) -> list[InputsUsed]:
    """All that was ever worked on. An older version kept only its first view's record of it."""
    if facts := history.read(analysis, InputsUsed):
        return facts
    begun = [p.id for p in analysis.phases if any(analysis.folder(p).glob("rounds/*/*"))]
    if not (begun and (analysis.root / "views/blinded.json").is_file()):
        return []
    view = analysis.views("blinded")
    inputs = _by_kind(analysis, view.checksums)
    same = view.declaration == gate.inputs_hash(analysis)
    inputs["samples"] = _declared(analysis) if same else UNRECORDED
    if same:
        inputs["scripts"] = gate.script_hashes(analysis)
    count = len(history.read(analysis, history.SetAside))
    return [InputsUsed(phases=begun, inputs=inputs, set_asides=count)]


def keep_old_record(analysis: Analysis) -> None:
    """Call it before a view of an older version's analysis can be built anew."""
    for fact in [] if history.read(analysis, InputsUsed) else used(analysis):
        history.append(analysis, fact)


def standing(analysis: Analysis, last: Phase) -> list[InputsUsed]:
    """What the phases up to `last` worked on, in order, less the work that was set aside."""
    asides, found = history.read(analysis, history.SetAside), []
    for fact in used(analysis):
        gone = [analysis.phase(aside.first).index for aside in asides[fact.set_asides :]]
        ids = [phase.id for phase in last.so_far if all(phase.index < first for first in gone)]
        phases = [name for name in fact.phases if name in ids]
        if phases or not (fact.phases or gone or last.later):
            found.append(fact.model_copy(update={"phases": phases}))
    return found


def differing(before: Inputs, after: Inputs) -> list[Aspect]:
    return [a for a in NOUNS if a in before and a in after and before[a] != after[a]]


def _change(aspect: Aspect, old: str | None, new: str | None) -> str:
    if aspect in ("samples", "settings"):
        return f"went from {(old or 'nothing')[:MAX_VALUE]} to {(new or 'nothing')[:MAX_VALUE]}"
    if old is None or new is None:
        return "was added" if new else "was removed"
    return "changed" if aspect == "secret" else f"went from SHA-256 {old[:12]} to {new[:12]}"


def changes(before: Inputs, after: Inputs) -> Iterator[str]:
    """Each difference, as a clause."""
    for aspect in differing(before, after):
        old, new = before[aspect], after[aspect]
        if old == UNRECORDED:
            yield "the samples were declared anew, and the earlier declaration is not on record"
            continue
        for name in old | new:
            if old.get(name) != new.get(name):
                yield f"{NOUNS[aspect]} {name} {_change(aspect, old.get(name), new.get(name))}"


def changes_since(analysis: Analysis, phase: Phase) -> list[str]:
    """How today's inputs differ from the last that were worked on, up to this phase."""
    facts = standing(analysis, phase)
    return list(changes(facts[-1].inputs, current(analysis))) if facts else []


def course(facts: Sequence[InputsUsed]) -> Iterator[tuple[InputsUsed, str]]:
    """Each change, with the first work that met it."""
    for before, after in pairwise(facts):
        yield from ((after, change) for change in changes(before.inputs, after.inputs))
