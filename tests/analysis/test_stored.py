"""Analyses of format 1, and a recording. A script wrote their replies."""

import json
import shutil
import statistics
import sys
import tarfile
import tomllib
from pathlib import Path

import pytest
from support.analyst import events, pdf_text

from attobarn.files import tree_hash

STORED = Path(__file__).parents[1] / "fixtures/analysis/format-1.tar.xz"


@pytest.fixture
def stored(user):
    with tarfile.open(STORED) as archive:
        archive.extractall(user.folder, filter="data")
    return user


def test_the_analysis_opens_and_goes_on_to_its_note(stored, analyst):
    before = stored.status()
    assert [phase["status"] for phase in before["phases"]] == ["pass"] * 5 + ["pending"] * 2
    stored.attobarn("report", "-n", "mean")
    assert "What is the mean mass?" in (stored.root / "report.html").read_text()

    stored.attobarn("approve", "-n", "mean", "--by", "A later reader")
    stored.resume()
    assert {step.partition("-")[0] for step in analyst.steps} == {"4c", "5"}
    after = stored.status()
    mean = json.loads(Path(after["results"]).read_text())["mean"]["value"]
    assert mean == pytest.approx(statistics.fmean(m for _, _, m in events()))
    assert "A later reader" in pdf_text(after["note"])


@pytest.fixture
def released(user):
    """Folders that 0cf29cd made, with its Snakefile and its toolkit. One is killed in phase 3."""

    def unpack(name):
        with tarfile.open(STORED.with_name("0cf29cd.tar.xz")) as archive:
            archive.extractall(user.folder.parent / "released", filter="data")
        shutil.copytree(
            user.folder.parent / "released" / name, user.folder, symlinks=True, dirs_exist_ok=True
        )
        return user.root

    return unpack


def by_its_own_toolkit(user, *arguments):
    env = user.env | {"PYTHONPATH": str(user.root / "toolkit")}
    return user.call(
        sys.executable, "-m", "attobarn", "analysis", *arguments, cwd=user.root, env=env
    )


def test_a_step_that_was_killed_goes_on_and_the_folders_toolkit_follows(released, user, analyst):
    root = released("halfway")
    manifest = root / "pixi.toml"
    manifest.write_text(manifest.read_text() + 'my-executor = "*"\n')
    user.resume("--until", "3")
    assert analyst.asked[0] == ("3-1-executor", 1)
    assert "thinking" not in json.dumps(analyst.bodies["3-1-executor"]["messages"][2])
    assert {"pillow", "my-executor"} <= tomllib.loads(manifest.read_text())[
        "pypi-dependencies"
    ].keys()
    assert not (root / "toolkit/attobarn/analysis/step.py").exists()

    by_its_own_toolkit(user, "all", "--until", "phase4a")
    assert "agents had the network" in pdf_text(user.status()["note"])


def test_a_finished_analysis_is_read_as_it_is_and_gives_its_note_again(released, user, analyst):
    root = released("finished")
    before, results = tree_hash(root), (root / "results/results.json").read_text()
    assert user.status()["state"] == "done"
    user.attobarn("approve", "-n", "mean", status=2)
    assert tree_hash(root) == before

    told = ["agents had the network", "by The convener", "The code changed after unblinding"]
    told += ["120 < m < 130", "A tenth of the events"]
    assert all(words in pdf_text(user.status()["note"]) for words in told)
    shutil.rmtree(root / "results")
    user.resume()
    assert [words for words in told if words not in pdf_text(user.status()["note"])] == []
    assert ((root / "results/results.json").read_text(), analyst.asked) == (results, [])


def test_the_recording_plays(stored, analyst):
    stored.run("-n", "again", "--model", "replay:recording", "--until", "1")
    assert stored.status("again")["phases"][0]["status"] == "pass"
    assert not analyst.steps
