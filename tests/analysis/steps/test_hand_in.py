"""What `check` and `submit` tell an author. The run of the code is simulated: its folder holds
the records, which are copied."""

import json
import shutil

import pytest
from support.analyst import BIBTEX, NOTE, artifact, finding
from support.scripted import Scripted, call, calls, png

from attobarn.agent.journal import restore
from attobarn.agent.loop import Agent, run_agent
from attobarn.agent.tools.base import tool
from attobarn.analysis import audits
from attobarn.analysis.agents.listing import MAX_CHARACTERS, listing
from attobarn.analysis.audits.base import failure, warning
from attobarn.analysis.state.findings import Ledger
from attobarn.analysis.state.folder import Round
from attobarn.analysis.state.records import Check, Computed, Finding, Review
from attobarn.analysis.state.results import Outputs, read_outputs
from attobarn.analysis.steps import authoring, compute, hand_in
from attobarn.files import load, save, write_atomic
from attobarn.models.images import check_image

MASS = {"kind": "measured", "value": 91.2, "unit": "GeV", "components": {"stat": 0.3, "scale": 0.4}}
CLOSURE = {"kind": "closure", "value": 1.03, "truth": 1.0, "uncertainty": 0.02}
CUTS = {"columns": ["Cut", "Events"], "rows": [["All", 318], ["Two muons", 207]], "role": "cutflow"}
CHECK, SUBMIT = call("check"), call("submit", {"summary": "Done."})
EXACT = call("record", {"closure": 1.0})


def outputs(**results):
    return Outputs(results={"mass": MASS, "test": CLOSURE} | results, tables={"cuts": CUTS})


def test_the_listing_shows_cells_components_and_pulls():
    text = listing(outputs())
    assert "components: stat 0.3, scale 0.4" in text
    assert "pull +1.5" in text
    assert "Cut | Events\n  All | 318\n  Two muons | 207" in text


def test_the_listing_spares_repeats_but_tells_of_a_change_back():
    first, moved = outputs(), outputs(mass=MASS | {"value": 80.4})
    told = listing(moved, first)
    assert "mass = 80.4" in told
    assert "test, table cuts" in told and "318" not in told
    assert "mass" not in listing(moved, first, told) and "cuts" not in listing(moved, first, told)
    assert "mass = 91.2" in listing(first, first, told)
    assert "mass = 91.2" in listing(first, None, f"{listing(first)}\n{told}")


def test_a_vast_run_is_listed_within_bounds_and_its_answer_is_kept():
    counts = {f"n{n}": {"kind": "count", "value": n} for n in range(3000)}
    wide = CLOSURE | {key: [CLOSURE[key]] * 500 for key in ("value", "truth", "uncertainty")}
    wide["value"][-1] = 0.9
    text = listing(outputs(**counts, wide=wide))
    assert len(text) < 1.2 * MAX_CHARACTERS
    assert "mass = 91.2" in text and "at most -5.0" in text and "Too long to list" in text


@pytest.fixture
def round_of(office, monkeypatch):
    def run_code(analysis, phase, code, target, *_):
        shutil.copytree(code, target, dirs_exist_ok=True)
        return Computed(key=target.name, code="", outputs=read_outputs(target)[0])

    def make(phase, number=1):
        office.begin("--until", phase)
        analysis = office.analysis
        round_ = Round(analysis, analysis.phase(phase), number)
        shutil.rmtree(round_.folder / "journal", ignore_errors=True)
        return round_

    monkeypatch.setattr(compute, "run_code", run_code)
    return make


def play(round_, *turns, text=None, max_turns=20):
    """The tools' last answer in each turn of an executor, and whether it handed in."""
    work = round_.folder / "scratch/executor"
    write_atomic(work / round_.phase.artifact, text or artifact(round_.phase.id))
    write_atomic(work / "commitments.yaml", round_.draft.commitments)
    for name in ("references.bib", "experiment_log.md"):
        write_atomic(work / name, "")
    write_atomic(work / "code/figures/mass.png", png())

    def record(closure: float) -> str:
        """Stand for an edit of the code."""
        test = CLOSURE | {"value": closure}
        results = {"mean": MASS, "events": {"kind": "count", "value": 318}, "test": test}
        write_atomic(work / "code/results.json", json.dumps(results))
        return ""

    record(1.03)
    model = Scripted([calls(*turn) for turn in turns])
    tools = [tool(record), *hand_in.analysis_tools(round_, work)]
    agent = Agent(model, "", tools, min(max_turns, len(turns)), must_submit="submit")
    result = run_agent(agent, "Work.", journal=round_.journal("executor"))
    made = restore(round_.journal("executor")).turns
    return [turn.results[len(turn.calls) - 1].text for turn in made], result.final is not None


def live(office, monkeypatch, *rerunning):
    """The simulated code cannot be run again, so these stand for the checks that do."""
    monkeypatch.setattr(audits, "RERUNNING", rerunning)
    office.edit(lambda settings: settings.update(model="openai:test"))


