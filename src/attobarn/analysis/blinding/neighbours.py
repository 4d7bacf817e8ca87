"""Analyses in one base folder that work on the same observed files: what one hides, another shows.

Each looks at the others whenever a round begins, and writes what it finds into both histories.
"""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from itertools import product

from attobarn.agent.journal import totals
from attobarn.analysis.blinding import inputs
from attobarn.analysis.data.samples import Sample, View
from attobarn.analysis.state import history
from attobarn.analysis.state.folder import CONFIG, Analysis
from attobarn.analysis.state.history import Neighboured
from attobarn.analysis.state.migration import HISTORY
from attobarn.analysis.state.progress import report
from attobarn.errors import UsageError

# A neighbour may be damaged, or another person's.
UNREADABLE = (UsageError, OSError)


@dataclass(frozen=True)
class _Look:
    """A rule under which files are shown, with the hash of its script and their checksums."""

    name: str
    sample: Sample
    script: str
    files: set[str]

    @property
    def bare(self) -> Sample:
        regions = [re.sub(r"\s", "", text) for text in self.sample.region or ()]
        return self.sample.model_copy(update={"blind": regions or self.sample.blind})

    def opens(self, other: "_Look") -> bool:
        if self.files.isdisjoint(other.files):
            return False
        is_other_script = len({self.script, other.script} - {""}) > 1
        return is_other_script or self.bare.exposes(other.bare)


def _looks(
    samples: dict[str, Sample], files: dict[str, str], scripts: dict[str, str]
) -> list[_Look]:
    sums: dict[str, set[str]] = {}
    for file, checksum in files.items():
        sums.setdefault(file.partition("/")[0], set()).add(checksum)
    return [_Look(n, s, scripts.get(n, ""), sums.get(n, set())) for n, s in samples.items()]


def _had(analysis: Analysis) -> list[_Look]:
    """All that its agents were ever given."""
    looks = []
    for worked in {repr(fact.inputs): fact.inputs for fact in inputs.used(analysis)}.values():
        rules: dict[str, dict[str, object]] = {}
        for path, value in worked["samples"].items():
            name, _, key = path.rpartition(".")
            if key in ("kind", "blind", "define"):
                rules.setdefault(name, {"files": [name]})[key] = json.loads(value)
        samples = {name: Sample.model_validate(rule) for name, rule in rules.items()}
        looks += _looks(samples, inputs.files_in(worked), worked.get("scripts", {}))
    return looks


def _is_replay(analysis: Analysis) -> bool:
    """Then no model has seen anything."""
    if not all(model.startswith("replay:") for model in analysis.config.all_models):
        return False
    return not any(totals(journal).models - {"replay"} for journal in analysis.journals())


def _is_blind(analysis: Analysis) -> bool:
    return analysis.unfinished is not None and not history.seen(analysis, "full")


def _others(analysis: Analysis) -> Iterator[Analysis]:
    root = analysis.root.resolve()
    paths = sorted(analysis.root.absolute().parent.glob(f"*/{CONFIG}"))
    for path in paths if paths and not _is_replay(analysis) else ():
        other = Analysis(path.parent)
        with suppress(*UNREADABLE):
            if other.root.resolve() != root and not _is_replay(other):
                yield other


def _hidden_by(other: Analysis) -> list[_Look]:
    """What it hides today. One that waits in a queue has recorded no checksums yet."""
    with suppress(*UNREADABLE):
        if other.config.kind.unblinds and _is_blind(other):
            facts = inputs.used(other)
            files = facts[-1].inputs["data"] if facts else inputs.files(other)
            return _looks(other.config.samples, files, {})
    return []


