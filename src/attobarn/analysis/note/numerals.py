"""Finding numbers that a writer typed. docs/numbers.md lists the ones that are allowed.

The text is first reduced to what a reader would see, so that `$3\\,\\mathrm{GeV}$` and `3 GeV`
meet the same rules. The allowed phrases are then blanked, and each number left is judged by its
neighbours. Every pattern is anchored or bounded, which keeps the time linear.
"""

import html
import re
import unicodedata
from collections.abc import Iterable, Iterator

from attobarn.analysis.note.markup import SLOT, regions

SMALL = 10
YEARS = range(1950, 2040)
SIGMAS = (1, 2, 3, 5)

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
    **dict.fromkeys((r"\approx", r"\sim", r"\simeq", r"\le", r"\leq", r"\lt", "≤"), "<"),
    **dict.fromkeys((r"\ge", r"\geq", r"\gt", "≥", "≈"), ">"),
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
_COUNTED = r"""(?: events? | candidates? | entries | toys | pseudo-?experiments | bins | pairs
    | muons | electrons | leptons | photons | jets | tracks | rows | counts | times ) \b"""
_NO_QUANTITY = rf"(?! [.,]?\d | {_GAP} -? (?: {_UNIT} | {_COUNTED} | ± ) )"
_REFERENCE = rf"\(? [A-Z]? \d{{1,3}}+ (?:\.\d{{1,2}}+){{0,3}}+ [a-z]?\b {_NO_QUANTITY} \)?"
_PLACES = """section|subsection|sec|chapter|figure|fig|table|tab|equation|eqn?|ref|reference|phase
    |step|round|item|line|page|finding|commitment|decision|question"""
_MONTH = r"(?:Jan|Feb|Mar|Apr|May|Jun|Jul|Aug|Sep|Oct|Nov|Dec)[a-z]{0,6}\.?"
_SOFTWARE = """pythia|herwig|sherpa|powheg(?:[ -]box)?|madgraph5?(?:_aMC@NLO)?|geant4?|delphes|mcfm
    |fastjet|nnpdf|cteq|cmssw|root|roofit|python|numpy|scipy|pandas|matplotlib|mplhep|uproot|awkward
    |pyhf|i?minuit|xgboost|scikit-learn|cc[ -]by|version|release|v"""
