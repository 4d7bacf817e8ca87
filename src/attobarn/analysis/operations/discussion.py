"""A person at a gate: a summary, questions to the author, and a new adjudication of the answers.

A terminal holds this as a conversation. Anywhere else it goes through HUMAN_FEEDBACK.md.
"""

import hashlib
import re
from dataclasses import dataclass
from itertools import count
from pathlib import Path
from typing import Any, Literal

from attobarn.agent.tools.base import Tool, ToolResult, tool
from attobarn.analysis.agents.roles import run_role
from attobarn.analysis.blinding import gate, inputs
from attobarn.analysis.operations import sparing, steering, toolkit, vetting
from attobarn.analysis.state.folder import Analysis, Round, load_if_there
from attobarn.analysis.state.history import Approved
from attobarn.analysis.state.phases import Phase, Role
from attobarn.analysis.state.records import Discussion, Exchange, Words
from attobarn.analysis.writing import commitments
from attobarn.errors import AttobarnError, UsageError
from attobarn.files import read_text, save, suggest, write_atomic

SUMMARY, ADJUDICATION = "CODESIGN_SUMMARY.md", "CODESIGN_ADJUDICATION.md"
QUESTIONS, CHANGES, APPROVAL = HEADINGS = ("Questions", "Changes", "Approved by")
# What people write in place of a name, to say that nobody approves.
NO_NAME = re.compile(
    r"(?i)^\W*(?:$|no\b|(?:see|send|sent|tell|call|read|get|[a-z]{5,}ing) )|\bfor (?!the\b)"
    r"|\b(?:not|none|nobody|someone|n/a|tb[acd]|todo|xx+|pending|undecided|unapproved|hold"
    r"|later|soon|tomorrow|(?:mon|tues|wednes|thurs|fri)day|maybe|yet|until|after|once|if|unless"
    r"|(?:a?wait|ask|check|need|reject|e?mail|remind|discuss|confirm|review)(?:s|ed|ing)?)\b"
)
# The words of a name or a title that begin with a small letter.
PARTICLE = re.compile(r"van|von|de[lnr]?|d[aiou]|d[ao]s|l[ae]|te[nr]|[ae]l|bin|ibn|y|and|for|the")
# The approval stands first, since people type their remarks at the end of a file.
BLANK = f"""\
<!-- Write under one of these headings, and resume the analysis. -->

# {APPROVAL}
<!-- Your name, and nothing else, opens the gate. -->

# {CHANGES}
<!-- The author makes them, and the phase is checked and reviewed again. -->

# {QUESTIONS}
<!-- The author answers in {SUMMARY}, and the arbiter then judges the phase anew. -->
"""


@dataclass(frozen=True)
class Talk:
    """All that is said at the gate after one round."""

    round: Round

    @property
    def _folder(self) -> Path:
        return gate.feedback_path(self.round.analysis, self.round.phase).parent

    @property
    def record(self) -> Discussion:
        return load_if_there(self.round.folder / "discussion.json", Discussion) or Discussion()

    @property
    def transcript(self) -> str:
        return "\n\n".join(
            f"**Question:** {e.question}\n\n{e.answer}" for e in self.record.exchanges
        )

    def summary(self) -> str:
        round_, phase = self.round, self.round.phase
        assert round_.verdict
        artifact = read_text(round_.analysis.folder(phase) / "outputs" / phase.artifact)
        parts = [f"# Phase {phase.id}: {phase.name}"]
        for title in ("Summary", "Open issues"):
            if found := re.search(
                rf"^#+ [^\n]*{title}[^\n]*\n(.*?)(?=^#+ |\Z)", artifact, re.M | re.S | re.I
            ):
                parts += [f"## {title}", found[1].strip()]
        parts += ["## Commitments", commitments.table(round_.draft.commitments)]
        parts += ["## The verdict", round_.verdict.summary]
        if warnings := round_.check.warnings:
            parts += ["## Warnings from the checks", "\n".join(f"- {each}" for each in warnings)]
        return "\n\n".join(parts)

    def write_summary(self) -> None:
        asked = f"\n\n## Questions and answers\n\n{self.transcript}" if self.transcript else ""
        text = f"{self.summary()}{asked}\n"
        sparing.replace(self.round.analysis, self._folder / SUMMARY, text.encode())

    def _run(self, role: Role, task: str, submit: Tool, question: str = "") -> dict[str, str]:
        inputs.require_fresh(self.round.analysis, self.round.phase)
        toolkit.upgrade(self.round.analysis)
        # The journal is named after what was said, so that a crash repeats no call.
        said = hashlib.sha256((self.transcript + question).encode()).hexdigest()[:8]
        work = self.round.folder / "scratch" / f"{role}.{task}.{said}"
        facts: dict[str, Any] = {"discussion": self.transcript, "question": question}
        final = run_role(self.round, role, work, [submit], task=task, **facts).final
        if final is None:
            raise AttobarnError(
                f"The {role} gave no answer. Try again, or change `model:` in analysis.yaml."
            )
        return final

    def ask(self, question: str) -> str:
        def submit(answer: Words) -> ToolResult:
            """Give your answer to the physicist."""
            return ToolResult("Passed on.", final={"answer": answer})

        answer = self._run("executor", "answer", tool(submit), question=question)["answer"]
        record = self.record
        record.exchanges.append(Exchange(question=question, answer=answer))
        save(self.round.folder / "discussion.json", record)
        self.write_summary()
        return answer

    def adjudicate(self) -> str | None:
        """Judge the phase anew in the light of what was said. If it is reopened, return why."""
        record = self.record
        if record.adjudicated == len(record.exchanges):
            return None

        def submit(verdict: Literal["PROCEED", "REVISE"], summary: Words) -> ToolResult:
            """Give the verdict. For REVISE, the summary tells the author what to change."""
            return ToolResult("Recorded.", final={"verdict": verdict, "summary": summary})

        given = self._run("arbiter", "readjudicate", tool(submit))
        write_atomic(self._folder / ADJUDICATION, f"# {given['verdict']}\n\n{given['summary']}\n")
        if revise := given["verdict"] == "REVISE":
            self.request(f"(The arbiter, on the discussion below.) {given['summary']}")
        record.adjudicated = len(record.exchanges)
        save(self.round.folder / "discussion.json", record)
        return given["summary"] if revise else None

    def request(self, changes: str) -> None:
        said = f"\n\nThe discussion so far:\n\n{self.transcript}" if self.transcript else ""
        steering.guide(self.round, changes + said)


