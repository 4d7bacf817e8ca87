"""Jobs as processes on this machine. They outlive the agent."""

import contextlib
import os
import shutil
import signal
import sys
from typing import Any

from attobarn.agent.tools.environment import agent_environment
from attobarn.campaign.backends.base import Backend, Sighting, job_folder, lay_out
from attobarn.campaign.claims import Job
from attobarn.campaign.runs import command_of, machine
from attobarn.errors import UsageError


class Local(Backend):
    def check(self) -> None:
        if self.system.python and not shutil.which(self.system.python):
            raise UsageError(f"The system's python, {self.system.python}, is not a program.")

    def start(self, job: Job, request: dict[str, Any]) -> str:
        folder = job_folder(self.campaign, job)
        argv = [self.system.python or sys.executable, *lay_out(folder, request)]
        streams = [
            (os.POSIX_SPAWN_OPEN, 0, os.devnull, os.O_RDONLY, 0),
            (os.POSIX_SPAWN_OPEN, 1, folder / "log", os.O_WRONLY | os.O_CREAT | os.O_APPEND, 0o666),
            (os.POSIX_SPAWN_DUP2, 1, 2),
        ]
        pid = os.posix_spawnp(argv[0], argv, agent_environment(), file_actions=streams, setpgroup=0)
        return f"{pid} {os.getuid()} {machine()}"

    def look(self, job: Job, handle: str) -> Sighting:
        if not handle:
            return "absent"
        pid, _, where = handle.partition(" ")
        if where != f"{os.getuid()} {machine()}":
            return "unknown"
        with contextlib.suppress(ChildProcessError):
            os.waitpid(int(pid), os.WNOHANG)
        command = command_of(int(pid))
        # A process has no command line for a moment as it starts and as it ends.
        return "live" if command == [] or job.id in " ".join(command or ()) else "absent"

    def cancel(self, job: Job, handle: str) -> None:
        if self.look(job, handle) == "live":
            with contextlib.suppress(ProcessLookupError):
                os.kill(int(handle.partition(" ")[0]), signal.SIGTERM)
