"""Ordinary mistakes. `office.do` holds each refusal to leaving the folder byte for byte."""

import gzip
import shutil
import signal

import pytest

from attobarn.analysis import plan
from attobarn.analysis.blinding import inputs, second_views
from attobarn.analysis.data.building import ViewReport
from attobarn.analysis.data.profile import Column, Profile
from attobarn.analysis.data.samples import Sample
from attobarn.analysis.operations import discussion, steering, supply
from attobarn.analysis.scheduling.locks import controller_lock
from attobarn.analysis.state import history
from attobarn.analysis.state.records import SampleView
from attobarn.analysis.steps import launch
from attobarn.errors import UsageError
from attobarn.files import save, write_atomic

SELECTION = "phase3_selection"
FORM = "phase4b_inference_partial/codesign/HUMAN_FEEDBACK.md"
SCALE = "{scale: [m], within: 0.05}"


def test_software_is_searched_whenever_it_is_new_or_has_changed(reading_office):
    office = reading_office
    office.begin("--until", "1")
    tools, data = office.folder / "tools", (office.folder / "data/a.csv").read_bytes()
    write_atomic(tools / "deep/old.csv.gz", gzip.compress(data))
    for command in (["resume"], office.start()):
        assert "holds the observed data" in office.do(*command, "--software", tools)

    office.edit(lambda settings: settings.update(codebases=[{"name": "t", "path": str(tools)}]))
    with pytest.raises(UsageError, match="has not been searched"):
        launch.run_step(office.analysis, "execute", "2", "1")
    assert "holds the observed data" in office.do("resume")
    (tools / "deep/old.csv.gz").rename(office.folder / "old.csv.gz")
    write_atomic(tools / "table.csv", "m\n1.5\n")
    office.must("resume", "--until", "2")
    (office.folder / "old.csv.gz").rename(tools / "later.csv.gz")
    assert "later.csv.gz" in office.do("resume")


def test_instructions_that_were_edited_are_searched_again(reading_office):
    office, path = reading_office, reading_office.root / "instructions/AGENTS.md"
    office.begin("--until", "1")
    write_atomic(path, f"Look at these:\n\n{(office.folder / 'data/a.csv').read_text()}")
    assert "instructions/ holds the observed data" in office.do("resume")
    write_atomic(path, "Label every axis.\n")
    office.must("resume", "--until", "2")


@pytest.mark.thorough
@pytest.mark.parametrize("fault", ["misses the visible", "no column", "holds the observed"])
def test_data_that_no_view_takes_are_refused_before_anything_is_done(reading_office, fault):
    office = reading_office
    office.begin()
    good = (office.folder / "data/a.csv").read_text()
    if fault == "holds the observed":
        office.replace("mc/signal.csv", good.replace("run,", "Run,"))
    elif fault == "misses the visible":
        office.replace("data/a.csv", good.replace("\n", "e3\n").replace("me3", "m"))
    else:
        office.replace("data/a.csv", good.replace("m", "x"))
    for flags in (["--from-phase", "3"], ["--max-cost", "7"], ["--guidance", "More toys."]):
        assert fault in office.do("resume", *flags)
    office.replace("mc/signal.csv", "m\n1\n")
    office.replace("data/a.csv", f"{good}1,1,101.5\n")
    office.must("resume", "--from-phase", "3")
    assert [path.name for path in office.root.parent.iterdir()] == ["mean"]


@pytest.mark.parametrize("text", [None, " \n"])
def test_nobody_is_invited_to_approve_with_no_question(office, text):
    office.begin()
    prompt = office.root / "prompt.md"
    prompt.write_text(text) if text else prompt.unlink()
    for command in (["resume"], ["approve"], ["approve", "--despite-changes"], office.start()):
        assert "The question is gone" in office.do(*command)
    assert "approve" not in office.status.message


