"""What a reviewer is shown of a round: that which is new. All else is within its reach."""

import difflib
import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import groupby, islice
from operator import itemgetter
from pathlib import Path

from attobarn.agent.output import shorten
from attobarn.analysis.state import history
from attobarn.analysis.state.comparison import moved
from attobarn.analysis.state.folder import Round
from attobarn.analysis.state.frozen import result_files
from attobarn.analysis.state.phases import RESPONSES, Role
from attobarn.analysis.writing import commitments
from attobarn.analysis.writing.documents import paragraphs_of
from attobarn.analysis.writing.pages import pages_of
from attobarn.errors import UsageError
from attobarn.files import read_text
from attobarn.models.images import MAX_IMAGES, check_image, shrunk

MAX_FIGURES = 12
# In pixels. Labels can be read at this size, and view_image gives the whole.
FIGURE_SIDE = 600
MAX_CODE = 60_000
# A shorter paragraph costs no more than the remark that it is left out.
MIN_PARAGRAPH = 80
LABEL = r"\[[ADL]\d+\]"


def under_review(round_: Round) -> list[Path]:
    """The round's artifact, its note and its responses to comments, whichever it has."""
    phase = round_.phase
    names = [] if phase.analyst_writes else [phase.artifact]
    names += [f"{phase.note}.md"] if phase.has_note else []
    names += [RESPONSES] if (round_.rendered / RESPONSES).is_file() else []
    return [round_.rendered / name for name in dict.fromkeys(names)]


def _paragraphs(path: Path) -> list[str]:
    return paragraphs_of(read_text(path) if path.is_file() else "")


def _text(round_: Round) -> list[str]:
    return [paragraph for path in under_review(round_) for paragraph in _paragraphs(path)]


def _abridged(paragraphs: list[str], known: dict[str, str]) -> Iterator[str]:
    """`known` says of some paragraphs why they may be left out.

    Headings stay, and so does what states the outcome: it can turn false by staying the same.
    """
    reasons, concludes = [], False
    for paragraph in paragraphs:
        if paragraph.startswith("#"):
            concludes = re.match("(?i).*(summary|conclusion)", paragraph) is not None
        stays = concludes or len(paragraph) < MIN_PARAGRAPH or paragraph.startswith(("#", "---"))
        reasons.append(None if stays else known.get(paragraph))
    for why, same in groupby(zip(reasons, paragraphs, strict=True), itemgetter(0)):
        run = [paragraph for _, paragraph in same]
        yield from [f"[{len(run)} ¶ {why}: {' '.join(run[0].split()[:5])} …]"] if why else run


def _reviewed_before(round_: Round) -> list[Round]:
    earlier = round_.so_far[: round_.so_far.index(round_)]
    return [each for each in earlier if each.reviews]


def _figures(round_: Round) -> dict[str, bytes]:
    """Those that the documents show."""
    names = re.findall(r"\]\(figures/([^/()]+)\.(?:png|pdf)\)", "\n".join(_text(round_)))
    paths = {name: round_.rendered / "figures" / f"{name}.png" for name in names}
    return {name: path.read_bytes() for name, path in paths.items() if path.is_file()}


def _is_image(data: bytes) -> bool:
    try:
        check_image(data)
    except UsageError:
        return False  # view_image tells a reviewer who asks for it what is wrong.
    return True


def _files(code: Path | None) -> dict[str, bytes]:
    paths = sorted(code.rglob("*")) if code else []
    return {str(p.relative_to(code)): p.read_bytes() for p in paths if code and p.is_file()}


def _changed(before: Path | None, after: Path) -> Iterator[tuple[str, bytes, bytes]]:
    old, new = _files(before), _files(after)
    for name in sorted(old.keys() | new.keys()):
        if old.get(name) != new.get(name):
            yield name, old.get(name, b""), new.get(name, b"")


def _code_changes(before: Path | None, after: Path) -> str:
    """A new or rewritten file whole, and any other as a diff."""
    parts = []
    for name, *versions in _changed(before, after):
        old, new = (version.decode(errors="replace") for version in versions)
        diff = "".join(list(difflib.unified_diff(old.splitlines(True), new.splitlines(True)))[2:])
        if "\0" in new or not new or len(new) > MAX_CODE:
            parts.append(f'<file name="{name}" bytes="{len(versions[1])}"/>')
        elif len(diff) < len(new):
            parts.append(f'<diff name="{name}">\n{diff.rstrip()}\n</diff>')
        else:
            parts.append(f'<file name="{name}">\n{new.rstrip()}\n</file>')
    return "\n".join(parts)


