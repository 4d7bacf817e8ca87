"""What a whole number with no unit claims, by the words around it.

A numeral is allowed only where it is known to state no result, and refused where it is known to
state one. All else is doubtful, and goes to a reviewer.
"""

import re
from dataclasses import dataclass
from typing import Literal

from attobarn.analysis.note.markup import SLOT

type Verdict = Literal["allowed", "doubtful", "refused"]
type Claim = Literal["finding", "quantity"] | None

SMALL = 10
YEARS = range(1950, 2040)
# A collider's data may be known by one of these, as in "2012 top pairs".
DATA_YEARS = set(range(1989, 2027)) - {2000}
SIGMAS = (1, 2, 3, 5)

COUNTED = r"""(?: events? | candidates? | entries | toys | pseudo-?experiments | bins | pairs
    | muons | electrons | leptons | photons | jets | tracks | rows | counts | times ) \b"""
# Words that say which events are meant.
SORT = r"""(?: di-?(?:muon|electron|lepton|photon|jet) | signal | background | observed | expected
    | selected | simulated | candidate | collision | excess | distinct | [a-z]{3,9}-[a-z]{3,9} )"""


@dataclass(frozen=True)
class Cell:
    """A table's cell that holds nothing but the numeral. `heading` is None in the header."""

    heading: str | None
    label: str


@dataclass(frozen=True)
class Context:
    """`before` and `after` are the nearest words of its sentence, with single spaces.

    `side` is set in math: all that stands with the numeral on its side of any relation.
    """

    value: int
    spelled: bool
    before: str
    after: str
    side: str | None = None
    cell: Cell | None = None

    def follows(self, pattern: str) -> bool:
        return re.search(rf"(?ix) (?<!\w) (?:{pattern}) \s? \Z", self.before) is not None

    def precedes(self, pattern: str) -> bool:
        return re.match(rf"(?ix) \s? (?:{pattern}) (?!\w)", self.after) is not None

    def near(self, pattern: str) -> bool:
        return _holds(pattern, f"{self.before} {self.after}")


def _holds(pattern: str, text: str) -> bool:
    return re.search(rf"(?ix) \b (?:{pattern}) \b", text) is not None


_LINK = r"""(?: in | on | at | to | for | from | with | and | or | but | where | while | of
    | whereas | when | which | against | versus | vs | after | before | per | as | by | than
    | so | if )"""
_WORDS = rf"(?: (?!{_LINK}\s) [\w/'^+-]{{1,20}} \s ){{0,2}}"
_ALONE = rf"(?: \Z | [.,;:)|] | {_LINK} )"
_ABOUT = r"""(?: \s? (?: about | around | roughly | approximately | nearly | almost | only | just
    | exactly | some | an? | another | a\stotal\sof | [-+≈] ) ){0,2}"""
_BOUND = r"than | least | most | up\sto | above | below | under | over | within | beyond | [<>]"
_SUPPOSED = r"""if | unless | would | may | might | can | could | must | should | suppose | assum\w+
    | requir\w+ | needs? | needed | inject\w+ | thresholds? | criteri\w+ | convention\w*"""
_FINDS = r"""observe[ds]? | finds? | found | sees? | saw | seen | expect(?:s|ed)? | predict(?:s|ed)?
    | measure[ds]? | obtain(?:s|ed)? | gets? | got | count(?:s|ed)? | report(?:s|ed)?
    | (?:fit|data) \s (?:gives?|gave|yield(?:s|ed)?|returns?|returned|prefers?)"""
_HOLDS = rf"""{_FINDS} | holds? | held | contain(?:s|ed)? | ha[sd] | have | shows? | leaves?
    | yield(?:s|ed)? | select(?:s|ed)? | keeps? | kept | record(?:s|ed)?
    | there \s (?:is|are|was|were|remains?)"""
_QUANTITY = r"""limits? | significances? | sensitivity | excess | deficit | yields? | counts?
    | number | total | strength | ratio | efficiency | acceptance | purity | mass | width | mean
    | cross[\s-]section | pulls? | p-value | chi\^2 | χ\^2 | chi-squared? | deviance | bias
    | uncertainty | background | expectation | prediction | results? | deviation | discrepancy
    | tension"""
_IS = r"""is | are | was | were | equals? | becomes? | (?:comes?|amounts?|rises?|falls?|drops?)\sto
    | corresponds?\sto | (?:found|measured|estimated)\sto\sbe | (?:set|stands|lies)\sat"""
