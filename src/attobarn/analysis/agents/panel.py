"""Who is asked to review a round, and whether the arbiter is."""

from attobarn.analysis.agents.dossier import share_changed
from attobarn.analysis.state.folder import Round
from attobarn.analysis.state.phases import REVIEWERS, Role
from attobarn.analysis.writing import responses

# Of the text or of the code. A later round that changes more is reviewed like a first one.
SMALL_CHANGE = 0.25


def _is_wanted(round_: Round, role: Role) -> bool:
    """By the settings, or by a recording, whose later replies rest on this role's."""
    analysis = round_.analysis
    kind, _, folder = analysis.config.model_of(role).partition(":")
    recorded = kind == "replay" and (analysis.path(folder) / f"{round_.step(role)}.jsonl").exists()
    if kind == "replay" and round_.revises:  # It may follow a first version with another panel.
        return recorded
    return analysis.config.panel or recorded


def seats(round_: Round) -> list[Role]:
    """The reviewers who may be asked, as is known before the round begins."""
    return [role for role in REVIEWERS if role in round_.phase.roles or _is_wanted(round_, role)]


def _work(round_: Round) -> list[object]:
    draft, note = round_.draft, round_.note
    texts = [draft.artifact, draft.commitments, note.template, note.bibtex, note.responses]
    return [draft.code, round_.computed.outputs, *texts]


def is_untouched(round_: Round) -> bool:
    """Whether all is as it was when it passed, although the phase was taken up again."""
    last = round_.before if round_.opening and not round_.carried else None
    has_passed = last and last.verdict and last.verdict.decision == "PASS" and not last.guidance
    return bool(last and has_passed and _work(last) == _work(round_))


def is_asked(round_: Round, role: Role) -> bool:
    """A small change goes to the critical reviewer, and to those who asked for it."""
    if role not in seats(round_) or is_untouched(round_) or responses.requests(round_, round_.note):
        return False
    if role == "critical" or _is_wanted(round_, role):
        return True
    asked_for = any(each.id.rpartition(":")[2].startswith(f"{role}-") for each in round_.carried)
    return asked_for or share_changed(round_) > SMALL_CHANGE


def needs_arbiter(round_: Round) -> bool:
    raised = (each for review in round_.reviews.values() for each in review.findings)
    disputed = round_.carried or any(finding.grade != "C" for finding in raised)
    return bool(disputed) or _is_wanted(round_, "arbiter")
