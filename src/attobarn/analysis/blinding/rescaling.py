"""The same events under two scalings give the secret factor away, and that cannot be undone."""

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


def refuse(analysis: Analysis) -> None:
    """UsageError if today's views would show agents what those of their work so far disguise."""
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