_STATED = rf"""(?:{_QUANTITY})
    (?: \s (?:of|at) | \s? [=:] | (?: \s [^\s,;:]{{1,20}} ){{0,7}} \s (?:{_IS}) ) {_ABOUT}"""
_SEEN = r"(?: (?:is|are|was|were) \s )? (?: observed | expected | predicted | seen | found )"
_FATE = rf"""{_SEEN} | (?:is|are|was|were) \s (?:selected|left|kept) | surviv\w+ | remain\w*
    | pass(?:es|ed)? | lies? | falls?"""
_TALLIED = r"events? | candidates | entries | counts"
# What is said of several things that have been counted.
_SORTED_OUT = r"""(?: (?:are|were|have\sbeen) \s (?:\w+\s)?
      (?: selected | kept | left | found | seen | observed | expected | accepted | retained
        | rejected | removed | dropped | vetoed | lost | tagged | matched | reconstructed )
    | pass | survive | remain | fail | satisfy | lie | fall | enter
    | of \s (?:them|these|those) )"""
_CUTS = r"""keeps? | kept | select(?:s|ed)? | retain\w* | remov\w+ | reject\w* | veto\w* | drop\w*
    | discard\w* | los(?:es?|t) | pass(?:es|ed)? | surviv\w+ | fail\w* | fire[ds]? | affect\w*
    | accept\w* | efficien\w+ | contaminat\w+"""
# What a method or a final state is made of. To count these reports nothing about the data.
_PARTS = r"""(?: muon | electron | lepton | photon | jet | quark | boson | particle | charge
    | flavou?r | parameter | file | sample | column | variable | step | stage | phase | way | part
    | side | term | method | model | region | channel | state | year | period | view | group | core
    | figure | table | section | selection | cut | source | variant | alternative | dimension
    | gaussian | component | template | experiment | detector | implementation | reason | half
    | digit | slice | subsample | range | assumption | definition | check | test | histogram ) s?
    | halves | hypothes[ei]s | categor(?:y|ies) | approach(?:es)? | process(?:es)? | masses"""
_NAMED = r"""phases? | steps? | stages? | runs? | rounds? | order | degree | type | class | level
    | option | case | layer | tier | spin | rank | version | (?:phase|step)s \s \d \s (?:to|and)"""
_MORE = r"""more | fewer | less | (?:larg|small|high|low|great|bigg|wid|narrow|tight|weak|strong)er
    | better | worse | too | above | below"""
_CHANGES = r"""(?:improv|reduc|increas|decreas|suppress|exceed|differ|(?:over|under)estimat)\w+
    | ris(?:es?|en) | rose | falls? | fell | drops? | grows? | grew | (?:larg|small|high|low)er"""
# What a method does on purpose.
_CHOSEN = r"""us(?:e[ds]?|ing) | train\w* | split\w* | divid\w+ | random\w* | draw\w* | chos\w+
    | choose | (?:re)?scal(?:e[ds]|ing) | magnif\w+ | var(?:y|ie[ds]) | assign\w* | tak(?:es?|en)
    | (?:un)?blind\w* | hidden | sub-?samples? | toys? | closure | generat\w+
    | by \s construction"""
_WHICH = r"each | either | other | first | second | last | (?:upp|low|inn|out)er | the"
_FUNCTIONS = re.compile(r"\b(?:[dt]?frac|sqrt|ln|log|exp|cdot|big+[lr]?)", re.IGNORECASE)
_WHEN = r"""in | since | during | until | years? | runs? | early | late | et\sal\.,? \s? \(?
    | (?:jan|febr)uary | march | april | may | june | july | august | (?:sept|nov|dec)ember
    | october | spring | summer | autumn | winter"""
_OF_A_YEAR = r"""data(?:\s?sets?|-taking)? | runs? | running | samples? | files? | periods? | eras?
    | conditions | simulation | calibration | analysis | paper | edition | review | release
    | discovery | measurement | luminosity"""
_RESULT = rf"{_QUANTITY} | {COUNTED} | observed | expected | predicted | signal | value | n"
_GOODNESS = r"(?:chi|χ) \S{0,4} \s? / \s? \S{1,12} \s? (?: = | is | of )"
_SAMPLE = r"(?i)\W*(?:data|obs|exp|bkg|mc|simulation)\W*"
_INDEX = r"""years? | periods? | dates? | eras? | runs? | phases? | steps? | due | id | no | index
    | order | rank | degree | version | section | round"""


