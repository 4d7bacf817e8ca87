"""Telling the user that a run waits at a gate, has halted or has ended.

A notice is made of the analysis' name, a phase's id and fixed words. A halt's message may quote
findings or output, and is never read here.
"""

import getpass
import html
import json
import os
import re
import shlex
import shutil
import subprocess
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Literal, NamedTuple
from urllib.error import HTTPError
from urllib.request import Request, urlopen

from attobarn.analysis.blinding import gate
from attobarn.analysis.scheduling.schedulers import SCHEDULERS
from attobarn.analysis.scheduling.schedulers.base import Submission
from attobarn.analysis.scheduling.workflow_profile import find_profile
from attobarn.analysis.state.folder import HALT, NOTE, Analysis, load_if_there
from attobarn.analysis.state.progress import report
from attobarn.analysis.state.records import Stored
from attobarn.analysis.state.settings.notify import MAIL
from attobarn.errors import AttobarnError
from attobarn.files import save
from attobarn.hpc import slurm
from attobarn.models import keys
from attobarn.models.settings import WEBHOOKS, variables

SENT = "logs/notified.json"
SECONDS = 10
FOR_SBATCH = r"PATH|HOME|USER|LD_LIBRARY_PATH|SLURM_CONF\w*|SBATCH_(ACCOUNT|PARTITION|QOS)"
# After these answers nothing was posted, so another try cannot post twice.
BUSY, PAUSES = (429, 503), (1, 5)


class Notice(NamedTuple):
    """`occasion` is the same for a run that only comes back to where the last one ended."""

    event: Literal["gate", "halted", "done", "stopped"]
    phase: str | None
    words: str
    occasion: str


class Sent(Stored):
    """The last occasion that each channel was told of."""

    occasions: dict[str, str] = {}


def _stamp(path: Path) -> int:
    return path.stat().st_mtime_ns if path.exists() else 0


def _notice(analysis: Analysis, failed: bool) -> Notice:
    unfinished = analysis.unfinished.id if analysis.unfinished else None
    if failed or (analysis.root / HALT).exists():
        words = f"has halted in phase {unfinished}" if unfinished else "has halted"
        return Notice("halted", unfinished, words, str(time.time_ns()))
    passes = (analysis.folder(phase) / "passed.json" for phase in analysis.phases)
    occasion = str(max(map(_stamp, (*passes, analysis.root / NOTE))))
    if phase := gate.waiting_at(analysis):
        return Notice("gate", phase.id, f"waits for you after phase {phase.id}", occasion)
    if unfinished or not (analysis.root / NOTE).exists():
        return Notice("stopped", unfinished, "has stopped as asked", occasion)
    return Notice("done", None, "is done", occasion)


def _url(channel: str) -> str:
    keys.take_handed_keys()
    url = variables().get(WEBHOOKS[channel], "")
    if not re.fullmatch(r"(?i)https?://\S+", url):
        raise AttobarnError(f"{WEBHOOKS[channel]} holds no URL; set it in env_vars.toml")
    return url


def _post(url: str, body: dict[str, object]) -> None:
    request = Request(url, json.dumps(body).encode(), {"Content-Type": "application/json"})
    for pause in (*PAUSES, None):
        try:
            urlopen(request, timeout=SECONDS).close()
            return
        except HTTPError as error:
            error.close()
            if pause is None or error.code not in BUSY:
                raise AttobarnError(f"the service answered {error.code}") from None
            time.sleep(pause)


def _with_mail(
    resources: Mapping[str, object], address: str | None, *more: str
) -> dict[str, object]:
    options = shlex.join([*more, *([f"--mail-user={address}"] if address else [])])
    return {**resources, "slurm_extra": f"{resources.get('slurm_extra', '')} {options}"}


def _mailed(analysis: Analysis, resources: Mapping[str, object]) -> list[str]:
    """The channels of mail, unless the profile has its own word on the controller's."""
    own = "--mail-" in str(resources.get("slurm_extra", ""))
    return [] if own else [each for each in analysis.config.notify if each not in WEBHOOKS]


