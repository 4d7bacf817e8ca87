"""Steps through the real plugin and the real `condor_submit -dry-run`. No pool takes part."""

import os
import subprocess
from pathlib import Path

import pytest
from support import htcondor
from support.analyst import KEY, usual_calls
from support.waiting import wait_for

HOOK = "https://hooks.example/secret-path-0123456789"


@pytest.fixture
def pool(user, tmp_path):
    if not (htcondor.SUBMIT.exists() and htcondor.PLUGIN.exists()):
        pytest.skip("Run `python -m support.htcondor` in tests/ first.")
    (pool := tmp_path / "pool").mkdir()
    (pool / "sitecustomize.py").write_text(
        "import os, sys\n"
        "if 'POOL' in os.environ and 'snakemake' in ' '.join(sys.orig_argv):\n"
        "    import support.htcondor; support.htcondor.stand_in()\n"
    )
    (pool / "condor_rm").write_text('#!/bin/sh\necho "$@" >>"$POOL/removed"\n')
    (pool / "condor_rm").chmod(0o755)
    paths = [pool, htcondor.PLUGIN, Path(htcondor.__file__).parents[1]]
    user.variables |= {
        "POOL": str(pool),
        "PATH": f"{pool}:{os.environ['PATH']}",
        "PYTHONPATH": ":".join(map(str, paths + os.environ.get("PYTHONPATH", "").split())),
        "CONDOR_CONFIG": os.devnull,
        "ATTOBARN_WEBHOOK_URL": HOOK,
        "MY_TOKEN": "another-secret",
    }
    return pool


def test_jobs_run_as_their_ads_say_hold_no_secret_and_can_be_cancelled(user, analyst, pool):
    def stop_at_the_next_job():
        (pool / "idle").touch()
        return usual_calls("1-1-executor")

    analyst.script = {"1-1-executor": [stop_at_the_next_job]}
    arguments = user.start_arguments("--until", "1", "--profile", "htcondor")
    with user.launch(*arguments, stderr=subprocess.PIPE, text=True) as run:
        try:
            wait_for(lambda: (pool / "3.ad").exists() or run.poll() is not None, 120)
            assert run.poll() is None, run.stderr.read()
            jobs = wait_for(lambda: [j for j in user.status()["jobs"] if j["id"] == "3"])
            assert [(j["step"], j["state"]) for j in jobs] == [
                ("compute phase1_strategy 1", "SUBMITTED")
            ]
        finally:
            run.kill()
    assert "htcondor job 3" in user.attobarn("cancel", "-n", "mean")
    assert "3" in (pool / "removed").read_text().split()
    assert ("1-1-executor", 0) in analyst.asked

    ad = (pool / "2.ad").read_text()
    assert all(line in ad for line in ("RequestMemory=4000", "MaxRuntime=21600", "ATTOBARN_KEYS="))
    kept = [path for path in (*pool.iterdir(), *user.root.rglob("*")) if path.is_file()]
    for secret in (KEY, HOOK, "another-secret"):
        assert not [path for path in kept if secret.encode() in path.read_bytes()]
