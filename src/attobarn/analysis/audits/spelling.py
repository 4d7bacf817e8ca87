"""The numbers that the code's files spell out, in whatever language."""

import ast
import re
import warnings
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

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
# A number with its uncertainty, typed as one text.
_PRINTED = re.compile(r"""["']\$?[-+]?[\d.]++ ?(?:±|\+/?-|\\+pm) ?[\d.]++\$?["']""")
# The decimals that a table is printed with.
_PRECISION = re.compile(r"\bprecision=\{[^{}]*+\}")
_THOUSANDS = re.compile(r"""(?<=["'])\d{1,3}(?:,\d{3}){1,9}(?![\d.])""")
_WORD = re.compile(r"\b[A-Za-z_]\w*+")
_SET = re.compile(
    r"(?:\A|;)([\w\s,]++)(?:\[[^\]]*+\]\s*+)?(?:\+?=(?!=)|\.append|\.extend|:[^=\n]*+=)"
)
_NAMED = re.compile(r"\s*+(\w++) *+= *+[-+.\de]++\s*+")
_ADDED = re.compile(r"\b([A-Za-z_]\w*+)(?= *+\+)|\+ *+([A-Za-z_]\w*+)(?! *+[*/])")
_FIRST = re.compile(r" *+(?:[-+]|\* *+\(1(?:\.0?)? *+[-+])")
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


def parsed(text: str) -> ast.Module | None:
    """None if it is not Python."""
    try:
        with warnings.catch_warnings(action="ignore"):
            return ast.parse(text)
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return None


def python_trees(texts: dict[str, str]) -> dict[str, ast.Module]:
    """Those of the files that are Python, parsed."""
    return {f: tree for f, text in texts.items() if f.endswith(".py") and (tree := parsed(text))}


def reads_earlier(code: Path) -> bool:
    """Whether it may read an earlier phase's results. Only in Python can a mere word be told."""
    texts = sources(code)
    trees = python_trees(texts)
    for node in (node for tree in trees.values() for node in ast.walk(tree)):
        match node:
            case ast.Attribute(attr="earlier") | ast.alias("earlier") | ast.Constant("earlier"):
                return True
            case ast.Call(ast.Name("earlier")):
                return True
            case ast.Constant(str(text)) if re.search(r"earlier/|/earlier", text):
                return True
    return any("earlier" in texts[file] for file in texts.keys() - trees.keys() if is_program(file))


def is_program(file: str) -> bool:
    return file.lower().endswith(PROGRAMS)


def rounded(value: float) -> float:
    """Its size to nine digits, by which numbers are matched."""
    return float(f"{abs(value):.9g}")


def literals(file: str, text: str) -> Iterator[Literal]:
    start = 0
    for number, line in enumerate(text.split("\n"), 1):
        words = _PRECISION.sub(lambda match: " " * len(match[0]), line.partition("#")[0])
        printed = {at for match in _PRINTED.finditer(words) for at in range(*match.span())}
        for match in (*LITERAL.finditer(words), *_THOUSANDS.finditer(words)):
            before = line[max(match.start() - 200, 0) : match.start()]
            alone = re.match(r"""\s*+(?:\Z|[,;)\]}"'#])""", line[match.end() : match.end() + 80])
            bound = bool(alone and (not is_program(file) or _BINDING.search(before)))
            bound |= match.start() in printed
            span = start + match.start(), start + match.end()
            yield Literal(rounded(float(match[0].replace(",", ""))), file, number, span, bound)
        start += len(line) + 1


def terms(file: str, text: str) -> Iterator[Literal]:
    """The numbers that something is added to, as they stand or by their name.

    Whole numbers are left out, since any formula has some. So is a number that is subtracted or
    is a plain factor, as the truth of an injection is, which an honest fit gives back.
    """
    lines = text.split("\n")
    added = {word for pair in _ADDED.findall(text) for word in pair}
    for literal in literals(file, text):
        start, end = literal.span
        before, after = text[max(start - 9, 0) : start].rstrip(" "), text[end : end + 20]
        if literal.bound:
            name = _NAMED.fullmatch(lines[literal.line - 1].partition("#")[0])
            is_term = bool(name and name[1] in added)
        else:
            is_last = before.endswith("+") and not re.match(r" *+[*/\]]", after)
            is_term = is_last or bool(_FIRST.match(after) and not before.endswith(("*", "/", "-")))
        if is_term and not literal.value.is_integer():
            yield literal


@dataclass(frozen=True, eq=False)
class Statement:
    """Its `lines` by file and number, its `strings`, the variables that it `uses` and `sets`."""

    lines: set[tuple[str, int]]
    strings: set[str]
    uses: set[str]
    sets: set[str]


def statements(file: str, text: str) -> Iterator[Statement]:
    """A statement goes on while a bracket is open."""
    held: dict[int, str] = {}
    strings: set[str] = set()
    depth = 0
    for number, line in enumerate(text.split("\n"), 1):
        strings.update(quoted[1:-1] for quoted in _QUOTED.findall(line))
        held[number] = bare = _QUOTED.sub("", line).partition("#")[0]
        depth += sum(map(bare.count, "([{")) - sum(map(bare.count, ")]}"))
        if depth <= 0 or len(held) == MAX_STATEMENT_LINES:
            whole = "\n".join(held.values())
            sets = _WORD.findall(" ".join(_SET.findall(whole)))
            yield Statement(
                {(file, n) for n in held}, strings, set(_WORD.findall(whole)), set(sets)
            )
            held, strings, depth = {}, set(), 0


def lines_behind(name: str, every: list[Statement]) -> set[tuple[str, int]]:
    """The statements that quote a name, those that set their variables, and those that set theirs.

    There are none if the code puts the name together.
    """
    chosen = {each for each in every if name in each.strings}
    for _ in range(2):
        used = {word for each in chosen for word in each.uses}
        chosen |= {each for each in every if each.sets & used}
    return {line for each in chosen for line in each.lines}
