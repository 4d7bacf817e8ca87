"""Freeing the outputs that nothing refers to."""

import os
import shutil
from collections.abc import Iterable, Iterator
from pathlib import Path

from attobarn.analysis.blinding import fetching, gate, inputs, shelves
from attobarn.analysis.blinding.checksums import checksums_of
from attobarn.analysis.blinding.mounts import data_mounts
from attobarn.analysis.data import addresses
from attobarn.analysis.execution.file_by_file import STORE, Parts, runs_ahead
from attobarn.analysis.scheduling.jobs import step_jobs
from attobarn.analysis.scheduling.locks import controller_lock, running_steps
from attobarn.analysis.state import history
from attobarn.analysis.state.folder import Analysis, load_if_there
from attobarn.analysis.state.phases import Phase
from attobarn.analysis.state.records import Computed
from attobarn.errors import UsageError
from attobarn.files import Strict

# The folders of parts/ that hold no run of the code.
NO_RUNS = ("plans",)
TEMPORARY = ("views/.view-*", "views/.copies-*", "views/.gone-*")
RECORDS = ("phase*/rounds/*/computed.json", "phase*/sealed.json", "phase*/computed/*.json")


class Freed(Strict):
    """Bytes, by what they held."""

    runs: int = 0
    fetched: int = 0
    temporary: int = 0

    def __str__(self) -> str:
        parts = {
            "outputs of code or data that have changed since": self.runs,
            "fetched files that no sample names": self.fetched,
            "temporary files": self.temporary,
        }
        lines = [f"{size / 1e6:,.1f} MB of {what}" for what, size in parts.items() if size]
        return "\n  ".join([f"{sum(parts.values()) / 1e6:,.1f} MB", *lines])


def _with_views(analysis: Analysis) -> list[Phase]:
    """The phases that can be worked in as things stand."""
    ends = (gate.first_closed(analysis), analysis.unfinished, analysis.phases[-1])
    return [
        phase
        for phase in min(filter(None, ends), key=lambda phase: phase.index).so_far
        if phase.view and all((analysis.root / f"views/{v}.json").exists() for v in phase.views)
    ]


def _wanted_runs(analysis: Analysis) -> Iterator[str]:
    """What any record names, and what the code of a phase would ask for if it were run again."""
    root = analysis.root
    paths = (p for each in RECORDS for top in ("", "set_aside/*/") for p in root.glob(top + each))
    records = [load_if_there(path, Computed) for path in paths]
    records += [fact.computed for fact in history.read(analysis, history.DataSeen)]
    yield from (record.merged for record in records if record and record.merged)
    yield from (link.resolve().name for link in root.glob("phase*/rounds/*/scratch/merged"))
    for phase in _with_views(analysis):
        current = analysis.current(phase)
        codes = [current.code]
        if not analysis.has_passed(phase):
            # Work goes on from the round before, or from what an author has in hand.
            codes += current.folder.glob("scratch/*/code")
            if current.number > 1 or (phase.previous and analysis.has_passed(phase.previous)):
                codes += [current.before.code] if current.before else []
        for code in filter(runs_ahead, codes):
            yield from Parts(analysis, phase, code).keys()


def _unnamed_copies(analysis: Analysis) -> Iterator[Path]:
    """Those that no sample names, unless a version of the note was made from them."""
    named = {path.split("/")[2] for _, path in fetching.remote(analysis)}
    finals = (fact for fact in inputs.used(analysis) if not fact.phases)
    noted = {checksum for fact in finals for checksum in inputs.files_in(fact.inputs).values()}
    folders = (analysis.root / addresses.FOLDER).glob("*")
    copies = {
        folder: [path for path in folder.rglob("[!.]*") if path.is_file()]
        for folder in folders
        if folder.name not in named and folder != analysis.root / fetching.ARRIVING
    }
    known = checksums_of(analysis, [p for each in copies.values() for p in each] if noted else [])
    return (folder for folder, files in copies.items() if noted.isdisjoint(map(known.get, files)))


def _unused_shelves(analysis: Analysis) -> list[Path]:
    used = set()
    for view in {phase.view for phase in _with_views(analysis) if phase.view}:
        _, folders = shelves.by_folder(list(data_mounts(analysis, view)[0].values()))
        used |= {shelves.shelf_of(analysis, files) for files in folders.values()}
    return [shelf for shelf in (analysis.root / shelves.SHELVES).glob("*") if shelf not in used]


def _bytes(places: Iterable[Path], met: dict[int, int]) -> int:
    """What their removal frees. A file counts once all its links are `met`."""
    total = 0
    for place in places:
        for path in place.rglob("*") if place.is_dir() and not place.is_symlink() else [place]:
            status = path.lstat()
            met[status.st_ino] = met.get(status.st_ino, 0) + 1
            total += (
                status.st_size if path.is_file() and met[status.st_ino] == status.st_nlink else 0
            )
    return total


def _check(analysis: Analysis) -> None:
    """What is needed can be told only of inputs that are as the views have them."""
    if step_jobs(analysis) or running_steps(analysis):
        raise UsageError(
            "A step of this analysis is still at work. Wait for it, or stop it with "
            "`attobarn analysis cancel`."
        )
    for phase in _with_views(analysis):
        inputs.require_fresh(analysis, phase)
    # Resuming a finished analysis does not bring back the tenth.
    passed = {
        p for p in analysis.phases if p.view not in (None, "partial") and analysis.has_passed(p)
    }
    if not passed <= set(_with_views(analysis)):
        resume = gate.command(analysis, "resume")
        raise UsageError(f"The views of the data are missing. First:  {resume}")


def clean(analysis: Analysis, *, dry_run: bool = False) -> Freed:
    """UsageError while a run is under way."""
    root = analysis.root
    with controller_lock(analysis, lambda: _check(analysis)):
        wanted = {*_wanted_runs(analysis), *NO_RUNS}
        runs = [path for path in (root / STORE).glob("*") if path.stem not in wanted]
        copies, unused = list(_unnamed_copies(analysis)), _unused_shelves(analysis)
        is_fetched = not fetching.due(analysis, fetching.remote(analysis))
        patterns = [*TEMPORARY, f"{fetching.ARRIVING}/{'*' if is_fetched else '.*'}"]
        temporary = [path for pattern in patterns for path in root.glob(pattern)]
        met: dict[int, int] = {}
        freed = Freed(
            runs=_bytes(runs, met),
            fetched=_bytes(copies, met),
            temporary=_bytes([*temporary, *unused], met),
        )
        if not dry_run:
            shelves.remove(analysis, unused)
            for path in (*runs, *copies, *temporary):
                _remove(path)
    return freed


def _remove(path: Path) -> None:
    """A run counts as done if its folder exists, so that goes at one stroke."""
    doomed = path.rename(path.with_name(f".gone-{os.urandom(8).hex()}"))
    shutil.rmtree(doomed) if doomed.is_dir() and not doomed.is_symlink() else doomed.unlink()
