"""The answers to comments: the template that the note writer fills in, its checks and its PDF."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import cast

from attobarn.analysis.blinding.mounts import tools_sandbox
from attobarn.analysis.note.format import escape, with_math
from attobarn.analysis.note.lint import check_prose, citation_keys, doubtful_prose
from attobarn.analysis.note.render import render
from attobarn.analysis.note.typeset import typeset
from attobarn.analysis.state import versions
from attobarn.analysis.state.comments import Comment
from attobarn.analysis.state.folder import Round
from attobarn.analysis.state.frozen import result_hash
from attobarn.analysis.state.phases import RESPONSES
from attobarn.analysis.state.progress.events import printable
from attobarn.analysis.state.records import Action, Finding, NoteDraft, Response
from attobarn.analysis.state.results import Outputs, read_outputs
from attobarn.analysis.writing import citations, signature
from attobarn.analysis.writing.names import identifiers
from attobarn.files import write_atomic

ACTIONS: dict[Action, str] = {
    "reply": "Reply",
    "prose": "Changed the text",
    "cross-check": "Added a cross-check",
    "change": "Changed the analysis",
}
LOG = 0  # In place of a comment's number: the section that lists the changes.
_HEADING = re.compile(
    r"(?im)^#+[ \t]*(?:changes[ \t]*:?[ \t]*|(?:v\d+:)?comment[- ](\d{1,9})\b[ \t:]*(.*))$"
)
_ASK = re.compile(r"ask(?: phase)? (\w+)")


@dataclass
class Section:
    number: int
    action: str
    text: str

    @property
    def heading(self) -> str:
        return "# Changes" if self.number == LOG else f"# comment-{self.number}: {self.action}"

    @property
    def asked_of(self) -> str | None:
        """The phase whose analyst is to act on the comment."""
        return found[1] if (found := _ASK.fullmatch(self.action)) else None


def sections(template: str) -> list[Section]:
    parts = _HEADING.split(template.replace("\r\n", "\n"))[1:]
    return [
        Section(int(number or LOG), " ".join((action or "").lower().split()), text.strip())
        for number, action, text in zip(parts[::3], parts[1::3], parts[2::3], strict=True)
    ]


def comments_for(round_: Round) -> dict[int, Comment]:
    """Those that the round's note must answer."""
    return {} if round_.phase.later else versions.pending(round_.analysis)


def skeleton(round_: Round, earlier: str) -> str:
    """A section for each comment, with what an earlier round of this revision wrote in it."""
    comments = comments_for(round_)
    kept = {section.number: section for section in sections(earlier)}
    if kept.keys().isdisjoint(comments):
        kept = {}
    listed = (kept.get(number, Section(number, "", "")) for number in (LOG, *comments))
    return "\n\n".join(f"{each.heading}\n\n{each.text}".strip() for each in listed) + "\n"


def origin(comment: Comment) -> str:
    page = comment.page and f"page {comment.page}"
    parts = [comment.author, comment.source, comment.label, page or ""]
    return printable(", ".join(filter(None, parts)))


def requests(round_: Round, note: NoteDraft) -> list[Finding]:
    """The comments that the writer passes on, each as a finding that is due in some phase."""
    comments, version = comments_for(round_), len(versions.made(round_.analysis))
    return [
        Finding(
            id=f"v{version}:comment-{section.number}",
            grade="B",
            target="analysis",
            problem=comment.text or "The passage is marked.",
            evidence=f"A comment on the final note ({origin(comment)})."
            + (f" It marks: {comment.quote}" if comment.quote else ""),
            remedy=section.text,
            due=section.asked_of,
        )
        for section in sections(note.responses)
        if section.asked_of and (comment := comments.get(section.number))
    ]


def _earlier(round_: Round) -> dict[str, Outputs]:
    """A response may also quote the version that was commented on, as `v1.NAME`."""
    analysis = round_.analysis
    version = len(versions.made(analysis))
    old = read_outputs(versions.folder(analysis, version))[0]
    return {**analysis.earlier_outputs(round_.phase), f"v{version}": old}


def _untrue(round_: Round, note: NoteDraft, action: str) -> str:
    """Why the program knows that this is not what was done."""
    last = versions.latest(round_.analysis)
    assert last
    ask = "Ask the analyst for it first, or choose another action"
    if action == "prose" and versions.text_hash(note) == last.basis.text:
        return "the note's text is unchanged. Change it, or make this a reply"
    if action == "cross-check" and round_.draft.code == last.basis.code[round_.phase.id]:
        return f"no code has been added. {ask}"
    if action == "change" and result_hash(round_.code) == last.basis.frozen:
        return f"the result's code is unchanged. {ask}"
    return ""


def _may_ask(round_: Round) -> bool:
    last = versions.latest(round_.analysis)
    assert last
    rounds = (Round(round_.analysis, round_.phase, n) for n in range(1, round_.number))
    verdicts = (each.verdict for each in rounds if each.number > last.basis.rounds[each.phase.id])
    asked = sum(verdict.decision == "REFER" for verdict in verdicts if verdict)
    return asked <= round_.analysis.config.max_regressions


def _faults(round_: Round, note: NoteDraft, section: Section) -> Iterator[str]:
    if section.asked_of:
        able = [phase.id for phase in round_.phase.earlier if phase.view]
        if not able:
            yield "there is nobody to ask. Do it yourself, and say what you did."
        elif section.asked_of not in able:
            yield f"ask one of the phases {', '.join(able)}."
        if not _may_ask(round_):
            yield "the analyst has been asked as often as it may be. Reply with what is known."
        return
    if section.number != LOG and section.action not in ACTIONS:
        yield f"end the heading with one of: {', '.join(ACTIONS)}, ask PHASE."
    elif why := _untrue(round_, note, section.action):
        yield f"it says {section.action}, but {why}."
    if re.search(r"(?m)^#+ ", section.text):
        yield "it can hold no heading."
    if section.number == LOG and re.search(r"!\[|\[@|\{#", section.text):
        yield "the list of changes can hold no figure, table or citation."


