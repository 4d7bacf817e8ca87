"""What a person offers for a round: where each file belongs, and whether it can change anything."""

import ast
import re
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path

from attobarn.analysis.blinding import gate
from attobarn.analysis.blinding.mounts import tools_sandbox
from attobarn.analysis.data.building import refuse_copies
from attobarn.analysis.data.samples import Sample
from attobarn.analysis.execution.collect import MAX_CODE_BYTES, take_tree
from attobarn.analysis.operations import supply
from attobarn.analysis.state.folder import Analysis, Round
from attobarn.analysis.state.phases import BIBLIOGRAPHY, LOG, NOTE_FILE, Phase
from attobarn.analysis.writing import commitments
from attobarn.errors import UsageError
from attobarn.files import read_text, sha256, suggest
from attobarn.models import keys

# People write these. Any other file may be a table of events.
WRITTEN = (".py", ".pyc", ".sh", ".md", ".bib", ".yaml")
DOCUMENTS = (".md", ".pdf", ".doc", ".docx", ".odt", ".rtf", ".pptx", ".tex", ".ipynb")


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


def _place(path: Path, code: Sequence[Path]) -> Path:
    """That of the file of this name. Among several, the folders above it must decide."""
    namesakes = [place for place in code if place.name == path.name]
    ending = [place for place in namesakes if path.resolve().match(str(place))]
    if len(namesakes) > 1 and not ending:
        raise UsageError(
            f"The code has {' and '.join(map(str, namesakes))}. Hand in the whole folder, to say "
            "which of them is meant."
        )
    return max(ending or namesakes, key=lambda place: len(place.parts), default=Path(path.name))


def _named(round_: Round, paths: Sequence[Path]) -> dict[str, Path]:
    """Each path by its name in the record, such as STRATEGY.md, code or code/main.py."""
    phase, named = round_.phase, dict[str, Path]()
    own = [phase.artifact, commitments.FILE, LOG] if phase.view else []
    texts = [*own, BIBLIOGRAPHY, *([NOTE_FILE] if phase.has_note else [])]
    known = {name.casefold(): name for name in texts}
    for path in sorted(paths, key=lambda each: not each.is_dir()):
        if not path.exists():
            raise UsageError(f"There is no file or folder {path}.")
        if path.name.casefold() in known:
            name = known[path.name.casefold()]
        elif path.suffix.lower() in DOCUMENTS or not phase.view:
            hint = suggest(path.name, texts) or "."
            raise UsageError(f"Phase {phase.id} takes no file {path.name}{hint}")
        elif path.is_dir():
            if not (path / "run.sh").is_file():
                raise UsageError(f"A folder stands for all the code, but {path} has no run.sh.")
            name = "code"
        else:
            code = supply.code_in(named["code"]) if "code" in named else supply.code_for(round_)
            name = f"code/{_place(path, list(code))}"
        if not named.setdefault(name, path).samefile(path):
            raise UsageError(f"Both {named[name]} and {path} stand for {name}. Give one of them.")
    return named


def _changes(round_: Round, name: str, path: Path) -> bool:
    code = supply.code_for(round_)
    if name == "code":
        return supply.digests(supply.code_in(path)) != supply.digests(code)
    if name.startswith("code/"):
        old = code.get(Path(name).relative_to("code"))
        return old is None or sha256(old) != sha256(path)
    return read_text(path).strip() != supply.texts_for(round_).get(name, "").strip()


def _faults(name: str, path: Path) -> Iterator[str]:
    """What a review round would be spent on finding."""
    if name == commitments.FILE:
        yield from commitments.parse(read_text(path))[1]
    elif path.suffix == ".md" and name != LOG and not read_text(path).strip():
        yield "it is empty."
    elif path.suffix == ".py":
        try:
            ast.parse(path.read_bytes())
        except SyntaxError as error:
            yield f"line {error.lineno}: {error.msg}."


