"""What a note says of inputs that changed after a phase had worked on them."""

from collections.abc import Iterator, Sequence
from itertools import pairwise

from attobarn.analysis.blinding import inputs, second_views
from attobarn.analysis.data.samples import Scale
from attobarn.analysis.note.format import escape
from attobarn.analysis.state import history
from attobarn.analysis.state.folder import Analysis, Round
from attobarn.analysis.state.history import Aspect, InputsUsed
from attobarn.analysis.writing.account import change_log
from attobarn.analysis.writing.account.wording import in_phases, joined, listed

OTHER: dict[Aspect, str] = {
    "data": "other data",
    "mc": "other simulation",
    "aux": "other auxiliary files",
    "samples": "another declaration of the samples",
    "scripts": "another script for the hidden region",
    "settings": "other settings",
    "question": "another question",
    "image": "another image",
    "software": "other software",
    "secret": "another secret",
}


def _who_saw_what(round_: Round) -> dict[tuple[str, ...], list[str]]:
    """For each group of phases, what they worked on that is not the latest."""
    facts = inputs.standing(round_.analysis, round_.phase)
    groups: dict[tuple[str, ...], list[str]] = {}
    for aspect, words in OTHER.items():
        others = (f for f in facts if aspect in inputs.differing(f.inputs, facts[-1].inputs))
        names = {name for fact in others for name in fact.phases}
        if phases := tuple(phase.id for phase in round_.phase.so_far if phase.id in names):
            groups.setdefault(phases, []).append(words)
    return groups


def outdated(round_: Round) -> set[str]:
    """The phases whose last work, and so their checks, met other inputs than the latest."""
    facts = inputs.standing(round_.analysis, round_.phase)
    last = {name: fact.inputs for fact in facts for name in fact.phases}
    return {
        name
        for name, then in last.items()
        if {*inputs.differing(then, facts[-1].inputs)} - {"question", "settings", "secret", "image"}
    }


def notices(round_: Round) -> Iterator[str]:
    if groups := _who_saw_what(round_):
        told = "; ".join(f"{in_phases(ids)} saw {joined(what)}" for ids, what in groups.items())
        yield f"The inputs changed on the way: {told}. The appendix on changed inputs says how."


def _when(phases: Sequence[str]) -> str:
    return f"in {in_phases(phases)}" if phases else "in a run of the final code"


def appendix(round_: Round) -> Iterator[str]:
    analysis = round_.analysis
    lines = [
        f"First met on {fact.date}, {_when(fact.phases)}: {change}."
        for fact, change in inputs.course(inputs.standing(analysis, round_.phase))
    ]
    if lines:
        yield "# Changed inputs"
        yield "Work that came before a change was not done or reviewed again."
        yield listed(lines)
    yield from change_log.appendix(round_, round_.computed.outputs)


def approvals(analysis: Analysis) -> Iterator[str]:
    seen = history.seen(analysis, "full")
    first = seen and seen.approval
    for given in history.read(analysis, history.Approved):
        if first and given.phase == first.phase and given.number > first.number:
            how = "in advance, unreviewed" if given.in_advance else "anew"
            yield escape(
                f"On {given.date}, after unblinding, {given.person} approved phase {given.phase} "
                f"{how}, for the code with SHA-256 {given.hashes['code'][:16]}."
            )
        if given.despite:
            yield escape(
                f"On {given.date}, {given.person} approved phase {given.phase} although, since its "
                f"review, {joined(given.despite)}."
            )


def _other_rules(analysis: Analysis, facts: Sequence[InputsUsed]) -> Iterator[str]:
    """What could be learnt from views that were built in two ways."""
    built = [each for each in history.read(analysis, history.ViewBuilt) if each.view != "full"]
    # An older version recorded no question.
    older = [name for fact in facts if "question" not in fact.inputs for name in fact.phases]
    if older and any(each.notices for each in built):
        yield (
            f"The views in {in_phases(older)} were built by an older attobarn, without the "
            "precautions that the appendix on blinding lists. What those hide could be inferred "
            "then."
        )
    for name in dict.fromkeys(name for each in built for name in each.redrawn):
        yield (
            f"The tenth of the sample {name} was drawn again by other identities of its events, so "
            "the agents may have seen more than a tenth before unblinding."
        )
    if history.read(analysis, history.TenthDrawn)[1:]:
        yield (
            "The tenth was drawn again in a clone, with another key, so more than a tenth may have "
            "been seen before unblinding."
        )
    steps = list(pairwise(fact.inputs for fact in facts if fact.phases))
    moved = {pair for old, new in steps for pair in second_views.moves(old["data"], new["data"])}
    secrets = {fact.inputs["secret"]["secret"] for fact in facts if "secret" in fact.inputs}
    for name in dict.fromkeys(name for each in built for name in each.samples):
        names = {name, *(was for was, now in moved if now == name)}
        rules = [s.blind for each in built for n, s in each.samples.items() if n in names]
        scales = [rule for rule in rules if isinstance(rule, Scale)]
        shapes = {(frozenset(map(str.casefold, each.scale)), each.within) for each in scales}
        has_region = any(isinstance(rule, str | list) for rule in rules)
        if scales and (has_region or max(len(shapes), len(names), len(secrets)) > 1):
            yield (
                f"Events of the sample {name} were shown under different scalings, and comparing "
                "them would tell the secret factor."
            )


def exposed(analysis: Analysis) -> Iterator[str]:
    """Observed events that agents were also given in another form, or as another kind of sample."""
    facts = inputs.used(analysis)
    yield from _other_rules(analysis, facts)
    observed = {
        checksum: name.partition("/")[0]
        for fact in facts
        for name, checksum in fact.inputs["data"].items()
    }
    for fact in facts:
        for name, checksum in (fact.inputs["mc"] | fact.inputs["aux"]).items():
            sample = name.partition("/")[0]
            if hidden := observed.get(checksum) or (sample in observed.values() and sample):
                yield (
                    f"Blinding lapsed: for a time, files of the observed sample {hidden} were "
                    "declared as simulation or auxiliary, which agents see whole."
                )
