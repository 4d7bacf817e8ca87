"""The one Slurm client, for analyses, campaigns and the agent.

A job's id is its number, as in 123 or 123_4. On another cluster than this machine's it is 123@gpu.
"""

import getpass
import hashlib
import os
import re
import shlex
import shutil
import subprocess
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from functools import cache
from pathlib import Path

from attobarn.files import Strict, write_atomic
from attobarn.hpc.errors import QueueFull, ServiceError, Unsure

COMMAND_SECONDS = 120
# For a busy controller to queue a job after sbatch has given up on it.
LATE_SECONDS = 5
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
JOB_ID = r"^[0-9]{1,10}(_[0-9]{1,10})?(@[A-Za-z0-9_.-]{1,64})?$"
ALL = "all"
UNKNOWN = "UNKNOWN"
# Slurm calls a job COMPLETED if its script's last command succeeded, whatever became of its steps.
STEP_FAILED = "STEP_FAILED"
ENDED = {"BOOT_FAIL", "CANCELLED", "COMPLETED", "DEADLINE", "FAILED", "NODE_FAIL"}
ENDED |= {"OUT_OF_MEMORY", "PREEMPTED", "TIMEOUT", STEP_FAILED}
# Names, comments and folders may hold any printable character.
SEPARATOR = "\x1f"
_COMMON = {"cluster": "Cluster", "state": "State", "reason": "Reason"}
QUEUE_FIELDS = _COMMON | {"id": "JobArrayID", "name": "Name", "elapsed": "TimeUsed"}
QUEUE_FIELDS |= {"code": "exit_code", "step_code": "DerivedEC", "left": "TimeLeft"}
QUEUE_FIELDS |= {"comment": "Comment", "folder": "WorkDir"}
ACCOUNT_FIELDS = _COMMON | {"id": "JobID", "name": "JobName", "elapsed": "Elapsed"}
ACCOUNT_FIELDS |= {"code": "ExitCode"}
SEARCH_DAYS = 14
# A user's variables that would hide jobs from a command, or give an id another meaning.
FILTERS = ("SQUEUE_", "SACCT_", "SCANCEL_", "SLURM_CLUSTERS")
# The limits on how many jobs may be queued, of a QOS or of an association.
SUBMIT_LIMIT = re.compile(r"\w*(?:Max|Grp)SubmitJob\w*")


class SlurmError(ServiceError):
    """One of Slurm's commands is missing, failed or did not answer."""


class NoAnswer(SlurmError, Unsure):
    """The controller was silent, so it may have done what was asked."""


class Unreachable(SlurmError):
    """The controller is down, as during a restart, and has done nothing."""


class AtLimit(SlurmError, QueueFull):
    """A QOS or an association allows no more jobs for now."""


class NoSlurm(SlurmError):
    """This machine has Slurm's commands, and no configuration that names a controller."""


# By the words of a command's error. A site with no slurm.conf names its controller in the DNS.
FAILURES = {
    "DNS SRV lookup failed": NoSlurm,
    "(connect failure)": Unreachable,
    "Unable to contact slurm controller": NoAnswer,
    "Socket timed out": NoAnswer,
    "Zero Bytes were transmitted": NoAnswer,
}


class Job(Strict):
    """A job, or one task of an array. UNKNOWN is neither ended nor a success."""

    id: str
    cluster: str = ""
    state: str = UNKNOWN
    exit_code: int | None = None  # of an ended job or its failed step; 128 + N after signal N
    reason: str = ""
    name: str = ""
    elapsed: str = ""
    left: str = ""
    comment: str = ""
    folder: str = ""

    @property
    def ended(self) -> bool:
        return self.state in ENDED

    @property
    def seconds_left(self) -> int | None:
        """None if the job has no time limit. squeue writes [[DAYS-]HOURS:]MINUTES:SECONDS."""
        match = re.fullmatch(r"(?:(?:(\d+)-)?(\d+):)?(\d+):(\d+)", self.left)
        parts = zip(match.groups("0"), (86400, 3600, 60, 1), strict=True) if match else ()
        return sum(int(count) * unit for count, unit in parts) if match else None


def call(
    *argv: str, stdin: str = "", env: Mapping[str, str] | None = None, cwd: Path | None = None
) -> str:
    if env is None:
        env = {name: value for name, value in os.environ.items() if not name.startswith(FILTERS)}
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
    if not done.returncode:
        return done.stdout
    if limit := SUBMIT_LIMIT.search(done.stderr):
        raise AtLimit(f"Slurm takes no more of your jobs ({limit[0]}) until one has ended.")
    kind = next((kind for words, kind in FAILURES.items() if words in done.stderr), SlurmError)
    raise kind(f"{argv[0]} failed: {' '.join(done.stderr.split())}")