def problems(round_: Round, note: NoteDraft) -> list[str]:
    """No comment is without its answer, and each answer passes the checks of all prose."""
    if not (comments := comments_for(round_)):
        return []
    found = sections(note.responses)
    numbers, said = [section.number for section in found], list[str]()
    if missing := sorted(comments.keys() - {each.number for each in found if each.text}):
        names = ", ".join(f"comment-{number}" for number in missing)
        said.append(f"{RESPONSES} needs a heading with text under it for {names}.")
    is_final = not any(section.asked_of for section in found)
    has_log = any(section.number == LOG and section.text for section in found)
    if is_final and not has_log and not _untrue(round_, note, "prose"):
        said.append(f"{RESPONSES} needs a list of the note's changes under `# Changes`.")
    outputs, earlier = round_.computed.outputs, _earlier(round_)
    keys, names_ = citation_keys(note.bibtex), identifiers(round_.analysis)
    for section in (each for each in found if each.text):
        faults = list(_faults(round_, note, section))
        if section.number not in (LOG, *comments) or numbers.count(section.number) > 1:
            faults = ["there is no such comment, or its heading is repeated."]
        if is_final:
            faults += check_prose(
                section.text, outputs, earlier, citations=keys, identifiers=names_
            )
        said += [f"{RESPONSES}, under `{section.heading}`: {fault}" for fault in faults]
    return said


def doubtful(round_: Round) -> list[str]:
    """The numerals in sound responses that only a reviewer can judge."""
    if not comments_for(round_) or requests(round_, round_.note):
        return []
    given = round_.computed.outputs, _earlier(round_), identifiers(round_.analysis)
    return [
        f"{RESPONSES}, under `{section.heading}`, {each}"
        for section in sections(round_.note.responses)
        for each in doubtful_prose(section.text, *given)
    ]


def filled(round_: Round, note: NoteDraft, outputs: Outputs) -> list[Response]:
    """Each comment's response, in order, from a sound template with no request in it."""
    if not (comments := comments_for(round_)):
        return []
    by_number, earlier = {each.number: each for each in sections(note.responses)}, _earlier(round_)
    return [
        Response(
            comment=number,
            action=cast("Action", by_number[number].action),
            text=render(by_number[number].text, outputs, earlier),
        )
        for number in comments
    ]


def changes(round_: Round, outputs: Outputs) -> list[str]:
    """The writer's list of changes, each item as one line of literal Markdown."""
    note = round_.note if (round_.folder / "note.json").exists() else NoteDraft()
    found = [each.text for each in sections(note.responses) if each.number == LOG]
    if not (found and comments_for(round_)) or problems(round_, note) or requests(round_, note):
        return []
    items = re.split(r"(?m)^[ \t]*(?:[-*+]|\d+[.)])[ \t]+|\n\s*\n", found[0])
    text = render("\n\n".join(items), outputs, _earlier(round_))
    return [with_math(item) for item in re.split(r"\n\s*\n", text) if item.strip()]


def _quoted(comment: Comment) -> str:
    """Its words are text, whatever marks they hold."""
    paragraphs = re.split(r"\n\s*(?:\n|(?=[-*•] |\(?\w{1,3}[.)] ))", printable(comment.text))
    lines = [escape(" ".join(each.split())) for each in paragraphs if each.strip()]
    marked = [f"*On:* “{escape(printable(comment.quote))}”"] if comment.quote else []
    return "\n>\n".join(f"> {line}" for line in [*marked, *lines])


def write(
    round_: Round, note: NoteDraft, outputs: Outputs, files: Path, target: Path, date: str
) -> list[Response]:
    """Write RESPONSES.md and its PDF in `target`."""
    analysis, comments = round_.analysis, comments_for(round_)
    given, version = filled(round_, note, outputs), versions.number(analysis)
    summary = "Each comment is quoted as it was sent. A language model wrote the responses, and "
    summary += "their numbers come from the same run of the code as those in the note."
    blocks = [
        f"---\ntitle: Responses to the comments on version {version - 1}\nabstract: |\n  "
        f"{summary if given else 'This version answers no comments. The note lists its changes.'}"
        "\n---"
    ]
    for response in given:
        comment = comments[response.comment]
        blocks += [f"# Comment {response.comment} {{-}}", f"*From:* {escape(origin(comment))}"]
        gap = " " if response.text[:1].isalpha() else "\n\n"  # A list or a table begins a block.
        blocks += [_quoted(comment), f"**{ACTIONS[response.action]}.**{gap}{response.text}"]
    markdown = "\n\n".join(blocks) + "\n"
    write_atomic(target / RESPONSES, markdown)
    typeset(
        markdown,
        figures=files / "figures",
        bibtex=note.bibtex,
        standings={k: s.model_dump() for k, s in citations.standings(analysis, note).items()},
        notices=[],
        label=f"{signature.label_of(analysis.config)}, responses with version {version}",
        date=date,
        closing="",
        pdf=(target / RESPONSES).with_suffix(".pdf"),
        sandbox=tools_sandbox(analysis),
        contents=False,
        quoted="".join(f"{origin(c)}{c.quote}{c.text}" for c in comments.values()),
        cache=None if round_.verdict else round_.folder / "scratch" / "typeset-responses",
    )
    return given
