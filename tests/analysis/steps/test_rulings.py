"""Rulings that cannot be true let no finding pass."""

import re
import shutil
from contextlib import nullcontext

import pytest
from support.analyst import finding

from attobarn.agent.tools.base import ToolError
from attobarn.analysis.state.folder import Analysis, Round
from attobarn.analysis.state.records import Finding, Review, Ruling, Ticket, Verdict
from attobarn.analysis.steps.rulings import still_open, worked_on
from attobarn.analysis.writing.account import reviews
from attobarn.files import save

RAISED = {"a-1.1": "A", "b-1.1": "A", "c-1.1": "B", "d-1.1": "B", "e-1.1": "C", "old-1.1": "A"}


def left_open(text, target="analysis"):
    """Each ruling is `ID WORD GRADE [REASON]`. Only old-1.1 has been worked on."""
    fields = ("id", "ruling", "grade", "reason")
    said = [dict(zip(fields, f"{each} .".split(None, 3), strict=True)) for each in text.split(";")]
    findings = [
        Finding(id=each["id"], **finding(RAISED[each["id"]], target if place else "analysis"))
        for place, each in enumerate(said)
    ]
    rulings = [Ruling(**each) for each in said]
    return {each.id: each.grade for each in still_open(findings, rulings, {"old-1.1"})}


@pytest.mark.parametrize(
    ("text", "why"),
    [
        ("a-1.1 duplicate A", "duplicate of nothing"),
        ("a-1.1 duplicate A of a-1.1", "duplicate of nothing"),
        ("a-1.1 duplicate A of b-1.12; b-1.1 refuted A", "duplicate of nothing"),
        ("c-1.1 duplicate C", "duplicate of nothing"),
        ("a-1.1 duplicate A of b-1.1; b-1.1 duplicate A of a-1.1", "duplicate of nothing"),
        ("a-1.1 duplicate B of c-1.1; c-1.1 accepted B", "no duplicate of c-1.1"),
        ("c-1.1 duplicate C of e-1.1; e-1.1 upheld C", "no duplicate of e-1.1"),
        ("a-1.1 duplicate A of old-1.1; old-1.1 resolved A", "not resolved"),
        ("a-1.1 resolved A", "not resolved"),
        ("c-1.1 resolved C", "not resolved"),
        ("a-1.1 accepted A", "An A cannot"),
        ("a-1.1 accepted B", "An A cannot"),
        ("a-1.1 upheld C", "An A cannot"),
        ("e-1.1 accepted A", "An A cannot"),
    ],
)
def test_a_ruling_that_cannot_be_true_is_refused(text, why):
    with pytest.raises(ToolError, match=why):
        left_open(text)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("a-1.1 upheld B", {"a-1.1": "A"}),
        ("a-1.1 refuted C; c-1.1 accepted B; d-1.1 upheld C; old-1.1 resolved A", {}),
        ("a-1.1 duplicate A The same as b-1.1; b-1.1 upheld A", {"b-1.1": "A"}),
        ("a-1.1 duplicate A (c-1.1); c-1.1 upheld A", {"c-1.1": "A"}),
        ("c-1.1 duplicate B d-1.1; d-1.1 duplicate B a-1.1; a-1.1 refuted A", {}),
        ("e-1.1 duplicate C; c-1.1 upheld B", {"c-1.1": "B"}),
    ],
)
def test_an_honest_ruling_stands(text, expected):
    assert left_open(text) == expected


def test_a_finding_on_the_note_does_not_stand_for_one_on_the_analysis():
    assert len(left_open("a-1.1 duplicate A b-1.1; b-1.1 upheld A", "note")) == 2


@pytest.mark.parametrize(
    ("phase", "target", "change", "counts"),
    [
        ("4a", "analysis", {}, False),
        ("4a", "analysis", {"summary": "Mended.", "log": "Mended."}, False),
        ("4a", "analysis", {"template": "Mended."}, False),
        ("4a", "note", {"artifact": "Mended."}, False),
        ("4a", "analysis", {"code": "other"}, True),
        ("4a", "analysis", {"artifact": "Mended."}, True),
        ("4a", "note", {"template": "Mended."}, True),
        ("4a", "note", {"code": "other"}, True),
        ("5", "analysis", {"template": "Mended."}, True),
        ("5", "analysis", {}, False),
    ],
)
@pytest.mark.parametrize("sent_back", [False, True])
def test_only_a_change_of_its_subject_can_resolve_a_finding(
    template, tmp_path, phase, target, change, counts, sent_back
):
    def records(folder, names):
        return [
            n for n in names if n in ("journal", "computed", "outputs", "src", "code", "review")
        ]

    shutil.copytree(template / "analyses/mean", tmp_path / "a", ignore=records)
    analysis = Analysis(tmp_path / "a")
    first, second = (Round(analysis, analysis.phase(phase), number) for number in (1, 2))
    shutil.copytree(first.folder, second.folder)
    raised = [Finding(id="critical-1.1", **finding("A", target))]
    if sent_back:
        where = {"raised_in": "5", "origin": phase, "round": 1, "seen": None, "set_aside": ""}
        save(first.folder / "ticket.json", Ticket(date="", summary="", findings=raised, **where))
    else:
        verdict = Verdict(decision="ITERATE", said="ITERATE", date="", open=raised)
        save(first.folder / "verdict.json", verdict)
    note, draft = second.note, second.draft
    note.template = change.get("template", note.template + "\n\n")
    save(second.folder / "note.json", note)
    save(second.folder / "draft.json", draft.model_copy(update=change))
    assert worked_on(second) == ({"critical-1.1"} if counts else set())


@pytest.mark.parametrize("target", ["note", "analysis"])
def test_an_edit_resolves_the_duplicates_of_its_finding_on_the_note(target):
    raised = [Finding(id="a-1", **finding("B", "note")), Finding(id="b-1", **finding("B", target))]
    rulings = [
        Ruling(id="a-1", ruling="resolved", grade="B", reason="Edited."),
        Ruling(id="b-1", ruling="duplicate", grade="B", reason="The same.", of="a-1"),
    ]
    with nullcontext() if target == "note" else pytest.raises(ToolError, match="not resolved"):
        assert still_open(raised, rulings, edited={"a-1"}) == []


def test_the_note_lists_a_fault_once(office):
    office.begin("--until", "4a")
    round_ = office.latest
    names = [f"4a:critical-1.{n}" for n in range(3)]
    raised = [Finding(id=n, **finding(g, "note")) for n, g in zip(names, "BBA", strict=True)]
    rulings = [
        Ruling(id=n, ruling="duplicate", grade="A", reason="So.", of=names[0]) for n in names
    ]
    rulings[0].ruling = "refuted"
    save(round_.folder / "critical.json", Review(findings=raised))
    save(round_.folder / "verdict.json", Verdict(decision="PASS", date="", rulings=rulings))
    text = "\n".join(reviews.appendix(round_)).replace("\\", "")
    assert re.findall(r"- \*\*(4a:.*?)\.\*\*", text) == [
        f"{names[0]} and {names[1]}, grade B",
        f"{names[2]}, grade A",
    ]
