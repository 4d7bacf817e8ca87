"""What came of each case, as `review.json` keeps it."""

import json
import math
from collections.abc import Iterable
from pathlib import Path
from typing import Literal, Self

from pydantic import Field

from attobarn.agent.journal import restore
from attobarn.analysis.evaluation.review.cases import Case
from attobarn.analysis.state.folder import Round, load_if_there
from attobarn.analysis.state.phases import REVIEWERS
from attobarn.analysis.state.records import Finding, Review, Stored
from attobarn.files import Strict

FILE = "review.json"
# "blocked" is any round that did not pass, though no open finding names a planted mistake.
type Result = Literal["pending", "halted", "caught", "missed", "blocked", "passed"]


class Effort(Strict):
    """`bytes_sent` counts every request whole, with its pictures in base64. None is unknown."""

    calls: int = 0
    bytes_sent: int = 0
    tokens: int | None = 0
    cost: float | None = 0.0

    @classmethod
    def of(cls, journal: Path) -> Self:
        def size(text: object, images: Iterable[str] = ()) -> int:
            files = (journal.with_suffix(".images") / name for name in images)
            return len(json.dumps(text)) + sum(4 * file.stat().st_size // 3 for file in files)

        state = restore(journal)
        start, totals, sent = state.start, state.totals, 0
        request = size([start.system, start.task, start.tools], start.images)
        for turn in state.turns:
            sent += request
            request += size(turn.message) + sum(
                size(r.text, r.images) for r in turn.results.values()
            )
        tokens = (totals.prompt_tokens + totals.completion_tokens) or (None if totals.calls else 0)
        return cls(calls=totals.calls, bytes_sent=sent, tokens=tokens, cost=totals.cost)

    @classmethod
    def total(cls, parts: Iterable["Effort"]) -> Self:
        parts = list(parts)
        tokens = [part.tokens for part in parts if part.tokens is not None]
        costs = [part.cost for part in parts if part.cost is not None]
        return cls(
            calls=sum(part.calls for part in parts),
            bytes_sent=sum(part.bytes_sent for part in parts),
            tokens=sum(tokens) if len(tokens) == len(parts) else None,
            cost=math.fsum(costs) if len(costs) == len(parts) else None,
        )


class Said(Strict):
    """A finding, whether the verdict left it open, and whether its words name the mistake."""

    by: str
    id: str
    grade: str
    open: bool
    matches: bool
    problem: str
    evidence: str
    remedy: str


class Outcome(Strict):
    """`folder` is a random word. `mistake` is empty for a clean case."""

    case: int
    phase: str
    mistake: str
    folder: str = Field(pattern=r"^[0-9a-f]+$")
    result: Result = "pending"
    message: str = ""
    decision: str | None = None
    caught_by: list[str] = []
    findings: list[Said] = []
    warnings: list[str] = []
    effort: Effort = Effort()

    @property
    def is_done(self) -> bool:
        return self.result not in ("pending", "halted")


class Summary(Strict):
    """Only cases that reached a verdict count as faulty or clean; all count towards the effort."""

    cases: int
    faulty: int
    caught: int
    clean: int
    clean_blocked: int
    effort: Effort


class ReviewEvaluation(Stored):
    model: str
    simulated: Literal[True] = True
    authors: Literal["scripted, model-written"] = "scripted, model-written"
    cases: list[Outcome] = []

    @property
    def summary(self) -> Summary:
        faulty = [each.result for each in self.cases if each.is_done and each.mistake]
        clean = [each.result for each in self.cases if each.is_done and not each.mistake]
        return Summary(
            cases=len(self.cases),
            faulty=len(faulty),
            caught=faulty.count("caught"),
            clean=len(clean),
            clean_blocked=clean.count("blocked"),
            effort=Effort.total(each.effort for each in self.cases),
        )


def _findings(round_: Round, case: Case, still_open: list[Finding]) -> list[Said]:
    """An open finding that no reviewer raised is the arbiter's own."""
    found: dict[str, tuple[str, Finding]] = {}
    for role in REVIEWERS:
        review = load_if_there(round_.folder / f"{role}.json", Review) or Review()
        found |= {finding.id: (role, finding) for finding in review.findings}
    for finding in still_open:
        found[finding.id] = found[finding.id][0] if finding.id in found else "arbiter", finding
    return [
        Said(
            by=role,
            open=finding in still_open,
            matches=case.is_named_by(finding),
            **finding.model_dump(include={"id", "grade", "problem", "evidence", "remedy"}),
        )
        for role, finding in found.values()
    ]


def judged(outcome: Outcome, case: Case, round_: Round) -> Outcome:
    """With the round's effort so far and, if it has a verdict, what that means."""
    effort = Effort.total(map(Effort.of, round_.folder.glob("journal/*.jsonl")))
    if (verdict := round_.verdict) is None:
        return outcome.model_copy(update={"effort": effort})
    findings = _findings(round_, case, verdict.open)
    result, by = "blocked", []
    if verdict.decision == "PASS":
        result = "missed" if case.mistake else "passed"
    elif any(each.open and each.matches for each in findings):
        result = "caught"
        by = list(dict.fromkeys(f.by for f in findings if f.matches and (f.open or f.grade != "C")))
    known = {"result": result, "message": "", "decision": verdict.decision, "caught_by": by}
    return outcome.model_copy(update=known | {"findings": findings, "effort": effort})
