"""The figures of each phase, each picture once."""

from dataclasses import dataclass

from attobarn.analysis.report.course import rounds_of
from attobarn.analysis.report.sources import Run, run_of
from attobarn.analysis.state.folder import Analysis
from attobarn.pages import image_address

MAX_BYTES = 32 * 2**20


@dataclass
class Gallery:
    """`figures` maps a name to its address, or to None if the file is gone, too large or no PNG."""

    run: Run
    figures: dict[str, str | None]


def galleries(analysis: Analysis, first: Run | None) -> list[Gallery]:
    """Those of the run `first`, and then of each phase's last run, the latest first."""
    runs = [first] if first else []
    for phase in reversed(analysis.phases):
        rounds = [r for r in rounds_of(analysis, phase) if (r.folder / "computed.json").exists()]
        if rounds and not (first and first.round == rounds[-1]):
            runs.append(run_of(rounds[-1]))
    shown: set[tuple[str, bytes]] = set()
    found, room = [], MAX_BYTES
    for run in runs:
        figures = {}
        for name in run.outputs.figures:
            path = run.folder / "figures" / f"{name}.png"
            fits = path.is_file() and not path.is_symlink() and path.stat().st_size <= room
            content = path.read_bytes() if fits else b""
            if (name, content) not in shown:
                shown.add((name, content))
                room -= len(content)
                figures[name] = image_address(content)
        if figures:
            found.append(Gallery(run, figures))
    return found
