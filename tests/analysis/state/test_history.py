"""The history of facts, and what the note makes of it. No container is needed."""

import random
import tarfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from attobarn.analysis.blinding import gate, regression, views
from attobarn.analysis.blinding.mounts import record_settings
from attobarn.analysis.operations import supply
from attobarn.analysis.report import write_report
from attobarn.analysis.scheduling.status import status_of
from attobarn.analysis.state import history, migration
from attobarn.analysis.state.config import make_config, write_config
from attobarn.analysis.state.folder import CONFIG, Analysis, Round
from attobarn.analysis.state.records import Computed
from attobarn.analysis.writing.account import disclosures, provenance
from attobarn.analysis.writing.account.wording import Names
from attobarn.files import tree_hash

STORED = Path(__file__).parents[2] / "fixtures/analysis/format-1.tar.xz"
TICKET = """{"format": 1, "date": "2026-12-01 10:00 UTC", "raised_in": "4b", "origin": "3",
"round": 1, "summary": "A cut is wrong.", "seen": "partial", "set_aside": "set_aside/then",
"findings": [{"grade": "A", "target": "analysis", "problem": "The cut.", "evidence": "main.py",
"remedy": "Mend it.", "id": "4b:physics-1.1"}], "settled": %s}"""
APPROVAL = """{"format": 1, "person": "%s", "date": "2026-12-01 09:00 UTC", "in_advance": false,
"hashes": {"code": "c0de"}}"""


def configured(root, **settings):
    write_config(root / CONFIG, make_config({"name": "a", "type": "search", **settings}))
    return Analysis(root)


def edited(analysis, **settings):
    return configured(analysis.root, **analysis.config.model_dump() | settings)


def put(root, files):
    for name, text in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(text)


def notices(analysis):
    return provenance.notices(analysis.passed(analysis.phase("4b")))


@pytest.fixture
def old(tmp_path):
    """An analysis of format 1, at its gate."""
    with tarfile.open(STORED) as archive:
        archive.extractall(tmp_path, filter="data")
    return Analysis(tmp_path / "analyses/mean")


@pytest.fixture
def at_gate(old, monkeypatch):
    monkeypatch.setattr(gate, "_hashes", lambda *_: {"code": "c0de"})
    migration.migrate(old)
    return Analysis(old.root)


def test_steps_that_race_or_are_rerun_record_a_fact_once(tmp_path):
    analysis = configured(tmp_path, network=True)
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(record_settings, [analysis] * 32))
    assert [fact.setting for fact in history.read(analysis, history.SandboxOpened)] == ["network"]


def test_changed_settings_are_kept_in_order_and_without_the_secret(tmp_path):
    analysis = configured(tmp_path)
    one = analysis.config
    two = one.model_copy(update={"max_cost": 5.0, "secret": "hush-hush"})
    for before, after in ((one, one), (one, two), (one, two), (two, one), (one, two)):
        history.settings_changed(analysis, before, after)
    costs = [fact.changes["max_cost"] for fact in history.read(analysis, history.SettingsChanged)]
    assert costs == [(None, 5), (5, None), (None, 5)]
    assert not [path for path in tmp_path.glob("history/*") if "hush" in path.read_text()]


def test_a_rule_edited_in_mid_run_is_stated_with_the_one_before_it(at_gate):
    def declare(blind):
        return edited(at_gate, samples={"data": sample.model_dump() | {"blind": blind}})

    sample = at_gate.config.samples["data"]
    (first,) = history.read(at_gate, history.ViewBuilt)
    as_it_was, before = provenance.blinding_rules(at_gate)["data"], notices(at_gate)
    assert sample.blind in as_it_was

    # An edit counts once a view has been built under it, and a rebuild alone changes nothing.
    views.record_view(at_gate, "blinded")
    analysis = declare("none")
    assert (provenance.blinding_rules(analysis)["data"], notices(analysis)) == (as_it_was, before)
    views.record_view(analysis, "blinded")
    views.record_view(analysis := declare(sample.blind), "blinded")
    _, second, third = history.read(analysis, history.ViewBuilt)
    assert provenance.blinding_rules(analysis)["data"] == (
        f"The rule changed. From {first.date}: {as_it_was} From {second.date}: This sample is not "
        f"blinded: every event is visible from the start. From {third.date}: {as_it_was}"
    )
    (new,) = set(notices(analysis)) - set(before)
    assert new.startswith(
        "The blinding rule of the sample data changed, and for a time it had none"
    )


def test_a_draft_says_which_data_it_saw_and_the_rule_names_every_scaled_column(at_gate):
    assert notices(at_gate)[0].startswith("This draft was made with a random tenth")
    before = provenance.notices(at_gate.passed(at_gate.phase("4a")))
    assert before[0] == "This draft was made with blinded data."
    sample = at_gate.config.samples["data"].model_dump() | {
        "blind": {"scale": ["pt"], "within": 0.02}
    }
    scaled = edited(at_gate, samples={"data": sample})
    assert notices(scaled) == notices(at_gate), "an edit alone changes no view"
    tied = {"data": ["M"]}
    history.append(scaled, history.ViewBuilt(view="blinded", samples={"data": sample}, tied=tied))
    assert notices(edited(scaled, samples={}))[0].endswith("carry the secret factor.")
    assert provenance.blinding_rules(scaled)["data"].endswith("dimension demands: M.")
    assert "".join(provenance._blinding(scaled.passed(scaled.phase("4a")))).count("are tied") == 1


def test_an_edit_of_a_regions_script_is_a_change_of_rule(tmp_path):
    sample = {"kind": "data", "files": ["a.csv"], "blind": "region.py:hide"}
    analysis = configured(tmp_path, samples={"data": sample})
    for text in ("low = 120", "low = 120", "low = 124"):
        put(tmp_path, {"region.py": text})
        views.record_view(analysis, "blinded")
    assert provenance.blinding_rules(analysis)["data"].count("by a script with SHA-256") == 2


