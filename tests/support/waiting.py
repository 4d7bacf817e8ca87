"""Waiting for what another process or thread does."""

import time


def wait_for(condition, seconds=300):
    """Return the condition's first true value. One that is costly to ask is asked less often."""
    deadline = time.monotonic() + seconds
    while True:
        asked = time.monotonic()
        if found := condition():
            return found
        assert asked < deadline
        time.sleep(min(0.03 + 3 * (time.monotonic() - asked), 3))
