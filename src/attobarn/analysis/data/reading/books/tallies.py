"""The bookkeeping of one original file, before any narrowing."""

from contextlib import suppress
from functools import cache, cached_property, partial
from pathlib import Path
from typing import Any

from attobarn.analysis.data import formats, parallel, pictures
from attobarn.analysis.data.books.masks import read_mask
from attobarn.analysis.data.formats.base import Table
from attobarn.analysis.data.messages import Job
from attobarn.analysis.data.reading.books import kept, weights
from attobarn.analysis.data.reading.books.certified import Certified
from attobarn.analysis.data.reading.expressions import columns_read
from attobarn.analysis.data.reading.passes import about
from attobarn.analysis.data.remote import skims
from attobarn.analysis.data.samples import Sample
from attobarn.analysis.data.weighing.settings import WAYS, Sum
from attobarn.analysis.data.weighing.tally import Tally
from attobarn.errors import UsageError
from attobarn.files import few


class _Books:
    """One simulated file. `root_file` is None for any other format."""

    def __init__(self, name: str, path: Path, sample: Sample, root_file: Any) -> None:
        self.sample, self.root_file = sample, root_file
        self.keeper = kept.keeper_of(root_file)
        self.opened = cache(partial(formats.open_table, name, path))

    def _table(self, tree: str | None) -> Table:
        if not (table := self.opened(tree)):
            raise UsageError(f"it holds no {f'tree {tree!r}' if tree else 'events to weigh'}.")
        return table

    @cached_property
    def weight(self) -> str:
        """As it is declared, or else as the sum of weights leaves no doubt of it."""
        if self.sample.weight is not None:
            return self.sample.weight
        given = self.sample.sum_of_weights
        if given and isinstance(given.whole, str):
            return given.whole
        table = self._table(self.sample.tree)
        columns = weights.generator_columns(table)
        if self.keeper and not given:
            columns = [column for column in columns if self.keeper.summed.fullmatch(column)]
        if len(columns) == 1 and (given.whole if given else self.keeper):
            return weights.nominal(columns[0])
        columns = columns or weights.weight_columns(table)
        if columns and (given or self.sample.cross_section):
            raise UsageError(
                f"say how its events are weighted, since it holds {few(columns)}. Write such as "
                f"`weight: {weights.nominal(columns[0])}`, or `weight: 1` if they are not."
            )
        return "1"

    def _kept(self, weight: str) -> kept.Kept | None:
        """The format's own sum, if it is a sum of this weight."""
        keeper = self.keeper
        factor = keeper and weights.generator_factor(weight, self.sample.define, keeper.summed)
        return keeper.sum_of(factor) if keeper and factor else None

    def nominal(self) -> kept.Kept | None:
        factor = "genWeight" if isinstance(self.keeper, kept.Runs) else f"{weights.XAOD}[0]"
        return self.keeper.sum_of(factor) if self.keeper else None

    def _whole(self, summed: str, tree: str | None) -> float:
        rows, total = weights.add_up(self._table(tree), ["1", summed], self.sample.define)
        if (own := self.nominal()) and own.generated and own.generated > rows:
            raise UsageError(
                f"it is not whole: it holds {rows:.0f} of the {own.generated} events that its "
                "bookkeeping counts. Leave `sum_of_weights:` out, and that sum is used."
            )
        return total

    def sum_of(self, given: Sum | None, weight: str, tree: str | None) -> tuple[float | None, str]:
        """The file's share in the sum of weights, and where that was found."""
        if given and given.histogram:
            value = kept.bin_of(self.root_file, given.histogram, given.bin)
            return value, f"the histogram {given.histogram}"
        if given and given.tree and given.branch:
            table = self._table(given.tree)
            text = weights.spelt(given.branch) if given.branch in table.columns else given.branch
            return weights.add_up(table, [text], {})[0], f"the tree {given.tree}"
        if given and given.whole:
            part = given.whole
            summed = weights.summed_part(weight, self.sample.define) if part is True else str(part)
            return self._whole(summed, tree), "the events, declared whole"
        if not self.keeper:
            return None, ""
        if given:  # A stated sum is held against the file's own, where that can be had.
            with suppress(UsageError):
                return own.value if (own := self._kept(weight)) else None, self.keeper.source
            return None, ""
        if not (own := self._kept(weight)) and self.sample.cross_section and self.nominal():
            raise UsageError(
                f"its {self.keeper.source} hold no sum that goes with the weight `{weight}`. Make "
                "the generator's weight one factor of `weight:`, as in `genWeight * pileup` or "
                f"`EventInfoAuxDyn.mcEventWeights[0]`. Or write {WAYS}."
            )
        return own.value if own else None, self.keeper.source

    def _variation(self, name: str) -> float | None:
        """Its own sum. An xAOD has one for each of the generator's weights."""
        variation = self.sample.variations[name]
        given, weight = variation.sum_of_weights, variation.weight or self.weight
        if given or (variation.weight and not self.sample.sum_of_weights):
            return self.sum_of(given, weight, variation.tree or self.sample.tree)[0]
        return None

    def tally(self) -> Tally:
        sample = self.sample
        has_events = self.opened(sample.tree) is not None
        if not (has_events or sample.weight or sample.variations):
            total, source = self.sum_of(sample.sum_of_weights, "1", None)
            return Tally(sum_of_weights=total, source=source)
        total, source = self.sum_of(sample.sum_of_weights, self.weight, sample.tree)
        by_tree = {sample.tree: {"": self.weight}}
        for name, variation in sample.variations.items():
            own = by_tree.setdefault(variation.tree or sample.tree, {})
            own[name] = variation.weight or self.weight
        counts, weighted = [], dict[str, float]()
        for tree, texts in by_tree.items():
            table = self._table(tree)
            rows, *sums = weights.add_up(
                table, ["1", *texts.values()], sample.define, sample.preselect
            )
            counts.append(int(rows))
            weighted |= zip(texts, sums, strict=True)
        origin, piece = "", None
        if isinstance(self.keeper, kept.Runs) and not (origin := self.keeper.origin):
            nominal = self.nominal()
            piece = nominal and kept.piece(self.root_file, sample.tree, nominal)
        return Tally(
            sum_of_weights=total,
            source=source,
            origin=origin,
            piece=piece,
            weight=self.weight,
            rows=counts[0],
            weighted=weighted[""],
            variations={n: (self._variation(n), weighted[n]) for n in sample.variations},
        )