def is_installed() -> bool:
    return shutil.which("squeue") is not None


def own_job() -> str | None:
    """The job in which this process runs."""
    return os.environ.get("SLURM_JOB_ID")


@cache
def _cluster_name(_configuration: str | None) -> str:
    found = re.search(r"^ClusterName\s*= (\S+)", call("scontrol", "show", "config"), re.MULTILINE)
    return found[1] if found else ""


def home() -> str:
    """This machine's cluster."""
    return _cluster_name(os.environ.get("SLURM_CONF"))


def _id(number: str, cluster: str) -> str:
    return number if not cluster or cluster == home() else f"{number}@{cluster}"


def cluster_of(job: str) -> str:
    """Empty for this machine's."""
    return job.partition("@")[2]


def locate(job: str) -> list[str]:
    """The words that name a job to a command, with the option for its cluster first."""
    number, _, cluster = job.partition("@")
    return [*_on(cluster), number]


def _on(cluster: str) -> list[str]:
    return [f"--clusters={cluster}"] if cluster else []


def clusters_in(options: Sequence[str]) -> set[str]:
    """Those to which sbatch may send a job that has these options."""
    named = re.findall(r"(?:^|\0)(?:--clusters?[=\0]|-M\0?)([^\0]+)", "\0".join(options))
    named += [os.environ.get(f"{prefix}_CLUSTERS", "") for prefix in ("SBATCH", "SLURM")]
    return set(",".join(named).split(",")) - {""}


def _exit_code(code: str) -> int:
    """sacct writes `status:signal`, and squeue the value that wait(2) gave."""
    number, colon, signal = code.partition(":")
    value = int(number or 0)
    status, killed = (value, int(signal)) if colon else (value >> 8, value & 127)
    return 128 + killed if killed else status


def _job(row: Mapping[str, str], *, is_home: bool) -> Job:
    told = {key: "" if text in ("None", "(null)") else text for key, text in row.items()}
    code, step_code = _exit_code(told.pop("code")), _exit_code(told.pop("step_code", ""))
    state = told.pop("state").partition(" ")[0]  # CANCELLED by 123
    if state == "COMPLETED" and step_code:
        state, code = STEP_FAILED, step_code
    told["id"] = _id(told["id"], "" if is_home else told["cluster"])
    return Job(state=state, exit_code=code if state in ENDED else None, **told)


def _rows(fields: Mapping[str, str], *argv: str) -> list[dict[str, str]]:
    lines = call(*argv, "--noheader").split("\n")
    rows = (line.removesuffix(SEPARATOR).split(SEPARATOR) for line in lines)
    return [dict(zip(fields, row, strict=True)) for row in rows if len(row) == len(fields)]


def queue(clusters: Iterable[str] = ("",)) -> list[Job]:
    """The user's jobs that these clusters' controllers remember: live, or just ended.

    Each cluster is asked once, and alone, since squeue passes over one of a list that is down.
    """
    layout = ",".join(f"{field}:{SEPARATOR}" for field in QUEUE_FIELDS.values())
    options = ("--me", "--all", "--states=all", "--array", f"--Format={layout}")
    jobs = (
        _job(row, is_home=not cluster)
        for cluster in sorted({cluster_of(_id("", each)) for each in clusters})
        for row in _rows(QUEUE_FIELDS, "squeue", *_on(cluster), *options)
    )
    return list({job.id: job for job in jobs}.values())


def live_jobs(clusters: Iterable[str] = ()) -> list[Job]:
    """The user's jobs that wait or run, here or there. SlurmError if that cannot be known."""
    return [job for job in queue({"", *clusters}) if not job.ended]


def queue_everywhere() -> list[Job]:
    """On this cluster, and on whichever others answer. Most sites have no others."""
    found = queue()
    with suppress(SlurmError):
        found += [job for job in queue([ALL]) if cluster_of(job.id)]
    return found


def _accounted(cluster: str, *selection: str) -> list[Job]:
    options = ["--parsable", f"--delimiter={SEPARATOR}", *_on(cluster), *selection]
    rows = []
    with suppress(SlurmError):  # Many sites keep no accounts.
        layout = f"--format={','.join(ACCOUNT_FIELDS.values())}"
        rows = _rows(ACCOUNT_FIELDS, "sacct", layout, *options)
    # The job's DerivedExitCode misses a step that was killed as the script ended.
    failed = {
        (row["cluster"], row["id"].partition(".")[0]): row["code"]
        for row in rows
        if row["id"].partition(".")[2].isdecimal() and _exit_code(row["code"])
    }
    return [
        _job(row | {"step_code": failed.get((row["cluster"], row["id"]), "")}, is_home=not cluster)
        for row in rows
        if "." not in row["id"]
    ]


