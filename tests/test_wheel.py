"""The wheel, installed with none of the tests' packages, and used outside the checkout."""

import json
import shutil
import subprocess
from pathlib import Path

import pytest
from support.analyst import KEY, Analyst, User
from support.model_server import ModelServer, say

from attobarn.sandbox import apptainer

PROJECT = Path(__file__).resolve().parents[1]

pytestmark = pytest.mark.xdist_group("wheel")


@pytest.fixture(scope="module")
def wheel(tmp_path_factory):
    """The program, as the wheel installs it."""
    folder = tmp_path_factory.mktemp("wheel")

    def uv(*arguments):
        subprocess.run(
            ["uv", "--quiet", "--native-tls", "--no-python-downloads", *arguments],
            cwd=folder,
            check=True,
        )

    uv("build", PROJECT, "--out-dir", folder)
    uv("venv", "--python", shutil.which("python"), "venv")
    uv("pip", "install", "--python", "venv", *folder.glob("*.whl"))
    return folder / "venv/bin/attobarn"


def caller(wheel, user, **variables):
    env = user.env | {"PATH": "/usr/bin:/bin", "PYTHONDONTWRITEBYTECODE": ""} | variables
    env["XDG_STATE_HOME"] = str(user.folder / "state")
    return lambda *words, **options: user.call(wheel, *words, env=env, **options)


def test_an_analysis_passes_its_first_phase(containers, wheel, tmp_path):
    with ModelServer(Analyst(), KEY) as server:
        user = User(tmp_path, server.url)
        attobarn = caller(wheel, user, ATTOBARN_APPTAINER=str(apptainer.program()))
        attobarn("analysis", *user.start_arguments("--until", "1"))
    assert user.status()["phases"][0]["status"] == "pass"


def test_the_agent_the_index_and_a_campaign(wheel, tmp_path):
    with ModelServer(lambda body: say("It converged."), KEY) as server:
        attobarn = caller(wheel, User(tmp_path, server.url))
        assert "It converged." in attobarn("run", "--model", "openai:test", "Did it?")

    (tmp_path / "data/alphas.f").write_text("      SUBROUTINE ALPHAS(Q)\n      END\n")
    attobarn("index", "--local", "add", "data", "--name", "pdf", "--version", "1")
    (found,) = json.loads(attobarn("index", "--local", "query", "find_symbol", "alphas"))
    assert found["kind"] == "subroutine"
    assert "pythia8" in attobarn("index", "catalog")

    attobarn("campaign", "init", "--example", "cuts")
    assert "Ready for local" in attobarn("campaign", "check", "--dir", "cuts")


def test_it_holds_every_file_that_is_not_code(wheel):
    (package,) = wheel.parents[1].glob("lib/*/site-packages/attobarn")
    places = {"src/attobarn": package, "scripts/pixi": package / "shipped/scripts/pixi"}
    places |= {
        n: package / "shipped" / n for n in ("workflow", "containers", "profiles", "examples")
    }
    for source, target in places.items():
        assert target.exists()
        for path in (PROJECT / source).rglob("*"):
            if "__pycache__" not in path.parts:
                assert (target / path.relative_to(PROJECT / source)).exists()
