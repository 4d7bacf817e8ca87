"""Submitting Slurm jobs, following them and reading their output."""

import os
import re
import shlex
import shutil
import uuid
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Literal

import platformdirs
from pydantic import Field

from attobarn.agent.output import shorten
from attobarn.agent.tools import tmux
from attobarn.agent.tools.base import Tool, ToolError, tool
from attobarn.agent.tools.environment import agent_environment
from attobarn.agent.tools.waiting import Minutes, wait
from attobarn.files import Strict, load, read_text, save
from attobarn.hpc import slurm
from attobarn.hpc.slurm import JOB_ID, STEP_FAILED, UNKNOWN, Job

MAX_ROWS = 40
MAX_TAIL_BYTES = 16000
MAX_SCRIPT_BYTES = 4 * 2**20
# Accounting lags, so a job that nobody knows is looked for a few times.
UNKNOWN_LOOKS = 4
STUCK = ("DependencyNeverSatisfied", "JobHeld", "PartitionTimeLimit", "PartitionNodeLimit")
# How scontrol writes %a for the tasks of an array that have not started.
NO_TASK = "4294967294"

JobId = Annotated[str, Field(pattern=JOB_ID, coerce_numbers_to_str=True)]
Options = Annotated[
    Sequence[Annotated[str, Field(pattern=r"^--[a-z][a-z-]*(=[^\x00\n]*)?$")]],
    Field(description="Each as --name=value, such as --time=01:00:00, --account=m1, --nodes=2."),
]


class Submitted(Strict):
    """A job that an agent submitted. The name tells it from another cluster's job of that id."""

    version: Literal[1] = 1
    name: str
    logs: list[str]


def _record(job: str) -> Path:
    whole = re.sub(r"^(\d+)_\d+", r"\1", job)
    return platformdirs.user_state_path("attobarn") / "slurm" / f"{whole}.json"


def _as_submitted(job: str) -> str:
    """Clusters count their jobs apart. A bare number means the job that an agent submitted."""
    record = _record(job)
    others = [] if record.exists() else list(record.parent.glob(f"{record.stem}@*.json"))
    return f"{job}@{slurm.cluster_of(others[0].stem)}" if len(others) == 1 else job


def _shown(job: str) -> Submitted:
    *cluster, number = slurm.locate(job)
    printed = slurm.call("scontrol", *cluster, "show", "job", number).partition("\n\n")[0]
    logs = [*re.findall(r"^ +StdOut=(.+)$", printed, re.M)]
    logs += re.findall(r"^ +StdErr=(.+)$", printed, re.M)
    name = printed.partition(" JobName=")[2].partition("\n")[0]
    return Submitted(name=name, logs=list(dict.fromkeys(logs)))


def _line(job: Job) -> str:
    if job.state == UNKNOWN:
        return f"{job.id} UNKNOWN: neither squeue nor sacct knows it. Do not assume it succeeded."
    notes = [f"name {job.name}", f"ran {job.elapsed}", job.reason]
    notes += [] if job.exit_code is None else [f"exit code {job.exit_code}"]
    if job.state == STEP_FAILED:
        notes[-1] += " of an srun step that failed or was killed; the script went on to its end"
    return f"{job.id} {job.state} ({', '.join(filter(None, notes))})"


def _table(jobs: Sequence[Job]) -> str:
    if len(jobs) <= MAX_ROWS:
        return "\n".join(map(_line, jobs)) or "You have no jobs."
    counts = ", ".join(f"{n} {state}" for state, n in Counter(j.state for j in jobs).items())
    failed_first = sorted(jobs, key=lambda job: not job.ended or job.state == "COMPLETED")
    return "\n".join([f"{counts}. Among them:", *map(_line, failed_first[:MAX_ROWS])])


def _look(ids: Sequence[str]) -> list[Job]:
    return [job for jobs in slurm.statuses(list(map(_as_submitted, ids))).values() for job in jobs]


