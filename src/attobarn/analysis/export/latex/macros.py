"""A macro for each result that the note quotes, and for each of the others."""

import re
from dataclasses import dataclass, field

from attobarn.analysis.note.template import Expression

# As in note/assets/common.lua.
FIRST_MARK = 0xF0000
MARK = re.compile("[\U000f0000-\U000ffffd]")
DIGITS = ("Zero", "One", "Two", "Three", "Four", "Five", "Six", "Seven", "Eight", "Nine")


@dataclass(frozen=True)
class Macro:
    """A table has no `markdown`: its rows are taken from the note, once that is LaTeX."""

    name: str
    source: str
    markdown: str


@dataclass
class Macros:
    """While the note is converted, one character stands for each."""

    all: list[Macro] = field(default_factory=list)
    _marks: dict[tuple[str, str], str] = field(default_factory=dict)
    _names: set[str] = field(default_factory=set)

    def name_for(self, source: str) -> str:
        """`p4a.z_mass | bare` gives resPFourAZMassBare, since a macro's name holds only letters."""
        words = re.findall(r"[A-Za-z]+|[0-9]", source)[:24]
        name = "res" + "".join(
            DIGITS[int(w)] if w.isdigit() else w[0].upper() + w[1:] for w in words
        )
        while name in self._names:
            name += "X"
        self._names.add(name)
        return name

    def mark(self, source: str, markdown: str) -> str:
        if (source, markdown) not in self._marks:
            self._marks[source, markdown] = chr(FIRST_MARK + len(self.all))
            self.all.append(Macro(self.name_for(source), source, markdown))
        return self._marks[source, markdown]

    def stand_in(self, slot: Expression, markdown: str, is_table: bool) -> str:
        source = slot.source.strip("{} ")
        if is_table:
            return markdown.replace("| ", f"| {self.mark(source, '')}", 1)
        return self.mark(source, markdown) if markdown else ""

    def __getitem__(self, mark: str) -> Macro:
        return self.all[ord(mark) - FIRST_MARK]
