"""Whether the runs that use a relay's folder have ended, and how."""

import time
from pathlib import Path
from typing import NamedTuple

from attobarn.errors import AttobarnError
from attobarn.models.relay_callers import Caller, callers

# Time for a command that was started beside `next`, or straight after the last, to show itself.
QUIET_SECONDS = 10
ENDED, PAUSED = 3, 4  # exit statuses


class Ending(NamedTuple):
    status: int
    lines: list[str]


class Runs:
    def __init__(self, relay: Path, channel: str) -> None:
        self._relay, self._channel = relay, channel
        self._seen_alive: set[Caller] = set()
        self._quiet_since = time.monotonic()

    def ending(self, *, last_look: bool) -> Ending | None:
        """How each run has stopped. None while any goes on, and before the first begins."""
        found, now = callers(self._relay, self._channel), time.monotonic()
        if alive := {caller for caller in found if found[caller]}:
            self._seen_alive |= alive
            self._quiet_since = now
        if alive or not (last_look or now >= self._quiet_since + QUIET_SECONDS):
            return None
        self._quiet_since = now
        told = {each.folder: state for each in found if (state := _analysis_state(each.folder))}
        states = {state for state, _ in told.values()}
        if "running" in states:
            return None
        # A `preview` or a `doctor` has called too, but was no run.
        if not states:
            gone = Ending(ENDED, ["The command that used the relay is no longer running."])
            return gone if self._seen_alive else None
        lines = sorted(f"{root}: {state}. {said}" for root, (state, said) in told.items())
        return Ending(PAUSED if "waiting" in states else ENDED, lines)


def _analysis_state(folder: Path) -> tuple[str, str] | None:
    """If the folder is an analysis, its state and its message. It may be running in a queue."""
    from attobarn.analysis.scheduling.status import status_of  # noqa: PLC0415
    from attobarn.analysis.state.folder import Analysis  # noqa: PLC0415

    try:
        status = status_of(Analysis(folder))
    except (AttobarnError, OSError):
        return None
    return status.state, status.message or f"The note is {status.note}."
