"""Whether the runs that use a relay's folder have ended, and how."""

import time
from pathlib import Path

from attobarn.errors import AttobarnError
from attobarn.models.relay_callers import Caller, callers

# Time for a command that was started beside `next`, or straight after the last, to show itself.
QUIET_SECONDS = 10


class Runs:
    def __init__(self, relay: Path, channel: str) -> None:
        self._relay, self._channel = relay, channel
        self._seen_alive: set[Caller] = set()
        self._quiet_since = time.monotonic()

    def endings(self, *, last_look: bool) -> list[str]:
        """How each run has ended. Empty while any goes on, and before the first begins."""
        found, now = callers(self._relay, self._channel), time.monotonic()
        if alive := {caller for caller in found if found[caller]}:
            self._seen_alive |= alive
            self._quiet_since = now
        if alive or not (last_look or now >= self._quiet_since + QUIET_SECONDS):
            return []
        self._quiet_since = now
        states = dict(filter(None, map(_analysis_state, found)))
        if None in states.values():
            return []
        # A `preview` or a `doctor` has called too, but was no run.
        if not states and self._seen_alive:
            return ["The command that used the relay is no longer running."]
        return sorted(f"{root}: {state}" for root, state in states.items())


def _analysis_state(caller: Caller) -> tuple[Path, str | None] | None:
    """The folder, if it is an analysis, and how it has ended. It may be running in a queue."""
    from attobarn.analysis.scheduling.status import status_of  # noqa: PLC0415
    from attobarn.analysis.state.folder import Analysis  # noqa: PLC0415

    try:
        status = status_of(Analysis(caller.folder))
    except (AttobarnError, OSError):
        return None
    if status.state == "running":
        return caller.folder, None
    return caller.folder, f"{status.state}. {status.message or f'The note is {status.note}.'}"
