"""Setting the garbage collector for a process that is mostly imports."""

import atexit
import gc

YOUNG_OBJECTS = 200_000


def spare_scans() -> None:
    """Importing makes many lasting objects. Scanning them, then and at the exit, takes a quarter
    of a short command's time."""
    gc.set_threshold(YOUNG_OBJECTS)
    atexit.register(gc.freeze)
