"""Turning an analysis' journals into a recording that `replay:` can play."""

from pathlib import Path

from attobarn.agent.journal import Totals, replies, totals
from attobarn.analysis.blinding.inputs import tenth_key
from attobarn.analysis.operations.censoring import LEFT_OUT
from attobarn.analysis.state import history, versions
from attobarn.analysis.state.folder import Analysis, Round, now
from attobarn.analysis.state.phases import TURNS
from attobarn.analysis.writing.account import repliers
from attobarn.analysis.writing.account.provenance import checksums
from attobarn.errors import UsageError
from attobarn.models.replay import Recording, write_recording


def record(analysis: Analysis, folder: Path) -> int:
    """Store every reply, and nothing else; return how many there are."""
    if unfinished := analysis.unfinished:
        raise UsageError(f"Phase {unfinished.id} has not passed. Record a finished analysis.")
    rounds = [
        Round(analysis, phase, number)
        for phase in analysis.phases
        for number in range(1, analysis.current(phase).number + 1)
    ]
    steered = history.read(analysis, history.Steered)
    if steered or any(each.ticket or each.guidance or each.supplement for each in rounds):
        raise UsageError(
            "A recording holds replies only, so it cannot replay an analysis that went back to "
            "an earlier phase, or in which a person gave guidance or supplied files."
        )
    # The revision of a replay is recorded alone, to be played after that replay.
    for version in versions.made(analysis)[:-1]:
        later = [each for each in rounds if each.number > version.basis.rounds[each.phase.id]]
        earlier = (each.journal(role) for each in rounds if each not in later for role in TURNS)
        if later and sum(map(totals, earlier), Totals()).models == {"replay"}:
            rounds = later
    journals = {r.step(role): r.journal(role) for r in rounds for role in TURNS}
    steps = {step: said for step, path in journals.items() if (said := replies(path))}
    if any(each.get("content") == LEFT_OUT for said in steps.values() for each in said):
        raise UsageError(
            "This is a clone, and git is not given the replies that followed the sight of hidden "
            "events. Record the analysis in the folder where it ran."
        )
    models = sum(map(totals, journals.values()), Totals()).models
    hands = repliers.by_hand(journals.values())
    names = (f"{name} ({repliers.BY_HAND})" if name in hands else name for name in sorted(models))
    recording = Recording(
        written_by=", ".join(names),
        date=now().split()[0],
        data=checksums(analysis.passed(analysis.phases[-1])),
        tenth=tenth_key(analysis),
    )
    write_recording(folder, recording, steps)
    return sum(map(len, steps.values()))
