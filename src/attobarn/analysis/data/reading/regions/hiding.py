"""The blinded regions, each an expression or a function of the user's, and the events in them."""

import ast
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import numpy as np

from attobarn.analysis.data import arrays, syntax
from attobarn.analysis.data.arrays import Mask
from attobarn.analysis.data.formats.base import Chunk, Table
from attobarn.analysis.data.reading import identity
from attobarn.analysis.data.reading.expressions import Evaluator, columns_read
from attobarn.analysis.data.reading.identity import Hashes, HashSet
from attobarn.analysis.data.reading.passes import Passes
from attobarn.analysis.data.reading.regions import clauses, plausibility, units, visible
from attobarn.analysis.data.reading.regions.functions import UsersFunction
from attobarn.analysis.data.reading.regions.plausibility import Clause
from attobarn.analysis.data.reading.regions.probes import Rows
from attobarn.analysis.data.reading.regions.visible import Visible
from attobarn.analysis.data.samples import Sample, function_of
from attobarn.errors import UsageError

WAY_OUT = (
    "If the region is right as it is, add --trust-blind, or `trust_blind: true` to the sample."
)


def _made_up(table: Table, define: dict[str, str], rows: Rows) -> Evaluator:
    """An evaluator for rows that are in no file."""
    chunk = Chunk(len(next(iter(rows.values()))), rows.__getitem__)
    evaluator = Evaluator(table, chunk, define)
    evaluator.columns = dict(rows)
    return evaluator


class ExpressionRegion:
    def __init__(self, text: str, define: dict[str, str]) -> None:
        self.text, self.define = text, define

    def columns(self, table: Table) -> set[str]:
        return columns_read(self.text, self.define, table)

    def holds(self, evaluator: Evaluator) -> Mask:
        return evaluator.condition(self.text)

    def clauses(self, table: Table, read: frozenset[str]) -> Iterator[Clause]:
        def holds(node: ast.expr, rows: Rows) -> Mask:
            return arrays.per_row(_made_up(table, self.define, rows).value(node))

        for node in clauses.clauses(syntax.parse(self.text), self.define):
            columns = clauses.columns_of(node, self.define)
            literals = clauses.literals(node, self.define)
            yield Clause(ast.unparse(node), partial(holds, node), columns, literals)


class FunctionRegion(UsersFunction):
    def __init__(self, script: Path, name: str, define: dict[str, str]) -> None:
        super().__init__(script, name)
        self.define = define

    def columns(self, table: Table) -> set[str]:
        return set(table.columns)

    def clauses(self, table: Table, read: frozenset[str]) -> Iterator[Clause]:
        def holds(rows: Rows) -> Mask:
            return self.holds(_made_up(table, self.define, rows))

        literals = clauses.literals(ast.parse(self.script.read_bytes()), {})
        literals.update(*(clauses.literals(syntax.parse(t), {}) for t in self.define.values()))
        yield Clause(self.text, holds, read, literals, opaque=True)


type Region = ExpressionRegion | FunctionRegion


def regions_of(sample: Sample, root: Path) -> list[Region]:
    return [
        FunctionRegion(root / named[0], named[1], sample.define)
        if (named := function_of(text))
        else ExpressionRegion(text, sample.define)
        for text in sample.region or ()
    ]


def in_regions(regions: list[Region], table: Table, chunk: Chunk) -> tuple[Mask, list[Rows]]:
    """The rows that are in a region or may be, and the columns that each region read."""
    hidden, read = np.zeros(chunk.size, dtype=bool), []
    for region in regions:
        evaluator = Evaluator(table, chunk, region.define)
        hidden |= region.holds(evaluator) | evaluator.doubt
        read.append(evaluator.columns)
    return hidden, read


