"""Whether work can go on with a folder and its inputs as they now are. `check` changes nothing."""

import hashlib
import os
import secrets
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from attobarn.analysis.blinding import gate, inputs, second_views, views
from attobarn.analysis.blinding.checksums import stamp_of
from attobarn.analysis.blinding.functions import accompanied
from attobarn.analysis.data import formats, stated
from attobarn.analysis.data.building import build_views, refuse_copies
from attobarn.analysis.data.listing import MOST_ENTRIES, entries_below
from attobarn.analysis.data.samples import View
from attobarn.analysis.operations import supply
from attobarn.analysis.operations.sparing import spare
from attobarn.analysis.state import history, instructions
from attobarn.analysis.state.config import Config
from attobarn.analysis.state.folder import Analysis
from attobarn.analysis.state.phases import Phase
from attobarn.errors import UsageError
from attobarn.files import tree_hash
from attobarn.models import keys
from attobarn.sandbox import Sandbox
from attobarn.sandbox.images import build_image

# A script that sets a key lies near the top.
TOPMOST_ENTRIES = 2_000
SOURCE = (".py", ".pyc", ".sh", ".c", ".cc", ".cpp", ".cxx", ".h", ".hpp", ".md")


class Software(NamedTuple):
    """A digest of each folder, and what was too large to be searched."""

    digests: dict[str, str]
    unsearched: list[str]


def _contents(folder: Path) -> str:
    """A digest that changes with any file there that could be a table of events."""
    if folder.is_file():  # An image.
        return stamp_of(folder, folder.stat())
    stamps = []
    for entry in islice(entries_below(folder), MOST_ENTRIES):
        if entry.is_file(follow_symlinks=False) and not entry.name.endswith(SOURCE):
            with suppress(OSError):
                stamps.append((entry.path, entry.stat().st_size, entry.stat().st_ctime_ns))
    return hashlib.sha256(ascii(sorted(stamps)).encode()).hexdigest()


def _given(config: Config, root: Path) -> Iterator[Path]:
    for sample in config.samples.values():
        with suppress(UsageError):  # An example's files may be still to come.
            files = sample.resolve(root, fetched=False)
            yield from (path for name, path in files.items() if not formats.find(name))
    for entry in (*inputs.given_folders(config, root), instructions.FOLDER):
        yield (top := root / Path(entry).expanduser())
        yield from map(Path, islice(entries_below(top), TOPMOST_ENTRIES))


def refuse_keys(config: Config, root: Path) -> None:
    keys.refuse_in_files(_given(config, root))


@contextmanager
def _bench(analysis: Analysis) -> Iterator[tuple[Path, Sandbox]]:
    """A folder outside the analysis but on its disk, since a view is as large as its sample."""
    near = analysis.root.absolute().parent
    where = near if os.access(near, os.W_OK) else None
    with tempfile.TemporaryDirectory(prefix=".trial-", dir=where) as scratch:
        tools = Sandbox(build_image("tools"), engine=analysis.config.sandbox)
        yield Path(scratch), accompanied(tools, analysis)


def search(analysis: Analysis, folders: list[str]) -> list[str]:
    """UsageError if these folders, another sample or the instructions hold observed events."""
    with _bench(analysis) as bench:
        config, paths = analysis.config, [Path(f) for f in folders if f != instructions.FOLDER]
        samples = config.samples | instructions.as_samples(analysis.root)
        given = samples, paths, analysis.root, *bench, config.image
        return refuse_copies(*given, with_pictures=history.had_pictures(analysis)).notices


def refuse_words(analysis: Analysis, text: str, what: str) -> None:
    """UsageError if what a person says to the agents holds a key, events or the hidden count."""
    keys.refuse_in(text, what)
    texts = {what.capitalize(): text}
    if history.seen(analysis, "full"):
        return
    regions = [region for sample in analysis.config.samples.values() for region in sample.guarded]
    stated.refuse_hidden_count(texts, regions)
    if (stated.totals(texts) or stated.tabular(texts)) and _has_files(analysis):
        for name, sample in analysis.config.samples.items():
            if sample.hides("blinded"):
                with _bench(analysis) as bench:
                    refuse_copies({name: sample}, [], analysis.root, *bench, texts=texts)


def try_view(analysis: Analysis, view: View) -> None:
    """Build a view and throw it away. UsageError if the step that builds it would refuse."""
    secret = inputs.known_secret(analysis) or secrets.token_hex(32)
    for name, sample in analysis.config.samples.items():
        if sample.kind == "data" or view == "blinded":
            with _bench(analysis) as (scratch, sandbox):
                given = name, sample, sample.resolve(analysis.root), scratch / name, view
                build_views(*given, secret=secret, base=analysis.root, sandbox=sandbox)


def _has_files(analysis: Analysis) -> bool:
    """Those of an address or of an example may be still to come."""
    try:
        return all(sample.resolve(analysis.root) for sample in analysis.config.samples.values())
    except UsageError:
        return False


def lost_phase(analysis: Analysis) -> Phase | None:
    """The first phase whose folder is gone, although later work has rested on it."""
    worked = {
        name for fact in inputs.standing(analysis, analysis.phases[-1]) for name in fact.phases
    }
    kept = [phase for phase in analysis.phases if (analysis.folder(phase) / "rounds").is_dir()]
    for phase in analysis.phases:
        if phase not in kept and any(p in kept or p.id in worked for p in phase.later):
            return phase
    return None


def check(
    analysis: Analysis,
    notify: Callable[[str], None] = lambda _: None,
    *,
    redone: Phase | None = None,
    acts: bool = False,
) -> Software:
    """UsageError if work cannot go on; else what `accept` takes.

    If the command `acts` before the workflow starts, or sets `redone` aside, views that are due
    are tried here. Otherwise it costs nothing to let their step refuse them.
    """
    inputs.question(analysis)
    supply.refuse_edits(analysis, before=redone)
    second_views.refuse(analysis)
    refuse_keys(analysis.config, analysis.root)
    if not redone and (lost := lost_phase(analysis)):
        raise UsageError(
            f"The work of phase {lost.id} is gone from {analysis.folder(lost)}, and later work "
            f"rests on it. Put it back, as with git restore, or have it done again:  "
            f"{gate.command(analysis, 'resume')} --from-phase {lost.id}"
        )
    software = {folder: _contents(Path(folder)) for folder in inputs.software(analysis)}
    if instructions.as_samples(analysis.root):
        software[instructions.FOLDER] = tree_hash(analysis.root / instructions.FOLDER)
    is_built = (analysis.root / "views/blinded.json").is_file()
    terms = inputs.terms(analysis)
    new = [f for f in software if not terms or terms.software.get(f) != software[f]]
    due: list[View] = []
    if (redone or (acts and is_built and analysis.unfinished)) and _has_files(analysis):
        due = inputs.stale_views(analysis, ["blinded", "partial"]) if is_built else ["blinded"]
    for view in due:
        notify(f"Trying the {analysis.config.view_name(view)}, before anything is changed.")
        try_view(analysis, view)
    # The step that builds the first view looks for copies itself.
    if due or (new and is_built and not history.seen(analysis, "full")):
        views.check_samples(analysis.config, analysis.root)
        notify("Looking for copies of the observed data.")
        return Software(software, search(analysis, list(software) if due else new))
    return Software(software, [])


def accept(analysis: Analysis, software: Software) -> None:
    """From now on, steps may work with the present secret and with these folders."""
    inputs.set_terms(analysis, views.secret_of(analysis), software.digests)
    views.record_unsearched(analysis, software.unsearched)
    spare(analysis)
