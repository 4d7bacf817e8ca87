"""Each pyhf likelihood as a datacard with shapes, for CMS's Combine."""

import json
import math
import re
import textwrap
from collections.abc import Callable, Hashable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from attobarn.analysis.export import histfactory
from attobarn.analysis.export.histfactory import Factors, Parameter, Sample, Templates, Workspace
from attobarn.analysis.state.comparison import workspaces
from attobarn.analysis.state.results import Binning, Outputs
from attobarn.errors import AttobarnError
from attobarn.files import write_atomic
from attobarn.sandbox import ROOT, Mount, Sandbox

FOLDER = "combine"
SHAPES = Path(__file__).with_name("shapes.py")
ALWAYS_POISSON = 10**9  # As autoMCStats' threshold, it gives each process its own constraint.
LEAST_SHARE = 1e-3
# Where the two models differ. A card lists those that concern it.
DIFFERENCES = {
    "normsys": "normsys is lnN. They are equal at 0 and from one sigma outwards, and are smoothed "
    "differently in between.",
    "histosys": "histosys is shape, with any normsys of its name multiplied in. They are equal at "
    "0 and one sigma. Elsewhere Combine changes the total exponentially, and pyhf linearly.",
    "staterror": "staterror is autoMCStats: one Gaussian for each bin. Combine shifts the bin's "
    "total, and pyhf scales the samples that have the modifier.",
    "shapesys": "shapesys is autoMCStats with a Poisson constraint for each process and bin. "
    "Combine rounds the effective number of events, and takes a Gaussian below one event.",
    "merged": "Where a channel has shapesys beside staterror, or several staterror, they are added "
    "in quadrature into one Gaussian for each bin.",
    "shapefactor": "A sample with a shapefactor is one process for each bin, with a rateParam.",
    "negative": "A template has a negative bin, which Combine raises to zero.",
    "vanishing": f"Combine refuses a varied template with no events, so one is {LEAST_SHARE:g} of "
    "the nominal here.",
    "empty": "Combine refuses a process with no events, so a sample that has events only when it "
    "is varied is left out.",
}

type Histogram = tuple[Sequence[float], Sequence[float], Sequence[float]]


class Inexpressible(AttobarnError):
    """No datacard has this likelihood."""


class Names(dict[Hashable, str]):
    """Distinct names that Combine and RooFit accept. None holds `__`, which parts a template's."""

    def of(self, name: str, *more: Hashable) -> str:
        if (name, *more) not in self:
            plain = "_".join(re.findall(r"[A-Za-z0-9]+", name))[:100]
            plain = own = plain if plain[:1].isalpha() else f"n{plain}"
            taken, number = {"r", "MH", "data_obs", *self.values()}, 1
            while own in taken:
                own = f"{plain}_{(number := number + 1)}"
            self[name, *more] = own
        return self[name, *more]


@dataclass
class Process:
    """A column of the card. `effects` are its entries, by nuisance parameter."""

    channel: str
    name: str
    is_signal: bool
    rate: float
    effects: dict[str, str] = field(default_factory=dict)


def _aligned(rows: Sequence[Sequence[object]]) -> Iterator[str]:
    widths = [max(len(str(entry)) for entry in column) for column in zip(*rows, strict=True)]
    for row in rows:
        yield "  ".join(map(str.ljust, map(str, row), widths)).rstrip()


