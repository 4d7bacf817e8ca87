"""A sample as `analysis.yaml` describes it."""

import hashlib
import json
import math
import os
import re
from collections.abc import Callable, Iterator
from fnmatch import fnmatch
from functools import cache
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import Field, NonNegativeInt, ValidationError, field_validator, model_validator

from attobarn.analysis.data import addresses, formats, listing, syntax
from attobarn.analysis.data.stated import without_counts
from attobarn.analysis.data.weighing.quantities import CrossSection, Luminosity, Positive, Share
from attobarn.analysis.data.weighing.settings import Expression, Sum, Variation
from attobarn.errors import UsageError
from attobarn.files import Strict, explain, few

View = Literal["blinded", "partial", "full"]
FRACTION: dict[View, float] = {"blinded": 1.0, "partial": 0.1, "full": 1.0}
FACTORS = ("k_factor", "filter_efficiency")
SIMULATED = ("cross_section", *FACTORS, "weight", "sum_of_weights", "variations", "varies")
# A skim and its file's bookkeeping do not depend on these.
BESIDE_SKIMS = {"files", "description", "group", "luminosity", "trust_files"}
BESIDE_SKIMS |= {"listed_in", "listed_events", "listed_as", "folded"}

SampleName = Annotated[str, Field(pattern=r"^\w[\w.+-]{0,99}$")]


class Scale(Strict):
    """Columns to multiply by one secret factor, which lies within this fraction of 1."""

    scale: list[str] = Field(min_length=1)
    within: float = Field(gt=0, lt=1)


def describe_tied(columns: list[str]) -> Iterator[str]:
    """The sentence that completes the rule of a secret factor, if other columns follow it."""
    if columns:
        yield (
            "These columns are tied to the scaled ones, and change with the secret factor as their "
            f"dimension demands: {few([f'`{name}`' for name in columns], 24)}."
        )


def function_of(region: str) -> tuple[str, str] | None:
    """The file and the function's name, if the region is given as `file.py:function`."""
    match = re.fullmatch(r"(.+\.py):(\w+)", region.strip())
    return (match[1], match[2]) if match else None


def _well_formed(blind: object) -> object:
    """Or pydantic would list how it fails to be each of the things that a rule can be."""
    if isinstance(blind, dict):
        try:
            return Scale.model_validate(blind)
        except ValidationError as error:
            raise ValueError(
                "write a scale as `{scale: [pt1, pt2], within: 0.02}`, with a list of columns and "
                f"a fraction, here for 2% ({explain(error)})"
            ) from None
    is_answer = str(blind).lower() in ("yes", "no", "true", "false", "on", "off")
    if is_answer or not isinstance(blind, str | Scale | None):
        raise ValueError(
            "say what to hide: a region such as `121 < M < 130`, a scale such as "
            "`{scale: [pt1, pt2], within: 0.02}`, or `none` to hide nothing"
        )
    return blind


