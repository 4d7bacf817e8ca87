"""What the scanners share: a file's text beside its mask.

A mask is as long as the text. In it a comment is blanks and a string is a run of `"`, so patterns
see only code, and an offset in one is an offset in the other.
"""

import re
from bisect import bisect_right
from collections.abc import Callable, Iterable, Iterator
from io import BytesIO
from itertools import accumulate

MAX_SIGNATURE = 1000
MAX_DOC = 4000
SHORT_VALUE = 60
MAX_VALUE = 4000
# Definitions nested deeper are left out, and longer names cut, so that scopes stay small.
MAX_NESTING = 32
MAX_NAME = 200
MAX_LINKS = 8  # Of a chain such as `a.b.c`.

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


def places(text: str, marks: str) -> Iterator[int]:
    """The offset of each of these characters. Where they are rare, `re` is far slower at this."""
    for other in marks[1:]:
        text = text.replace(other, marks[0])
    at, mark = -1, marks[0]
    while (at := text.find(mark, at + 1)) >= 0:
        yield at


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
    marks += " \t"
    kept = [words for line in lines if (words := line.strip(marks)).strip("-=*_#+~. ")]
    return "\n".join(kept)[:MAX_DOC]


class Source:
    """A text and its mask. Both start with an added newline, so every line follows one.

    Given a `word`, a scanner reports every use of that name in place of the calls.
    """

    def __init__(self, text: str, code: str, word: str = "") -> None:
        self.word = word
        self.text = text
        # With a byte for each character, the lines are measured twice as fast.
        self._ends = list(accumulate(map(len, BytesIO(text.encode("ascii", "replace") + b"\n"))))
        self.use_mask(code)

    def use_mask(self, code: str) -> None:
        self.code = code
        self._backwards = code[::-1]

    def line(self, offset: int) -> int:
        """The number of the line that holds `offset`."""
        return bisect_right(self._ends, offset)

    def offset(self, line: int) -> int:
        return self._ends[min(line, len(self._ends)) - 1]

    def text_of(self, line: int) -> str:
        """A line as it is written, or "" past the last."""
        ends = self._ends
        return self.text[ends[line - 1] : ends[line] - 1] if line < len(ends) else ""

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
        self,
        backwards: re.Pattern[str],
        links: str,
        spans: Iterable[Span],
        wanted: Callable[[str], bool] | None = None,
    ) -> list[tuple[str, list[int]]]:
        """Each name that is called within `spans`, with the line of every call.

        The pattern reads the code from right to left. It then starts at a bracket, which `re`
        finds several times faster than it can try every word. `links` is its part for what
        stands before a name, as `a.b.` does.
        """
        if self.word:
            word = re.escape(self.word[::-1])
            backwards = re.compile(rf"(?=(?<![\w$])({word}(?![\w$]){links}))")
        size, ends = len(self.code), self._ends
        found: list[re.Match[str]] = []
        for start, end in sorted(spans, reverse=True):
            found += backwards.finditer(self._backwards, size - end, size - start)
        if wanted:
            kept = {name for name in {match[1] for match in found} if wanted(name[::-1])}
            found = [match for match in found if match[1] in kept] if kept else []
        lines: dict[str, list[int]] = {}
        for match in reversed(found):
            lines.setdefault(match[1], []).append(bisect_right(ends, size - 1 - match.start(1)))
        return [(name[::-1], each) for name, each in lines.items()]
