"""Making the data of a rehearsal. They come from the blinded view alone, and are made once."""

import hashlib
import tempfile
from dataclasses import dataclass
from functools import partial
from itertools import accumulate
from pathlib import Path

from attobarn.analysis.blinding.mounts import data_mounts, tools_sandbox
from attobarn.analysis.blinding.views import secret_of
from attobarn.analysis.data.samples import View
from attobarn.analysis.data.stand_ins import StandIns
from attobarn.analysis.data.worker import Inputs, run_worker
from attobarn.analysis.execution.file_by_file import STORE
from attobarn.analysis.state.folder import Analysis

# Files beyond this many bytes stand for themselves, whatever the view.
MAX_BYTES = 2 * 2**30


@dataclass(frozen=True)
class StandInData:
    """`whole` is false if some file could not be made to suit its view."""

    label: str
    files: dict[View, dict[Path, Path]]
    whole: bool


def stand_in_data(analysis: Analysis, *, control: bool) -> StandInData:
    """A tenth of the blinded view, and all of it, with invented events in its hidden regions.

    The `control` is another tenth, and leaves those regions empty.
    """
    mounts, shown = data_mounts(analysis, "blinded")
    samples = {name: s for name, s in analysis.config.samples.items() if s.kind == "data"}
    every = [(mounts[p].source, n, Path(p).name) for n in samples for p in shown[n]["files"]]
    spent = accumulate(path.stat().st_size for path, _, _ in every)
    chosen = [file for file, size in zip(every, spent, strict=True) if size <= MAX_BYTES]
    invent = not control and any(sample.region for sample in samples.values())
    views: list[View] = ["partial", "full"] if invent else ["partial"]
    made_of = [analysis.views("blinded").model_dump_json(), secret_of(analysis), control]
    label = f"stand-in-{hashlib.sha256(repr(made_of).encode()).hexdigest()[:16]}"
    folder = analysis.root / STORE / label
    if chosen and not folder.is_dir():
        inputs = Inputs()
        moved = partial(inputs.script, analysis.root)
        job = StandIns(
            samples={name: s.with_scripts(moved) for name, s in samples.items()},
            files=[(inputs.file(path), name, file) for path, name, file in chosen],
            views=views,
            invent=invent,
            draw=int(control),
        )
        folder.parent.mkdir(exist_ok=True)
        with tempfile.TemporaryDirectory(prefix=".new-", dir=folder.parent) as temporary:
            output, sandbox = Path(temporary, "output"), tools_sandbox(analysis)
            run_worker("standing_in", job, "Making stand-in data", inputs, output, sandbox)
            output.rename(folder)
    files = {
        view: {
            path: copy
            for number, (path, _, file) in enumerate(chosen)
            if (copy := folder / view / str(number) / file).is_file()
        }
        for view in views
    }
    reports = (view.report for n, view in analysis.views("blinded").samples.items() if n in samples)
    withheld = any(report.withheld or report.partly_withheld for report in reports)
    whole = all(path in made for made in files.values() for path, _, _ in every)
    return StandInData(label, files, whole and not withheld)
