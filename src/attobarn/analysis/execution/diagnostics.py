"""Code beside the result's code: it runs afterwards, and can only add to what that recorded.

An export holds this file too, so it imports little.
"""

import json
import re
import shutil
from collections.abc import Collection, Iterator
from pathlib import Path

from attobarn.analysis.state.frozen import DIAGNOSTICS, has_diagnostics
from attobarn.analysis.state.results import Outputs, read_outputs

# Where a diagnostic finds the outputs of the main code.
MAIN = "main"
# Among a run's outputs: the names that its diagnostics recorded. barn.earlier reads it too.
LIST = "DIAGNOSTICS.md"
ANSWER_KINDS = ("measured", "limit")


def copy_code(code: Path, folder: str, target: Path) -> None:
    """Put in `target` the code that `folder/run.sh` may see."""
    if folder == DIAGNOSTICS:
        shutil.copytree(code, target)
        return
    shutil.copytree(code / folder, target / folder)
    if not folder and has_diagnostics(code):
        shutil.rmtree(target / DIAGNOSTICS)


def names_in(files: Path) -> list[str]:
    """The results, tables and figures that diagnostics added to a run's outputs."""
    path = files / LIST
    return re.findall(r"(?m)^- (\S+)$", path.read_text(errors="replace")) if path.is_file() else []


def _trespasses(main: Outputs, own: Outputs, asked: Collection[str]) -> Iterator[str]:
    """A record that is the same in both is none: importing the main code may make it again."""
    taken = {**main.results, **main.tables}
    for name, record in {**own.results, **own.tables}.items():
        if taken.get(name) == record:
            continue
        if name in taken or name in asked:
            yield f"records {name}, a name of the result's code. Choose another"
        elif name in own.results and own.results[name].kind in ANSWER_KINDS:
            yield f'records {name} as {own.results[name].kind}. Use kind="statistic"'
        elif name in own.tables and own.tables[name].role:
            yield f"gives the table {name} a role. Leave that out"
    for name, fit in own.fits.items():
        if main.fits.get(name, fit) != fit:
            yield f"records the fit {name} anew. Choose another name"
    for kind in ("likelihoods", "normalisations", "unfoldings"):
        for name, record in getattr(own, kind).items():
            if getattr(main, kind).get(name) != record:
                yield f"adds {name} to the {kind}. Leave that to the result's code"


def add_to(target: Path, made: Path, asked: Collection[str] = ()) -> list[str]:
    """Add what diagnostics recorded in `made` to the main code's outputs, or say why not."""
    (main, _), (own, invalid) = read_outputs(target), read_outputs(made)
    faults = list(_trespasses(main, own, asked))
    for name in set(own.figures) & set(main.figures):
        old, new = (folder / "figures" / f"{name}.png" for folder in (target, made))
        if old.read_bytes() != new.read_bytes():
            faults.append(f"draws the figure {name} anew. Choose another name")
    if invalid or faults:
        told = (f"A diagnostic may only add, and code/{DIAGNOSTICS}/ {f}." for f in faults)
        return [*(f"In code/{DIAGNOSTICS}/, {problem}" for problem in invalid), *told]
    added = []
    for kind in ("results", "tables", "fits"):
        if names := [name for name in getattr(own, kind) if name not in getattr(main, kind)]:
            file = target / f"{kind}.json"
            records = json.loads(file.read_bytes()) if file.exists() else {}
            new_records = json.loads((made / file.name).read_bytes())
            file.write_text(json.dumps(records | {n: new_records[n] for n in names}, indent=1))
            added += names if kind != "fits" else []
    for name in (name for name in own.figures if name not in main.figures):
        (target / "figures").mkdir(exist_ok=True)
        for file in (made / "figures" / f"{name}{suffix}" for suffix in (".png", ".pdf")):
            if file.is_file():
                shutil.copyfile(file, target / "figures" / file.name)
        added.append(name)
    for log in ("origins.jsonl", "run.log"):
        if (made / log).is_file() and not (target / log).is_dir():
            with (target / log).open("ab") as stream:
                stream.write((made / log).read_bytes())
    listed = "".join(f"- {name}\n" for name in dict.fromkeys(added))
    (target / LIST).write_text(f"# Recorded by code/{DIAGNOSTICS}/\n\n{listed}")
    return []
