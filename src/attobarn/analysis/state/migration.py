"""Analyses of format 1. Nothing else knows their form, and all but `migrate` only reads.

A step's records are converted as they are read: were they rewritten, Snakemake would redo all that
follows them. The facts lay in many places, and `migrate` moves them to the history.
"""

import json
import re
import shutil
import tempfile
from collections import Counter
from collections.abc import Iterator
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, Protocol

from pydantic import RootModel

from attobarn.analysis.state.config import Config
from attobarn.files import load, read_text, sha256, write_atomic

HISTORY = "history"
OPEN_TICKET = "regressions/open.json"
REPLACED = (
    "seen/*/seen.json",
    "regressions/*/*.json",
    "phase*/approval*.json",
    "set_aside/*/phase*/approval*.json",
)

type Record = dict[str, Any]


class Folder(Protocol):
    @property
    def root(self) -> Path: ...
    @property
    def config(self) -> Config: ...


def _is_old(record: Any) -> bool:
    return isinstance(record, dict) and record.get("format") == 1


def computed(record: Any) -> Any:
    """Remarks were plain sentences, in one list for each weight."""
    if not _is_old(record):
        return record
    remarks = [
        {"weight": weight, "text": text, "code": "view_share" if "normalised" in text else ""}
        for weight in ("failure", "warning", "statement")
        for text in record.get("audit", {}).get(f"{weight}s", [])
    ]
    return record | {"format": 2, "audit": {"remarks": remarks}}


def ticket(record: Any) -> Any:
    if not _is_old(record):
        return record
    return {key: value for key, value in record.items() if key != "settled"} | {"format": 2}


def _json(path: Path) -> Record:
    return load(path, RootModel[dict[str, Any]]).root


def _dated(path: Path, kind: str, **fields: Any) -> Record:
    """For a fact that had no date but its file's."""
    time = datetime.fromtimestamp(path.stat().st_mtime, UTC)
    return {"kind": kind, "date": time.strftime("%Y-%m-%d %H:%M UTC"), **fields}


def _declared(analysis: Folder) -> Iterator[Record]:
    """Only the latest rule was kept, in the settings. A clone has its rounds, and no views."""
    root = analysis.root
    begun = [*root.glob("views/blinded.json"), *sorted(root.glob("phase*/rounds/*/draft.json"))]
    if not begun:
        return
    samples = {name: s for name, s in analysis.config.samples.items() if s.kind == "data"}
    paths = {n: root / Path(s.function[0]).expanduser() for n, s in samples.items() if s.function}
    scripts = {name: sha256(path) for name, path in paths.items() if path.is_file()}
    declared = {name: sample.model_dump() for name, sample in samples.items()}
    yield _dated(begun[0], "view_built", view="blinded", samples=declared, scripts=scripts)
    if analysis.config.simulated:
        yield _dated(begun[0], "simulated")


def _caveats(root: Path) -> Iterator[Record]:
    for path in root.glob("caveats/replay.json"):
        yield _dated(path, "replayed", recording=_json(path))
    for path in sorted(root.glob("caveats/*.txt")):
        if path.stem in ("mounts", "network", "sandbox"):
            yield _dated(path, "sandbox_opened", setting=path.stem)
        elif redone := re.fullmatch(r"redone-(\w+)", path.stem):
            yield _dated(path, "set_aside", first=redone[1], folder="", unblinded=True)
        else:
            yield _dated(path, "caveat", text=read_text(path).strip())


def _in_phases(root: Path, pattern: str) -> Iterator[tuple[Path, str, str]]:
    """Each such file, its phase and the folder in which that was set aside, the oldest first."""
    for base in [*sorted(root.glob("set_aside/*/")), root]:
        for path in sorted(base.glob(f"phase*_*/{pattern}"), key=lambda p: "void" not in p.name):
            phase = path.relative_to(base).parts[0].removeprefix("phase").partition("_")[0]
            yield path, phase, "" if base == root else f"set_aside/{base.name}"


def _by_people(root: Path) -> Iterator[Record]:
    for number, (path, phase, aside) in enumerate(_in_phases(root, "approval*.json")):
        yield _json(path) | {"kind": "approved", "phase": phase}
        if "void" in path.name:
            yield _dated(path, "voided", approval=number)
        elif aside:
            yield _dated(path, "voided", approval=number, set_aside=aside)
    supplied = [
        _json(path) | {"kind": "files_supplied", "phase": phase, "round": int(path.parent.name)}
        for path, phase, _ in _in_phases(root, "supplied/*/supplied.json")
        if path.parent.name.isdecimal()
    ]
    yield from sorted(supplied, key=lambda fact: (fact["date"], fact["phase"], fact["round"]))


def _seen(analysis: Folder) -> Iterator[Record]:
    for path in sorted(analysis.root.glob("seen/*/seen.json"), reverse=True):
        seen: Record = _json(path) | {"kind": "data_seen", "view": path.parent.name}
        if seen.get("approval"):
            seen["approval"]["phase"] = analysis.config.kind.before("full").id
        yield seen


def _tickets(root: Path) -> list[Record]:
    return [_json(p) for p in sorted(root.glob("regressions/*/*.json"), key=lambda p: p.name)]


def has_open_ticket(analysis: Folder) -> bool:
    return not all(each["settled"] for each in _tickets(analysis.root))


def old_facts(analysis: Folder) -> list[Record]:
    """The history that an analysis would have, had it kept one."""
    root = analysis.root
    facts = [*_declared(analysis), *_caveats(root), *_by_people(root), *_seen(analysis)]
    facts += [{"kind": "regressed", "date": t["date"], "ticket": ticket(t)} for t in _tickets(root)]
    counts: Counter[str] = Counter()
    for fact in facts:
        fact["number"] = counts[fact["kind"]]
        counts[fact["kind"]] += 1
    return facts


def copy_history(analysis: Folder, target: Path) -> None:
    """Make the folder `target` hold the analysis' facts, in whichever form it keeps them."""
    target.mkdir()
    if (analysis.root / HISTORY).is_dir():
        for path in (analysis.root / HISTORY).glob("*.json"):
            shutil.copyfile(path, target / path.name)
        return
    for fact in old_facts(analysis):
        text = json.dumps({"format": 1, **fact}, indent=1, ensure_ascii=False)
        write_atomic(target / f"{fact['kind']}-{fact['number']}.json", text + "\n")


def migrate(analysis: Folder) -> None:
    """Give an analysis today's form. After a crash on the way it can be called again."""
    root = analysis.root
    if not (root / HISTORY).is_dir() and old_facts(analysis):
        with tempfile.TemporaryDirectory(prefix=".history-", dir=root) as temporary:
            copy_history(analysis, Path(temporary, HISTORY))
            Path(temporary, HISTORY).rename(root / HISTORY)
    for each in _tickets(root):
        if not each["settled"]:
            write_atomic(root / OPEN_TICKET, json.dumps(ticket(each), indent=1) + "\n")
    for pattern in REPLACED:
        for path in list(root.glob(pattern)):
            path.unlink(missing_ok=True)
    shutil.rmtree(root / "caveats", ignore_errors=True)
    # As text, so that a person's comments stay.
    path = root / "analysis.yaml"
    settings, raised = re.subn(r"(?m)^format: *1\b", "format: 2", read_text(path))
    if raised:
        write_atomic(path, settings)
