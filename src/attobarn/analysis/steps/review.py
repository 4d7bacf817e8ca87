"""The reviews of a round, and the arbiter's verdict on them."""

import re
import shutil
from collections.abc import Sequence
from pathlib import Path
from textwrap import indent
from typing import Any

from attobarn.agent.journal import restore
from attobarn.agent.loop import AgentResult
from attobarn.agent.output import shorten
from attobarn.agent.tools.base import Tool, ToolError, ToolResult, tool
from attobarn.analysis.agents import panel
from attobarn.analysis.agents.dossier import Dossier
from attobarn.analysis.agents.roles import run_role
from attobarn.analysis.blinding import regression
from attobarn.analysis.state.findings import Ledger, is_on_note, meant, prefix
from attobarn.analysis.state.folder import Round, now
from attobarn.analysis.state.phases import NOTE_FILE, Role
from attobarn.analysis.state.progress import report_step
from attobarn.analysis.state.records import (
    Decision,
    Edit,
    Finding,
    Raised,
    Review,
    Ruling,
    Verdict,
    Words,
)
from attobarn.analysis.steps.check import check_note
from attobarn.analysis.steps.rulings import still_open, worked_on
from attobarn.analysis.writing import responses
from attobarn.errors import AttobarnError
from attobarn.files import save, write_atomic
from attobarn.models.images import name_of

MAX_QUOTED = 1500
MAX_EDITS = 5


def _places(round_: Round) -> set[str]:
    """The names of all that a finding can point to."""
    analysis, outputs = round_.analysis, round_.computed.outputs
    earlier = (analysis.folder(phase) / "outputs" for phase in round_.phase.earlier)
    files = (
        path for folder in (round_.rendered, round_.code, *earlier) for path in folder.rglob("*")
    )
    names = {path.name for path in files if path.suffix}
    names |= {
        file for sample in analysis.views("blinded").samples.values() for file in sample.files
    }
    # A plain word, such as "mass", would be met by chance.
    recorded = (*outputs.results, *outputs.tables, *outputs.fits, *outputs.figures)
    return names | {name for name in recorded if "_" in name}


def _ran(round_: Round, role: Role, words: str) -> tuple[str, str] | None:
    """The role's latest command that holds these words, and its output."""
    for turn in reversed(restore(round_.journal(role)).turns):
        for index, result in sorted(turn.results.items(), reverse=True):
            command = str(turn.calls[index].arguments.get("command", ""))
            if turn.calls[index].name == "bash" and words.strip() in command:
                return shorten(command, MAX_QUOTED), shorten(result.text, MAX_QUOTED)
    return None


def _numbered(round_: Round, role: Role, raised: Sequence[Raised]) -> list[Finding]:
    """ToolError if an A or a B points to nothing that exists, or any to a command never run."""
    known, findings = _places(round_) if raised else set(), []
    for number, item in enumerate(raised, 1):
        words = re.findall(r"\w[\w.+-]*\w", f"{item.problem} {item.evidence}")
        places = sorted(known.intersection(words))
        if item.grade != "C" and not places:
            raise ToolError(
                f"Finding {number} is graded {item.grade}, so its evidence must name a file that "
                f"exists, such as {round_.phase.artifact}, a figure's or a module's."
            )
        ran = _ran(round_, role, item.command) if item.command.strip() else ("", "")
        if ran is None:
            raise ToolError(
                f"Finding {number}: no command that you have run holds {item.command[:80]!r}. "
                "Copy a few words of one exactly, or leave `command` out."
            )
        name = f"{prefix(round_)}:{role}-{round_.number}.{number}"
        fields = item.model_dump() | {"command": ran[0], "output": ran[1]}
        findings.append(Finding(id=name, places=places, **fields))
    return findings


def _work(round_: Round, role: Role) -> Path:
    return round_.folder / "scratch" / role


def _ask(round_: Round, role: Role, submit: Tool, **facts: Any) -> AgentResult:
    """A review that was not made can never count as a clean one."""
    answers = Ledger(round_.so_far).answered_in(round_)
    facts |= {"carried": round_.carried, "answers": answers}
    result = run_role(round_, role, _work(round_, role), [submit], **facts)
    if result.final is None:
        cure = "a higher --max-turns" if result.stop == "turns" else "the same or another --model"
        why = result.problem.rstrip(".") or result.stop.replace("_", " ")
        raise AttobarnError(
            f"The {role} step of phase {round_.phase.id} ended without submitting ({why}). "
            f"Resume with {cure}."
        )
    shutil.rmtree(_work(round_, role), ignore_errors=True)
    return result


