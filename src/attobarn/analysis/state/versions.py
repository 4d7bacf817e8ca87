"""The versions of the final note, and the comments on each.

A version is kept in `versions/N`. Since `results/` may be deleted or set aside, `results/versions`
is only a mirror of that. A version exists once its fact does, which is written last.
"""

import hashlib
import shutil
import tempfile
from collections.abc import Sequence
from pathlib import Path

from attobarn.analysis.state import history
from attobarn.analysis.state.comments import Comment
from attobarn.analysis.state.folder import NOTE, RESULTS, Analysis
from attobarn.analysis.state.frozen import result_hash
from attobarn.analysis.state.history import Basis, Commented, Signed, VersionBegun, VersionMade
from attobarn.analysis.state.records import NoteDraft, Response
from attobarn.files import sha256

KEPT = "versions"
MIRROR = "results/versions"
# In a version's folder: the files of the comments that it answers, as they were sent.
SENT = "comments"


def folder(analysis: Analysis, version: int) -> Path:
    return analysis.root / KEPT / str(version)


def made(analysis: Analysis) -> list[VersionMade]:
    return history.read(analysis, VersionMade)


def latest(analysis: Analysis) -> VersionMade | None:
    return next(reversed(made(analysis)), None)


def comments(analysis: Analysis, version: int) -> dict[int, Comment]:
    """Those on this version, by their numbers. The next version answers them."""
    facts = (fact for fact in history.read(analysis, Commented) if fact.version == version)
    return {number: comment for fact in facts for number, comment in fact.comments.items()}


def pending(analysis: Analysis) -> dict[int, Comment]:
    """The comments that no version has answered."""
    return comments(analysis, last.version) if (last := latest(analysis)) else {}


def begun(analysis: Analysis, version: int) -> list[VersionBegun]:
    return [fact for fact in history.read(analysis, VersionBegun) if fact.version == version]


def _rounds(analysis: Analysis) -> dict[str, int]:
    return {phase.id: analysis.current(phase).number for phase in analysis.phases}


def is_due(analysis: Analysis) -> bool:
    """Whether there is a version, and a further one is on its way."""
    if (last := latest(analysis)) is None:
        return False
    return bool(
        pending(analysis)
        or begun(analysis, last.version + 1)
        or _rounds(analysis) != last.basis.rounds
        or len(history.read(analysis, history.SetAside)) != last.basis.set_asides
    )


def has_same_code(analysis: Analysis) -> bool:
    """Whether a version is due whose results can be the last one's, as far as the code tells."""
    last = latest(analysis)
    if not (last and is_due(analysis)) or any(f.rerun for f in begun(analysis, last.version + 1)):
        return False
    return all(
        analysis.has_passed(phase)
        and analysis.passed(phase).draft.code == last.basis.code[phase.id]
        for phase in analysis.phases
        if phase.view
    )


def existing(analysis: Analysis) -> int | None:
    """The latest version that was made. An older attobarn made one with no fact."""
    if last := latest(analysis):
        return last.version
    return 1 if (analysis.root / NOTE).exists() else None


def number(analysis: Analysis) -> int:
    """Of the version that `results/` holds, or is about to hold."""
    return last.version + is_due(analysis) if (last := latest(analysis)) else 1


def begin(analysis: Analysis, reason: str, *, rerun: bool = False) -> None:
    """Make the next final note a new version. `reason` is a plain sentence for its change log."""
    if last := latest(analysis):
        history.append(analysis, VersionBegun(version=last.version + 1, reason=reason, rerun=rerun))


def text_hash(note: NoteDraft) -> str:
    words = f"{note.template}\n{note.bibtex}".split()
    return hashlib.sha256(" ".join(words).encode(errors="replace")).hexdigest()


def _basis(analysis: Analysis) -> Basis:
    final = analysis.passed(analysis.phases[-1])
    used = history.read(analysis, history.InputsUsed)
    return Basis(
        rounds=_rounds(analysis),
        code={phase.id: analysis.passed(phase).draft.code for phase in analysis.phases},
        frozen=result_hash(final.code),
        text=text_hash(final.note),
        inputs=used[-1].inputs if used else {},
        set_asides=len(history.read(analysis, history.SetAside)),
        supplies=len(history.read(analysis, history.FilesSupplied)),
    )


def _move_files(source: Path, target: Path) -> None:
    for path in [path for path in source.rglob("*") if path.is_file()]:
        (place := target / path.relative_to(source)).parent.mkdir(parents=True, exist_ok=True)
        path.replace(place)


def mirror(analysis: Analysis) -> None:
    """Put in `results/versions` whatever it lacks, or has in an older state.

    These are copies, not links, since a reader may save annotations in the PDF that they opened.
    """
    for fact in made(analysis):
        kept = folder(analysis, fact.version)
        for path in filter(Path.is_file, kept.rglob("*")):
            copy = analysis.root / MIRROR / kept.name / path.relative_to(kept)
            if not copy.exists() or copy.stat().st_mtime_ns < path.stat().st_mtime_ns:
                copy.parent.mkdir(parents=True, exist_ok=True)
                shutil.copy2(path, partial := analysis.root / ".mirrored")
                partial.replace(copy)


def _is_signed(analysis: Analysis, version: int, pdf: Path) -> bool:
    signed = {fact.pdf for fact in history.read(analysis, Signed) if fact.version == version}
    return bool(signed) and pdf.is_file() and sha256(pdf) in signed


def keep(
    analysis: Analysis, changes: Sequence[str] = (), responses: Sequence[Response] = ()
) -> None:
    """Copy `results/` to the folder of its version, which is thereby made if it was not."""
    version, results = number(analysis), (analysis.root / RESULTS).parent
    is_new, target = version > len(made(analysis)), folder(analysis, version)
    if _is_signed(analysis, version, target / Path(NOTE).name):  # No rebuild touches that.
        mirror(analysis)
        return
    with tempfile.TemporaryDirectory(prefix=".version-", dir=analysis.root) as temporary:
        copy = Path(temporary, "copy")
        shutil.copytree(results, copy, ignore=lambda at, _: [KEPT] if Path(at) == results else [])
        for stale in list(target.glob("*")) if is_new else ():  # A killed attempt left these.
            if stale.name != SENT:
                stale.rename(Path(temporary, f"stale-{stale.name}"))
        _move_files(copy, target)
    if is_new:
        basis = _basis(analysis)
        fact = VersionMade(version=version, basis=basis, changes=[*changes], responses=[*responses])
        history.append(analysis, fact)
    mirror(analysis)


def is_finished(analysis: Analysis) -> bool:
    """Whether `results/` holds the final note, and no other is on its way."""
    there = all((analysis.root / name).exists() for name in (RESULTS, NOTE))
    return there and analysis.unfinished is None and not is_due(analysis)


def adopt(analysis: Analysis) -> None:
    """Keep a final note that an older attobarn set, or that a killed `sign` left in `results/`."""
    last = latest(analysis)
    is_loose = not last or _is_signed(analysis, last.version, analysis.root / NOTE)
    if is_loose and is_finished(analysis):
        keep(analysis)
    mirror(analysis)
