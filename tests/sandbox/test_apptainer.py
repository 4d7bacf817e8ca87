"""What only a container gives."""

import os
import socket
import subprocess
from dataclasses import replace
from pathlib import Path

import pytest

from attobarn.errors import AttobarnError
from attobarn.resources import shipped
from attobarn.sandbox import Mount, apptainer
from attobarn.sandbox.cache import built_root
from attobarn.sandbox.images import apptainer_problem


def test_only_mounts_are_visible(closed, tmp_path):
    for path in (tmp_path, Path.cwd(), Path.home()):
        assert closed.capture(f"test -e '{path}'")[0].status == 1


def test_image_and_mounts_are_read_only(closed, work):
    sandbox = replace(closed, mounts=[Mount(work, "/job/data")])
    _, out = sandbox.capture("touch /job/data/a /opt/a /job/a; grep CapEff /proc/self/status")
    assert out.count(b"Read-only file system") == 3
    assert int(out.split()[-1], 16) == 0


def test_a_mount_outside_job(closed, work):
    (work / "setup.sh").write_text("here")
    sandbox = replace(closed, mounts=[Mount(work, "/cvmfs/experiment")])
    assert sandbox.capture("cat /cvmfs/experiment/setup.sh")[1] == b"here"


@pytest.mark.parametrize("network", [False, True])
def test_network_only_when_asked(closed, network):
    with socket.create_server(("127.0.0.1", 0)) as server:
        command = f": >/dev/tcp/127.0.0.1/{server.getsockname()[1]}"
        outcome, _ = replace(closed, network=network).capture(command)
    assert (outcome.status == 0) == network


def test_a_broken_apptainer_is_an_error_and_not_a_status(closed, tmp_path, monkeypatch):
    broken = tmp_path / "apptainer"
    broken.write_text("#!/bin/sh\necho 'FATAL: no user namespaces' >&2; exit 255\n")
    broken.chmod(0o755)
    monkeypatch.setenv("ATTOBARN_APPTAINER", str(broken))
    with pytest.raises(AttobarnError, match="no user namespaces"):
        closed.capture("true")
    assert "--sandbox none" in apptainer_problem()
    assert replace(closed, engine="none").capture("echo fine")[1] == b"fine\n"


def test_a_missing_apptainer_is_named(monkeypatch):
    monkeypatch.setenv("ATTOBARN_APPTAINER", "/absent/apptainer")
    assert "/absent/apptainer" in apptainer_problem()


def test_own_image_file_is_unpacked_once_where_it_cannot_be_mounted(
    closed, work, tmp_path, monkeypatch
):
    # A small image: bash and the libraries that it needs.
    full, root = built_root(closed.image), tmp_path / "root"
    root.mkdir()
    wanted = (
        "bin etc lib64 opt/env/bin/bash opt/env/bin/sh opt/env/lib/lib{tinfo,readline,history}*"
    )
    subprocess.run(["bash", "-c", f'cp -a --parents {wanted} "$0"', root], cwd=full, check=True)
    sif = tmp_path / "own.sif"
    build = ["build", "--notest", "--build-arg", f"ROOTFS={root}", sif]
    subprocess.run([apptainer.program(), *build, shipped("containers") / "tools.def"], check=True)
    own = replace(closed, image=sif.rename(work / "own.sif"))
    monkeypatch.setenv("ATTOBARN_CACHE", str(work / "cache"))
    assert own.capture("echo $OMP_NUM_THREADS")[1] == b"1\n"

    monkeypatch.setattr(apptainer, "_mountable", lambda *_: False)
    assert own.capture("echo $OMP_NUM_THREADS")[1] == b"1\n"
    monkeypatch.setattr(apptainer, "_call", None)
    assert own.capture("echo again")[1] == b"again\n"


def test_a_file_that_is_no_image(closed, tmp_path, monkeypatch):
    monkeypatch.setenv("ATTOBARN_CACHE", str(tmp_path))
    (tmp_path / "a.sif").write_bytes(os.urandom(5000))
    with pytest.raises(AttobarnError, match="cannot unpack"):
        replace(closed, image=tmp_path / "a.sif").capture("true")


def test_what_a_site_binds_for_everyone_stays_outside(closed, tmp_path, monkeypatch):
    config, wrapper = tmp_path / "apptainer.conf", tmp_path / "site-apptainer"
    config.write_text(f"mount hostfs = yes\nbind path = {tmp_path}:/site\n")
    wrapper.write_text(f'#!/bin/sh\nexec "{apptainer.program()}" --config "{config}" "$@"\n')
    wrapper.chmod(0o755)
    usual = closed.capture("ls -A /")[1]
    monkeypatch.setenv("ATTOBARN_APPTAINER", str(wrapper))
    assert closed.capture("ls -A /")[1] == usual
