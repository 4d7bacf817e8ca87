"""Observed events that the sample lacks, such as one period's file in the folder of simulation,
and simulated events that it has.

No value of theirs is known, so a file is judged by what sets it apart from the observed ones.
"""

import re
from dataclasses import dataclass
from itertools import islice
from pathlib import Path, PurePosixPath

import numpy as np

from attobarn.analysis.data import arrays, parallel
from attobarn.analysis.data.arrays import Floats
from attobarn.analysis.data.formats.base import Table
from attobarn.analysis.data.messages import Holder
from attobarn.analysis.data.reading import identity, naming
from attobarn.analysis.data.reading.copies import unpacking
from attobarn.analysis.data.reading.passes import about
from attobarn.analysis.data.reading.values import values_of
from attobarn.analysis.data.samples import Sample
from attobarn.errors import UsageError
from attobarn.files import few

# Simulation numbers its runs from 0 or 1, unless it borrows an experiment's.
REAL_RUN = 100
MOST_MARKS, MOST_FILES = 12, 20
_MARK = re.compile(
    r"\b(gen|generator|truth|true|mc|lhe|sim|xsec|cross section|is data|label|w|wgt|sf)\b|weight"
)
_GENERATED = re.compile(
    r"\b(gen|generator|truth|mc|lhe|sim|xsec|cross section|is data)\b|^(gen|mc)"
)
# No series of runs leaps from 1 to this.
LATE_RUN = 10_000
_OF_DATA_TOO = re.compile(r"^(hlt|l 1)\b|prescale|pre ?fir|btag|\bw .|. w\b")


@dataclass
class _Head:
    """A table's columns but its identity, and the values of its first rows that tell its kind."""

    columns: set[str]
    runs: Floats
    marks: dict[str, Floats]
    generated: set[str]

    @staticmethod
    def of(table: Table) -> "_Head":
        said = {name: naming.words(name) for name in table.content()}
        marks = [n for n, s in said.items() if _MARK.search(s) and not _OF_DATA_TOO.search(s)]
        marks = sorted(marks, key=lambda name: ("weight" not in said[name], len(name)))[:MOST_MARKS]
        runs = [name for name in said if identity.role(name) == "run"][:1]
        found = {}
        chunks = table.chunks({*marks, *runs})  # The file is open as long as this is held.
        for chunk in islice(chunks, 1) if marks or runs else ():
            for name in (*marks, *runs):
                if arrays.kind(values := arrays.as_flags(chunk[name])) in ("bool", "int", "float"):
                    numbers = values_of(values).numbers
                    found[name] = np.unique(numbers[np.isfinite(numbers)])
        return _Head(
            {name.casefold() for name in table.columns if not identity.role(name)},
            found.pop(runs[0], np.zeros(0)) if runs else np.zeros(0),
            {name.casefold(): values for name, values in found.items()},
            {name.casefold() for name in found if _GENERATED.search(said[name])},
        )

    def generator_column(self) -> str | None:
        """One that is filled. Observed files may have it too, with a single value."""
        for name in sorted(self.generated):
            values = self.marks[name].tolist()
            flag = re.fullmatch(r"is_?(mc|sim|(data))", name)
            if (float(not flag[2]) in values) if flag else len(values) > 1:
                return name
        return None


def _series(file: str) -> str:
    """The name without the numbers and single letters that tell siblings apart."""
    name = re.sub(r"\.(gz|bz2|xz|zst|lz4|zip)$", "", PurePosixPath(file).name)
    return re.sub(r"(\b(\d+|[a-z])\b ?)+", "", naming.words(name))


def refuse_simulation(tables: dict[str, Table], processes: int) -> None:
    """UsageError if real and simulated events are one sample. Pseudo-data alone are not refused."""

    def read(file: str) -> _Head:
        with about(file):
            return _Head.of(tables[file])

    heads = dict(parallel.each(read, tables, processes))
    cure = (
        "They would be counted as observed. Give simulation with --mc or `kind: mc`, and narrow "
        "this sample's files. If the mixture is meant, make the simulated events a sample of "
        "their own with `kind: data`."
    )
    real = {}
    for file, head in heads.items():
        column, last = head.generator_column(), head.runs.max(initial=0)
        if column and last >= LATE_RUN and head.runs.min() <= 1:
            raise UsageError(
                f"{file} has real run numbers, and also events of run {head.runs.min():g} and a "
                f"column {column!r}, as simulation has. {cure}"
            )
        named = naming.says_observed(file) and not len(head.runs)
        if not (column or naming.says_simulated(file)) and (last >= REAL_RUN or named):
            real[file] = head
    first = min((head.runs.min(initial=np.inf) for head in real.values()), default=np.inf)
    shared = set().union(*(head.columns for head in real.values()))
    for file, head in heads.items() if real else ():
        if file in real:
            continue
        early = len(head.runs) and head.runs.max() <= 1 and REAL_RUN <= first < np.inf
        extra = sorted(head.marks.keys() - shared)
        column = head.generator_column() or next(iter(head.generated.intersection(extra)), None)
        signs = [f"its run number is {head.runs.max():g}"] if early else []
        signs += [f"it has the column {name!r}" for name in ([column] if column else extra[:1])]
        signs += ["its name says so"] if naming.says_simulated(file) else []
        if head.generator_column() or len(signs) > 1 or (early and first >= LATE_RUN):
            raise UsageError(
                f"the events of {file} look simulated, unlike those of {few(list(real))}: "
                f"{', and '.join(signs)}. {cure}"
            )


