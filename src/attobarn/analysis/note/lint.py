"""The checks on a template. Each message names a line and a cure."""

import re
from bisect import bisect_right
from collections.abc import Iterator, Sequence
from collections.abc import Set as AbstractSet
from typing import Any

from jinja2 import nodes

from attobarn.analysis.note.assets.bibtex import parse as parse_bibtex
from attobarn.analysis.note.markup import regions, without
from attobarn.analysis.note.numerals import doubtful_numbers, typed_numbers
from attobarn.analysis.note.render import chosen, fill, flatten
from attobarn.analysis.note.template import (
    Branch,
    Conditional,
    Expression,
    Node,
    RenderError,
    Text,
    parse,
)
from attobarn.analysis.note.units import wrong_units
from attobarn.analysis.note.values import Values, path
from attobarn.analysis.state.results import Outputs
from attobarn.files import suggest

MAX_CHARACTERS = 500_000
MAX_BRANCHES = 32

type _Problem = tuple[int, str]
type _Guards = frozenset[tuple[Any, ...]]

_LABEL = re.compile(r"\{(?:[^{}#\n]*+)#((?:fig|tbl|eq|sec):[\w:.-]++)[^{}\n]*+\}")
_CITATION = re.compile(r"(?<![\w\\/])@(\w(?:[:.+/-]?\w)*+)")
_IMAGE = re.compile(
    r"(?<!\\)!\[(?:(?P<caption>(?:[^\[\]]|\[[^\[\]]*+\])*+)\]\((?P<target>[^()\n]*+)\))?"
)
_HEADING = re.compile(r"(#{1,6})[ \t]+(.*)")
_RAW = [
    (
        r"(?<!\\)\\(?:[A-Za-z]++|\()",
        "is raw LaTeX. Put math between dollars, and write the rest in markdown.",
    ),
    (
        r"(?i)(?<!\\)<(?:!--|/?(?:a|b|i|u|p|br|hr|em|strong|su[bp]|span|div|img|svg|table|t[rdh]"
        r"|script|style|iframe|center|font|details|figure|h[1-6])(?:\s[^<>=\n]{1,40}=|\s?/?>))",
        "is raw HTML. Write markdown.",
    ),
    (r"\{\{", "opens no placeholder. Write {{ name }}."),
]
_RAW_BLOCK = re.compile(r"(?<=[`~]) ?\{=\w++\}")
_MATH_COMMAND = re.compile(r"\\(?:label|ref|eqref|cite|input|include|def|(?:re)?newcommand)\b")


def check_prose(
    template: str,
    outputs: Outputs,
    earlier: dict[str, Outputs],
    *,
    citations: AbstractSet[str],
    identifiers: AbstractSet[str] = frozenset(),
) -> list[str]:
    """Everything wrong with a template, in every branch, ordered by line."""
    if len(template) > MAX_CHARACTERS:
        return [f"line 1: the text is over the limit of {MAX_CHARACTERS} characters. Shorten it."]
    try:
        body = parse(template)
    except RenderError as error:
        return [str(error)]
    if _width(body) > MAX_BRANCHES:
        return [f"line 1: a conditional has over {MAX_BRANCHES} branches in all. Simplify it."]
    values = Values(outputs, earlier)
    messages: list[str] = []
    possible = _in_this_view(body, values, messages)
    messages += _unknown_names(possible, values, frozenset())
    versions = [list(_version(body, index)) for index in range(_width(body))]
    problems: list[_Problem] = []
    try:
        printed = list(chosen(body, values))
    except RenderError as error:
        messages.append(str(error))
    else:
        versions += [] if printed in versions else [printed]
        text = flatten(printed)
        problems += _by_line(
            printed, [*_duplicates(text), *_references(text, _labels(text), citations)]
        )
        try:
            fill(printed, values)
        except RenderError as error:
            messages.append(str(error))

    texts = [flatten(version) for version in versions]
    labels = set().union(*map(_labels, texts))
    for version, text in zip(versions, texts, strict=True):
        found = [
            *_numbers(text, identifiers),
            *_raw(text),
            *_images(text, None),
            *_references(text, labels, citations),
        ]
        problems += _by_line(version, found)
    for index in range(_width(possible)):
        version = list(_version(possible, index))
        problems += _by_line(version, list(_images(flatten(version), outputs.figures)))
        try:
            messages += wrong_units(version, values)
        except RenderError as error:
            messages.append(str(error))
    messages += [f"line {line}: {message}" for line, message in problems]
    return sorted(dict.fromkeys(messages), key=lambda message: int(message[5 : message.index(":")]))


