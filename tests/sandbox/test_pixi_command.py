import os
import subprocess
import sys

from attobarn.files import write_atomic


def test_the_fetched_pixi_is_run_and_can_call_itself(tmp_path):
    script = '#!/bin/sh\necho "$@" "$PIXI_PROJECT_ROOT"; command -v pixi; exit 7\n'
    write_atomic(program := tmp_path / "pixi/bin/pixi", script, mode=0o755)
    env = {name: value for name, value in os.environ.items() if name != "PIXI_EXE"}
    env |= {"PATH": str(tmp_path), "ATTOBARN_CACHE": str(tmp_path), "PIXI_PROJECT_ROOT": "outer"}
    command = [sys.executable, "-m", "attobarn", "pixi", "run", "all", "--help"]
    done = subprocess.run(command, env=env, capture_output=True, text=True, check=False)
    assert (done.returncode, done.stdout) == (7, f"run all --help \n{program}\n")