def _described(findings: Sequence[Finding]) -> str:
    return "".join(
        f"\n## {f.id}: {f.grade}, {f.target}\n\n{f.problem}\n\n"
        f"Evidence: {f.evidence}\n\nRemedy: {f.remedy}\n"
        + (indent(f"\n$ {f.command}\n{f.output}\n", "    ") if f.command else "")
        for f in findings
    )


def review(round_: Round, role: Role) -> None:
    def submit(summary: Words, findings: list[Raised]) -> ToolResult:
        """Hand in your review: your judgement with what you verified, and your findings, if any."""
        made = Review(summary=summary, findings=_numbered(round_, role, findings))
        return ToolResult("Handed in.", final=made.model_dump())

    if round_.check.problems:
        made = Review(held=False, summary="Not held, because a check failed.")
    elif not (panel.is_asked(round_, role) or round_.journal(role).exists()):
        made = Review(held=False, summary="Not needed in this round.")
    else:
        dossier = Dossier(round_, role)
        attached = dossier.attached
        result = _ask(round_, role, tool(submit), pictures=attached, dossier=dossier)
        due = (dossier.figures | attached).values()
        made = Review.model_validate(result.final)
        made.unseen = sum(name_of(each) not in result.shown for each in due)
        grades = "".join(finding.grade for finding in made.findings)
        report_step(round_, role, ", ".join(f"{grades.count(g)} {g}" for g in "ABC"))
    text = f"# The {role} review\n\n{made.summary}\n{_described(made.findings)}"
    write_atomic(round_.folder / "review" / f"{role}_review.md", text)
    save(round_.folder / f"{role}.json", made)


def decide(said: Decision, open_findings: Sequence[Finding]) -> Decision:
    """An open finding rules out PASS, whatever the arbiter says."""
    return "ITERATE" if said == "PASS" and open_findings else said


def _phase_id(words: str) -> str:
    return words.strip().lower().removeprefix("phase").strip()


def _send_back(round_: Round, verdict: Verdict, back_to: str) -> None:
    earlier = [phase.id for phase in round_.phase.earlier]
    origin = _phase_id(back_to)
    if origin not in earlier:
        raise ToolError(f"REGRESS needs back_to, one of the phases that have passed: {earlier}.")
    if not any(finding.target == "analysis" for finding in verdict.open):
        raise ToolError("REGRESS needs an upheld A or B finding against the analysis.")
    if regression.may_go_back(round_.analysis):
        verdict.back_to = origin
    else:
        verdict.decision = "ESCALATE"
        verdict.summary += (
            f" (The arbiter would go back to phase {origin}, but the analysis has done so as often "
            f"as max_regressions allows. To go back, resume with --from-phase {origin}.)"
        )


def _edit(round_: Round, edits: Sequence[Edit]) -> None:
    """ToolError unless the note, so edited, passes the checks that its writer's would have to."""
    if not round_.phase.has_note or len(edits) > MAX_EDITS:
        raise ToolError(f"Only a note can be edited, in at most {MAX_EDITS} places.")
    note = round_.note
    for edit in edits:
        if (count := note.template.count(edit.old)) != 1:
            raise ToolError(f"{edit.old[:80]!r} must occur once in {NOTE_FILE}, not {count} times.")
        note.template = note.template.replace(edit.old, edit.new)
    if problems := check_note(round_, note):
        check_note(round_, round_.note)
        raise ToolError("\n".join(["So edited, the note fails:", *problems]))


def _deferred(round_: Round, raised: Sequence[Finding], rulings: Sequence[Ruling]) -> list[Finding]:
    later, deferred = [phase.id for phase in round_.phase.later], []
    for ruling in rulings:
        ruling.due = _phase_id(ruling.due) if ruling.ruling == "accepted" else ""
        if ruling.due and ruling.due not in later:
            raise ToolError(f"{ruling.id} can be due only in a later phase: {later}.")
        if ruling.due:
            finding = next(finding for finding in raised if finding.id == ruling.id)
            deferred.append(finding.model_copy(update={"due": ruling.due}))
    return deferred


