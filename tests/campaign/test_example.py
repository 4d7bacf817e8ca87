"""The shipped example, as a new user runs it."""

import pytest
from support.campaigns import Lab
from support.waiting import wait_for


@pytest.fixture
def lab(tmp_path):
    with Lab(tmp_path, example=True) as lab:
        yield lab


def test_the_example_replays_with_no_key_even_across_a_kill(lab, tmp_path):
    killed = lab.start()
    wait_for(lambda: "Cycle 5" in killed.said())
    killed.kill()
    killed.wait()
    said = lab.do("run")
    assert said.startswith("This is a replay")
    assert "Ended: finished" in said
    facts = lab.json("status")
    assert (facts["results"], facts["failed"]) == (18, 0)
    assert (facts["best"]["key"], facts["best"]["value"]) == ("met290_mt280", 4.646)
    assert facts["best"]["result"]["ranks"] == 2
    assert "(a replay), cycle 7" in (lab.campaign.shared / "JOURNAL.md").read_text()

    lab.do("record", facts["runs"][1]["id"], tmp_path / "again")
    for path in (lab.root / "recording").glob("*.jsonl"):
        assert (tmp_path / "again" / path.name).read_text() == path.read_text()
