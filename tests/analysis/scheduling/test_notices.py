"""What `notify:` sends, when, and what it keeps to itself."""

import os
import shutil
import subprocess
from pathlib import Path

import pytest
from support.cluster import own_slurm
from support.model_server import Fault
from support.service import Service, route
from support.slack_server import Slack
from support.waiting import wait_for

from attobarn.analysis.scheduling import notices
from attobarn.analysis.scheduling.schedulers import SCHEDULERS
from attobarn.analysis.scheduling.schedulers.base import Submission
from attobarn.analysis.state.config import make_config
from attobarn.analysis.state.folder import HALT, PROGRESS
from attobarn.analysis.state.records import Halt
from attobarn.errors import UsageError
from attobarn.files import save, write_atomic
from attobarn.models import keys


class Hook(Service):
    def problem(self, status, message):
        return message

    @route("POST", "/secret-path")
    def take(self, request):
        return 204, None

    @property
    def told(self):
        return [request.body for request in self.requests]


@pytest.fixture
def hook(monkeypatch, tmp_path):
    monkeypatch.setattr(notices, "PAUSES", (0, 0))
    monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path / "config"))
    with Hook() as hook:
        monkeypatch.setenv("ATTOBARN_WEBHOOK_URL", f"{hook.address}/secret-path")
        yield hook


def told_by(office, channels):
    office.begin()
    office.edit(lambda settings: settings.update(notify=channels))


def read(given):
    return make_config({"name": "a", "type": "search", "notify": given}).notify


@pytest.mark.parametrize(
    ("given", "channels"),
    [
        ("Slack", ["slack"]),
        ("slack, E-mail; webhook", ["slack", "mail", "webhook"]),
        ([" mail", None, "mail"], ["mail"]),
        ({"mail": "A.B@cern.ch"}, ["A.B@cern.ch"]),
        (["mailto:a@b.org"], ["a@b.org"]),
        (None, []),
    ],
)
def test_the_setting_as_people_type_it(given, channels):
    assert read(given) == channels


@pytest.mark.parametrize("form", [str, lambda u: [u], lambda u: {"slack": u}, lambda u: [{u: 1}]])
@pytest.mark.parametrize("url", ["https://h.org/s3cret", "h.org/s3cret", "https://u:s3cret@h.org"])
def test_a_url_in_the_settings_is_refused_and_not_repeated(form, url):
    with pytest.raises(UsageError, match="give the URL in SLACK_WEBHOOK_URL") as caught:
        read(form(url))
    assert "s3cret" not in str(caught.value)


def test_each_event_is_told_once_and_with_no_result(office, hook, monkeypatch):
    told_by(office, ["webhook", "slack"])
    with Slack() as slack:
        monkeypatch.setenv("SLACK_WEBHOOK_URL", slack.webhook)
        for _ in range(2):
            notices.announce(office.analysis)
        save(office.root / HALT, Halt(step="s", message="The mass is 125.3", exit_status=3))
        notices.announce(office.analysis)
        office.must("approve")
        office.must("resume")
        for _ in range(2):
            notices.announce(office.analysis)
    assert hook.told == [
        {"text": f"attobarn: mean {words}", "analysis": "mean", "event": event, "phase": phase}
        for event, phase, words in [
            ("gate", "4b", "waits for you after phase 4b"),
            ("halted", "4c", "has halted in phase 4c"),
            ("done", None, "is done"),
        ]
    ]
    assert slack.said().splitlines() == [body["text"] for body in hook.told]


@pytest.mark.parametrize(("status", "tries"), [(503, 3), (404, 1), (None, 1)])
def test_a_failure_only_warns_and_is_made_up_for_later(office, hook, monkeypatch, status, tries):
    told_by(office, ["slack", "webhook"])
    monkeypatch.setenv("SLACK_WEBHOOK_URL", "secret-path")
    hook.fail("/", status, tries)
    notices.check(office.analysis)
    notices.announce(office.analysis)
    said = (office.root / PROGRESS).read_text()
    assert "nothing can be sent by slack: SLACK_WEBHOOK_URL holds no URL" in said
    assert "by webhook was not sent" in said
    assert "secret-path" not in said
    assert len(hook.told) == tries
    notices.announce(office.analysis)
    assert len(hook.told) == tries + 1