@pytest.mark.parametrize("how", ["edited", "deleted"])
def test_another_secret_means_other_views_and_is_told(office, how):
    office.begin("--until", "2", blind=SCALE)
    if how == "edited":
        office.edit(lambda settings: settings.update(secret="another one"))
    else:
        (office.root / inputs.SECRET).unlink()
    with pytest.raises(UsageError, match="the secret have changed"):
        launch.run_step(office.analysis, "execute", "3", "1")
    assert "under another secret" in office.do("resume")
    with pytest.raises(UsageError, match="under another secret"):  # As bare Snakemake would.
        launch.run_step(office.analysis, "view", "blinded")
    office.edit(lambda settings: settings["samples"]["data"].update(trust_blind=True))
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("attobarn.api.drive", lambda *_, **__: office.status)
        office.must("resume")
    assert plan.Plan(office.analysis).outdated == ["views/blinded.json"]
    office.must("resume", "--until", "3")
    assert plan.Plan(office.analysis).outdated == []
    assert "another secret" in office.first_page
    assert "would tell the secret factor" in office.first_page


@pytest.mark.parametrize(
    ("before", "change", "tells"),
    [(SCALE, {}, True), (SCALE, {"blind": "m > 140"}, True), ("m > 140", {}, False)],
)
def test_a_renamed_sample_gets_no_second_factor_untold(office, before, change, tells):
    def rename(settings):
        settings["samples"]["observed"] = settings["samples"].pop("data") | change

    office.begin("--until", "1", blind=before)
    office.edit(rename)
    if tells:
        assert "would tell them the secret factor" in office.do("resume")
        office.edit(lambda settings: settings["samples"]["observed"].update(trust_blind=True))
    office.must("resume", "--until", "2")
    assert ("would tell the secret factor" in office.first_page) == tells


@pytest.mark.parametrize(
    ("known_by", "change", "why"),
    [
        ("", "event_id", "`event_id:` has changed"),
        ("content", "content", "known by their content"),
        ("file", "name", "known by their file's name"),
        ("bins", "name", "it has histograms"),
        ("bins", "content", "it has histograms"),
        ("", "content", None),
        ("content", "name", None),
    ],
)
def test_a_second_tenth_is_refused_or_told(office, known_by, change, why):
    office.begin()
    sample = SampleView(files=["a.csv"], report=ViewReport(known_by=known_by))
    record = office.analysis.views("partial").model_copy(update={"samples": {"data": sample}})
    save(office.root / "views/partial.json", record)
    if change == "event_id":
        office.edit(lambda settings: settings["samples"]["data"].update(event_id=["event"]))
    elif change == "content":
        office.replace("data/a.csv", "run,event,m\n1,1,102\n")
    else:
        (office.folder / "data/a.csv").rename(office.folder / "data/b.csv")
    if why:
        assert why in office.do("resume")
        office.edit(lambda settings: settings["samples"]["data"].update(trust_blind=True))
    office.must("resume")
    assert ("more than a tenth" in office.first_page) == bool(why)


