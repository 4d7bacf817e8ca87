"""ROOT histograms, reduced to their axes, contents and variances, and written anew from those.

Nothing else is carried over, since entries, moments, fits and drawing ranges tell of hidden bins.
"""

import inspect
import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any, Self

import numpy as np

from attobarn.analysis.data.arrays import Floats

LETTERS = ("x", "y", "z")
_CLASS = re.compile("TH[123][CSILFD]")


@dataclass(frozen=True)
class Axis:
    name: str
    title: str
    edges: tuple[float, ...]
    regular: bool = False
    # Each label with its bin's number.
    labels: tuple[tuple[int, str], ...] = ()


@dataclass(frozen=True)
class Histogram:
    """The arrays have a dimension for each axis, with the flow bins. A hidden bin holds NaN."""

    title: str
    axes: tuple[Axis, ...]
    contents: Floats
    variances: Floats
    # How often the original was filled. It is never written to a view.
    entries: float = 0

    @property
    def hidden(self) -> Any:
        return np.isnan(self.contents)

    @property
    def are_counts(self) -> bool:
        """Whether each entry weighs one. Bins that were set by hand may lack their variance."""
        contents, variances = self.contents[~self.hidden], self.variances[~self.hidden]
        whole = np.isclose(contents, np.rint(contents), rtol=1e-12, atol=1e-9)
        poisson = np.isclose(variances, contents, rtol=1e-6) | (variances == 0)
        return bool(np.all(whole & poisson & (contents >= 0) & (contents < 2**62)))

    def holding(self, contents: Any, variances: Any) -> Self:
        return replace(self, contents=contents * 1.0, variances=variances * 1.0)

    def without(self, hidden: Any) -> Self:
        contents, variances = (np.where(hidden, np.nan, a) for a in (self.contents, self.variances))
        return self.holding(contents, variances)

    def counted(self, draw: Callable[[Any], Any]) -> Self:
        """With other counts, drawn from these. Hidden bins stay hidden."""
        counts = draw(np.rint(np.nan_to_num(self.contents)).astype(np.int64))
        return self.holding(counts, counts).without(self.hidden)


def is_named(path: str, patterns: Iterable[str]) -> bool:
    """A pattern may leave out the folders above it, and `*` stands for any letters."""
    folded = f"/{path}".casefold()
    starts = ((each.casefold().lstrip("/"), "/" if each[:1] == "/" else "*/") for each in patterns)
    return any(fnmatchcase(folded, top + rest.replace("[", "[[]")) for rest, top in starts)


def is_auxiliary(path: str, patterns: Iterable[str]) -> bool:
    """Combine keeps its templates beside the observed data, which it calls data_obs."""
    return is_named(path, patterns) and not re.search("data_?obs", path, re.IGNORECASE)


def _axis(stored: Any) -> Axis:
    labels = enumerate(stored.member("fLabels") or (), 1)
    return Axis(
        str(stored.member("fName")),
        str(stored.member("fTitle")),
        tuple(stored.edges().tolist()),
        regular=len(stored.member("fXbins")) == 0,
        labels=tuple((int(each.member("@fUniqueID")) or n, str(each)) for n, each in labels),
    )


class Shelf:
    """The histograms of an open file, by their paths. `others` are its other objects."""

    def __init__(self, file: Any) -> None:
        self._file = file
        classes = file.classnames(cycle=False)
        self.names = [name for name, kind in classes.items() if _CLASS.fullmatch(kind)]
        self.others = [
            name
            for name, kind in classes.items()
            if not (_CLASS.fullmatch(kind) or kind.startswith("TDirectory"))
        ]

    def __getitem__(self, name: str) -> Histogram:
        stored = self._file[name]
        histogram = Histogram(
            str(stored.member("fTitle")),
            tuple(map(_axis, stored.axes)),
            np.array(stored.values(flow=True), dtype=np.float64),
            np.array(stored.variances(flow=True), dtype=np.float64),
            float(stored.member("fEntries")),
        )
        return histogram.without(histogram.hidden)  # uproot reads a variance of NaN as zero.


@contextmanager
def opened(path: Path) -> Iterator[Shelf]:
    import uproot  # noqa: PLC0415

    with path.open("rb") as stream, uproot.open(stream, object_cache=None) as file:
        yield Shelf(file)


def _writable(histogram: Histogram) -> Any:
    from uproot.writing import identify  # noqa: PLC0415

    def axis(given: Axis) -> Any:
        labels = None
        if given.labels:
            labels = identify.to_THashList([identify.to_TObjString(t) for _, t in given.labels])
            for label, (number, _) in zip(labels, given.labels, strict=True):
                label._bases[0]._members["@fUniqueID"] = number
        ends = given.edges[0], given.edges[-1]
        edges = np.array(() if given.regular else given.edges, dtype=np.float64)
        return identify.to_TAxis(
            given.name, given.title, len(given.edges) - 1, *ends, edges, fLabels=labels
        )

    make = getattr(identify, f"to_TH{len(histogram.axes)}x")
    # With sums of zero, ROOT works out means and widths from the bins.
    sums = {name: 0.0 for name in inspect.signature(make).parameters if name.startswith("fTsum")}
    return make(
        fName=None,
        fTitle=histogram.title,
        data=histogram.contents.T.ravel(),
        fSumw2=histogram.variances.T.ravel(),
        fEntries=abs(float(np.nansum(histogram.contents))),
        **sums,
        **{f"f{n.upper()}axis": axis(a) for n, a in zip(LETTERS, histogram.axes, strict=False)},
    )


def write(target: Path, histograms: Iterable[tuple[str, Histogram]]) -> None:
    """All become histograms of doubles, since whole numbers have no NaN."""
    import uproot  # noqa: PLC0415

    with target.open("w+b") as stream, uproot.recreate(stream) as file:
        batch: dict[str, Any] = {}
        cells = 0
        for name, histogram in histograms:
            batch[name], cells = _writable(histogram), cells + histogram.contents.size
            # One by one, each would rewrite its folder's list of keys.
            if cells > 2**20:
                file.update(batch)
                batch, cells = {}, 0
        file.update(batch)
