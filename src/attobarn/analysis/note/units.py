"""Whether the unit that prose gives a placeholder is the one that the code recorded."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from attobarn.analysis.note.markup import SLOT, without
from attobarn.analysis.note.numerals import as_read
from attobarn.analysis.note.render import flatten
from attobarn.analysis.note.template import Expression, RenderError, Text
from attobarn.analysis.note.values import Values

type Powers = dict[str, int]

# A pure number up to this size is taken for a fraction or a ratio, and no percentage.
MAX_FRACTION = 2
_WORDS = {
    **{"atto": "a", "femto": "f", "pico": "p", "nano": "n", "micro": "μ", "milli": "m"},
    **{"centi": "c", "kilo": "k", "mega": "M", "giga": "G", "tera": "T"},
    **{r"-?electron[ -]?volts?": "eV", "barns?": "b", "met(?:er|re)s?": "m", "seconds": "s"},
    **{r"radians?": "rad", r"deg(?:rees?)?(?! of)|\^°": "°", r"per ?cent(?:age points?)?": "%"},
    **{"per ?mille?": "‰", r"sigmas?|standard[ -]deviations?": "σ", r"u(?=[bms]\b)": "μ"},
}
_WORD = re.compile("|".join(f"({word})" for word in _WORDS))
_TERM = re.compile(
    r"""(?x) [ ·×]{0,2} (?P<inverse> 1?/[ ]? | per[ ] | inverse[ ] | i(?=[afpn]b) )?
    (?P<unit> (?i:[kmgt]?ev) | [afpnμm]b | [kcmμnf]m | [mμnpf]s | m?rad | [kMG]?Hz | ppm
      | [%‰°σ] | [ms](?![-'(]) )
    (?: \^ \(? (?P<power>-?\d) \)? | (?<=[bV]) (?P<plain>-1) )? (?![\w^])
    (?: [ ]?/[ ]?c\b(?:\^2)? )?"""
)
# What may stand between a value and its unit, and between values that share one.
_BEFORE_UNIT = re.compile(r"(?: ?\((?:stat|syst?|lumi|theo)\w*\.?\))? ?\)? ?(?:-|\[(?=.{1,12}\]))?")
_SHARING = re.compile(r"(?: ?\(\w+\.?\))? ?(?:±|\+/?-|-{1,2}|to|,? ?(?:and|or)|,|\^\+|_-) ?")
_IN_HEADING = re.compile(r"(?:[\[(]|\bin | / )([^\[\]()]{1,30}?)(?:[\])]|\s*\Z)")
_PERCENT = re.compile(r"(?i)%|per.?cent|pct")


def _powers(text: str) -> tuple[Powers, bool]:
    """The units that a text begins with, and whether it holds nothing else."""
    spelled = list(_WORDS.values())
    text = _WORD.sub(lambda word: spelled[(word.lastindex or 0) - 1], text.strip())
    found, at = dict[str, int](), 0
    while term := _TERM.match(text, at):
        unit, power = term["unit"], int(term["power"] or term["plain"] or 1)
        # People write Gev and gev, and no one here means a millielectronvolt.
        unit = unit.lower() if unit.lower().endswith("ev") else unit
        found[unit], at = -power if term["inverse"] else power, term.end()
    return found, at == len(text)


def _of_heading(heading: str) -> str:
    """The unit in "Mass [GeV]" or "Efficiency (%)", or nothing."""
    units = (each for each in _IN_HEADING.findall(heading) if _powers(each)[1])
    return next((each for each in units if each.strip()), "")


@dataclass(frozen=True)
class _Quoted:
    """`unit` is the recorded one, which the placeholder `prints` or not."""

    unit: str
    prints: bool
    is_fraction: bool

    def contradicts(self, written: Powers) -> bool:
        if not self.unit:
            return self.is_fraction and bool(written.keys() & {"%", "‰"})
        own, is_whole = _powers(self.unit)
        return bool(own and written) and (
            own != written if is_whole else not own.items() <= written.items()
        )


def _quoted(slot: Expression, values: Values) -> _Quoted | None:
    try:
        values.output(slot)
    except RenderError:  # Another check tells of that, or a guard excuses it.
        return None
    if (found := values.with_unit(slot)) is None:
        return None
    number, prints, words = found
    words = [as_read(each) for each in words]
    unit = as_read(number.unit) or next(filter(None, map(_of_heading, words[1:])), "")
    is_small = not number.exact and 0 < abs(number.value) < MAX_FRACTION
    return _Quoted(unit, prints, is_small and not any(map(_PERCENT.search, words)))


def _of_cell(text: str, offset: int) -> str:
    """The unit in the heading, or else in the row's label, of a pipe table's cell."""
    start = text.rfind("\n", 0, offset) + 1
    if not text[start:offset].lstrip().startswith("|"):
        return ""
    top = text.rfind("\n\n", 0, offset) + 1
    header = text[top : top + 2000].lstrip().partition("\n")[0].split("|")
    row = text[start:offset].split("|")
    names = (*header[len(row) - 1 : len(row)], *row[1:-1][:1])
    return next(filter(None, (_of_heading(as_read(name)) for name in names)), "")


def wrong_units(pieces: list[Text | Expression], values: Values) -> Iterator[str]:
    """A unit stands after a placeholder, after the last of several, or in a table's heading."""
    text = flatten(pieces)
    slots = [piece for piece in pieces if isinstance(piece, Expression)]
    offsets = [match.start() for match in re.finditer(SLOT, text)]
    # A bar in a formula parts no cells.
    masked = without(text, "math", "code")
    cells = re.sub(
        r"\\?\|", lambda bar: "|" if masked[bar.start()] == "|" else "¦" * len(bar[0]), text
    )
    gaps = as_read(text).split(SLOT)[1:]
    shared = ""
    for slot, offset, gap in reversed(list(zip(slots, offsets, gaps, strict=False))):
        gap = re.sub(r"\s+", " ", re.split(r"\n\s*\n", gap[:80])[0])
        if (quoted := _quoted(slot, values)) is None:
            shared = ""
            continue
        written = _BEFORE_UNIT.sub("", gap, count=1)
        if not _powers(written)[0]:
            # A number that has no unit, such as a count, shares none with its neighbour.
            is_shared = _SHARING.fullmatch(gap) and quoted.unit
            written = "" if quoted.prints else shared if is_shared else _of_cell(cells, offset)
        if quoted.contradicts(_powers(written)[0]):
            own = f"is in {quoted.unit}" if quoted.unit else "is a fraction"
            cure = (
                "Let the placeholder print its unit, or have the code record it in the other."
                if quoted.unit
                else 'Write {{ name | percent }}, or have the code record it with unit="%".'
            )
            yield f"line {slot.line}: {slot.source} {own}, but is given another unit. {cure}"
        shared = written or (quoted.unit if quoted.prints else "")
