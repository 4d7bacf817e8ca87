"""What an analysis works on: whether its views still show that, and what each phase has seen."""

import hashlib
import json
from collections.abc import Iterable, Iterator, Sequence
from itertools import pairwise, product
from pathlib import Path

from attobarn.analysis.blinding import gate
from attobarn.analysis.blinding.checksums import checksums_of, software_hashes
from attobarn.analysis.data.building import draw
from attobarn.analysis.data.samples import FRACTION, Scale, View
from attobarn.analysis.state import history
from attobarn.analysis.state.config import Config
from attobarn.analysis.state.folder import Analysis, load_if_there
from attobarn.analysis.state.history import Aspect, Inputs, InputsUsed
from attobarn.analysis.state.phases import Phase
from attobarn.analysis.state.records import Stored, Views
from attobarn.errors import UsageError
from attobarn.files import read_text, save, sha256
from attobarn.sandbox.cache import built_root

KINDS: tuple[Aspect, ...] = ("data", "mc", "aux")
HIDING: tuple[View, ...] = ("blinded", "partial")
# The settings, beside the samples and the image, that change what the work is or what it gives.
SETTINGS = {"type", "results", "simulated", "software", "mounts", "codebases", "resamples"}
NOUNS: dict[Aspect, str] = {
    "data": "the data file",
    "mc": "the simulation file",
    "aux": "the auxiliary file",
    "samples": "the declaration",
    "scripts": "the region's script of the sample",
    "settings": "the setting",
    "question": "the",
    "image": "the",
    "software": "the software in",
    "secret": "the",
}
# In place of a declaration that an older version did not keep.
UNRECORDED = {"": ""}
# No smaller file holds a file system.
LEAST_IMAGE = 4096
MAX_VALUE = 200
MAX_FILES_TOLD = 20
SECRET, TERMS = "views/secret", "views/terms.json"


class Terms(Stored):
    """The digest of the secret that views are built with, and the software folders that may be
    mounted beside them, each with a digest of what it held when it was searched."""

    secret: str
    software: dict[str, str]


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()


def _by_kind(analysis: Analysis, checksums: dict[str, str]) -> Inputs:
    kinds = {name: sample.kind for name, sample in analysis.config.samples.items()}
    found: Inputs = {kind: {} for kind in KINDS}
    for name, checksum in checksums.items():
        found[kinds.get(name.partition("/")[0], "data")][name] = checksum
    return found


def files_in(inputs: Inputs) -> dict[str, str]:
    return {name: checksum for kind in KINDS for name, checksum in inputs[kind].items()}


def files(analysis: Analysis, *, keep: bool = False) -> dict[str, str]:
    """The SHA-256 of each "sample/file", as it is now."""
    paths = {
        f"{name}/{file}": path
        for name, sample in analysis.config.samples.items()
        for file, path in sample.resolve(analysis.root).items()
    }
    checksums = checksums_of(analysis, paths.values(), keep=keep)
    return {name: checksums[path] for name, path in paths.items()}


def declared(analysis: Analysis) -> dict[str, str]:
    """With no paths: files that have only moved are the same files."""
    masks = {
        f"{name}.lumi_mask": f"{path.name} (SHA-256 {sha256(path)[:12]})"
        for name, sample in analysis.config.samples.items()
        if sample.lumi_mask and (path := analysis.path(sample.lumi_mask)).is_file()
    }
    found = {
        f"{name}.{key}": json.dumps(value, ensure_ascii=False)
        for name, sample in analysis.config.samples.items()
        for key, value in sample.with_scripts(lambda script: Path(script).name)
        .model_dump(mode="json", exclude_defaults=True, exclude={"files"})
        .items()
    }
    return found | masks


def question(analysis: Analysis) -> str:
    path = analysis.root / "prompt.md"
    if not (path.is_file() and analysis.question):
        raise UsageError(
            f"The question is gone from {path}. Put it back, as with `git restore prompt.md` in "
            "that folder."
        )
    return analysis.question


def known_secret(analysis: Analysis) -> str:
    """Empty until one has been drawn."""
    seen, path = history.seen(analysis, "full"), analysis.root / SECRET
    known = analysis.config.secret or (seen and seen.secret)
    return known or (read_text(path) if path.exists() else "")


def is_other_secret(analysis: Analysis, worked: Inputs) -> bool:
    return "secret" in worked and worked["secret"]["secret"] != _digest(known_secret(analysis))


def tenth_key(analysis: Analysis) -> int:
    """What chooses the partial view's events. Once drawn it stays, since a second tenth would show
    more of them. A replay meets the tenth that its replies speak of."""
    built = history.read(analysis, history.ViewBuilt)
    settled = [fact.tenth for fact in built if fact.view == "partial"]
    settled += [recording.tenth for recording in history.recordings(analysis)]
    if settled:
        return settled[0]
    return 0 if history.seen(analysis, "partial") else draw(known_secret(analysis), "tenth", "")


