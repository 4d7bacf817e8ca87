"""Who answered a relay by hand, as the journals have it."""

from collections.abc import Iterable
from pathlib import Path

from attobarn.agent.journal import replied
from attobarn.models.relay import is_by_hand

# A recording keeps nothing of a reply's maker but the name, so this goes with the name.
BY_HAND = "outside the sandbox"


def by_hand(journals: Iterable[Path]) -> list[str]:
    given = (event.reply for journal in journals for event in replied(journal))
    return sorted({reply.model or "unnamed" for reply in given if is_by_hand(reply)})
