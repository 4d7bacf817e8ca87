"""Running the code once more, with other files standing in for some of its inputs."""

import dataclasses
import shutil
from collections.abc import Callable, Mapping
from pathlib import Path

from attobarn.analysis.audits.base import CodeRun
from attobarn.analysis.blinding.mounts import MERGED, phase_sandbox
from attobarn.analysis.execution.file_by_file import Parts, declares
from attobarn.analysis.execution.script import MAX_OUTPUT_BYTES, run_script
from attobarn.analysis.state.results import Outputs, read_outputs
from attobarn.sandbox import Mount, Sandbox

type Swaps = Mapping[Path, Path]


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


def rerun(
    run: CodeRun, code: Path, scratch: Path, swaps: Swaps | None = None
) -> tuple[Outputs, list[str]]:
    """What the code gives, and what went wrong. All that it writes stays in `scratch`."""
    analysis, phase, swaps = run.analysis, run.phase, swaps or {}
    more = []
    if declares(code):
        parts = Parts(analysis, phase, code)
        _borrow(parts, scratch / "parts", swaps)
        merged = parts.merge()
        if merged.key is None:
            return Outputs(), merged.problems
        more.append(Mount(parts.store / merged.key, MERGED))

    def sandbox_in(work: Path) -> Sandbox:
        usual = phase_sandbox(analysis, phase, work, with_data=True, more=more)
        return dataclasses.replace(usual, mounts=[_swapped(m, swaps) for m in usual.mounts])

    problems = run_script(analysis, code, "", sandbox_in, scratch / "out", MAX_OUTPUT_BYTES)
    return read_outputs(scratch / "out")[0], problems