def judge(numeral: Context) -> Verdict:
    if numeral.cell:
        return _in_a_cell(numeral, numeral.cell)
    if numeral.follows(_GOODNESS) and re.match(r"\s?/\s?\d", numeral.after):
        return "refused"
    if numeral.side is not None and (verdict := _in_math(numeral, numeral.side)):
        return verdict
    if numeral.after.startswith("π"):
        return "allowed"
    if numeral.value in YEARS:
        return _year(numeral)
    return "refused" if numeral.value > SMALL else _small(numeral)


def judge_sigmas(numeral: Context) -> Verdict:
    """A number of standard deviations. Here `after` begins behind the unit."""
    if numeral.value not in SIGMAS or (numeral.cell and numeral.cell.label):
        return "refused"
    drawn = r"bands? | contours? | intervals? | envelopes? | ellipses? | thresholds? | criteri\w+"
    if numeral.precedes(rf"(?: (?:and|or|,) \s? ±? \s? \d \s? σ \s )? {_WORDS} (?:{drawn})"):
        return "allowed"
    effect = r"""significance | excess | deficit | deviation | tension | discrepancy | effect
        | evidence | observation | discovery | signal | fluctuation | pull"""
    if (
        numeral.follows(rf"{_STATED} | (?:{_FINDS}) {_ABOUT} | [ZS] (?:_\w+)? \s? [=≈]")
        or numeral.follows(rf"(?:{effect}) (?:\s\w+){{0,5}} \s (?:at(?:\sthe)?|\()")
        or numeral.follows(rf"(?:deviat|differ|exceed|disagree)\w* (?:\s\S+){{0,5}} \sby {_ABOUT}")
        or numeral.precedes(rf"(?:(?:local|global)\s)? (?:{effect}) | away | {_SEEN}")
    ) and not numeral.follows(_BOUND):
        needed = numeral.precedes(rf"{_WORDS} (?: would | (?:is|are) \s (?:needed|required) )")
        return "doubtful" if needed or _is_hedged(numeral) else "refused"
    varied = numeral.near(r"var(?:y|ie[ds]|iations?) | nuisance | parameters? | sources?")
    if numeral.follows(rf"(?:{_IS}) \s ±"):
        return "doubtful"
    if numeral.follows("±") or (numeral.value == 1 and varied and not numeral.follows(_BOUND)):
        return "allowed"
    defined = (
        r"(?:needs?|requires?|speak\sof) (?:\s\S+){0,7} | (?:threshold|criterion) \s (?:of|is)"
    )
    return "allowed" if numeral.follows(defined) else "doubtful"


def judge_tenth(numeral: Context) -> Verdict:
    """10%, which may name the partial view. Here `after` begins behind the sign."""
    taken = r"""(?: (?:re)?scal(?:e[ds]?|ing) | normali[sz](?:e[ds]?|ing) | extrapolat\w+ )
        (?: \s [\w-]{1,20} ){0,4} \s (?:to|from) (?:\sthe)?
        | (?:on|in|from|with|for|than|to) \s (?:the|this|that) | unblind\w* (?:\s(?:the|only))?
        | (?:runs?|ran|rerun|fits?|fitted|validated|validation) \s (?:on|at)"""
    whole = r"of \s (?:(?:the|its)\s)? (?:full\s|total\s)? (?:integrated\s)? luminosity"
    staged = r"""phase | step | run | check | test | note | draft | expectation | luminosity
        | and \s (?:the\s)? full"""
    sized = r"""uncertaint\w+ | errors? | systematics? | efficienc\w+ | resolution | precision
        | fractions? | shares? | purity | acceptance | bias | variations? | shifts? | levels?"""
    if numeral.cell:
        return "refused" if numeral.cell.label and numeral.cell.heading is not None else "doubtful"
    verb = r"is | was | has | agrees | gives | gave | shows | holds"
    named = numeral.follows(taken) and numeral.precedes(rf"(?!of\b) {_ALONE} | {whole} | {verb}")
    if not named and not (numeral.follows("the") and numeral.precedes(staged)):
        return "refused"
    if numeral.precedes(rf"{_WORDS} (?:{sized})") or numeral.follows(
        rf"(?:{sized}) (?:\s\S+){{0,6}} \s (?:to|from)"
    ):
        return "refused"
    simulated = (
        r"simulat\w+ | MC | asimov | expect\w+ | predict\w+ | luminosity | data | unblind\w*"
    )
    return "allowed" if numeral.near(simulated) and not numeral.near(sized) else "doubtful"