def _refuse_swamping(region: Region, table: Table, rows: Rows) -> None:
    if not rows:
        raise UsageError(f"`{region.text}` reads no column, so it cannot tell events apart.")
    step = -(-len(next(iter(rows.values()))) // visible.SAMPLE_ROWS) or 1
    rows = {name: values[::step] for name, values in rows.items()}
    # Rows of placeholders count once, however many they are.
    distinct = np.unique(identity.row_hashes(_made_up(table, {}, rows).chunk, rows), True)[1]
    rows = {name: values[distinct] for name, values in rows.items()}
    if cure := plausibility.swamps(
        lambda moved: region.holds(_made_up(table, region.define, moved)), rows
    ):
        raise UsageError(f"`{region.text}` hides nearly everything. {cure}. {WAY_OUT}")


def _refuse_clause(alike: tuple[Clause, ...], groups: list[Visible]) -> None:
    """`alike` has the same clause for each group of files."""
    problems = []
    for clause, group in zip(alike, groups, strict=True):
        fair, extremes = (
            {name: each.rows[name] for name in sorted(clause.columns)}
            for each in (group.fair, group.extremes)
        )
        problems.append(plausibility.problem(clause, fair, extremes, group.labels))
    for problem, group in zip(problems, groups, strict=True):
        if problem and all(problems):
            raise UsageError(f"`{alike[0].text}` {problem.text}. {WAY_OUT}")
        if problem and problem.telling:
            more = f" and {len(group.files) - 1} more" if len(group.files) > 1 else ""
            raise UsageError(
                f"in {group.files[0]}{more}, unlike the other files, `{alike[0].text}` "
                f"{problem.text}, and make the files alike. {WAY_OUT}"
            )


def _refuse_implausible(passes: Passes, seen: list[list[Visible]]) -> None:
    """`seen` has, for each region, what it reads of the visible rows of each file."""
    regions = regions_of(passes.job.sample, passes.root)
    if not any(seen):
        texts = " or ".join(f"`{region.text}`" for region in regions)
        raise UsageError(
            f"{texts} leaves no event visible. Check its unit, its `and` and `or`, and that the "
            f"columns it reads have values. To hide every event, give no region. {WAY_OUT}"
        )
    for region, pieces in zip(regions, seen, strict=True):
        groups = list(visible.by_unit(pieces))
        parts = (region.clauses(passes.tables[g.files[0]], frozenset(g.fair.rows)) for g in groups)
        for alike in zip(*parts, strict=True):
            _refuse_clause(alike, groups)


def hidden_events(
    passes: Passes, ids: dict[str, dict[str, str]], hashes: Callable[[str, Chunk], Hashes]
) -> HashSet:
    """The events with a row in a region. `hashes` reads the columns that `ids` has for a file.

    UsageError if a region cannot be doing what was meant.
    """
    sample = passes.job.sample
    trusted = sample.trust_blind or passes.job.final
    count = max(visible.FILE_ROWS, visible.SAMPLE_ROWS // max(len(passes.tables), 1))

    def search(file: str, table: Table) -> tuple[list[Hashes], list[list[Visible]]]:
        # A region is made anew for each file, so that nothing depends on which came before.
        regions = regions_of(sample, passes.root)
        columns = set(ids[file].values()).union(*(region.columns(table) for region in regions))
        found: list[Hashes] = []
        seen: list[dict[object, Visible]] = [{} for _ in regions]
        sizes = units.Sizes()
        for chunk in table.chunks(columns):
            events, (hidden, read) = hashes(file, chunk), in_regions(regions, table, chunk)
            for region, rows, kept in zip(regions, read, seen, strict=True):
                if trusted:
                    break
                sizes.add(rows)
                if not found:
                    _refuse_swamping(region, table, rows)
                if not hidden.all():
                    new = Visible.of(file, rows, events, ~hidden, count)
                    old = kept.get(new.shape)
                    kept[new.shape] = Visible.joined([old, new], count) if old else new
            found.append(events[hidden])
        if problem := sizes.problem():
            raise UsageError(f"{problem}. {WAY_OUT}")
        return found, [list(kept.values()) for kept in seen]

    pieces: list[Hashes] = []
    seen: list[list[Visible]] = [[] for _ in sample.region or ()]
    for found, more in passes.each("blinding", search):
        pieces += found
        for known, new in zip(seen, more, strict=True):
            known += new
    hidden = HashSet(pieces)
    if pieces and not trusted:
        left = [[kept for each in known if (kept := each.without(hidden))] for known in seen]
        _refuse_implausible(passes, left)
    return hidden
