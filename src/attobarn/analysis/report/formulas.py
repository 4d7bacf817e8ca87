"""Math on the page as MathML, which a browser draws with no script and no network."""

import html
import json
import re
import uuid
from collections.abc import Callable
from dataclasses import dataclass, field

from markupsafe import Markup, escape

from attobarn.analysis.blinding.mounts import tools_sandbox
from attobarn.analysis.note.markup import regions
from attobarn.analysis.note.typeset import run_in, workshop
from attobarn.analysis.state.folder import Analysis
from attobarn.errors import AttobarnError

# A number's link or mark, which may stand inside a formula. One character holds its place.
_ELEMENT = re.compile(r"(<(?:a|mark) [^<>]*>)([^<>]*)(</(?:a|mark)>)")
_FIRST, _PLACE = 0xF0000, re.compile("[\U000f0000-\U000ffffd]")
_ENTITY = re.compile(r"&#(\d{6,7});")  # as pandoc writes such a character
_POWER = re.compile(r"\^([-−]?\d+)")
MAX_FORMULA = 2000


@dataclass
class Formulas:
    """Call it on each text while the page is filled, and then have it `finish` the page."""

    censor: Callable[[str], str]
    elements: list[str] = field(default_factory=list)
    numbers: dict[str, int] = field(default_factory=dict)
    # No text can know it, and so none can pass for a formula's place.
    nonce: str = field(default_factory=lambda: uuid.uuid4().hex)

    def _hold(self, element: re.Match[str]) -> str:
        inner = _POWER.sub(r"<sup>\1</sup>", self(Markup(element[2])))
        self.elements.append(f"{element[1]}{inner}{element[3]}")
        return chr(_FIRST + len(self.elements) - 1)

    def _restore(self, text: str) -> str:
        return _PLACE.sub(lambda place: self.elements[ord(place[0]) - _FIRST], text)

    def __call__(self, given: str) -> Markup:
        """`given` is plain text, or HTML with no other elements than links and marks."""
        # A secret is hidden first, since MathML would part its letters.
        page = _PLACE.sub("\ufffd", self.censor(str(escape(given))))
        text, parts = html.unescape(_ELEMENT.sub(self._hold, page)), []
        for kind, start, content in regions(text):
            following = text[start + len(content) :][:1]
            is_price = following.isdigit() and not content.startswith("$$")
            if kind == "math" and len(content) <= MAX_FORMULA and not is_price:
                parts.append(f"{self.nonce}{self.numbers.setdefault(content, len(self.numbers))};")
            else:
                parts.append(self._restore(str(escape(content))))
        return Markup("".join(parts))

    def _converted(self, analysis: Analysis) -> list[str]:
        """Where the tools image is not at hand, as in a clone, they stay as they were typed."""
        formulas = [{"text": f.strip("$"), "display": f.startswith("$$")} for f in self.numbers]
        sandbox = tools_sandbox(analysis)
        if formulas and sandbox.image.exists():
            try:
                with workshop({"formulas": formulas}) as work:
                    run_in(work, sandbox, "pandoc lua mathml.lua +RTS -M1G -RTS")
                    drawn = json.loads((work / "mathml.json").read_bytes())
                return [_ENTITY.sub(lambda code: chr(int(code[1])), each) for each in drawn]
            except AttobarnError:
                pass
        return [""] * len(formulas)

    def finish(self, page: str, analysis: Analysis) -> str:
        pairs = zip(self.numbers, self._converted(analysis), strict=True)
        drawn = [self._restore(mathml or str(escape(typed))) for typed, mathml in pairs]

        def draw(text: str) -> str:  # A link within a formula may hold another.
            return re.sub(rf"{self.nonce}(\d+);", lambda found: draw(drawn[int(found[1])]), text)

        return draw(page)
