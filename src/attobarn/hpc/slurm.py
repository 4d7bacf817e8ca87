"""Slurm's commands: asking after the user's jobs, submitting and cancelling."""

import hashlib
import os
import re
import shlex
import shutil
import subprocess
from collections.abc import Mapping, Sequence
from pathlib import Path

from attobarn.files import Strict, write_atomic
from attobarn.hpc.errors import ServiceError, Unsure

COMMAND_SECONDS = 120
PROGRAMS = (
    "sacct",
    "sacctmgr",
    "sbatch",
    "scancel",
    "scontrol",
    "sinfo",
    "squeue",
    "srun",
    "sshare",
)
ENDED = {"BOOT_FAIL", "CANCELLED", "COMPLETED", "DEADLINE", "FAILED", "NODE_FAIL"}
ENDED |= {"OUT_OF_MEMORY", "PREEMPTED", "TIMEOUT"}
# Names, comments and folders may hold any printable character.
SEPARATOR = "\x1f"
FIELDS = {"id": "%i", "state": "%T", "reason": "%r", "left": "%L", "name": "%j"}
FIELDS |= {"comment": "%k", "folder": "%Z"}
# The sbatch option for each resource of a Snakemake profile.
OPTIONS = {"slurm_account": "account", "slurm_partition": "partition", "qos": "qos"}
OPTIONS |= {"constraint": "constraint", "clusters": "clusters", "runtime": "time"}
OPTIONS |= {"mem_mb": "mem", "cpus_per_task": "cpus-per-task"}


class SlurmError(ServiceError):
    """One of Slurm's commands is missing, failed or did not answer."""


class NoAnswer(SlurmError, Unsure):
    """The controller was silent, so it may have done what was asked."""


class Job(Strict):
    id: str
    state: str
    reason: str
    left: str
    name: str
    comment: str
    folder: str

    @property
    def seconds_left(self) -> int | None:
        """None if the job has no time limit. squeue writes [[DAYS-]HOURS:]MINUTES:SECONDS."""
        match = re.fullmatch(r"(?:(?:(\d+)-)?(\d+):)?(\d+):(\d+)", self.left)
        parts = zip(match.groups("0"), (86400, 3600, 60, 1), strict=True) if match else ()
        return sum(int(count) * unit for count, unit in parts) if match else None


def call(
    *argv: str, stdin: str = "", env: Mapping[str, str] | None = None, cwd: Path | None = None
) -> str:
    try:
        done = subprocess.run(
            argv,
            input=stdin,
            env=env,
            cwd=cwd,
            capture_output=True,
            text=True,
            errors="replace",
            timeout=COMMAND_SECONDS,
            check=False,
        )
    except FileNotFoundError:
        raise SlurmError(
            f"{argv[0]} is not on PATH. Use a machine that can submit to Slurm."
        ) from None
    except subprocess.TimeoutExpired:
        raise NoAnswer(f"{argv[0]} gave no answer in {COMMAND_SECONDS} s.") from None
    if done.returncode:
        kind = NoAnswer if "Socket timed out" in done.stderr else SlurmError
        raise kind(f"{argv[0]} failed: {' '.join(done.stderr.split())}")
    return done.stdout


def is_installed() -> bool:
    return shutil.which("squeue") is not None


def own_job() -> str | None:
    """The job in which this process runs."""
    return os.environ.get("SLURM_JOB_ID")


def live_jobs() -> list[Job]:
    """The user's jobs that wait or run. SlurmError if that cannot be known."""
    layout = SEPARATOR.join(FIELDS.values())
    printed = call("squeue", "--me", "--all", "--noheader", "--states=all", f"--format={layout}")
    rows = [line.split(SEPARATOR) for line in printed.split("\n")]
    jobs = [Job(**dict(zip(FIELDS, row, strict=True))) for row in rows if len(row) == len(FIELDS)]
    return [job for job in jobs if job.state not in ENDED]


def options_for(resources: Mapping[str, object]) -> list[str]:
    options = [f"--{OPTIONS[key]}={value}" for key, value in resources.items() if key in OPTIONS]
    return [*options, *shlex.split(str(resources.get("slurm_extra", "")).strip("'"))]


def submit(
    command: Sequence[str], options: Sequence[str], *, log: Path, env: Mapping[str, str]
) -> str:
    """Queue a command, and return its job's id."""
    script = f"#!/bin/sh\nexec {shlex.join(command)}\n"
    output = f"--output={str(log).replace('%', '%%')}"
    return submit_script(script, ["--export=ALL", "--open-mode=append", output, *options], env=env)


def submit_script(
    script: str, options: Sequence[str], *, env: Mapping[str, str], cwd: Path | None = None
) -> str:
    """Queue a batch script, and return its job's id."""
    printed = call("sbatch", "--parsable", *options, stdin=script, env=env, cwd=cwd)
    # A site's wrapper may print a banner first.
    if not (ids := re.findall(r"^(\d+)(?:;\S+)?$", printed, re.MULTILINE)):
        raise NoAnswer(f"sbatch printed no job id: {printed.strip()[:300]!r}")
    return str(ids[-1])


def cancel(ids: Sequence[str]) -> None:
    if ids:
        call("scancel", "--quiet", *ids)


def pin_configuration(cache: Path) -> None:
    """Put wrappers that set SLURM_CONF first on PATH, since Snakemake's plugins unset it."""
    if not (configuration := os.environ.get("SLURM_CONF")):
        return
    path = [entry for entry in os.get_exec_path() if Path(entry).parent != cache]
    found = {name: shutil.which(name, path=os.pathsep.join(path)) for name in PROGRAMS}
    folder = cache / hashlib.sha256(repr((configuration, found)).encode()).hexdigest()[:16]
    for name, program in found.items():
        if program and not (folder / name).exists():
            setting = f"SLURM_CONF={shlex.quote(configuration)}"
            script = f'#!/bin/sh\n{setting} exec {shlex.quote(program)} "$@"\n'
            write_atomic(folder / name, script, mode=0o777)
    os.environ["PATH"] = os.pathsep.join([str(folder), *path])
