"""Before the code is frozen, it runs as the later phases will run it, on stand-in data.

What would fail on any data is a failure. What the stand-in may have caused is advice, which only
the author sees. Where that is in doubt, a control on other stand-in data decides.
"""

import re
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path

from attobarn.analysis.audits.base import CodeRun, failure, statement, warning
from attobarn.analysis.audits.rehearsal.attempt import Attempt, Fault, Judge, later_phases
from attobarn.analysis.data.samples import Scale
from attobarn.analysis.state.folder import Round, load_if_there
from attobarn.analysis.state.records import Computed, Remark, Stored
from attobarn.analysis.state.results import Outputs
from attobarn.files import save

REHEARSED = "rehearsed"
MAX_ADVICE = 5
# Any number but a line's, or one that is part of a name such as 4b.
_NUMBER = re.compile(r"(?<!line )(?<![\w.])(?!\d[a-z]\b)\.?\d[\d.]*(?:[eE][-+]?\d+)?")


class Rehearsal(Stored):
    """`outputs` are those of each run that ended well, by the phase's id. No agent sees them."""

    asked: list[str]
    outputs: dict[str, Outputs]
    failures: list[str]
    advice: list[str]


def _record(round_: Round, computed: Computed) -> Path:
    return round_.analysis.folder(round_.phase) / REHEARSED / f"{computed.key}.json"


def rehearsal_of(round_: Round, computed: Computed) -> Rehearsal | None:
    return load_if_there(_record(round_, computed), Rehearsal)


def _stands(fault: Fault, control: Attempt | None) -> bool:
    if fault.in_any_data == "surely":
        return True
    if control is None:
        return fault.in_any_data == "likely"
    twice = any(fault.text == each.text for each in control.faults)
    return twice or (fault.in_any_data == "likely" and not control.complete)


def rehearse(run: CodeRun, judge: Judge) -> Rehearsal:
    config, control = run.analysis.config, None
    with tempfile.TemporaryDirectory(prefix=".rehearsal-", dir=run.files.parent) as stage:
        first = Attempt(run, judge, Path(stage, "first"), control=False).play()
        if first.filled and any(fault.in_any_data != "surely" for fault in first.faults):
            control = Attempt(run, judge, Path(stage, "control"), control=True).play()
    failures = [fault.text for fault in first.faults if _stands(fault, control)]
    failures = failures or [f.text for f in (control or first).faults if f.in_any_data == "surely"]
    doubts = (*(fault.text for fault in first.faults), *first.advice)
    advice = [text for text in dict.fromkeys(doubts) if text not in failures]
    best = control if control and control.complete else first

    def told(texts: Sequence[str]) -> list[str]:
        """Code may set a scaled result beside a reference, which would give the factor away."""
        scaled = any(isinstance(sample.blind, Scale) for sample in config.samples.values())
        return [_NUMBER.sub("#", text) if scaled else text for text in texts]

    return Rehearsal(
        asked=config.results, outputs=best.outputs, failures=told(failures), advice=told(advice)
    )


def audit(run: CodeRun, judge: Judge, *, handed_in: bool) -> Iterator[Remark]:
    if not (later := later_phases(run.phase)):
        return
    known = rehearsal_of(run.round, run.computed)
    if known is None or known.asked != run.analysis.config.results:
        known = rehearse(run, judge)
        save(_record(run.round, run.computed), known)
    yield from map(failure, known.failures)
    if known.advice and not handed_in:
        yield warning(
            "For you alone, and no failure: this may be due to the stand-in data. Mend it now if "
            "real data could do the same.\n" + "\n".join(known.advice[:MAX_ADVICE])
        )
    if not known.failures and len(known.outputs) == len(later):
        ids = " and ".join(phase.id for phase in later)
        yield statement(f"On stand-in data, the code ran as it will in phases {ids}.")
