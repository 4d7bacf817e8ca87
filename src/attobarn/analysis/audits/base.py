"""What a check is given, and what it can say."""

from collections.abc import Callable, Iterator
from concurrent.futures import Future
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

from attobarn.analysis.data.samples import View
from attobarn.analysis.state.folder import Analysis, Round
from attobarn.analysis.state.phases import Phase
from attobarn.analysis.state.records import Code, Computed, Remark
from attobarn.analysis.state.results import Outputs, Result


@dataclass(frozen=True)
class CodeRun:
    """A tree of code, and its clean run in one round. Audits share the `resampled` runs.

    `varied` holds the first run with its inputs varied, if that has been begun. A `trial` has
    left some files out.
    """

    round: Round
    code: Path
    computed: Computed
    trial: bool = False
    resampled: list[Outputs] = field(default_factory=list)
    varied: list[Future[tuple[Outputs, list[str]] | None]] = field(default_factory=list)

    @property
    def analysis(self) -> Analysis:
        return self.round.analysis

    @property
    def phase(self) -> Phase:
        return self.round.phase

    @property
    def outputs(self) -> Outputs:
        return self.computed.outputs

    @property
    def files(self) -> Path:
        return self.round.files_of(self.computed)

    @cached_property
    def earlier(self) -> dict[str, Outputs]:
        return self.analysis.earlier_outputs(self.phase)

    @property
    def meets_data(self) -> bool:
        """Whether its results must rest on observed events, and not on stand-ins for those."""
        observed = any(sample.kind == "data" for sample in self.analysis.config.samples.values())
        return self.phase.sees_hidden_data or (self.phase.gives_result and observed)

    def outputs_on(self, view: View) -> Outputs:
        """The latest results on that view, which may be this run's."""
        phase = self.phase.latest_on(view)
        assert phase
        return self.outputs if phase == self.phase else self.earlier[f"p{phase.id}"]

    def of_kind(self, *kinds: str) -> dict[str, Result]:
        return {name: r for name, r in self.outputs.results.items() if r.kind in kinds}

    def is_asked(self, name: str) -> bool:
        """Whether the question asks for this result. If it names none, it asks for all."""
        asked = self.analysis.config.results
        return not asked or name in asked


def failure(text: str) -> Remark:
    return Remark(weight="failure", text=text)


def warning(text: str, code: Code = "") -> Remark:
    return Remark(weight="warning", text=text, code=code)


def statement(text: str, code: Code = "") -> Remark:
    return Remark(weight="statement", text=text, code=code)


type Auditor = Callable[[CodeRun], Iterator[Remark]]