def _in_full(job_id: str) -> str:
    """A bare number may mean a job of another cluster."""
    clusters = {slurm.cluster_of(job.id) for job in _look([job_id])}
    if len(clusters) > 1 and not _record(job_id).exists():
        raise ToolError(f"Several clusters have this number. Name one:\n{slurm_status([job_id])}")
    cluster = min(clusters)
    return job_id.partition("@")[0] + (f"@{cluster}" if cluster else "")


def _tail(path: Path, lines: int) -> str:
    if not path.is_file():
        return "[No such file: the job has not started, or could not write there.]"
    with path.open("rb") as stream:
        stream.seek(max(0, stream.seek(0, os.SEEK_END) - MAX_TAIL_BYTES))
        text = stream.read(MAX_TAIL_BYTES).decode(errors="replace").replace("\0", "\ufffd")
    return "\n".join(text.splitlines()[-lines:]) or "[Empty.]"


def slurm_status(job_ids: Sequence[JobId] = ()) -> str:
    """The state and exit code of these Slurm jobs, or of all the user's current ones."""
    return _table(_look(job_ids) if job_ids else slurm.queue_everywhere())


def slurm_log(job_id: JobId, lines: Annotated[int, Field(ge=1, le=1000)] = 50) -> str:
    """The end of a Slurm job's output and error files. Name an array's task as 123_4."""
    try:
        job_id = _in_full(job_id)
        logs = _shown(job_id).logs
    except slurm.SlurmError:
        if not _record(job_id).exists():
            raise
        logs = load(_record(job_id), Submitted).logs
    task = job_id.partition("@")[0].partition("_")[2] or NO_TASK
    paths = [Path(log.replace(NO_TASK, task)) for log in logs]
    return "\n".join(f"==> {p} <==\n{_tail(p, lines)}" for p in paths) or "The job has no log."


def slurm_wait(job_ids: Annotated[list[JobId], Field(min_length=1)], minutes: Minutes = 720) -> str:
    """Wait until Slurm jobs end, and get their states; for a single job, its log's end too.
    Waiting here is free: never poll with slurm_status or sleep."""
    unknown: Counter[str] = Counter()

    def settled(jobs: list[Job]) -> bool:
        unknown.update(job.id for job in jobs if job.state == UNKNOWN)
        live = [job for job in jobs if not job.ended and unknown[job.id] < UNKNOWN_LOOKS]
        return not live or any(job.reason.startswith(STUCK) for job in live)

    jobs = wait(lambda: _look(job_ids), settled, minutes)
    parts = [_table(jobs)]
    if any(job.reason.startswith(STUCK) and not job.ended for job in jobs):
        parts.append("The wait ended early: a job cannot start, for the reason shown.")
    elif any(not job.ended and job.state != UNKNOWN for job in jobs):
        parts.append("Time is up, and not all have ended.")
    elif len(jobs) == 1:
        with suppress(slurm.SlurmError):
            parts.append(slurm_log(jobs[0].id, 20))
    return "\n".join(parts)


def slurm_cancel(job_id: JobId) -> str:
    """Cancel a Slurm job that was submitted with these tools."""
    job_id = _in_full(job_id)
    found = (job for job in _look([job_id]) if slurm.cluster_of(job.id) == slurm.cluster_of(job_id))
    jobs = [job for job in found if not job.ended and job.state != UNKNOWN]
    if not jobs:
        return f"Nothing to cancel. {slurm_status([job_id])}"
    if not _record(job_id).exists() or load(_record(job_id), Submitted).name != jobs[0].name:
        command = shlex.join(["scancel", *slurm.locate(job_id)])
        raise ToolError(f"No agent submitted {job_id}. The user can run: {command}")
    slurm.cancel([job_id])
    return f"Cancelled {job_id}."


def slurm_partitions() -> str:
    """Slurm's partitions (* is the default), with time limits, free nodes and hardware."""
    printed = slurm.call("sinfo", "--format=%P|%a|%l|%F|%c|%m|%G|%f", env=agent_environment())
    return shorten(printed.strip(), 12000)


