"""Who answered a relay by hand, as the journals have it."""

import json
from collections.abc import Iterable, Iterator
from pathlib import Path

from attobarn.agent.events import Replied
from attobarn.models.relay import is_by_hand

# A recording keeps nothing of a reply's maker but the name, so this goes with the name.
BY_HAND = "outside the sandbox"


def _names(journal: Path) -> Iterator[str]:
    with journal.open("rb") as stream:
        for line in stream:
            if line.endswith(b"\n") and (event := json.loads(line))["kind"] == "reply":
                reply = Replied.model_validate(event).reply
                if is_by_hand(reply):
                    yield reply.model or "unnamed"


def by_hand(journals: Iterable[Path]) -> list[str]:
    return sorted({name for journal in journals if journal.exists() for name in _names(journal)})
