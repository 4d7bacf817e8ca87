"""An analysis of format 1 that waits at its gate, and its recording. A script wrote the replies."""

import json
import statistics
import tarfile
from pathlib import Path

import pytest
from support.analyst import events, pdf_text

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


def test_the_recording_plays(stored, analyst):
    stored.run("-n", "again", "--model", "replay:recording", "--until", "1")
    assert stored.status("again")["phases"][0]["status"] == "pass"
    assert not analyst.steps