@dataclass(frozen=True)
class _Submitter:
    cwd: Path

    def _script(self, script: str, file: str, options: Sequence[str]) -> str:
        if bool(script.strip()) == bool(file):
            raise ToolError("Give either `script` or `file`.")
        for option in options:
            if option.partition("=")[0] in ("--wait", "--wrap", "--test-only"):
                raise ToolError(f"This tool cannot follow a job with {option}. Leave that out.")
        text = read_text(self.cwd / file, MAX_SCRIPT_BYTES) if file else script
        text = text.replace("\r\n", "\n").lstrip()
        return text if text.startswith("#!") else f"#!/bin/bash\n{text}"

    def _command(self, program: str, words: Sequence[str]) -> str:
        """With the variables that override a script's own options."""
        prefix = f"{program.upper()}_"
        env = [
            f"{k}={shlex.quote(v)}" for k, v in agent_environment().items() if k.startswith(prefix)
        ]
        return " ".join(["cd", shlex.quote(str(self.cwd)), "&&", *env, program, shlex.join(words)])

    def preview_submit(self, script: str, file: str, options: Options) -> str:
        return f"{self._command('sbatch', options)}\n{self._script(script, file, options)}"

    def slurm_submit(self, script: str = "", file: str = "", options: Options = ()) -> str:
        """Submit a batch job from the working folder: the text of a `script`, or a script `file`.
        `options` beat its #SBATCH lines. Then use slurm_wait."""
        text = self._script(script, file, options)
        try:
            job = slurm.submit_script(text, options, env=agent_environment(), cwd=self.cwd)
        except slurm.NoAnswer as error:
            cure = "It may be queued all the same: look with slurm_status before you submit again."
            raise ToolError(f"{error} {cure}") from None
        except slurm.AtLimit as error:
            raise ToolError(f"{error} Use slurm_wait, and then submit again.") from None
        # The job is queued: no failure here may look like a failure to submit.
        with suppress(slurm.SlurmError, OSError):
            save(_record(job), _shown(job))
        return f"Submitted job {job}."

    def preview_interactive(self, session: str, options: Options, minutes: float) -> str:
        return f"In the tmux session {session}:\n{self._command('salloc', [*options, *tmux.SHELL])}"

    def slurm_interactive(
        self, session: tmux.Session, options: Options, minutes: Minutes = 15
    ) -> str:
        """Get an interactive Slurm allocation in a new tmux session, and wait until it is granted.
        Its shell is on the login node: `srun COMMAND` runs on the nodes. tmux_kill gives it up."""
        if any(option.startswith("--job-name") for option in options):
            raise ToolError("Leave out --job-name: the job is named after the session.")
        name = f"{session}-{uuid.uuid4().hex[:8]}"
        joining = tmux.start(
            session, ["salloc", f"--job-name={name}", *options, *tmux.SHELL], self.cwd
        )
        ended, jobs = wait(
            lambda: (tmux.has_ended(session), slurm.named(name, slurm.clusters_in(options))),
            lambda seen: seen[0] or any(job.state == "RUNNING" for job in seen[1]),
            minutes,
        )
        screen = tmux.tmux_read(session, 20)
        if ended:
            tmux.tmux_kill(session)
            raise ToolError(f"There is no allocation. salloc said:\n{screen}")
        for job in jobs:
            save(_record(job.id), Submitted(name=name, logs=[]))
        granted = any(job.state == "RUNNING" for job in jobs)
        verdict = "Granted" if granted else "Not granted yet; salloc goes on waiting"
        return f"{verdict}. {_table(jobs)}\n{screen}\n{joining}"


def slurm_tools(cwd: Path) -> list[Tool]:
    here = _Submitter(cwd)
    reading = (slurm_status, slurm_wait, slurm_log, slurm_partitions)
    tools = [tool(here.slurm_submit, preview=here.preview_submit), tool(slurm_cancel)]
    tools += [tool(each, read_only=True) for each in reading]
    if shutil.which("tmux"):
        tools.append(tool(here.slurm_interactive, preview=here.preview_interactive))
    return tools