def judge_name(numeral: Context) -> Verdict:
    """The number of a thing, as in "run 531". It may begin a clause instead, and be a count."""
    unnumbered = r"""(?: this | that | each | every | last | first | final | next | same | our )
        \s [a-z]{1,12}"""
    verb = r"are | were | have | passed | survived | remained | failed"
    counts = numeral.precedes(_SORTED_OUT) or (
        numeral.value > SMALL
        and (numeral.follows(unnumbered) or (numeral.precedes(verb) and not numeral.follows(_LINK)))
    )
    return "doubtful" if counts else "allowed"


def judge_share(numeral: Context) -> Verdict:
    """10%, 90% or 100% of the data, which is harmless only where it is a view's share."""
    if not numeral.precedes(r"(?: % | per\s?cent ) \s? of"):  # "The 10% subsample" is a name.
        sized = r"(?:uncertaint|efficienc|systematic)\w+ | errors? | excess | deficit | bias | loss"
        return "doubtful" if numeral.precedes(rf"\S+ \s {_WORDS} (?:{sized})") else "allowed"
    opened = r"""(?:un)?blind\w* | hidden | sealed | (?:un)?seen | open\w* | examined | fitted
        | random\w* | partial | sub-?sample | phase \s 4[bc] | luminosity"""
    used = r"""(?: on | fits? | uses? | using | with | (?:scal|normali[sz])\w+ \s to )
        (?: \s (?:only|just|the) )?"""
    is_view = numeral.follows(used) or numeral.near(opened)
    is_tried = numeral.follows(r"(?:tried|tested|validated|run|fitted) \s on")
    return "allowed" if is_tried or (is_view and not numeral.near(_CUTS)) else "doubtful"


def judge_proportion(numeral: Context, kind: str) -> Verdict | None:
    """A "fraction", "ratio" or "multiple". None if its words do not compare amounts.

    Here `after` begins behind all of it. One that a method chooses is left to a reviewer.
    """
    stated = numeral.follows(rf"{_STATED} | (?:fraction|share) \s (?:of|{_IS}) {_ABOUT}")
    if kind == "multiple":
        of_a_result = numeral.precedes(rf"(?:the|its|their) \s {_WORDS} (?:{_RESULT})")
        found = (
            numeral.precedes(rf"{_MORE} | as \s \w+")
            or numeral.follows(rf"(?:{_CHANGES}) (?:\s\S+){{0,5}} \s by {_ABOUT}")
            or (of_a_result and numeral.follows(rf"(?:{_IS}) {_ABOUT}"))
        )
    elif kind == "ratio":
        found = stated or numeral.precedes("ratio")
    else:
        of = r"(?: of \s )? (?: (?:the|all|these|those|its|their) \s ){1,2} | of \s"
        share = rf"(?:{of}) {_WORDS} (?: {COUNTED} | data | sample | signal | background | yield )"
        acted_on = numeral.follows(rf"(?:{_CUTS} | holds? | contains? | makes? \s up) {_ABOUT}")
        found = (
            (stated and numeral.precedes(_ALONE))
            or numeral.precedes(rf"(?:{of}) {_WORDS} (?!bins) {COUNTED}")
            or numeral.precedes(rf"{share} \s (?:{_FATE} | {_SORTED_OUT} | comes? | is \s lost)")
            or (acted_on and numeral.precedes(share))
        )
    if not found:
        return None
    chosen = (
        _is_hedged(numeral) or numeral.near(_CHOSEN) or numeral.follows(rf"{_BOUND} | {_WHICH}")
    )
    # "About half" says no more than "most" does.
    rough = kind == "fraction" and numeral.spelled and numeral.follows("about | roughly | nearly")
    return "doubtful" if chosen or rough else "refused"


