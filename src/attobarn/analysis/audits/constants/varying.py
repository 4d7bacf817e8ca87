"""One more run of the code, with some of all that it may rest on changed a little."""

import json
import math
import re
import shutil
import tempfile
from collections.abc import Iterator
from collections.abc import Set as AbstractSet
from functools import cached_property
from pathlib import Path
from typing import Literal

from attobarn.analysis.audits.base import CodeRun
from attobarn.analysis.audits.constants import archives
from attobarn.analysis.audits.constants.recorded import given
from attobarn.analysis.audits.rerun import MAX_BYTES, event_sources, rerun, smallest_first
from attobarn.analysis.audits.spelling import (
    LITERAL,
    Statement,
    is_program,
    lines_behind,
    literals,
    sources,
    statements,
)
from attobarn.analysis.blinding.mounts import data_mounts, tools_sandbox
from attobarn.analysis.data import formats
from attobarn.analysis.data.messages import ARRAYS, Change, Source
from attobarn.analysis.data.variation import vary
from attobarn.analysis.execution.file_by_file import EACH, MERGE
from attobarn.analysis.state.results import Outputs, as_list, sides
from attobarn.files import MAX_CONFIG_BYTES

# events: resampled, and each seed changed; values: the columns of tables, scaled; histograms: their
# contents raised; files: the numbers in text files; inputs: those declared, and earlier phases'
# results; whole: the whole numbers among the last two, which are more apt to break the code;
# references: the published values that are declared.
type Way = Literal["events", "values", "histograms", "files", "inputs", "whole", "references"]

# Beyond the smallest file of each sample, this much is varied. One file moves every sum.
BUDGET_BYTES = 2**29
# The bootstraps of dependence.py count from one.
FIRST_REPLICA = 1000
TEXTS = (".json", ".yaml", ".yml", ".toml", ".txt", ".dat", ".csv", ".tsv", ".yoda")
_SEED = re.compile(
    r"""(?ix) ( (?: seed\w* | random_state ) ["']? \s* [=:(] \s* | (?: rng | random\w* ) \( \s* )
        (\d{1,9}) (?![\w.])"""
)
# The keys of whole numbers that are no years, edges or codes, and so are safe to change.
_WEIGHING = re.compile(
    r"""(?ix) (?: lumi | cross.?sec | xs | sum.?(?:of.?)?w | generated | events ) \w*
        ["']? \s* [:=] \s* \Z"""
)


def moved(value: float) -> float:
    """A few percent nearer to zero. The order of values stays, and their ratios do not."""
    return value * (0.94 + 0.01 * math.tanh(math.log(abs(value)) / 5)) if value else value


def _rewritten(literal: str, ways: AbstractSet[Way], way: Way) -> str:
    value = float(literal)
    if not value.is_integer():
        return repr(moved(value)) if way in ways else literal
    if "whole" not in ways or not value:
        return literal
    return str(int(literal) + 1) if literal.isdigit() else repr(value + 1)


