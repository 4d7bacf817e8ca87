"""What the program itself says in a note: its first-page notices and its appendices."""

import math
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import product
from pathlib import Path

from attobarn import __version__
from attobarn.agent.journal import Totals, totals
from attobarn.analysis.blinding import inputs, neighbours
from attobarn.analysis.data.building import secret_factor
from attobarn.analysis.data.samples import Sample, Scale, View, describe_tied
from attobarn.analysis.execution.diagnostics import names_in
from attobarn.analysis.note.format import captioned_table, escape, markdown, with_math
from attobarn.analysis.note.render import labels
from attobarn.analysis.note.rounding import shared_places
from attobarn.analysis.state import history
from attobarn.analysis.state.folder import Analysis, Round, now
from attobarn.analysis.state.frozen import DIAGNOSTICS, has_diagnostics, result_hash
from attobarn.analysis.state.progress import usage
from attobarn.analysis.state.records import NoteDraft
from attobarn.analysis.state.results import Outputs
from attobarn.analysis.writing import citations, commitments, papers
from attobarn.analysis.writing.account import (
    changes,
    code_diff,
    disclosures,
    repliers,
    reviews,
    sample_table,
)
from attobarn.analysis.writing.account.wording import Names, joined
from attobarn.files import tree_hash

OPENINGS = {
    "mounts": "agents had extra mounts",
    "network": "agents had the network",
    "sandbox": "commands ran with no container",
}
MAX_DIFF_LINES = 400
MAX_ROWS = 60
MAX_CHANGED_RESULTS = 15


def date_of(round_: Round) -> str:
    return (round_.verdict.date if round_.verdict else now()).split()[0]


def checksums(round_: Round) -> dict[str, str]:
    """Of the files that were last worked on."""
    if facts := inputs.standing(round_.analysis, round_.phase):
        return inputs.files_in(facts[-1].inputs)
    view = round_.coded.phase.view
    assert view
    return round_.analysis.views("blinded").checksums | round_.analysis.views(view).checksums


@dataclass
class Rule:
    """How a sample was blinded from `date` on. `script` is the hash of the region's script.

    `blinds` is None while there was no observed sample of that name. `tied` tells of the other
    columns that a secret factor changes.
    """

    text: str
    script: str
    blinds: bool | None
    date: str = field(compare=False)
    tied: str = field(default="", compare=False)


def _hiding_views(analysis: Analysis) -> list[history.ViewBuilt]:
    return [built for built in history.read(analysis, history.ViewBuilt) if built.view != "full"]


def _last_built(analysis: Analysis) -> dict[str, Sample]:
    """The observed samples, as they were declared when a view was last built for the agents."""
    return views[-1].samples if (views := _hiding_views(analysis)) else {}


def _rules(analysis: Analysis) -> dict[str, list[Rule]]:
    """Each observed sample's rules, in the order in which views were built under them."""
    views = _hiding_views(analysis)
    rules: dict[str, list[Rule]] = {name: [] for built in views for name in built.samples}
    for built, name in product(views, rules):
        rule = Rule("No observed sample has this name.", "", None, built.date)
        if sample := built.samples.get(name):
            text = sample.describe_blinding().replace("`", "")
            rule = Rule(text, built.scripts.get(name, ""), sample.blind != "none", built.date)
            said = describe_tied(built.tied.get(name, []))
            rule.tied = "".join(f" {each}" for each in said).replace("`", "")
        if rules[name][-1:] != [rule]:
            rules[name].append(rule)
    return rules


def _ever_hid(analysis: Analysis) -> bool:
    return any(rule.blinds for rules in _rules(analysis).values() for rule in rules)


def _hides(analysis: Analysis) -> bool:
    return any(rules[-1].blinds for rules in _rules(analysis).values())


def _dated(rule: Rule) -> str:
    script = f", by a script with SHA-256 {rule.script[:16]}" if rule.script else ""
    return f"From {rule.date}{script}: {rule.text}{rule.tied}"


def blinding_rules(analysis: Analysis) -> dict[str, str]:
    """In words, for each observed sample."""
    return {
        name: rules[0].text + rules[0].tied
        if len(rules) == 1
        else " ".join(["The rule changed.", *map(_dated, rules)])
        for name, rules in _rules(analysis).items()
    }


