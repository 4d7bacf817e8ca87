"""Small pieces of the program's own prose."""

import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field

from attobarn.analysis.note.format import escape

MAX_WORDS = 120
MAX_ITEMS = 60
_NAME = re.compile(r"\b((?:the table|fit|result|test|likelihood) )?(\w+)")


@dataclass(frozen=True)
class Names:
    """The code's names for its outputs, and the `labels` of those that the note prints."""

    known: Collection[str] = ()
    labels: Mapping[str, str] = field(default_factory=dict)

    def of(self, name: str, words: str = "") -> str:
        """Typesetting puts "Table 3" in the place of a link to that table."""
        if name not in self.known or not name.isidentifier():
            return escape(name)
        if label := self.labels.get(name):
            return f"[{words}`{name}`](#{label})"
        return f"{words}`{name}`"

    def marked(self, text: str) -> str:
        """As Markdown, with each name that cannot be a plain word set apart."""
        slots: list[str] = []

        def slot(found: re.Match[str]) -> str:
            words, name = found[1] or "", found[2]
            if name not in self.known or not name.isidentifier() or not (words or "_" in name):
                return found[0]
            slots.append(
                self.of(name, "the code's table ") if words == "the table " else f"{words}`{name}`"
            )
            return "\0"

        first, *rest = escape(_NAME.sub(slot, text.replace("\0", ""))).split("\0")
        return first + "".join(own + following for own, following in zip(slots, rest, strict=True))


def shortened(text: str) -> str:
    """A long text ends after a whole sentence, if it has one that fits."""
    words = text.split()
    kept = " ".join(words[:MAX_WORDS])
    if len(words) > MAX_WORDS:
        sentences = re.match(r".*[.?!](?= [A-Z])", kept)
        kept = f"{sentences[0] if sentences else kept} […]"
    return escape(kept)


def joined(words: Sequence[str]) -> str:
    return " and ".join(filter(None, [", ".join(words[:-1]), words[-1]]))


def in_phases(ids: Sequence[str]) -> str:
    return f"{'phase' if len(ids) == 1 else 'phases'} {joined(ids)}"


def at_most(items: list[str]) -> list[str]:
    more = len(items) - MAX_ITEMS
    return [*items[:MAX_ITEMS], f"And {more} more."] if more > 0 else items


def listed(items: list[str]) -> str:
    return "\n".join(f"- {escape(item)}" for item in at_most(items))


def counted(**counts: int) -> str:
    named = ((name.replace("_", " "), count) for name, count in counts.items() if count)
    return ", ".join(f"{count} {name}{'' if count == 1 else 's'}" for name, count in named)