def _unread(new: Sequence[Path], code: dict[Path, Path]) -> list[Path]:
    """Those of the new files that no other file of the code names, nor their folder."""
    texts = {place: path.read_bytes() for place, path in code.items()}

    def is_named(place: Path) -> bool:
        words = [place.stem if place.suffix == ".py" else place.name, *place.parts[:-1]]
        pattern = re.compile(rf"(?<!\w)({'|'.join(map(re.escape, words))})(?!\w)".encode())
        return any(pattern.search(text) for other, text in texts.items() if other != place)

    return [place for place in new if place.name != "run.sh" and not is_named(place)]


def _refuse_useless(round_: Round, named: dict[str, Path]) -> None:
    old = supply.code_for(round_)
    single = {Path(n).relative_to("code"): p for n, p in named.items() if n.startswith("code/")}
    code = (supply.code_in(named["code"]) if "code" in named else old) | single
    before, after = supply.digests(old), supply.digests(code)
    changed = [place for place in code if after[place] != before.get(place)]
    texts = [(name, path) for name, path in named.items() if name.split("/")[0] != "code"]
    for name, path in [*texts, *((f"code/{place}", code[place]) for place in changed)]:
        if fault := next(_faults(name, path), None):
            raise UsageError(f"{path} cannot be used: {fault}")
    # In a first round the executor goes on from the files, and may make use of any.
    only_added = changed and old.keys() <= code.keys() and old.keys().isdisjoint(changed)
    if round_.number > 1 and only_added and _unread(changed, code) == changed:
        hint = suggest(changed[0].name, [*map(str, old), *supply.texts_for(round_)])
        raise UsageError(
            f"The code does not name {code[changed[0]]}, which would so change nothing. Leave it "
            f"out, or hand in code that uses it{hint}"
        )


def _refuse_events(analysis: Analysis, named: dict[str, Path], scratch: Path) -> list[str]:
    """Agents read all that is handed in, and git keeps it. Says what was too large to search."""
    found = [path for name, path in named.items() if name != "code"]
    if "code" in named:
        problems: list[str] = []
        take_tree(named["code"].resolve(), scratch / "code", MAX_CODE_BYTES, problems)
        if problems:
            raise UsageError(problems[0])
        found += [path for path in (scratch / "code").rglob("*") if path.is_file()]
    keys.refuse_in_files(found)
    if not (files := [str(p.absolute()) for p in found if p.suffix.lower() not in WRITTEN]):
        return []
    samples = {name: s for name, s in analysis.config.samples.items() if s.kind == "data"}
    samples["of supplied files"] = Sample(kind="aux", files=files)
    return refuse_copies(samples, [], analysis.root, scratch, tools_sandbox(analysis)).notices


def offered(analysis: Analysis, phase: Phase, paths: Sequence[Path]) -> supply.Offer:
    """What would be handed in. UsageError if it cannot be, or would change nothing."""
    paths = paths or supply.edited(analysis, phase)
    if not paths:
        raise UsageError(
            f"Name the files to hand in, or edit those in {analysis.folder(phase)}/src and "
            f"{supply.TEMPLATES} once the phase has passed."
        )
    round_ = _next_round(analysis, phase)
    named = _named(round_, paths)
    changed = {name for name, path in named.items() if _changes(round_, name, path)}
    if not changed:
        raise UsageError(
            f"Phase {phase.id} already has {', '.join(named)} as given, so nothing would change. "
            f"To go on:  {gate.command(analysis, 'resume')}"
        )
    if "code" in changed:
        changed |= {name for name in named if name.startswith("code/")}
    # Prose that is given unchanged still keeps an agent from rewriting it.
    named = {n: p for n, p in named.items() if n in changed or not supply.is_built_on(n)}
    _refuse_useless(round_, named)
    with tempfile.TemporaryDirectory() as scratch:
        return supply.Offer(round_, named, _refuse_events(analysis, named, Path(scratch)))
