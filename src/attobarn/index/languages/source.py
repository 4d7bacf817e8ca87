"""What the scanners share: a file's text beside its mask.

A mask is as long as the text. In it a comment is blanks and a string is a run of `"`, so patterns
see only code, and an offset in one is an offset in the other.
"""

import re
from bisect import bisect_right
from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import accumulate

MAX_SIGNATURE = 1000
MAX_DOC = 4000
SHORT_VALUE = 60
MAX_VALUE = 4000
# Definitions nested deeper are left out, and longer names cut, so that scopes stay small.
MAX_NESTING = 32
MAX_NAME = 200

STRINGS = re.compile(r'"+')
# The blanks that line breaks leave inside brackets, and a comma before the closing one.
LOOSE = re.compile(r"[ ,](?:(?<=[(\[{] )|(?<= )(?=[)\]},])|(?<=,) (?=[)\]}]))")

Span = tuple[int, int]


def nested(opening: str, closing: str, depth: int = 16, never: str = "") -> str:
    """A pattern for a closed group of brackets, at most `depth` deep, with none of `never` in it.

    It never backtracks, so however many brackets stay open, `depth` attempts at most pass a place.
    """
    opening, closing = re.escape(opening), re.escape(closing)
    plain = f"[^{opening}{closing}{re.escape(never)}]++"
    group = f"[{opening}](?:{plain})?+[{closing}]"
    for _ in range(depth - 1):
        group = f"[{opening}](?:{plain}|{group})*+[{closing}]"
    return group


def split(code: str, start: int, end: int, separator: str = ",") -> Iterator[Span]:
    """The parts of `code[start:end]` between separators that stand outside all brackets."""
    depth = 0
    for mark in re.compile(rf"[()\[\]{{}}]|{separator}").finditer(code, start, end):
        if mark[0] in "([{":
            depth += 1
        elif mark[0] in ")]}":
            depth -= 1
        elif depth == 0:
            yield start, mark.start()
            start = mark.end()
    yield start, end


def comment_text(lines: Iterable[str], marks: str) -> str:
    """The words of a comment, less the `marks` around each line and less ruled lines."""
    stripped = (line.strip(marks + " \t") for line in lines)
    return "\n".join(line for line in stripped if line.strip("-=*_#+~. "))[:MAX_DOC]


class Source:
    """A text and its mask. Both start with an added newline, so every line follows one."""

    def __init__(self, text: str, code: str) -> None:
        self.text = text
        self.code = code
        self.lines = text.split("\n")
        self._ends = list(accumulate([len(line) + 1 for line in self.lines]))
        self._backwards = code[::-1]

    def line(self, offset: int) -> int:
        """The number of the line that holds `offset`, which is also its index in `lines`."""
        return bisect_right(self._ends, offset)

    def show(self, start: int, end: int, limit: int = MAX_SIGNATURE) -> str:
        """The code between two offsets on one line, with its strings and without its comments."""
        stop = min(end, start + 20 * limit)
        code = self.code[start:stop]
        shown = " ".join(code.split())
        if "\n" in code:
            shown = LOOSE.sub("", shown)
        if '"' in code:
            strings = STRINGS.finditer(self.code, start, stop)
            shown = STRINGS.sub(lambda _: self.text[slice(*next(strings).span())], shown)
        return shown if len(shown) <= limit and stop == end else shown[: limit - 3] + "..."

    def assignment(self, target: str, start: int, end: int) -> tuple[str, str]:
        """The signature and value of a variable: a long value is kept out of the signature."""
        value = self.show(start, end, MAX_VALUE)
        if len(value) <= SHORT_VALUE and "\n" not in value:
            return f"{target} = {value}", ""
        return f"{target} = {' '.join(value[: SHORT_VALUE - 3].split())}...", value

    def callees(
        self, backwards: re.Pattern[str], spans: Iterable[Span]
    ) -> Iterator[tuple[str, int, int]]:
        """Each name that is called within `spans`, with its first line and its count.

        The pattern reads the code from right to left. It then starts at a bracket, which `re`
        finds several times faster than it can try every word.
        """
        size = len(self.code)
        found: list[re.Match[str]] = []
        for start, end in sorted(spans, reverse=True):
            found += backwards.finditer(self._backwards, size - end, size - start)
        if found:
            names = [match[1] for match in found]
            first = dict(zip(names, found, strict=True))
            for name, n in Counter(reversed(names)).items():
                yield name[::-1], bisect_right(self._ends, size - 1 - first[name].start(1)), n
