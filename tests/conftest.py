"""What a test can need beyond the project's environment."""

import os
import shutil
from pathlib import Path

import pytest
from support import local_servers
from support.browser import chromium
from support.needs import NO_DATA

from attobarn.sandbox.images import apptainer_problem, build_image

# No test may reach the real INSPIRE. Those that need one name a stand-in on loopback.
os.environ["ATTOBARN_INSPIRE"] = "off"
# As in the images. Beside other tests, OpenBLAS's threads spin while they wait for each other.
os.environ["OPENBLAS_NUM_THREADS"] = "1"

DATA = Path(__file__).resolve().parents[2] / "shared/data"


@pytest.fixture(scope="session")
def containers():
    if problem := apptainer_problem():
        pytest.skip(problem)
    build_image("tools")
    build_image("analysis")


@pytest.fixture(scope="session")
def slurm_installed():
    if not shutil.which("sbatch"):
        pytest.skip("Slurm is not installed. .ci/run lists Debian's packages.")


@pytest.fixture(scope="session")
def model_servers():
    if not local_servers.installed():
        pytest.skip("Run `pixi run servers` first.")


@pytest.fixture(scope="module")
def visit():
    """Open a page in a real browser."""
    if not (program := shutil.which("chromium") or shutil.which("chromium-browser")):
        pytest.skip("Chromium is not on PATH.")
    with chromium(program) as visit:
        yield visit


@pytest.fixture(scope="session")
def open_data():
    """Find a file or a folder of open data. Tests download none."""

    def find(name):
        if not (DATA / name).exists():
            pytest.skip(f"{NO_DATA}: {name}")
        return DATA / name

    return find
