"""Real commands, on a machine that is said to be small."""

from dataclasses import replace
from types import SimpleNamespace

import pytest

from attobarn.sandbox import reserve

MIB = 2**20
HOLD = "python -c 'import time; held = b\"x\" * {} * 2**20; time.sleep({})'"
FORK = HOLD.replace("time.sleep", "import os; os.fork(); os.fork(); time.sleep")


def test_only_the_command_that_uses_up_the_memory_is_killed(sandbox, monkeypatch):
    short = SimpleNamespace(total=1000 * MIB, available=50 * MIB)
    monkeypatch.setattr("psutil.virtual_memory", lambda: short)
    sparing = replace(sandbox, sparing=True)
    outcome, said = sparing.capture(f"({HOLD.format(250, 100)}) | cat")
    assert (outcome.status, outcome.timed_out) == (137, False)
    assert b"the machine's memory was nearly used up" in said
    assert sparing.capture(FORK.format(100, 0.5))[0].status == 0
    short.available = 500 * MIB
    assert sparing.capture(HOLD.format(250, 0.3))[0].status == 0


@pytest.mark.parametrize(
    ("command", "status"),
    [
        ("head -c 4M /dev/urandom > /tmp/big; touch full; sleep 100", 137),
        ("head -c 4M /dev/urandom > big; touch full; sleep 100", 137),
        ("touch full; sleep 0.4", 0),
    ],
)
def test_only_the_command_that_fills_a_disk_is_killed(closed, work, monkeypatch, command, status):
    def usage(_):
        return SimpleNamespace(free=0 if (work / "full").exists() else 4 * MIB)

    monkeypatch.setattr(reserve.shutil, "disk_usage", usage)
    monkeypatch.setattr(reserve, "MIN_WRITTEN", MIB)
    outcome, said = replace(closed, sparing=True).capture(command)
    assert outcome.status == status
    assert (b"the disk was nearly full" in said) == bool(status)