def doubtful_prose(
    template: str, outputs: Outputs, earlier: dict[str, Outputs], identifiers: AbstractSet[str]
) -> list[str]:
    """The numerals that cannot be judged, in the branches that a sound template prints."""
    printed = list(chosen(parse(template), Values(outputs, earlier)))
    found = list(doubtful_numbers(flatten(printed), identifiers))
    return [f"line {line}: {context}" for line, context in _by_line(printed, found)]


def _in_this_view(body: list[Node], values: Values, messages: list[str]) -> list[Node]:
    """Without the branches for other views, whose results and figures need not exist yet."""
    kept: list[Node] = []
    for node in body:
        if not isinstance(node, Conditional):
            kept.append(node)
            continue
        branches, closed = [], False
        for branch in node.branches:
            try:
                holds = values.settled(branch.condition) if branch.condition else None
            except RenderError as error:
                messages.append(str(error))
                holds = False
            inner = _in_this_view(branch.body, values, messages)
            if holds is not False and not closed:
                branches.append(Branch(branch.condition, inner))
            closed = closed or bool(holds)
        if branches:
            kept.append(Conditional(node.line, branches))
    return kept


def _width(body: list[Node]) -> int:
    """How many versions of a text it takes to show every branch once."""
    conditionals = (node for node in body if isinstance(node, Conditional))
    return max((sum(_width(b.body) for b in node.branches) for node in conditionals), default=1)


def _version(body: list[Node], index: int) -> Iterator[Text | Expression]:
    """One way to choose branches. A branch is read between its real neighbours, not its rivals."""
    for node in body:
        if not isinstance(node, Conditional):
            yield node
            continue
        rest = index
        for branch in node.branches:
            if rest < _width(branch.body) or branch is node.branches[-1]:
                yield from _version(branch.body, rest)
                break
            rest -= _width(branch.body)


def _by_line(pieces: list[Text | Expression], found: list[_Problem]) -> list[_Problem]:
    """Turn offsets in the flattened pieces into lines of the template."""
    starts, lines, offset = [], [], 0
    for piece in pieces:
        for number, row in enumerate(flatten([piece]).split("\n")):
            offset += number > 0
            starts.append(offset)
            lines.append(piece.line + number)
            offset += len(row)
    return [(lines[bisect_right(starts, at) - 1], message) for at, message in found]


def _unknown_names(body: list[Node], values: Values, absent: _Guards) -> Iterator[str]:
    """Errors in placeholders and conditions. `absent`: what a guard tests for, and is missing."""

    def excused(keys: tuple[Any, ...], absent: _Guards) -> bool:
        return any(keys[: len(guard)] == guard for guard in absent)

    for node in body:
        if isinstance(node, Expression):
            if not any(excused(keys, absent) for keys in values.needed(node.tree)):
                try:
                    values.output(node)
                except RenderError as error:
                    yield str(error)
        elif isinstance(node, Conditional):
            guards = absent
            for branch in node.branches:
                if condition := branch.condition:
                    tests = [condition.tree, *condition.tree.find_all(nodes.Test)]
                    tested = (path(test.node) for test in tests if isinstance(test, nodes.Test))
                    guards |= {keys for keys in tested if keys and not values.defined(keys)}
                    for keys in values.needed(condition.tree):
                        try:
                            if not excused(keys, guards):
                                values.check_name(condition, keys)
                        except RenderError as error:
                            yield str(error)
                yield from _unknown_names(branch.body, values, guards)