def _breaches(analysis: Analysis) -> Iterator[str]:
    """All that weakened the blinding."""
    for opened in history.read(analysis, history.SandboxOpened):
        yield f"Blinding was not enforced: {OPENINGS[opened.setting]}."
    if names := repliers.by_hand(analysis.journals()):
        hid = _ever_hid(analysis)
        yield (
            "Some or all of the agents' work was done outside the program's control, by a person "
            f"or a coding agent: {joined(names)}. The program cannot tell what else they read"
        ) + (", and so cannot vouch that they never saw the hidden data." if hid else ".")
    yield from changes.exposed(analysis)
    met = history.read(analysis, history.Neighboured)
    unblinded = {fact.name for fact in met if fact.opened == "full"}
    yield from (neighbours.told(f) for f in met if f.opened == "full" or f.name not in unblinded)
    for aside in history.read(analysis, history.SetAside):
        if aside.unblinded and analysis.phase(aside.first).view:
            yield f"The phases from {aside.first} on were done again after unblinding."
    for name, rules in _rules(analysis).items():
        if not any(rule.blinds for rule in rules):
            yield f"The sample “{name}” was never blinded."
        elif len(rules) > 1:
            lapsed = any(rule.blinds is False for rule in rules)
            lapse = ", and for a time it had none" if lapsed else ""
            yield (
                f"The blinding rule of the sample {name} changed{lapse}. The appendix on blinding "
                "gives each rule."
            )


def _code_changed(round_: Round, seen: history.DataSeen) -> bool:
    frozen = round_.analysis.root / "seen" / seen.view / "code"
    intact = tree_hash(frozen) == seen.computed.code
    return result_hash(round_.code) != (result_hash(frozen) if intact else seen.computed.code)


def _stage(round_: Round) -> Iterator[str]:
    """Which data a draft's numbers come from, whatever its text says."""
    analysis, view = round_.analysis, round_.coded.phase.view
    samples = _last_built(analysis).values()
    if view == "partial" and samples:
        yield "This draft was made with a random tenth of the observed events, not with them all."
    elif view == "blinded" and analysis.config.kind.unblinds and _hides(analysis):
        yield "This draft was made with blinded data."
    if view != "full" and any(isinstance(sample.blind, Scale) for sample in samples):
        yield "Values that rest on a scaled column carry the secret factor."


def notices(round_: Round) -> list[str]:
    """What a reader must know before trusting the first page."""
    analysis = round_.analysis
    said = [stage] if (stage := " ".join(_stage(round_))) else []
    if history.read(analysis, history.Simulated):
        said.append("All data in this note are simulated.")
    if not analysis.config.kind.unblinds and _hides(analysis):
        is_one = all(len(rules) == 1 for rules in _rules(analysis).values())
        how = "never saw the blinded data, and leaves them" if is_one else "leaves blinded data"
        said.append(f"This {analysis.config.type} {how} out.")
    if recordings := history.recordings(analysis):
        is_mixed = any(totals(journal).models - {"replay"} for journal in analysis.journals())
        said.append(
            f"This is a replay{' in part' if is_mixed else ''}. The code, the fits and the checks "
            f"ran afresh; {'some of ' if is_mixed else ''}the prose and the reviews are recorded, "
            "model-written replies, and were not made afresh."
        )
        data = sorted(checksums(round_).values())
        if any(sorted(recording.data.values()) != data for recording in recordings):
            said.append(
                "The data differ from those of the recording: the prose and the reviews were "
                "written for other data."
            )
    said += changes.notices(round_)
    said += _breaches(analysis)
    said += [caveat.text for caveat in history.read(analysis, history.Caveat)]
    seen = history.seen(analysis, "full")
    if seen and seen.approval and seen.approval.in_advance:
        said.append("Unblinding was approved in advance, unreviewed.")
    if seen and round_.phase.latest_on("full") and _code_changed(round_, seen):
        said.append("The code changed after unblinding. The appendix on blinding shows how.")
    return [*dict.fromkeys(said), *disclosures.notices(round_)]


def _inputs(outputs: Outputs) -> Iterator[str]:
    rows = [
        (with_math(result.description or name), markdown(result), with_math(result.source))
        for name, result in outputs.results.items()
        if result.kind in ("input", "reference")
    ]
    if rows:
        yield "# Inputs and reference values"
        caption = "Numbers that the analysis takes as given, with the source that its code names."
        yield captioned_table({"Quantity": 34, "Value": 26, "Source": 36}, rows, caption)


def _diagnostics(before: Path, last: Round, seen: Outputs, event: str) -> Iterator[str]:
    old, new = (
        tree_hash(code / DIAGNOSTICS) if has_diagnostics(code) else None
        for code in (before, last.code)
    )
    if old == new:
        return
    how = "added" if old is None else "removed" if new is None else "changed"
    known = {*seen.results, *seen.tables, *seen.figures}
    names = names_in(last.files_of(last.computed))
    recorded = {
        "They newly record": [name for name in names if name not in known],
        "They still record": [name for name in names if name in known],
    }
    yield (
        f"Diagnostics were {how} after {event}, in `{last.phase.folder}/src/{DIAGNOSTICS}`. They "
        "are extra studies that run after the result's code, which cannot see them, and they "
        "cannot alter its outputs."
    ) + "".join(f" {words} {escape(', '.join(own))}." for words, own in recorded.items() if own)


