"""The three reviews of a round, and the arbiter's verdict on them."""

import re
import shutil
from collections.abc import Sequence
from typing import Any

from attobarn.agent.tools.base import Tool, ToolError, ToolResult, tool
from attobarn.analysis.agents.briefs import figures_in
from attobarn.analysis.agents.roles import run_role
from attobarn.analysis.blinding import regression
from attobarn.analysis.state.folder import Round, now
from attobarn.analysis.state.phases import Role
from attobarn.analysis.state.progress import report_step
from attobarn.analysis.state.records import (
    Decision,
    Finding,
    Raised,
    Review,
    Ruling,
    Verdict,
    Words,
)
from attobarn.analysis.steps.rulings import still_open, worked_on
from attobarn.errors import AttobarnError
from attobarn.files import save, write_atomic
from attobarn.models.images import name_of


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


def _numbered(round_: Round, role: Role, raised: Sequence[Raised]) -> list[Finding]:
    """ToolError if an A or a B points to nothing that exists."""
    known, findings = _places(round_) if raised else set(), []
    for number, item in enumerate(raised, 1):
        words = re.findall(r"\w[\w.+-]*\w", f"{item.problem} {item.evidence}")
        places = sorted(known.intersection(words))
        if item.grade != "C" and not places:
            raise ToolError(
                f"Finding {number} is graded {item.grade}, so its evidence must name a file that "
                f"exists, such as {round_.phase.artifact}, a figure's or a module's."
            )
        name = f"{role}-{round_.number}.{number}"
        findings.append(Finding(id=name, places=places, **item.model_dump()))
    return findings


def _ask(round_: Round, role: Role, submit: Tool, **facts: Any) -> tuple[dict[str, Any], int]:
    """A role's submission, and how many of its figures it never saw.

    A review that was not made can never count as a clean one.
    """
    work = round_.folder / "scratch" / role
    result = run_role(round_, role, work, [submit], carried=round_.carried, **facts)
    if result.final is None:
        cure = "a higher --max-turns" if result.stop == "turns" else "the same or another --model"
        why = result.problem.rstrip(".") or result.stop.replace("_", " ")
        raise AttobarnError(
            f"The {role} step of phase {round_.phase.id} ended without submitting ({why}). "
            f"Resume with {cure}."
        )
    shutil.rmtree(work, ignore_errors=True)
    figures = figures_in(round_, role).values()
    return result.final, sum(name_of(figure) not in result.shown for figure in figures)


def _described(findings: Sequence[Finding]) -> str:
    return "".join(
        f"\n## {f.id}: {f.grade}, {f.target}\n\n{f.problem}\n\n"
        f"Evidence: {f.evidence}\n\nRemedy: {f.remedy}\n"
        for f in findings
    )


def review(round_: Round, role: Role) -> None:
    def submit(summary: Words, findings: list[Raised]) -> ToolResult:
        """Hand in your review: your judgement with what you verified, and your findings, if any."""
        made = Review(summary=summary, findings=_numbered(round_, role, findings))
        return ToolResult("Handed in.", final=made.model_dump())

    if role not in round_.phase.reviewers:  # A job for all reviewers leaves a record of each.
        made = Review(held=False, summary="Not held in this phase.")
    elif round_.check.problems:
        made = Review(held=False, summary="Not held, because a check failed.")
    else:
        final, unseen = _ask(round_, role, tool(submit))
        made = Review.model_validate(final | {"unseen": unseen})
        grades = "".join(finding.grade for finding in made.findings)
        report_step(round_, role, ", ".join(f"{grades.count(g)} {g}" for g in "ABC"))
    text = f"# The {role} review\n\n{made.summary}\n{_described(made.findings)}"
    write_atomic(round_.folder / "review" / f"{role}_review.md", text)
    save(round_.folder / f"{role}.json", made)


def decide(said: Decision, open_findings: Sequence[Finding], problems: Sequence[str]) -> Decision:
    """An open finding or a failed check rules out PASS, whatever the arbiter says."""
    return "ITERATE" if said == "PASS" and (open_findings or problems) else said


def _send_back(round_: Round, verdict: Verdict, back_to: str) -> None:
    earlier = [phase.id for phase in round_.phase.earlier]
    origin = back_to.strip().lower().removeprefix("phase").strip()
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


def arbitrate(round_: Round) -> None:
    reviews = {role: round_.review(role) for role in round_.phase.reviewers}
    raised = [*round_.carried, *(f for made in reviews.values() for f in made.findings)]
    problems = round_.check.problems

    def submit(
        verdict: Decision,
        summary: Words,
        rulings: list[Ruling],
        own_findings: Sequence[Raised] = (),
        back_to: str = "",
    ) -> ToolResult:
        """Give the verdict, a ruling on every A and B finding, and any fault that all missed.
        With REGRESS, `back_to` is the id of the phase in which the fault arose."""
        own = [f for f in _numbered(round_, "arbiter", own_findings) if f.grade != "C"]
        unsettled = [*still_open(raised, rulings, worked_on(round_)), *own]
        if verdict == "ITERATE" and not unsettled:
            raise ToolError("ITERATE needs an upheld A or B finding for the fixer to work on.")
        given = Verdict(
            decision=decide(verdict, unsettled, problems),
            date=now(),
            said=verdict,
            summary=summary,
            rulings=rulings,
            open=unsettled,
        )
        if verdict == "REGRESS":
            _send_back(round_, given, back_to)
        return ToolResult("Recorded.", final=given.model_dump())

    if problems or not all(made.held for made in reviews.values()):
        carried = round_.carried
        verdict = Verdict(decision="ITERATE", date=now(), summary="A check failed.", open=carried)
    else:
        verdict = Verdict.model_validate(_ask(round_, "arbiter", tool(submit), reviews=reviews)[0])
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
