"""Filling a template with results."""

import re
from collections.abc import Callable, Iterator
from dataclasses import replace

from attobarn.analysis.note.cells import Sheet
from attobarn.analysis.note.format import Style, pipe_table, write, write_text
from attobarn.analysis.note.markup import SLOT, regions
from attobarn.analysis.note.template import Conditional, Expression, Node, RenderError, Text, parse
from attobarn.analysis.note.values import Values, path
from attobarn.analysis.state.results import Outputs

__all__ = ["RenderError", "chosen", "fill", "flatten", "labels", "plain_placeholders", "render"]

# Pandoc sees no math if a digit follows the closing dollar; this invisible character parts them.
_JOINER = "\u2060"
_TEXT_IN_MATH = re.compile(r"(\\(?:text[a-z]{0,6}|mbox)\{)([^{}]*+)\}")
_UNIT_MARKUP = re.compile(r"\\(?:text|mathrm|rm)\b|\\[,;! ]|[\\${}~]")
_CAPTIONED = re.compile(r"(?s)\s*[Tt]able:(?:(?!\n\s*\n).)*?\{#(tbl:[\w.:-]+)\}")
_FIGURE = re.compile(r"figures/([\w.+-]+)\.(?:png|pdf)\)\{#(fig:[\w.:-]+)")

# Given a placeholder, its markdown and whether it is a table, it says what to write in its place.
type StandIn = Callable[[Expression, str, bool], str]


def render(template: str, outputs: Outputs, earlier: dict[str, Outputs]) -> str:
    """A template as pandoc markdown. `earlier` holds the phase before, which tells the view."""
    values = Values(outputs, earlier)
    return fill(list(chosen(parse(template), values)), values)


def chosen(body: list[Node], values: Values) -> Iterator[Text | Expression]:
    """The text and placeholders of the branches whose conditions hold."""
    for node in body:
        if not isinstance(node, Conditional):
            yield node
            continue
        for branch in node.branches:
            if branch.condition is None or values.holds(branch.condition):
                yield from chosen(branch.body, values)
                break


def flatten(pieces: list[Text | Expression]) -> str:
    """The text, with one character for each placeholder."""
    return "".join(piece.content if isinstance(piece, Text) else SLOT for piece in pieces)


def _slots(pieces: list[Text | Expression], text: str) -> Iterator[tuple[Expression, int]]:
    offsets = (match.start() for match in re.finditer(SLOT, text))
    return zip((piece for piece in pieces if isinstance(piece, Expression)), offsets, strict=True)


def labels(template: str, outputs: Outputs, earlier: dict[str, Outputs]) -> dict[str, str]:
    """The label under which a template prints each of the code's tables and figures."""
    values = Values(outputs, earlier)
    pieces = list(chosen(parse(template), values))
    text = flatten(pieces)
    found = dict(_FIGURE.findall(text))
    for slot, offset in _slots(pieces, text):
        keys = path(slot.tree)
        is_table = len(keys) == 1 and isinstance(values.output(slot), Sheet)
        if is_table and (caption := _CAPTIONED.match(text, offset + 1)):
            found[keys[0]] = caption[1]
    return found


def plain_placeholders(pieces: list[Text | Expression], values: Values) -> Iterator[str]:
    """What each placeholder prints, as plain text; nothing for a table."""
    text = flatten(pieces)
    for slot, offset in _slots(pieces, text):
        is_table = isinstance(values.output(slot), Sheet)
        yield "" if is_table else _placeholder(slot, offset, text, values, "plain")


def fill(pieces: list[Text | Expression], values: Values, stand_in: StandIn | None = None) -> str:
    text = flatten(pieces)
    slots = _slots(pieces, text)
    written = [""]

    def add(part: str) -> None:
        if part:
            clash = written[-1].endswith("$") and (part[0].isdigit() or part[0] == "$")
            written.append(_JOINER + part if clash else part)

    for kind, _, content in regions(text):
        style: Style = "plain" if kind == "code" else "math" if kind == "math" else "markdown"
        first, *rest = (_tidy_math(content) if kind == "math" else content).split(SLOT)
        parts = [first]
        for following in rest:
            parts += [_placeholder(*next(slots), text, values, style, stand_in), following]
        for part in parts if kind == "text" else ["".join(parts)]:
            add(part)
    return "".join(written)


def _tidy_math(math: str) -> str:
    r"""Move placeholders out of \text{}, and mend the spaces that make pandoc see no math."""
    math = _TEXT_IN_MATH.sub(lambda m: m[1] + m[2].replace(SLOT, "}" + SLOT + m[1]) + "}", math)
    if math.startswith("$$"):
        return math
    inner = math[1:-1].lstrip()
    return f"${inner}{{}}$" if not inner or inner[-1].isspace() else f"${inner}$"


def _placeholder(
    slot: Expression,
    offset: int,
    text: str,
    values: Values,
    style: Style,
    stand_in: StandIn | None = None,
) -> str:
    value = values.output(slot)
    before, after = text[max(offset - 80, 0) : offset], text[offset + 1 : offset + 81]
    if isinstance(value, Sheet):
        if (
            not re.search(r"(?:\A|\n)\s*\Z", before)
            or not re.match(r"[ \t]*(\n|\Z)", after)
            or style != "markdown"
        ):
            raise RenderError(
                f"line {slot.line}: {slot.source} is a table. Put it alone in a paragraph, and "
                "then a paragraph `Table: Caption. {#tbl:name}`."
            )
        above = "" if re.search(r"(?:\A|\n[ \t]*\n)\Z", before) else "\n"
        below = "" if re.match(r"[ \t]*(?:\Z|\n[ \t]*(?:\n|\Z))", after) else "\n"
        table = pipe_table(value.table, value.places)
        return above + (stand_in(slot, table, True) if stand_in else table) + below
    if stand_in and style != "plain":
        return stand_in(slot, _placeholder(slot, offset, text, values, "markdown"), False)
    if isinstance(value, str):
        written = write_text(value, style)
    else:
        items = value if isinstance(value, list) else [value]
        if _begins_with_unit(after, items[0].unit):
            items = [replace(item, unit="") for item in items]
        written = ", ".join(write(item, style) for item in items)
    return f"{{{written}}}" if style == "math" else written


def _begins_with_unit(text: str, unit: str) -> bool:
    """Whether the writer has repeated a placeholder's unit after it."""
    text, unit = (_UNIT_MARKUP.sub("", part).replace("σ", "sigma").strip() for part in (text, unit))
    return bool(unit) and re.match(rf"{re.escape(unit)}(?![\w/^])", text) is not None