def _changes(round_: Round, view: View, event: str) -> Iterator[str]:
    """How the code and its results moved, from its first run on a view to that phase's end."""
    analysis, phase = round_.analysis, round_.phase.latest_on(view)
    seen = history.seen(analysis, view)
    if seen is None or phase is None:
        return
    last = round_ if round_.phase == phase else analysis.passed(phase)
    frozen = analysis.root / "seen" / view / "code"
    diagnostics = list(_diagnostics(frozen, last, seen.computed.outputs, event))
    diff = list(code_diff.diff(frozen, last.code))
    if not diff:
        what = "None of the result's code" if diagnostics else "No code"
        yield f"{what} changed in phase {phase.id}, after {event}."
        yield from diagnostics
        return
    yield f"## Changes after {event}"
    runs = seen.computed.outputs, last.computed.outputs
    before, after = (run.results for run in runs)
    asked = analysis.config.results
    moved = [n for n in after if n in before and markdown(before[n]) != markdown(after[n])]
    rows = [
        (
            escape(name),
            *(
                markdown(run.results[name], shared_places(run)) if name in run.results else "–"
                for run in runs
            ),
        )
        for name in list(dict.fromkeys([*asked, *moved]))[:MAX_CHANGED_RESULTS]
    ]
    failed = " That first run failed." if seen.computed.problems else ""
    if rows:
        caption = f"Results of the sealed first run, and of the changed code.{failed}"
        yield captioned_table({"Result": 30, "Before": 33, "After": 33}, rows, caption)
    else:
        yield f"No result moved.{failed}"
    shown = "\n".join(part for line in diff[:MAX_DIFF_LINES] for part in code_diff.wrapped(line))
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", shown))])
    yield f"{fence}diff\n{shown}\n{fence}"
    if len(diff) > MAX_DIFF_LINES:
        yield f"For the rest, compare `seen/{view}/code` with `{phase.folder}/src`."
    yield from diagnostics


def _factors(round_: Round, seen: history.DataSeen) -> Iterator[str]:
    """Only beside results of the full data, since a phase that is done again is blinded again."""
    analysis, secret = round_.analysis, seen.secret
    if not (secret and round_.coded.phase.view == "full"):
        return
    rules = ((name, s.blind) for v in _hiding_views(analysis) for name, s in v.samples.items())
    factors: dict[str, dict[str, None]] = {}
    for name, rule in rules:
        if isinstance(rule, Scale):
            decimals = 4 - math.floor(math.log10(rule.within))
            factors.setdefault(name, {})[f"{secret_factor(secret, name, rule):.{decimals}f}"] = None
    for name, own in factors.items():
        yield escape(f"The secret factor of the sample “{name}” was {', and then '.join(own)}.")
    secrets = {f.inputs["secret"]["secret"] for f in inputs.used(analysis) if "secret" in f.inputs}
    if factors and len(secrets) > 1:
        yield "That is by the secret that held at unblinding. Some work was done under another."


def _opened(analysis: Analysis, seen: history.DataSeen) -> str:
    """When the view was written. The first run on it, which `seen` records, may end hours later."""
    since = seen.approval.date if seen.approval else ""
    built = (f.date for f in history.read(analysis, history.ViewBuilt) if f.view == seen.view)
    return min((date for date in built if since <= date <= seen.date), default=seen.date)


