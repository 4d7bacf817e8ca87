"""HTCondor's real client and Snakemake's plugin, with a stand-in for the pool's daemons.

`python -m support.htcondor` installs them in the cache. conda-forge has no daemons, so a job is
made by the real `condor_submit -dry-run`, and is then started here as its ClassAd says.
"""

import os
import re
import shlex
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from types import SimpleNamespace

from attobarn.resources import cache_folder
from attobarn.sandbox.programs import call, find_pixi, pixi_environment, pixi_project

FOLDER = cache_folder() / "test-htcondor"
SUBMIT = FOLDER / ".pixi/envs/default/bin/condor_submit"
PLUGIN = FOLDER / "plugin"
PACKAGES = ("snakemake-executor-plugin-htcondor==0.3.0", "htcondor==24.12.24")
MANIFEST = """[workspace]
channels = ["conda-forge"]
platforms = ["linux-64"]

[dependencies]
htcondor-utils = "==25.7.2"
"""
EVENT = "{code} ({job:03}.000.000) {time} {text}\n...\n"
ENDED = """Job terminated.
\t(1) Normal termination (return value {})
\t\tUsr 0 00:00:00, Sys 0 00:00:00  -  Run Remote Usage
\t\tUsr 0 00:00:00, Sys 0 00:00:00  -  Run Local Usage
\t\tUsr 0 00:00:00, Sys 0 00:00:00  -  Total Remote Usage
\t\tUsr 0 00:00:00, Sys 0 00:00:00  -  Total Local Usage"""


def install():
    if not (SUBMIT.exists() and PLUGIN.exists()):
        project, env = pixi_project(FOLDER, MANIFEST), pixi_environment()
        call("Installing condor_submit", [find_pixi(), "install", *project], env)
        uv = ["uv", "pip", "install", "--python", sys.executable, "--no-deps", "--target", PLUGIN]
        call("Installing the plugin", [*uv, *PACKAGES], env)


class Schedd:
    """Keeps each job's ClassAd in $POOL. While the file `idle` is there, it starts none."""

    def submit(self, description):
        pool = Path(os.environ["POOL"])
        job = len(list(pool.glob("*.ad"))) + 1
        made = pool / f"{job}.ad"
        text = str(description).encode()
        subprocess.run([SUBMIT, "-dry-run", made, "-"], input=text, check=True)
        ad = dict(re.findall(r'(?m)^(\w+)="(.*)"$', made.read_text()))

        def log(code, text):
            with Path(ad["UserLog"]).open("a") as file:
                file.write(EVENT.format(code=code, job=job, time=time.strftime("%F %T"), text=text))

        log("000", "Job submitted from host: <127.0.0.1:0>")
        if not (pool / "idle").exists():
            env = dict(pair.split("=", 1) for pair in shlex.split(ad["Environment"]))
            with tempfile.TemporaryDirectory() as scratch, Path(ad["Err"]).open("w") as errors:
                done = subprocess.run([ad["Cmd"]], env=env, cwd=scratch, stderr=errors, check=False)
            log("005", ENDED.format(done.returncode))
        return SimpleNamespace(cluster=lambda: job)


def stand_in():
    import htcondor2

    htcondor2.Schedd, htcondor2.Submit.issue_credentials = Schedd, lambda _: None


if __name__ == "__main__":
    install()