def test_text_that_lacks_a_heading_is_filled_in_and_shown_once_across_a_resume(round_of):
    round_, text = round_of("1"), "# Summary\n\nTyped words.\n\nIt is {{ mean.value }}, not 80.4.\n"
    play(round_, [CHECK], [CHECK], text=text, max_turns=1)
    (first, second), _ = play(round_, [CHECK], [CHECK], text=text)
    assert "It is 91.2" in (round_.rendered / "STRATEGY.md").read_text()
    assert "It is 91.2" in first and "Typed words" not in first
    assert "91.2" not in second
    assert all("needs text under headings" in told for told in (first, second))


@pytest.mark.parametrize(("phase", "is_refused"), [("3", False), ("4b", True)])
def test_code_may_not_come_to_need_a_file_that_git_will_not_get(round_of, phase, is_refused):
    round_ = round_of(phase)
    code = round_.folder / "scratch/executor/code"
    write_atomic(code / "read.py", "tables = glob.glob('code/*.csv')")
    for number, folder in enumerate([round_.before.code, round_.supplied / "code"]):
        for place in (folder, code):
            write_atomic(place / f"e{number}.csv", f"edge\n{number}\n")
    write_atomic(code / "masses.csv", "m\n124.8\n")
    (told,), _ = play(round_, [CHECK])
    assert ("holds code/figures/mass.png, code/masses.csv, which could" in told) == is_refused


def test_the_writer_sees_the_pages_that_it_asks_for(containers, round_of, tmp_path):
    round_ = round_of("4a")
    check, _ = hand_in.note_tools(round_, tmp_path)
    assert "only once the checks hold" in check.run({"pages": [1]}).text
    write_atomic(round_.files_of(round_.computed) / "figures/mass.png", png())
    write_atomic(tmp_path / "references.bib", round_.note.bibtex)
    write_atomic(tmp_path / "ANALYSIS_NOTE.md", round_.note.template)
    assert check.run({}).images == []
    shown = check.run({"pages": [2, 1, 2, 0, 99]})
    assert "All checks hold" in shown.text and "at most: [2, 1]" in shown.text
    assert len(set(shown.images)) == 2 and min(check_image(shown.images[0])) > 700


def test_a_faulty_note_is_filled_in_and_nothing_stale_is_left(round_of, tmp_path):
    round_ = round_of("4a")
    check, _ = hand_in.note_tools(round_, tmp_path)
    filled = round_.rendered / f"{round_.phase.note}.md"
    write_atomic(filled.with_suffix(".pdf"), "stale")
    write_atomic(tmp_path / "references.bib", BIBTEX)
    write_atomic(tmp_path / "ANALYSIS_NOTE.md", NOTE.replace("# Limitations", "# Other"))
    assert "needs text under headings" in check.run({}).text
    assert "The mean is 12" in filled.read_text() and not filled.with_suffix(".pdf").exists()
    write_atomic(tmp_path / "ANALYSIS_NOTE.md", NOTE + "{{ absent }}")
    assert "absent" in check.run({}).text and not filled.exists()


def test_a_refusal_gives_the_numbers_and_an_acceptance_says_what_was_checked(round_of):
    biased, sound = (call("record", {"closure": value}) for value in (1.2, 1.2 - 0.19))
    (refusal, accepted), done = play(round_of("1"), [biased, SUBMIT], [sound, SUBMIT])
    assert refusal.startswith("Not handed in.") and "pull +10.0" in refusal
    assert done and accepted.startswith("Handed in. Checked: a clean run of the code (results: 3")


@pytest.mark.parametrize(
    ("turns", "held"),
    [
        ([[CHECK], [EXACT, SUBMIT], [SUBMIT]], True),
        ([[EXACT, CHECK, SUBMIT], [SUBMIT]], True),
        ([[EXACT, CHECK], [SUBMIT], [SUBMIT]], False),
        ([[EXACT, SUBMIT], [SUBMIT]], False),
    ],
    ids=["since the check", "in the same turn", "read", "no check"],
)
def test_a_warning_that_was_overlooked_holds_the_work_back_once(
    round_of, office, monkeypatch, turns, held
):
    round_of("1")
    live(office, monkeypatch)
    told, done = play(Round(office.analysis, office.analysis.phases[0], 1), *turns)
    assert done and "is exact and not marked asimov" in told[-1]
    assert len(told) == len(turns) - (not held)
    assert any(each.startswith("Held back") and "is exact" in each for each in told) == held


@pytest.mark.parametrize("remark", [warning, failure])
def test_what_the_reruns_find_is_told_before_the_hand_in_and_found_once(
    round_of, office, monkeypatch, remark
):
    made = []

    def resample(run):
        made.append(run.computed.key)
        yield remark("That uncertainty is too small.")

    round_of("1")
    live(office, monkeypatch, resample)
    round_ = Round(office.analysis, office.analysis.phases[0], 1)
    (checked, refused, *_), _ = play(round_, [CHECK], [SUBMIT], [SUBMIT])
    assert "too small" not in checked and "too small" in refused
    assert refused.startswith("Held back" if remark is warning else "Not handed in")
    shutil.rmtree(round_.code)
    shutil.copytree(round_.folder / "scratch/executor/code", round_.code)
    compute.compute(round_)
    found = load(round_.folder / "computed.json", Computed)
    assert "That uncertainty is too small." in [each.text for each in found.audit.remarks]
    assert made == [found.key]
    assert not list(round_.files_of(found).parent.glob("*.*.json"))


