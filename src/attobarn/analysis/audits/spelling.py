"""The numbers that the code's files spell out, in whatever language."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from attobarn.analysis.audits.recorded import rounded

MAX_FILE_BYTES = 2**20
LITERAL = re.compile(
    r"(?<![\w.])(?:\d{1,30}+(?:\.\d{0,30}+)?|\.\d{1,30}+)(?:[eE][+-]?\d\d?)?(?![\d.])"
)
PROGRAMS = (".py", ".sh", ".c", ".cc", ".cpp", ".cxx", ".h", ".jl", ".r")
# What comes before a number that is given a name or a label, alone or in a list of numbers.
_BINDING = re.compile(
    r"""(?x) (?: (?: ^ | [;:] ) [\w\s.,:]++ = | \bvalue \s* = | ["'] \s* [,:\]] )
        (?: [-+\d\s.,(\["'=] | \b(?:float|int|np\.array) )* \Z"""
)
_QUOTED = re.compile(r""""[^"\n]*+"|'[^'\n]*+'""")
_THOUSANDS = re.compile(r"""(?<=["'])\d{1,3}(?:,\d{3}){1,9}(?![\d.])""")
_WORD = re.compile(r"\b[A-Za-z_]\w*+")
_SET = re.compile(
    r"(?:\A|;)([\w\s,]++)(?:\[[^\]]*+\]\s*+)?(?:\+?=(?!=)|\.append|\.extend|:[^=\n]*+=)"
)
MAX_STATEMENT_LINES = 50


@dataclass(frozen=True)
class Literal:
    """`bound` is true if it stands as a value of its own, and not in a formula or an index."""

    value: float
    file: str
    line: int
    span: tuple[int, int]
    bound: bool


def sources(code: Path) -> dict[str, str]:
    """The text of each file of the code, by its name."""
    files = (
        p for p in sorted(code.rglob("*")) if p.is_file() and p.stat().st_size < MAX_FILE_BYTES
    )
    texts = {str(p.relative_to(code)): p.read_text("utf-8", errors="replace") for p in files}
    return {name: text for name, text in texts.items() if "\0" not in text}


def is_program(file: str) -> bool:
    return file.lower().endswith(PROGRAMS)


def literals(file: str, text: str) -> Iterator[Literal]:
    start = 0
    for number, line in enumerate(text.split("\n"), 1):
        words = line.partition("#")[0]
        for match in (*LITERAL.finditer(words), *_THOUSANDS.finditer(words)):
            before = line[max(match.start() - 200, 0) : match.start()]
            alone = re.match(r"""\s*+(?:\Z|[,;)\]}"'#])""", line[match.end() : match.end() + 80])
            bound = bool(alone and (not is_program(file) or _BINDING.search(before)))
            span = start + match.start(), start + match.end()
            yield Literal(rounded(float(match[0].replace(",", ""))), file, number, span, bound)
        start += len(line) + 1


def _statements(text: str) -> Iterator[tuple[range, str]]:
    """The lines and the text of each statement, which goes on while a bracket is open."""
    held: list[str] = []
    depth = 0
    for number, line in enumerate(text.split("\n"), 1):
        held.append(line)
        bare = _QUOTED.sub("", line).partition("#")[0]
        depth += sum(map(bare.count, "([{")) - sum(map(bare.count, ")]}"))
        if depth <= 0 or len(held) == MAX_STATEMENT_LINES:
            yield range(number + 1 - len(held), number + 1), "\n".join(held)
            held, depth = [], 0


def lines_behind(name: str, texts: dict[str, str]) -> set[tuple[str, int]]:
    """The statements that quote a name, those that set their variables, and those that set theirs.

    There are none if the code puts the name together.
    """
    programs = {file: text for file, text in texts.items() if is_program(file)}
    every = [(file, *each) for file, text in programs.items() for each in _statements(text)]
    chosen = {each for each in every if re.search(rf"""["']{name}["']""", each[2])}
    for _ in range(2):
        words = {word for each in chosen for word in _WORD.findall(_QUOTED.sub("", each[2]))}
        chosen |= {
            each for each in every if words & set(_WORD.findall(" ".join(_SET.findall(each[2]))))
        }
    return {(file, line) for file, lines, _ in chosen for line in lines}
