"""Fortran's two source forms, brought to one: a statement a line, in lower case."""

import re
from itertools import pairwise

from attobarn.index.languages.source import places

SAMPLE = 10_000
FIXED_SUFFIXES = (".f", ".for", ".f77", ".ftn")

FREE_SIGN = re.compile(r"\n(?: {0,4}+(?![cCdD](?<=\n.))[a-zA-Z]{3}|(?<=&\n)(?! {5}\S))")
FIXED_SIGN = re.compile(r"\n(?:[cC](?![a-zA-Z])|\*| {5}[^\s\w!#&])")
FORTRAN_SIGN = re.compile(
    r"\n[ \t]*+(?:common *+/"
    r"|(?:double +(?:precision|complex)|integer|logical|subroutine)\b[^;\n]*+\n"
    r"|(?:real|complex|character) *+\* *+\d|parameter *+\(|implicit +none)",
    re.IGNORECASE,
)
C_SIGN = re.compile(r"[;{}][ \t]*+\n|\n[ \t]*+(?://|/\*)|<\?php")

# Comment lines, blank lines, directives and continuation marks all join the line before them.
DIRECTIVE = r"\#(?:[^\n\\]++|\\\n?)*+"
JOINED = (
    r"\n(?! {6} *+[a-z])"  # Most lines are ruled out at once.
    rf"(?:[c*!d][^\n]*+| {{5}}[^\s0]|\t[1-9]|[ \t]*+(?:![^\n]*+|{DIRECTIVE}|(?=\n))| {{0,4}}&)"
)
FIXED_JOIN = re.compile(f"({JOINED}(?:{JOINED})*+)")
FIXED_NOT_CODE = re.compile(r"""('[^'\n]*+'|"[^"\n]*+"|![^\n\r]*+|&)""")
GAP = rf"[ \t]*+(?:![^\n]*+)?\n(?:[ \t]*+(?:![^\n]*+|{DIRECTIVE})?\n)*+[ \t]*+&?"
FREE_NOT_CODE = re.compile(
    "("
    + "".join(rf"{q}(?:[^{q}\n&]++|&{GAP}|&)*+{q}?|" for q in "'\"")
    + rf"![^\n]*+|&{GAP}|{DIRECTIVE})"
)
# MadGraph keeps its Fortran as templates: `SUBROUTINE %(proc_prefix)sSMATRIX(P, ANS)`.
PLACEHOLDER = re.compile(r"%\(\w++\)[sdi]")
NUMBERED = re.compile(r"\n[^\n]{72}[a-z\d ]{3,7}\d(?=\n)")
LONG = re.compile(r"(?<=\n)([^\n]{72})([^\n]++)")


# A continuation in the middle of a name, and the rest of that name.
SPLIT_FIXED = re.compile(r"\r(?<=[a-z]\r)\r*+(\w++)")
SPLIT_FREE = re.compile(r"&(?<=\w&)[ \t]*+\n[ \t]*+&(\w++)")
WHOLE_WORD = re.compile(
    r"\b(?:call|subroutine|function|entry|program|module|use|real|integer|logical|complex|character"
    r"|precision|double|external|dimension|recursive|procedure|else|end|data|save)$"
)


def _rejoined(code: str, split: re.Pattern[str]) -> str:
    """Bring the rest of a split name up to its start, so that offsets stay as they are."""

    def moved(found: re.Match[str]) -> str:
        if WHOLE_WORD.search(code, max(0, found.start() - 12), found.start()):
            return found[0]
        return found[1] + found[0].removesuffix(found[1])

    return split.sub(moved, code)


def is_fortran(text: str, suffix: str) -> bool:
    """Whether an include file, which could as well be C, is Fortran."""
    sample = text[:SAMPLE]
    if suffix == ".h" and sample.count(";\n") > 3:
        return False
    fortran, c = len(FORTRAN_SIGN.findall(sample)), len(C_SIGN.findall(sample))
    return fortran > c or (suffix == ".inc" and not c)


def is_fixed(text: str, suffix: str) -> bool:
    """The text decides, since packages put either form under any suffix; then the suffix."""
    sample = re.sub(r"& ++\n", "&\n", text[:SAMPLE])
    if suffix.lower() in (*FIXED_SUFFIXES, ".inc", ".h"):
        free = len(FREE_SIGN.findall(sample))
        return not free or len(FIXED_SIGN.findall(sample)) >= free
    return not FREE_SIGN.search(sample) and bool(FIXED_SIGN.search(sample))


def mask(text: str, fixed: bool) -> str:
    code = text.encode("ascii", "replace").lower().decode()
    code = PLACEHOLDER.sub(lambda found: " " * len(found[0]), code)
    if fixed:
        sample = code[:SAMPLE]
        if (numbered := len(NUMBERED.findall(sample))) and 2 * numbered > len(LONG.findall(sample)):
            # Card numbers, in columns 73 to 80. Other files use those columns for code.
            code = LONG.sub(lambda line: line[1] + " " * len(line[2]), code)
        parts = FIXED_JOIN.split(code)
        parts[1::2] = ["\r" * len(part) for part in parts[1::2]]
        code = "".join(parts)
        if any(a[-1:].isalpha() and b[:1].isalnum() for a, b in pairwise(parts[::2])):
            code = _rejoined(code, SPLIT_FIXED)
    else:
        code = _rejoined(code, SPLIT_FREE)
    match = (FIXED_NOT_CODE if fixed else FREE_NOT_CODE).match
    parts, done = [], 0
    for at in places(code, "'\"!&#"):
        if at >= done and (found := match(code, at)):
            parts += (code[done:at], ('"' if code[at] in "'\"" else " ") * (found.end() - at))
            done = found.end()
    parts.append(code[done:])
    return "".join(parts).replace("\r", " ").replace("\t", " ").replace(";", "\n")