def tenth_drawn(analysis: Analysis) -> history.TenthDrawn:
    return history.TenthDrawn(digest=_digest(str(tenth_key(analysis))))


def _is_searched(image: Path) -> bool:
    is_packed = image.is_file() and image.stat().st_size >= LEAST_IMAGE and not built_root(image)
    return is_packed or image.is_dir()


def given_folders(config: Config, root: Path) -> list[str]:
    """The folders and the image that agents are given, other than the mounts that end blinding."""
    entries = [*config.software, *(each.path for each in config.codebases if each.path)]
    if config.image and _is_searched(root / Path(config.image).expanduser()):
        entries.append(config.image)
    return entries


def software(analysis: Analysis) -> list[str]:
    entries = given_folders(analysis.config, analysis.root)
    return [str(analysis.path(entry).resolve()) for entry in entries]


def terms(analysis: Analysis) -> Terms | None:
    return load_if_there(analysis.root / TERMS, Terms)


def _built(analysis: Analysis, views: Iterable[View]) -> dict[View, Views]:
    return {v: analysis.views(v) for v in views if (analysis.root / f"views/{v}.json").is_file()}


def set_terms(analysis: Analysis, secret: str, searched: dict[str, str]) -> None:
    old, new = terms(analysis), Terms(secret=_digest(secret), software=searched)
    if old and old.secret != new.secret:
        # They must stay stale until they are built anew, whatever happens on the way.
        for view, record in _built(analysis, FRACTION).items():
            stale = record.model_copy(update={"declaration": ""})
            save(analysis.root / f"views/{view}.json", stale)
    if new != old:
        save(analysis.root / TERMS, new)


def _current(analysis: Analysis, checksums: dict[str, str], *, keep: bool = False) -> Inputs:
    config = analysis.config
    settings = config.model_dump(mode="json", include=SETTINGS)
    found = _by_kind(analysis, checksums)
    found["samples"] = declared(analysis)
    found["scripts"] = gate.script_hashes(analysis)
    found["settings"] = {key: json.dumps(v, ensure_ascii=False) for key, v in settings.items()}
    found["question"] = {"question": _digest(question(analysis))}
    if hashes := software_hashes(analysis, keep=keep):
        found["software"] = hashes
    scaled = any(isinstance(sample.blind, Scale) for sample in config.samples.values())
    if scaled and (secret := known_secret(analysis)):
        found["secret"] = {"secret": _digest(secret)}
    if analysis.image.exists():
        found["image"] = {"image": gate.image_hash(analysis, keep=keep)}
    return found


def is_old(record: Views) -> bool:
    """Whether it was built by a version that renumbered no counter and surveyed no scale."""
    return any("renumbered" not in s.report.model_fields_set for s in record.samples.values())


def _stale(analysis: Analysis, views: Sequence[View], everything: dict[str, str]) -> list[View]:
    built, agreed = _built(analysis, views), terms(analysis)
    if agreed and agreed.secret != _digest(known_secret(analysis)):
        return list(built)
    declaration, observed = gate.inputs_hash(analysis), _by_kind(analysis, everything)["data"]
    stale = [
        view
        for view, record in built.items()
        if record.declaration != declaration
        or record.checksums != (everything if view == "blinded" else observed)
    ]
    # Side by side, views by two sets of rules would show what one of them disguises.
    old = [view for view in HIDING if view in built and is_old(built[view])]
    mixed = old if "partial" in views and len(old) == 1 else []
    return [view for view in built if view in stale or view in mixed]


def _refuse_old_sums(analysis: Analysis, checksums: dict[str, str]) -> None:
    """A sum of weights that was stated for some files does not hold for fewer, or for more."""
    samples = analysis.config.samples.items()
    stated = {n: s for n, x in samples if (s := x.sum_of_weights) and s.value and not s.files}
    facts, today = (used(analysis), declared(analysis)) if stated else ([], {})
    for (name, given), fact in product(stated.items(), facts[-1:]):
        key = f"{name}.sum_of_weights"
        then, now = (
            sum(file.startswith(f"{name}/") for file in each)
            for each in (fact.inputs["mc"], checksums)
        )
        if then != now and fact.inputs["samples"].get(key) == today[key]:
            raise UsageError(
                f"Sample {name}: its sum of weights was stated for {then} files, and it now has "
                f"{now}. Put them back, state the sum of these, or write "
                f"`sum_of_weights: {{value: {given.value}, files: {now}}}` if it is the same."
            )


def stale_views(analysis: Analysis, views: Sequence[View], *, keep: bool = False) -> list[View]:
    """Those that were built, but from other files, declarations, secrets or rules than today's."""
    if not any((analysis.root / f"views/{view}.json").is_file() for view in views):
        return []
    checksums = files(analysis, keep=keep)
    _refuse_old_sums(analysis, checksums)
    return _stale(analysis, views, checksums)


