"""Finding numbers that a writer typed. docs/numbers.md lists the ones that are allowed.

The text is first reduced to what a reader would see, so that `$3\\,\\mathrm{GeV}$` and `3 GeV`
meet the same rules. The allowed phrases are then blanked. Of the numbers left, a whole one with no
unit is judged by claims.py. Every pattern is anchored or bounded, which keeps the
time linear.
"""

import html
import re
import unicodedata
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace

from attobarn.analysis.note import claims
from attobarn.analysis.note.claims import COUNTED, SMALL, SORT, Cell, Claim, Context, Verdict
from attobarn.analysis.note.markup import SLOT, regions

type _Judged = tuple[re.Match[str], Verdict]

REACH = 90

# Markup that is never shown, or that names something.
_HIDDEN = re.compile(
    r"""
      (?: (?<=\)) \{ (?=[a-z]{1,9}=) | \{ (?=\#[a-z]) )
          (?: [ ]*+ (?: [\#.][A-Za-z][\w:.-]*+ | [a-z-]++="?[\w.%]++"? | - ) )++ [ ]*+ \}
    | (?<=\]) \( (?: figures/ | \# ) [^()\s]*+ \)
    | (?<![\w@]) @[A-Za-z_][\w:.+/-]*+
    | \[\^ [\w-]{1,40} \]
    | \b https?:// [^\s<>|]++
    | \\\\ \[ [\d.]{1,5} (?:pt|mm|em|ex) \]
    """,
    re.VERBOSE,
)
_TOKEN = re.compile(
    r"\\[dt]?frac ?\d ?\d|\\[A-Za-z]++|\\.|&#?\w{1,10};|\}\{|[⁰¹²³⁴-⁹⁺⁻]++|[₀-₉]++"
    r"|[A-Za-z]++|[0-9]++|.",
    re.DOTALL,
)
_FONT = re.compile(r"\\(?:text[a-z]*|math[a-z]+|rm|bf|it|mbox|boldsymbol|operatorname|left|right)")
_SYMBOLS = {
    **dict.fromkeys(("{", "}", "$", "`", r"\,", r"\;", r"\:", r"\!"), ""),
    **dict.fromkeys((r"\approx", r"\sim", r"\simeq"), "≈"),
    **dict.fromkeys((r"\le", r"\leq", r"\lt", "≤"), "<"),
    **dict.fromkeys((r"\ge", r"\geq", r"\gt", "≥"), ">"),
    **dict.fromkeys(("~", r"\quad", r"\qquad", "\\\\", "\t"), " "),
    **dict.fromkeys(("−", "–", "‑", "‐"), "-"),
    "}{": "/",
    r"\ell": "l",
    r"\mu": "μ",
    r"\tau": "τ",
    r"\nu": "ν",
    r"\psi": "ψ",
    r"\phi": "φ",
    r"\rho": "ρ",
    r"\Upsilon": "Υ",
    r"\sigma": "σ",
    r"\pm": "±",
    r"\circ": "°",
    r"\times": "×",
}
# Units in text, but variables in math.
_AMBIGUOUS = ("m", "s", "T", "k", "M", "ab")

_GAP = r"\s{0,20}+"
_SIGMA = r"(?:σ(?![\w^(])|sigmas?\b|standard[\s-]deviations?\b|s\.d\.)"
_UNIT = rf"""(?:
    % | ‰ | \^?° | (?:
      (?:inverse\s|/)? (?: [fpnμma]b | (?:femto|pico|nano|micro|milli|atto)?barns? )
    | (?i: [kmgt]?ev | (?:[a-z]{{4}}-?)?electron[\s-]?volts?
        | per[\s-]?(?:cent|mille?) | percentage\spoints? )
    | [kcmμnf]m | [mμnpf]s | [kMG]?Hz | m?rad | radians? | [kMGT]i?B | ppm | [Tt]esla
    | [msTkM](?![(/'^-])
    | deg(?:rees?)?(?![\s-](?:of|poly|\d)) | seconds | minutes | hours
    | (?:centi|milli|micro)?met(?:er|re)s?
    | hundred | thousand | [mb]illion ) (?!\w) | {_SIGMA} )"""
