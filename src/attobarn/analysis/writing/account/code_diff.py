"""How two trees of code differ, in lines that fit a page."""

import difflib
import re
from collections.abc import Iterator
from pathlib import Path

from attobarn.analysis.audits.spelling import LITERAL, is_program
from attobarn.analysis.data import formats
from attobarn.analysis.state.frozen import result_files

WIDTH = 84
MAX_LINE = 400
# A file that is no program counts as data if it holds more numbers than this.
MAX_SETTINGS = 20


def _is_data(name: Path, text: str) -> bool:
    numbers = LITERAL.findall(text)
    if "\0" in text:
        return True
    if is_program(name.name) or name.suffix in (".hpp", ".f", ".f90") or text.startswith("#!"):
        letters = len(re.findall(r"[^\W\d]", text))
        return len(numbers) > 10 * MAX_SETTINGS and sum(map(len, numbers)) > letters
    return len(numbers) > (0 if formats.find(name.name) else MAX_SETTINGS)


def diff(before: Path, after: Path) -> Iterator[str]:
    """Of the result's code. A data file is named, and not printed."""
    trees = {root: result_files(root) for root in (before, after)}
    for name in sorted(trees[before] | trees[after]):
        old, new = ((r / name).read_bytes() if name in trees[r] else None for r in (before, after))
        if old == new:
            continue
        texts = [(each or b"").decode(errors="replace") for each in (old, new)]
        if any(_is_data(name, text) for text in texts):
            how = "added" if old is None else "removed" if new is None else "changed"
            yield f"The data file {name} was {how}, and is not printed."
        else:
            first, second = (text.splitlines() for text in texts)
            yield from difflib.unified_diff(
                first, second, f"a/{name}", f"b/{name}", n=1, lineterm=""
            )


def wrapped(line: str) -> Iterator[str]:
    """Each further piece of a long line begins with the line's sign and an arrow."""
    text = "".join(c if c.isprintable() else ascii(c)[1:-1] for c in line.expandtabs())
    text = text if len(text) <= MAX_LINE else f"{text[:MAX_LINE]}…"
    yield text[:WIDTH]
    lead = f"{text[:1] if text[:1] in '+-' else ' '} → "
    step = WIDTH - len(lead)
    yield from (lead + text[start : start + step] for start in range(WIDTH, len(text), step))