def require_fresh(analysis: Analysis, phase: Phase, *, keep: bool = False) -> dict[str, str]:
    """UsageError if a step would be given what nobody has checked. Else, the `files`."""
    checksums, resume = files(analysis, keep=keep), gate.command(analysis, "resume")
    if _stale(analysis, phase.views, checksums):
        raise UsageError(
            "A sample's files, its declaration or the secret have changed since its view was "
            f"built. To build it anew:  {resume}"
        )
    agreed = terms(analysis)
    if agreed and (new := [each for each in software(analysis) if each not in agreed.software]):
        raise UsageError(f"{new[0]} has not been searched for observed data. To do that:  {resume}")
    return checksums


def record(analysis: Analysis, phase: Phase | None) -> None:
    """Work begins in this phase. With no phase it is the last run, which gives `results/`."""
    checksums = require_fresh(analysis, phase or analysis.phases[-1], keep=True)
    fact = InputsUsed(
        phases=[phase.id] if phase else [],
        inputs=_current(analysis, checksums, keep=True),
        image=analysis.image.stem,
        set_asides=len(history.read(analysis, history.SetAside)),
    )
    history.append(analysis, fact)


def used(analysis: Analysis) -> list[InputsUsed]:
    """All that was ever worked on. An older version kept only its first view's record of it."""
    if facts := history.read(analysis, InputsUsed):
        return facts
    begun = [p.id for p in analysis.phases if any(analysis.folder(p).glob("rounds/*/*"))]
    if not (begun and (analysis.root / "views/blinded.json").is_file()):
        return []
    view = analysis.views("blinded")
    inputs = _by_kind(analysis, view.checksums)
    same = view.declaration == gate.inputs_hash(analysis)
    inputs["samples"] = declared(analysis) if same else UNRECORDED
    if same:
        inputs["scripts"] = gate.script_hashes(analysis)
    count = len(history.read(analysis, history.SetAside))
    return [InputsUsed(phases=begun, inputs=inputs, set_asides=count)]


def keep_old_record(analysis: Analysis) -> None:
    """Call it before a view of an older version's analysis can be built anew."""
    for fact in [] if history.read(analysis, InputsUsed) else used(analysis):
        history.append(analysis, fact)


def standing(analysis: Analysis, last: Phase) -> list[InputsUsed]:
    """What the phases up to `last` worked on, in order, less the work that was set aside."""
    asides, found = history.read(analysis, history.SetAside), []
    for fact in used(analysis):
        gone = [analysis.phase(aside.first).index for aside in asides[fact.set_asides :]]
        ids = [phase.id for phase in last.so_far if all(phase.index < first for first in gone)]
        phases = [name for name in fact.phases if name in ids]
        if phases or not (fact.phases or gone or last.later):
            found.append(fact.model_copy(update={"phases": phases}))
    return found


def differing(before: Inputs, after: Inputs) -> list[Aspect]:
    return [a for a in NOUNS if a in before and a in after and before[a] != after[a]]


def _change(aspect: Aspect, old: str | None, new: str | None) -> str:
    if aspect in ("samples", "settings"):
        return f"went from {(old or 'nothing')[:MAX_VALUE]} to {(new or 'nothing')[:MAX_VALUE]}"
    if old is None or new is None:
        return "was added" if new else "was removed"
    return "changed" if aspect == "secret" else f"went from SHA-256 {old[:12]} to {new[:12]}"


def changes(before: Inputs, after: Inputs) -> Iterator[str]:
    """Each difference, as a clause."""
    for aspect in differing(before, after):
        old, new = before[aspect], after[aspect]
        if old == UNRECORDED:
            yield "the samples were declared anew, and the earlier declaration is not on record"
            continue
        names = [name for name in old | new if old.get(name) != new.get(name)]
        told = names[:MAX_FILES_TOLD] if aspect in KINDS else names
        for name in told:
            yield f"{NOUNS[aspect]} {name} {_change(aspect, old.get(name), new.get(name))}"
        if more := len(names) - len(told):
            yield f"{more} more of {NOUNS[aspect]}s were changed, added or removed"


def changes_since(analysis: Analysis, phase: Phase) -> list[str]:
    """How today's inputs differ from the last that were worked on, up to this phase."""
    if not (facts := standing(analysis, phase)):
        return []
    return list(changes(facts[-1].inputs, _current(analysis, files(analysis))))


def course(facts: Sequence[InputsUsed]) -> Iterator[tuple[InputsUsed, str]]:
    """Each change, with the first work that met it."""
    for before, after in pairwise(facts):
        yield from ((after, change) for change in changes(before.inputs, after.inputs))
