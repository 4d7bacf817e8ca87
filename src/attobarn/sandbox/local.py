"""The user's own shell: no container, but the same limits on time and output."""

import tempfile
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from attobarn.sandbox.process import CappedOutput, Outcome, run_group
from attobarn.sandbox.runner import Runner

# Read from a file, a command has no size limit and shows in no process list.
LAUNCH = 'exec 2>&1; cd -- "$1" || exit; eval "set --; $(<"$2")"'


@dataclass(frozen=True)
class LocalShell(Runner):
    folder: Path
    env: Mapping[str, str]

    def _run(
        self, command: str, output: CappedOutput, stdin: bytes, timeout: float | None
    ) -> Outcome:
        with (
            tempfile.TemporaryDirectory(prefix="attobarn-") as scratch,
            tempfile.TemporaryFile() as source,
            tempfile.TemporaryFile() as complaints,
        ):
            source.write(stdin)
            source.seek(0)
            script = Path(scratch, "command")
            script.write_text(command, encoding="utf-8", errors="replace")
            return run_group(
                ["bash", "--norc", "-c", LAUNCH, "bash", str(self.folder), str(script)],
                env=self.env,
                scratch=Path(scratch),
                stdin=source,
                stderr=complaints,
                output=output,
                timeout=timeout,
            )
