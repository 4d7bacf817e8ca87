"""Whether the yields after the cuts have the same weight as the total that yields.py checks.

The code runs once more, with each factor of the declared weight doubled in the files, and with
the scale lowered to match. A yield with the whole weight stays as it is, to the last bit. One that
lacks a factor is halved.
"""

import ast
import json
import math
import tempfile
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from functools import partial
from pathlib import Path
from typing import Any

from attobarn.analysis.audits.base import CodeRun, statement, warning
from attobarn.analysis.audits.rerun import Sources, Swaps, event_sources, rerun, smallest_first
from attobarn.analysis.audits.yields import result_name
from attobarn.analysis.blinding.books import accounts
from attobarn.analysis.blinding.mounts import data_mounts, tools_sandbox
from attobarn.analysis.data import syntax
from attobarn.analysis.data.messages import Change
from attobarn.analysis.data.samples import FRACTION
from attobarn.analysis.data.variation import vary
from attobarn.analysis.state.records import Remark
from attobarn.analysis.state.results import Cell, Outputs, as_list
from attobarn.files import MAX_RECORD_BYTES, few

MAX_BYTES, MAX_FILES = 2**31, 200
EXACT = 1e-6

type Sums = dict[str, float]


def _factors(node: ast.expr, define: Mapping[str, str]) -> Iterator[tuple[str, bool]]:
    """Each column that it reads, and whether as a plain factor."""
    match node:
        case ast.BinOp(left, ast.Mult(), right):
            yield from _factors(left, define)
            yield from _factors(right, define)
        case ast.Name(name) if name in define:
            yield from _factors(syntax.parse(define[name]), define)
        case ast.Name(name) | ast.Subscript(ast.Name(name), ast.Constant()) if name not in define:
            yield name, True
        case _:
            for name in syntax.names(node):
                read = syntax.columns_used(define[name], define) if name in define else [name]
                yield from ((column, False) for column in read)


def factors(weight: str | None, define: Mapping[str, str]) -> list[str]:
    """The columns to which the weight is in proportion."""
    read = list(_factors(syntax.parse(weight), define)) if weight else []
    return [name for name, plain in read if plain and sum(n == name for n, _ in read) == 1]


def _lowered(
    share: float, doubled: list[str], define: Mapping[str, str], line: dict[str, Any]
) -> dict[str, Any]:
    """The books for this share of a sample's files, with these columns doubled."""
    if "scale" not in line or "tree" in line:
        return line
    gain = share * 2 ** len({*factors(line.get("weight"), define)} & {*doubled})
    return line | {"scale": line["scale"] / gain, "sum_of_weights": line["sum_of_weights"] * gain}


def _yields(outputs: Outputs, files: Path) -> Iterator[tuple[str, bool, float]]:
    """What each is, whether it must have the whole weight, and its sum.

    An expected result may be a prediction before the detector, or be under a variation.
    """
    for name, likelihood in outputs.likelihoods.items():
        path = files / likelihood.file
        is_own = path.is_file() and path.resolve().is_relative_to(files.resolve())
        if is_own and path.stat().st_size < MAX_RECORD_BYTES:
            for channel in json.loads(path.read_bytes())["channels"]:
                for sample in channel["samples"]:
                    what = f"{sample['name']} in {channel['name']} of the likelihood {name}"
                    yield what, True, sum(sample["data"])
    for name, table in outputs.tables.items():
        for row in table.rows if table.role == "cutflow" else ():
            for title, entry in zip(table.columns, row, strict=True):
                if isinstance(value := entry.value if isinstance(entry, Cell) else entry, float):
                    yield f"{title!r} at {row[0]!r} in the cutflow {name}", True, value
    for name, result in outputs.results.items():
        if result.kind == "expected":
            yield name, False, sum(as_list(result.value))


def _halvings(old: float, new: float) -> int:
    """How often it was halved, if that is all that happened to it."""
    if not 0 < old * new < math.inf:
        return 0
    count = math.log2(old / new)
    return max(round(count), 0) if abs(count - round(count)) < EXACT else 0