_NO_QUANTITY = rf"(?! [.,]?\d | {_GAP} -? (?: {_UNIT} | (?:{SORT}\s){{0,2}} {COUNTED} | ± ) )"
_REFERENCE = rf"\(? [A-Z]? \d{{1,3}}+ (?:\.\d{{1,2}}+){{0,3}}+ [a-z]?\b {_NO_QUANTITY} \)?"
_PLACES = """section|subsection|sec|chapter|figure|fig|table|tab|equation|eqn?|ref|reference|phase
    |step|round|item|line|page|finding|commitment|decision|question"""
_MONTH = r"(?:Jan|Feb|Mar|Apr|May|Jun|Jul|Aug|Sep|Oct|Nov|Dec)[a-z]{0,6}\.?"
_SOFTWARE = """pythia|herwig|sherpa|powheg(?:[ -]box)?|madgraph5?(?:_aMC@NLO)?|geant4?|delphes|mcfm
    |fastjet|nnpdf|cteq|cmssw|root|roofit|python|numpy|scipy|pandas|matplotlib|mplhep|uproot|awkward
    |pyhf|i?minuit|xgboost|scikit-learn|cc[ -]by|version|release|v"""
_LEVEL = rf"(?:68|90|95){_GAP}%"
_TENTH = rf"(?: 10{_GAP}% | [Tt]en[\s-]per\s?cent )"
_COLOUR = rf"(?:{_GAP}\([a-z ]{{1,20}}\))?"
_DATA = r"""(?: data(?:\s?set)? (?! [/-] | \s?(?:to|and)\s(?:MC|sim) )
    | sub-?sample | sub-?set | sample | unblinding ) \b"""
