"""One run of one of an analysis' scripts, from a clean folder."""

import shutil
import signal
import tempfile
from collections.abc import Callable
from pathlib import Path

from attobarn.agent.output import read_shortened
from attobarn.analysis.execution.collect import take_tree
from attobarn.analysis.execution.diagnostics import copy_code
from attobarn.analysis.state.folder import Analysis
from attobarn.errors import AttobarnError
from attobarn.hpc.allocation import in_job
from attobarn.sandbox import Sandbox
from attobarn.sandbox.process import Outcome

LOG = "run.log"
MAX_OUTPUT_BYTES = 2**30
KILLED = (128 + signal.SIGKILL, 128 + signal.SIGTERM)


def faults(script: Path, outcome: Outcome, log: Path, limit: float) -> list[str]:
    if outcome.timed_out:
        return [f"{script} ran for more than the limit of {limit:g} s."]
    if outcome.status in KILLED and in_job():
        raise AttobarnError(
            f"{script} was killed, perhaps for lack of memory. If its retries fail too, "
            "raise mem_mb in the profile, and resume."
        )
    if outcome.status:
        printed, _ = read_shortened(log, 4000)
        return [f"{script} ended with status {outcome.status}:\n{printed.strip()}"]
    return []


def keep(output: Path, log: Path, target: Path, max_bytes: int) -> list[str]:
    """Put what a run wrote, and its log, in `target`; return what could not be taken."""
    problems: list[str] = []
    take_tree(output, target, max_bytes, problems)
    shutil.rmtree(target / LOG, ignore_errors=True)
    log.replace(target / LOG)
    return problems


def run_script(
    analysis: Analysis,
    code: Path,
    folder: str,
    sandbox_in: Callable[[Path], Sandbox],
    target: Path,
    max_bytes: int,
) -> list[str]:
    """Run `folder/run.sh`, with the code that it may see; return what went wrong.

    What it wrote, and its log, are left in `target`.
    """
    limit = analysis.config.compute_timeout
    script = Path("code", folder, "run.sh")
    target.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".run-", dir=target.parent) as temporary:
        work, log = Path(temporary, "work"), Path(temporary, LOG)
        copy_code(code, folder, work / "code")
        outcome = sandbox_in(work).run(f"bash {script}", output=log, timeout=limit)
        problems = faults(script, outcome, log, limit)
        return [*problems, *keep(work / "out", log, target, max_bytes)]
