"""Who is asked to review a round, and whether the arbiter is."""

from attobarn.analysis.agents.dossier import share_changed
from attobarn.analysis.state.folder import Round
from attobarn.analysis.state.phases import REVIEWERS, Role

# Of the text or of the code. A later round that changes more is reviewed like a first one.
SMALL_CHANGE = 0.25


def _is_wanted(round_: Round, role: Role) -> bool:
    """By the settings, or by a recording, whose later replies rest on this role's."""
    analysis = round_.analysis
    kind, _, folder = analysis.config.model_of(role).partition(":")
    recorded = kind == "replay" and (analysis.path(folder) / f"{round_.step(role)}.jsonl").exists()
    return analysis.config.panel or recorded


def seats(round_: Round) -> list[Role]:
    """The reviewers who may be asked, as is known before the round begins."""
    return [role for role in REVIEWERS if role in round_.phase.roles or _is_wanted(round_, role)]


def is_asked(round_: Round, role: Role) -> bool:
    """A small change goes to the critical reviewer, and to those who asked for it."""
    if role not in seats(round_):
        return False
    if role == "critical" or _is_wanted(round_, role):
        return True
    asked_for = any(each.id.rpartition(":")[2].startswith(f"{role}-") for each in round_.carried)
    return asked_for or share_changed(round_) > SMALL_CHANGE


def needs_arbiter(round_: Round) -> bool:
    raised = (each for review in round_.reviews.values() for each in review.findings)
    disputed = round_.carried or any(finding.grade != "C" for finding in raised)
    return bool(disputed) or _is_wanted(round_, "arbiter")