def _blinding(round_: Round) -> Iterator[str]:
    analysis = round_.analysis
    yield "# Blinding record"
    if _ever_hid(analysis):
        yield "The blinded view is the copy of the data that the program made for the agents."
    alike: dict[str, list[str]] = {}
    for name, rules in blinding_rules(analysis).items():
        alike.setdefault(rules, []).append(f"“{name}”")
    for rules, names in alike.items():
        yield escape(f"Sample{'s' if names[1:] else ''} {joined(names)}: {rules}")
    if any(fact.inputs["samples"] == inputs.UNRECORDED for fact in inputs.used(analysis)):
        yield "Work began under another declaration of the samples, whose rules are not on record."
    views = _hiding_views(analysis)
    told = (n.replace("`", "") for built in views for said in built.notices.values() for n in said)
    yield from map(escape, dict.fromkeys(told))
    yield from (escape(fact.sentence) for fact in history.read(analysis, history.Unsearched))
    for fact in history.read(analysis, history.Neighboured):
        rule = fact.rule and f" Its rule: {fact.rule.replace('`', '')}"
        yield escape(f"Found on {fact.date}: {neighbours.told(fact)}{rule}")
    if partial := history.seen(analysis, "partial"):
        opened = _opened(analysis, partial)
        yield f"A tenth of the events, drawn by the program, was opened on {opened}."
    full = history.seen(analysis, "full")
    if full and full.approval:
        approval = full.approval
        how = "approved in advance, unreviewed," if approval.in_advance else "approved"
        yield (
            f"Unblinding was {how} by {escape(approval.person)} on {approval.date}, for the code "
            f"with SHA-256 `{approval.hashes['code'][:16]}`. The full data were opened on "
            f"{_opened(analysis, full)}."
        )
        yield from _factors(round_, full)
    elif not _rules(analysis):
        yield "No sample was declared as observed data, so nothing was hidden."
    elif any(r.blinds is False for rules in _rules(analysis).values() for r in rules[:-1]):
        yield "All events of a sample were shown while it had no rule."
    elif analysis.config.kind.unblinds or _hides(analysis):
        yield "The full data have not been opened."
    yield from changes.approvals(analysis)
    yield from _changes(round_, "partial", "the 10% subsample was seen")
    yield from _changes(round_, "full", "unblinding")


def _models(analysis: Analysis) -> str:
    spent = sum(map(totals, analysis.paid_journals()), Totals())
    names = sorted(sum(map(totals, analysis.journals()), Totals()).models - {"replay"})
    for recording in history.recordings(analysis):
        names.append(f"a replay of replies written by {recording.written_by} on {recording.date}")
    return escape(f"Models: {'; '.join(names) or 'unnamed'}. {spent.calls} calls, {usage(spent)}.")


def _image(round_: Round) -> str:
    facts = inputs.standing(round_.analysis, round_.phase)
    if not (facts and "image" in facts[-1].inputs):
        return "not on record"
    return f"{escape(facts[-1].image)}, SHA-256 `{facts[-1].inputs['image']['image'][:16]}`"


def _making(round_: Round, *, cites: bool) -> Iterator[str]:
    analysis = round_.analysis
    references = (
        "The references were written by a model, and each says whether it was confirmed in "
        "INSPIRE-HEP. No program checked that a paper says what the text claims. "
    )
    yield "# How this note was made"
    yield (
        f"Language-model agents wrote and reviewed this analysis, under attobarn {__version__}. "
        "They wrote the text with placeholders for its numbers, which the program filled from a "
        "clean run of their code. Small whole numbers and years could be typed, unless the program "
        f"took them for a result. {references if cites else ''}To rerun the code from the raw "
        "data, with no model, use `pixi run all` in the analysis' folder, or "
        "`attobarn pixi run all` where pixi is not installed."
    )
    yield _models(analysis)
    yield f"Code: SHA-256 `{result_hash(round_.code)[:16]}`. Container image: {_image(round_)}."
    if analysis.config.credit:
        yield f"**Acknowledgement.** {escape(analysis.config.credit)}"
    yield reviews.course(round_)
    rows = [(escape(name), f"`{digest[:32]}`") for name, digest in checksums(round_).items()]
    more = f" The files in `views/` list all {len(rows)}." if len(rows) > MAX_ROWS else ""
    if rows:
        caption = f"The input files, and the first half of each one's checksum.{more}"
        yield captioned_table({"File": 50, "SHA-256": 45}, rows[:MAX_ROWS], caption)
    yield from papers.appendix(analysis)


def appendices(round_: Round, outputs: Outputs, note: NoteDraft) -> str:
    """The `note` tells which of the tables and figures it prints, and whether it cites."""
    names = Names(
        {*outputs.results, *outputs.tables, *outputs.figures, *outputs.fits, *outputs.likelihoods},
        labels(note.template, outputs, round_.analysis.earlier_outputs(round_.phase)),
    )
    promises = [
        "# Commitments",
        "Each status is the analyst's own. The program checks that its evidence exists, and "
        "leaves to the reviewers whether that shows it.",
        commitments.table(round_.draft.commitments, names.of),
        "Table: What the strategy promised, the phase in which it was due, and what became of it.",
    ]
    parts = [
        *sample_table.appendix(round_.analysis),
        *_inputs(outputs),
        *(promises if commitments.parse(round_.draft.commitments)[0] else ()),
        *disclosures.appendix(round_, names),
        *changes.appendix(round_),
        *_blinding(round_),
        *_making(round_, cites=bool(citations.cited(note))),
    ]
    return "\n\n".join(parts) + "\n"
