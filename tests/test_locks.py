"""The one lock, between processes with host names of their own and no working `flock`."""

import os
import re
import signal
import subprocess
import sys
import time
from contextlib import ExitStack, contextmanager
from pathlib import Path

import psutil
import pytest
from support.waiting import wait_for

from attobarn import locks
from attobarn.errors import UsageError
from attobarn.locks import HOLDER, holder_of, lock
from attobarn.sandbox.lockless import locks_answered

BEGIN = """
import fcntl, os, socket, sys, time
from pathlib import Path
from attobarn import locks
socket.sethostname(sys.argv[1])
locks.BEAT_SECONDS, subject = 0.05, Path(sys.argv[2])
"""
HOLD = """
with locks.lock(subject, job="job 1,2/3"):
    print(os.getpid(), flush=True)
    time.sleep(100)
"""
COUNT = """
try:
    for _ in range(2):
        fcntl.flock(os.open(subject, os.O_RDONLY), fcntl.LOCK_EX | fcntl.LOCK_NB)
    print("granted twice", flush=True)
except OSError as error:
    print(error.errno, flush=True)
for _ in range(25):
    with locks.lock(subject):
        before = int(subject.read_text())
        time.sleep(0.001)
        subject.write_text(str(before + 1))
"""


@contextmanager
def on_node(name, subject, code=HOLD, errno=524):
    command = ["unshare", "--map-root-user", "--uts", *locks_answered(errno), sys.executable]
    command += ["-c", BEGIN + code, name, subject]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        try:
            process.said = process.stdout.readline().strip()
            yield process
        finally:
            process.kill()


@pytest.fixture
def subject(tmp_path, monkeypatch):
    monkeypatch.setattr(locks, "SILENCE_SECONDS", 1.5)
    monkeypatch.setattr(locks, "WATCH_SECONDS", 0.7)
    monkeypatch.setattr(locks, "MAX_PAUSE_SECONDS", 0.02)
    return tmp_path / "it's a thing"


def keeper(process):
    (child,) = psutil.Process(process.pid).children()
    return child


def refused(subject, patience=0):
    with pytest.raises(UsageError) as caught, lock(subject, refusal=HOLDER, patience=patience):
        pass
    return str(caught.value)


@pytest.mark.thorough
@pytest.mark.parametrize(("errno", "flock"), [(524, "524"), (0, "granted twice")])
def test_nodes_take_turns_where_flock_would_not_make_them(subject, errno, flock):
    subject.write_text("0")
    with ExitStack() as stack:
        with lock(subject):
            nodes = [stack.enter_context(on_node(n, subject, COUNT, errno)) for n in "aab"]
        assert [(node.said, node.wait(60)) for node in nodes] == [(flock, 0)] * 3
    assert subject.read_text() == "75"
    assert list(subject.parent.iterdir()) == [subject]


def test_a_stopped_holder_keeps_its_lock_and_a_killed_one_frees_it_at_once(subject, monkeypatch):
    with on_node("node1", subject) as holder:
        holder.send_signal(signal.SIGSTOP)
        assert refused(subject, 2) == f"process {holder.pid} on node1, job 1,2/3"
        monkeypatch.setattr(locks, "SILENCE_SECONDS", 3600)
        holder.kill()
        wait_for(lambda: not list(subject.parent.iterdir()), 20)


def test_a_clock_that_is_ahead_takes_no_live_lock(subject, monkeypatch):
    with on_node("node1", subject):
        monkeypatch.setattr(time, "time", lambda true=time.time: true() + 3600)
        assert "on node1" in refused(subject, 1)


def test_a_silent_node_loses_its_lock_and_its_holder_is_ended_when_it_wakes(subject):
    with on_node("node1", subject) as holder:
        keeper(holder).suspend()
        assert holder_of(subject).host == "node1"
        with lock(subject, refusal=HOLDER):
            keeper(holder).resume()
            assert holder.wait(20) == -signal.SIGKILL
            wait_for(lambda: len(list(subject.parent.iterdir())) == 1, 20)
            assert holder_of(subject).process == os.getpid()


def test_on_one_machine_only_the_process_itself_counts(subject, monkeypatch):
    with on_node(os.uname().nodename, subject) as holder:
        # In its namespace it is root.
        monkeypatch.setattr(os, "getuid", lambda: 0)
        keeper(holder).kill()
        (entry,) = subject.parent.glob("*/*")
        os.utime(entry, (0, 0))
        assert str(holder.pid) in refused(subject, 1)
        holder.kill()
        monkeypatch.setattr(locks, "SILENCE_SECONDS", 3600)
        entry.touch()
        wait_for(lambda: not holder_of(subject), 20)
        with lock(subject, refusal=HOLDER):
            assert str(os.getpid()) in refused(subject)


def test_pixi_installs_where_there_are_no_locks(containers, tmp_path):
    (tmp_path / "pixi.toml").write_text(
        '[workspace]\nchannels = ["conda-forge"]\nplatforms = ["linux-64"]\n'
        '[dependencies]\ntzdata = "*"\n'
    )
    code = (
        "from attobarn.sandbox.programs import *\n"
        "argv, env = [find_pixi(), 'install'], pixi_environment()\n"
        "assert subprocess.run(argv, env=env).returncode\n"
        "call('Installing', argv, env)"
    )
    env = os.environ | {"PIXI_CACHE_DIR": str(tmp_path / "cache")}
    command = [*locks_answered(524), sys.executable, "-c", code]
    subprocess.run(command, cwd=tmp_path, env=env, check=True)
    assert (tmp_path / ".pixi/envs/default/share/zoneinfo/UTC").exists()


def test_no_source_file_asks_the_kernel_for_a_lock():
    sources = Path(locks.__file__).parent.rglob("*.py")
    asks = re.compile(r"fcntl\.(flock|lockf)|import filelock")
    assert [path.name for path in sources if asks.search(path.read_text())] == []