def share_changed(round_: Round) -> float:
    """Of the text or of the code, whichever is more, since this phase's last review."""
    last = next(
        (each for each in _reviewed_before(round_)[::-1] if each.phase == round_.phase), None
    )
    if last is None:
        return 1
    text, known = _text(round_), set(_text(last))
    new = sum(len(paragraph) for paragraph in text if paragraph not in known)
    code = sum(map(len, _files(round_.code).values()))
    changed = len(_code_changes(last.code, round_.code))
    if round_.revises and not moved(last.computed.outputs, round_.computed.outputs):
        new = 0  # The changes of wording were asked for by people, who will read them.
    return max(new / (sum(map(len, text)) or 1), changed / (code or 1))


@dataclass
class Dossier:
    round: Round
    role: Role

    @cached_property
    def _earlier(self) -> list[Round]:
        return _reviewed_before(self.round)

    @property
    def _is_last_look(self) -> bool:
        """Whether the note is final, and is read here for the first time as such."""
        phase = self.round.phase
        return phase.view is None and all(each.phase != phase for each in self._earlier)

    @property
    def _reads_it_all(self) -> bool:
        return self._is_last_look and self.role == "physics"

    @property
    def documents(self) -> dict[str, str]:
        """Each document, less the paragraphs that were reviewed before or that stand above."""
        known: dict[str, str] = {}
        if not self._reads_it_all:
            for each in self._earlier:
                known |= dict.fromkeys(_text(each), "reviewed before")
        documents = {}
        for path in under_review(self.round):
            paragraphs = _paragraphs(path)
            whole = path.name == RESPONSES  # An answer means nothing without its comment.
            documents[path.name] = "\n\n".join(_abridged(paragraphs, {} if whole else known))
            known = dict.fromkeys(paragraphs, "as above") | known
        return documents

    @cached_property
    def figures(self) -> dict[str, bytes]:
        """The new ones. Where others look at them, the critical reviewer reads the code."""
        round_ = self.round
        is_panel = round_.phase.reviewers != ["critical"] or round_.analysis.config.panel
        is_first = all(each.phase != round_.phase for each in self._earlier)
        if self.sees_pages or (self.role == "critical" and is_panel and is_first):
            return {}
        earlier = [] if self._reads_it_all else self._earlier
        seen = {image for each in earlier for image in _figures(each).values()}
        new = {name: image for name, image in _figures(round_).items() if image not in seen}
        return {name: image for name, image in new.items() if _is_image(image)}

    @property
    def sees_pages(self) -> bool:
        return self._is_last_look and self.role == "constructive"

    @property
    def attached(self) -> dict[str, bytes]:
        if self.sees_pages:
            return dict(islice(pages_of(self.round).items(), MAX_IMAGES))
        first = islice(self.figures.items(), MAX_FIGURES)
        return {name: shrunk(image, FIGURE_SIDE) for name, image in first}

    @property
    def code(self) -> str:
        before = self._earlier[-1].code if self._earlier else None
        return shorten(_code_changes(before, self.round.code), MAX_CODE)

    @property
    def commitments(self) -> list[commitments.Commitment]:
        """Those that the documents cite, and those that are new or were settled in this round."""
        words = set(re.findall(r"[\w-]+", " ".join(self.documents.values())))
        before = commitments.parse(self._earlier[-1].draft.commitments)[0] if self._earlier else []
        entries = commitments.parse(self.round.draft.commitments)[0]
        return [entry for entry in entries if entry.id in words or entry not in before]

    @property
    def decisions(self) -> list[str]:
        """Where an earlier phase first set out each label, such as [D1], that is cited."""
        wanted = set(re.findall(LABEL, " ".join(self.documents.values())))
        found: dict[str, str] = {}
        for phase in self.round.phase.earlier:
            text = read_text(self.round.analysis.folder(phase) / "outputs" / phase.artifact)
            for line in text.splitlines():
                for label in wanted.intersection(re.findall(LABEL, line)):
                    found.setdefault(label, shorten(line.strip(), 700))
        return list(dict.fromkeys(found[label] for label in sorted(found)))

    @property
    def since_freeze(self) -> tuple[list[str], list[str]] | None:
        """The frozen files, and the results, that differ from this view's sealed first run."""
        analysis, view = self.round.analysis, self.round.phase.view
        if not (view and (seen := history.seen(analysis, view))):
            return None
        frozen = analysis.root / "seen" / view / "code"
        counted = set(map(str, result_files(frozen) | result_files(self.round.code)))
        files = [name for name, *_ in _changed(frozen, self.round.code) if name in counted]
        return files, moved(seen.computed.outputs, self.round.computed.outputs)
