"""Finding out what would stop an analysis, here and inside a batch job."""

import os
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Literal

from pydantic import TypeAdapter, ValidationError

from attobarn.analysis.scheduling.schedulers import own_scheduler, queues
from attobarn.analysis.scheduling.schedulers.base import Scheduler, Submission
from attobarn.analysis.scheduling.workflow_profile import WorkflowProfile
from attobarn.errors import AttobarnError
from attobarn.files import Strict
from attobarn.hpc.errors import ServiceError
from attobarn.models import keys
from attobarn.models.probe import configured_providers, probe
from attobarn.sandbox import apptainer, offline
from attobarn.sandbox.cache import cache_folder
from attobarn.sandbox.images import apptainer_problem
from attobarn.sandbox.programs import find_pixi

NEEDED_GIB = {"cache": 3, "analyses": 1}


class Finding(Strict):
    """The `detail` of a failure ends with its cure."""

    place: str = "here"
    subject: str
    state: Literal["ok", "warning", "FAILED"]
    detail: str


FINDINGS = TypeAdapter(list[Finding])


def _examine(subject: str, check: Callable[[], str], *, vital: bool = True) -> Finding:
    try:
        return Finding(subject=subject, state="ok", detail=check())
    except AttobarnError as error:
        return Finding(subject=subject, state="FAILED" if vital else "warning", detail=str(error))


def _user_namespaces() -> str:
    unshare = shutil.which("unshare")
    if unshare and not subprocess.call([unshare, "--user", "true"], stderr=subprocess.DEVNULL):
        return "can be made"
    raise AttobarnError(
        "None can be made, so only a setuid Apptainer can work. Name your site's in "
        "ATTOBARN_APPTAINER, or ask its administrators to raise user.max_user_namespaces."
    )


def _apptainer() -> str:
    if problem := apptainer_problem():
        raise AttobarnError(problem)
    return f"{apptainer.program()} starts a container with no network, by {offline.cuts()[0].name}"


def _disk(folder: Path, needed: int, cure: str) -> str:
    nearest = next(path for path in (folder, *folder.parents) if path.exists())
    try:
        with tempfile.TemporaryFile(dir=nearest, buffering=0) as file:
            file.write(bytes(2**20))
    except OSError as error:
        raise AttobarnError(f"Cannot write in {nearest}: {error.strerror}. {cure}") from None
    free = shutil.disk_usage(nearest).free / 2**30
    if free < needed:
        raise AttobarnError(f"{folder} has {free:.1f} GiB free, and needs {needed}. {cure}")
    return f"{folder} has {free:.0f} GiB free"


def examine(base_dir: Path, models: Sequence[str], chosen: Scheduler) -> Iterator[Finding]:
    # Images are built before jobs start, and a job needs no queue unless it is the controller.
    yield _examine("pixi", find_pixi, vital=not own_scheduler())
    yield _examine("user namespaces", _user_namespaces, vital=False)
    yield _examine("Apptainer", _apptainer)
    for scheduler in queues():
        if scheduler is chosen or not scheduler.problem():
            yield _examine(scheduler.name, scheduler.diagnose, vital=scheduler is chosen)
    if not chosen.has_queue and (problem := chosen.problem()):
        yield Finding(
            subject=chosen.name, state="FAILED", detail=f"It needs {problem}. Install it."
        )
    for name, folder, cure in (
        ("cache", cache_folder(), "Set ATTOBARN_CACHE to a folder that all nodes share."),
        ("analyses", base_dir.absolute(), "Give another --base-dir."),
    ):
        yield _examine(f"disk for {name}", partial(_disk, folder, NEEDED_GIB[name], cure))
    for spec in models or configured_providers():
        yield _examine(spec, partial(probe, spec))
    if not (models or configured_providers()):
        detail = "None has a key, so only replays and the relay work. Set one, as OPENAI_API_KEY."
        yield Finding(subject="providers", state="warning", detail=detail)


def _await(scheduler: Scheduler, job: str, seconds: float) -> None:
    deadline, pause = time.monotonic() + seconds, 1.0
    try:
        while waiting := [each for each in scheduler.live_jobs() if each.id == job]:
            if time.monotonic() > deadline:
                raise AttobarnError(
                    f"Job {job} was still {waiting[0].state.lower()} ({waiting[0].reason}) after "
                    f"{seconds:g} s. Give a longer --wait, or another partition in the profile."
                )
            time.sleep(pause := min(pause * 1.3, 30))
    except BaseException:
        scheduler.cancel([job])
        raise


def examine_in_job(
    profile: WorkflowProfile, base_dir: Path, models: Sequence[str], wait: float
) -> list[Finding]:
    """Run the same checks in a short job with the profile's account, partition and QOS."""
    base_dir.mkdir(parents=True, exist_ok=True)
    command = [sys.executable, "-m", "attobarn", "doctor", "--json", "--base-dir", str(base_dir)]
    command += [f"--model={spec}" for spec in models]
    resources = profile.resources("execute") | {"runtime": 5}
    with tempfile.TemporaryDirectory(prefix=".doctor-", dir=base_dir) as folder:
        log = Path(folder, "log").absolute()
        try:
            specs = models or [f"{name}:any" for name in configured_providers()]
            env = keys.keyless_environment(specs, log)
            asked = Submission(
                "attobarn-doctor", command, resources, Path.cwd(), log, env, profile.settings
            )
            job = profile.scheduler.submit(asked)
            _await(profile.scheduler, job, wait)
            os.listdir(folder)  # noqa: PTH208 (makes NFS look again)
            printed = log.read_text(errors="replace") if log.exists() else ""
            start, end = printed.find("[\n"), printed.rfind("\n]") + 2
            found = FINDINGS.validate_json(printed[start:end])
        except ServiceError as error:
            detail = f"{error} Check the account, partition and QOS in {profile.folder}."
        except AttobarnError as error:
            detail = str(error)
        except ValidationError:
            detail = (
                f"The job left no report ({printed.strip()[-500:] or 'and no log'}). Put attobarn "
                "and --base-dir on a file system that compute nodes share."
            )
        else:
            return [each.model_copy(update={"place": f"job {job}"}) for each in found]
        finally:
            keys.withdraw_keys(log)
    return [Finding(subject="a job", state="FAILED", detail=detail)]