_ALLOWED = re.compile(
    rf"""(?<![\w.]) (?:
    # cross-references
      (?: (?i:{_PLACES})s\.? | pp\. | §§ ) {_GAP} {_REFERENCE}
          (?: {_GAP} (?:,\s?and|,|and|or|to|-{{1,2}}) {_GAP} {_REFERENCE} ){{0,9}}
    | (?: (?i:{_PLACES}|appendix)\.? | p\. | § ) {_GAP} {_REFERENCE} (?: -{{1,2}} {_REFERENCE} )?
    | ^\#{{1,6}} [ ]{{1,4}} \d{{1,2}}+ (?:\.\d{{1,2}}+){{0,3}}+ {_NO_QUANTITY} (?=\.?[ ]+[^\W\d])
    | [A-Z]\d{{0,2}}+ (?:\.\d{{1,2}}+){{1,3}}+ {_NO_QUANTITY}
    # dates
    | (?:19|20)\d\d (?: -[01]\d-[0-3]\d | (?:-{{1,2}}|/)[0-3]\d | [A-H] ) \b {_NO_QUANTITY}
    | [0-3]?\d (?:st|nd|rd|th)? \s {_MONTH} (?=\s(?:19|20)\d\d)
    | {_MONTH} \s [0-3]?\d (?=,\s(?:19|20)\d\d)
    # identifiers
    | (?i:arxiv) :? {_GAP} (?: \d{{4}}\.\d{{4,5}} | [a-z-]{{2,10}}/\d{{7}} ) (?:v\d)?
    | (?:hep|nucl)-[a-z]{{2,3}}/\d{{7}} | 10\.\d{{4,5}}/[A-Za-z0-9]\S*+
    | (?<![Ww]e\s) (?i: record|recid|run|seed|(?:pdg[\s_]?)?id|pdg\scode|inspire|hepdata )
          (?:\snumber|\sof|(?<=seed)\s(?:is|was))? [\s:=\#]{{1,3}} [-±]?\d++ {_NO_QUANTITY}
    | (?i: records|runs|ids ) \s \d++ {_NO_QUANTITY}
          (?: {_GAP} (?:,\s?and|,|and|to|-{{1,2}}) {_GAP} \d++ {_NO_QUANTITY} ){{0,9}}
    | (?: Phys | Nature | JHEP | JINST | Nucl | Eur | EPJC? | PTEP | PR[DL] | PLB | JOSS )
          [A-Za-z.\s]{{0,30}}+ \d{{1,4}}+
          (?: \s\(\d{{4}}\),?\s [A-Z]?\d++ | ,\s [A-Z]?\d++ \s\(\d{{4}}\) )
    | (?i:{_SOFTWARE}) [ ]?v? \d{{1,4}}+ (?:\.\d{{1,4}}+){{0,3}}+ {_NO_QUANTITY}
    | (?<!-) [A-Z]{{2,12}}+ (?:-[A-Z]{{1,12}}+){{0,4}}+ (?:-\d++){{1,3}}+ (?:\.0)? {_NO_QUANTITY}
    | (?<![/+-]) [\w./+-]{{1,200}} \.(?:py|sh|md|ya?ml|toml|C|cc|cpp|cxx|h) (?: : | \#L )
          \d{{1,4}}+ (?: (?:[:,]|-{{1,2}}L?) \d{{1,4}}+ (?<!,\d{{3}}) ){{0,5}}+ \b {_NO_QUANTITY}
    | (?<![/+-]) [\w./+-]{{1,200}}
          \.(?:root|csv|parquet|json|ya?ml|py|md|txt|png|pdf|npz|h5|lhe|bib|toml|sh|gz)\b
    | (?=\d{{0,63}}[a-df]) [0-9a-f]{{7,64}}+ \b
    | (?: [ψφρΥXKf] | psi ) [_^*×0-2]{{0,4}} \(\d{{3,5}}\)
    | \^\d{{1,3}}+ \^? (?:He|Li|Be|Pb|Au|Xe|Ar|Ge|[BCNOU])\b
    | (?:16|32|64)[ -]bit | C\+\+[12]\d\b
    # conventions
    | (?: {_LEVEL} {_COLOUR} {_GAP} (?:and|or|,|/) {_GAP} )? {_LEVEL} {_COLOUR} {_GAP} -?
          (?: (?:expected|observed|central|upper|lower|one-sided|two-sided|uncertainty
              |Poisson|Garwood|Clopper-Pearson) \s ){{0,2}}
          (?: C\.?L | (?i: confidence|credib|interval|band|limit|exclusion|contour ) )
    | (?: CL | (?i:confidence\slevel) ) {_GAP} (?:of|is|=|:) {_GAP} {_LEVEL}
    | (?:Δ|Delta) {_GAP} (?:ln|log) {_GAP} L {_GAP} = {_GAP} -?0\.5 (?!\d)
    | CL_?s (?:\(μ\))? {_GAP} (?:[<=>]|(?:is\s|falls\s|drops\s)?below) {_GAP} 0\.05 (?!\d)
    | (?P<share>
      {_TENTH} {_GAP} -? (?: (?:random|observed|partial|validation|unblinded) \s ){{0,2}}
          (?: {_DATA} | (?:view|stage|validation|results?|fit)\b
            | of\s(?:all|the\sobserved)\sevents )
    | (?: {_TENTH} | (?:90|100) {_GAP} % ) {_GAP} of \s
          (?:(?:the|all|full|observed|total|collision|real)\s){{0,3}} {_DATA}
    | 10 {_GAP} % {_GAP} of \s the \s (?:integrated\s)? luminosity )
    | (?i:sub-?sample|sub-?set|partial\sunblinding) \s (?:of\s|\()10 {_GAP} %
    | (?:other|remaining) \s 90 {_GAP} % \s (?:is|are|stays?|remains?) \s (?:still\s)?
          (?:hidden|blind|sealed|unseen)
    | 16th \s (?:and|to) \s (?:the\s)? 84th \s percentile
    | 100 {_GAP} % \)? {_GAP} (?:anti-?)?correlat
    )""",
    re.VERBOSE | re.MULTILINE,
)

_SMALL_WORDS = "zero one two three four five six seven eight nine ten".split()  # noqa: SIM905
_SMALL_WORD = "|".join(_SMALL_WORDS)
_LARGE_WORD = """eleven|twelve|(?:thir|four|fif|six|seven|eigh|nine)teen
    |(?:twen|thir|for|fif|six|seven|eigh|nine)ty|hundred|thousand|[mb]illion|dozen"""
