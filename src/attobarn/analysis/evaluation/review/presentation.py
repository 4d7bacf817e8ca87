"""The cases as a table, with the findings that a person needs to confirm it."""

from collections.abc import Iterator

from attobarn.analysis.evaluation.review.outcomes import Effort, Outcome, ReviewEvaluation
from attobarn.analysis.state.progress import printable

COLUMNS = ("Case", "Phase", "Work", "Verdict", "Result", "By", "Calls", "MB sent", "Tokens", "Cost")
CAVEAT = (
    "A finding is taken to name the mistake if it holds certain words. Read those below to confirm."
)


def _effort(effort: Effort) -> list[str]:
    tokens = "unknown" if effort.tokens is None else f"{effort.tokens:,}"
    cost = "unknown" if effort.cost is None else f"${effort.cost:.2f}"
    return [str(effort.calls), f"{effort.bytes_sent / 1e6:.2f}", tokens, cost]


def _row(each: Outcome) -> list[str]:
    work, by = "faulty" if each.mistake else "clean", ", ".join(each.caught_by)
    found = [each.decision or "-", each.result, by or "-"]
    return [str(each.case), each.phase, work, *found, *_effort(each.effort)]


def _details(each: Outcome) -> Iterator[str]:
    yield f"Case {each.case}, in reviews/{each.folder}: {each.mistake or 'No mistake.'}"
    if each.message:
        yield f"  Halted: {each.message}"
    for warning in each.warnings:
        yield f"  The program warned the reviewers: {warning}"
    confirming = [said for said in each.findings if said.open and said.matches]
    for said in confirming or [f for f in each.findings if f.matches or f.open or f.grade != "C"]:
        state = "open" if said.open else "not open"
        words = ", has the words" if said.matches else ""
        text = " ".join(f"{said.problem} Evidence: {said.evidence}".split())
        yield f"  {said.by}, {said.grade}, {state}{words}: {text}"


def table(evaluation: ReviewEvaluation) -> str:
    total = evaluation.summary
    rows = [list(COLUMNS), *map(_row, evaluation.cases), ["All", *5 * [""], *_effort(total.effort)]]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    parts = [
        [f"{evaluation.model}, reviewing scripted, model-written work on simulated data."],
        ["  ".join(map(str.ljust, row, widths)).rstrip() for row in rows],
        [
            f"Mistakes caught: {total.caught} of {total.faulty}",
            f"Clean work blocked: {total.clean_blocked} of {total.clean}",
            CAVEAT,
        ],
        *map(_details, evaluation.cases),
    ]
    return printable("\n\n".join(map("\n".join, parts)))
