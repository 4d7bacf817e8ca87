"""Copies of input files with other numbers in them: the host's side of reading/varied.py."""

from pathlib import Path

from attobarn.analysis.data.messages import Change, Changes
from attobarn.analysis.data.worker import Inputs, run_worker
from attobarn.sandbox import Sandbox


def vary(changes: dict[Path, Change], folder: Path, sandbox: Sandbox) -> dict[Path, Path]:
    """The file in `folder` that stands for each one. A file that cannot be changed has none."""
    if not changes:
        return {}
    inputs = Inputs()
    job = Changes(files={inputs.file(path): change for path, change in changes.items()})
    run_worker("varied", job, "Varying the data", inputs, folder, sandbox)
    made = {path: folder / str(n) / c.source.name for n, (path, c) in enumerate(changes.items())}
    return {path: copy for path, copy in made.items() if copy.is_file()}