_CANDIDATE = re.compile(
    rf"""
      (?P<coverage> {_LEVEL} (?= {_GAP} coverage ) )
    | (?P<glued> \d[.,]?{SLOT} | {SLOT} (?: \.?{SLOT} | (?:\.|[eE][-+]?)?\d++ | ,\d{{3}} ) )
    | (?P<spelled> \b (?i:
          (?<!few\s)(?<!several\s)(?<!per\s) (?:{_LARGE_WORD}) (?:[\s-](?:{_SMALL_WORD}))?
        | (?:{_SMALL_WORD}) \s point (?: \s (?:{_SMALL_WORD}) ){{1,9}}
        | (?: half \s an? | (?:{_SMALL_WORD}) \s and \s a \s half ) (?= \s {_UNIT} ) ) \b )
    | (?P<word> \b (?ai:{_SMALL_WORD}) \b )
    | (?P<name> [^\W\d_] \w*+ (?: \^[-+]?[^\W_]{{1,3}}+ _\d{{1,2}}+ (?![.\d]) )? )
    | (?P<power> \d++ (?:\.\d++)? [eE][-+]?\d++ (?! [μτνljb] | mu | tau | nu )
        | 10 \s? (?:\^|××) \(? [-+]?\d++ )
    | (?P<decimal> \d++ (?: \.\d++ | ,\d{{3}}(?!\d) )++ | (?<![^\W\d])(?<![.)\]]) \.\d++ )
    | (?P<integer> \d++ )
    """,
    re.VERBOSE,
)
_PROPORTION = re.compile(
    rf"""(?ix) (?<![\w./:^_-]) (?:
      (?P<fraction> \d{{1,2}}+ / \d{{1,2}}+
        | (?: (?:{_SMALL_WORD}|an?) [\s-] ) (?: half | (?:third|quarter|fifth|sixth|eighth) s? )
        | half
        | (?: \d | {_SMALL_WORD} ) \s (?: in | out\sof ) \s (?: \d{{1,2}}+ | {_SMALL_WORD} ) )
    | (?P<ratio> \d{{1,2}}+ (?: \s?:\s? \d{{1,2}}+ ){{1,3}}
        | (?: \d | {_SMALL_WORD} ) [\s-] to [\s-] (?: \d | {_SMALL_WORD} ) )
    | (?P<multiple> twice | (?: \d{{1,2}}+ | {_SMALL_WORD} ) (?: \s?[x×] | \stimes | -?fold )
        | factor \s (?:of\s)? (?: \d{{1,2}}+ | {_SMALL_WORD} ) )
    ) (?! [\w/-] | [.,:]\d )"""
)
_SOURCE = r"\b(?i:stat|syst?|lumi|theo(?:ry)?)\b"
_PLUS_MINUS = r"(?:±|\+/?-)"
# What stands before and after a number that is an uncertainty, or has one.
_UNCERTAIN = [
    (re.compile(rf"{before}\s?\Z"), re.compile(after))
    for before, after in (
        (rf"(?:{SLOT}|{_SOURCE}\.?\)?)\s?{_PLUS_MINUS}", rf"(?! ?{_SIGMA})"),
        (_PLUS_MINUS, rf" ?\W{{0,2}}{_SOURCE}"),
        (r"[_^] ?[-+]", r" ?[_^] ?[-+] ?\d"),
        (r"(?<!\^)(?<!\^[-+])", rf"{_GAP}{_PLUS_MINUS}{_GAP}[\d{SLOT}]|\^\+[\d.]{{1,9}}_-\d"),
    )
]
_SHARE = re.compile(r"\d++|[Tt]en")
_LAST_NUMBER = re.compile(r"(?<=[\s:])\d{1,9}\Z")
_UNIT_AFTER = re.compile(rf"{_GAP} [-\[(]? {_UNIT}", re.VERBOSE)
_SIGMA_AFTER = re.compile(rf"{_GAP} -? {_SIGMA}", re.VERBOSE)
_PERCENT_AFTER = re.compile(rf"{_GAP}%")
_FURTHER_ERROR = re.compile(rf"[\w% ]{{0,5}}(?:\(\w+\.?\))? ?[_^/]? ?(?:{_PLUS_MINUS}|[-+]) ?")
_BEAMS = re.compile(r"(?:1\.96|2\.76|5\.02|5\.36|8\.16|13\.6|[78]|1[34]|100)[ -]?TeV")
# A value may be repeated in percent, or in the next unit.
_SCALES = (1, 100, 1e3, 1e-3)
_EXPONENT_BEFORE = re.compile(r"(?:[^\W\d]|[)\]])\^[-+]?\Z")
_NAMED_QUANTITY = re.compile(r"[^\W\d_]+\d+[kMGT]eV")
_LIST_MARKER = re.compile(r"^[ >]*+(\d{1,3})[.)] ", re.MULTILINE)
_SENTENCE_END = re.compile(r"(?<!\bal)(?<!\bvs)[.!?]\s|\n\s*[\n#|]|\n\s*- |\s\|\s")
_RELATION = re.compile(r"[=<>≈]|,\s|\s(?:equiv|propto|to|in)(?![a-z])")
_RULE = re.compile(r"[ |:+=]*+-[ |:+=-]*+")
_LONE = re.compile(rf"\s*+[-+≈]?\s*+(\d++|(?i:{_SMALL_WORD})){_GAP}(?:%|{_SIGMA})?\s*+", re.VERBOSE)


