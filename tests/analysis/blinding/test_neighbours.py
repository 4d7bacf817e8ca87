"""Analyses side by side, on the same observed files. The workflow is simulated."""

import shutil

import pytest
from support.analyst import BLIND
from support.folders import snapshot

from attobarn import api
from attobarn.analysis.operations import readiness
from attobarn.analysis.state import history
from attobarn.analysis.state.folder import Analysis
from attobarn.analysis.steps import launch
from attobarn.analysis.writing.account import provenance
from attobarn.errors import UsageError

NARROW = "124 < m < 126"


@pytest.fixture
def start(office, monkeypatch):
    """Begins an analysis on a copy of the data. A study stops as its agent begins."""

    def start(name, blind=BLIND, kind="measurement", call=api.run_analysis, sample=(), **more):
        if not (file := office.folder / f"{name}.csv").exists():
            shutil.copy(office.folder / "data/a.csv", file)
        data = {"kind": "data", "files": [str(file)], "blind": blind, **dict(sample)}
        given = {"model": "openai:test", "until": "1", "image": str(office.folder / "image.sif")}
        base = office.root.parent
        call("Why?", name=name, type=kind, base_dir=base, samples={name: data}, **given | more)
        return Analysis(base / name)

    def execute(round_):
        return round_.phase.task == "study" or office.copy_phase(round_)

    monkeypatch.setenv("OPENAI_API_KEY", "none")
    monkeypatch.setenv("OPENAI_BASE_URL", "http://127.0.0.1:9")
    monkeypatch.setattr(readiness, "try_models", lambda *_: [])
    monkeypatch.setitem(launch.ROUND_STEPS, "execute", execute)
    return start


def said(analysis):
    return " ".join(text for text in provenance._breaches(analysis) if "same observed" in text)


def opens(analysis, view):
    computed = analysis.passed(analysis.phases[0]).computed
    history.append(analysis, history.DataSeen(view=view, computed=computed))


def test_a_study_may_not_open_what_a_blind_neighbour_hides(office, start):
    first = start("first")
    before = snapshot(first.root.parent)
    for blind in (NARROW, "none"):
        for call in (api.run_analysis, api.preview_analysis):
            with pytest.raises(UsageError, match=f"first.*still blind.*Add --blind '{BLIND}'"):
                start("peak", blind, "study", call)
    with pytest.raises(UsageError, match="Give them with --data"):
        start("peak", None, "study", sample={"kind": "aux"})
    assert snapshot(first.root.parent) == before

    office.replace("other.csv", "run,event,m\n2,2,102\n")
    harmless = start("other", "none", "study"), start("same", BLIND.replace(" ", ""), "study")
    assert not any(map(said, (first, *harmless)))

    peak = start("peak", "none", "study", sample={"trust_blind": True})
    assert "measurement “first”, on the same observed files, was still blind" in said(peak)
    shutil.rmtree(peak.root)
    round_ = first.passed(first.phases[0])
    assert "study “peak”" in " ".join(provenance.notices(round_))
    assert "Its rule: This sample is not blinded" in " ".join(provenance._blinding(round_))


def test_so_it_is_with_a_neighbour_that_has_not_begun(start, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(api, "drive", lambda *_, **__: None)
        queued = start("queued")
    with pytest.raises(UsageError, match="still blind"):
        start("peak", "none", "study")
    peak = start("peak", "none", "study", sample={"trust_blind": True})
    assert "“queued”" in said(peak) and "“peak”" in said(queued)


def test_a_study_is_free_once_its_neighbour_has_unblinded_and_never_refused_afterwards(start):
    opens(first := start("first"), "full")
    assert not said(peak := start("peak", "none", "study")) and not said(first)
    assert "study “peak”" in said(start("second"))
    start("peak", "none", "study")
    assert "“second”" in said(peak)


def test_a_second_attempt_tells_of_a_first_with_another_region(start):
    first, second = start("first", NARROW), start("second", [BLIND, NARROW])
    assert "“first”, on the same observed files, had another blinding rule" in said(second)
    assert "“second”, on the same observed files, was still blind" in said(first)


def test_attempts_with_one_rule_need_no_word_until_one_sees_more(start):
    first, second = start("first"), start("second")
    assert not said(first) and not said(second)
    opens(first, "partial")
    start("first", until="2")
    assert "had opened a tenth" in said(second) and not said(first)
    opens(first, "full")
    start("second", until="2")
    assert "had unblinded" in said(second) and "tenth" not in said(second)


def test_a_replay_and_a_damaged_folder_are_no_neighbours(office, start):
    replay = start("replay", model=f"replay:{office.folder}/A")
    for journal in replay.journals():  # The simulated phases bring those of a live model.
        journal.unlink()
    (start("damaged").root / "analysis.yaml").write_text("{")
    assert not said(start("peak", "none", "study")) and not said(replay)
