"""The blinded region: an expression, or a function of the user's."""

import ast
import runpy
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

import awkward as ak
import numpy as np

from attobarn.analysis.data import arrays, syntax
from attobarn.analysis.data.arrays import Mask
from attobarn.analysis.data.formats.base import Chunk, Table
from attobarn.analysis.data.reading.expressions import Evaluator, columns_read
from attobarn.analysis.data.reading.identity import Hashes, HashSet
from attobarn.analysis.data.reading.passes import Passes
from attobarn.analysis.data.samples import function_of
from attobarn.errors import UsageError
from attobarn.files import suggest


class ExpressionRegion:
    def __init__(self, text: str, define: dict[str, str]) -> None:
        self.text, self.define = text, define
        self.windows = list(filter(None, map(syntax.window, ast.walk(syntax.parse(text)))))
        self.visible = [(np.inf, -np.inf)] * len(self.windows)

    def columns(self, table: Table) -> set[str]:
        return columns_read(self.text, self.define, table)

    def hidden(self, table: Table, chunk: Chunk) -> Mask:
        evaluator = Evaluator(table, chunk, self.define)
        hidden = evaluator.condition(self.text) | evaluator.doubt
        for index, (_, quantity, _) in enumerate(self.windows):
            if isinstance(values := evaluator.value(quantity), ak.Array):
                seen = ak.to_numpy(ak.flatten(values[~hidden], axis=None)).astype(float)
                least, most = self.visible[index]
                self.visible[index] = (
                    np.fmin.reduce(seen, initial=least),
                    np.fmax.reduce(seen, initial=most),
                )
        return hidden

    def include(self, other: "ExpressionRegion") -> None:
        """Add what the same region saw in another file."""
        pairs = zip(self.visible, other.visible, strict=True)
        self.visible = [(min(one[0], two[0]), max(one[1], two[1])) for one, two in pairs]

    def warnings(self) -> list[str]:
        """Windows that look misplaced, judged by the rows outside the region alone.

        To say that a region holds no event would be to give its count away.
        """
        return [
            f"every visible value of {ast.unparse(quantity)} lies on one side of the blinded "
            f"window from {low:g} to {high:g}. Check the window and its unit."
            for (low, quantity, high), (least, most) in zip(self.windows, self.visible, strict=True)
            if least <= most and (most < low or least > high)
        ]


class _Events:
    """What a user's function is given: `events["M"]` or `events.M`."""

    def __init__(self, evaluator: Evaluator) -> None:
        self._evaluator = evaluator

    def __len__(self) -> int:
        return self._evaluator.chunk.size

    def __getitem__(self, name: str) -> Any:
        values = self._evaluator.name(name)
        return ak.to_numpy(values) if getattr(values, "ndim", 0) == 1 else values

    __getattr__ = __getitem__


class FunctionRegion:
    def __init__(self, script: Path, name: str, define: dict[str, str]) -> None:
        self.label, self.define = f"{script.name}:{name}", define
        if str(script.parent) not in sys.path:
            sys.path.append(str(script.parent))
        names = self._guarded(runpy.run_path, str(script))
        if not callable(names.get(name)):
            known = [key for key, value in names.items() if callable(value)]
            raise UsageError(f"{script.name} has no function {name!r}{suggest(name, known)}")
        self.function = names[name]

    def _guarded(self, function: Callable[[Any], Any], argument: Any) -> Any:
        try:
            with np.errstate(all="ignore"):
                return function(argument)
        except UsageError:
            raise
        except (Exception, SystemExit) as error:
            reason = str(error).strip().partition("\n")[0]
            raise UsageError(f"{self.label} raised {type(error).__name__}: {reason}") from None

    def columns(self, table: Table) -> set[str]:
        return set(table.columns)

    def hidden(self, table: Table, chunk: Chunk) -> Mask:
        evaluator = Evaluator(table, chunk, self.define)
        answer = self._guarded(self.function, _Events(evaluator))
        if isinstance(answer, list | np.ndarray) and np.ndim(answer):
            answer = ak.Array(answer)
        if not (
            isinstance(answer, ak.Array)
            and (answer.ndim, len(answer), arrays.kind(answer)) == (1, chunk.size, "bool")
        ):
            raise UsageError(f"{self.label} must return one True (hide) or False for each row.")
        return arrays.per_row(answer) | evaluator.doubt


def hidden_events(
    passes: Passes, ids: dict[str, dict[str, str]], hashes: Callable[[str, Chunk], Hashes]
) -> HashSet:
    """The events with a row in the region. `hashes` reads the columns that `ids` has for a file."""
    sample = passes.job.sample

    def search(file: str, table: Table) -> tuple[list[Hashes], list[ExpressionRegion]]:
        # A region is made anew for each file, so that nothing depends on which came before.
        regions = [
            FunctionRegion(passes.root / function[0], function[1], sample.define)
            if (function := function_of(text))
            else ExpressionRegion(text, sample.define)
            for text in sample.region or ()
        ]
        columns = set(ids[file].values()).union(*(region.columns(table) for region in regions))
        found = [
            hashes(file, chunk)[np.any([region.hidden(table, chunk) for region in regions], axis=0)]
            for chunk in table.chunks(columns)
        ]
        return found, [region for region in regions if isinstance(region, ExpressionRegion)]

    hidden: list[Hashes] = []
    seen: list[ExpressionRegion] = []
    for found, regions in passes.each("blinding", search):
        hidden += found
        seen = seen or regions
        for region, more in zip(seen, regions, strict=True):
            region.include(more)
    for warning in (warning for region in seen for warning in region.warnings()):
        passes.warn(warning)
    return HashSet(hidden)
