"""Splitting a template into text, placeholders and conditionals.

Jinja2's own lexer would take the braces of LaTeX for its delimiters, so it parses only the
expressions inside them.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field

from jinja2 import Environment, TemplateSyntaxError, nodes

from attobarn.analysis.note.markup import SLOT
from attobarn.errors import AttobarnError

MAX_DEPTH = 10
MAX_EXPRESSION = 500

# Only a table's label, in quotes, may hold braces.
_INSIDE = r"""(?: [\[,] [ ]? (?: "[^"\n]{0,200}+" | '[^'\n]{0,200}+' ) (?=[ ]?[\],]) | [^{}] )"""
_TAG = re.compile(
    rf"""
      \{{\{{ (?! \s*+ \\ | \d++ \}}\}} ) (?P<output> {_INSIDE}*+ ) \}}\}}
    | \{{% (?! \}} ) (?: (?P<block> (?>{_INSIDE})*? ) %\}} )?
    """,
    re.VERBOSE,
)
# In a label, \tau is LaTeX and no tab, whether its backslash is doubled or not.
_BACKSLASH = re.compile(r"""\\\\|\\(?!["'])""")
_LINE_END = re.compile(r"[ \t]*+(?:\n|\Z)")
_SPACE = re.compile(r"\s*+")
_JINJA = Environment()


class RenderError(AttobarnError):
    """A template cannot be filled in. The message begins with the line."""


@dataclass(frozen=True)
class Text:
    line: int
    content: str


@dataclass(frozen=True)
class Expression:
    line: int
    source: str  # with its braces, for messages
    tree: nodes.Node


@dataclass
class Branch:
    condition: Expression | None
    body: list["Node"] = field(default_factory=list)


@dataclass
class Conditional:
    line: int
    branches: list[Branch]


type Node = Text | Expression | Conditional


def parse(template: str) -> list[Node]:
    template = template.replace("\r\n", "\n").replace(SLOT, "\ufffd")
    top: list[Node] = []
    stack: list[Conditional] = []
    done, line = 0, 1
    for match in _TAG.finditer(template):
        body = stack[-1].branches[-1].body if stack else top
        is_output = match["output"] is not None
        inner = match["output"] if is_output else match["block"] or ""
        before, end = template[done : match.start()], match.end()
        tag_line = line + before.count("\n")
        indent = len(before) - len(before.rstrip(" \t"))
        starts_line = template[match.start() - indent - 1 : match.start() - indent] in ("", "\n")
        if not is_output and starts_line and (rest := _LINE_END.match(template, end)):
            # A tag alone on its line leaves no blank line to end a table or a paragraph.
            before, end = before.rstrip(" \t"), rest.end()
        if not is_output and inner.startswith("-"):
            before, inner = before.rstrip(), inner[1:]
        if not is_output and inner.endswith("-") and (space := _SPACE.match(template, end)):
            end, inner = space.end(), inner[:-1]
        body.append(Text(line, before))
        if is_output:
            body.append(_expression(inner, match[0], tag_line))
        else:
            _block(inner, match[0], tag_line, body, stack)
        line += template.count("\n", done, end)
        done = end
    if stack:
        raise RenderError(f"line {stack[-1].line}: this {{% if %}} has no {{% endif %}}. Add one.")
    top.append(Text(line, template[done:]))
    return top


def expressions(body: list[Node]) -> Iterator[Expression]:
    """The placeholders and conditions of every branch."""
    for node in body:
        if isinstance(node, Expression):
            yield node
        for branch in node.branches if isinstance(node, Conditional) else ():
            yield from filter(None, [branch.condition])
            yield from expressions(branch.body)


def _block(inner: str, source: str, line: int, body: list[Node], stack: list[Conditional]) -> None:
    word, rest = re.split(r"(?![a-z])", inner.strip(), maxsplit=1)
    if word not in ("if", "elif", "else", "endif") or (rest and word in ("else", "endif")):
        raise RenderError(
            f"line {line}: {source[:60]} is not allowed. The only tags are {{% if ... %}}, "
            r"{% elif ... %}, {% else %} and {% endif %}. A percent sign in math is \%."
        )
    if word == "if":
        if len(stack) == MAX_DEPTH:
            raise RenderError(f"line {line}: conditionals nest more than {MAX_DEPTH} deep.")
        stack.append(Conditional(line, [Branch(_expression(rest, source, line))]))
        body.append(stack[-1])
    elif not stack:
        raise RenderError(f"line {line}: {source} has no {{% if %}} before it.")
    elif word == "endif":
        stack.pop()
    elif stack[-1].branches[-1].condition is None:
        raise RenderError(f"line {line}: {source} follows {{% else %}}. Is an endif missing?")
    else:
        condition = _expression(rest, source, line) if word == "elif" else None
        stack[-1].branches.append(Branch(condition))


def _expression(inner: str, source: str, line: int) -> Expression:
    source = " ".join(source.split())
    reason = f"it is longer than {MAX_EXPRESSION} characters"
    if len(inner) <= MAX_EXPRESSION:
        inner = _BACKSLASH.sub(r"\\\\", inner)
        try:
            output = next(_JINJA.parse("{{ " + inner + " }}").find_all(nodes.Output))
            return Expression(line, source, output.nodes[0])
        except TemplateSyntaxError as error:
            reason = str(error.message)
        except RecursionError:
            reason = "it is nested too deeply"
    raise RenderError(
        f"line {line}: {source[:80]} cannot be read: {reason}. A placeholder looks like "
        "{{ name }}. If the braces are LaTeX's, put a space between them: { {...} }."
    )
