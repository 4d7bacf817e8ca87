"""`relay next` returns when the runs that use its folder have ended, and not before."""

import subprocess
import sys
import threading
from contextlib import contextmanager

import pytest
from click.testing import CliRunner

from attobarn.analysis.scheduling.locks import controller_lock
from attobarn.analysis.state.folder import HALT
from attobarn.analysis.state.records import Halt
from attobarn.cli import relay_runs
from attobarn.cli.relay import ENDED, PAUSED, relay
from attobarn.files import save
from attobarn.models import Request
from attobarn.models.spool import Letter, Spool

CALLER = """
import pathlib, sys
from attobarn.models import connect
for base in sys.argv[2:]:
    connect(f"relay:{sys.argv[1]}", base=pathlib.Path(base))
print(flush=True)
sys.stdin.read()
"""


@pytest.fixture
def spool(tmp_path, monkeypatch):
    monkeypatch.setattr(relay_runs, "QUIET_SECONDS", 0.3)
    monkeypatch.setenv("ATTOBARN_RELAY", str(tmp_path / "spool"))
    return Spool(tmp_path / "spool")


@contextmanager
def calling(spool, *bases):
    command = [sys.executable, "-c", CALLER, spool.folder, *bases]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        process.stdout.readline()
        yield process


def ending(*options, wait=0):
    done = CliRunner().invoke(relay, ["next", "--wait", wait, *options], catch_exceptions=False)
    paused = ": waiting. " in done.output
    assert done.exit_code in ((PAUSED,) if paused else (0, ENDED))
    assert ("The run has not ended" in done.output) == paused
    return done.output if done.exit_code else None


@pytest.mark.thorough
def test_each_way_of_ending_is_told(office, spool):
    office.begin()
    assert ending() is None
    with calling(spool, office.root) as process:
        assert ending(wait=0.5) is None
        threading.Timer(0.1, process.kill).start()
        assert f"{office.root}: waiting. " in ending(wait=600)
    with controller_lock(office.analysis):  # as under --submit, whose command has long returned
        assert ending() is None
    assert ending("--channel", "other") is None
    save(office.root / HALT, Halt(step="execute", message="Out of money.", exit_status=1))
    assert "halted. Out of money." in ending()
    (office.root / HALT).unlink()
    office.must("resume", "--approve-unblinding")
    assert "done. The note is " in ending()
    spool.post(Letter.of(Request(messages=[{"role": "user", "content": "Left over."}]), "mean"))
    assert ending() is None


def test_only_the_chosen_channel_must_have_ended(office, spool):
    office.begin()
    with calling(spool, office.root):
        pass
    with calling(spool, office.folder / "other"):
        assert ending() is None
        assert ending("--channel", "mean")
    with calling(spool, "."):  # as an evaluation is, between two trials
        assert ending("--channel", "mean") is None


def test_a_command_that_began_no_run_is_not_taken_for_one_that_ended(spool):
    with calling(spool, ".") as process:
        threading.Timer(0.5, process.kill).start()
        assert "no longer running" in ending(wait=600)
    assert ending() is None
