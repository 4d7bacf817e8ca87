"""Who reviews a round, what they are shown, and what becomes of their findings."""

import random
import shutil

import pytest
from support.analyst import finding, ruling

from attobarn.analysis.agents import panel
from attobarn.analysis.agents.dossier import Dossier, under_review
from attobarn.analysis.state import history
from attobarn.analysis.state.findings import Ledger, meant, prefix
from attobarn.analysis.state.folder import Analysis, Round
from attobarn.analysis.state.phases import REVIEWERS
from attobarn.analysis.state.records import Answer, Finding, Review, Verdict
from attobarn.files import save, write_atomic

TABLE = "| Source | Size |\n|---|---|\n" + "| A source of some uncertainty | 0.25 |\n" * 3
METHOD = "The method is as decision [D1] has it, which commitment C1 promised at the very start."


@pytest.fixture
def at(template, tmp_path):
    left_out = shutil.ignore_patterns("journal", "computed", "src", "review")
    analysis = Analysis(
        shutil.copytree(template / "analyses/mean", tmp_path / "a", ignore=left_out)
    )
    return lambda phase, number=1: Round(analysis, analysis.phase(phase), number)


def render(round_, *texts):
    for path, text in zip(under_review(round_), texts, strict=True):
        write_atomic(path, text)


def test_what_was_reviewed_or_stands_above_is_left_out_but_never_the_outcome(at):
    stale = "# Conclusions\n\n" + METHOD.replace("[D1]", "one").replace("C1", "one")
    strategy = at("1").analysis.folder(at("1").phase) / "outputs/STRATEGY.md"
    strategy.write_text("[D1] We take the mean.\n\n[D2] Never cited.")
    render(at("4b"), "# Method", f"# Method\n\n{METHOD}\n\n{stale}")
    render(at("4c"), f"# Budget\n\n{TABLE}", f"# Method\n\n{METHOD}\n\n{TABLE}\n\n{stale}")
    dossier = Dossier(at("4c"), "critical")
    artifact, note = dossier.documents.values()
    assert TABLE.strip() in artifact
    left_out = "[1 ¶ reviewed before: The method is as decision …]\n\n[1 ¶ as above: | Source"
    assert note.startswith(f"# Method\n\n{left_out}")
    assert note.endswith(stale)
    assert (dossier.decisions, dossier.commitments) == ([], [])

    render(at("5"), f"# Method\n\n{METHOD}")
    assert METHOD not in str(Dossier(at("5"), "critical").documents)
    whole = Dossier(at("5"), "physics")
    assert METHOD in str(whole.documents)
    assert (whole.decisions, whole.commitments[0].id) == (["[D1] We take the mean."], "C1")


def test_a_setting_or_a_recording_seats_the_whole_panel(at, tmp_path):
    def seats(**settings):
        analysis = at("2").analysis
        other = analysis.under(analysis.config.model_copy(update=settings))
        return panel.seats(Round(other, at("2").phase, 1))

    assert seats() == ["critical"]
    assert seats(panel=True) == list(REVIEWERS)
    (tmp_path / "2-1-physics.jsonl").touch()
    assert seats(model=f"replay:{tmp_path}") == ["physics", "critical"]


@pytest.mark.parametrize(("added", "asked"), [(1, REVIEWERS[:2]), (200, REVIEWERS)])
def test_only_a_large_change_recalls_the_panel(at, added, asked):
    first, second = at("1"), at("1", 2)
    shutil.copytree(first.code, second.code)
    raised = [Finding(id="1:physics-1.1", **finding())]
    save(first.folder / "verdict.json", Verdict(decision="ITERATE", date="", open=raised))
    render(first, METHOD * 5)
    render(second, METHOD * 5 + "\n\n" + "New. " * added)
    assert tuple(role for role in REVIEWERS if panel.is_asked(second, role)) == asked


def test_an_id_is_unique_in_the_analysis_and_its_phase_may_be_left_out(at):
    analysis = at("3").analysis
    history.append(analysis, history.SetAside(first="3", folder="set_aside/a", unblinded=False))
    assert [prefix(at(phase)) for phase in ("2", "3", "4a")] == ["2", "3.2", "4a.2"]
    ids = ["1:critical-1.1", "3.2:critical-1.1", "4b:physics-1.1"]
    for given, full in [("critical-1.1", 1), ("1:critical-1.1", 0), ("physics-1.1", 2)]:
        assert meant(given, ids, at("3").phase) == ids[full]
    assert meant("critical-1.1", ids, at("2").phase) == "critical-1.1"


@pytest.mark.thorough
@pytest.mark.parametrize("seed", range(12))
def test_each_finding_reaches_an_author_who_can_act_and_gets_a_fate(at, seed):
    rng, raised, heard = random.Random(seed), {}, {}
    rounds = at("5").so_far
    for place, round_ in enumerate(rounds):
        phase = round_.phase
        for author, file, works in [
            ("analyst", "draft", phase.view),
            ("writer", "note", phase.has_note),
        ]:
            if not works:
                continue
            given = Ledger(rounds[:place]).given_to(author, phase)
            ids = [entry.finding.id for entry in given]
            answers = [Answer(id=i, fate="done", reason=author) for i in ids if rng.random() < 0.5]
            work = getattr(round_, file).model_copy(update={"given": ids, "answers": answers})
            save(round_.folder / f"{file}.json", work)
            for name in ids:
                heard.setdefault(name, []).append(author)
        kinds = [(rng.choice("BC"), rng.choice(["analysis", "note"])) for _ in range(3)]
        new = [
            Finding(id=f"{phase.id}:critical-1.{n}", **finding(*kind))
            for n, kind in enumerate(kinds)
        ]
        raised |= {each.id: (each, phase) for each in new}
        rulings = [ruling(each.id, "accepted", "B") for each in new if each.grade == "B"]
        save(round_.folder / "critical.json", Review(findings=new))
        save(round_.folder / "verdict.json", Verdict(decision="PASS", date="", rulings=rulings))

    entries = Ledger(rounds).entries
    assert entries.keys() == raised.keys()
    for name, (each, phase) in raised.items():
        can_compute = any(later.view for later in phase.later)
        words = each.target == "note" and phase.has_note
        owner = "analyst" if can_compute and not words else "writer"
        assert owner in heard.get(name, []) or not phase.later
        assert entries[name].fate != "suggested" or not phase.later
        assert entries[name].fate != "not answered" or each.grade == "C"
