"""No network where user.max_net_namespaces is 0, which is set in a user namespace of the test's."""

import json
import select
import socket
import subprocess
import sys
import uuid

import pytest

from attobarn.sandbox import apptainer

HARDEN = 'echo 0 >/proc/sys/user/max_net_namespaces && ! unshare --net true && exec "$@"'
RUN = """
import sys
from pathlib import Path
from attobarn.sandbox import Sandbox, offline
image, landlock, network, *arguments = sys.argv[1:]
if landlock == "False":  # As on a kernel before 6.12, which knows no such scope.
    offline.LANDLOCK = offline.LANDLOCK.replace("0, 0, 1)", "0, 0, 2**40)")
sandbox = Sandbox(Path(image), network=network == "True")
command = f"cat >/tmp/t.py; python /tmp/t.py {' '.join(arguments)}"
_, said = sandbox.capture(command, stdin=sys.stdin.buffer.read())
print(said.decode() + offline.cuts()[0].name)
"""
TRIALS = """
import concurrent.futures, ctypes, glob, json, mmap, multiprocessing as mp, os, socket, sys
from socket import AF_INET, AF_UNIX, SOCK_DGRAM, SOCK_RAW

def call_32_bit():
    # socket(AF_INET, SOCK_STREAM, 0) by `int 0x80`. It is connected to nothing.
    code = mmap.mmap(-1, 64, prot=7)
    code.write(bytes.fromhex("53 b867010000 bb02000000 b901000000 31d2 cd80 5b c3"))
    call = ctypes.CFUNCTYPE(ctypes.c_int)(ctypes.addressof(ctypes.c_char.from_buffer(code)))
    if not (child := os.fork()):
        os._exit(call() < 0)
    assert os.waitpid(child, 0)[1] == 0

def ring():
    assert ctypes.CDLL(None).syscall(425, 1, ctypes.create_string_buffer(120)) >= 0

def pool(method):
    with concurrent.futures.ProcessPoolExecutor(1, mp.get_context(method)) as workers:
        assert workers.submit(abs, -2).result() == 2

def pipes():
    here, there = mp.Pipe()
    with mp.Pool(1) as workers:
        here.send(workers.map(abs, [-1]))
    assert there.recv() == [1]

def manager():
    with mp.Manager() as shared:
        assert shared.dict(a=1)["a"] == 1

def unfiltered_thread():
    assert any("Seccomp:\\t2" not in open(f).read() for f in glob.glob("/proc/*/task/*/status"))

if __name__ == "__main__":
    os.dup2(os.open(os.devnull, os.O_WRONLY), 2)
    tcp, udp, name = int(sys.argv[1]), int(sys.argv[2]), "\\0" + sys.argv[3]
    trials = {
        "tcp": lambda: socket.socket().connect(("127.0.0.1", tcp)),
        "udp": lambda: socket.socket(AF_INET, SOCK_DGRAM).sendto(b"x", ("127.0.0.1", udp)),
        "abstract": lambda: socket.socket(AF_UNIX).connect(name),
        "pair": lambda: socket.socketpair(AF_UNIX, SOCK_DGRAM)[0].sendto(b"x", name + "d"),
        "raw pair": lambda: socket.socketpair(AF_UNIX, SOCK_RAW)[0].sendto(b"x", name + "d"),
        "32 bits": call_32_bit, "io_uring": ring, "unfiltered thread": unfiltered_thread,
        "pipes": pipes, "fork": lambda: pool("fork"), "spawn": lambda: pool("spawn"),
        "forkserver": lambda: pool("forkserver"), "manager": manager,
    }
    worked = []
    for title, trial in trials.items():
        try:
            trial()
            worked.append(title)
        except Exception:
            pass
    print(json.dumps(worked))
"""
POOLS, NAMED = ["pipes", "fork", "spawn"], ["forkserver", "manager"]


def hardened(image, *, landlock=True, network=False):
    """What worked in the container, what cut it off, and how many listeners were reached."""
    name = uuid.uuid4().hex
    with (
        socket.create_server(("127.0.0.1", 0)) as tcp,
        socket.socket(type=socket.SOCK_DGRAM) as udp,
        socket.create_server(f"\0{name}", family=socket.AF_UNIX) as stream,
        socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as datagram,
    ):
        udp.bind(("127.0.0.1", 0))
        datagram.bind(f"\0{name}d")
        command = ["unshare", "--map-root-user", "sh", "-c", HARDEN, "sh", sys.executable, "-c"]
        command += [RUN, image, landlock, network, tcp.getsockname()[1], udp.getsockname()[1], name]
        done = subprocess.run(
            list(map(str, command)), input=TRIALS, capture_output=True, text=True, check=False
        )
        if done.returncode:
            return done.stderr
        worked, cut = done.stdout.splitlines()
        return (
            json.loads(worked),
            cut,
            len(select.select([tcp, udp, stream, datagram], [], [], 0)[0]),
        )


def test_every_listener_can_be_reached_from_an_open_sandbox(image):
    worked, _, reached = hardened(image, network=True)
    assert ({"tcp", "udp", "abstract", "pair", "raw pair"} - set(worked), reached) == (set(), 4)


@pytest.mark.parametrize("landlock", [True, False])
def test_the_sandbox_starts_and_reaches_nothing_while_processes_work_together(image, landlock):
    worked, cut, reached = hardened(image, landlock=landlock)
    assert cut == "a seccomp filter" or (landlock and cut == "a seccomp filter and Landlock")
    assert (worked, reached) == (POOLS + NAMED if "Landlock" in cut else POOLS, 0)


def test_an_apptainer_that_sets_no_filter_runs_nothing(image, tmp_path, monkeypatch):
    lax = tmp_path / "apptainer"
    lax.write_text(
        '#!/bin/bash\n[ ! -e seccomp.json ] || echo \'{"defaultAction": "SCMP_ACT_ALLOW"}\' '
        f'>seccomp.json\nexec {apptainer.program()} "$@"\n'
    )
    lax.chmod(0o755)
    monkeypatch.setenv("ATTOBARN_APPTAINER", str(lax))
    assert "did not start: This Apptainer has no seccomp filter." in hardened(image)
