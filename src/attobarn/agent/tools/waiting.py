"""Waiting inside a tool, so that no model call is spent on it."""

import time
from collections.abc import Callable
from typing import Annotated

from pydantic import Field

from attobarn.hpc.errors import LoginNeeded, NotFound, ServiceError
from attobarn.stopping import pause

FIRST_PAUSE = 1.0
MAX_FAILURES = 8

Minutes = Annotated[float, Field(ge=0, le=7 * 24 * 60, description="The longest time to wait.")]


def wait[Seen](
    look: Callable[[], Seen], done: Callable[[Seen], bool], minutes: float, every: float = 30
) -> Seen:
    """What was last seen. Pauses double up to `every` seconds, and a short outage is sat out."""
    deadline = time.monotonic() + 60 * minutes
    seconds, failures = min(FIRST_PAUSE, every), 0
    while True:
        left = deadline - time.monotonic()
        try:
            seen, failures = look(), 0
            if done(seen) or left <= 0:
                return seen
        except ServiceError as error:
            failures += 1
            if isinstance(error, LoginNeeded | NotFound) or failures == MAX_FAILURES or left <= 0:
                raise
        pause(min(seconds, left))
        seconds = min(2 * seconds, every)
