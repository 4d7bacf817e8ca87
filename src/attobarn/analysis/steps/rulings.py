"""What the arbiter's rulings may do to a finding. The program cannot know that one is true, but it
knows when a ruling cannot be."""

import re
from collections.abc import Collection, Sequence

from attobarn.agent.tools.base import ToolError
from attobarn.analysis.state.folder import Round
from attobarn.analysis.state.records import Finding, Ruling


def _work(round_: Round, target: str) -> list[object]:
    """All that could mend a finding with this target. The experiment log mends nothing."""
    draft, outputs = round_.draft, round_.computed.outputs
    if target == "note" or round_.phase.view is None:
        texts = [round_.note.template, round_.note.bibtex, round_.note.responses]
        texts += [] if round_.phase.has_note else [draft.artifact, draft.bibtex]
    else:
        texts = [draft.artifact, draft.commitments, draft.bibtex]
    return [draft.code, outputs, *(text.split() for text in texts)]


def worked_on(round_: Round) -> set[str]:
    """The carried findings whose subject differs from each version in which they stood."""
    found = set()
    for finding in round_.carried:
        earlier, faulty = round_, []
        while finding.id in (each.id for each in earlier.carried) and earlier.before:
            earlier = earlier.before
            if earlier.reviews:
                faulty.append(_work(earlier, finding.target))
            if earlier.ticket and finding.id in (each.id for each in earlier.ticket.findings):
                break
        if _work(round_, finding.target) not in faulty:
            found.add(finding.id)
    return found


def _covering(ruling: Ruling, rulings: dict[str, Ruling]) -> Ruling:
    """The ruling that settles a duplicate: the last in the chain of those that it names."""
    passed = [ruling.id]
    while ruling.ruling == "duplicate":
        words = re.findall(r"\w[\w:.-]*\w", ruling.of or ruling.reason)
        named = next((word for word in words if word in rulings and word != ruling.id), None)
        if named is None or named in passed:
            raise ToolError(
                f"{passed[0]} is the duplicate of nothing. In `of`, name the finding that covers "
                "it, and uphold, refute, resolve or accept that one."
            )
        passed.append(named)
        ruling = rulings[named]
    return ruling


def _check(finding: Finding, ruling: Ruling, has_changed: bool) -> None:
    """`ruling` is the finding's own, or that of the one which covers it."""
    name = finding.id
    if ruling.id != name:
        if ruling.grade > finding.grade:
            raise ToolError(
                f"{name} is graded {finding.grade}, so it is no duplicate of {ruling.id}, which "
                f"you grade {ruling.grade}. Raise that grade, or rule on {name} itself."
            )
        name = f"{name}, which shares the ruling on {ruling.id}"
    if "A" in (finding.grade, ruling.grade) and (
        ruling.ruling == "accepted" or (ruling.ruling, ruling.grade) == ("upheld", "C")
    ):
        raise ToolError(
            f"An A cannot be accepted, or made a C: {name}. Uphold it, or refute it if it is false."
        )
    if ruling.ruling == "resolved" and not has_changed:
        raise ToolError(
            f"Nothing that could mend it has changed since it was raised or last upheld: {name}. "
            "So it is not resolved. Uphold it, or refute it if it is false."
        )


def still_open(
    findings: Sequence[Finding],
    rulings: Sequence[Ruling],
    changed: Collection[str] = (),
    edited: Collection[str] = (),
) -> list[Finding]:
    """The findings upheld as A or B. ToolError unless every A and B has one sound ruling.

    Only those in `changed` can have been resolved, and those for which the arbiter has `edited` the
    note, with their duplicates. An edit mends no fault of the analysis by way of one in the note.
    """
    by_id = {finding.id: finding for finding in findings}
    ruled = [ruling.id for ruling in rulings]
    if unknown := [name for name in ruled if name not in by_id or ruled.count(name) > 1]:
        raise ToolError(f"Unknown or repeated ids: {unknown}. The findings are {list(by_id)}.")
    if missing := [f.id for f in findings if f.grade != "C" and f.id not in ruled]:
        raise ToolError(f"Rule on every A and B finding. Missing: {', '.join(missing)}.")
    by_ruled, grades = dict(zip(ruled, rulings, strict=True)), {}
    for own in rulings:
        finding, ruling = by_id[own.id], own
        if (finding.grade, own.grade) != ("C", "C"):
            ruling = _covering(own, by_ruled)
            shares = ruling.id in edited and finding.target in ("note", by_id[ruling.id].target)
            _check(finding, ruling, shares or own.id in (*changed, *edited))
        if ruling.ruling != "upheld" or ruling.grade == "C":
            continue
        # The writer cannot mend the analysis, so a finding on the note does not stand for it.
        if ruling is own or (finding.target, by_id[ruling.id].target) == ("analysis", "note"):
            # Were an A to become a B, the next round could accept it.
            grades[own.id] = "A" if finding.grade == "A" else ruling.grade
    return [by_id[name].model_copy(update={"grade": grade}) for name, grade in grades.items()]
