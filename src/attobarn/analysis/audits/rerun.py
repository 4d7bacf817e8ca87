"""Running the code once more, with other files standing in for some of its inputs."""

import dataclasses
import json
import shutil
from collections.abc import Callable, Collection, Iterable, Mapping
from pathlib import Path
from typing import Any

from attobarn.analysis.audits.base import CodeRun
from attobarn.analysis.blinding.mounts import MERGED, data_mounts, phase_sandbox
from attobarn.analysis.data import formats
from attobarn.analysis.data.messages import Source
from attobarn.analysis.execution.file_by_file import Parts, declares, runs_ahead, stages
from attobarn.analysis.execution.whole import run_whole
from attobarn.analysis.state.folder import Analysis
from attobarn.analysis.state.phases import Phase
from attobarn.analysis.state.results import Outputs
from attobarn.sandbox import Mount, Sandbox

type Swaps = Mapping[Path, Path]
type Books = Mapping[str, dict[str, Any]]
type Sources = dict[Path, Source]

MAX_BYTES = 8 * 2**30


def event_sources(run: CodeRun, kinds: Collection[str]) -> tuple[list[Sources], list[Sources]]:
    """For each sample of these kinds, the files that may hold its events; and then their skims."""
    analysis, view = run.analysis, run.phase.view
    assert view
    samples = {n: s for n, s in analysis.config.samples.items() if s.kind in kinds}
    mounts, shown = data_mounts(analysis, view)
    files = [
        {
            mounts[path].source: Source(
                name=Path(path).name,
                event_id=s.event_id,
                tree=s.tree,
                aux_histograms=s.aux_histograms if s.kind == "data" else None,
            )
            for path in (*shown[name]["files"], *shown[name]["blinded_files"])
            if formats.find(formats.known_as(path, mounts[path].source))
        }
        for name, s in samples.items()
    ]
    if not declares(run.code):
        return files, []
    parts = Parts(analysis, run.phase, run.code)
    skims = [
        {
            path: Source(name=path.name, event_id=sample.event_id, skim=True)
            for part in parts.all
            if part.sample == name
            for path in (parts.store / part.key).rglob("*")
            if formats.find(path.name) and path.is_file()
        }
        for name, sample in samples.items()
    ]
    return files, skims


def smallest_first(samples: Iterable[Sources]) -> list[tuple[int, int, Path, Source]]:
    """The smallest file of each sample, then the second smallest, each after its rank and size."""
    every = [
        (rank, size, path, files[path])
        for files in samples
        for rank, (size, path) in enumerate(sorted((path.stat().st_size, path) for path in files))
    ]
    return sorted(every, key=lambda each: each[:2])


def _swapped(mount: Mount, swaps: Swaps) -> Mount:
    return dataclasses.replace(mount, source=swaps.get(mount.source, mount.source))


def _borrow(parts: Parts, store: Path, swaps: Swaps) -> None:
    """Give `parts` a store of its own, with those kept outputs that the swaps leave valid.

    A kept output with a swapped file in it, a skim, serves in place of a new run.
    """
    kept, parts.store = parts.store, store
    store.mkdir()
    skims: dict[str, list[Path]] = {}
    for path in swaps:
        if path.is_relative_to(kept):
            skims.setdefault(path.relative_to(kept).parts[0], []).append(path)
    others = (*parts.aux.values(), *parts.simulated.values())
    if not any(parts.mounts[path].source in swaps for s in others for path in s["files"]):
        for key in map(parts.stage_key, stages(parts.code)):
            if (kept / key).is_dir():
                (store / key).symlink_to((kept / key).absolute())
    for part in parts.all:
        if parts.is_done(part.key):
            continue
        if part.key in skims:
            shutil.copytree(kept / part.key, store / part.key, copy_function=_link(swaps))
        elif parts.mounts[part.path].source not in swaps and (kept / part.key).is_dir():
            (store / part.key).symlink_to((kept / part.key).absolute())
    parts.mounts = {path: _swapped(mount, swaps) for path, mount in parts.mounts.items()}


def _link(swaps: Swaps) -> Callable[[str, str], object]:
    return lambda source, target: shutil.copyfile(swaps.get(Path(source), source), target)


def undrawn(
    analysis: Analysis, phase: Phase, merged: Path | None, swaps: Swaps, work: Path
) -> Sandbox:
    """A phase's container, in which no figure is drawn."""
    more = [Mount(merged, MERGED)] if merged else []
    usual = phase_sandbox(analysis, phase, work, with_data=True, more=more, swaps=swaps)
    return dataclasses.replace(usual, env={**usual.env, "BARN_DRAW": "no"})


def _with_books(samples: dict[str, Any], books: Books, left_out: Collection[str]) -> None:
    for name, own in books.items():
        sample = samples[name]
        sample["books"].update(own)
        for key in ("files", "blinded_files"):
            sample[key] = [path for path in sample[key] if path not in left_out]


def rerun(
    run: CodeRun,
    code: Path,
    scratch: Path,
    swaps: Swaps | None = None,
    books: Books | None = None,
    left_out: Collection[str] = (),
) -> tuple[Outputs, list[str]]:
    """What the code gives, and what went wrong. All that it writes stays in `scratch`.

    `books` stand in for those of some samples, whose files at the paths `left_out` are not shown.
    """
    analysis, phase, swaps = run.analysis, run.phase, swaps or {}
    folder = None
    if runs_ahead(code):
        parts = Parts(analysis, phase, code)
        _with_books(parts.samples, books or {}, left_out)
        _borrow(parts, scratch / "parts", swaps)
        merged = parts.ahead()
        if merged.key is None:
            return Outputs(), merged.problems
        folder = parts.store / merged.key

    def sandbox_in(work: Path) -> Sandbox:
        sandbox = undrawn(analysis, phase, folder, swaps, work)
        if books:
            (file,) = (m.source for m in sandbox.mounts if m.target == sandbox.env["BARN_MANIFEST"])
            manifest = json.loads(file.read_bytes())
            _with_books(manifest["samples"], books, left_out)
            file.write_text(json.dumps(manifest))
        return sandbox

    outputs, problems, _ = run_whole(analysis, code, sandbox_in, scratch / "out")
    return outputs, problems
