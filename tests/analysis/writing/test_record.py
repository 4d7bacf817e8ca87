"""The note's account of what happened: changed inputs, warnings, and who answered."""

import os
import shutil

import pytest
from click.testing import CliRunner
from support.analyst import BLIND

from attobarn.agent.events import Replied
from attobarn.analysis.blinding import checksums, gate, inputs, views
from attobarn.analysis.data.building import secret_factor
from attobarn.analysis.data.listing import stems
from attobarn.analysis.data.messages import ViewReport
from attobarn.analysis.scheduling.status import status_of
from attobarn.analysis.state import history
from attobarn.analysis.state.records import Remark, Review, SampleView
from attobarn.analysis.steps import launch
from attobarn.analysis.writing.account import provenance
from attobarn.cli.analysis import analysis as commands
from attobarn.cli.relay import relay
from attobarn.errors import AttobarnError, UsageError
from attobarn.files import save, sha256
from attobarn.models import Reply, Request, Usage
from attobarn.models.relay import is_by_hand
from attobarn.models.replay import read_recording
from attobarn.models.spool import Letter, Spool

UP_TO_GATE = "phases 1, 2, 3, 4a and 4b saw"


def declare(**keys):
    return lambda office: office.edit(lambda settings: settings["samples"]["data"].update(keys))


def replace(name, text):
    return lambda office: office.replace(name, text)


def add_then_remove(office):
    office.replace("data/b.csv", "run,event,m\n2,1,99\n")
    (office.folder / "data/a.csv").unlink()


CHANGES = {
    "data": (replace("data/a.csv", "run,event,m\n1,1,102\n"), "other data", "data/a.csv went"),
    "added": (replace("data/b.csv", "run,event,m\n"), "other data", "data/b.csv was added"),
    "removed": (add_then_remove, "other data", "data/a.csv was removed"),
    "mc": (replace("mc/signal.csv", "m\n1\n"), "other simulation", "mc/signal.csv went"),
    "aux": (replace("lumi.json", "37"), "other auxiliary files", "aux/lumi.json went"),
    "script": (replace("hide.py", "import edges\nx = 1"), "another script", "region's script"),
    "import": (replace("edges.py", "LOW = 124"), "another script", "region's script"),
    "question": (replace("analyses/mean/prompt.md", "Why?"), "another question", "question went"),
    "image": (replace("image.sif", "an imagE"), "another image", "the image went"),
    "cut": (declare(preselect="m > 5"), "another declaration", 'from nothing to "m > 5"'),
    "results": (
        lambda office: office.edit(lambda settings: settings.update(results=["mean"])),
        "other settings",
        'results went from [] to ["mean"]',
    ),
}


@pytest.mark.thorough
@pytest.mark.parametrize("name", CHANGES)
def test_an_input_that_changes_at_the_gate_stops_the_approval_and_is_told(office, name):
    change, what, how = CHANGES[name]
    office.replace("hide.py", "import edges")
    office.replace("edges.py", "LOW = 120")
    office.begin(blind=f"{office.folder}/hide.py:hide")
    change(office)
    assert "changed" not in office.first_page
    assert how in office.do("approve") and how in status_of(office.analysis).message
    (office.root / "phase4b_inference_partial/codesign/HUMAN_FEEDBACK.md").write_text(
        "# Approved by\nAnn"
    )
    assert how in office.do("resume", "--max-cost", "5")
    office.must("approve", "--despite-changes", "--by", "Ann")
    office.must("resume")
    assert f"{UP_TO_GATE} {what}" in office.first_page
    changed, blinding = office.appendices.split("# Changed inputs")[1].split("# Blinding record")
    assert "in phase 4c" in changed and how in changed
    assert "Ann approved phase 4b although" in blinding
    assert not inputs.stale_views(office.analysis, ["blinded", "partial", "full"])


def test_your_software_is_an_input_and_an_installed_release_is_not(office, monkeypatch):
    for name in ("mine/cuts.py", "mine/sf/muons.json", *(f"release/{n}.py" for n in range(4))):
        office.replace(name, "1")
    monkeypatch.setattr(checksums, "MAX_SOFTWARE_FILES", 3)
    office.begin("--software", office.folder / "mine", "--software", office.folder / "release")
    for name in ("mine/cuts.py", "mine/.cuts.py.swp", "mine/__pycache__/a.pyc", "release/4.py"):
        office.replace(name, "1")
    office.must("approve")
    office.replace("mine/sf/muons.json", "2")
    with pytest.raises(AttobarnError, match="is void: the software changed"):
        gate.require(office.analysis, office.analysis.phase("4b"))
    assert f"the software in {office.folder}/mine went" in office.do("approve")
    office.must("approve", "--despite-changes")
    office.must("resume")
    assert f"{UP_TO_GATE} other software" in office.first_page


