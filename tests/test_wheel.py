"""The package, installed with none of the tests' packages, and used outside the checkout."""

import json
import shutil
import subprocess
from pathlib import Path

import pytest
from support.analyst import (
    BIBTEX,
    CODE,
    FIGURE,
    KEY,
    Analyst,
    User,
    events,
    pdf_text,
    sections,
    submit,
    write,
)
from support.model_server import ModelServer, say
from support.needs import exhaustive

from attobarn.sandbox import apptainer

PROJECT = Path(__file__).resolve().parents[1]
OF_THE_CHECKOUT = ("PYTHONPATH", "CONDA_PREFIX", "LITELLM_LOCAL_MODEL_COST_MAP")
NOTE = (
    "---\ntitle: A mean mass\nabstract: |\n  We measure {{ mean }} in {{ events }} events.\n---\n\n"
    + sections(["Method", "Results", "Limitations"])
    + FIGURE
)

pytestmark = pytest.mark.xdist_group("wheel")


def uv(folder, *arguments):
    command = ["uv", "--quiet", "--native-tls", "--no-python-downloads", *arguments]
    subprocess.run(command, cwd=folder, check=True)


def install(folder, source):
    uv(folder, "venv", "--python", shutil.which("python"), "venv")
    uv(folder, "pip", "install", "--python", "venv", source)
    return folder / "venv/bin/attobarn"


@pytest.fixture(scope="module")
def wheel(tmp_path_factory):
    """The program, as the wheel installs it."""
    folder = tmp_path_factory.mktemp("wheel")
    uv(folder, "build", PROJECT, "--out-dir", folder)
    return install(folder, *folder.glob("*.whl"))


@pytest.fixture
def from_git(tmp_path_factory):
    """The program, as a git URL installs it. The repository is gone afterwards."""
    folder = tmp_path_factory.mktemp("git")
    repository = folder / "attobarn.git"
    subprocess.run(["git", "init", "-q", "--bare", repository], check=True)
    git = ["git", "--git-dir", repository, "--work-tree", PROJECT]
    git += ["-c", "user.name=Test", "-c", "user.email=test@example.org"]
    for words in (["add", "--all"], ["commit", "-q", "--no-gpg-sign", "-m", "As it stands"]):
        subprocess.run([*git, *words], cwd=PROJECT, check=True)
    program = install(folder, f"git+{repository.as_uri()}")
    shutil.rmtree(repository)
    return program


def caller(program, user, **variables):
    env = {name: value for name, value in user.env.items() if name not in OF_THE_CHECKOUT}
    env |= {"PATH": "/usr/bin:/bin", "PYTHONDONTWRITEBYTECODE": ""} | variables
    env["XDG_STATE_HOME"] = str(user.folder / "state")
    return lambda *words, **options: user.call(program, *words, env=env, **options)


@pytest.mark.parametrize("installed", ["wheel", exhaustive("from_git")])
def test_a_question_becomes_a_note(containers, installed, request, tmp_path):
    files = {"code/main.py": CODE, "references.bib": BIBTEX, "ANALYSIS_NOTE.md": NOTE}
    analyst = Analyst({"1-1-executor": [[*(write(*item) for item in files.items()), submit()]]})
    with ModelServer(analyst, KEY) as server:
        user = User(tmp_path, server.url)
        program = request.getfixturevalue(installed)
        attobarn = caller(program, user, ATTOBARN_APPTAINER=str(apptainer.program()))
        attobarn("analysis", *user.start_arguments("-t", "study", *user.settings("resamples: 2")))
    visible = sum(not 120 < m < 130 for *_, m in events())
    assert f"in {visible} events" in pdf_text(user.root / "results/ANALYSIS_NOTE.pdf")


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
