"""Running the lifecycle's analysis again from its raw data, and comparing runs."""

import json
import math

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from attobarn.analysis.state.comparison import compare, values_of
from attobarn.analysis.state.folder import Analysis
from attobarn.analysis.verify import verify
from attobarn.errors import UsageError
from attobarn.files import tree_hash

pytestmark = pytest.mark.xdist_group("lifecycle")


def test_an_untouched_analysis_is_verified_with_no_model_and_no_change(stage, user, analyst):
    stage("done")
    # Neither a stored view nor a stored run may stand in for the raw data.
    for path in user.root.glob("views/*/data/*"):
        path.write_text("run,event,m\n")
    before = tree_hash(user.root)
    said = user.attobarn("verify", "-n", "mean")
    assert said.count("numbers agree, exactly") == 7
    assert said.endswith("Verified, at a tolerance of 1e-06.\n")
    assert (tree_hash(user.root), analyst.asked) == (before, [])


def test_an_edited_result_and_a_changed_hidden_event_are_named(stage, user):
    stage("done")
    path = user.root / "results/results.json"
    results = json.loads(path.read_text())
    results["recovered"]["value"] *= 1 + 3e-6
    path.write_text(json.dumps(results))
    user.data.write_text(user.data.read_text() + "1,1,125\n")
    said = user.attobarn("verify", "-n", "mean", "--json", status=1)
    found = json.loads(said[said.index("{") :])
    assert found["changes"] == ["The data file data/events.csv has changed."]
    differing = {
        run: {each["name"]: (each["before"], each["after"]) for each in comparison["differences"]}
        for run, comparison in found["comparisons"].items()
    }
    assert differing["Phase 4a"] == {}
    assert differing["Phase 4c"]["results.events.value"] == (400, 401)
    assert differing["results/"].keys() - differing["Phase 4c"].keys() == {
        "results.recovered.value"
    }


def test_code_that_no_longer_runs_and_an_analysis_with_no_phase(stage, user):
    stage("gate")
    (user.root / "phase1_strategy/rounds/1/code/run.sh").write_text("echo Broken; exit 3")
    said = str(verify(Analysis(user.root), 1e-6, print))
    for words in ("has changed since its review", "status 3:\nBroken", "NOT verified"):
        assert words in said
    (user.root / "phase1_strategy/rounds/1/verdict.json").unlink()
    with pytest.raises(UsageError, match="No phase has passed"):
        verify(Analysis(user.root), 1e-6, print)


def test_a_likelihoods_numbers_count_unless_its_file_lies_outside(tmp_path):
    folder = tmp_path / "out"
    folder.mkdir()
    for path in (folder / "in.json", tmp_path / "out.json"):
        path.write_text(json.dumps({"data": [3, math.nan]}))
    files = {"inner": "in.json", "outer": "../out.json"}
    records = {name: {"file": file, "data": "observed"} for name, file in files.items()}
    (folder / "likelihoods.json").write_text(json.dumps(records))
    values = {name: v for name, v in values_of(folder).items() if "workspace" in name}
    stem = "likelihoods.inner.workspace.data"
    assert values == {f"{stem}[0]": 3, f"{stem}[1]": "nan"}


@settings(derandomize=True, deadline=None, database=None)
@given(st.floats(1e-200, 1e200), st.sampled_from([1, -1]))
def test_the_tolerance_is_relative(size, sign):
    before = dict.fromkeys(["near", "far", "flipped", "gone", "text"], sign * size)
    factors = {"near": 1 + 9e-7, "far": 1 - 11e-7, "flipped": -1, "new": 0}
    after = {name: sign * size * factor for name, factor in factors.items()} | {"text": "1"}
    found = compare(before, after)
    assert [each.name for each in found.differences] == ["far", "flipped", "gone", "text", "new"]
    assert found.largest == pytest.approx(9e-7, rel=1e-3)