def watched(analysis: Analysis, resources: Mapping[str, object]) -> Mapping[str, object]:
    """A controller that is killed can send nothing, so Slurm is to mail if its job fails."""
    for channel in _mailed(analysis, resources)[:1]:
        return _with_mail(resources, None if channel == MAIL else channel, "--mail-type=FAIL")
    return resources


def stand_down(analysis: Analysis) -> None:
    """A controller's job that ends in order has said why, and Slurm need not mail of it again."""
    with _harmless(analysis, "Slurm may mail that this job has failed"):
        profile = find_profile(analysis.config.profile, analysis.root.absolute())
        if (job := slurm.own_job()) and _mailed(analysis, profile.resources("controller")):
            slurm.call("scontrol", "update", f"JobId={job}", "MailType=NONE")


def _mail_by_slurm(analysis: Analysis, subject: str, address: str | None) -> None:
    """Slurm mails only of jobs. One that is held and cancelled takes no time and no allocation."""
    root = analysis.root.absolute()
    profile = find_profile(analysis.config.profile, root)
    resources = _with_mail(
        profile.resources("controller"), address, "--hold", "--mail-type=END,FAIL"
    )
    env = {name: value for name, value in os.environ.items() if re.fullmatch(FOR_SBATCH, name)}
    name = re.sub(r"[^\w.-]+", "_", subject)
    job = Submission(name, ["true"], resources, root, Path(os.devnull), env, profile.settings)
    SCHEDULERS["slurm"].cancel([SCHEDULERS["slurm"].submit(job)])


def _mail(analysis: Analysis, subject: str, address: str | None) -> None:
    """HTCondor's own mail is the submitting machine's `mail`, so that serves for all but Slurm.

    It also does where Slurm refuses the job, as for want of an account or at a QOS's limit.
    """
    try:
        if SCHEDULERS["slurm"].problem():
            raise AttobarnError("this machine has neither Slurm nor the program `mail`")
        _mail_by_slurm(analysis, subject, address)
    except AttobarnError:
        if not shutil.which("mail"):
            raise
        command = ["mail", "-s", subject, address or getpass.getuser()]
        subprocess.run(command, input=b"\n", capture_output=True, timeout=SECONDS, check=True)


def _send(analysis: Analysis, channel: str, notice: Notice) -> None:
    name = analysis.config.name
    text = f"attobarn: {name} {notice.words}"
    if channel == "slack":
        _post(_url(channel), {"text": html.escape(text, quote=False), "mrkdwn": False})
    elif channel == "webhook":
        facts = {"analysis": name, "event": notice.event, "phase": notice.phase}
        _post(_url(channel), {"text": text, **facts})
    else:
        _mail(analysis, text, None if channel == MAIL else channel)


@contextmanager
def _harmless(analysis: Analysis, what: str) -> Iterator[None]:
    try:
        yield
    except Exception as error:
        # The words of a library's error may hold the URL.
        cause = error if isinstance(error, AttobarnError) else type(error).__name__
        with suppress(OSError):
            report(analysis, "notify", f"warning: {what}: {cause}", "warning")


def check(analysis: Analysis) -> None:
    """Warn as a run begins, while somebody may still be looking."""
    for channel in WEBHOOKS.keys() & set(analysis.config.notify):
        with _harmless(analysis, f"nothing can be sent by {channel}"):
            _url(channel)


def announce(analysis: Analysis, *, failed: bool = False) -> None:
    """Call it as a run ends, with the lock held and the keys not yet withdrawn. It never fails."""
    for channel in analysis.config.notify:
        with _harmless(analysis, f"the notice by {channel} was not sent"):
            notice, sent = _notice(analysis, failed), Sent()
            with suppress(AttobarnError):
                sent = load_if_there(analysis.root / SENT, Sent) or sent
            if sent.occasions.get(channel) != (occasion := f"{notice.event} {notice.occasion}"):
                _send(analysis, channel, notice)
                with suppress(OSError):  # A full disk may be why the run has halted.
                    save(analysis.root / SENT, Sent(occasions=sent.occasions | {channel: occasion}))