def test_files_that_were_touched_moved_or_put_back_are_no_change(office):
    office.begin()
    data = office.folder / "data"
    office.replace("mc/signal.csv", (office.folder / "mc/signal.csv").read_text())
    os.utime(office.folder / "lumi.json")
    data.rename(office.folder / "moved")
    declare(files=[f"{office.folder}/moved/*.csv"])(office)
    office.must("resume", "--max-cost", "7", "--model", f"replay:{office.folder}/B")
    office.must("approve")
    office.must("resume")
    assert "changed" not in office.first_page
    assert "Changed inputs" not in office.appendices


def test_phases_that_were_done_again_saw_the_new_data(office):
    office.begin()
    office.replace("data/a.csv", "run,event,m\n1,1,102\n")
    office.must("resume", "--from-phase", "3")
    assert "phases 1 and 2 saw other data" in office.first_page
    office.must("resume", "--from-phase", "1")
    office.must("approve")
    assert "changed" not in office.first_page


@pytest.mark.parametrize("name", ["data", "question"])
def test_a_finished_analysis_is_run_again_on_changed_inputs(office, name):
    office.begin("--approve-unblinding")
    office.must("resume")
    CHANGES[name][0](office)
    assert CHANGES[name][2] in office.do("export", "--to", office.folder / "export")
    for _ in range(2):
        office.must("resume")
    assert office.worked.count("results") == 2
    assert f"4c and 5 saw {CHANGES[name][1]}" in office.first_page
    assert sha256(office.folder / "data/a.csv")[:32] in office.appendices


def test_an_analysis_of_the_released_version_tells_of_what_changed_since(office, template):
    shutil.copytree(template, office.folder, dirs_exist_ok=True)
    for folder in ("results", "phase4c_inference_observed", "phase5_documentation"):
        shutil.rmtree(office.root / folder)
    office.replace("data/events.csv", "run,event,m\n1,1,102\n")
    declare(blind="m > 140")(office)
    office.edit(lambda s: s.update(model=f"replay:{office.folder}/A", image="../../image.sif"))
    assert "data/events.csv went" in office.do("approve")
    office.must("resume", "--approve-unblinding")
    assert f"{UP_TO_GATE} other data and another declaration" in office.first_page
    assert "whose rules are not on record" in office.appendices


def test_no_step_works_on_a_view_that_is_older_than_its_files(office, monkeypatch):
    monkeypatch.setattr(checksums, "TICK_SECONDS", -1)
    office.begin("--until", "1")
    office.replace("data/a.csv", "run,event,m\n1,1,109\n")  # The same size, inode and mtime.
    with pytest.raises(UsageError, match="changed since its view was built"):
        launch.run_step(office.analysis, "execute", "2", "1")

    build = views.build_view
    monkeypatch.setattr(
        views, "build_view", lambda *a: (office.replace("lumi.json", "1"), build(*a))
    )
    with pytest.raises(UsageError, match="changed while the blinded view was built"):
        launch.run_step(office.analysis, "view", "blinded")
    assert not (office.root / "views/blinded.json").exists()


def test_an_unchanged_file_is_read_once(office, monkeypatch):
    monkeypatch.setattr(checksums, "TICK_SECONDS", -1)
    office.begin("--until", "1")
    monkeypatch.setattr(checksums, "_read_here", {})
    monkeypatch.setattr(checksums, "sha256", None)
    office.must("resume")


def renamed(office):
    def change(settings):
        settings["samples"]["observed"] = settings["samples"].pop("data") | {"blind": "m > 140"}

    office.edit(change)


@pytest.mark.parametrize(
    ("change", "notice", "later"),
    [
        (declare(blind="m > 140"), "rule of the sample data changed", "m > 140"),
        (renamed, "rule of the sample observed changed", "m > 140"),
        (declare(kind="mc", blind=None), "Blinding lapsed", "No observed sample has this name"),
    ],
)
def test_a_rule_that_is_edited_in_mid_run_is_told_with_the_first(office, change, notice, later):
    office.begin("--until", "2")
    change(office)
    office.must("resume")
    assert notice in office.first_page
    assert "phases 1 and 2 saw" in office.first_page
    record = office.appendices.split("# Blinding record")[1]
    assert record.index(BLIND) < record.index(later)


def test_a_views_notices_outlast_the_view(office):
    office.begin()
    built = office.analysis.views("blinded")
    built.samples["data"] = SampleView(files=[], report=ViewReport(notices=["The edge tells."]))
    for view in ("blinded", "partial"):
        views.record_view(office.analysis, view, built)
    views.record_view(office.analysis, "blinded")
    assert office.appendices.count("The edge tells.") == 1


def test_the_final_note_tells_each_standing_phases_warnings_once(office):
    office.begin("--approve-unblinding")
    bad = "The likelihood fit describes its data badly: p = 0.002."
    warned = {"2": ["A pull."], "3": ["A pull.", "Exact."], "4b": [bad], "4c": ["Exact."]}
    for phase in office.analysis.phases[:-1]:
        round_, texts = office.analysis.passed(phase), warned.get(phase.id, [])
        computed = round_.computed
        computed.audit.remarks = [Remark(weight="warning", text=text) for text in texts]
        save(round_.folder / "computed.json", computed)
    assert "gave 3 warnings" in office.first_page
    assert f"- Exact.\n- In phases 2 and 3: A pull.\n- In phase 4b: {bad}\n" in office.appendices
    office.must("resume", "--from-phase", "3")
    assert "In phase 2: A pull." in office.appendices
    assert bad not in office.appendices