@dataclass(frozen=True)
class Numeral:
    """A typed number that is refused, or else doubtful. It stands in `text[start:end]`.

    A refused one that has no `claim` may be a page, a volume or a version.
    """

    start: int
    end: int
    wording: str
    refused: bool
    claim: Claim = None


@dataclass(frozen=True)
class _Reading:
    """A text without markup. Each character has its offset in the source, and its math's span."""

    text: str
    origins: list[int]
    math: dict[int, range]


def numerals(text: str, identifiers: Iterable[str] = ()) -> Iterator[Numeral]:
    """Each number that is not known to be harmless. SLOT marks a placeholder."""
    shown = _HIDDEN.sub(_blank, text)
    # A name that is nothing but a number cannot be told from one.
    names = [name for name in identifiers if re.search(r"\d", name) and re.search("[A-Za-z]", name)]
    if names:
        either = "|".join(map(re.escape, sorted(names, key=len, reverse=True)))
        shown = re.sub(rf"(?<![\w.])(?:{either})(?!\w|\.\d)", _blank, shown)
    read = _as_read(shown)
    cells = dict(_cells(read))
    unlisted = _blank_list_markers(read.text)
    seen = _ALLOWED.sub(_blank, unlisted)
    judged = [(m, _verdict(m, read, cells.get(m.start()))) for m in _CANDIDATE.finditer(seen)]
    judged = _with_proportions(judged, seen, read)
    judged += _in_allowed_phrases(unlisted, read)
    for match, verdict in sorted(judged, key=lambda each: each[0].start()):
        if verdict != "allowed":
            unit = _UNIT_AFTER.match(match.string, match.end())
            wording = match.string[match.start() : (unit or match).end()]
            start, end = read.origins[match.start()], read.origins[match.end() - 1]
            last = _TOKEN.match(shown, end)
            yield Numeral(
                start,
                last.end() if last else end,
                " ".join(wording.replace(SLOT, "{{ … }}").split())[:40],
                refused=verdict == "refused",
                claim=_claim(match, read) if verdict == "refused" else None,
            )


def typed_numbers(text: str, identifiers: Iterable[str] = ()) -> Iterator[tuple[int, str]]:
    """The offset and wording of each number that is refused."""
    return ((each.start, each.wording) for each in numerals(text, identifiers) if each.refused)


def doubtful_numbers(text: str, identifiers: Iterable[str] = ()) -> Iterator[tuple[int, str]]:
    """The offset of each number that cannot be judged, and the number among its neighbours."""
    for each in numerals(text, identifiers):
        if not each.refused:
            before = text[max(each.start - 70, 0) : each.start].rpartition("\n\n")[2]
            after = text[each.end : each.end + 60].partition("\n\n")[0]
            # A word that the window has cut is left out.
            before = before.partition(" ")[2] if len(before) == 70 else before
            after = after.rpartition(" ")[0] if len(after) == 60 else after
            shown = f"{before}«{text[each.start : each.end]}»{after}"
            yield each.start, " ".join(shown.replace(SLOT, "{{ … }}").split())


def stated(text: str, declared: Iterable[float]) -> Iterator[Numeral]:
    """The quantities and findings in a text that cites something, and so is full of other numbers.

    Left out are a collider's energy, and a declared value with the uncertainties that follow it.
    """
    known, end = [abs(value) * scale for value in declared for scale in _SCALES], None
    for each in numerals(text):
        is_error = end is not None and _FURTHER_ERROR.fullmatch(as_read(text[end : each.start]))
        if is_error or any(is_rounded(each, value) for value in known):
            end = each.end
        elif each.claim and not _BEAMS.fullmatch(each.wording):
            yield each


