"""Verifying what an older attobarn made. Views and runs of code are simulated."""

import json
import shutil
import tarfile

import pytest
from support.folders import STORED

from attobarn.analysis import verify as verifying
from attobarn.analysis.blinding import gate, inputs
from attobarn.analysis.state.folder import Analysis
from attobarn.analysis.state.records import Views
from attobarn.files import save


@pytest.fixture
def verified(tmp_path, monkeypatch):
    """Code gives another value in each phase of `differing`, unless it has the stored views."""
    with tarfile.open(STORED) as archive:
        wanted = (m for m in archive if m.name.startswith("finished") and "toolkit" not in m.name)
        archive.extractall(tmp_path, wanted, filter="data")
    analysis = Analysis(tmp_path / "finished/analyses/mean")
    records = {view: analysis.views(view) for view in ("blinded", "partial", "full")}

    def run(differing, *, notices=("Rows near an edge are withheld.",), stored=False):
        def build_view(fresh, view):
            record = Views.model_validate(records[view].model_dump())
            record.declaration = gate.inputs_hash(fresh)
            record.samples["data"].report.notices = list(notices)
            (fresh.root / "views" / view).mkdir(parents=True)
            save(fresh.root / f"views/{view}.json", record)

        def run_code(fresh, phase, _code, files, _merged):
            inputs.require_fresh(fresh, phase)
            round_ = analysis.passed(phase)
            shutil.copytree(round_.files_of(round_.computed), files)
            if phase.id in differing and not (fresh.root / "views/blinded").is_symlink():
                results = json.loads((files / "results.json").read_text())
                next(iter(results.values()))["value"] += 1
                (files / "results.json").write_text(json.dumps(results))
            return round_.computed

        if not stored:
            shutil.rmtree(analysis.root / "views")
        monkeypatch.setattr(verifying, "build_image", lambda *_: None)
        monkeypatch.setattr(verifying, "merged_for", lambda *_: None)
        monkeypatch.setattr(verifying, "build_view", build_view)
        monkeypatch.setattr(verifying, "run_code", run_code)
        return verifying.verify(analysis, 1e-6, print)

    return run


def test_stored_views_that_cannot_be_built_again_are_taken_and_named(verified):
    found = verified({"3", "4b", "4c"}, stored=True)
    assert (found.agrees, len(found.comparisons)) == (True, 7)
    assert "The partial view was taken as an older attobarn stored it" in str(found)


def test_without_them_the_phases_that_differ_are_named(verified):
    found = verified({"3", "4b"})
    assert found.agrees
    assert [line[:24] for line in found.limits] == [
        "Phase 3 is not verified.",
        "Phase 4b is not verified",
    ]
    assert "Verified but for that" in str(found)


def test_the_published_results_are_never_excused(verified):
    found = verified({"3", "4c"})
    assert not found.agrees
    assert found.comparisons["results/"].differences


def test_nothing_is_excused_where_the_views_are_built_as_before(verified):
    found = verified({"3"}, notices=())
    assert (found.agrees, found.limits) == (False, [])