class Sample(Strict):
    kind: Literal["data", "mc", "aux"]
    """Observed data, simulation, or auxiliary files such as scale factors."""
    files: list[str] = Field(min_length=1)
    """[Files](data.md#files), folders, globs, file lists or URLs."""
    blind: str | list[str] | Scale | None = None
    """[What to hide](blinding.md): a region, a list of regions, a secret factor, or `none`.
    Without it, agents see the columns and no events."""
    trust_blind: bool = False
    """Accepts a region that looks like a mistake, a second scale or tenth, or a study that shows
    what another analysis hides. The note says so."""
    trust_files: list[str] = []
    """Files that look like observed data and are not. The note says that you vouched for them."""
    histograms: list[str] = []
    """The [histograms](histograms.md) to keep, by name or glob. Without it, all are kept."""
    control_histograms: list[str] = []
    """Observed [histograms](histograms.md) that hold no event of the signal region."""
    aux_histograms: list[str] = []
    """Histograms in an observed file that are not observed, such as a luminosity."""
    define: dict[str, str] = {}
    """Named [expressions](blinding.md#expressions), for use in `blind` and `preselect`."""
    event_id: list[str] | None = Field(default=None, min_length=1)
    """The columns that [identify an event](events.md). The usual names are found without it."""
    columns: list[str] | None = Field(default=None, min_length=1)
    """The columns to keep, by name or glob. Without it, all are kept."""
    preselect: str | None = None
    """An expression. Only the rows that pass it are kept."""
    tree: str | None = None
    """The tree or table to read, if a file holds several."""
    description: str = ""
    """What the sample is, for the agents."""

    group: str = ""
    """A name under which plots stack several samples."""
    luminosity: Luminosity | None = None
    """The sample's own. Otherwise a simulation takes that of the only observed sample, or else
    that of the analysis."""
    lumi_mask: str | None = None
    """The certified runs, as CMS' golden JSON or ATLAS' good-runs list in XML."""
    cross_section: CrossSection | None = None
    """A number with its unit, such as `831.76 pb`, or `{value, unit, uncertainty}`."""
    k_factor: Positive | None = None
    """A factor on the cross-section."""
    filter_efficiency: Share | None = None
    """The share of events that the generator's filter kept."""
    weight: Expression | None = None
    """An expression for an event's whole weight. `1` says that events are unweighted."""
    sum_of_weights: Sum | None = None
    """[Where to find it](samples.md#the-sum-of-weights), if the format has no place for it."""
    variations: dict[SampleName, Variation] = {}
    """[Other weights, trees or files](samples.md#variations), by name."""
    varies: str | None = None
    """The sample that this one is a variation of. attobarn fills it in."""
    listed_in: str | None = None
    """The fileset that this sample came from. attobarn fills it in."""
    listed_events: NonNegativeInt | None = None
    """The number of events that the fileset lists. attobarn fills it in."""
    listed_as: str | None = None
    """The table that gave its numbers. attobarn fills it in."""
    plain_names: bool = False
    """Agents know a file such as `a_1000evts.root` as `a_Nevts.root`. attobarn fills it in."""
    folded: dict[Literal["cross_section", "sum_of_weights"], tuple[float, float]] = {}
    """A number of that table, and the branching ratio or `red_eff` that it was multiplied by.
    attobarn fills it in."""

    @model_validator(mode="before")
    @classmethod
    def _factors_beside(cls, given: Any) -> Any:
        """They may be written within `cross_section:` too."""
        within = given.get("cross_section") if isinstance(given, dict) else None
        if not isinstance(within, dict):
            return given
        factors = {key: value for key, value in within.items() if key in FACTORS}
        if twice := [key for key in factors if key in given]:
            raise ValueError(f"`{twice[0]}` is given twice. Give it once")
        rest = {key: value for key, value in within.items() if key not in FACTORS}
        return given | factors | {"cross_section": rest}

    @field_validator("blind", mode="before")
    @classmethod
    def _one_rule(cls, blind: object) -> object:
        if not isinstance(blind, list):
            return _well_formed(blind)
        rules = [rule for place, rule in enumerate(blind) if rule not in blind[:place]]
        if len(rules) == 1 and rules[0] is not None:
            return _well_formed(rules[0])
        if not rules or not all(isinstance(rule, str) and rule != "none" for rule in rules):
            raise ValueError(
                "several rules can only be regions, each an expression or `file.py:function`. "
                "Give `none` or a scale alone, and list all its columns in one scale"
            )
        return rules

    @model_validator(mode="after")
    def _only_data_is_blinded(self) -> Self:
        if self.kind != "data" and self.blind not in (None, "none"):
            raise ValueError("only observed samples are blinded: set `kind: data` or drop `blind`")
        if self.kind == "data" and self.trust_files:
            raise ValueError("`trust_files` belongs to the `mc` or `aux` sample that has them")
        if self.kind != "data" and (self.control_histograms or self.aux_histograms):
            raise ValueError("`control_histograms` and `aux_histograms` belong to observed data")
        return self

    @model_validator(mode="after")
    def _books_fit_the_kind(self) -> Self:
        if self.kind != "mc" and (given := [key for key in SIMULATED if self.states(key)]):
            raise ValueError(f"`{given[0]}` belongs to simulation: set `kind: mc`, or drop it")
        if self.kind != "data" and self.lumi_mask:
            raise ValueError("`lumi_mask` belongs to observed data: move it to that sample")
        return self

    def states(self, key: str) -> bool:
        """Whether this setting differs from its default."""
        return bool(getattr(self, key) != Sample.model_fields[key].default)

    @property
    def is_weighed(self) -> bool:
        """Whether the settings say anything of the weights of a simulation."""
        return any(map(self.states, SIMULATED))

    @property
    def keeps_books(self) -> bool:
        return self.is_weighed or bool(self.luminosity or self.group)

    @property
    def effective_pb(self) -> float | None:
        """The cross-section with its factors."""
        factors = (self.k_factor or 1) * (self.filter_efficiency or 1)
        return self.cross_section.in_pb * factors if self.cross_section else None

    @property
    def origin(self) -> str | None:
        """The table, with each of its products that the sample still uses."""
        products = {
            "cross_section": "cross-section {:.10g} × branching ratio {:.10g}",
            "sum_of_weights": "sum of weights {:.10g} × red_eff {:.10g}",
        }
        told = [
            products[key].format(*pair)
            for key, pair in self.folded.items()
            if (given := getattr(self, key)) and given.value
            if math.isclose(given.value, math.prod(pair), rel_tol=1e-6)
        ]
        return f"{self.listed_as} with {' and '.join(told)}" if told else self.listed_as

    @property
    def region(self) -> list[str] | None:
        """Each expression, or `file.py:function`, that says which events to hide."""
        if isinstance(self.blind, list):
            return self.blind
        return [self.blind] if isinstance(self.blind, str) and self.blind != "none" else None

    @property
    def guarded(self) -> list[str]:
        """The regions whose count nobody may tell the agents."""
        return [] if self.trust_blind else self.region or []

    @property
    def function(self) -> tuple[str, str] | None:
        """The file and the function's name, if the whole rule is one `file.py:function`."""
        return function_of(self.blind) if isinstance(self.blind, str) else None

    @property
    def scripts(self) -> list[str]:
        """The files that decide which events a view holds: the regions' functions, and the mask."""
        functions = filter(None, map(function_of, self.region or ()))
        scripts = list(dict.fromkeys(script for script, _ in functions))
        return [*scripts, self.lumi_mask] if self.lumi_mask else scripts

    def with_mask(self, moved: Callable[[str], str]) -> Self:
        """The sample, with another path for its luminosity mask."""
        return self.model_copy(update={"lumi_mask": self.lumi_mask and moved(self.lumi_mask)})

    def with_scripts(self, moved: Callable[[str], str]) -> Self:
        """The sample, with another path for each of its scripts."""
        if not any(map(function_of, self.region or ())):
            return self.with_mask(moved)
        regions = [
            f"{moved(named[0])}:{named[1]}" if (named := function_of(region)) else region
            for region in self.region or ()
        ]
        return self.with_mask(moved).model_copy(update={"blind": self._one_rule(regions)})

    def hides(self, view: View) -> bool:
        """Whether this view withholds or disguises anything."""
        if self.kind != "data" or view == "full":
            return False
        return view == "partial" or self.blind != "none"

    def exposes(self, other: "Sample") -> bool:
        """Whether this sample's blinded view would show what `other` hides of the same events."""
        if other.kind != "data" or other.blind == "none":
            return False
        if self.kind != "data":
            return True
        if self.region and other.region:
            differ = any(self.define.get(name, text) != text for name, text in other.define.items())
            return differ or not set(other.region) <= set(self.region)
        return self.blind not in (None, other.blind)

    def trusts(self, file: str) -> bool:
        """Whether the user has vouched for the file of this name in a view."""
        return any(file == each or fnmatch(file, each) for each in self.trust_files)

    def lists(self, base: Path) -> list[Path]:
        """The file lists among `files`."""
        return [path for entry in self.files if (path := listing.file_list(entry, base))]

    @property
    def narrowing(self) -> str:
        """A digest of all that decides a remote file's skim. It is empty if the file is kept whole.

        An observed file loses only columns, and none if a function or a scale may read any of them.
        """
        if self.kind != "data":
            if self.columns is None and self.preselect is None:
                return ""
            beside = {*BESIDE_SKIMS, *FACTORS, "cross_section"}
            told = [self.model_dump(exclude_defaults=True, exclude=beside), not self.cross_section]
        else:
            reads_any = isinstance(self.blind, Scale) or any(map(function_of, self.region or ()))
            if reads_any or not self.columns:
                return ""
            rules = filter(None, [self.preselect, *(self.region or ())])
            read = sorted({name for r in rules for name in syntax.columns_used(r, self.define)})
            told = [self.columns, read, self.tree, self.event_id]
        return hashlib.sha256(json.dumps(told, sort_keys=True).encode()).hexdigest()[:12]

    def remote(self, base: Path) -> dict[str, str]:
        """Each address, by the path of its copy in the analysis' folder."""
        listed = (item for path in self.lists(base) for item in listing.expand(str(path), Path()))
        found = (
            i for i in (*self.files, *listed) if isinstance(i, str) and addresses.is_address(i)
        )
        narrowing = self.narrowing
        return {addresses.copy_of(address, base, narrowing): address for address in found}

    def resolve(self, base: Path, *, fetched: bool = True) -> dict[str, Path]:
        """Each file by its name in a view: its own, behind as many folders as make it unique.

        `base` is the analysis' folder. Unless `fetched`, an address' copy need not be there yet.
        """
        # Every step asks, and for 10,000 files pathlib would take seconds.
        found: dict[str, list[str]] = {}
        narrowing, top, real_folder = self.narrowing, base.absolute(), cache(os.path.realpath)
        copies = real_folder(f"{top}/{addresses.FOLDER}")
        for entry in self.files:
            for item in listing.expand(entry, base):
                if isinstance(item, Path):
                    folder, name = os.path.split(path := str(item.absolute()))
                    real = f"{real_folder(folder).rstrip('/')}/{name}"
                    real = os.path.realpath(real) if os.path.islink(real) else real  # noqa: PTH114
                else:
                    path = f"{top}/{addresses.local_path(item)}"
                    copy = addresses.copy_of(item, base, narrowing)
                    real = copies + copy.removeprefix(addresses.FOLDER)
                    if fetched and not os.path.isfile(real):  # noqa: PTH113
                        address = addresses.shown(item)
                        raise UsageError(
                            f"{address} is not fetched. Resume the analysis to fetch it."
                        )
                found.setdefault(real, path.split("/")[1:])
        for depth in range(1, max(map(len, found.values())) + 1):
            names = {"_".join(parts[-depth:]): real for real, parts in found.items()}
            if len(names) == len(found):
                shown = without_counts(names) if self.plain_names else names
                return dict(zip(shown, map(Path, names.values()), strict=True))
        entries = ", ".join(map(addresses.shown, self.files))
        raise UsageError(f"Two files of {entries} get the same name. Rename one.")

    def describe_books(self) -> str:
        """For prompts: what the settings say of its normalisation. Empty if nothing."""
        facts = {
            "Variation of": self.varies,
            "Group": not self.varies and self.group,
            "Luminosity": self.kind == "data" and self.luminosity,
            "Cross-section": not self.varies and self.cross_section,
            "Variations": few(list(self.variations), 20),
        }
        said = [f"{label}: {value}." for label, value in facts.items() if value]
        return " ".join([*said, "Its luminosity mask is applied."] if self.lumi_mask else said)

    def describe_blinding(self) -> str:
        """One sentence for prompts and the note."""
        if self.kind != "data":
            return "This sample is not observed data, and is never blinded."
        if self.blind is None:
            return "The blinded view holds the columns and no events."
        if isinstance(self.blind, Scale):
            return (
                f"Until unblinding, the values of {', '.join(self.blind.scale)} are multiplied by "
                f"one secret factor within {100 * self.blind.within:g}% of one, in the tenth too."
            )
        if self.blind == "none":
            return "This sample is not blinded: every event is visible from the start."
        regions = self.region or ()
        events = ", and ".join(
            f"every event that `{text}` selects"
            if function_of(text)
            else f"every event with `{text}`"
            for text in regions
        )
        terms = ", ".join(f"`{name} = {text}`" for name, text in self.define.items())
        where = f", where {terms}" if terms and not all(map(function_of, regions)) else ""
        trusted = " The user vouched for this, so the program did not hold it against the data."
        doubt = " It also lacks any for which that cannot be told, as where a value is missing."
        vouched = trusted if self.trust_blind else ""
        return f"The blinded view leaves out {events}{where}.{doubt}{vouched}"


def check_syntax(sample: Sample) -> None:
    """Raise UsageError unless every expression is well formed. No file is read."""
    for name, text in sample.define.items():
        if not name.isidentifier():
            raise UsageError(f"define: {name!r} is not a name. Use letters, digits and _.")
        syntax.columns_used(text, sample.define, (name,))
    for region in sample.region or ():
        if not function_of(region):
            syntax.parse(region)
    weights = (each.weight for each in sample.variations.values())
    for expression in (sample.preselect, sample.weight, *weights):
        if expression is not None:
            syntax.parse(expression)


def needs_copy(sample: Sample, view: View, path: str | Path) -> bool:
    """False if the file itself serves as its view. `path` is its name in the view."""
    module = formats.find(path)
    narrowed = sample.columns is not None or sample.preselect is not None
    narrowed = narrowed or sample.lumi_mask is not None
    # Text is tidied on its way into a view, and code must meet the same shape in every view.
    tidied = sample.kind == "data" and module == "text"
    picked = bool(sample.histograms) and module == "root"
    return sample.hides(view) or tidied or picked or (narrowed and module is not None)
