"""A second view of the same events can show what the first one hid, and that cannot be undone.

Two scalings give the secret factor away, and two draws of the tenth open nearly a fifth.
"""

import json
from collections.abc import Iterator
from contextlib import suppress

from attobarn.analysis.blinding import inputs
from attobarn.analysis.data.profile import Profile
from attobarn.analysis.data.samples import Sample, Scale
from attobarn.analysis.state import history
from attobarn.analysis.state.folder import Analysis, load_if_there
from attobarn.analysis.state.records import Views
from attobarn.errors import UsageError


def _tells(old: Sample, new: Sample, shown: Profile | None) -> bool:
    """Whether views by both rules tell a factor. With `none`, the user means to hide nothing."""
    before, after = old.blind, new.blind
    if not (isinstance(before, Scale) and isinstance(after, Scale)):
        return "none" not in (before, after) and Scale in (type(before), type(after))
    then, now = ({name.casefold() for name in rule.scale} for rule in (before, after))
    added = now - then
    if shown:  # One that was left out, or was scaled with the others, has told nothing.
        added &= {name.casefold() for name, column in shown.columns.items() if not column.scaled}
    return bool(before.within != after.within or then - now or added)


def _holders(files: dict[str, str]) -> set[tuple[str, str]]:
    return {(name.partition("/")[0], checksum) for name, checksum in files.items()}


def moves(before: dict[str, str], after: dict[str, str]) -> set[tuple[str, str]]:
    """Each sample that has lost a file to another, and that other. A factor goes with a name."""
    then, now = _holders(before), _holders(after)
    heirs = {checksum: name for name, checksum in now - then}
    return {(name, heirs[checksum]) for name, checksum in then - now if checksum in heirs}


def _refusal(name: str, what: str, cure: str) -> UsageError:
    return UsageError(
        f"Sample {name}: the agents have worked {what}, and comparing the two views would tell "
        f"them the secret factor. {cure}, or begin an analysis with another name. To go on all the "
        "same, add `trust_blind: true` to the sample; the note then says that the factor could be "
        "inferred."
    )


def _refuse_second_factor(analysis: Analysis) -> None:
    built = [each for each in history.read(analysis, history.ViewBuilt) if each.view != "full"]
    has_begun = (analysis.folder(analysis.phases[0]) / "rounds").is_dir()
    if not (built and has_begun) or history.seen(analysis, "full"):
        return
    olds, news = built[-1].samples, analysis.config.samples
    if not any(isinstance(each.blind, Scale) for each in (*olds.values(), *news.values())):
        return
    views = load_if_there(analysis.root / "views/blinded.json", Views)
    has_tenth = any(each.view == "partial" for each in built)
    pairs = {(name, name) for name in olds if name in news}
    has_new_secret = False
    for last in inputs.used(analysis)[-1:]:
        has_new_secret = inputs.is_other_secret(analysis, last.inputs)
        with suppress(UsageError):  # Files that are still to be fetched are met by their view.
            pairs |= moves(last.inputs["data"], inputs.files(analysis))
    for was, name in sorted(pairs):
        old, new = olds.get(was), news[name]
        if old is None or new.trust_blind or not (old.blind or has_tenth):
            continue
        if _tells(old, new, views.profiles.get(was) if views else None):
            cure = f"It was: {old.describe_blinding()}\nPut that rule back in analysis.yaml"
            raise _refusal(name, "under another rule", cure)
        if isinstance(old.blind, Scale) and isinstance(new.blind, Scale):
            if was != name:
                what = f"with its events in the sample {was}, which has a factor of its own"
                raise _refusal(name, what, "Put them back there in analysis.yaml")
            if has_new_secret:
                cure = f"Put back `secret:` in analysis.yaml as it was, or the file {inputs.SECRET}"
                raise _refusal(name, "under another secret", cure)


def _of(sample: str, files: dict[str, str]) -> dict[str, str]:
    return {n.partition("/")[2]: sum_ for n, sum_ in files.items() if n.startswith(f"{sample}/")}


def _drawn_elsewhere(analysis: Analysis) -> set[str]:
    """The digests of the tenths that a clone knows of, until it has built one itself."""
    if any(fact.view == "partial" for fact in history.read(analysis, history.ViewBuilt)):
        return set()
    return {fact.digest for fact in history.read(analysis, history.TenthDrawn)}


def _refuse_second_key(analysis: Analysis) -> None:
    drawn, samples = _drawn_elsewhere(analysis), analysis.config.samples.values()
    is_trusted = all(sample.trust_blind for sample in samples if sample.kind == "data")
    if drawn and inputs.tenth_drawn(analysis).digest not in drawn and not is_trusted:
        raise UsageError(
            "This is a clone of an analysis that has opened its tenth. Until unblinding, git has "
            "neither the key of that tenth nor the work on it, so going on would open a second "
            "one. Copy the whole folder in which it ran, or copy its file "
            f"{inputs.SECRET} to do that work again. To go on all the same, add `trust_blind: "
            "true` to each observed sample; the note then says that more than a tenth may have "
            "been seen."
        )


def other_tenths(analysis: Analysis) -> Iterator[tuple[str, str]]:
    """Each sample whose events would not be identified as in the tenth that was seen, and why."""
    opening = {phase.id for phase in analysis.phases if phase.view == "partial"}
    facts = [fact for fact in inputs.used(analysis) if opening.intersection(fact.phases)]
    if _drawn_elsewhere(analysis):
        facts = inputs.used(analysis)
    if not facts or history.seen(analysis, "full"):
        return
    worked, news = facts[-1].inputs, analysis.config.samples
    try:
        files = inputs.files(analysis)
    except UsageError:  # Files that are still to be fetched are met by their view.
        return
    records = (load_if_there(analysis.root / f"views/{v}.json", Views) for v in inputs.HIDING)
    bases = {(n, s.report.known_by) for each in records if each for n, s in each.samples.items()}
    for was, name in sorted({(name, name) for name in news} | moves(worked["data"], files)):
        then, now = _of(was, worked["data"]), _of(name, files)
        if not then or not news[name].hides("partial") or worked["samples"] == inputs.UNRECORDED:
            continue
        known_by = {basis for sample, basis in bases if sample in (was, name)}
        old, new = set(then.values()), set(now.values())
        redone = then.items() - now.items() and now.items() - then.items()
        if json.loads(worked["samples"].get(f"{was}.event_id", "null")) != news[name].event_id:
            yield name, "its `event_id:` has changed"
        elif "content" in known_by and old - new and new - old:
            yield name, "its events are known by their content, and a file has changed"
        elif "file" in known_by and then.keys() - now.keys() and now.keys() - then.keys():
            yield name, "its events are known by their file's name, and that has changed"
        elif "bins" in known_by and (was != name or redone):
            yield name, "it has histograms, and its name, a file's name or a file has changed"


def refuse(analysis: Analysis) -> None:
    """UsageError if today's views would show agents what those of their work so far hid."""
    _refuse_second_key(analysis)
    _refuse_second_factor(analysis)
    for name, why in other_tenths(analysis):
        if not analysis.config.samples[name].trust_blind:
            raise UsageError(
                f"Sample {name}: {why}. The tenth is chosen by the events' identities, so the "
                "agents could be shown another one beside the tenth that they have seen. Undo the "
                "change, or add `trust_blind: true` to the sample; the note then says that more "
                "than a tenth may have been seen."
            )
