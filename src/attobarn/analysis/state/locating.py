"""Finding analyses by name. `analysis status` needs this and little else, so it imports little."""

import os
from pathlib import Path

from attobarn.analysis.state.folder import CONFIG, Analysis
from attobarn.errors import UsageError
from attobarn.files import suggest


def all_analyses(base_dir: str | Path) -> list[Analysis]:
    found = sorted(Path(base_dir).expanduser().glob(f"*/{CONFIG}"))
    return [Analysis(path.parent.absolute()) for path in found]


def find_analysis(name: str, base_dir: str | Path) -> Analysis:
    root = Path(os.path.abspath(Path(base_dir).expanduser() / Path(name).expanduser()))  # noqa: PTH100
    if not (root / CONFIG).is_file():
        names = [each.root.name for each in all_analyses(base_dir)]
        hint = suggest(name, names) or ". Is --base-dir right?"
        raise UsageError(f"There is no analysis {name!r} in {base_dir}{hint}")
    return Analysis(root)
