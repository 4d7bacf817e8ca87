"""What holds with either engine."""

import fcntl
import io
import os
import random
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path

import pytest
from support.waiting import wait_for

from attobarn.errors import AttobarnError, UsageError
from attobarn.sandbox import Mount, Sandbox
from attobarn.sandbox.host import rewrite
from attobarn.sandbox.process import CappedOutput

# A background process that holds a lock for as long as it lives.
HOLD = """python -c '
import fcntl, time
lock = open("lock", "w"); fcntl.flock(lock, fcntl.LOCK_EX); open("held", "w"); time.sleep(300)' &
until [ -e held ]; do sleep 0.02; done
"""


def released(work):
    with (work / "lock").open() as lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            return False
    return True


def test_status_streams_and_files(sandbox, work, tmp_path):
    log = tmp_path / "log"
    outcome = sandbox.run("echo a; echo b >&2; cat >in; exit 255", output=log, stdin=b"\0\xff")
    assert (outcome.status, outcome.timed_out) == (255, False)
    assert log.read_text() == "a\nb\n"
    assert (work / "in").read_bytes() == b"\0\xff"


def test_death_by_signal(sandbox):
    assert sandbox.capture("kill -KILL $$")[0].status == 137


def test_large_command_and_awkward_variables_stay_text(sandbox):
    text = "é '\"$(echo x)`echo y`, \\\n"
    _, out = replace(sandbox, env={"X": text}).capture(
        f"printf %s \"$X\"; cat <<'END'\n{text * 50_000}END"
    )
    assert out.decode() == text * 50_001


def test_host_variables_stay_outside(sandbox, monkeypatch):
    for name in ("SOME_KEY", "APPTAINERENV_A", "SINGULARITYENV_B", "APPTAINER_BIND", "http_proxy"):
        monkeypatch.setenv(name, "/canary")
    outcome, out = sandbox.capture("env")
    assert outcome.status == 0
    assert not any(word in out for word in (b"canary", b"APPTAINER", b"SINGULARITY"))


def test_hundreds_of_file_mounts(sandbox, work):
    mounts = []
    for number in range(500):
        (work / str(number)).write_text(f"{number}\n")
        mounts.append(Mount(work / str(number), f"/job/data/a b,c:d/{number}"))
    _, out = replace(sandbox, mounts=mounts, env={"D": "/job/data"}).capture('cat "$D"/*/*')
    assert sorted(map(int, out.split())) == list(range(500))


def test_tmp_and_an_unmounted_working_folder_are_fresh_and_writable(sandbox):
    bare = replace(sandbox, mounts=[])
    for _ in range(2):
        assert bare.capture('mkdir a "$TMPDIR/a"')[0].status == 0


def test_background_children_end_with_the_command(sandbox, work):
    outcome, out = sandbox.capture(HOLD + "echo done")
    assert (outcome.status, out) == (0, b"done\n")
    wait_for(lambda: released(work))


def test_time_out(sandbox):
    outcome, _ = sandbox.capture("trap '' TERM; yes & sleep 300", timeout=0.5, limit=1000)
    assert (outcome.status, outcome.timed_out) == (124, True)


def test_killing_the_caller_ends_the_command_and_removes_its_scratch(sandbox, work, tmp_path):
    code = (
        "from pathlib import PosixPath; from attobarn.sandbox import *;"
        f"{sandbox!r}.capture({HOLD + 'wait'!r})"
    )
    scratch = tmp_path / "scratch"
    scratch.mkdir()
    env = os.environ | {"TMPDIR": str(scratch)}
    with subprocess.Popen([sys.executable, "-c", code], env=env) as caller:
        try:
            wait_for((work / "held").exists)
        finally:
            caller.kill()
    wait_for(lambda: released(work) and not any(scratch.iterdir()))


def test_threads_share_a_sandbox(sandbox):
    with ThreadPoolExecutor(6) as pool:
        outputs = pool.map(lambda n: sandbox.capture(f"echo {n} >~/n; cat ~/n")[1], range(12))
        assert list(map(int, outputs)) == list(range(12))


def test_missing_working_folder_is_not_a_status(sandbox):
    with pytest.raises(AttobarnError, match=r"did not start.*No such file"):
        replace(sandbox, workdir="/job/work/absent").capture("true")


@pytest.mark.parametrize("seed", range(20))
def test_output_is_whole_or_keeps_head_and_tail(seed):
    rng = random.Random(seed)
    data = rng.randbytes(rng.choice([0, 399, 400, 401, 5000]))
    file, size = io.BytesIO(), rng.randint(1, 700)
    output = CappedOutput(file, 400)
    for start in range(0, len(data), size):
        output.write(data[start : start + size])
    output.finish()
    kept = file.getvalue()
    if len(data) <= 400:
        assert kept == data
    else:
        assert (len(kept), kept[:200], kept[-100:]) == (400, data[:200], data[-100:])
        assert b"%d bytes in all" % len(data) in kept


def test_only_paths_that_start_at_job_are_rewritten():
    others = "/home/job/a ./job/b $HOME/job/c ${X}/job/d /jobs ~/job/e"
    assert rewrite(f"/job/a:'/job' {others}", Path("/m")) == f"/m/a:'/m' {others}"


@pytest.mark.parametrize(
    ("targets", "message"),
    [
        (["data"], "absolute"),
        (["/job/../etc"], "absolute"),
        (["/job/a", "/job/a/"], "Two mounts"),
        (["/job/a/b", "/job/a"], "inside"),
        (["/elsewhere"], "Without a container"),
    ],
)
def test_bad_mounts(image, tmp_path, targets, message):
    with pytest.raises(UsageError, match=message):
        Sandbox(image, [Mount(tmp_path, t) for t in targets], engine="none").capture("true")