def _chosen(files: Mapping[str, Sources], names: Iterable[str]) -> dict[Path, int]:
    """How many bytes of each file fit the budget, taken from each sample in turn.

    A sample of which no whole file fits is followed by the beginning of its smallest.
    """
    # A file that two samples share could not be changed for each in its own way.
    uses = Counter(path for own in files.values() for path in own)
    samples = (files[name] for name in names if all(uses[path] == 1 for path in files[name]))
    chosen, over, spent = dict[Path, int](), dict[Path, int](), 0
    for rank, size, path, _ in smallest_first(samples):
        if spent + size <= MAX_BYTES and len(chosen) < MAX_FILES:
            chosen[path], spent = size, spent + size
        elif rank == 0:
            over[path] = size
    return chosen | {path: min(size, MAX_BYTES // 4 // len(over)) for path, size in over.items()}


def _reweighted(run: CodeRun, doubled: dict[str, list[str]]) -> tuple[list[str], Sums, Sums]:
    """The samples that could be changed, and the yields before and after.

    Where some events must stand for their sample, the yields before take a run on those.
    """
    analysis, view = run.analysis, run.phase.view
    assert view
    simulated = [name for name, each in analysis.config.samples.items() if each.kind == "mc"]
    files = dict(zip(simulated, event_sources(run, ("mc",))[0], strict=True))
    chosen, (mounts, shown) = _chosen(files, doubled), data_mounts(analysis, view)
    changes, heads, lines = dict[Path, Change](), dict[Path, Change](), accounts(analysis)
    for name, columns in doubled.items():
        for path in (path for path in files[name] if path in chosen):
            changes[path] = Change(source=files[name][path], doubled=columns)
            if chosen[path] < _size([path]):
                rows = (lines[name].rows or 0) * chosen[path] / _size(files[name])
                changes[path].rows = max(math.ceil(rows), 1)
                heads[path] = changes[path].model_copy(update={"doubled": []})
    before = {what: total for what, _, total in _yields(run.outputs, run.files)}
    with tempfile.TemporaryDirectory(prefix=".audit-", dir=run.files.parent) as temporary:
        made = vary(changes, Path(temporary, "data"), tools_sandbox(analysis))
        cut = vary(heads, Path(temporary, "heads"), tools_sandbox(analysis))
        made = {path: copy for path, copy in made.items() if path in cut or path not in heads}
        swaps, shares, left_out = dict[Path, Path](), dict[str, float](), set[str]()
        for name in doubled:
            if (own := files[name].keys() & chosen.keys()) and own <= made.keys():
                swaps |= {path: made[path] for path in own}
                others = files[name].keys() - own
                left_out |= {path for path in shown[name]["files"] if mounts[path].source in others}
                shares[name] = sum(chosen[path] for path in own) / _size(files[name])

        def sums(swaps: Swaps, doubled: Mapping[str, list[str]]) -> Sums:
            books = {}
            for name, share in shares.items():
                own, define = shown[name]["books"], analysis.config.samples[name].define
                lower = partial(_lowered, share, doubled.get(name, []), define)
                varied = {key: lower(line) for key, line in own["variations"].items()}
                books[name] = lower(own) | {"variations": varied}
            scratch = Path(tempfile.mkdtemp(dir=temporary))
            outputs, _ = rerun(run, run.code, scratch, swaps, books, left_out)
            return {what: total for what, _, total in _yields(outputs, scratch / "out")}

        cut = {path: copy for path, copy in cut.items() if path in swaps}
        if left_out or cut:
            before = sums(cut, {})
        return list(shares), before, sums(swaps, doubled) if shares else {}


def _size(paths: Iterable[Path]) -> int:
    return sum(path.stat().st_size for path in paths)


def audit(run: CodeRun) -> Iterator[Remark]:
    lines = {name: line for name, line in accounts(run.analysis).items() if line.scale}
    samples = run.analysis.config.samples
    doubled = {n: own for n, a in lines.items() if (own := factors(a.weight, samples[n].define))}
    if not any(result_name(name) in run.outputs.results for name in doubled):
        return
    changed, before, after = _reweighted(run, doubled)
    most = max((len(doubled[name]) for name in changed), default=0)
    scales = [(a.scale or 0) * share for a in lines.values() for share in FRACTION.values()]
    wrong, doubtful, lost = list[str](), list[str](), False
    for what, is_whole, total in _yields(run.outputs, run.files):
        lost |= what not in before or what not in after
        count = _halvings(before.get(what, 0), after.get(what, 0))
        if count and not any(math.isclose(total, scale, rel_tol=EXACT) for scale in scales):
            (wrong if is_whole or count >= most else doubtful).append(what)
    if wrong:
        yield warning(
            "These have the scale of a simulated sample, but not the whole weight that its "
            f"settings give: {few(wrong, 6)}. Fill them with the weight of barn.total_yield."
        )
    if doubtful:
        yield statement(
            "These lack a factor of the event's weight, as a variation or a prediction before "
            f"the detector may: {few(doubtful, 6)}.",
            "caveat",
        )
    if changed and not (wrong or lost):
        yield statement(
            f"With the weights of {few(changed, 20)} changed, no cutflow or likelihood is seen to "
            "lack one of their factors."
        )
    if unchecked := [name for name in doubled if lost or name not in changed]:
        why = "the code left out yields when they were changed"
        why = why if changed and lost else "their files are shared, or cannot be rewritten"
        yield statement(
            f"The weights of {few(unchecked, 20)} were not followed further: {why}.", "caveat"
        )