def test_the_note_tells_of_settings_that_have_changed_back(at_gate):
    before = notices(at_gate)
    opened = edited(at_gate, simulated=True, network=True, sandbox="none")
    assert notices(opened) == before
    record_settings(opened, with_data=False)
    assert set(notices(edited(at_gate))) == {
        *before,
        "All data in this note are simulated.",
        "Blinding was not enforced: commands ran with no container.",
    }


@pytest.mark.thorough
def test_the_gate_is_open_exactly_when_the_last_approval_stands(at_gate):
    phase, draw, standing = at_gate.phase("4b"), random.Random(1), None
    for _ in range(30):
        if draw.random() < 0.5:
            standing = gate.approve(at_gate, phase, draw.choice("AB"))
        else:
            standing = gate.void(at_gate, phase)
        assert gate.approval_of(at_gate, phase) == standing
        assert gate.waiting_at(at_gate) == (None if standing else phase)


def test_supplied_code_is_recorded_with_all_that_it_undoes(at_gate, tmp_path):
    approval = gate.approve(at_gate, at_gate.phase("4b"), "The convener")
    put(tmp_path, {"cuts.py": "", "fit.py": ""})
    for person, file in (("Ann", "cuts.py"), ("Bo", "fit.py")):
        round_ = Round(at_gate, at_gate.phase("3"), 2)
        supply.supply(supply.Offer(round_, {f"code/{file}": tmp_path / file}), person)
    given = history.read(at_gate, history.FilesSupplied)
    assert [(fact.phase, fact.round, fact.person, fact.files) for fact in given] == [
        ("3", 2, "Ann", ["code/cuts.py"]),
        ("3", 2, "Bo", ["code/fit.py"]),
    ]
    assert history.read(at_gate, history.SetAside) == []
    (reopened,) = history.read(at_gate, history.Reopened)
    assert (reopened.first, reopened.unblinded) == ("3", False)
    (void,) = history.read(at_gate, history.Voided)
    assert void.approval == approval.number
    assert history.seen(at_gate, "partial")


def test_an_old_folder_tells_the_same_before_and_after_its_migration(old, tmp_path, monkeypatch):
    monkeypatch.setattr(provenance, "checksums", lambda _: {})  # It is stored with no views.
    put(
        old.root,
        {
            "caveats/network.txt": "Blinding was not enforced: agents had the network.\n",
            "caveats/redone-3.txt": "The phases from 3 on were done again after unblinding.\n",
            "caveats/own.txt": "The magnet was off.\n",
            "caveats/replay.json": '{"format": 1, "written_by": "A script", "date": "today"}',
            "regressions/phase3/001.json": TICKET % "true",
            "set_aside/then/phase4b_inference_partial/approval.json": APPROVAL % "Ann",
            "phase4b_inference_partial/approval.void.json": APPROVAL % "Bo",
            "phase4b_inference_partial/approval.json": APPROVAL % "Cy",
            "set_aside/then/phase4a_inference_expected/supplied/2/supplied.json": (
                '{"format": 1, "person": "Di", "date": "once", "files": ["code"]}'
            ),
        },
    )
    round_ = old.passed(old.phase("4b"))

    def told():
        write_report(old, tmp_path / "report.html")
        assert "the approval by Bo" in (tmp_path / "report.html").read_text()
        assert gate.approval_of(old, round_.phase).person == "Cy"
        rules = provenance.blinding_rules(old)
        return notices(old), list(disclosures.appendix(round_, Names())), rules, status_of(old)

    untouched, before = tree_hash(old.root), told()
    assert tree_hash(old.root) == untouched
    assert set(before[0]) >= {
        *(path.read_text().strip() for path in old.root.glob("caveats/*.txt")),
        "A finding sent the analysis back to phase 3 after a tenth of the data had been seen.",
    }
    assert any(line.startswith("This is a replay") for line in before[0])
    assert any("Di supplied code for round 2 of phase 4a" in line for line in before[1])

    migration.migrate(old)
    assert told() == before
    assert Analysis(old.root).config.format == 2
    assert not [path for left in ("caveats", *migration.REPLACED) for path in old.root.glob(left)]
    migrated = tree_hash(old.root)
    migration.migrate(old)
    assert tree_hash(old.root) == migrated


def test_an_old_ticket_that_a_crash_left_open_is_carried_out_once(old):
    put(old.root, {"regressions/phase3/001.json": TICKET % "false"})
    assert regression.is_unsettled(old)
    for _ in range(2):
        regression.settle(old)
    assert not regression.is_unsettled(old)
    (ticket,) = history.tickets(old)
    assert old.current(old.phase("3")).carried == ticket.findings
    assert (old.root / "set_aside/then/phase4b_inference_partial").is_dir()


def test_old_remarks_and_likelihoods_get_their_types():
    warnings = ["Is the prediction normalised to this view's data?", "A pull is large."]
    likelihoods = {"fit": {"file": "likelihoods/fit.json", "data": "observed"}}
    computed = Computed.model_validate(
        {"format": 1, "key": "k", "code": "c", "outputs": {"likelihoods": likelihoods}}
        | {"audit": {"failures": [], "warnings": warnings, "statements": ["It holds."]}}
    )
    assert (computed.audit.warnings, computed.audit.statements) == (warnings, ["It holds."])
    assert [remark.code for remark in computed.audit.remarks] == ["view_share", "", ""]
    assert computed.outputs.likelihoods["fit"].format == "pyhf"
    assert Computed.model_validate_json(computed.model_dump_json()) == computed
