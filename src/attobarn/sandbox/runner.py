"""Running one bash command, in a container or not."""

import io
from abc import ABC, abstractmethod
from collections.abc import Callable
from pathlib import Path

from attobarn.sandbox.process import CappedOutput, Outcome

MAX_OUTPUT_BYTES = 64 * 2**20


class Runner(ABC):
    def run(
        self,
        command: str,
        *,
        output: Path,
        stdin: bytes = b"",
        timeout: float | None = None,
        watch: Callable[[bytes], None] | None = None,
    ) -> Outcome:
        """Run a command, streaming its stdout and stderr to the host file `output`, and `watch`."""
        output.parent.mkdir(parents=True, exist_ok=True)
        with output.open("wb") as file:
            return self._run(command, CappedOutput(file, MAX_OUTPUT_BYTES, watch), stdin, timeout)

    def capture(
        self, command: str, *, stdin: bytes = b"", timeout: float = 120, limit: int = 32 * 2**20
    ) -> tuple[Outcome, bytes]:
        """Run a command and return its output, cut in the middle if over `limit` bytes."""
        file = io.BytesIO()
        return self._run(command, CappedOutput(file, limit), stdin, timeout), file.getvalue()

    @abstractmethod
    def _run(
        self, command: str, output: CappedOutput, stdin: bytes, timeout: float | None
    ) -> Outcome: ...
