"""The latest document, with each of its numbers tied to the run of the code that recorded it."""

import re
from collections.abc import Iterator
from collections.abc import Set as AbstractSet
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import chain
from typing import NamedTuple

from jinja2 import nodes

from attobarn.analysis.note.format import plain, plain_rows
from attobarn.analysis.note.markup import SLOT
from attobarn.analysis.note.numerals import numerals
from attobarn.analysis.note.render import chosen, flatten, plain_placeholders
from attobarn.analysis.note.rounding import Places, shared_places
from attobarn.analysis.note.template import Expression, parse
from attobarn.analysis.note.values import Values, path
from attobarn.analysis.report.course import rounds_of
from attobarn.analysis.report.sources import Run, Source, run_of
from attobarn.analysis.state import versions
from attobarn.analysis.state.folder import RESULTS, Analysis, Round, load_if_there
from attobarn.analysis.state.records import Check
from attobarn.analysis.state.results import Result, read_outputs
from attobarn.analysis.writing import documents

_HEADING = re.compile(r"(?m)^#{1,2} ++([^\n]*+)\n")
_LABEL = re.compile(r" ?\{#\w++:[^{}\s]*+\}")


@dataclass
class Output:
    """A result, or a table's header and rows. `cell` is the place of the one that is quoted."""

    run: Run
    name: str
    places: Places
    quoted: int = 0
    cell: str = ""

    @property
    def id(self) -> str:
        return f"result-{self.run.id}-{self.name}"

    @property
    def result(self) -> Result | None:
        return self.run.outputs.results.get(self.name)

    @property
    def value(self) -> str:
        return plain(self.result, self.places) if self.result else ""

    @cached_property
    def rows(self) -> list[list[str]]:
        return plain_rows(self.run.outputs.tables[self.name], self.places)

    def stood(self, place: str = "") -> str:
        """The weight of the remark that it, or its part at `place`, was not seen to move."""
        weights = self.run.unmoved.get(self.name, {})
        if place := place or self.cell:
            return weights.get(place, "")
        return "warning" if "warning" in weights.values() else next(iter(weights.values()), "")

    @property
    def source(self) -> Source:
        return self.run.source("results.json" if self.result else "tables.json", self.name)

    @property
    def line(self) -> str:
        """Of the lines that led to it, the one that names it: the innermost may be a helper's."""
        lines = [self.run.code[file][number - 1] for file, number in self.source.lines]
        return next(
            (line for line in lines if re.search(rf"[\"']{self.name}[\"']", line)), lines[0]
        )


class Piece(NamedTuple):
    """Text. It may print an `output`, or be a `typed` numeral that the program cannot judge."""

    text: str
    output: Output | None = None
    typed: bool = False


@dataclass
class Section:
    title: list[Piece]
    text: list[Piece]


@dataclass
class Traced:
    """`runs` begins with the document's own; `outputs` with those it quotes, in its order."""

    runs: list[Run]
    outputs: list[Output] = field(default_factory=list)
    sections: list[Section] = field(default_factory=list)


def latest_sound(analysis: Analysis) -> Round | None:
    """The last round whose documents can be filled in: its checks held, and no earlier phase has
    been reopened."""
    unfinished = analysis.unfinished or analysis.phases[-1]
    for phase in reversed(unfinished.so_far):
        for round_ in reversed(rounds_of(analysis, phase)):
            check = load_if_there(round_.folder / "check.json", Check)
            if check and not check.problems:
                return round_
    return None


def _own_run(round_: Round) -> Run:
    """The final note is set from one more run than the reviewed one. Edits are not shown."""
    run, root = run_of(round_), round_.analysis.root
    if round_.phase.later or not versions.is_finished(round_.analysis):
        return run
    folder = (root / RESULTS).parent
    outputs, _ = read_outputs(folder)
    is_edited = any(documents.edited(round_, outputs))
    return run if is_edited else replace(run, outputs=outputs, folder=folder)


def _keys(node: nodes.Node) -> tuple[str, ...]:
    return _keys(node.node) if isinstance(node, nodes.Filter) and node.node else path(node)


def _with_numerals(text: str, identifiers: AbstractSet[str]) -> tuple[str, list[Piece | None]]:
    """The text with a slot for each typed numeral too, and those numerals among the slots."""
    kept, done, slots = [], 0, list[Piece | None]()
    for numeral in numerals(text, identifiers):
        typed = text[numeral.start : numeral.end]
        if numeral.start >= done and SLOT not in typed:
            kept.append(text[done : numeral.start])
            slots += [*[None] * kept[-1].count(SLOT), Piece(typed, typed=True)]
            done = numeral.end
    return SLOT.join([*kept, text[done:]]), slots


def _pieces(text: str, numbers: Iterator[Piece]) -> list[Piece]:
    first, *rest = _LABEL.sub(lambda label: SLOT * label[0].count(SLOT), text).strip().split(SLOT)
    return [Piece(first), *(piece for part in rest for piece in (next(numbers), Piece(part)))]


def trace(round_: Round, identifiers: AbstractSet[str]) -> Traced:
    own = _own_run(round_)
    earlier = {f"p{p.id}": run_of(round_.analysis.passed(p)) for p in round_.phase.earlier}
    values = Values(own.outputs, {name: run.outputs for name, run in earlier.items()})
    template = round_.note.template if round_.phase.has_note else round_.draft.artifact
    parts = list(chosen(parse(template), values))
    runs, outputs = {own.id: own}, dict[tuple[str, str], Output]()

    places = {run.id: shared_places(run.outputs) for run in (*earlier.values(), own)}

    def output(run: Run, name: str) -> Output:
        run = runs.setdefault(run.id, run)
        return outputs.setdefault((run.id, name), Output(run, name, places[run.id]))

    numbers: list[Piece] = []
    slots = (part for part in parts if isinstance(part, Expression))
    for slot, printed in zip(slots, plain_placeholders(parts, values), strict=True):
        keys = _keys(slot.tree)
        run, name = (earlier[keys[0]], keys[1]) if keys[0] in earlier else (own, keys[0])
        if name not in run.outputs.results and name not in run.outputs.tables:
            numbers.append(Piece(printed))  # the view
            continue
        quoted = output(run, name)
        quoted.quoted += 1
        if cell := values.cell_at(keys):
            numbers.append(Piece(printed, replace(quoted, cell=f"{name}[{cell[0]}][{cell[1]}]")))
        else:
            numbers.append(Piece(printed or f"the table {name}", quoted))
    for name in (*own.outputs.results, *own.outputs.tables):
        output(own, name)

    marked, typed = _with_numerals(flatten(parts), identifiers)
    filled = iter(numbers)
    remaining = chain((piece or next(filled) for piece in typed), filled)
    front, *rest = _HEADING.split(marked)
    front = re.sub(r"(?m)^(?:---|\.\.\.) *$|^title: *|^abstract: *[|>]?-?|^ +", "", front)
    texts = ["Title and abstract", front, *rest] if front.strip() else rest
    sections = [
        Section(_pieces(title, remaining), _pieces(text, remaining))
        for title, text in zip(texts[::2], texts[1::2], strict=True)
    ]
    return Traced(list(runs.values()), list(outputs.values()), sections)