class Card:
    def __init__(self, workspace: Workspace, bins: dict[str, Binning]) -> None:
        self.settings = workspace.measurements[0].config  # The one that pyhf takes.
        self.channels, self.samples, self.parameters = Names(), Names(), Names()
        self.observed: dict[str, float] = {}
        self.processes: list[Process] = []
        self.histograms: dict[str, Histogram] = {}
        self.shaped: set[str] = set()
        self.directives: list[str] = []
        self.frozen: list[str] = []
        self.differences: set[str] = set()
        for channel in workspace.channels:
            name, seen = self.channels.of(channel.name), workspace.observed[channel.name]
            edges = bins[channel.name].edges if channel.name in bins else [*range(len(seen) + 1)]
            self.observed[name] = math.fsum(seen)
            self.histograms[f"{name}/data_obs"] = edges, seen, seen
            for sample in channel.samples:
                binwise = any(each.type == "shapefactor" for each in sample.modifiers)
                for only in range(len(seen)) if binwise else [None]:
                    self._add(name, sample, edges, only)
            self._add_statistics(name, channel.samples)
            if not any(process.channel == name for process in self.processes):
                raise Inexpressible(f"its channel {channel.name!r} expects no events")
        if not any(process.is_signal for process in self.processes):
            raise Inexpressible("its parameter of interest is no normfactor of a sample")

    def _setting(self, name: str) -> Parameter:
        own = (each for each in self.settings.parameters if each.name == name)
        return next(own, Parameter(name=name))

    def _add(self, channel: str, sample: Sample, edges: Sequence[float], only: int | None) -> None:
        """The sample as a process, or `only` one of its bins."""

        def part(values: Sequence[float]) -> list[float]:
            return [value if only in (None, at) else 0.0 for at, value in enumerate(values)]

        norms = {m.name: m.data for m in sample.modifiers if isinstance(m.data, Factors)}
        shapes = {m.name: m.data for m in sample.modifiers if isinstance(m.data, Templates)}
        nominal = part(sample.data)
        if min(nominal) < 0:
            self.differences.add("negative")
        if (rate := math.fsum(nominal)) <= 0:
            if any(any(part(each.hi_data) + part(each.lo_data)) for each in shapes.values()):
                self.differences.add("empty")
            return
        is_signal = any(
            (each.name, each.type) == (self.settings.poi, "normfactor") for each in sample.modifiers
        )
        label = sample.name if only is None else f"{sample.name}_bin{only + 1}"
        process = Process(channel, self.samples.of(label, is_signal, only), is_signal, rate)
        self.processes.append(process)
        errors = [part(each) for _, _, each in self._errors(sample)]
        variances = [math.fsum(each[at] ** 2 for each in errors) for at in range(len(nominal))]
        self.histograms[f"{channel}/{process.name}"] = edges, nominal, variances
        for name in norms | shapes:
            own, factors = self._nuisance(name), norms.get(name, Factors(lo=1, hi=1))
            if min(factors.lo, factors.hi) <= 0:
                raise Inexpressible(f"its normsys {name!r} has a factor that is not positive")
            if name not in shapes:
                self.differences.add("normsys")
                process.effects[own] = f"{factors.lo:.10g}/{factors.hi:.10g}"
                continue
            self.differences.add("histosys")
            self.shaped.add(own)
            process.effects[own] = "1"
            down, up = (factors.lo, shapes[name].lo_data), (factors.hi, shapes[name].hi_data)
            for side, (factor, values) in {"Down": down, "Up": up}.items():
                varied = self._template([factor * value for value in part(values)], nominal)
                self.histograms[f"{channel}/{process.name}__{own}{side}"] = edges, varied, variances
        self._add_factors(process, sample, only)

    def _template(self, varied: list[float], nominal: list[float]) -> list[float]:
        if math.fsum(varied) <= 0:
            self.differences.add("vanishing")
            return [LEAST_SHARE * value for value in nominal]
        if min(varied) < 0:
            self.differences.add("negative")
        return varied

    def _nuisance(self, name: str) -> str:
        setting, own = self._setting(name), self.parameters.of(name)
        if any(setting.auxdata) or (setting.fixed and any(setting.inits)):
            raise Inexpressible(f"its parameter {name!r} is centred or fixed away from zero")
        if setting.fixed:
            self.frozen.append(own)
        return own

    def _add_factors(self, process: Process, sample: Sample, only: int | None) -> None:
        for each in sample.modifiers:
            if each.type not in ("normfactor", "shapefactor", "lumi"):
                continue
            if (each.name, each.type) == (self.settings.poi, "normfactor"):
                continue
            setting, at = self._setting(each.name), 0
            if each.type == "shapefactor":
                self.differences.add("shapefactor")
                own = self.parameters.of(f"{each.name}_bin{(at := only or 0) + 1}", at)
            else:
                own = self.parameters.of(each.name)
            start = setting.inits[at] if setting.inits else 1
            low, high = setting.bounds[at] if setting.bounds else (0, 10)
            where = f"{process.channel} {process.name}"
            self.directives.append(f"{own} rateParam {where} {start} [{low},{high}]")
            if setting.fixed:
                self.frozen.append(own)
            elif each.type == "lumi" and setting.auxdata and setting.sigmas:
                self.directives.append(f"{own} param {setting.auxdata[0]} {setting.sigmas[0]}")

    def _errors(self, sample: Sample) -> Iterator[tuple[str, str, list[float]]]:
        for each in sample.modifiers:
            if isinstance(each.data, list):
                setting = self._setting(each.name)
                if {*setting.inits} - {1} if setting.fixed else setting.auxdata or setting.sigmas:
                    raise Inexpressible(
                        f"its measurement overrides the constraint of {each.name!r}"
                    )
                if any(each.data) and not setting.fixed:
                    yield each.type, each.name, each.data

    def _add_statistics(self, channel: str, samples: list[Sample]) -> None:
        names = {name: kind for sample in samples for kind, name, _ in self._errors(sample)}
        if not names:
            return
        gaussian = "staterror" in names.values()
        self.differences.add("staterror" if gaussian else "shapesys")
        if gaussian and len(names) > 1:
            self.differences.add("merged")
        self.directives.append(f"{channel} autoMCStats {0 if gaussian else ALWAYS_POISSON} 1")

    def _head(self, name: str, data: str) -> Iterator[str]:
        poi = self._setting(self.settings.poi)
        low, high = poi.bounds[0] if poi.bounds else (0, 10)
        yield f"# The pyhf workspace {name}, with {data} data. Its parameter of interest is r here."
        yield f"#   combine -M MultiDimFit {name}.txt --algo singles --rMin {low:g} --rMax {high:g}"
        for key, text in DIFFERENCES.items():
            if key in self.differences:
                yield textwrap.fill(text, 100, initial_indent="# - ", subsequent_indent="#   ")

    def text(self, name: str, data: str) -> str:
        columns = self.processes
        signals, backgrounds = (
            dict.fromkeys(each.name for each in columns if each.is_signal == wanted)
            for wanted in (True, False)
        )
        numbers = {each: at for at, each in enumerate([*signals, *backgrounds], 1 - len(signals))}
        rows: list[list[object]] = [
            ["bin", "", *(each.channel for each in columns)],
            ["process", "", *(each.name for each in columns)],
            ["process", "", *(numbers[each.name] for each in columns)],
            ["rate", "", *(f"{each.rate:.10g}" for each in columns)],
        ]
        for own in dict.fromkeys(own for each in columns for own in each.effects):
            entries = [each.effects.get(own, "-") for each in columns]
            mixed = any("/" in entry for entry in entries)
            kind = "lnN" if own not in self.shaped else "shape?" if mixed else "shape"
            rows.append([own, kind, *entries])
        lines = [
            *self._head(name, data),
            f"imax {len(self.observed)}",
            f"jmax {len(numbers) - 1}",
            "kmax *",
            f"shapes * * {name}.root $CHANNEL/$PROCESS $CHANNEL/$PROCESS__$SYSTEMATIC",
            *_aligned([["bin", *self.observed], ["observation", *self.observed.values()]]),
            *_aligned(rows),
            *dict.fromkeys(self.directives),
            *(f"nuisance edit freeze {own}" for own in dict.fromkeys(self.frozen)),
        ]
        return "\n".join([*lines, ""])