def at_gate(analysis: Analysis) -> Talk | None:
    phase = gate.waiting_at(analysis)
    return Talk(analysis.current(phase)) if phase else None


def prepare(analysis: Analysis, phase: Phase) -> None:
    """Lay out the summary, and the form in which a person can answer."""
    Talk(analysis.current(phase)).write_summary()
    form = gate.feedback_path(analysis, phase)
    if form.exists() and form.read_bytes() != BLANK.encode():
        # It was written about other work, and a name in it must not approve this.
        names = (form.with_stem(f"{form.stem}.unused-{number}") for number in count(1))
        form.rename(next(name for name in names if not name.exists()))
    write_atomic(form, BLANK)


def _is_name(text: str) -> bool:
    """Unblinding cannot be undone, so what may be a remark is no name."""
    words = text.split()
    small = [word for word in words[1:] if word.islower() and not PARTICLE.fullmatch(word)]
    is_sentence = re.search(r"[?!]|\b[a-z]+\.$", text) or len(words) > 8
    return not (NO_NAME.search(text) or is_sentence or (small and len(words) > 2))


def read_form(path: Path) -> dict[str, str]:
    """What is written under each heading of the form."""
    text = re.sub(r"<!--.*?-->", "", read_text(path), flags=re.S)
    names = "|".join(heading.replace(" ", r"\s+") for heading in HEADINGS)
    before, *parts = re.split(rf"^[ \t]*#+[ \t]*({names})\b[ \t]*:?", text, flags=re.M | re.I)
    if stray := before.strip():
        hint = suggest(stray.splitlines()[0].strip("# "), list(HEADINGS)) or "."
        raise UsageError(f"{path}: {stray[:40]!r} stands under none of its headings{hint}")
    filled: dict[str, str] = {}
    for heading, body in zip(parts[::2], parts[1::2], strict=True):
        name = " ".join(heading.split()).capitalize()
        if body.strip():
            filled[name] = f"{filled.get(name, '')}\n\n{body.strip()}".strip()
    if APPROVAL in filled and (len(filled) > 1 or "\n" in filled[APPROVAL]):
        raise UsageError(f"{path}: an approval is one name, with no question or change beside it.")
    if APPROVAL in filled and not _is_name(name := filled[APPROVAL]):
        raise UsageError(
            f"{path}: {name!r} is no approval. Write only a name there, or move it under "
            f"{QUESTIONS} or {CHANGES}. If it is a name, give it to `approve --by`."
        )
    return filled


def refuse_unanswered(analysis: Analysis) -> None:
    """Call it before a gate is opened by other means than its form."""
    phase = gate.waiting_at(analysis)
    form = phase and gate.feedback_path(analysis, phase)
    if form and form.exists() and read_form(form).keys() - {APPROVAL}:
        raise UsageError(
            f"{form} holds questions or changes that have had no answer. Take them out, or have "
            f"them answered first:  {gate.command(analysis, 'resume')}"
        )


@dataclass(frozen=True)
class Feedback:
    talk: Talk
    filled: dict[str, str]
    approval: Approved | None


def feedback(analysis: Analysis) -> Feedback | None:
    """The form at the gate where the analysis waits. UsageError if it cannot be acted on."""
    talk = at_gate(analysis)
    form = talk and gate.feedback_path(analysis, talk.round.phase)
    if not (talk and form and form.exists() and (filled := read_form(form))):
        return None
    vetting.refuse_words(analysis, "\n".join(filled.values()), "the form")
    if QUESTIONS in filled and inputs.stale_views(analysis, talk.round.phase.views):
        raise UsageError(
            "The samples have changed since their views were built, so the author cannot answer "
            f"yet. Take the questions out of {form}, resume, and then ask them."
        )
    approval = steering.approval(analysis, filled[APPROVAL]) if APPROVAL in filled else None
    return Feedback(talk, filled, approval)


def take_feedback(given: Feedback) -> str | None:
    """Act on the form, and say what came of it."""
    talk, filled, said = given.talk, given.filled, []
    analysis = talk.round.analysis
    if given.approval:
        steering.approve(analysis, given.approval)
    if QUESTIONS in filled:
        known = {exchange.question: exchange.answer for exchange in talk.record.exchanges}
        said.append(known.get(filled[QUESTIONS]) or talk.ask(filled[QUESTIONS]))
    if CHANGES in filled:
        talk.request(filled[CHANGES])
    elif QUESTIONS in filled:
        why = talk.adjudicate()
        said.append(f"The arbiter asks for changes: {why}" if why else "The verdict stands.")
    write_atomic(gate.feedback_path(analysis, talk.round.phase), BLANK)
    return "\n\n".join(said) or None
