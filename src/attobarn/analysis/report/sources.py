"""One clean run of the code: its source, and the line at which each output was recorded."""

import re
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Literal

from attobarn.analysis.audits.constants.mixed import Typed, mixed_in
from attobarn.analysis.execution.collect import take_text
from attobarn.analysis.state.folder import Round
from attobarn.analysis.state.records import Stored
from attobarn.analysis.state.results import Outputs

ORIGINS = "origins.jsonl"
MAX_CODE_CHARACTERS = 2**21
MAX_PLACES = 3


class Origin(Stored):
    """What barn noted when an output was recorded. `lines` is the call stack, innermost first."""

    file: str
    name: str
    lines: list[tuple[str, int]]
    samples: list[str]


@dataclass
class Source:
    """`how` tells a line that was seen to record the output from one that merely has its name."""

    how: Literal["traced", "named"]
    lines: list[tuple[str, int]]
    samples: list[str]


@dataclass
class Run:
    round: Round
    outputs: Outputs
    folder: Path

    @property
    def id(self) -> str:
        return self.round.phase.id

    @cached_property
    def code(self) -> dict[str, list[str]]:
        """The lines of each file; none for a binary one, or past the limit."""
        files, room = {}, MAX_CODE_CHARACTERS
        for path in sorted(p for p in self.round.code.rglob("*") if p.is_file()):
            text = take_text(path, [])
            text = "" if "\0" in text or len(text) > room else text
            room -= len(text)
            name = str(path.relative_to(self.round.code))
            files[name] = text.removesuffix("\n").split("\n") if text else []
        return files

    @cached_property
    def unmoved(self) -> dict[str, dict[str, str]]:
        """For each result and table, the weight of the remark on each place that stood still."""
        found: dict[str, dict[str, str]] = {}
        for remark in self.round.computed.audit.remarks:
            for place in remark.places:
                found.setdefault(re.split(r"[.\[]", place)[0], {})[place] = remark.weight
        return found

    @cached_property
    def typed(self) -> list[Typed]:
        """The lines that mix an undeclared number into a result, of the files that are shown."""
        found = mixed_in(self.round.code, self.outputs)
        return [each for each in found if self.code.get(each.file)]

    @cached_property
    def _origins(self) -> dict[tuple[str, str], Origin]:
        origins: dict[tuple[str, str], Origin] = {}
        for line in take_text(self.folder / ORIGINS, []).splitlines():
            with suppress(ValueError):  # The code could write anything there.
                origin = Origin.model_validate_json(line)
                origins.setdefault((origin.file, origin.name), origin)
        return origins

    def source(self, file: str, name: str) -> Source:
        if origin := self._origins.get((file, name)):
            real = [(f, n) for f, n in origin.lines if 0 < n <= len(self.code.get(f, ()))]
            if real:
                return Source("traced", real[:MAX_PLACES], origin.samples)
        quoted = re.compile(rf"""["'/]{re.escape(name)}(?:\.png)?\\?["']""")
        named = [
            (path, number)
            for path, lines in self.code.items()
            for number, line in enumerate(lines, 1)
            if name in line and quoted.search(line)
        ]
        return Source("named", named[:MAX_PLACES], [])


def run_of(round_: Round) -> Run:
    computed = round_.computed
    return Run(round_.coded, computed.outputs, round_.files_of(computed))
