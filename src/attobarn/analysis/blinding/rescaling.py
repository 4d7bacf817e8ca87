"""The same events under two scalings give the secret factor away, and that cannot be undone."""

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


def refuse(analysis: Analysis) -> None:
    """UsageError if today's rules would show agents what those of their work so far disguise."""
    built = [each for each in history.read(analysis, history.ViewBuilt) if each.view != "full"]
    has_begun = (analysis.folder(analysis.phases[0]) / "rounds").is_dir()
    if not (built and has_begun) or history.seen(analysis, "full"):
        return
    views = load_if_there(analysis.root / "views/blinded.json", Views)
    has_tenth = any(each.view == "partial" for each in built)
    for name, old in built[-1].samples.items():
        new = analysis.config.samples.get(name)
        if new is None or new.trust_blind:
            continue
        shown = views.profiles.get(name) if views else None
        if (old.blind or has_tenth) and _tells(old, new, shown):
            raise UsageError(
                f"Sample {name}: the agents have worked under another rule, and comparing the two "
                f"views would tell them the secret factor. It was: {old.describe_blinding()}\n"
                "Put that rule back in analysis.yaml, or begin an analysis with another name. To "
                "go on all the same, add `trust_blind: true` to the sample; the note then says "
                "that the factor could be inferred."
            )
