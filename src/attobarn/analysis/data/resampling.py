"""A bootstrap replica of some tables: the host's side, which starts bootstrap.py in its image."""

import dataclasses
from pathlib import Path

from attobarn.analysis.data.messages import Resampling, Source
from attobarn.errors import AttobarnError
from attobarn.resources import PACKAGE
from attobarn.sandbox import ROOT, Mount, Sandbox


def resample(
    sources: dict[Path, Source], replica: int, folder: Path, sandbox: Sandbox
) -> dict[Path, Path]:
    """The file in `folder` that stands for each source. One that holds no events has none."""
    if not sources:
        return {}
    folder.mkdir(parents=True)
    places: dict[Path, str] = {}
    inside = {}
    for path, source in sources.items():
        real = path.resolve()
        inside[f"{places.setdefault(real.parent, f'in/{len(places)}')}/{real.name}"] = source
    mounts = [
        Mount(PACKAGE, f"{ROOT}/lib/attobarn"),
        Mount(folder, f"{ROOT}/work", writable=True),
        *(Mount(source, f"{ROOT}/{target}") for source, target in places.items()),
    ]
    outcome, said = dataclasses.replace(
        sandbox, mounts=mounts, env={"PYTHONPATH": f"{ROOT}/lib"}
    ).capture(
        f"python -P -m attobarn.analysis.data.reading.bootstrap {ROOT}/",
        stdin=Resampling(sources=inside, replica=replica).model_dump_json().encode(),
        timeout=6 * 3600,
    )
    if outcome.status:
        last = said.decode(errors="replace").strip().rpartition("\n")[2]
        raise AttobarnError(f"Resampling the data ended with status {outcome.status}: {last}")
    made = {path: folder / str(n) / source.name for n, (path, source) in enumerate(sources.items())}
    return {path: copy for path, copy in made.items() if copy.is_file()}