def _refusal(own: _Look, hidden: _Look, other: Analysis) -> UsageError:
    cure = "No region hides as much, so wait until that has unblinded"
    if own.sample.kind != "data":
        cure = "Give them with --data, and with its rule"
    elif regions := hidden.sample.region:
        cure = "Add " + " ".join(f"--blind '{text}'" for text in regions)
        cure += " in place of --blind none" if own.sample.blind == "none" else ""
        cure += f", with `define: {json.dumps(terms)}`" if (terms := hidden.sample.define) else ""
    return UsageError(
        f"Sample {own.name}: the analysis in {other.root} works on the same observed files and is "
        f"still blind, and this study could show what it hides. {cure}. To go on all the same, "
        "add `trust_blind: true` to the sample; both notes then say so."
    )


def refuse(study: Analysis) -> None:
    """UsageError if a study would open what a neighbour still hides. Nothing is written."""
    samples = study.config.samples
    if study.config.kind.unblinds:
        return
    worked = inputs.used(study) if (study.root / CONFIG).is_file() else []
    if worked and worked[-1].inputs["samples"] == inputs.declared(study):
        return  # It has seen them by now, and `meet` tells of that.
    for other in _others(study):
        if not (hidden := _hidden_by(other)):
            continue
        try:
            looks = _looks(samples, inputs.files(study), {})
        except UsageError:  # Files that are still to be fetched are met by their view.
            return
        for own, theirs in product(looks, hidden):
            if own.opens(theirs) and not own.sample.trust_blind:
                raise _refusal(own, theirs, other)


def _opened(shower: Analysis, hider: Analysis) -> View | None:
    """The widest view that `shower` has opened, unless that is the other's own tenth."""
    if history.seen(shower, "full"):
        return "full"
    own, theirs = ({f.digest for f in history.read(a, history.TenthDrawn)} for a in (shower, hider))
    return "partial" if history.seen(shower, "partial") and not (own and own <= theirs) else None


def _facts(shower: Analysis, hider: Analysis) -> Iterator[tuple[Analysis, Neighboured]]:
    """What each must be told, if the first has shown what the second still hides."""
    is_trusted = any(sample.trust_blind for sample in shower.config.samples.values())
    was_let_through = is_trusted and not shower.config.kind.unblinds
    looks = _had(hider) or (_hidden_by(hider) if was_let_through else [])
    hiding = [look for look in looks if look.sample.hides("blinded")]
    pairs = [(a, b) for a, b in product(_had(shower), hiding) if a.files & b.files]
    for shown, hidden in pairs if pairs and _is_blind(hider) else ():
        if view := _opened(shower, hider):
            yield hider, Neighboured(name=shower.root.name, type=shower.config.type, opened=view)
        if shown.opens(hidden):
            rule = shown.sample.describe_blinding()
            name, kind = shower.root.name, shower.config.type
            yield hider, Neighboured(name=name, type=kind, opened="blinded", rule=rule)
            if _is_blind(shower):
                rule = hidden.sample.describe_blinding()
                yield shower, Neighboured(name=hider.root.name, type=hider.config.type, rule=rule)


def meet(analysis: Analysis) -> None:
    for other in _others(analysis):
        found = []
        with suppress(*UNREADABLE):
            found = [*_facts(other, analysis), *_facts(analysis, other)]
        for whom, fact in found:
            if whom is analysis:
                if fact.content not in (f.content for f in history.read(whom, Neighboured)):
                    report(analysis, "data", f"warning: {told(fact)} The note says so.", "warning")
                history.append(analysis, fact)
            elif (other.root / HISTORY).is_dir():  # Otherwise it finds out when it is resumed.
                with suppress(*UNREADABLE):
                    history.append(other, fact)


def told(fact: Neighboured) -> str:
    what = {
        "full": "had unblinded them while they were hidden here",
        "partial": "had opened a tenth of them while they were hidden here",
        "blinded": "had another blinding rule, and so may have shown events that were hidden here",
        None: "was still blind, and events that it hid may have been shown here",
    }
    return f"The {fact.type} “{fact.name}”, on the same observed files, {what[fact.opened]}."
