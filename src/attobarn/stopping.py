"""Ctrl-C for threads, which signals do not reach. Whatever waits for long calls `pause`."""

import threading

# Set while the user wants the present turn to stop.
requested = threading.Event()


def pause(seconds: float = 0) -> None:
    """Sleep, but raise KeyboardInterrupt as soon as a stop is requested."""
    if requested.wait(seconds) if seconds else requested.is_set():
        raise KeyboardInterrupt
