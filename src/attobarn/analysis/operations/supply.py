"""Work that a person hands in, in place of an agent's. It meets the same checks and reviews."""

import shutil
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path

from attobarn.analysis.blinding import gate, regression
from attobarn.analysis.blinding.mounts import tools_sandbox
from attobarn.analysis.data.building import refuse_copies
from attobarn.analysis.data.samples import Sample
from attobarn.analysis.execution.collect import MAX_CODE_BYTES, take_tree
from attobarn.analysis.operations import toolkit
from attobarn.analysis.state import history
from attobarn.analysis.state.folder import NOTE, Analysis, Round, now
from attobarn.analysis.state.phases import BIBLIOGRAPHY, LOG, NOTE_FILE, Phase
from attobarn.analysis.state.records import Supplied
from attobarn.analysis.writing import commitments
from attobarn.errors import UsageError
from attobarn.files import read_text, save, sha256, suggest, tree_hash, write_atomic

TEMPLATES = "templates"
RECORD = "supplied.json"
# People write these. Any other file may be a table of events.
WRITTEN = (".py", ".pyc", ".sh", ".md", ".bib", ".yaml")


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


def _text_names(phase: Phase) -> list[str]:
    own = [phase.artifact, commitments.FILE, LOG] if phase.view else []
    return [*own, BIBLIOGRAPHY, *([NOTE_FILE] if phase.has_note else [])]


def _code_in(folder: Path) -> dict[Path, str]:
    """A person who has run the code in place has left Python's caches in it."""
    files = {path.relative_to(folder): path for path in folder.rglob("*") if path.is_file()}
    return {name: sha256(path) for name, path in files.items() if "__pycache__" not in name.parts}


def _is_edited(code: Path, round_: Round) -> bool:
    return tree_hash(code) != round_.draft.code and _code_in(code) != _code_in(round_.code)


def edited(analysis: Analysis, phase: Phase) -> list[Path]:
    """What differs, in a passed phase's `src` and `templates`, from what was reviewed."""
    folder = analysis.folder(phase)
    if not (analysis.has_passed(phase) and (folder / "passed.json").exists()):
        return []
    round_ = analysis.current(phase)
    texts = {folder / TEMPLATES / name: text for name, text in templates(round_).items()}
    changed = [
        p for p, text in texts.items() if p.is_file() and read_text(p).split() != text.split()
    ]
    code = folder / "src"
    if phase.view and code.is_dir() and _is_edited(code, round_):
        changed.append(code)
    return changed


def refuse_edits(analysis: Analysis, before: Phase | None = None) -> None:
    """An edit that was not handed in would count for nothing, and could be written over."""
    for phase in before.earlier if before else analysis.phases:
        if changed := edited(analysis, phase):
            raise UsageError(
                f"{changed[0]} has been edited since phase {phase.id} passed. Hand it in with: "
                f"{gate.command(analysis, 'supply')} --phase {phase.id}\n"
                "Or undo the edit with git restore and git clean, in the analysis' folder."
            )


def _next_round(analysis: Analysis, phase: Phase) -> Round:
    round_ = analysis.current(phase)
    if round_.verdict:
        return Round(analysis, phase, round_.number + 1)
    if round_.folder.exists():
        raise UsageError(
            f"Round {round_.number} of phase {phase.id} is under way. Let it end first: "
            f"{gate.command(analysis, 'resume')} --until {phase.id}"
        )
    return round_


def _gather(phase: Phase, paths: Sequence[Path], target: Path) -> Iterator[str]:
    """Copy each path to its place in `target`, and name it."""
    names = _text_names(phase)
    known = {name.casefold(): name for name in names}
    for path in sorted(paths, key=lambda each: not each.is_dir()):
        if not path.exists():
            raise UsageError(f"There is no file or folder {path}.")
        if name := known.get(path.name.casefold()):
            write_atomic(target / name, read_text(path))
        elif path.suffix.lower() == ".md" or not phase.view:
            hint = suggest(path.name, names) or "."
            raise UsageError(f"Phase {phase.id} takes no file {path.name}{hint}")
        elif path.is_dir():
            if not (path / "run.sh").is_file():
                raise UsageError(f"A folder stands for all the code, but {path} has no run.sh.")
            problems: list[str] = []
            take_tree(path.resolve(), target / (name := "code"), MAX_CODE_BYTES, problems)
            if problems:
                raise UsageError(problems[0])
        else:
            write_atomic(target / (name := f"files/{path.name}"), path.read_bytes())
        yield name.replace("files/", "code/")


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


def _refuse_events(analysis: Analysis, given: Path, scratch: Path) -> None:
    """Agents read all that is handed in, and git keeps it."""
    found = (path for path in given.rglob("*") if path.is_file())
    if not (files := [str(path) for path in found if path.suffix.lower() not in WRITTEN]):
        return
    samples = {name: s for name, s in analysis.config.samples.items() if s.kind == "data"}
    samples["of supplied files"] = Sample(kind="aux", files=files)
    refuse_copies(samples, [], analysis.root, scratch, tools_sandbox(analysis))


def offered(analysis: Analysis, phase: Phase, paths: Sequence[Path]) -> Sequence[Path]:
    """What would be handed in. UsageError if it cannot be."""
    paths = paths or edited(analysis, phase)
    if not paths:
        raise UsageError(
            f"Name the files to hand in, or edit those in {analysis.folder(phase)}/src and "
            f"{TEMPLATES} once the phase has passed."
        )
    _next_round(analysis, phase)
    with tempfile.TemporaryDirectory() as trial:
        list(_gather(phase, paths, Path(trial, "given")))
        _refuse_events(analysis, Path(trial, "given"), Path(trial))
    return paths


def supply(analysis: Analysis, phase: Phase, paths: Sequence[Path], person: str) -> str:
    """Make the files that were `offered` the next round's work, and say what follows from that."""
    round_ = _next_round(analysis, phase)
    staged = round_.supplied.with_suffix(".partial")
    shutil.rmtree(staged, ignore_errors=True)
    earlier = round_.supplement
    if earlier:
        shutil.copytree(round_.supplied, staged)
    given = list(dict.fromkeys(_gather(phase, paths, staged)))
    names = list(dict.fromkeys([*(earlier.files if earlier else ()), *given]))
    toolkit.upgrade(analysis)
    record = Supplied(person=person, date=now(), files=names)
    save(staged / RECORD, record)
    said = f"Round {round_.number} of phase {phase.id} takes {', '.join(names)}."
    # Later phases go on from the code and the commitments. No result rests on the prose.
    if record.changes_code or commitments.FILE in names:
        later = phase.later[0]
        if any((analysis.folder(p) / "rounds").exists() for p in phase.later):
            aside = regression.set_aside(analysis, later, regression.aside_name(analysis, later))
            said += f" The later phases rest on it, and are set aside in {aside}."
        regression.reopen(analysis, phase)
    (analysis.folder(phase) / "passed.json").unlink(missing_ok=True)
    (analysis.root / NOTE).unlink(missing_ok=True)
    fact = history.FilesSupplied(phase=phase.id, round=round_.number, person=person, files=given)
    history.append(analysis, fact)
    shutil.rmtree(round_.supplied, ignore_errors=True)
    staged.rename(round_.supplied)
    return said
