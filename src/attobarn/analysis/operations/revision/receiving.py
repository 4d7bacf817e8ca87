"""Taking in comments on the final note, and a person's word to an analysis that is at work."""

import textwrap
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from attobarn.analysis.blinding import gate, regression
from attobarn.analysis.operations import toolkit, vetting
from attobarn.analysis.operations.revision.comments import read_comments
from attobarn.analysis.scheduling.locks import controller_lock, step_lock
from attobarn.analysis.state import history, versions
from attobarn.analysis.state.comments import Comment
from attobarn.analysis.state.folder import NOTE, Analysis
from attobarn.analysis.state.migration import HISTORY
from attobarn.analysis.state.progress import printable, report
from attobarn.analysis.writing.account import change_log
from attobarn.errors import UsageError
from attobarn.files import sha256, write_atomic
from attobarn.models import keys

MAX_STEERING = 20_000
SHOWN = 10


@dataclass(frozen=True)
class Mail:
    """`known` counts the comments that had been sent before, and are not among the `new`."""

    new: list[Comment]
    files: Sequence[Path] = ()
    known: int = 0
    left_out: Sequence[str] = ()


def offer(analysis: Analysis) -> str:
    """The reviewers' open suggestions, and how to have them taken up."""
    if not (found := change_log.suggestions(analysis)):
        return ""
    lines = [f"  - {textwrap.shorten(printable(comment.text), 200)}" for comment in found[:SHOWN]]
    lines += [f"  and {len(found) - SHOWN} more"] if len(found) > SHOWN else []
    take = f"To take them as comments:  {gate.command(analysis, 'revise')} --suggestions"
    return "\n".join(
        ["The reviewers left these suggestions, which the report has in full:", *lines, take]
    )


def parting_words(analysis: Analysis) -> str:
    """What goes with a finished note."""
    results = (analysis.root / NOTE).parent
    names = {"Responses": "RESPONSES.pdf", "Changes": "DIFF.pdf"}
    lines = [
        f"{what}: {results / name}" for what, name in names.items() if (results / name).exists()
    ]
    return "\n".join([offer(analysis), *lines]).strip()


def _require_note(analysis: Analysis) -> None:
    if not (versions.made(analysis) or versions.is_finished(analysis)):
        raise UsageError(
            "There is no final note to comment on yet. Until there is, use `steer`, or `resume "
            f"--guidance` at a gate. To go on:  {gate.command(analysis, 'resume')}"
        )


def sorted_mail(analysis: Analysis, comments: Sequence[Comment], files: Sequence[Path]) -> Mail:
    """A command that was interrupted can be given again, so what is known is not taken twice."""
    _require_note(analysis)
    for each in comments:
        keys.refuse_in(each.model_dump_json(), f"a comment in {each.source}")
    facts = history.read(analysis, history.Commented)
    known = {each.model_dump_json() for fact in facts for each in fact.comments.values()}
    new = [each for each in comments if each.model_dump_json() not in known]
    round_ = analysis.current(analysis.phases[-1])
    if new and round_.folder.exists() and not round_.verdict:
        raise UsageError(
            "The next version is being written, so these comments were not taken. Let it end, and "
            f"send them again:  {gate.command(analysis, 'resume')}"
        )
    return Mail(new, files, len(comments) - len(new))


def read_mail(analysis: Analysis, files: Sequence[Path], *, suggestions: bool) -> Mail:
    _require_note(analysis)
    left_out: list[str] = []
    comments = read_comments(files, left_out.extend)
    comments += change_log.suggestions(analysis) if suggestions else []
    if not comments and not (suggestions and versions.pending(analysis)):
        said = "No suggestion is open." if suggestions else "There is nothing to revise by."
        raise UsageError(f"{said} Give --comments FILE.\n{offer(analysis)}".strip())
    return replace(sorted_mail(analysis, comments, files), left_out=left_out)


def _keep_file(path: Path, folder: Path) -> None:
    target = folder / path.name
    if target.exists() and sha256(target) != sha256(path):
        target = folder / f"{sha256(path)[:8]}-{path.name}"
    write_atomic(target, path.read_bytes())


def receive(analysis: Analysis, mail: Mail) -> str:
    """Record the comments, after which `resume` answers them. Say what was taken."""
    toolkit.upgrade(analysis)
    version = len(versions.made(analysis))
    said = [f"{mail.known} of the comments had been taken before."] if mail.known else []
    if mail.new:
        for path in filter(Path.is_file, mail.files):  # A pipe has been read, and is empty.
            _keep_file(path, versions.folder(analysis, version + 1) / versions.SENT)
        first = 1 + sum(len(fact.comments) for fact in history.read(analysis, history.Commented))
        numbered = dict(enumerate(mail.new, first))
        history.append(analysis, history.Commented(version=version, comments=numbered))
        regression.settle(analysis)
        total = len(versions.pending(analysis))
        count = "1 comment" if total == 1 else f"{total} comments"
        said.append(f"Version {version + 1} will answer {count} on version {version}.")
        if lines := " | ".join(map(printable, dict.fromkeys(mail.left_out))):
            said.append(f"Left out as greetings and signatures: {lines}")
    return " ".join(said)


def steer(analysis: Analysis, text: str, person: str) -> None:
    """It takes no controller's lock, since it is meant for an analysis that runs."""
    text = text.strip().encode(errors="replace").decode()
    if not text or len(text) > MAX_STEERING:
        raise UsageError(f"Say what the agents should do, in at most {MAX_STEERING:,} characters.")
    vetting.refuse_words(analysis, text, "this text")
    if (phase := analysis.unfinished) is None:
        raise UsageError(
            "Every phase has passed, so no agent is left to steer. Write that in a file, and send "
            f"it as a comment:  {gate.command(analysis, 'revise')} --comments FILE"
        )
    if not (analysis.root / HISTORY).is_dir():  # An older attobarn's agents would not hear it.
        with controller_lock(analysis):
            toolkit.upgrade(analysis)
    version = len(versions.made(analysis)) + 1
    with step_lock(analysis, "steer"):
        fact = history.Steered(person=person, text=text, phase=phase.id, version=version)
        history.append(analysis, fact)
    report(analysis, f"phase {phase.id}", f"{person} steers: {' '.join(text.split())[:200]}")