def _numbers(text: str, identifiers: AbstractSet[str]) -> Iterator[_Problem]:
    for offset, wording in typed_numbers(text, identifiers):
        yield (
            offset,
            f"'{wording}' is a typed number. Have the code record it, as in barn.result(name, "
            'value, kind="input", unit=..., source=...) for a cut or a constant, and write '
            "{{ name }}; or reword without it.",
        )


def _raw(text: str) -> Iterator[_Problem]:
    prose = without(text, "code", "math")
    for pattern, cure in _RAW:
        for match in re.finditer(pattern, prose):
            yield match.start(), f"{match[0]} {cure}"
    for match in _RAW_BLOCK.finditer(text):
        yield match.start(), f"{match[0].strip()} marks raw markup. Write markdown."
    for kind, offset, content in regions(text):
        if kind == "dollar":
            yield offset, r"a $ has no partner in its paragraph. Close the math, or write \$."
        elif kind == "math":
            for match in _MATH_COMMAND.finditer(content):
                cure = "Label an equation as $$...$$ {#eq:name}, and refer to it as @eq:name."
                yield offset + match.start(), f"{match[0]} is not allowed in math. {cure}"


def _images(text: str, figures: list[str] | None) -> Iterator[_Problem]:
    """With no list of `figures`, any name will do."""
    form = "Write ![Caption.](figures/NAME.png){#fig:name}."
    for match in _IMAGE.finditer(without(text, "code", "math")):
        file = re.fullmatch(r"figures/([^/]+)\.(?:png|pdf)", match["target"] or "")
        if not file:
            yield match.start(), f"an image must be a figure that the code made. {form}"
        elif figures is not None and file[1] not in figures:
            hint = suggest(file[1], figures) or "; it made none."
            yield match.start(), f"the code made no figure {file[1]!r}{hint}"
        if file and not match["caption"].strip():
            yield match.start(), f"the figure {file[1]!r} has no caption. {form}"


def _labels(text: str) -> set[str]:
    return set(_LABEL.findall(without(text, "code", "math")))


def _duplicates(text: str) -> Iterator[_Problem]:
    labels = set()
    for match in _LABEL.finditer(without(text, "code", "math")):
        if match[1] in labels:
            yield match.start(), f"the label #{match[1]} is used twice. Rename one."
        labels.add(match[1])


def _references(text: str, labels: set[str], citations: AbstractSet[str]) -> Iterator[_Problem]:
    for match in _CITATION.finditer(without(text, "code", "math")):
        key = match[1]
        if re.match(r"(?i)(?:fig|tbl|eq|sec):", key):
            if (label := key[0].lower() + key[1:]) not in labels:
                cure = f"Put {{#{label}}} on its target, or remove the reference."
                yield match.start(), f"@{key} refers to no label. {cure}"
        elif key not in citations:
            hint = suggest(key, sorted(citations)) or "; it is empty."
            yield match.start(), f"@{key} is not in the bibliography{hint}"


def missing_sections(template: str, required: Sequence[str]) -> list[str]:
    """The required titles that no heading with content under it contains."""
    open_headings: list[tuple[int, str]] = []
    filled: set[str] = set()
    for line in re.sub(r"\{%[^{}]*?%\}", "", without(template, "code")).splitlines():
        if heading := _HEADING.match(line):
            level = len(heading[1])
            open_headings = [entry for entry in open_headings if entry[0] < level]
            open_headings.append((level, _LABEL.sub("", heading[2]).casefold()))
        elif line.strip():
            filled.update(title for _, title in open_headings)
    return [
        name
        for name in required
        if not any(all(word in title for word in name.casefold().split()) for title in filled)
    ]


def citation_keys(bibtex: str) -> set[str]:
    return set(parse_bibtex(bibtex))


def cited_keys(template: str) -> list[str]:
    """What follows each @, in order: keys of the bibliography, and labels."""
    return list(dict.fromkeys(_CITATION.findall(template)))
