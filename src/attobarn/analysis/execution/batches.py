"""Several files in one container: the host's side of forking.py."""

import dataclasses
import json
import re
import shutil
import stat
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from attobarn.analysis.execution.collect import take_text
from attobarn.analysis.execution.script import faults, keep
from attobarn.sandbox import ROOT, Mount, Sandbox
from attobarn.sandbox.process import CappedOutput, Outcome
from attobarn.sandbox.runner import MAX_OUTPUT_BYTES

DRIVER = Path(__file__).with_name("forking.py")
OWN = f"{ROOT}/.batch"
# Each is a mount.
MAX_FILES = 200
# No further file is begun after this time, since outputs are kept only once the container ends.
SECONDS = 300
_IDLE = re.compile(r'(#.*|set( -[eu]+| -[eu]*o pipefail)+|rm -rf "\$BARN_OUTPUT")?')
_CALL = re.compile(r"(?:exec )?(python3? code/each/\w[\w/-]*\.py)", re.ASCII)

type Manifest = dict[str, Any]


def plain_script(run: Path) -> str | None:
    """The call, if all that this run.sh does is to start one Python script."""
    lines = run.read_bytes().decode(errors="replace").split("\n")
    acts = [line for line in (line.strip(" \t") for line in lines) if not _IDLE.fullmatch(line)]
    call = _CALL.fullmatch(acts[0]) if len(acts) == 1 else None
    return call[1] if call else None


def _is_plain(path: Path) -> bool:
    return path.exists(follow_symlinks=False) and stat.S_ISREG(path.lstat().st_mode)


@dataclass
class Batch:
    """`preloaded` names the modules that the script is known to import. Each batch adds to it."""

    folder: Path
    limit: float
    preloaded: list[str]

    @property
    def work(self) -> Path:
        return self.folder / "work"

    def run(
        self,
        code: Path,
        call: str,
        files: Sequence[tuple[Mount, Manifest]],
        sandbox_of: Callable[[list[Mount], Manifest, Path], Sandbox],
    ) -> None:
        """Each file's mount says where the script is to find it."""
        first, manifest = files[0]
        (self.folder / "shown").mkdir()
        usual = sandbox_of([], manifest, self.work)
        mounts = [
            dataclasses.replace(m, writable=True) if m.target == usual.env["BARN_MANIFEST"] else m
            for m in usual.mounts
        ]
        mounts += [
            Mount(self.folder / "shown", first.target.rpartition("/")[0], writable=True),
            Mount(code / "each", f"{OWN}/each"),
            Mount(DRIVER, f"{OWN}/{DRIVER.name}"),
        ]
        runs = []
        for number, (mount, manifest) in enumerate(files):
            source = f"{OWN}/{number}/{mount.target.rpartition('/')[2]}"
            mounts.append(Mount(mount.source, source))
            paths = (path.removeprefix(f"{ROOT}/") for path in (source, mount.target))
            runs.append([*paths, manifest])
        python, script = call.split()
        job = {"runs": runs, "limit": self.limit, "seconds": SECONDS, "preloaded": self.preloaded}
        dataclasses.replace(usual, mounts=mounts).run(
            f"{python} {OWN}/{DRIVER.name} {script}",
            output=self.folder / "log",
            stdin=json.dumps(job).encode(),
            timeout=self.limit + 2 * SECONDS,
        )
        if _is_plain(learnt := self.work / ".batch-modules"):
            self.preloaded[:] = take_text(learnt, []).split()

    def results(self, max_bytes: int) -> Iterator[tuple[Path, list[str]]]:
        """For each file that was run to its end, in order: its output, and what went wrong."""
        for number in range(MAX_FILES):
            ended, printed, wrote = (
                self.work / f".batch-{number}.{kind}" for kind in ("status", "log", "out")
            )
            status = take_text(ended, [])
            if not (_is_plain(printed) and re.fullmatch(r"[0-9]{1,3}|late", status)):
                return
            log, output = self.folder / "run.log", self.folder / f"output-{number}"
            with printed.open("rb") as source, log.open("wb") as target:
                shutil.copyfileobj(source, capped := CappedOutput(target, MAX_OUTPUT_BYTES))
                capped.finish()
            outcome = Outcome(0 if status == "late" else int(status), status == "late", 0)
            problems = faults(Path("code/each/run.sh"), outcome, log, self.limit)
            yield output, [*problems, *keep(wrote, log, output, max_bytes)]