def is_rounded(numeral: Numeral, value: float) -> bool:
    """Whether it is this value, to its own digits. A single digit must be all of the value."""
    if not (digits := re.match(r"\d[\d,]*+(?:\.(\d++))?", numeral.wording)):
        return False
    typed = float(digits[0].replace(",", ""))
    room = 0.5001 * 10 ** -len(digits[1] or "") if len(digits[0].lstrip("0.")) > 1 else 1e-9 * typed
    return abs(typed - abs(value)) <= room


def as_read(text: str) -> str:
    """Without markup."""
    return _as_read(text).text


def _with_proportions(judged: list[_Judged], text: str, read: _Reading) -> list[_Judged]:
    """A fraction, ratio or multiple is judged as a whole, unless a part of it is refused."""
    parts = {each[0].start(): each for each in judged}
    for match in _PROPORTION.finditer(text):
        own = [parts[at] for at in range(*match.span()) if at in parts]
        context = replace(_context(match, 0, read, None), spelled=match[0][0].isalpha())
        verdict = claims.judge_proportion(context, match.lastgroup or "")
        if verdict and all(said != "refused" for _, said in own):
            for part, _ in own:
                del parts[part.start()]
            parts[match.start()] = match, verdict
    return list(parts.values())


def _in_allowed_phrases(text: str, read: _Reading) -> Iterator[_Judged]:
    """The words around a harmless phrase may make a result of its number."""
    for phrase in _ALLOWED.finditer(text):
        if phrase["share"] and (match := _SHARE.match(text, phrase.start())):
            yield match, claims.judge_share(_context(match, 10, read, None))
        elif match := _LAST_NUMBER.search(text, *phrase.span()):
            yield match, claims.judge_name(_context(match, int(match[0]), read, None))


def _blank(match: re.Match[str]) -> str:
    return "·" * len(match[0])


def _blank_list_markers(text: str) -> str:
    """A marker above ten counts only after the one before it; else it is a wrapped sentence."""
    markers: set[int] = set()

    def blank(match: re.Match[str]) -> str:
        number = int(match[1])
        if number > SMALL and number - 1 not in markers:
            return match[0]
        markers.add(number)
        return _blank(match)

    return _LIST_MARKER.sub(blank, text)


def _as_read(text: str) -> _Reading:
    seen: list[str] = []
    origins: list[int] = []
    math: dict[int, range] = {}
    parted = False
    for kind, offset, content in regions(text):
        upright, first = False, len(origins)
        for match in _TOKEN.finditer(content):
            token = match[0]
            if token == "*":
                reading = "" if kind == "text" else "×"
            elif kind == "math" and token in _AMBIGUOUS and not upright and seen[-1:] != ["_"]:
                reading = "x"
            else:
                reading = _reading(token)
            upright = (upright and token != "}") or _FONT.fullmatch(token) is not None
            # Only a digit written directly after a letter is part of a name.
            if parted and reading[:1].isdigit() and seen and seen[-1][-1].isalpha():
                reading = f" {reading}"
            parted = not reading or token[0] == "\\"
            if reading:
                seen.append(reading)
                origins += [offset + match.start()] * len(reading)
        if kind == "math":
            span = range(first, len(origins))
            math |= dict.fromkeys(span, span)
    return _Reading("".join(seen), origins, math)


def _reading(token: str) -> str:
    if token in _SYMBOLS:
        return _SYMBOLS[token]
    if token[0] == "\\":
        if token[-1].isdigit() and len(token) > 2:
            return " " + "/".join(filter(str.isdigit, token))
        if _FONT.fullmatch(token):
            return ""
        return f" {token[1:]}" if token[1:].isalpha() else token[1:]
    if token[0] == "&" and (decoded := html.unescape(token)) != token:
        return "".join(map(_reading, decoded))
    if token.isascii():
        return token
    if unicodedata.category(token[0]) in ("Cf", "Mn"):
        return ""
    if token.isdecimal():
        return token
    plain = unicodedata.normalize("NFKC", token).replace("−", "-").replace("⁄", "/")
    if token[0] in "⁰¹²³⁴⁵⁶⁷⁸⁹⁺⁻":
        return f"^{plain}"
    if "₀" <= token[0] <= "₉":
        return f"_{plain}"
    return str(unicodedata.digit(token)) if token.isdigit() else plain


