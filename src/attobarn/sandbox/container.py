"""One bash command in a fresh container."""

import errno
import os
import re
import shlex
import tempfile
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from attobarn.errors import AttobarnError, UsageError
from attobarn.sandbox import apptainer, host
from attobarn.sandbox.cache import ENVIRONMENT, built_root, plain_temp
from attobarn.sandbox.mounts import ROOT, Mount, check_mounts, overlap, place
from attobarn.sandbox.offline import Cut, cuts, worked
from attobarn.sandbox.process import CappedOutput, Outcome, run_group
from attobarn.sandbox.reserve import Reserve
from attobarn.sandbox.runner import Runner

LAUNCHER = f"{ROOT}/.run/launch"
COMMAND = f"{ROOT}/.run/command"
STARTED = "attobarn: command started"


class NotStarted(AttobarnError):
    """Nothing of the command has run."""


@dataclass(frozen=True)
class Sandbox(Runner):
    """An image, and all that commands in it may see. Threads can share one.

    If it is `sparing`, a command is killed before it uses up the machine's memory or a disk.
    """

    image: Path
    mounts: Sequence[Mount] = ()
    env: Mapping[str, str] = field(default_factory=dict)
    network: bool = False
    engine: Literal["apptainer", "none"] = "apptainer"
    workdir: str = f"{ROOT}/work"
    sparing: bool = False

    def _run(
        self, command: str, output: CappedOutput, stdin: bytes, timeout: float | None
    ) -> Outcome:
        self._check()
        if self.network or self.engine == "none":
            return self._start(command, output, stdin, timeout, None)
        failures = []
        for cut in cuts():
            try:
                outcome = self._start(command, output, stdin, timeout, cut)
            except NotStarted as error:
                failures.append(error)
            else:
                worked(cut)
                return outcome
        # Where the namespace was the trouble, it matters why the last resort failed too.
        if "network namespace" in str(failures[0]):
            raise failures[-1]
        raise failures[0]

    def _start(
        self,
        command: str,
        output: CappedOutput,
        stdin: bytes,
        timeout: float | None,
        cut: Cut | None,
    ) -> Outcome:
        # With no container, the scratch folder's path is pasted into commands.
        parent = plain_temp() if self.engine == "none" else None
        with (
            tempfile.TemporaryDirectory(
                prefix="attobarn-", dir=parent, ignore_cleanup_errors=True
            ) as folder,
            tempfile.TemporaryFile() as source,
            tempfile.TemporaryFile() as complaints,
        ):
            scratch = Path(folder)
            source.write(stdin)
            source.seek(0)
            argv, env = self._prepare(command, scratch, cut)
            try:
                outcome = run_group(
                    argv,
                    env=env,
                    scratch=scratch,
                    stdin=source,
                    stderr=complaints,
                    output=output,
                    timeout=timeout,
                    breach=Reserve([scratch, *self._writable]).breach if self.sparing else None,
                )
            except OSError as error:
                raise AttobarnError(f"Cannot run {argv[0]}: {error.strerror}.") from None
            complaints.seek(0)
            said = complaints.read(2**20).decode(errors="replace")
        if STARTED not in said and not outcome.timed_out:
            cause = said[-2000:].strip() or f"exit status {outcome.status}"
            cure = f"\n{apptainer.CURE}" if self.engine == "apptainer" else ""
            raise NotStarted(f"The sandbox did not start: {cause}{cure}")
        if outcome.status:
            self._check_space()
        return outcome

    @property
    def _writable(self) -> list[Path]:
        return [m.source for m in self.mounts if m.writable and m.source.is_dir()]

    def _check_space(self) -> None:
        """A command that met a full disk or quota has not failed by any fault of its own."""
        for folder in self._writable:
            try:
                with tempfile.TemporaryFile(dir=folder, buffering=0) as probe:
                    os.posix_fallocate(probe.fileno(), 0, 2**20)
            except OSError as error:
                if error.errno in (errno.ENOSPC, errno.EDQUOT):
                    raise AttobarnError(
                        f"Cannot write in {folder}: {error.strerror}. Make room, and resume."
                    ) from None

    def _check(self) -> None:
        root = built_root(self.image)
        if root and not root.is_dir():
            raise UsageError(f"The image {self.image} is not built. Delete that file and rerun.")
        if not root and not self.image.exists():
            raise UsageError(f"The image {self.image} does not exist. Give a .sif file or folder.")
        check_mounts(self.mounts)
        for name, value in self.env.items():
            if not re.fullmatch(r"[A-Za-z_][A-Za-z0-9_]*", name) or "\0" in value:
                raise UsageError(f"{name!r} cannot be set: a shell refuses its name or value.")

    def _prepare(
        self, command: str, scratch: Path, cut: Cut | None
    ) -> tuple[list[str], dict[str, str]]:
        """Lay out `scratch`; return the command line to start, and its environment."""
        job, tmp = scratch / "job", scratch / "tmp"
        (job / ".run").mkdir(parents=True)
        tmp.mkdir()
        mounts = list(self.mounts)
        if place(job, self.workdir) and not any(
            overlap(self.workdir, target) for target in [COMMAND, *(m.target for m in mounts)]
        ):
            (scratch / "work").mkdir()
            mounts.append(Mount(scratch / "work", self.workdir, writable=True))

        if self.engine == "apptainer":
            launcher = self._launcher("/tmp", self.env, self.workdir, COMMAND)
            _write_scripts(job, command, f"{cut.proof if cut else ''}\n{launcher}")
            argv = apptainer.command_line(self.image, mounts, scratch, cut)
            return [*argv, "bash", LAUNCHER], apptainer.environment()

        root = built_root(self.image)
        if root is None:
            raise UsageError(
                f"{self.image} can run only in a container. Use Apptainer, or a shipped image."
            )
        if os.pathsep in str(root):  # PATH could not hold it.
            (scratch / "image").symlink_to(root)
            root = scratch / "image"
        host.mirror(mounts, job)
        env = {name: host.rewrite(value, job) for name, value in self.env.items()}
        workdir, script, launch = (host.rewrite(p, job) for p in (self.workdir, COMMAND, LAUNCHER))
        launcher = self._launcher(str(tmp), env, workdir, script)
        activate = f". {shlex.quote(str(root / ENVIRONMENT))}\n"
        _write_scripts(job, host.rewrite(command, job), activate + launcher)
        return [str(root / "bin/bash"), launch], {"IMAGE_ROOT": str(root), "TMPDIR": str(tmp)}

    @staticmethod
    def _launcher(tmp: str, env: Mapping[str, str], workdir: str, script: str) -> str:
        """What runs before the command. Until it prints STARTED, stderr belongs to the engine."""
        # HDF5 opens no file where `flock` fails, as it does on some cluster file systems.
        variables = {"HOME": tmp, "TMPDIR": tmp, "HDF5_USE_FILE_LOCKING": "FALSE", **env}
        # Read from a file, a command has no size limit and shows in no process list.
        evaluate = f'eval "$(<{shlex.quote(script)})"'
        return "\n".join(
            [
                'unset "${!APPTAINER@}" "${!SINGULARITY@}" IMAGE_ROOT',
                f"cd {shlex.quote(workdir)} || exit",
                *(f"export {name}={shlex.quote(value)}" for name, value in variables.items()),
                f"echo {STARTED} >&2",
                f'exec -a bash "$BASH" --norc -c {shlex.quote(evaluate)} 2>&1\n',
            ]
        )


def _write_scripts(job: Path, command: str, launcher: str) -> None:
    for target, text in ((COMMAND, command), (LAUNCHER, launcher)):
        try:
            content = os.fsencode(text)
        except UnicodeEncodeError:
            content = text.encode(errors="replace")
        (job / Path(target).relative_to(ROOT)).write_bytes(content)
