"""What a session needs of a user interface, and the text that all of them show alike."""

import re
import unicodedata
from typing import Literal, Protocol

from attobarn.agent.state import Totals

type Piece = Literal["begin", "thinking", "text", "output"]

STYLING = re.compile(r"\x1b\[[0-9;]*[mK]")


class Screen(Protocol):
    """Its methods may be called from any thread. None of their text is safe to print as it is."""

    attended: bool  # whether `prompt` can be answered

    def piece(self, kind: Piece, text: str) -> None:
        """Part of a reply, or of a command's output. "begin" voids the reply's earlier parts."""

    def replied(self, text: str, thinking: str, *, last: bool) -> None:
        """A whole reply; `last` if it calls no tool."""

    def calling(self, name: str, preview: str) -> None: ...

    def answered(self, result: str) -> None: ...

    def note(self, text: str) -> None: ...

    def prompt(self, question: str) -> str:
        """A line that the user typed after seeing the question; or KeyboardInterrupt."""


def _shown(character: str) -> str:
    if character.isprintable():
        # Variation selectors and fillers count as printable, but take no room.
        name = unicodedata.name(character, "")
        if "VARIATION SELECTOR" not in name and "FILLER" not in name:
            return character
    code = ord(character)
    return chr(0x2400 + code) if code < 0x20 else f"⟨U+{code:04X}⟩"


def visible(text: str) -> str:
    """Every character but a line feed as itself or, if a terminal would obey or hide it, a sign."""
    return re.sub(r"[^\n -~]", lambda match: _shown(match[0]), text)


def readable(text: str) -> str:
    """Like `visible`, for prose and output: colours go, and blank characters become spaces."""
    text = STYLING.sub("", text).replace("\r\n", "\n").expandtabs(4)
    return visible(re.sub("[\xa0\u2000-\u200a\u202f]", " ", text).replace("\ufe0f", ""))


def brief(text: str, lines: int, width: int = 400) -> str:
    """The first and last lines of a result."""
    every = text.rstrip().split("\n")
    if len(every) > lines + 1:
        head = lines // 2
        every = [*every[:head], f"… {len(every) - lines} more lines", *every[head - lines :]]
    return "\n".join(line if len(line) <= width else line[:width] + "…" for line in every)


def spending(totals: Totals) -> str:
    """Tokens and cost. What is not known is never shown as zero."""
    if not totals.calls:
        return "no model call yet"
    tokens = f"{totals.prompt_tokens:,} tokens in, {totals.completion_tokens:,} out"
    if not totals.prompt_tokens + totals.completion_tokens:
        tokens = "tokens unknown"
    if totals.cost is None:
        cost = f"at least {_dollars(totals.known_cost)}" if totals.known_cost else "cost unknown"
    else:
        cost = _dollars(totals.cost)
    return f"{tokens} · {cost}"


def _dollars(amount: float) -> str:
    if 0 < amount < 0.0001:
        return "under $0.0001"
    return f"${amount:.{4 if 0 < amount < 1 else 2}f}"
