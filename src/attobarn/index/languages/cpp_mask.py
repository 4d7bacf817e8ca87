"""C and C++ with comments, strings and the preprocessor taken out."""

import re

from attobarn.index.languages.source import Span

COMMENT = r"//[^\n]*+(?:(?<=\\)\n[^\n]*+)*+|/\*[^*]*+(?:\*++(?!/)[^*]*+)*+(?:\*++/)?"
STRING = r'"(?:[^"\\\n]++|\\[\s\S]?)*+"?'
NOT_CODE = re.compile(
    rf"""({COMMENT}|"(?<=R")(?P<tag>[^\s()\\"]{{0,16}}+)\([\s\S]*?(?:\)(?P=tag)"|\Z)|{STRING}"""
    r"""|'(?<!\d')(?:[^'\\\n]|\\.){1,10}'|\\\n)"""
)
DIRECTIVE = re.compile(r"#[ \t]*+(\w*+)([^\n]*+)")


def mask(text: str) -> str:
    """Blank comments and fill strings. A directive is then one line, whatever it spanned."""
    parts = NOT_CODE.split(text)
    del parts[2::3]  # The tags of raw strings.
    parts[1::2] = [(" " if part[0] in "/\\" else '"') * len(part) for part in parts[1::2]]
    return "".join(parts)


def preprocess(code: str) -> tuple[str, list[Span]]:
    """Blank the directives, and give the place of each macro's definition.

    Every branch of an #if is kept, since any may be the one that is built, with two exceptions:
    `#if 0`, and the branches after one that leaves a bracket open, which would open it again.
    """
    parts: list[str] = []
    macros: list[Span] = []
    branches: list[tuple[int, bool]] = []  # The depth at each open #if, and if it was hidden.
    done = depth = 0
    hidden = False
    for directive in DIRECTIVE.finditer(code):
        part = code[done : directive.start()]
        if hidden:
            part = " " * len(part)
        elif branches:
            depth += part.count("{") + part.count("(") - part.count("}") - part.count(")")
        parts += [part, " " * len(directive[0])]
        done = directive.end()
        word = directive[1]
        if word.startswith("if"):
            branches.append((depth, hidden))
            hidden = hidden or (word == "if" and directive[2].strip() == "0")
        elif word.startswith("el") and branches:
            hidden = branches[-1][1] or depth != branches[-1][0]
        elif word == "endif" and branches:
            hidden = branches.pop()[1]
        elif word == "define":
            macros.append(directive.span(2))
    return "".join(parts) + code[done:], macros