def _arbiters_verdict(round_: Round) -> Verdict:
    reviews, phase = round_.reviews, round_.phase
    raised = [*round_.carried, *(f for made in reviews.values() for f in made.findings)]
    by_id = {finding.id: finding for finding in raised}

    def in_full(text: str) -> str:
        return re.sub(r"\w[\w:.-]*\d", lambda word: meant(word[0], by_id, phase), text)

    def submit(
        verdict: Decision,
        summary: Words,
        rulings: list[Ruling],
        own_findings: Sequence[Raised] = (),
        back_to: str = "",
        edits: Sequence[Edit] = (),
    ) -> ToolResult:
        """Give the verdict, a ruling on every A and B finding, and any fault that all missed.
        With REGRESS, `back_to` is the id of the phase in which the fault arose."""
        for ruling in rulings:
            ruling.id = in_full(ruling.id)
            if ruling.ruling == "duplicate":
                ruling.of = in_full(ruling.of or ruling.reason)
        for edit in edits:
            edit.finding = in_full(edit.finding)
            if edit.finding not in by_id or not is_on_note(by_id[edit.finding], phase):
                raise ToolError(f"An edit settles a finding on the note, and not {edit.finding}.")
        edited = {edit.finding for edit in edits if edit.old != edit.new}
        own = _numbered(round_, "arbiter", own_findings)
        unsettled = still_open(raised, rulings, worked_on(round_), edited)
        unsettled += [finding for finding in own if finding.grade != "C"]
        if verdict == "ITERATE" and not unsettled:
            raise ToolError("ITERATE needs an upheld A or B finding for the fixer to work on.")
        given = Verdict(
            decision=decide(verdict, unsettled),
            date=now(),
            said=verdict,
            summary=summary,
            rulings=rulings,
            open=unsettled,
            suggested=[finding for finding in own if finding.grade == "C"],
            deferred=_deferred(round_, raised, rulings),
            edits=list(edits),
        )
        if verdict == "REGRESS":
            _send_back(round_, given, back_to)
        if edits:
            _edit(round_, edits)
        return ToolResult("Recorded.", final=given.model_dump())

    if phase.has_note:
        write_atomic(_work(round_, "arbiter") / NOTE_FILE, round_.note.template)
    return Verdict.model_validate(_ask(round_, "arbiter", tool(submit), reviews=reviews).final)


def arbitrate(round_: Round) -> None:
    problems = round_.check.problems
    if not problems and (referred := responses.requests(round_, round_.note)):
        summary = " ".join(f"{each.id} goes to phase {each.due}." for each in referred)
        verdict = Verdict(
            decision="REFER", date=now(), summary=summary, open=round_.carried, referred=referred
        )
    elif not problems and panel.is_untouched(round_):
        verdict = Verdict(decision="PASS", date=now(), summary="Nothing has changed here.")
    elif problems or "critical" not in round_.reviews:
        carried = round_.carried
        verdict = Verdict(decision="ITERATE", date=now(), summary="A check failed.", open=carried)
    elif panel.needs_arbiter(round_) or round_.journal("arbiter").exists():
        verdict = _arbiters_verdict(round_)
    else:
        summary = (
            "The checks hold, and no review found an A or a B, so the arbiter was not asked. "
            f"The critical reviewer says: {round_.reviews['critical'].summary}"
        )
        verdict = Verdict(decision="PASS", date=now(), summary=summary)
    write_atomic(round_.folder / "review" / "ADJUDICATION.md", _adjudication(verdict, problems))
    save(round_.folder / "verdict.json", verdict)
    agreed = verdict.said in (None, verdict.decision)
    overruled = "" if agreed else f" (the arbiter said {verdict.said})"
    counts = f"{len(verdict.open)} findings open, {len(problems)} checks failed"
    report_step(round_, "verdict", f"{verdict.decision}{overruled}: {counts}")


def _adjudication(verdict: Verdict, problems: Sequence[str]) -> str:
    lines = [f"# Verdict: {verdict.decision}", "", verdict.summary, ""]
    if verdict.said not in (None, verdict.decision):
        lines += [f"The arbiter said {verdict.said}, which the program has ruled out.", ""]
    lines += [f"- Failed check: {problem}" for problem in problems]
    lines += [f"- {r.id}: {r.ruling}, {r.grade}. {r.reason}" for r in verdict.rulings]
    remaining = f"\n\n# Open findings\n{_described(verdict.open)}" if verdict.open else "\n"
    return "\n".join(lines) + remaining
