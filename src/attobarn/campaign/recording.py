"""Turning a run's conversations into a recording that `replay:` can play."""

import time
from pathlib import Path

from attobarn.agent.journal import Totals, replies, totals
from attobarn.campaign import wording
from attobarn.campaign.runs import Run
from attobarn.errors import UsageError
from attobarn.models.replay import Recording, write_recording


def record(run: Run, folder: Path) -> int:
    """Store every reply, and nothing else; return how many there are."""
    if run.meta.status != "ended":
        raise UsageError(f"{run.meta.id} has not ended. Record a whole run.")
    journals = sorted(run.folder.glob("talk/*.jsonl"))
    steps = {path.stem: said for path in journals if (said := replies(path))}
    models = ", ".join(sorted(sum(map(totals, journals), Totals()).models))
    today = wording.when(time.time()).split()[0]
    write_recording(folder, Recording(written_by=models, date=today), steps)
    return sum(map(len, steps.values()))
