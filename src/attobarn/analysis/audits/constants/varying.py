"""One more run of the code, with some of all that it may rest on changed a little."""

import json
import math
import re
import shutil
import tempfile
from collections.abc import Iterator
from collections.abc import Set as AbstractSet
from functools import cached_property
from itertools import zip_longest
from pathlib import Path
from typing import Literal

from attobarn.analysis.audits.base import CodeRun
from attobarn.analysis.audits.constants import archives
from attobarn.analysis.audits.constants.recorded import given
from attobarn.analysis.audits.rerun import MAX_BYTES, event_sources, rerun
from attobarn.analysis.audits.spelling import (
    LITERAL,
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
from attobarn.analysis.state.results import Outputs, as_list
from attobarn.files import MAX_CONFIG_BYTES

# events: resampled, and each seed changed; values: the columns of tables, scaled; histograms: their
# contents raised; files: the numbers in text files; inputs: those declared, and earlier phases'
# results; whole: the whole numbers among the last two, which are more apt to break the code.
type Way = Literal["events", "values", "histograms", "files", "inputs", "whole"]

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
        by_size = [sorted(files.items(), key=lambda f: f[0].stat().st_size) for files in samples]
        for rank, files in enumerate(zip_longest(*by_size)):
            for path, source in filter(None, files):
                size = path.stat().st_size
                if spent + size <= BUDGET_BYTES or (rank == 0 and size <= MAX_BYTES):
                    chosen[path], spent = source, spent + size
        return chosen

    @cached_property
    def _code(self) -> dict[str, str]:
        """An edit of the step for each file would have it run on all files again."""
        texts = sources(self.run.code)
        return {f: text for f, text in texts.items() if Path(f).parts[0] not in (EACH, MERGE)}

    @cached_property
    def _declaring(self) -> dict[float, list[set[tuple[str, int]]]]:
        """By an input's value: the lines that lead to each declaration of it."""
        programs = ((file, text) for file, text in self._code.items() if is_program(file))
        every = [each for program in programs for each in statements(*program)]
        found: dict[float, list[set[tuple[str, int]]]] = {}
        for name, result in self.run.of_kind("input").items():
            behind = lines_behind(name, every)
            for value in given(Outputs(results={name: result}), "input"):
                found.setdefault(value, []).append(behind)
        return found

    def _edited(self, ways: AbstractSet[Way]) -> Iterator[tuple[str, str]]:
        """The code's files that change. An input does on the way to its declaration: a like
        number elsewhere may be a typed result, which must be seen to stand still."""
        inputs = self.run.of_kind("input")
        for file, old in self._code.items():
            lines, pieces, done = old.split("\n"), [], 0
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
                    start, end = literal.span
                    pieces += [old[done:start], _rewritten(old[start:end], ways, "inputs")]
                    done = end
            new = "".join(pieces) + old[done:]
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