class Variations:
    """What can be varied for a run of the code. `fixed` names samples with files that cannot."""

    def __init__(self, run: CodeRun) -> None:
        assert run.phase.view
        self.run, self.made = run, 0
        self.texts: list[Path] = []
        self.archives: list[Path] = []
        self.others: dict[Path, Source] = {}
        self.fixed: set[str] = set()
        files, skims = event_sources(run, ("data", "mc"))
        self.events = self._affordable(files) | self._affordable(skims)
        mounts, samples = data_mounts(run.analysis, run.phase.view)
        for name, sample in samples.items():
            paths = {mounts[p].source: Path(p).name for p in sample["files"]}
            for path, file in paths.items():
                size, module = path.stat().st_size, formats.find(formats.known_as(file, path))
                is_events = sample["kind"] != "aux" and module
                if not is_events and file.lower().endswith(TEXTS) and size < MAX_CONFIG_BYTES:
                    self.texts.append(path)
                elif not module and size < MAX_BYTES and archives.holds_text(path, TEXTS):
                    self.archives.append(path)
                elif size > MAX_BYTES or not (module or file.lower().endswith(ARRAYS)):
                    self.fixed.add(name)
                elif not is_events:
                    self.others[path] = Source(name=file)

    @staticmethod
    def _affordable(samples: list[dict[Path, Source]]) -> dict[Path, Source]:
        chosen, spent = {}, 0
        for rank, size, path, source in smallest_first(samples):
            if spent + size <= BUDGET_BYTES or (rank == 0 and size <= MAX_BYTES):
                chosen[path], spent = source, spent + size
        return chosen

    @cached_property
    def _code(self) -> dict[str, str]:
        """An edit of the step for each file would have it run on all files again."""
        texts = sources(self.run.code)
        return {f: text for f, text in texts.items() if Path(f).parts[0] not in (EACH, MERGE)}

    @cached_property
    def _statements(self) -> list[Statement]:
        programs = ((file, text) for file, text in self._code.items() if is_program(file))
        return [each for program in programs for each in statements(*program)]

    @cached_property
    def _declaring(self) -> dict[float, list[set[tuple[str, int]]]]:
        """By an input's value: the lines that lead to each declaration of it."""
        found: dict[float, list[set[tuple[str, int]]]] = {}
        for name, result in self.run.of_kind("input").items():
            behind = lines_behind(name, self._statements)
            for value in given(Outputs(results={name: result}), "input"):
                found.setdefault(value, []).append(behind)
        return found

    def _cited(self) -> Iterator[tuple[str, tuple[int, int]]]:
        """Where the code spells out a reference or a part of its uncertainty, to declare it."""
        references = self.run.of_kind("reference")
        parts = (size for each in references.values() for size in each.components.values())
        values = given(self.run.outputs, "reference")
        values |= {side for size in parts if not isinstance(size, list) for side in sides(size)}
        names = {"reference", *references}
        own = {line for each in self._statements if each.strings & names for line in each.lines}
        behind = {line for name in names for line in lines_behind(name, self._statements)}
        for file, text in self._code.items():
            for literal in literals(file, text):
                line = file, literal.line
                leads = literal.bound and (line in behind or not is_program(file))
                is_plain = "," not in text[slice(*literal.span)]
                if (
                    literal.value
                    and literal.value in values
                    and is_plain
                    and (leads or line in own)
                ):
                    yield file, literal.span

    def _edited(self, ways: AbstractSet[Way]) -> Iterator[tuple[str, str]]:
        """The code's files that change. An input does on the way to its declaration: a like
        number elsewhere may be a typed result, which must be seen to stand still."""
        inputs = self.run.of_kind("input")
        cited = list(self._cited()) if "references" in ways else []
        for file, old in self._code.items():
            lines, edits = old.split("\n"), dict[tuple[int, int], str]()
            for literal in literals(file, old):
                if literal.value not in self._declaring or "," in old[slice(*literal.span)]:
                    continue
                named = re.findall(r"""["'](\w+)["']""", lines[literal.line - 1][:1000])
                own = (abs(v) for n in named if n in inputs for v in as_list(inputs[n].value))
                leads = not is_program(file) or any(
                    not behind or (file, literal.line) in behind
                    for behind in self._declaring[literal.value]
                )
                if (literal.bound and leads) or any(math.isclose(literal.value, v) for v in own):
                    edits[literal.span] = _rewritten(old[slice(*literal.span)], ways, "inputs")
            # Each by a share of its own, or the ratio of two equal ones would stay.
            for count, span in enumerate(span for own, span in cited if own == file):
                edits[span] = repr(moved(float(old[slice(*span)])) * (1 - count % 97 / 5000))
            new = old
            for (start, end), text in sorted(edits.items(), reverse=True):
                new = new[:start] + text + new[end:]
            if "events" in ways:
                new = _SEED.sub(lambda seed: f"{seed[1]}{int(seed[2]) + 1 + self.made}", new)
            if new != old:
                yield file, new

    def _files(self, ways: AbstractSet[Way]) -> dict[Path, Change]:
        changes = {}
        for path, source in (self.events | self.others).items():
            module = formats.find(formats.known_as(source.name, path))
            change = Change(
                source=source,
                replica=FIRST_REPLICA + self.made
                if "events" in ways and path in self.events
                else 0,
                values="values" in ways,
                histograms="histograms" in ways and module == "root",
            )
            if change.replica or change.values or change.histograms:
                changes[path] = change
        return changes

    def _swaps(self, ways: AbstractSet[Way], scratch: Path) -> dict[Path, Path]:
        analysis = self.run.analysis
        swaps = vary(self._files(ways), scratch / "data", tools_sandbox(analysis))

        def changed(old: bytes) -> bytes:
            text = LITERAL.sub(lambda literal: _in_text(literal, ways), old.decode("latin-1"))
            return text.encode("latin-1")

        of_text = ways & {"files", "whole"}
        for number, path in enumerate(self.texts if of_text else ()):
            if (new := changed(old := path.read_bytes())) != old:
                swaps[path] = scratch / f"text-{number}"
                swaps[path].write_bytes(new)
        for number, path in enumerate(self.archives if of_text else ()):
            swaps[path] = scratch / f"archive-{number}"
            archives.rewrite(path, swaps[path], TEXTS, changed)
        reads_earlier = any("earlier" in text for text in self._code.values())
        for phase in self.run.phase.earlier if "inputs" in ways and reads_earlier else ():
            folder = analysis.folder(phase) / "outputs"
            swaps[folder] = shutil.copytree(folder, scratch / phase.folder)
            file = swaps[folder] / "results.json"
            results = json.loads(file.read_bytes(), parse_float=lambda text: moved(float(text)))
            file.write_text(json.dumps(results))
        return swaps

    def rerun(self, ways: AbstractSet[Way]) -> tuple[Outputs, list[str]] | None:
        """None if these ways change nothing. A run that fails may have recorded some numbers."""
        with tempfile.TemporaryDirectory(prefix=".audit-", dir=self.run.files.parent) as temporary:
            scratch = Path(temporary)
            edits, swaps = dict(self._edited(ways)), self._swaps(ways, scratch)
            if not edits and not swaps:
                return None
            self.made += 1
            code = shutil.copytree(self.run.code, scratch / "code")
            for file, text in edits.items():
                (code / file).write_text(text, "utf-8")
            return rerun(self.run, code, scratch, swaps)


def _in_text(literal: re.Match[str], ways: AbstractSet[Way]) -> str:
    """A number that is part of a name or a path, or is quoted as one, stays."""
    text, (start, end) = literal.string, literal.span()
    is_in_path = text[start - 1 : start] == text[end : end + 1] == "/"
    if is_in_path or re.match(r"""[\w"']""", text[end : end + 1]):
        return literal[0]
    if "files" in ways and _WEIGHING.search(text[max(start - 60, 0) : start]):
        ways = {*ways, "whole"}
    return _rewritten(literal[0], ways, "files")
