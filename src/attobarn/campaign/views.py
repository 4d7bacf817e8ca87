"""results.jsonl, LOGBOOK.md and JOURNAL.md, which are written from the records."""

import csv
import hashlib
import io
import json
import re
from collections import defaultdict
from dataclasses import dataclass, field
from itertools import starmap
from pathlib import Path
from typing import Any

from attobarn.campaign import wording
from attobarn.campaign.claims import Slot
from attobarn.campaign.folder import Campaign
from attobarn.campaign.ledgers import is_comparison, marked_slots, outcomes
from attobarn.campaign.runs import Cycle, all_cycles, all_runs
from attobarn.files import write_atomic

NOTICE = "attobarn writes this file from the records, and moves your edits to own/. Times are UTC."
SEAL = b"\n<!-- "


def row(slot: Slot, status: str) -> dict[str, Any]:
    assert slot.job
    return {
        "key": slot.key,
        "status": status,
        "args": slot.job.args,
        "result": slot.value,
        "error": slot.error,
        "prediction": slot.job.prediction,
        "expected": slot.job.expected,
        "system": slot.job.system,
        "run": slot.job.run,
        "cycle": slot.job.cycle,
        "node_hours": slot.node_hours,
        "time": wording.iso(slot.time),
        "task": slot.task,
        "outdated": slot.outdated,
        "withdrawn": slot.withdrawn,
    }


def _why_not_counted(slot: Slot) -> str:
    if slot.kind != "result":
        return slot.kind
    return "withdrawn" if slot.withdrawn else "comparison" if is_comparison(slot) else "duplicate"


def rows(campaign: Campaign, *, everything: bool = False) -> list[dict[str, Any]]:
    found = outcomes(campaign)
    others = [row(slot, _why_not_counted(slot)) for slot in (found.others if everything else ())]
    return [*(row(slot, "result") for slot in found.results), *others]


def _cell(value: Any) -> Any:
    """Text that a spreadsheet would run as a formula gets an apostrophe."""
    text = json.dumps(value, ensure_ascii=False) if isinstance(value, dict | list) else value
    if not isinstance(text, str):
        return text
    text = re.sub(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]", " ", text)
    return f"'{text}" if text.lstrip().startswith(("=", "+", "-", "@")) else text


def as_csv(table: list[dict[str, Any]]) -> str:
    """`key`, then a column `args.NAME` for each argument and `result.NAME` for each value."""
    nested = ("args", "result")
    flat = [
        {f"{part}.{name}": value for part in nested for name, value in (entry[part] or {}).items()}
        for entry in table
    ]
    inner = sorted(dict.fromkeys(name for entry in flat for name in entry), key=lambda n: n[0])
    outer = [name for entry in table[:1] for name in entry if name not in ("key", *nested)]
    columns, text = ["key", *inner, *outer], io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    writer.writerow(map(_cell, columns))
    for entry, values in zip(table, flat, strict=True):
        writer.writerow(_cell(values.get(name, entry.get(name))) for name in columns)
    return text.getvalue()


@dataclass
class Section:
    """A cycle of the journal. It has no write-up if its agent died in it."""

    run: str
    number: int
    time: float
    cycle: Cycle | None = None
    jobs: list[Slot] = field(default_factory=list)


def journal(campaign: Campaign) -> list[Section]:
    sections = {
        (c.run, c.number): Section(c.run, c.number, c.time, c) for c in all_cycles(campaign)
    }
    latest: dict[tuple[str, int], dict[str, Slot]] = defaultdict(dict)
    for slot in marked_slots(campaign):
        assert slot.job
        jobs = latest[slot.job.run, slot.job.cycle]
        if slot.job.id not in jobs or slot.number > jobs[slot.job.id].number:
            jobs[slot.job.id] = slot
    for (run, number), jobs in latest.items():
        section = Section(run, number, min(slot.time for slot in jobs.values()))
        sections.setdefault((run, number), section).jobs = list(jobs.values())
    return sorted(sections.values(), key=lambda section: section.time)


def _text(text: str, limit: int = 3000) -> str:
    return re.sub(r"[\\`*<\[|]", r"\\\g<0>", wording.line(text, limit))


def _markdown(section: Section, name: str) -> str:
    parts = [f"## {name}, cycle {section.number} ({wording.when(section.time)})"]
    if cycle := section.cycle:
        parts += [
            f"**Observed.** {_text(cycle.observation)}",
            f"**Concluded.** {_text(cycle.conclusion)}",
            f"**Hypothesis.** {_text(cycle.hypothesis)}",
        ]
    if section.jobs:
        table = [
            f"| {' | '.join(map(_text, (s.key, wording.prediction(s), wording.outcome(s))))} |"
            for s in section.jobs
        ]
        parts.append("\n".join(["| Job | Predicted | Outcome |", "|---|---|---|", *table]))
    return "\n\n".join(parts)


def _sealed(body: bytes) -> bytes:
    return b"%s%s%s -->\n" % (body, SEAL, hashlib.sha256(body).hexdigest()[:16].encode())


def _write_page(path: Path, text: str) -> None:
    """A page ends in its own digest, so any of the agents can tell that a person has edited it."""
    if path.is_file() and (old := path.read_bytes()) != _sealed(old.rpartition(SEAL)[0]):
        name = f"{path.stem}-{hashlib.sha256(old).hexdigest()[:8]}{path.suffix}"
        write_atomic(path.parent / "own" / name, old)
    write_atomic(path, _sealed(text.encode()))


def write_views(campaign: Campaign) -> None:
    """Written again if a record came meanwhile, so that a slow writer leaves nothing out."""

    def sizes() -> dict[object, int]:
        names = ("runs/*/ledger", "runs/*/cycles.jsonl", "withdrawn/*.json")
        files = (campaign.shared.glob(f"sites/*/{name}") for name in names)
        return {path: path.stat().st_size for paths in files for path in paths}

    for _ in range(3):
        before, sections = sizes(), journal(campaign)
        replays = {run.meta.id for run in all_runs(campaign) if run.meta.replayed}
        named = [(s, f"{s.run} (a replay)" if s.run in replays else s.run) for s in sections]
        entries = [
            f"- {wording.when(s.time)}, {name}, cycle {s.number}: {_text(s.cycle.logbook)}\n"
            for s, name in named
            if s.cycle
        ]
        texts = {
            "LOGBOOK.md": f"# Logbook\n\n{NOTICE}\n\n{''.join(entries)}",
            "JOURNAL.md": "\n\n".join(["# Journal", NOTICE, *starmap(_markdown, named)]) + "\n",
        }
        results = "".join(json.dumps(entry) + "\n" for entry in rows(campaign))
        write_atomic(campaign.shared / "results.jsonl", results)
        for name, text in texts.items():
            _write_page(campaign.shared / name, text)
        if sizes() == before:
            return