def certified(sample: Sample, table: Table, root: Path) -> Certified | None:
    """The sample's luminosity mask. Its path starts from `root`."""
    if not sample.lumi_mask:
        return None
    return Certified(read_mask(root / sample.lumi_mask), table, sample)


def _observed(name: str, path: Path, sample: Sample, root: Path) -> Tally:
    table = formats.open_table(name, path, sample.tree)
    if not (table and (passes := certified(sample, table, root))):
        raise UsageError("`lumi_mask:` finds no events in it. Make it a sample of its own.")
    return Tally(certified=any(passes(chunk).any() for chunk in table.chunks(passes.columns)))


def tally(name: str, path: Path, sample: Sample, root: Path) -> Tally | None:
    """`name` is the file's in a view, and `root` is where the path of the mask starts."""
    if sample.kind == "mc" and pictures.is_picture(name, path):
        return None
    if sample.lumi_mask or sample.is_weighed:
        with about(name):
            if sample.lumi_mask:
                return _observed(name, path, sample, root)
            with kept.opened(path) as file:
                return _Books(name, path, sample, file).tally()
    if sample.kind == "mc":
        # Nothing rests on this sum, so a file that will not give it is not refused.
        with suppress(UsageError), about(name), kept.opened(path) as file:
            books = _Books(name, path, sample, file)
            if books.keeper and (own := books.nominal()):
                return Tally(sum_of_weights=own.value, source=books.keeper.source)
    return None


def tallies(job: Job, root: Path) -> dict[str, Tally]:
    """Of each file that has any bookkeeping."""
    if job.view != "blinded" or not (job.sample.kind == "mc" or job.sample.lumi_mask):
        return {}

    def work(name: str) -> Tally | None:
        path = root / job.sources[name]
        if name in job.made:
            return None  # The job that wrote its view has told.
        if job.sample.kind == "mc" and skims.beside(path).is_file():
            return skims.receipt_of(path).report.books.get("")  # It is its original's.
        return tally(name, path, job.sample, root)

    return {name: found for name, found in parallel.each(work, job.sources, job.processes) if found}


def kept_columns(sample: Sample, table: Table) -> list[str] | None:
    """`columns:`, with those that the weights cannot do without."""
    if sample.columns is None or not sample.is_weighed:
        return sample.columns
    given = sample.sum_of_weights
    texts = [sample.weight, *(each.weight for each in sample.variations.values() if not each.tree)]
    needed = set[str]()
    if sample.weight is None and given and isinstance(given.whole, str):
        texts.append(given.whole)
    elif sample.weight is None:
        needed.update(weights.generator_columns(table))
    for text in filter(None, texts):
        needed |= columns_read(text, sample.define, table)
    return [*sample.columns, *sorted(needed)]