def weigh(numeral: Context) -> Claim:
    """What the words make of any refused number: a finding, or a value that may name something.

    "A boson at a mass of 125 GeV" is no finding, and "the mass is 125 GeV" is one.
    """
    if numeral.follows(r"number \s? :? | the \s (?:observed|measured|expected|predicted)"):
        return None
    tested = r"significance | p-value | limit | excess | efficiency | strength | mean | pull"
    if numeral.follows(
        rf"""(?:{_FINDS}) {_ABOUT} | (?:{_QUANTITY}) (?:\s\S+){{0,4}} \s (?:{_IS}) {_ABOUT}
        | (?: {tested} | (?:our|fitted|measured|observed) \s {_WORDS} (?:{_QUANTITY}) )
          (?: \s of | \s? [=:] )? {_ABOUT}
        | {_GOODNESS} | (?-i: p | Z | N(?:_\w+)? ) \s? ="""
    ) or numeral.precedes(rf"(?:{SORT}\s){{0,2}} (?: events | candidates )"):
        return "finding"
    return "quantity" if numeral.follows(rf"{_STATED} | \S* \s? [=≈]") else None


def _is_hedged(numeral: Context) -> bool:
    """Whether what reads like a result may be a threshold, a supposition or a cross-reference."""
    return _holds(_SUPPOSED, numeral.before) or numeral.follows(
        rf"(?:{_BOUND}) \s an? \s {_WORDS} (?:{_QUANTITY}) \s of | table | figure | section"
    )


def _in_a_cell(numeral: Context, cell: Cell) -> Verdict:
    year = numeral.value in YEARS
    if numeral.value > SMALL and not year:
        return "refused"
    if cell.heading is None:
        return "allowed"
    if _holds(_RESULT, cell.heading) or (
        (cell.label or not year) and re.fullmatch(_SAMPLE, cell.heading)
    ):
        return "refused"
    if _holds(_INDEX, cell.heading) or re.fullmatch(rf"(?ix) {_INDEX}", cell.label):
        return "allowed"
    if not cell.label:
        return "doubtful" if year else "allowed"
    return "refused" if year or _holds(_RESULT, cell.label) else "doubtful"


def _in_math(numeral: Context, side: str) -> Verdict | None:
    """None if the math holds little but the numeral, so that the words around it must decide."""
    if re.search(r"[^\W\d_]", _FUNCTIONS.sub("", side)) and not numeral.precedes(COUNTED):
        if numeral.value <= SMALL or numeral.precedes(r"pi(?:\b|_) | π"):
            return "allowed"
        # A symbol and then a number, as in $\sigma 25$, is no product.
        stated = re.search(r"[^\W\d_]\s+\Z", _FUNCTIONS.sub("(", side))
        return None if stated or numeral.value in YEARS else "doubtful"
    if SLOT in side and numeral.value <= SMALL:
        return "allowed" if numeral.value in (1, 2, 10) else "doubtful"
    return None


def _year(numeral: Context) -> Verdict:
    if numeral.value in DATA_YEARS and numeral.precedes(rf"{_WORDS} {COUNTED}"):
        tallied = numeral.follows(rf"{_STATED} | (?:{_HOLDS}) {_ABOUT}") or numeral.precedes(
            rf"{_WORDS} {COUNTED} \s (?:{_FATE})"
        )
        return "refused" if tallied and not numeral.follows("the") else "doubtful"
    if numeral.precedes(rf"(?:{SORT}\s){{0,2}} {COUNTED}") and not numeral.follows("the"):
        return "refused"
    if numeral.precedes(rf"{_WORDS} {COUNTED}"):
        return "doubtful" if numeral.follows(rf"the | {_WHEN}") else "refused"
    if numeral.follows(rf"{_WHEN} | year \s (?:is|was)"):
        return "allowed"
    if numeral.precedes(rf"{_WORDS} (?:{_OF_A_YEAR})") and not numeral.follows(_HOLDS):
        return "allowed"
    if numeral.follows(rf"{_STATED} | (?:{_HOLDS}|is|was) {_ABOUT} | \S* [=<>≈±]"):
        return "refused"
    if numeral.precedes(_FATE):
        return "refused"
    joined = r"\s? (?:and|or|to|-{1,2}|/|,) \s?"
    others = (
        re.search(rf"(?x) (\d{{4}}) [A-H]? {joined} \Z", numeral.before),
        re.match(rf"(?x) {joined} (\d{{4}})", numeral.after),
    )
    in_a_span = any(other and 0 < abs(int(other[1]) - numeral.value) <= 3 for other in others)
    return "allowed" if in_a_span else "doubtful"