def _cells(read: _Reading) -> Iterator[tuple[int, Cell]]:
    """Each numeral that fills a cell of a table, by its offset."""
    text = re.sub(r"\|", lambda bar: "¦" if bar.start() in read.math else "|", read.text)
    lines = list(re.finditer(r"(?m)^.*$", text))
    header: list[str] = []
    for line, following in zip(lines, [*lines[1:], None], strict=True):
        if _RULE.fullmatch(line[0]):
            continue
        piped = "|" in line[0]
        inner = r"[^|]++" if piped else r"\S++(?: \S++)*+"
        row = list(re.compile(inner).finditer(text, line.start(), line.end()))
        titles = [cell[0].strip() for cell in row]
        is_header = not header and following is not None and _RULE.fullmatch(following[0])
        header = titles if is_header else header if row else []
        for column, cell in enumerate(row if header or line[0].lstrip()[:1] == "|" else ()):
            if lone := _LONE.fullmatch(text, cell.start(), cell.end()):
                heading = None if is_header else "".join(header[column : column + 1])
                yield lone.start(1), Cell(heading, titles[0] if column else "")


def _words_after(text: str, end: int) -> str:
    return re.sub(r"\s+", " ", _SENTENCE_END.split(text[end : end + REACH])[0]).rstrip()


def _context(match: re.Match[str], value: int, read: _Reading, cell: Cell | None) -> Context:
    text, (start, end) = read.text, match.span()
    before = _SENTENCE_END.split(text[max(start - REACH, 0) : start])[-1]
    side = None
    if span := read.math.get(start):
        left = text[max(start - REACH, span.start) : start]
        right = text[end : min(end + REACH, span.stop)]
        side = f"{_RELATION.split(left)[-1]} {_RELATION.split(right)[0]}"
    spelled = match.lastgroup == "word"
    return Context(value, spelled, re.sub(r"\s+", " ", before), _words_after(text, end), side, cell)


def _is_uncertain(match: re.Match[str]) -> bool:
    before = match.string[max(match.start() - 30, 0) : match.start()]
    return any(b.search(before) and a.match(match.string, match.end()) for b, a in _UNCERTAIN)


def _claim(match: re.Match[str], read: _Reading) -> Claim:
    if _is_uncertain(match) or _SIGMA_AFTER.match(match.string, match.end()):
        return "finding"
    has_unit = _UNIT_AFTER.match(match.string, match.end())
    return claims.weigh(_context(match, 0, read, None)) or ("quantity" if has_unit else None)


def _verdict(match: re.Match[str], read: _Reading, cell: Cell | None) -> Verdict:
    text, token, end = match.string, match[0], match.end()
    if match.lastgroup == "name":
        glued = token[-1].isdigit() and text[end : end + 1] in (SLOT, "%")
        return "refused" if glued or _NAMED_QUANTITY.fullmatch(token) else "allowed"
    if match.lastgroup == "word":
        value = _SMALL_WORDS.index(token.lower())
    elif (
        match.lastgroup == "integer" and token.isascii() and re.fullmatch(r"0|[1-9]\d{0,3}", token)
    ):
        value = int(token)
    else:
        return "doubtful" if match.lastgroup == "coverage" else "refused"
    before = text[max(match.start() - 12, 0) : match.start()]
    if _is_uncertain(match):
        return "refused"
    if value <= SMALL and _EXPONENT_BEFORE.search(before):
        return "allowed"
    context = _context(match, value, read, cell)
    if sigmas := _SIGMA_AFTER.match(text, end):
        return claims.judge_sigmas(replace(context, after=_words_after(read.text, sigmas.end())))
    if value == 10 and (percent := _PERCENT_AFTER.match(text, end)):
        return claims.judge_tenth(replace(context, after=_words_after(read.text, percent.end())))
    per_unit = value == 1 and text[end : end + 1] == "/"
    if not per_unit and _UNIT_AFTER.match(text, end):
        return "refused"
    return claims.judge(context)
