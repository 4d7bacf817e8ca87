"""What words and names say of events. With the visible ones, a total gives the hidden count."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping

# A smaller number may equal the total by chance.
LEAST_TOTAL = 100
LEAST_VALUES = 4
_MEASURED = re.compile(r"\d[.,]\d{3}")
_WHOLE = r"(?<![\w.,])(\d{1,3}(?:,\d{3}){1,4}|\d{1,15})(?:\.0+)?(?![.,]?\d)"
_THINGS = r"(?:events|evts|entries|rows|candidates|pairs)"
_COUNTED = re.compile(
    rf"(?i){_WHOLE} ?(?:[a-z-]+ )?{_THINGS}\b|(?:{_THINGS}(?: [a-z]+)?|^count)[ \t:=]*{_WHOLE}"
)
# A year and a file's own number are no counts.
_IN_A_NAME = re.compile(
    r"(?i)(?<![a-z\d])(?!(?:199\d|20[0-3]\d|\d\d?)[ _.-])\d++[km]?"
    r"(?=[ _.-]?(?:events|evts?|entries|rows)(?![a-z]))"
    r"|(?:(?<=nevents)|(?<=nevts))[ _=-]?\d++[km]?"
)


def counts_in(text: str) -> Iterator[int]:
    numbers = (int((found[1] or found[2]).replace(",", "")) for found in _COUNTED.finditer(text))
    return (number for number in numbers if number >= LEAST_TOTAL)


def totals(texts: Mapping[str, str]) -> dict[int, str]:
    """Which of these texts states each count. A round one may be a loose word."""
    found = ((where, counts_in(" ".join(text.split()))) for where, text in texts.items())
    return {count: where for where, counts in found for count in counts if count % 100}


def tabular(texts: Mapping[str, str]) -> dict[str, str]:
    """Those with enough measured values to be pasted rows."""
    return {where: t for where, t in texts.items() if len(_MEASURED.findall(t)) >= LEAST_VALUES}


def without_counts(files: Iterable[str]) -> list[str]:
    """Each name with N for any count of events in it. They stay as distinct as they were."""
    taken = Counter[str]()
    names = []
    for file in files:
        taken[plain := _IN_A_NAME.sub("N", file)] += 1
        names.append(_IN_A_NAME.sub(f"N{taken[plain]}", file) if taken[plain] > 1 else plain)
    return names
