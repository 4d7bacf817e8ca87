"""The chores that go on while the main thread talks to a model or waits."""

import signal
import threading
from collections.abc import Callable


class Background:
    """An essential chore that fails ends the run: it interrupts the main thread."""

    def __init__(self) -> None:
        self.error: Exception | None = None
        self.stopping = threading.Event()
        self._essential: list[threading.Thread] = []

    def every(
        self,
        seconds: float,
        chore: Callable[[], None],
        *,
        at_once: bool = False,
        essential: bool = True,
    ) -> None:
        def repeat() -> None:
            pause = 0 if at_once else seconds
            while not self.stopping.wait(pause):
                pause = seconds
                try:
                    chore()
                except Exception as error:
                    if essential and not self.error:
                        self.error = error
                        self.interrupt()
                        return

        thread = threading.Thread(target=repeat, daemon=True)
        thread.start()
        if essential:
            self._essential.append(thread)

    def interrupt(self) -> None:
        # Not SIGINT, which a shell's background jobs ignore. The command line makes both alike.
        if not self.stopping.is_set() and (main := threading.main_thread().ident):
            signal.pthread_kill(main, signal.SIGTERM)

    def stop(self) -> None:
        self.stopping.set()
        for thread in self._essential:
            thread.join()
