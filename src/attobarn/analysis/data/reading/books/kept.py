"""The sums of weights that ROOT files keep beside their events."""

import hashlib
import math
import re
from collections.abc import Iterator
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from attobarn.analysis.data import formats
from attobarn.analysis.data.formats.root import files
from attobarn.analysis.data.weighing.tally import Piece
from attobarn.errors import UsageError
from attobarn.files import few, suggest

# ATLAS counts at each step of production. The AOD is the first that no derivation has skimmed.
STREAMS = ("StreamAOD", "StreamDAOD_PHYSLITE", "StreamEVGEN", "StreamEVNT")
ALL_EVENTS = "AllExecutedEvents"
FIRST_EVENTS = 128


@dataclass
class Kept:
    value: float
    generated: int | None


@dataclass
class Runs:
    """NanoAOD has an entry for each run of each file that was merged into this one."""

    tree: Any
    ending: str
    source = "Runs"
    summed = re.compile("(?i)genWeight")

    def sum_of(self, factor: str) -> Kept | None:
        if not self.tree.num_entries or not self.summed.fullmatch(factor):
            return None
        value, count = (f"{name}{self.ending}" for name in ("genEventSumw", "genEventCount"))
        generated = sum(self.tree[count].array().tolist()) if count in self.tree.keys() else None  # noqa: SIM118
        return Kept(sum(self.tree[value].array().tolist()), generated)

    @property
    def origin(self) -> str:
        """Tells apart the sets of events that were summed, or is empty if nothing does.

        Sums of weights that have one size can agree by chance. Those of weights that vary, or
        over varied scales, cannot.
        """

        def entries(name: str) -> list[Any]:
            name += self.ending
            return self.tree[name].array().tolist() if name in self.tree.keys() else []  # noqa: SIM118

        sums = entries("LHEScaleSumw")
        if not any(len(set(entry)) > 4 for entry in sums):
            names = ("genEventCount", "genEventSumw", "genEventSumw2")
            sums = [run for run in zip(*map(entries, names), strict=False) if _vary(*run)]
        return hashlib.sha256(repr(sums).encode()).hexdigest()[:16] if sums else ""


def piece(file: Any, tree: str | None, own: Kept) -> Piece | None:
    """What else may tell NanoAOD files with equal sums apart. None if it has all its events."""

    def column(table: str, name: str) -> Any:
        has = table in file and name in file[table].keys()  # noqa: SIM118
        return np.unique(np.asarray(file[table][name].array())) if has else np.zeros(0, int)

    events = column(tree or "Events", "event")
    if not 0 < len(events) < (own.generated or 0):
        return None
    blocks = column("LuminosityBlocks", "luminosityBlock").tolist()
    # Jobs that are given no block all count from one.
    is_numbered = blocks != list(range(1, len(blocks) + 1))
    return Piece(
        books=hashlib.sha256(repr((own, blocks)).encode()).hexdigest()[:16],
        first=events[:FIRST_EVENTS].tolist(),
        last=int(events[-1]),
        within=None if is_numbered else own.generated,
    )


def _vary(count: int, total: float, squares: float) -> bool:
    """Weights of one size, whatever their signs, add up to a whole multiple of it."""
    multiple = total * math.sqrt(count / squares) if squares > 0 else 0
    return math.isfinite(multiple) and abs(multiple - round(multiple)) > 1e-3 + 1e-7 * count


@dataclass
class CutBookkeepers:
    """An xAOD has a container for each of the generator's weights."""

    tree: Any
    source = "CutBookkeepers"
    summed = re.compile(r"(?i).*mcEventWeights")

    @cached_property
    def _branches(self) -> dict[str, Any]:
        return {branch.name: branch for branch in self.tree.itervalues()}

    def _entries(self, container: str) -> Iterator[list[tuple[Any, ...]]]:
        fields = ("name", "inputStream", "cycle", "sumOfEventWeights", "nAcceptedEvents")
        if f"{container}Aux.name" in self._branches:
            columns = [self._branches[f"{container}Aux.{f}"].array().tolist() for f in fields]
            for entry in zip(*columns, strict=True):
                yield [row[1:] for row in zip(*entry, strict=True) if row[0] == ALL_EVENTS]

    def sum_of(self, factor: str) -> Kept | None:
        if not (index := re.search(r"\[(\d+)\]$", factor)):
            return None
        if any(
            row[0] in STREAMS for rows in self._entries("IncompleteCutBookkeepers") for row in rows
        ):
            raise UsageError(
                "its IncompleteCutBookkeepers say that a parent file was only partly processed, so "
                "its sum of weights is in doubt. Leave the file out, or state `sum_of_weights:`."
            )
        chosen = []
        for rows in self._entries(self.source + (f"_weight_{index[1]}" if int(index[1]) else "")):
            if not (known := [row for row in rows if row[0] in STREAMS]):
                return None
            chosen.append(min(known, key=lambda row: (STREAMS.index(row[0]), -row[1])))
        return Kept(sum(r[2] for r in chosen), sum(r[3] for r in chosen)) if chosen else None


type Keeper = Runs | CutBookkeepers


def opened(path: Path) -> AbstractContextManager[Any]:
    """None if it is no ROOT file."""
    return files.opened(path) if formats.is_root(path) else nullcontext()


def keeper_of(file: Any) -> Keeper | None:
    """The place that the file's format has for its sum of weights."""
    tables = ("TTree", "ROOT::RNTuple")
    classes = {} if file is None else file.classnames(recursive=False, cycle=False)
    if classes.get("Runs") in tables:
        names = file["Runs"].keys()
        for ending in ("", "_"):
            if f"genEventSumw{ending}" in names:
                return Runs(file["Runs"], ending)
    if classes.get("MetaData") == "TTree" and "CutBookkeepersAux." in file["MetaData"]:
        return CutBookkeepers(file["MetaData"])
    return None


def bin_of(file: Any, name: str, place: int | str | None) -> float:
    """A bin by its label, or by ROOT's number for it, which starts from 1."""
    classes = {} if file is None else file.classnames(cycle=False)
    histograms = [key for key, kind in classes.items() if kind.startswith("TH1")]
    if name not in histograms:
        raise UsageError(f"there is no histogram {name!r}{suggest(name, histograms) or '.'}")
    values, labels = file[name].values(), file[name].axis().labels() or []
    if isinstance(place, str) and place in labels:
        place = labels.index(place) + 1
    elif place is None and len(values) == 1:
        place = 1
    if not (isinstance(place, int) and 1 <= place <= len(values)):
        named = f", or one of {few(labels, 20)}" if labels else ""
        raise UsageError(
            f"say which bin of {name} holds the sum of weights: `bin:` is a number from 1 to "
            f"{len(values)}{named}."
        )
    return float(values[place - 1])
