"""What words and names say of events. With the visible ones, a total gives the hidden count."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence

from attobarn.errors import UsageError

# A smaller number may equal the total by chance.
LEAST_TOTAL = 100
LEAST_VALUES = 4
# A smaller whole number in a rule counts particles, as a selection does too.
LEAST_BOUND = 10
_MEASURED = re.compile(r"\d[.,]\d{3}")
_WHOLE = r"(?<![\w.,])(\d{1,3}(?:,\d{3}){1,4}|\d{1,15})(?:\.0+)?(?![.,]?\d)"
_THINGS = r"(?:events|evts|entries|rows|candidates|pairs)"
_COUNTED = re.compile(
    rf"(?i){_WHOLE} ?(?:[a-z-]+ )?{_THINGS}\b|(?:{_THINGS}(?: [a-z]+)?|^count)[ \t:=]*{_WHOLE}"
)
_CLAUSE = re.compile(r"(?i)[.;!?](?=\s|$)|\n\s*(?=\n|[-*|])|,? (?:against|versus|vs|while|but) ")
REGION = r"(?:(?:mass |signal |blind\w* )?window|(?:signal|blind\w*|hidden) (?:region|box)|sr\d?)"
# These make a number a prediction, a demand or another's, and no count of these data.
_UNOBSERVED = re.compile(
    r"(?i)expect|predict|simulat|generat|estimat|assum|suppos|requir|publish|inject"
    r"|\b(?:mc|monte carlo|toys?|signal(?! (?:region|window|box))|backgrounds?|bkg|sm|would|should"
    r"|if|unless|least|fewer|less|more|per|each|every|first|paper|earlier|previous)\b"
)
_DEMAND = re.compile(r"(?i)\b(?:if|unless|suppose|would|published|paper|earlier|previous|toys?)\b")
_NO_COUNT = re.compile(
    r"(?i)(?:199\d|20[0-3]\d)\b|[\d,]+ ?(?:[kmgt]ev|%|[-–<>]|to\b|and \d|or more|sigma"
    r"|(?:lepton|muon|electron|photon|jet|b-jet|track)s?\b)"
)
_SEEN = re.compile(r"(?i)\b(?:observed?|saw|sees?|seen|counted|found)\b(?! (?:limit|signif))")
_LOOSELY = re.compile(r"(?i)(?:about|around|roughly|some|nearly|over|under|than|to|[~≈<>]) ?$")
_OF_ALL = re.compile(r"(?i)\b(?:files?|data|sample|total|all|my|have|has)\b")
_HAVING = (
    r"\b(?:are|is|were|ha(?:ve|s|d)|holds?|contains?|sees?|saw|observe[ds]?|finds?|found|gets?|got"
    r"|count(?:s|ed)?|gives?|leaves?|selected|kept|passed)"
)
_AMOUNT = rf"(?:(?:only|just|about|exactly|some) |~)?{_WHOLE}"
_OF = (
    r"(?: (?:[a-z][\w-]* ){0,2}(?:events?|candidates|entries|rows)| of (?:them|these|those|which))?"
)
_LYING = r"(?: (?:are|were|lie|lies|fall|falls|lying|observed|seen|found|left|survive|remain))*"
_IN = rf"(?:in|inside|within) (?:the |my |our |this |that )?{REGION}\b"
_EVENTS = r" (?:observed |data )?(?:events?|candidates?|entries|rows)\b"
# A sentence that puts so many events in the region. A number that merely stands near passes.
_PLACED = re.compile(
    rf"(?i)(?:^[-* ]*|[,:(] ?|(?:{_HAVING}|\bwith|\band|\bof which) ){_AMOUNT}{_OF}{_LYING} "
    rf"(?:{_IN}|hidden\b|blinded\b(?! \w))"
    rf"|(?<![a-z])(?:{REGION}|hidden)(?: count| yield| events)?"
    rf"(?:,?(?: \w+)? (?!is){_HAVING}| ?[:=|]) ?{_AMOUNT}(?={_EVENTS}| ?(?:$|[/|)]))"
    rf"|(?:\b{_THINGS}|\bcount) {_IN} ?(?:[:=|]|is) ?{_AMOUNT}"
    rf"|\b(?:all|total)\b[ :=]*\d.*{REGION} {_WHOLE}(?= ?(?:$|[/|),]))"
)
_NUMBER = re.compile(r"(?<![\w.])\d+(?:\.\d+)?(?:e[+-]?\d+)?")
_RANGE = re.compile(
    r"(?i) (?:with|between|from|in|at|above|over|near|around|ha(?:ve|s)|pass\w*|satisfy\w*) "
    r"(?![\d,]+(?: \w+)? (?:events|candidates|entries|rows)\b)"
    r"((?:(?! events| and [a-z]| outside)[^,;:]){1,60})"
)
_PEAK = re.compile(r"(?i) (?:in|under) the (?:peak|bump|excess)\b")
# A year and a file's own number are no counts.
_IN_A_NAME = re.compile(
    r"(?i)(?<![a-z\d])(?!(?:199\d|20[0-3]\d|\d\d?)[ _.-])\d++[km]?"
    r"(?=[ _.-]?(?:events|evts?|entries|rows)(?![a-z]))"
    r"|(?:(?<=nevents)|(?<=nevts))[ _=-]?\d++[km]?"
)


def _number(found: re.Match[str]) -> int:
    return int(next(filter(None, found.groups())).replace(",", ""))


def _is_count(found: re.Match[str]) -> bool:
    """And neither a measure, as in "125 GeV events", nor a year or the start of a range."""
    return not _NO_COUNT.match(found.string, found.start(found.lastindex or 0))


def counts_in(text: str) -> Iterator[int]:
    return (number for number in map(_number, _COUNTED.finditer(text)) if number >= LEAST_TOTAL)


def _clauses(text: str) -> Iterator[str]:
    return (" ".join(clause.split()) for clause in _CLAUSE.split(text))


def totals(texts: Mapping[str, str]) -> dict[int, str]:
    """Which of these texts states each count. A round or a small one must be said of the data."""
    found = {}
    clauses = ((where, clause) for where, text in texts.items() for clause in _clauses(text))
    for where, clause in clauses:
        of_data = _OF_ALL.search(clause) and not _UNOBSERVED.search(clause)
        for said in _COUNTED.finditer(clause):
            count = _number(said)
            is_exact = of_data and not _LOOSELY.search(clause[: said.start()])
            if is_exact or (count >= LEAST_TOTAL and count % 100):
                found[count] = where
    return found


def bounds_of(regions: Iterable[str]) -> set[float]:
    """The numbers by which a person would name the regions: 120 and 130 for abs(m - 125) < 5."""
    found = set[float]()
    for region in regions:
        own = {float(each) for each in _NUMBER.findall(region)}
        found |= own | {abs(a + b * sign) for a in own for b in own for sign in (1, -1) if a != b}
    return {float(f"{each * unit:.9g}") for each in found for unit in (1e-3, 1, 1e3)}


def _by_name(clause: str, bounds: set[float]) -> str:
    """The clause with "in the window" for a range that is stated in these bounds alone."""

    def named(found: re.Match[str]) -> str:
        numbers = {float(each) for each in _NUMBER.findall(found[1])}
        is_region = numbers <= bounds and any(each >= LEAST_BOUND or each % 1 for each in numbers)
        return " in the window" if is_region else found[0]

    if not re.search(rf"(?i){_THINGS}|selected|kept|passed", clause):
        return clause
    return _RANGE.sub(named, _PEAK.sub(" in the window", clause))


def hidden_count_in(text: str, bounds: set[float]) -> str | None:
    """By the wording alone. Held against the true count, a refusal would confirm a guess."""
    for clause in _clauses(text):
        states = any(map(_is_count, _PLACED.finditer(_by_name(clause, bounds))))
        is_observed = _SEEN.search(clause) or not _UNOBSERVED.search(clause)
        if states and is_observed and not _DEMAND.search(clause):
            return clause
    return None


def refuse_hidden_count(texts: Mapping[str, str], regions: Sequence[str]) -> None:
    if not regions:
        return
    bounds = bounds_of(regions)
    for where, text in texts.items():
        if clause := hidden_count_in(text, bounds):
            raise UsageError(
                f"{where} seems to say how many events the blinded region holds: “{clause[:200]}”. "
                "That is judged by the words, whatever the number. Take it out, or call it "
                "expected, simulated or published if it is."
            )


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