@pytest.mark.parametrize("recorded", [2, 3])
def test_a_replay_is_held_back_exactly_where_its_recording_was(round_of, office, recorded):
    round_ = round_of("1")
    write_atomic(office.folder / "A/1-1-executor.jsonl", "{}\n" * recorded)
    told, done = play(round_, [CHECK], [EXACT, SUBMIT], [SUBMIT])
    assert (len(told), done) == (recorded, True)


def test_the_sealed_run_is_laid_out_but_never_over_the_authors_own_check(round_of):
    round_ = round_of("4b")
    path = round_.analysis.folder(round_.phase) / "sealed.json"
    sealed = load(path, Computed).model_copy(update={"key": "first", "outputs": outputs()})
    save(path, sealed)
    write_atomic(round_.files_of(sealed) / "figures/first.png", png())
    hand_in.analysis_tools(round_, round_.folder / "scratch/executor")
    assert (round_.rendered / "figures/first.png").exists()
    assert "mass" in read_outputs(round_.rendered)[0].results
    play(round_, [CHECK])
    hand_in.analysis_tools(round_, round_.folder / "scratch/executor")
    assert [path.name for path in (round_.rendered / "figures").iterdir()] == ["mass.png"]


def test_a_fixer_finds_the_last_round(round_of):
    round_ = round_of("1", 2)
    write_atomic(round_.before.rendered / "STRATEGY.md", "As it was reviewed.")
    hand_in.analysis_tools(round_, round_.folder / "scratch/fixer")
    assert (round_.rendered / "STRATEGY.md").read_text() == "As it was reviewed."


DONE = [{"id": "4a:critical-1.1", "fate": "done", "reason": "Said in Results."}]


@pytest.mark.parametrize(
    ("turns", "held", "fate"),
    [
        (["fail"], [], "suggested"),
        (["space", "", ""], [hand_in.UNCHANGED], "suggested"),
        (["fail", "edit"], [hand_in.AFTER_FAILURE], "done"),
        (["edit fail", ""], [hand_in.AFTER_FAILURE], "done"),
        (["edit", ""], [], "done"),
    ],
)
def test_done_counts_only_with_a_change(office, round_of, monkeypatch, turns, held, fate):
    """Each turn of the writer runs these commands, and then submits."""

    def bash(command: str) -> str:
        """Stand for the shell."""
        with (round_.folder / "scratch/writer/ANALYSIS_NOTE.md").open("a") as file:
            file.write({"edit": "\nMore words.\n", "space": "\n\n", "fail": ""}[command])
        return f"Output.\n[exit status {int(command == 'fail')}]"

    def run_role(round_, role, work, tools, **_):
        submit = call("submit", {"summary": "Revised.", "answers": DONE})
        made = [calls(*(call("bash", {"command": c}) for c in t.split()), submit) for t in turns]
        agent = Agent(Scripted(made), "", [tool(bash), *tools], len(turns), must_submit="submit")
        return run_agent(agent, "Work.", journal=round_.journal(role))

    round_ = round_of("4b")
    office.edit(lambda settings: settings.update(model="openai:test", max_turns=len(turns)))
    round_ = Round(office.analysis, round_.phase, 1)
    raised = Finding(id=DONE[0]["id"], **finding("C", "note"))
    save(round_.before.folder / "critical.json", Review(findings=[raised]))
    monkeypatch.setattr(authoring, "run_role", run_role)
    monkeypatch.setattr(authoring, "check_analysis", lambda *_: Check())
    monkeypatch.setattr(hand_in, "check_note", lambda *_: [])
    authoring.write(round_)
    made = restore(round_.journal("writer")).turns
    assert [turn.results[len(turn.calls) - 1].text for turn in made[:-1]] == held
    assert Ledger(round_.so_far).entries[raised.id].fate == fate
    assert ("changed nothing" in round_.note.summary) == (fate != "done")


@pytest.mark.parametrize("file", ["experiment_log.md", "STRATEGY.md", "code/main.py"])
def test_the_log_alone_is_no_change_by_a_fixer(round_of, tmp_path, file):
    round_, work = round_of("1", 2), tmp_path / "work"
    start = round_.before.draft
    write_atomic(work / "code/main.py", "pass")
    texts = {"STRATEGY.md": start.artifact, "commitments.yaml": start.commitments}
    for name, text in (texts | {"references.bib": start.bibtex, "experiment_log.md": ""}).items():
        write_atomic(work / name, text)
    save(round_.before.folder / "draft.json", hand_in.take_draft(round_, work, tmp_path / "code"))
    write_atomic(work / file, "mended")
    assert hand_in.is_unchanged(round_, "fixer", work) == (file == "experiment_log.md")
