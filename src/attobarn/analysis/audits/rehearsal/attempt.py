"""The later phases, played through on one set of stand-in data."""

import shutil
from collections import ChainMap
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Literal, Self

from attobarn.analysis.audits.base import CodeRun
from attobarn.analysis.audits.rehearsal import crashes, shares
from attobarn.analysis.audits.rerun import event_sources, rerun, undrawn
from attobarn.analysis.audits.spelling import sources
from attobarn.analysis.blinding.mounts import tools_sandbox
from attobarn.analysis.blinding.stand_in import StandIn
from attobarn.analysis.data.messages import Change
from attobarn.analysis.data.samples import Scale
from attobarn.analysis.data.variation import vary
from attobarn.analysis.execution.file_by_file import STORE, TRIAL_FILES, declares, merged_for
from attobarn.analysis.execution.stand_ins import stand_in_data
from attobarn.analysis.execution.whole import run_whole
from attobarn.analysis.state.folder import Round
from attobarn.analysis.state.phases import Phase
from attobarn.analysis.state.records import Computed, Remark
from attobarn.analysis.state.results import Outputs
from attobarn.analysis.state.results_file import write_results

# The cheap checks of a run. Its flag asks for those too that are of use only on realistic data.
type Judge = Callable[[CodeRun, bool], list[Remark]]


@dataclass(frozen=True)
class Fault:
    """A fault that is `likely` in any data stands unless other stand-in data are free of it."""

    text: str
    in_any_data: Literal["surely", "likely", "perhaps"]


def later_phases(phase: Phase) -> list[Phase]:
    """Those that will run this phase's code unchanged, if it is the last blind one."""
    is_last_blind = phase.view == "blinded" and any(p.sees_hidden_data for p in phase.later[:1])
    return [later for later in phase.later if later.sealed] if is_last_blind else []