def _paths_are_swapped(observed: Sample, other: Sample) -> bool:
    """By the last folders and names that only one of the two was given with."""
    own, others = (
        {part for entry in sample.files for part in PurePosixPath(entry).parts[-2:]}
        for sample in (observed, other)
    )
    said, said_of_other = " ".join(sorted(own - others)), " ".join(sorted(others - own))
    is_simulated = re.search(r"\b(mc|monte ?carlo|sim|simul\w+)\b", naming.words(said))
    is_meant = re.search("(?i)pseudo|toy|asimov|closure", said)
    return bool(is_simulated and not is_meant) and naming.says_observed(said_of_other)


class Family:
    """The files of an observed sample, to hold those of an `other` sample against."""

    def __init__(self, observed: Holder, tables: dict[str, Table], other: Sample) -> None:
        self.named_swapped = _paths_are_swapped(observed.sample, other)
        self.files = list(observed.sources)
        self.series = {_series(file): file for file in self.files}
        self.tables, some = tables, list(tables.values())
        self.heads = list(map(_Head.of, some[:: 1 + len(some) // MOST_FILES]))
        runs = np.concatenate([np.zeros(0), *(head.runs for head in self.heads)])
        self.runs = runs[runs >= REAL_RUN]

    def _is_simulated(self, head: _Head) -> bool:
        """By its runs, or by a weight or a truth that the observed files lack or leave blank."""
        for name, values in head.marks.items():
            own = [each.marks[name] for each in self.heads if name in each.marks]
            if not any(name in each.columns for each in self.heads):
                own = [np.array([float("data" in name)])]
            blank = np.unique(np.concatenate([np.zeros(0), *own]))
            if own and len(blank) <= 1 and not np.isin(values, blank).all():
                return True
        return bool(len(self.runs) and len(head.runs) and head.runs.max() < REAL_RUN)

    def _has_real_runs(self, head: _Head) -> bool:
        """Simulation may borrow one run that no observed file has, but not a period's."""
        if not len(self.runs):
            return False
        near = (head.runs > self.runs.min() / 2) & (head.runs < 2 * self.runs.max())
        return bool(near.sum() > 1 or np.isin(head.runs, self.runs).any())

    def _shared(self, head: _Head) -> float:
        """The columns that it has in common, as a share of those of the narrower table."""
        shares = [0.0]
        for own in self.heads:
            one, two = (each.columns.difference(each.marks) for each in (head, own))
            shares.append(len(one & two) / (min(len(one), len(two)) or 1))
        return max(shares)

    def _is_swapped(self, head: _Head) -> str | None:
        """What shows the observed files to be the simulation, and this one to be the data."""
        if len(self.runs) or head.generator_column() or not self.heads:
            return None
        early = all(len(own.runs) for own in self.heads)
        if early and (head.runs >= LATE_RUN).sum() > 1:
            return "real run numbers, which they lack"
        for name in self.heads[0].marks.keys() - head.columns:
            if all(
                len(own.marks.get(name, ())) > 1 and (early or name in own.generated)
                for own in self.heads
            ):
                return "no weight or generator column, while they have one"
        return "a path that says data, while theirs says simulation" if self.named_swapped else None

    def likeness(self, file: str, path: Path) -> str | None:
        """Why the file may be one of them, unless something shows that it is not."""
        name, heads = PurePosixPath(file).name, []
        for table in unpacking.tables(path):
            with unpacking.as_far_as_readable():
                heads.append(_Head.of(table))
        if any(map(self._is_simulated, heads)):
            return None
        alike = [head for head in heads if self._shared(head) > 0.5]
        unmarked = "and no weight or generator column sets it apart"
        flags = (v for head in alike for n, v in head.marks.items() if "data" in n)
        if any(values.tolist() == [1] for values in flags):
            return "it has their columns, and a flag that says data"
        if any(map(self._has_real_runs, alike)):
            return f"it has their columns and real run numbers, {unmarked}"
        sibling = self.series.get(_series(name))
        # A file that was moved has left no namesake behind.
        is_moved = name not in (PurePosixPath(each).name for each in self.files)
        if sibling and is_moved and (alike or sibling not in self.tables):
            return f"it is named like {sibling}, {unmarked}"
        if alike and naming.says_observed(name):
            return f"it has their columns, its name says data, {unmarked}"
        if not naming.says_simulated(name) and (
            sign := next(filter(None, map(self._is_swapped, alike)), None)
        ):
            return f"it has their columns and {sign}, as if data and simulation had changed places"
        return None
