"""The steps that spread a run's per-file work over jobs.

A run is named by its phase and its round, as `3-1`; or as `ID-seal` or `ID-final`.
"""

from pathlib import Path

from attobarn.analysis.blinding import gate
from attobarn.analysis.execution.file_by_file import STORE, Part, Parts, declares
from attobarn.analysis.state.folder import Analysis, Round
from attobarn.analysis.state.phases import Phase
from attobarn.analysis.state.progress import report
from attobarn.analysis.state.progress.events import Count
from attobarn.analysis.state.records import Split
from attobarn.files import load, save, write_atomic
from attobarn.hpc import allocation

PLANS = f"{STORE}/plans"


def code_of(analysis: Analysis, run: str) -> tuple[Phase, Path]:
    name, _, number = run.partition("-")
    phase = analysis.phase(name)
    if number == "seal":
        assert phase.previous
        if phase.view == "full":
            gate.require(analysis, phase.previous)
        return phase, analysis.passed(phase.previous).code
    round_ = analysis.passed(phase) if number == "final" else Round(analysis, phase, int(number))
    return round_.coded.phase, round_.code


def split(analysis: Analysis, run: str) -> None:
    """Deal the files that have no result yet out to at most `file_jobs` jobs."""
    folder = analysis.root / PLANS / run
    for mark in folder.glob("*.done"):
        mark.unlink()
    phase, code = code_of(analysis, run)
    plan = Split()
    if declares(code) and not (parts := Parts(analysis, phase, code)).problems:
        parts.forget_failures(parts.all)
        keys = [part.key for part in parts.pending]
        count = min(len(keys), analysis.config.file_jobs)
        plan.batches = [keys[start::count] for start in range(count)]
        plan.merge = bool(keys) or not parts.is_done(parts.merge_key(parts.all))
        said = f"{len(keys)} of {len(parts.all)} files to run, in {count} jobs"
        report(analysis, f"run {run}, split", said)
    save(folder / "plan.json", plan)


def each_file(analysis: Analysis, run: str, batch: str, place: str = "shared") -> None:
    """A job of its "own" has all the cores that it was granted. Others share this machine's."""
    folder = analysis.root / PLANS / run
    batches, where = load(folder / "plan.json", Split).batches, f"run {run}, job {batch}"
    keys, planned = set(batches[int(batch)]), [key for each in batches for key in each]
    parts = Parts(analysis, *code_of(analysis, run))
    so_far = Count(done=sum(map(parts.is_done, planned)), total=len(planned), unit="files")
    report(analysis, where, "", "count", so_far)

    def tell(part: Part) -> None:
        outcome = "is done" if parts.is_done(part.key) else "failed"
        report(analysis, where, f"{part.path} {outcome}", "file")

    if place != "own":
        parts.cores = max(1, parts.cores // len(batches))
    # Only a grant of cores comes with memory for several files at once.
    at_once = parts.cores if place == "own" and allocation.cpus() else 1
    parts.run_all([part for part in parts.all if part.key in keys], at_once, tell)
    done = sum(map(parts.is_done, keys))
    if done < len(keys):
        report(analysis, where, f"{len(keys) - done} of {len(keys)} files failed", "warning")
    else:
        report(analysis, where, f"{done} of {done} files are done")
    write_atomic(folder / f"{batch}.done", "")


def merge(analysis: Analysis, run: str) -> None:
    merged = Parts(analysis, *code_of(analysis, run)).merge()
    report(analysis, f"run {run}, merge", "failed" if merged.problems else "is done")
    write_atomic(analysis.root / PLANS / run / "merge.done", "")
