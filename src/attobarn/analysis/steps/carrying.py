"""Carrying a phase's work forward over a change in the phase before it: a three-way merge."""

import os
import re
import shutil
import subprocess
import tempfile
from collections.abc import Mapping
from pathlib import Path

from attobarn.analysis.state.folder import Round
from attobarn.analysis.state.phases import BIBLIOGRAPHY, LOG, NOTE_FILE
from attobarn.analysis.state.records import Draft
from attobarn.analysis.writing import commitments
from attobarn.errors import AttobarnError
from attobarn.files import write_atomic

OURS, THEIRS = "this phase", "the earlier phase"
MARK = re.compile(rf"(?m)^(?:<{{7}} {OURS}|>{{7}} {THEIRS})\r?$")
# Beside a file that cannot be merged by lines: the earlier phase's new one.
RIVAL = ".earlier"
# Both phases append to these, so both additions are kept.
APPENDED = (LOG, BIBLIOGRAPHY)

type Files = dict[str, bytes]


def merged(ours: bytes, base: bytes, theirs: bytes, *, union: bool = False) -> bytes:
    """Conflicts are marked as git marks them."""
    with tempfile.TemporaryDirectory() as folder:
        for name, content in {"ours": ours, "base": base, "theirs": theirs}.items():
            Path(folder, name).write_bytes(content)
        command = ["git", "merge-file", "--stdout", "--union" if union else "--diff3"]
        command += ["-L", OURS, "-L", "before", "-L", THEIRS, "ours", "base", "theirs"]
        done = subprocess.run(command, cwd=folder, capture_output=True, check=False)
    if not 0 <= done.returncode < 128:  # Else it is the number of conflicts.
        raise AttobarnError(f"git cannot merge: {done.stderr.decode(errors='replace').strip()}")
    return done.stdout


def merge_into(work: Path, base: Files, theirs: Files) -> None:
    """Make in `work` the changes that lead from `base` to `theirs`."""
    for name in sorted(base.keys() | theirs.keys(), key=theirs.__contains__):  # Removals first.
        path, old, new = work / name, base.get(name), theirs.get(name)
        own = path.read_bytes() if path.is_file() else None
        if new in (old, own):
            continue
        if path.is_dir() or any(folder.is_file() for folder in path.parents):
            write_atomic(work / "code" / f"{path.name}{RIVAL}", new or b"")
        elif own == old and new is None:
            path.unlink()
        elif own != old and (own is None or new is None or b"\0" in own + new + (old or b"")):
            write_atomic(path.with_name(path.name + RIVAL), new or b"")
        else:
            assert new is not None
            if own != old:
                new = merged(own or b"", old or b"", new, union=name in APPENDED)
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(new)


def marked(texts: Mapping[str, str]) -> list[str]:
    return [
        f"{name} holds a conflict between this phase's work and a change in the earlier phase. "
        "Keep the intent of both, and remove git's marks."
        for name, text in texts.items()
        if MARK.search(text)
    ]


def conflicts(draft: Draft, code: Path) -> list[str]:
    """What a merge has left to the fixer."""
    files = _files(draft, code)
    rivals = [
        f"This phase and the earlier one changed {name.removesuffix(RIVAL)}. The earlier one's "
        f"is {name}, which is empty if it removed the file. Settle that, and remove it."
        for name in files
        if name.endswith(RIVAL)
    ]
    return rivals + marked({name: data.decode(errors="replace") for name, data in files.items()})


def _files(draft: Draft, code: Path) -> Files:
    texts = {commitments.FILE: draft.commitments, BIBLIOGRAPHY: draft.bibtex, LOG: draft.log}
    paths = (path for path in code.rglob("*") if "__pycache__" not in path.parts)
    files = {f"code/{p.relative_to(code)}": p.read_bytes() for p in paths if p.is_file()}
    return files | {name: text.encode(errors="replace") for name, text in texts.items()}


def _note(round_: Round) -> Files:
    texts = {NOTE_FILE: round_.note.template, BIBLIOGRAPHY: round_.note.bibtex}
    return {name: text.encode(errors="replace") for name, text in texts.items()}


def carry(round_: Round, work: Path, *, note: bool) -> None:
    """Bring into an author's folder what the phase before has changed since this one passed."""
    if not (round_.opening and (last := round_.before)):
        return
    old, new = last.rests_on, round_.rests_on
    if not (old and new) or old == new:
        return
    if note:
        merge_into(work, _note(old), _note(new))
        return
    merge_into(work, _files(old.draft, old.code), _files(new.draft, new.code))
    for path in new.code.rglob("*"):
        copy = work / "code" / path.relative_to(new.code)
        if path.is_file() and copy.is_file() and os.access(path, os.X_OK):
            shutil.copymode(path, copy)
    # A run is kept under the hash of its code, but that code may read the earlier results.
    if old.computed.outputs != new.computed.outputs:
        for record in round_.analysis.folder(round_.phase).glob("computed/*.json"):
            record.unlink()
