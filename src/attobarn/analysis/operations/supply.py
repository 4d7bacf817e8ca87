"""Work that a person hands in, in place of an agent's. It meets the same checks and reviews."""

import re
import shutil
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from attobarn.analysis.blinding import gate, regression, views
from attobarn.analysis.execution.collect import MAX_CODE_BYTES, take_tree
from attobarn.analysis.operations import toolkit
from attobarn.analysis.state import history
from attobarn.analysis.state.folder import Analysis, Round, now
from attobarn.analysis.state.phases import BIBLIOGRAPHY, LOG, NOTE_FILE, Phase
from attobarn.analysis.state.records import Supplied
from attobarn.analysis.writing import commitments
from attobarn.errors import UsageError
from attobarn.files import read_text, save, sha256, tree_hash, write_atomic

TEMPLATES = "templates"
RECORD = "supplied.json"
# What editors, file browsers and Python leave beside the code.
LITTER = re.compile(r"__pycache__|\.git|\.ipynb_checkpoints|\.DS_Store|.*~|\..*\.sw.|#.*#")

type Code = dict[Path, Path]


@dataclass(frozen=True)
class Offer:
    """`named` has each path by its name in the record: STRATEGY.md, code or code/main.py."""

    round: Round
    named: dict[str, Path]
    unsearched: Sequence[str] = ()


def templates(round_: Round) -> dict[str, str]:
    """The texts of a round as their authors wrote them, with the placeholders unfilled."""
    texts = {}
    if round_.phase.view:
        draft = round_.draft
        texts = {round_.phase.artifact: draft.artifact, commitments.FILE: draft.commitments}
        texts |= {BIBLIOGRAPHY: draft.bibtex, LOG: draft.log}
    if round_.phase.has_note:
        texts |= {NOTE_FILE: round_.note.template, BIBLIOGRAPHY: round_.note.bibtex}
    return texts


def code_in(folder: Path) -> Code:
    """Each file by its place in the code."""
    files = {path.relative_to(folder): path for path in folder.rglob("*") if path.is_file()}
    return {place: p for place, p in files.items() if not any(map(LITTER.fullmatch, place.parts))}


def digests(code: Code) -> dict[Path, str]:
    return {place: sha256(path) for place, path in code.items()}


def code_for(round_: Round) -> Code:
    """What a round that has not begun would start from."""
    previous, given = round_.phase.previous, round_.supplied
    is_reached = round_.number > 1 or (previous and round_.analysis.has_passed(previous))
    last = round_.before if is_reached else None
    return (code_in(given / "code") or (code_in(last.code) if last else {})) | code_in(
        given / "files"
    )


def texts_for(round_: Round) -> dict[str, str]:
    """The prose of its own phase that a round would start from."""
    last = round_.before if round_.number > 1 else None
    names = round_.supplement.files if round_.supplement else []
    given = {name: round_.supplied / name for name in names if name.split("/")[0] != "code"}
    return (templates(last) if last else {}) | {name: read_text(p) for name, p in given.items()}


def is_built_on(name: str) -> bool:
    """Later phases go on from the code and the commitments. No result rests on the prose."""
    return name.split("/")[0] in ("code", commitments.FILE)


def edited(analysis: Analysis, phase: Phase) -> list[Path]:
    """What was changed in a phase's `src` and `templates`, and has not been handed in."""
    folder, round_ = analysis.folder(phase), analysis.current(phase)
    if analysis.has_passed(phase) and (folder / "passed.json").exists():
        rounds, is_reopened = [round_], False
    elif round_.number > 1 and not round_.folder.exists():
        rounds, is_reopened = [Round(analysis, phase, n) for n in range(1, round_.number)], True
    else:
        return []
    texts = [*map(templates, rounds), *([texts_for(round_)] if is_reopened else [])]
    paths = (folder / TEMPLATES / name for name in texts[0])
    changed = [
        path
        for path in filter(Path.is_file, paths)
        if read_text(path).split() not in (each[path.name].split() for each in texts)
    ]
    if phase.view and (folder / "src").is_dir():
        known = [code_in(each.code) for each in rounds]
        if is_reopened:
            known += [code_for(round_), *map(code_in, folder.glob("supplied/*/code"))]
        is_known = digests(code_in(folder / "src")) in map(digests, known)
        if not is_known and tree_hash(folder / "src") != rounds[-1].draft.code:
            changed.append(folder / "src")
    return changed


def refuse_edits(analysis: Analysis, before: Phase | None = None) -> None:
    """An edit that was not handed in would count for nothing, and could be written over."""
    for phase in before.earlier if before else analysis.phases:
        if changed := edited(analysis, phase):
            raise UsageError(
                f"{changed[0]} has been edited since phase {phase.id} passed. Hand it in with: "
                f"{gate.command(analysis, 'supply')} --phase {phase.id}\n"
                "Or undo the edit with git restore and git clean, in the analysis' folder. If git "
                "does not have that yet, delete it: the phase's rounds/ keep the original."
            )


def lay_over(round_: Round, work: Path) -> None:
    """Put what was supplied for this round into an author's folder."""
    source = round_.supplied
    if (source / "code").is_dir() and (work / "code").is_dir():
        shutil.rmtree(work / "code")
        shutil.copytree(source / "code", work / "code")
    if (source / "files").is_dir() and (work / "code").is_dir():
        shutil.copytree(source / "files", work / "code", dirs_exist_ok=True)
    for path in work.iterdir():
        if (source / path.name).is_file():
            shutil.copyfile(source / path.name, path)


def _stage(offer: Offer, staged: Path) -> None:
    shutil.rmtree(staged, ignore_errors=True)
    if offer.round.supplement:
        shutil.copytree(offer.round.supplied, staged)
    for name, path in offer.named.items():
        if name == "code":
            shutil.rmtree(staged / "files", ignore_errors=True)
            take_tree(path.resolve(), staged / name, MAX_CODE_BYTES, [])
        elif name.startswith("code/"):
            write_atomic(staged / "files" / name.removeprefix("code/"), path.read_bytes())
        else:
            write_atomic(staged / name, read_text(path))


def supply(offer: Offer, person: str) -> str:
    """Make the files the next round's work, and say what follows from that."""
    round_, given = offer.round, list(offer.named)
    analysis, phase, earlier = round_.analysis, round_.phase, round_.supplement
    toolkit.upgrade(analysis)
    _stage(offer, staged := round_.supplied.with_suffix(".partial"))
    names = list(dict.fromkeys([*(earlier.files if earlier else ()), *given]))
    save(staged / RECORD, Supplied(person=person, date=now(), files=names))
    said = f"Round {round_.number} of phase {phase.id} takes {', '.join(names)}."
    if any(map(is_built_on, names)):
        if any((analysis.folder(p) / "rounds").exists() for p in phase.later):
            regression.carry_forward(analysis, phase)
            said += " The later phases rest on it, and will be carried forward and reviewed again."
        regression.reopen(analysis, phase)
    (analysis.folder(phase) / "passed.json").unlink(missing_ok=True)
    fact = history.FilesSupplied(phase=phase.id, round=round_.number, person=person, files=given)
    history.append(analysis, fact)
    views.record_unsearched(analysis, offer.unsearched)
    shutil.rmtree(round_.supplied, ignore_errors=True)
    staged.rename(round_.supplied)
    return said