def _by_cluster(ids: Iterable[str]) -> dict[str, list[str]]:
    numbers = defaultdict(list)
    for job in ids:
        numbers[cluster_of(job)].append(job.partition("@")[0])
    return numbers


def _of(job: str, rows: Iterable[Job], *, anywhere: bool = False) -> list[Job]:
    number, _, cluster = job.partition("@")
    return [
        row
        for row in rows
        if number in (row.id.partition("@")[0], re.split("[_+@]", row.id)[0])
        and (row.cluster == cluster if cluster else anywhere or not cluster_of(row.id))
    ]


def statuses(ids: Sequence[str]) -> dict[str, list[Job]]:
    """For each id its job, or all tasks of its array. SlurmError if the controller is silent.

    A bare number that this cluster's controller does not know is looked for on the others too.
    """
    for job in ids:
        if not re.fullmatch(JOB_ID, job):
            raise SlurmError(f"{job!r} is not a job id, such as 123, 123_4 or 123@gpu.")
    rows = {row.id: row for row in queue(map(cluster_of, ids))}
    strays = [job for job in ids if not cluster_of(job) and not _of(job, rows.values())]
    if strays:
        with suppress(SlurmError):
            rows |= {row.id: row for row in queue([ALL])}
    # The controller forgets the early tasks of an array while the later ones still run.
    for cluster, numbers in _by_cluster(job for job in ids if job not in rows).items():
        accounted = _accounted(cluster, f"--jobs={','.join(numbers)}")
        rows = {row.id: row for row in accounted if row.ended} | rows
    return {job: _of(job, rows.values(), anywhere=job in strays) or [Job(id=job)] for job in ids}


def named(name: str, clusters: Iterable[str] = ()) -> list[Job]:
    """The user's jobs of this name, to find a submission whose answer was lost."""
    clusters = set(clusters) or {""}
    selection = (f"--user={getpass.getuser()}", f"--name={name}", f"-Snow-{SEARCH_DAYS}days")
    queued = [job for job in queue(clusters) if job.name == name]
    return queued or [job for cluster in clusters for job in _accounted(cluster, *selection)]


def find(options: Sequence[str], is_it: Callable[[Job], bool]) -> str | None:
    """The job that an sbatch with these options has queued, although it gave no answer."""
    return next((job.id for job in queue(clusters_in(options) or {""}) if is_it(job)), None)


def pattern(path: Path) -> str:
    """A path for --output, where % has a meaning."""
    return str(path).replace("%", "%%")


def submit(
    command: Sequence[str], options: Sequence[str], *, log: Path, env: Mapping[str, str]
) -> str:
    """Queue a command, and return its job's id."""
    script = f"#!/bin/sh\nexec {shlex.join(command)}\n"
    output = f"--output={pattern(log)}"
    return submit_script(script, ["--export=ALL", "--open-mode=append", output, *options], env=env)


def submit_script(
    script: str, options: Sequence[str], *, env: Mapping[str, str], cwd: Path | None = None
) -> str:
    """Queue a batch script, and return its job's id."""
    printed = call("sbatch", "--parsable", *options, stdin=script, env=env, cwd=cwd)
    # A site's wrapper may print a banner first.
    if not (ids := re.findall(r"^(\d+)(?:;(\S+))?$", printed, re.MULTILINE)):
        raise NoAnswer(f"sbatch printed no job id: {printed.strip()[:300]!r}")
    number, cluster = ids[-1]
    with suppress(SlurmError):  # The job is queued: no failure here may hide that.
        return _id(number, cluster)
    return f"{number}@{cluster}"


def cancel(ids: Sequence[str]) -> None:
    for cluster, numbers in _by_cluster(ids).items():
        call("scancel", "--quiet", *_on(cluster), *numbers)


def pin_configuration(store: Path) -> None:
    """Put wrappers that set SLURM_CONF first on PATH, since Snakemake's plugins unset it."""
    if not (configuration := os.environ.get("SLURM_CONF")):
        return
    path = [entry for entry in os.get_exec_path() if Path(entry).parent != store]
    found = {name: shutil.which(name, path=os.pathsep.join(path)) for name in PROGRAMS}
    folder = store / hashlib.sha256(repr((configuration, found)).encode()).hexdigest()[:16]
    for name, program in found.items():
        if program and not (folder / name).exists():
            setting = f"SLURM_CONF={shlex.quote(configuration)}"
            script = f'#!/bin/sh\n{setting} exec {shlex.quote(program)} "$@"\n'
            write_atomic(folder / name, script, mode=0o777)
    os.environ["PATH"] = os.pathsep.join([str(folder), *path])