class Attempt:
    """`whole`: each view has all its files. `realistic`: and nothing is cut out of them."""

    def __init__(self, run: CodeRun, judge: Judge, stage: Path, *, control: bool) -> None:
        real = run.analysis
        self.run, self.judge, self.data = run, judge, stand_in_data(real, control=control)
        self.analysis = StandIn(real.root, run.phase, stage, self.data.label, self.data.files)
        observed = {name: s for name, s in real.config.samples.items() if s.kind == "data"}
        most = max((len(real.views("blinded").samples[n].files) for n in observed), default=0)
        self.whole = self.data.whole and not (declares(run.code) and most > TRIAL_FILES)
        self.scaled = any(isinstance(sample.blind, Scale) for sample in observed.values())
        self.cut = any(sample.region or sample.blind is None for sample in observed.values())
        self.outputs: dict[str, Outputs] = {}
        self.faults: list[Fault] = []
        self.advice: list[str] = []

    @property
    def realistic(self) -> bool:
        return self.whole and not self.cut

    @property
    def filled(self) -> bool:
        """Whether events were invented for whatever is cut out, as far as files' sizes tell."""
        full = self.data.files.get("full", {})
        grown = any(new.stat().st_size > old.stat().st_size for old, new in full.items())
        return self.whole and (grown or not self.cut)

    @property
    def complete(self) -> bool:
        return len(self.outputs) == len(later_phases(self.run.phase))

    def _publish(self, phase: Phase, run: CodeRun) -> None:
        folder = self.analysis.folder(phase) / "outputs"
        shutil.rmtree(folder, ignore_errors=True)
        shutil.copytree(run.files, folder)
        write_results(run.outputs, folder / "results.json")
        self.analysis.outputs[phase.id] = run.outputs

    def _staged(self, phase: Phase, outputs: Outputs, problems: list[str]) -> CodeRun:
        computed = Computed(key="run", code="", outputs=outputs, problems=problems)
        return CodeRun(Round(self.analysis, phase, 1), self.run.code, computed)

    def _run(self, phase: Phase) -> CodeRun:
        analysis, code = self.analysis, self.run.code
        merged = merged_for(analysis, phase, code, trial=True)
        self.whole = self.whole and not merged.skipped
        if merged.problems:
            return self._staged(phase, Outputs(), merged.problems)
        folder = analysis.root / STORE / merged.key if merged.key else None
        sandbox_in = partial(undrawn, analysis, phase, folder, {})
        target = self._staged(phase, Outputs(), []).files
        outputs, problems, invalid = run_whole(analysis, code, sandbox_in, target)
        return self._staged(phase, outputs, problems or invalid)

    def _crashed(self, run: CodeRun, *, after_failure: bool) -> Iterator[Fault]:
        # Code may rightly refuse a made-up signal region, or a full view with the secret factor.
        is_full = run.phase.view == "full"
        may_refuse = self.cut or (self.scaled and is_full)
        for crash in map(crashes.read, run.computed.problems[:3]):
            if crash.in_any_data:
                yield Fault(crash.text, "surely")
            elif (may_refuse and crash.deliberate) or (after_failure and crash.reads_earlier):
                self.advice.append(_told(run.phase, crash.text))
            elif is_full and self.realistic:
                yield Fault(crash.text, "surely")
            else:
                yield Fault(crash.text, "likely" if crash.structural and self.whole else "perhaps")

    def _constants(self, run: CodeRun) -> Iterator[Fault]:
        """Measured results that a tenth of the data leaves as they are, and resampling too."""
        tenth = run.outputs_on("partial").results
        same = {
            name: result.value
            for name, result in run.of_kind("measured").items()
            if name in tenth and tenth[name].value == result.value and result.value
        }
        if not (same and self.realistic and run.analysis.config.resamples != 0):
            return
        files, skims = event_sources(run, ("data",))
        changes = {p: Change(source=s, replica=1) for p, s in ChainMap(*files, *skims).items()}
        scratch = self.analysis.stage / "resampled"
        swaps = vary(changes, scratch / "data", tools_sandbox(run.analysis))
        again = rerun(run, run.code, scratch, swaps)[0].results if swaps else {}
        for name in (name for name in same if name in again and again[name].value == same[name]):
            yield Fault(
                f"The result {name} is called measured, and does not move with the data. Compute "
                "it from the view's events, or give it another kind.",
                "surely",
            )

    def _checked(self, run: CodeRun) -> Iterator[Fault]:
        """A check that fails alike where nothing at all is recorded misses a record."""
        lacking = {each.text for each in self.judge(self._staged(run.phase, Outputs(), []), False)}
        comparable = run.phase.view == "full" and self.whole and len(self.outputs) > 1
        for remark in self.judge(run, self.realistic):
            failed, weighs = remark.weight == "failure", remark.check == "normalisation"
            if failed and (weighs or remark.text in lacking):
                yield Fault(remark.text, "likely")
            elif comparable and weighs and remark.code == "view_share":
                yield Fault(remark.text, "surely")
            elif failed:
                self.advice.append(_told(run.phase, remark.text))
        yield from (Fault(text, "likely") for text in shares.unnamed(run.outputs))
        if comparable:
            part = self.analysis.folder(run.phase.latest_on("partial") or run.phase) / "outputs"
            yield from (Fault(text, "surely") for text in shares.unscaled(run, part))
            yield from self._constants(run)

    def play(self) -> Self:
        later = later_phases(self.run.phase)
        # Until a phase has run well, the blind one's outputs stand for its own.
        for phase in (self.run.phase, *later[:-1]):
            self._publish(phase, self.run)
        in_turn = any("earlier" in text for text in sources(self.run.code).values())
        with ThreadPoolExecutor(len(later)) as pool:
            lazily = in_turn or declares(self.run.code)
            runs = map(self._run, later) if lazily else list(pool.map(self._run, later))
        for number, run in enumerate(runs):
            if run.computed.problems:
                faults = self._crashed(run, after_failure=len(self.outputs) < number)
            else:
                self._publish(run.phase, run)
                self.outputs[run.phase.id] = run.outputs
                faults = self._checked(run)
            self.faults += [Fault(_told(run.phase, f.text), f.in_any_data) for f in faults]
        return self


def _told(phase: Phase, text: str) -> str:
    return f'Rehearsed as phase {phase.id}, with barn.view "{phase.view}": {text}'
