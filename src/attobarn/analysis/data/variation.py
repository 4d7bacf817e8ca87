"""Copies of input files with other numbers in them: the host's side of reading/varied.py."""

import dataclasses
from pathlib import Path

from attobarn.analysis.data.messages import Source
from attobarn.errors import AttobarnError
from attobarn.files import Strict
from attobarn.resources import PACKAGE
from attobarn.sandbox import ROOT, Mount, Sandbox

ARRAYS = (".npy", ".npz")


class Change(Strict):
    """Resample the events unless `replica` is 0, scale their `values`, raise the `histograms`."""

    source: Source
    replica: int = 0
    values: bool = False
    histograms: bool = False


class Changes(Strict):
    """`files` are by their paths in the container; the Nth is written to `work/N/NAME`."""

    files: dict[str, Change]


def vary(changes: dict[Path, Change], folder: Path, sandbox: Sandbox) -> dict[Path, Path]:
    """The file in `folder` that stands for each one. A file that cannot be changed has none."""
    if not changes:
        return {}
    folder.mkdir(parents=True)
    places: dict[Path, str] = {}
    inside = {}
    for path, change in changes.items():
        real = path.resolve()
        inside[f"{places.setdefault(real.parent, f'in/{len(places)}')}/{real.name}"] = change
    mounts = [
        Mount(PACKAGE, f"{ROOT}/lib/attobarn"),
        Mount(folder, f"{ROOT}/work", writable=True),
        *(Mount(source, f"{ROOT}/{target}") for source, target in places.items()),
    ]
    outcome, said = dataclasses.replace(
        sandbox, mounts=mounts, env={"PYTHONPATH": f"{ROOT}/lib"}
    ).capture(
        f"python -P -m attobarn.analysis.data.reading.varied {ROOT}/",
        stdin=Changes(files=inside).model_dump_json().encode(),
        timeout=6 * 3600,
    )
    if outcome.status:
        last = said.decode(errors="replace").strip().rpartition("\n")[2]
        raise AttobarnError(f"Varying the data ended with status {outcome.status}: {last}")
    made = {path: folder / str(n) / c.source.name for n, (path, c) in enumerate(changes.items())}
    return {path: copy for path, copy in made.items() if copy.is_file()}