def _write_shapes(card: Card, file: Path, sandbox: Sandbox) -> None:
    mounts = [Mount(SHAPES, f"{ROOT}/shapes.py"), Mount(file.parent, f"{ROOT}/out", writable=True)]
    outcome, printed = replace(sandbox, mounts=[*sandbox.mounts, *mounts]).capture(
        f"python -I {ROOT}/shapes.py {ROOT}/out/{file.name}",
        stdin=json.dumps(card.histograms).encode(),
        timeout=1800,
    )
    if outcome.status or outcome.timed_out:
        last = printed.decode(errors="replace").strip().rpartition("\n")[2]
        raise AttobarnError(f"Writing {file.name} failed: {last or 'it ran out of time or memory'}")


def write(
    outputs: Outputs, results: Path, export: Path, sandbox: Sandbox, notify: Callable[[str], None]
) -> None:
    """Write NAME.txt and NAME.root in combine/, for each likelihood in the folder `results`."""
    files = Names()
    for name, file in workspaces(outputs, results).items():
        record, stem = outputs.likelihoods[name], files.of(name)
        try:
            card = Card(histfactory.read(file), record.bins)
        except Inexpressible as reason:
            notify(f"warning: the likelihood {name} gets no datacard, since {reason}.")
            continue
        write_atomic(export / FOLDER / f"{stem}.txt", card.text(stem, record.data))
        _write_shapes(card, export / FOLDER / f"{stem}.root", sandbox)