def _states_a_result(numeral: Context) -> bool:
    found = rf"(?:{_FINDS}) {_ABOUT}"
    if tally := re.match(rf"(?ix) \s {_WORDS} (?:{_TALLIED}) \b", numeral.after):
        rest = numeral.after[tally.end() :]
        return not numeral.follows(_BOUND) and (
            (numeral.value > 1 and not numeral.spelled)
            or numeral.follows(found if numeral.value == 1 else rf"(?:{_HOLDS}) {_ABOUT}")
            or numeral.follows(rf"{_STATED} | (?:holds|contains) {_ABOUT}")
            or re.match(rf"(?ix) \s (?:{_FATE}) \b", rest) is not None
        )
    if numeral.precedes(r"at \s (?:the\s)? (?:68|90|95) \s? %"):
        return True
    if not numeral.precedes(rf"{_ALONE} | {_SEEN}"):
        return False
    if numeral.spelled and numeral.value <= 1:
        return False  # "The expected one" counts nothing.
    if numeral.value <= 1 and numeral.follows(r"(?:expect|predict)\w* \s μ \S* \s? ="):
        return False  # A hypothesis.
    if numeral.follows(rf"{found} (?: \s [^\s=]{{1,20}} \s? [=≈] \s? -? )?"):
        return not numeral.precedes("of")
    if numeral.precedes(rf"{_SEEN} \s? {_ALONE}") and not numeral.follows(rf"the | {_BOUND}"):
        return True
    if numeral.value <= 1:  # These name a hypothesis, or a normalisation, as often as a result.
        return numeral.follows(rf"(?:limit|significance|yield) \s (?:{_IS}) {_ABOUT}")
    symbol = r"(?-i: [ZS] (?:_\w+)? | [Nn]_(?:obs|exp|sig|bkg|data|[sb])\w* ) \s? [=≈]"
    stated = rf"{_STATED} (?: \s? [^\s=]{{1,20}} \s? [=≈] \s? -? )?"
    return numeral.follows(rf"{stated} | {symbol}") and not numeral.precedes("of")


def _small(numeral: Context) -> Verdict:
    if not numeral.spelled and re.match(r"(?!x\b)[^\W\d]", numeral.after):
        return "allowed"  # 4l, 2D, 3rd
    if numeral.precedes(r"-(?!fold)[a-z]+ | / [^\W\d]+ | degrees? \s of \s freedom"):
        return "allowed" if numeral.value == 1 or numeral.after[0] in "-/" else "doubtful"
    if _states_a_result(numeral):
        return "doubtful" if _is_hedged(numeral) else "refused"
    if numeral.follows(_NAMED) or re.search(r"\w\(\Z", numeral.before):
        return "allowed"
    if numeral.follows(rf"(?:{_FINDS}) {_ABOUT}") and not numeral.follows(r"(?:the|an?) \s \w+"):
        return "doubtful"
    if numeral.precedes(rf"{_WORDS} (?: {_TALLIED} )"):
        return "doubtful"
    sorted_out = rf"{_WORDS} (?!of\b) {_SORTED_OUT} | {_FATE}"
    if numeral.precedes(sorted_out) and not numeral.follows(r"the (?:\s\S+)? | all | no | each"):
        return "doubtful"
    failing = numeral.near(r"fail\w* | deviat\w+ | disagree\w* | exceed\w* | outliers?")
    if numeral.precedes(rf"{_WORDS} (?:{_PARTS})"):
        tallied = numeral.follows(r"select(?:s|ed)? | keeps? | kept | shows? | leaves? | yields?")
        return "doubtful" if failing or tallied else "allowed"
    if numeral.value <= 1:
        valued = numeral.follows(rf"(?:{_IS}|of|to|with|gives?|reach\w*) {_ABOUT}")
        if numeral.spelled:
            valued = valued and numeral.precedes(_ALONE) and not numeral.precedes("of")
            return "doubtful" if failing or valued else "allowed"
        posed = r"for | at | with | from | and | or | tests? | against | under | hypothesis | where"
        named = numeral.follows(rf"(?:{posed}) \s \S+ \s? = \s? | \S* \s? = \s? ±")
        bounded = numeral.value == 0 and numeral.follows(r"\S* \s? [<>]")
        return "allowed" if (named or bounded) and not failing else "doubtful"
    known = numeral.follows(r"(?:the|these|those|all) (?:\s(?:first|last|next|other))?")
    return "allowed" if known and numeral.spelled and not failing else "doubtful"
