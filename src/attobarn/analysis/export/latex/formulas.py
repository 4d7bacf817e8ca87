"""A formula, with only such commands as print math. Any other is printed by its name."""

import re
from dataclasses import dataclass, field

from attobarn.analysis.export.latex.characters import SYMBOLS, escaped

_SPACES = {*",;:! ", "quad", "qquad", *"#$%&_{}"}
_TEXT = {"text", "textrm", "textbf", "textit", "textsf", "texttt", "mbox"}
_KNOWN = {
    *_SPACES,
    *_TEXT,
    *re.findall(r"\\([A-Za-z]+)", " ".join(SYMBOLS.values())),
    *"""| varkappa varGamma varDelta varTheta varLambda varPi varSigma varPhi varPsi varOmega
    frac dfrac tfrac cfrac binom dbinom tbinom over choose atop sqrt left right middle big Big bigg
    Bigg bigl bigr Bigl Bigr biggl biggr Biggl Biggr bigm Bigm lvert rvert lVert rVert vert Vert
    lbrace rbrace lbrack rbrack lfloor rfloor lceil rceil backslash mathrm mathbf mathit mathsf
    mathtt mathfrak mathnormal boldsymbol pmb operatorname mathop mathbin mathrel mathord mathopen
    mathclose mathpunct hat widehat tilde widetilde bar overline underline vec dot ddot dddot check
    breve acute grave mathring overrightarrow overleftarrow overleftrightarrow overbrace underbrace
    overset underset stackrel substack xrightarrow xleftarrow boxed not phantom hphantom vphantom
    hspace enspace thinspace displaystyle textstyle scriptstyle scriptscriptstyle limits nolimits
    arccos arcsin arctan arg cos cosh cot coth csc deg det dim exp gcd inf ker lg lim liminf limsup
    ln log max min Pr sec sin sinh sup tan tanh bmod pmod mod iint iiint oint coprod bigcup bigcap
    bigoplus bigotimes bigwedge bigvee le ge ne to gets iff implies impliedby land lor lnot ni
    leqq geqq nleq ngeq nless ngtr lessgtr gtrless lessapprox gtrapprox approxeq doteq triangleq
    asymp nsim prec succ preceq succeq supseteq subsetneq setminus smallsetminus varnothing
    nexists odot ominus oslash star bullet diamond dagger ddagger dag prime top bot angle triangle
    triangledown blacktriangle blacksquare Box bigcirc Re Im wp aleph imath jmath hslash colon
    ldots dots dotsc dotsb vdots ddots longleftarrow longleftrightarrow Longrightarrow
    Longleftarrow Longleftrightarrow longmapsto nrightarrow nearrow searrow updownarrow
    rightleftharpoons rightsquigarrow leadsto nmid therefore because vdash models hline""".split(),  # noqa: SIM905
}
_ALIASES = {
    "cancel": r"\not",
    "bm": r"\boldsymbol",
    "mathbfit": r"\boldsymbol",
    "symbf": r"\boldsymbol",
    "mathscr": r"\mathcal",
    "mathup": r"\mathrm",
    "emph": r"\textit",
    "coloneqq": ":=",
    "coloneq": ":=",
    "gt": ">",
    "lt": "<",
    ">": r"\:",
}
_ENVIRONMENTS = {"aligned", "gathered", "cases", "array", "smallmatrix"}
_ENVIRONMENTS |= {f"{kind}matrix" for kind in ("", "p", "b", "B", "v", "V")}
_TOKEN = re.compile(
    r"\\(?P<edge>begin|end)\s*\{(?P<environment>[^{}]*)\}|\\(?:text)?color\s*\{[^{}]*\}"
    r"|\\(?P<command>[A-Za-z]+|.|\Z)|(?P<character>.)",
    re.DOTALL,
)


@dataclass
class _Formula:
    """`closers` has what would end each open group, and whether that group holds text."""

    written: list[str] = field(default_factory=list)
    closers: list[tuple[str, bool]] = field(default_factory=list)
    text_follows: bool = False

    @property
    def is_text(self) -> bool:
        return bool(self.closers) and self.closers[-1][1]

    @property
    def closer(self) -> str:
        return self.closers[-1][0] if self.closers else ""

    def open(self, opener: str, closer: str, *, is_text: bool) -> str:
        self.closers.append((closer, is_text))
        return opener

    def environment(self, edge: str, name: str) -> str:
        if edge == "end":
            return self.closers.pop()[0] if self.closer.startswith(r"\end") else ""
        if self.is_text:
            return ""
        name = name if name in _ENVIRONMENTS else "cases" if "cases" in name else "aligned"
        return self.open(rf"\begin{{{name}}}", rf"\end{{{name}}}", is_text=False)

    def command(self, name: str) -> str:
        if name == "\\":
            in_rows = self.closer.startswith(r"\end") or r"\substack" in self.written
            return r"\\{}" if in_rows and not self.is_text else r"\quad "
        if name.startswith("up") and f"\\{name[2:]}" in SYMBOLS.values():
            name = name[2:]
        if name not in _KNOWN and name not in _ALIASES:
            return rf"\text{{\textbackslash {escaped(name)}}}"
        latex = _ALIASES.get(name, f"\\{name}")
        self.text_follows = latex[1:] in _TEXT
        is_symbol = name not in _SPACES and not self.text_follows
        return rf"\ensuremath{{{latex}{{}}}}" if self.is_text and is_symbol else latex

    def character(self, character: str, *, text_follows: bool) -> str:
        if character == "{":
            return self.open("{", "}", is_text=self.is_text or text_follows)
        if character == self.closer:
            return self.closers.pop()[0]
        if character == "$" and self.is_text:
            return self.open("$", "$", is_text=False)
        if character in "}$#%" or (character == "&" and not self.closer.startswith(r"\end")):
            return escaped(character)
        if self.is_text:
            return escaped(character) if character in "^_" else character
        if character == "^" and "".join(self.written[-1:]).endswith("^"):
            return "{}^"  # To TeX, ^^5c is a backslash.
        if not character.isascii():
            return f"{SYMBOLS[character]} " if character in SYMBOLS else rf"\text{{{character}}}"
        return character

    def add(self, token: re.Match[str]) -> None:
        text_follows, self.text_follows = self.text_follows, False
        if token["edge"]:
            latex = self.environment(token["edge"], token["environment"].rstrip("*"))
        elif token["command"] is not None:
            latex = self.command(token["command"])
        elif token[0] == " ":
            latex, self.text_follows = " ", text_follows
        else:
            latex = (
                self.character(token[0], text_follows=text_follows) if token["character"] else ""
            )
        # What was dropped must not let a command's name and a letter run together.
        if re.match("[A-Za-z]", latex) and re.search(r"\\[A-Za-z]+\Z", "".join(self.written[-1:])):
            latex = f" {latex}"
        if latex:
            self.written.append(latex)


def formula(tex: str) -> str:
    """Without its dollars. Its groups are balanced, and it has no empty line."""
    found = _Formula()
    for token in _TOKEN.finditer(re.sub(r"[\s\x00-\x1f\x7f]+", " ", tex)):
        found.add(token)
    return "".join([*found.written, *(closer for closer, _ in reversed(found.closers))])