@pytest.mark.thorough
@pytest.mark.parametrize(
    ("reply", "by_hand"),
    [
        ({"model": "Ann"}, True),
        ({"model": "openai:large"}, True),
        ({}, True),
        ({"model": "local:small", "stamp": "0123"}, False),
        ({"model": "openai:large", "usage": Usage(prompt_tokens=1)}, False),
        ({"model": "replay", "usage": Usage(cost=0)}, False),
    ],
)
def test_one_reply_by_hand_is_told_even_if_its_phase_was_set_aside(office, reply, by_hand):
    office.begin("--approve-unblinding")
    event = Replied(reply=Reply(message={"role": "assistant", "content": "Yes."}, **reply))
    with office.latest.journal("writer").open("a") as journal:
        journal.write(event.model_dump_json() + "\n")
    office.must("record", office.folder / "kept")
    assert ("outside the sandbox" in read_recording(office.folder / "kept").written_by) == (
        by_hand and bool(reply)
    )
    office.must("resume", "--from-phase", "5")
    assert ("cannot vouch that they never saw the hidden data" in office.first_page) == by_hand


def test_a_reply_that_is_typed_is_by_hand_whatever_name_it_takes(tmp_path):
    spool, letter = Spool(tmp_path), Letter.of(Request(messages=[]), "mean")
    spool.post(letter)
    words = ["reply", letter.id, "--dir", str(tmp_path), "--by", "replay"]
    assert CliRunner().invoke(relay, words, input="text: Yes.").exit_code == 0
    assert is_by_hand(spool.collect(letter).reply)


def test_each_round_is_told_with_those_who_reviewed_it(office):
    office.begin("--approve-unblinding")
    again = shutil.copytree(office.latest.folder, office.latest.folder.with_name("2"))
    for role in ("physics", "constructive"):
        save(again / f"{role}.json", Review(held=False))
    verdict = office.latest.verdict.model_copy(update={"decision": "ITERATE"})
    save(again.with_name("1") / "verdict.json", verdict)
    rows = [line.split("|")[1:-1] for line in office.appendices.splitlines()]
    first, second = [[cell.strip() for cell in row] for row in rows if len(row) == 5][-2:]
    assert first[:4] == ["5: Documentation", "1", "physics, critical, constructive", "ITERATE"]
    assert second[:4] == ["", "2", "critical", "PASS"]


def test_the_secret_factor_is_told_only_beside_the_full_data(office):
    office.begin(blind="{scale: [m], within: 0.02}")
    analysis, draft = office.analysis, office.latest
    secret, rule = inputs.known_secret(analysis), analysis.config.samples["data"].blind
    factor = f"{secret_factor(secret, 'data', rule):.6f}"
    office.must("approve")
    assert factor not in office.appendices
    office.must("resume")
    approval = gate.approval_of(analysis, draft.phase)
    seen = history.DataSeen(view="full", computed=draft.computed, approval=approval, secret=secret)
    history.append(analysis, seen)
    declare(blind={"scale": ["m"], "within": 0.05})(office)
    assert f"The secret factor of the sample “data” was {factor}." in office.appendices
    assert factor not in provenance.appendices(draft, draft.computed.outputs, draft.note)


def test_references_are_spoken_of_only_if_the_note_cites(office):
    office.begin()
    final, bibtex = office.latest, "@article{key, title = {A title}}"
    for template, cites in (("See [@key].", True), ("Nothing.", False)):
        note = final.note.model_copy(update={"template": template, "bibtex": bibtex})
        assert ("INSPIRE" in provenance.appendices(final, final.computed.outputs, note)) == cites


def test_a_run_says_which_files_each_sample_has(office):
    for name in ("zz_1.csv", "zz_2.csv"):
        office.replace(f"mc/{name}", "run,event,m\n1,1,91\n")
    given = [*office.start("--model", f"replay:{office.folder}/A"), "-n", "mean", "--base-dir"]
    given += [office.root.parent, "--image", office.folder / "image.sif"]
    said = CliRunner().invoke(commands, list(map(str, given))).output
    assert "Sample mc has 3 files: signal, zz_1, zz_2." in said
    assert "Sample data has 1 file, taken as observed: a." in said
    many = [*(f"ttbar_{n}.root" for n in range(99)), "wjets_0.lhe.gz"]
    assert stems(many) == "ttbar_* (99), wjets_0"


def test_data_are_opened_when_their_view_is_written_and_not_when_the_first_run_ends(office):
    office.begin("--until", "4b")
    computed = office.latest.computed
    seen = history.DataSeen(view="partial", computed=computed, date="2999-01-01 00:00 UTC")
    history.append(office.analysis, seen)
    built = [f for f in history.read(office.analysis, history.ViewBuilt) if f.view == "partial"]
    assert f"was opened on {built[0].date}." in office.appendices