_LEVEL = rf"(?:68|90|95){_GAP}%"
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
    | (?i: record|recid|run|seed|(?:pdg[\s_]?)?id|pdg\scode|inspire|hepdata )
          (?:\snumber|\sof)? [\s:=\#]{{1,3}} [-±]?\d++ {_NO_QUANTITY}
    | (?i: records|runs|ids ) \s \d++ {_NO_QUANTITY}
          (?: {_GAP} (?:,\s?and|,|and|to|-{{1,2}}) {_GAP} \d++ {_NO_QUANTITY} ){{0,9}}
    | (?: Phys | Nature | JHEP | JINST | Nucl | Eur | EPJC? | PTEP | PR[DL] | PLB | JOSS )
          [A-Za-z.\s]{{0,30}}+ \d{{1,4}}+
          (?: \s\(\d{{4}}\),?\s [A-Z]?\d++ | ,\s [A-Z]?\d++ \s\(\d{{4}}\) )
    | (?i:{_SOFTWARE}) [ ]?v? \d{{1,4}}+ (?:\.\d{{1,4}}+){{0,3}}+ {_NO_QUANTITY}
    | (?<!-) [A-Z]{{2,12}}+ (?:-[A-Z]{{1,12}}+){{0,4}}+ (?:-\d++){{1,3}}+ (?:\.0)? {_NO_QUANTITY}
    | (?<![/+-]) [\w./+-]{{1,200}}
          \.(?:root|csv|parquet|json|ya?ml|py|md|txt|png|pdf|npz|h5|lhe|bib|toml|sh|gz)\b
    | (?=\d{{0,63}}[a-df]) [0-9a-f]{{7,64}}+ \b
    | (?: [ψφρΥXKf] | psi ) [_^*×0-2]{{0,4}} \(\d{{3,5}}\)
    | \^\d{{1,3}}+ \^? (?:He|Li|Be|Pb|Au|Xe|Ar|Ge|[BCNOU])\b
    | (?:16|32|64)[ -]bit
    # conventions
    | (?: {_LEVEL} {_COLOUR} {_GAP} (?:and|or|,|/) {_GAP} )? {_LEVEL} {_COLOUR} {_GAP} -?
          (?: (?:expected|observed|central|upper|lower|one-sided|two-sided|uncertainty) \s ){{0,2}}
          (?: C\.?L | (?i: confidence|credib|interval|band|limit|exclusion|contour|coverage ) )
    | (?: CL | (?i:confidence\slevel) ) {_GAP} (?:of|is|=|:) {_GAP} {_LEVEL}
    | CL_?s (?:\(μ\))? {_GAP} (?:[<=>]|(?:is\s|falls\s|drops\s)?below) {_GAP} 0\.05 (?!\d)
    | 10 {_GAP} % {_GAP} -? (?: (?:random|observed|partial|validation|unblinded) \s ){{0,2}}
          (?: {_DATA} | (?:view|stage|validation|results?|fit)\b
            | of\s(?:all|the\sobserved)\sevents )
    | (?:10|90|100) {_GAP} % {_GAP} of \s
          (?:(?:the|all|full|observed|total|collision|real)\s){{0,3}} {_DATA}
    | (?i:sub-?sample|sub-?set|partial\sunblinding) \s (?:of\s|\()10 {_GAP} %
    | 100 {_GAP} % {_GAP} (?:anti-?)?correlat
    )""",
    re.VERBOSE | re.MULTILINE,
)

_SMALL_WORDS = "zero one two three four five six seven eight nine ten".split()  # noqa: SIM905
_SMALL_WORD = "|".join(_SMALL_WORDS)
_LARGE_WORD = """eleven|twelve|(?:thir|four|fif|six|seven|eigh|nine)teen
    |(?:twen|thir|for|fif|six|seven|eigh|nine)ty|hundred|thousand|[mb]illion|dozen"""
_CANDIDATE = re.compile(
    rf"""
      (?P<glued> \d[.,]?{SLOT} | {SLOT} (?: \.?{SLOT} | (?:\.|[eE][-+]?)?\d++ | ,\d{{3}} ) )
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
_UNIT_AFTER = re.compile(rf"{_GAP} [-\[(]? {_UNIT}", re.VERBOSE)
_SIGMA_AFTER = re.compile(rf"{_GAP} -? {_SIGMA}", re.VERBOSE)
_COUNTED_AFTER = re.compile(rf"{_GAP} {_COUNTED}", re.VERBOSE)
_ERROR_AFTER = re.compile(rf"{_GAP}(?:(?:±|\+/?-){_GAP}[\d{SLOT}]|\^\+\d{{1,2}}_-\d)")
_ERROR_BEFORE = re.compile(rf"{SLOT}\s?(?:±|\+/?-)\s?\Z")
_VALUE_BEFORE = re.compile(r"(?:[=<>±]|\b(?:is|was|yield of|total of))\s?\Z")
_SEEN_BEFORE = re.compile(r"\b(?:observe[ds]?|finds?|found|sees?|expects?|excess of)\s\Z")
_SEEN_AFTER = re.compile(r"\s(?:events|candidates)\b(\s(?:are|were)\s(?:observed|found|seen))?")
_EXPONENT_BEFORE = re.compile(r"(?:[^\W\d]|[)\]])\^[-+]?\Z")
_NAMED_QUANTITY = re.compile(r"[^\W\d_]+\d+[kMGT]eV")
_LIST_MARKER = re.compile(r"^[ >]*+(\d{1,3})[.)] ", re.MULTILINE)


def typed_numbers(text: str, identifiers: Iterable[str] = ()) -> Iterator[tuple[int, str]]:
    """The offset and wording of each number that is not allowed. SLOT marks a placeholder."""
    shown = _HIDDEN.sub(_blank, text)
    # A name that is nothing but a number cannot be told from one.
    names = [name for name in identifiers if re.search(r"\d", name) and re.search("[A-Za-z]", name)]
    if names:
        either = "|".join(map(re.escape, sorted(names, key=len, reverse=True)))
        shown = re.sub(rf"(?<![\w.])(?:{either})(?!\w|\.\d)", _blank, shown)
    seen, origins = _as_read(shown)
    seen = _ALLOWED.sub(_blank, _blank_list_markers(seen))
    for match in _CANDIDATE.finditer(seen):
        if _forbidden(match, seen):
            unit = _UNIT_AFTER.match(seen, match.end())
            wording = seen[match.start() : (unit or match).end()]
            yield origins[match.start()], " ".join(wording.replace(SLOT, "{{ … }}").split())[:40]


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


def _as_read(text: str) -> tuple[str, list[int]]:
    """The text without markup, and for each of its characters the offset it came from."""
    seen: list[str] = []
    origins: list[int] = []
    parted = False
    for kind, offset, content in regions(text):
        upright = False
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
    return "".join(seen), origins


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
    plain = unicodedata.normalize("NFKC", token).replace("−", "-")
    if token[0] in "⁰¹²³⁴⁵⁶⁷⁸⁹⁺⁻":
        return f"^{plain}"
    if "₀" <= token[0] <= "₉":
        return f"_{plain}"
    return str(unicodedata.digit(token)) if token.isdigit() else plain


def _forbidden(match: re.Match[str], text: str) -> bool:
    token, end = match[0], match.end()
    if match.lastgroup == "name":
        glued = token[-1].isdigit() and text[end : end + 1] in (SLOT, "%")
        return glued or _NAMED_QUANTITY.fullmatch(token) is not None
    if match.lastgroup == "word":
        value = _SMALL_WORDS.index(token.lower())
    elif (
        match.lastgroup == "integer" and token.isascii() and re.fullmatch(r"0|[1-9]\d{0,3}", token)
    ):
        value = int(token)
    else:
        return True
    before = text[max(match.start() - 12, 0) : match.start()]
    if value <= SMALL and _EXPONENT_BEFORE.search(before):
        return False
    if value in SIGMAS and _SIGMA_AFTER.match(text, end):
        return False
    if value == 1 and text[end : end + 1] == "/":
        return False
    if (
        _UNIT_AFTER.match(text, end)
        or _ERROR_AFTER.match(text, end)
        or _ERROR_BEFORE.search(before)
    ):
        return True
    if value in YEARS:
        return bool(_COUNTED_AFTER.match(text, end) or _VALUE_BEFORE.search(before))
    if value > 1 and (counted := _SEEN_AFTER.match(text, end)):
        return value > SMALL or bool(counted[1] or _SEEN_BEFORE.search(before))
    return value > SMALL
