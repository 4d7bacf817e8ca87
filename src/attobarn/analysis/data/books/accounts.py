"""A sample's normalisation, from what was tallied in each of its files."""

import math
from collections.abc import Collection, Iterator, Mapping
from itertools import pairwise
from pathlib import Path

from attobarn.analysis.data.samples import Sample
from attobarn.analysis.data.weighing.settings import WAYS, Sum
from attobarn.analysis.data.weighing.tally import Piece, Tally
from attobarn.errors import UsageError
from attobarn.files import Strict, few

TOLERANCE = 1e-3
# Scale factors and negative weights can lift a skim's weights above the sum, but not so far.
MOST_OF_THE_SUM = 2
# The log of the odds against separate jobs that make two files pieces of one.
LOG_ODDS = 20
STATED = "the settings"


class Line(Strict):
    """`expected` is the number of events that the rows of the view stand for."""

    weight: str | None = None
    tree: str | None = None
    sum_of_weights: float | None = None
    scale: float | None = None
    expected: float | None = None


class Account(Line):
    source: str = ""
    rows: int | None = None
    variations: dict[str, Line] = {}


def _total(values: Collection[float | None]) -> float | None:
    known = [value for value in values if value is not None]
    return math.fsum(known) if known and len(known) == len(values) else None


def _stated(given: Sum | None, found: float | None, files: int) -> float | None:
    if not (given and given.value):
        return found
    if given.files not in (None, files):
        raise UsageError(
            f"its sum of weights is stated for {given.files} files, and it has {files}. Name all "
            "the files, or state the sum of these."
        )
    if found and not given.files and not math.isclose(found, given.value, rel_tol=TOLERANCE):
        raise UsageError(
            f"its sum of weights is stated as {given.value:.10g}, but its {files} file(s) keep a "
            f"sum of {found:.10g}. Some may be missing. Leave `sum_of_weights:` out, or insist "
            f"with `sum_of_weights: {{value: {given.value:.10g}, files: {files}}}`."
        )
    return given.value


def _line(sample: Sample, total: float | None, weighted: float | None) -> Line:
    if (cross_section := sample.effective_pb) is None or total is None:
        return Line(sum_of_weights=total)
    if total <= 0:
        raise UsageError(f"its sum of weights is {total:g}. Check `sum_of_weights:` and the files.")
    if weighted is not None and weighted > MOST_OF_THE_SUM * total:
        raise UsageError(
            f"the weights of its events add up to {weighted:.6g}, far above its sum of weights, "
            f"{total:.6g}. Check that `weight:` holds the weight that was summed, once, and that "
            "the sum is not a count of events."
        )
    if not sample.luminosity:
        return Line(sum_of_weights=total)
    scale = sample.luminosity.in_pb * cross_section / total
    expected = None if weighted is None else scale * weighted
    return Line(sum_of_weights=total, scale=scale, expected=expected)


def _are_pieces(one: Piece, two: Piece) -> bool:
    """Separate jobs with the same books would share event numbers, or span more than one could."""
    if one.books != two.books or set(one.first) & set(two.first):
        return False
    low, high = one.first[0], min(one.first[-1], two.first[-1])
    if one.within and max(one.last, two.last) - low >= one.within:
        return False
    counts = [sum(number <= high for number in each.first) for each in (one, two)]
    if not counts[1]:
        orders = math.comb(len(one.first) + len(two.first), len(one.first))
        return math.log(orders) > LOG_ODDS
    return counts[0] * counts[1] / (high - low + 1) > LOG_ODDS


def _twins(tallies: dict[str, Tally]) -> Iterator[tuple[str, str]]:
    kept = {file: tally for file, tally in tallies.items() if tally.source.endswith("Runs")}
    first: dict[str, str] = {}
    for file, tally in kept.items():
        if tally.origin and (twin := first.setdefault(tally.origin, file)) != file:
            yield twin, file
    pieces = {file: tally.piece for file, tally in kept.items() if tally.piece}
    ordered = sorted(pieces, key=lambda file: (pieces[file].books, pieces[file].first))
    yield from (pair for pair in pairwise(ordered) if _are_pieces(*(pieces[f] for f in pair)))


def _each_sum_once(tallies: dict[str, Tally]) -> None:
    for twin, file in _twins(tallies):
        raise UsageError(
            f"{twin} and {file} keep the sum of weights of the same generated events, so it "
            "would count twice. If one is a copy, leave it out. If they are pieces of one "
            f"file, state it: `sum_of_weights: {{value: SUM, files: {len(tallies)}}}`."
        )


def _simulated(sample: Sample, tallies: dict[str, Tally]) -> Account:
    each = tallies.values()
    given = sample.sum_of_weights
    if sample.cross_section and not (given and given.value and given.files):
        _each_sum_once(tallies)
    total = _stated(given, _total([tally.sum_of_weights for tally in each]), len(each))
    if total is None and (sample.cross_section or given):
        lacking = [file for file, tally in tallies.items() if tally.sum_of_weights is None]
        raise UsageError(
            f"no sum of weights is kept in {few(lacking)}, and the events there may be a skim. "
            f"Write {WAYS}."
        )
    weights = sorted({tally.weight for tally in each if tally.weight})
    if len(weights) > 1 and sample.cross_section:
        raise UsageError(f"its files are weighted by {few(weights)}. Make a sample of each kind.")
    weight = weights[0] if len(weights) == 1 else sample.weight
    variations = {}
    for name, variation in sample.variations.items():
        pairs = [tally.variations.get(name, (None, None)) for tally in each]
        try:
            own = _stated(variation.sum_of_weights, _total([p[0] for p in pairs]), len(each))
            line = _line(sample, total if own is None else own, _total([p[1] for p in pairs]))
        except UsageError as error:
            raise UsageError(f"variation {name}: {error}") from None
        line.weight, line.tree = variation.weight or weight, variation.tree
        variations[name] = line
    sources = [STATED] if given and given.value else sorted({tally.source for tally in each})
    rows = _total([tally.rows for tally in each])
    line = _line(sample, total, _total([tally.weighted for tally in each]))
    return Account(
        **dict(line) | {"weight": weight},
        source="" if total is None else ", ".join(sources),
        rows=None if rows is None else int(rows),
        variations=variations,
    )


def account(
    name: str, sample: Sample, files: Collection[str], tallies: Mapping[str, Tally]
) -> Account:
    """Of exactly these files. UsageError if the sample cannot be normalised as it is declared."""
    own = {file: tallies.get(file) or Tally() for file in files}
    if sample.lumi_mask and own and not any(tally.certified for tally in own.values()):
        raise UsageError(
            f"Sample {name}: no event passes the luminosity mask {Path(sample.lumi_mask).name}. "
            "Check that the mask is for these runs, and not for another year."
        )
    try:
        return _simulated(sample, own) if sample.kind == "mc" else Account()
    except UsageError as error:
        raise UsageError(f"Sample {name}: {error}") from None


def unread_account(name: str, sample: Sample, files: Collection[str]) -> Account:
    """As much as the settings tell with no file at hand."""
    given = sample.sum_of_weights
    if given and given.value:
        return account(name, sample, files, {})
    summed = given and (sample.weight if given.whole is True else given.whole)
    if summed != "1" or not sample.listed_events:
        return Account(weight=sample.weight)
    line = _line(sample, sample.listed_events, None)
    return Account(**dict(line) | {"weight": sample.weight}, source="the listed events")