def test_a_job_has_the_url_only_in_its_private_file(office, hook, monkeypatch):
    told_by(office, "webhook")
    env = keys.keyless_environment([], office.root)
    assert "secret-path" not in str(env)
    monkeypatch.delenv("ATTOBARN_WEBHOOK_URL")
    monkeypatch.setenv(keys.VARIABLE, env[keys.VARIABLE])
    notices.announce(office.analysis)
    assert len(hook.told) == 1


def test_slurm_sends_the_mail(slurm_installed, office, monkeypatch):
    told_by(office, ["o'neil@example.org"])
    with own_slurm() as variables:
        for name, value in variables.items():
            monkeypatch.setenv(name, value)
        notices.announce(office.analysis)
        mailbox = Path(variables["SLURM_CONF"]).with_name("mailbox")
        (mail,) = wait_for(lambda: mailbox.exists() and mailbox.read_text(), 30).splitlines()
        assert not subprocess.check_output(["squeue", "--noheader"])

        def controller(name, script):
            asked = notices.watched(office.analysis, {"runtime": 5, "mem_mb": 100})
            command, log = ["sh", "-c", script], office.root / "job.log"
            return SCHEDULERS["slurm"].submit(
                Submission(name, command, asked, office.root, log, dict(os.environ))
            )

        told = office.root / "told"
        job = controller("halted", f"until [ -e {told} ]; do sleep 0.2; done; exit 1")
        with monkeypatch.context() as inside:
            inside.setenv("SLURM_JOB_ID", job)
            notices.stand_down(office.analysis)
        told.touch()
        controller("killed", "kill -9 $$")
        wait_for(lambda: not subprocess.check_output(["squeue", "--noheader"]), 60)
        wait_for(lambda: "killed" in mailbox.read_text(), 30)
        assert "halted" not in mailbox.read_text()
    assert "attobarn_mean_waits_for_you_after_phase_4b" in mail
    assert mail.endswith("o'neil@example.org")


@pytest.mark.parametrize("has_slurm", [False, True])
def test_the_program_mail_serves_where_slurm_does_not(office, tmp_path, monkeypatch, has_slurm):
    told_by(office, ["o'neil@example.org"])
    (programs := tmp_path / "bin").mkdir()
    mailbox = tmp_path / "mailbox"

    def install(name, script):
        write_atomic(programs / name, f"#!/bin/sh\n{script}\n", mode=0o777)

    for name in ("squeue", "sbatch") if has_slurm else ():
        install(name, "echo 'Invalid account' >&2; exit 1")
    for name in ("which", "bash"):  # Snakemake needs them when it is first imported.
        (programs / name).symlink_to(shutil.which(name))
    monkeypatch.setenv("PATH", str(programs))
    notices.announce(office.analysis)
    cause = "Invalid account" if has_slurm else "neither Slurm nor the program `mail`"
    assert cause in (office.root / PROGRESS).read_text()
    install("mail", f'printf "%s\\n" "$@" >>{mailbox}')
    for _ in range(2):
        notices.announce(office.analysis)
    subject = "attobarn: mean waits for you after phase 4b"
    assert mailbox.read_text().splitlines() == ["-s", subject, "o'neil@example.org"]


def test_a_controller_and_a_bare_snakemake_both_tell(user, analyst, hook):
    analyst.script = {"1-1-executor": [Fault(401)]}
    user.run(*user.settings("notify: webhook"), status=1)
    user.snakemake(status=1)
    assert [body["text"] for body in hook.told] == ["attobarn: mean has halted in phase 1"] * 2
    files = [path for path in user.folder.rglob("*") if path.is_file()]
    assert not [path for path in files if b"secret-path" in path.read_bytes()]