def test_a_pasted_key_is_refused(office, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", key := "sk-test-0123456789abcdef")
    pasted, question = f"I ran export OPENAI_API_KEY={key}", office.folder / "question.md"
    asked = question.read_text()
    question.write_text(pasted)
    said = [office.do(*office.start())]
    question.write_text(asked)
    model = "--model", f"replay:{office.folder}/A"
    for option, file in (("--aux", "aux/setup.sh"), ("--software", "lib/etc/.env")):
        office.replace(file, pasted)
        said += [office.do(*office.start(option, office.folder / file.partition("/")[0], *model))]
    office.replace("lib/etc/.env", "")
    office.begin("--until", "1", "--software", office.folder / "lib")
    for file in ("lib/setup.sh", "analyses/mean/instructions/AGENTS.md"):
        office.replace(file, pasted)
        said += [office.do("resume")]
        (office.folder / file).unlink()
    office.replace("main.py", f"# {pasted}")
    said += [office.do("supply", "--phase", "1", office.folder / "main.py")]
    said += [office.do("steer", pasted), office.do("resume", "--guidance", pasted)]
    office.must("resume")
    office.must("approve")
    office.must("resume")
    write_atomic(letter := office.folder / "letter.txt", pasted)
    said += [office.do("revise", "--comments", letter)]
    assert all("value of OPENAI_API_KEY" in each and key not in each for each in said), said


def test_an_analysis_can_be_steered_before_its_first_view(office, monkeypatch):
    monkeypatch.setattr("attobarn.api.drive", lambda *_, **__: office.status)
    office.begin()
    with controller_lock(office.analysis):
        office.must("steer", "Mention the sidebands.")
    assert [f.text for f in history.read(office.analysis, history.Steered)] == [
        "Mention the sidebands."
    ]


@pytest.mark.parametrize(
    ("blind", "tells"),
    [
        ({"scale": ["m"], "within": 0.1}, True),
        ({"scale": ["m", "e"], "within": 0.05}, True),
        ("m > 140", True),
        ({"scale": ["M"], "within": 0.05}, False),
    ],
)
def test_two_scalings_of_the_same_events_are_refused_or_told(office, blind, tells):
    office.begin("--until", "1", blind=SCALE)
    office.edit(lambda settings: settings["samples"]["data"].update(blind=blind))
    if tells:
        for more in ([], ["--from-phase", "1"]):
            assert "would tell them the secret factor" in office.do("resume", *more)
        office.edit(lambda settings: settings["samples"]["data"].update(trust_blind=True))
    office.must("resume", "--until", "2")
    assert ("would tell the secret factor" in office.first_page) == tells


def test_which_changes_of_a_rule_tell_the_factor():
    def sample(blind, kind="data"):
        return Sample(kind=kind, files=["a.csv"], blind=blind)

    def scale(*columns):
        return sample({"scale": list(columns), "within": 0.05})

    columns = {name: Column(type="float", scaled=name != "eta") for name in ("m", "pt", "eta")}
    shown = Profile(columns=columns)
    telling = [scale("eta"), scale("m", "Eta"), sample(None), sample(None, "mc"), sample("m > 1")]
    assert all(second_views._tells(scale("m"), new, shown) for new in telling)
    assert second_views._tells(sample("m > 1"), scale("m"), shown)
    harmless = [scale("m", "pt"), scale("m", "left_out"), sample("none")]
    assert not any(second_views._tells(scale("m"), new, shown) for new in harmless)


def test_a_scale_is_free_to_change_after_unblinding(office):
    office.begin("--approve-unblinding", blind=SCALE)
    computed = office.latest.computed
    history.append(office.analysis, history.DataSeen(view="full", computed=computed))
    office.edit(lambda settings: settings["samples"]["data"]["blind"].update(within=0.1))
    office.must("resume")


def test_a_supply_that_changes_nothing_or_cannot_work_is_refused(office):
    office.begin()
    phase, give = office.root / SELECTION, ("supply", "--phase", "3")
    code = (phase / "src/main.py").read_text()
    for litter in ("main.py~", ".main.py.swp", "__pycache__/main.pyc"):
        write_atomic(phase / "src" / litter, "")
    for same in ("src", "src/main.py", "templates/SELECTION.md", "templates/commitments.yaml"):
        assert "nothing would change" in office.do(*give, phase / same)
    for name, text, why in [
        ("selection.pdf", "%PDF", "did you mean 'SELECTION.md'"),
        ("mian.py", code, "did you mean 'main.py'"),
        ("plot.png", "PNG", "does not name"),
        ("main.py", "def (", "line 1"),
        ("commitments.yaml", "- [", "not valid YAML"),
        ("SELECTION.md", "", "empty"),
    ]:
        write_atomic(office.folder / name, text)
        assert why in office.do(*give, office.folder / name)
    assert "Give one of them" in office.do(*give, office.folder / "main.py", phase / "src/main.py")

    office.replace("SELECTION.md", "Other words.")
    office.must(*give, office.folder / "SELECTION.md", phase / "src")
    assert not (office.root / "set_aside").exists()
    assert "nothing would change" in office.do(*give, office.folder / "SELECTION.md")
    office.replace("main.py", f"import cuts\n{code}")
    office.replace("cuts.py", "")
    office.must(*give, office.folder / "main.py", office.folder / "cuts.py")
    assert [fact.first for fact in history.read(office.analysis, history.Reopened)] == ["3"]
    assert not (office.root / "set_aside").exists()


def test_a_supplied_file_takes_its_namesakes_place_and_no_edit_is_lost(office, tmp_path):
    office.begin()
    src, give = office.root / SELECTION / "src", ("supply", "--phase", "3")
    (src / "main.py").write_text("from lib import fit\n")
    write_atomic(src / "lib/fit.py", "a = 1\n")
    office.must(*give)
    write_atomic(src / "lib/fit.py", "a = 2\n")
    assert "has been edited" in office.do("resume")
    office.must(*give, src / "lib/fit.py")
    write_atomic(src / "lib/fit.py", "a = 3\n")
    office.must(*give)
    (work := tmp_path / "work/code").mkdir(parents=True)
    supply.lay_over(office.analysis.current(office.analysis.phase("3")), work.parent)
    assert {path.read_text() for path in work.rglob("fit.py")} == {"a = 3\n"}


def test_a_form_is_neither_passed_over_nor_taken_for_other_work(office):
    office.begin()
    form = office.root / FORM
    form.write_text("# Changes\nMore toys.")
    for command in (["approve"], ["resume", "--approve-unblinding"]):
        assert "have had no answer" in office.do(*command)
    form.write_text("# Approved by\nAnn")
    discussion.prepare(office.analysis, office.analysis.phase("4b"))  # A later round has passed.
    office.must("resume")
    assert history.read(office.analysis, history.Approved) == []
    assert "Ann" in form.with_name("HUMAN_FEEDBACK.unused-1.md").read_text()


@pytest.mark.parametrize("pattern", ["phase3*", "phase[345]*"])
def test_a_phase_that_was_deleted_by_hand_is_not_done_again_in_silence(office, pattern):
    office.begin("--approve-unblinding")
    for folder in office.root.glob(pattern):
        shutil.rmtree(folder)
    assert "--from-phase 3" in office.do("resume")
    office.worked.clear()
    office.must("resume", "--from-phase", "3")
    assert office.worked == ["3", "4a", "4b", "4c", "5", "results"]


def test_no_work_is_set_aside_that_the_budget_cannot_redo(office):
    office.begin()
    journal = office.root / "phase1_strategy/rounds/1/journal/executor.jsonl"
    journal.write_text(journal.read_text().replace('"cost":null', '"cost":3'))
    assert "higher --max-cost" in office.do("resume", "--from-phase", "2", "--max-cost", "2")
    office.must("resume", "--from-phase", "2", "--max-cost", "9")


def test_another_run_under_the_same_name_loses_no_work(office):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("attobarn.api.drive", lambda *_, **__: office.status)
        office.begin()
        office.replace("STRATEGY.md", "My own.")
        office.must("supply", "--phase", "1", office.folder / "STRATEGY.md")
        office.begin(blind="m > 140")
    assert office.analysis.current(office.analysis.phase("1")).supplement
    assert history.read(office.analysis, history.FilesSupplied)
    shutil.rmtree(office.root / "phase1_strategy")
    office.must("resume", "--until", "1")
    shutil.rmtree(office.root / "phase1_strategy/rounds/1/journal")
    assert "another question or other data" in office.do(*office.start())


def test_ctrl_c_leaves_no_change_half_made(office, monkeypatch):
    office.begin()
    keep = steering.keep_settings

    def interrupted(*arguments):
        signal.raise_signal(signal.SIGINT)
        return keep(*arguments)

    monkeypatch.setattr(steering, "keep_settings", interrupted)
    usual = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        with pytest.raises(AssertionError, match="Aborted"):  # It is no refusal.
            office.do("resume", "--max-cost", "7", "--from-phase", "3")
    finally:
        signal.signal(signal.SIGINT, usual)
    assert (office.analysis.config.max_cost, office.analysis.unfinished.id) == (7, "3")


def test_an_older_versions_view_never_stands_beside_a_new_one(office, template):
    shutil.copytree(template, office.folder, dirs_exist_ok=True)
    assert plan.Plan(office.analysis).outdated == []
    for path in [*office.root.glob("phase[45]*"), office.root / "results"]:
        shutil.rmtree(path)
    for view in ("partial", "full"):
        (office.root / f"views/{view}.json").unlink()
    assert plan.Plan(office.analysis).outdated == ["views/blinded.json"]

    secret = (office.root / inputs.SECRET).read_text()
    office.edit(lambda settings: settings.update(model=f"replay:{office.folder}/A"))
    office.must("resume", "--until", "3")
    assert (plan.Plan(office.analysis).outdated, inputs.known_secret(office.analysis)) == (
        [],
        secret,
    )
    assert "older attobarn" not in office.first_page
    built = history.read(office.analysis, history.ViewBuilt)[-1]
    history.append(office.analysis, built.model_copy(update={"notices": {"data": ["Renumbered."]}}))
    assert "phases 1, 2 and 3 were built by an older attobarn" in office.first_page
