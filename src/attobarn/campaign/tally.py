"""A summary of the campaign, kept up by reading only what is new in the ledgers."""

import contextlib
import math
from collections import defaultdict
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from attobarn.campaign.claims import Chains, Record, Slot, digest
from attobarn.campaign.config import Objective
from attobarn.campaign.folder import Campaign
from attobarn.campaign.ledgers import Ledger, is_comparison, ledger_paths
from attobarn.campaign.versions import Versions, withdrawals
from attobarn.files import write_atomic

KEPT = 10


class Work(Record):
    """What one run has recorded."""

    results: int = 0
    failed: int = 0
    comparisons: int = 0
    duplicates: int = 0
    withdrawn: int = 0
    node_hours: float = 0


class Tally(Record):
    basis: str = ""  # the sites, the objective and the withdrawals for which it holds
    offsets: dict[str, int] = {}
    work: dict[str, Work] = {}
    held: dict[str, Slot] = {}  # by SITE/RUN/KEY
    origins: dict[str, int] = {}  # how many results have each Job.origin
    best: list[Slot] = []
    recent: list[Slot] = []
    done: set[str] = set()  # kept only with several sites, which can repeat a key

    def total(self, field: str) -> Any:
        return sum(getattr(work, field) for work in self.work.values())

    def tasks(self, versions: Versions) -> dict[str, int]:
        """How many results each version of the task made."""
        counts: dict[str, int] = defaultdict(int)
        for origin, number in self.origins.items():
            counts[versions.of(origin)] += number
        return dict(counts)

    def outdated(self, versions: Versions) -> int:
        return sum(n for origin, n in self.origins.items() if versions.outdated(origin))

    def running(self, site: Path | None = None) -> list[Slot]:
        prefix = f"{site.name}/" if site else ""
        return [slot for name, slot in self.held.items() if name.startswith(prefix)]


def score(slot: Slot, objective: Objective | None) -> float | None:
    return objective.of(slot.value) if objective else None


def rank(slot: Slot, objective: Objective | None) -> tuple[float, str]:
    """Sorts the best first, and those with no score last."""
    found = score(slot, objective)
    if found is None or objective is None:
        return math.inf, slot.key
    return (found if objective.goal == "min" else -found), slot.key


class _OutOfOrder(Exception):
    """A key's second result came later, so which of the two stands must be worked out anew."""


class Counter:
    """Holds a tally, and stores it as a cache: any writer's copy is true, and none is needed."""

    def __init__(self, campaign: Campaign) -> None:
        self._campaign = campaign
        self._cache = campaign.shared / ".tally.json"
        try:
            self._tally = Tally.model_validate_json(self._cache.read_bytes())
        except (OSError, ValidationError):
            self._tally = Tally()
        self._stored = dict(self._tally.offsets)

    def refresh(self) -> Tally:
        shared = self._campaign.shared
        paths = {str(path.relative_to(shared)): path for path in ledger_paths(shared)}
        sites = sorted({path.parents[2].name for path in paths.values()})
        self._withdrawn = withdrawals(shared)
        basis = repr((sites, list(self._withdrawn), self._campaign.config.objective))
        tally, self._tally = self._tally, Tally()
        shrunk = any(
            name not in paths or paths[name].stat().st_size < offset
            for name, offset in tally.offsets.items()
        )
        if tally.basis != basis or shrunk:
            tally = Tally(basis=basis)
        try:
            self._read(tally, paths, several=len(sites) > 1)
        except _OutOfOrder:
            self._read(tally := Tally(basis=basis), paths, several=True)
        for name, slot in list(tally.held.items()):
            site = shared / "sites" / name.partition("/")[0]
            following = Chains(site).read(slot.key, slot.number + 1)
            if following and following.run != slot.run:
                del tally.held[name]
        self._tally = tally
        return tally

    def store(self) -> None:
        if self._tally.offsets != self._stored:
            with contextlib.suppress(OSError):  # A reader may have no right to write.
                write_atomic(self._cache, self._tally.model_dump_json())
            self._stored = dict(self._tally.offsets)

    def _read(self, tally: Tally, paths: dict[str, Path], *, several: bool) -> None:
        afresh = not tally.offsets
        for name, path in paths.items():
            ledger = Ledger(path, tally.offsets.get(name, 0))
            prefix = f"{ledger.site.name}/{path.parent.name}/"
            work = tally.work.setdefault(path.parent.name, Work())
            for slot in ledger.read():
                if slot.held:
                    tally.held[prefix + slot.key] = slot
                    continue
                tally.held.pop(prefix + slot.key, None)
                work.node_hours += slot.node_hours
                if slot.kind == "failed":
                    work.failed += 1
                elif slot.kind == "result" and self._is_withdrawn(slot):
                    work.withdrawn += 1
                elif slot.kind == "result" and is_comparison(slot):
                    work.comparisons += 1
                elif slot.kind == "result" and several and digest(slot.key) in tally.done:
                    if not afresh:
                        raise _OutOfOrder
                    work.duplicates += 1
                elif slot.kind == "result":
                    work.results += 1
                    tally.done.update([digest(slot.key)] if several else [])
                    self._rank(tally, slot)
            tally.offsets[name] = ledger.offset
        self._trim(tally)

    def _is_withdrawn(self, slot: Slot) -> bool:
        return any(slot.job and slot.job.id in each.jobs for each in self._withdrawn.values())

    def _rank(self, tally: Tally, slot: Slot) -> None:
        if slot.job:
            tally.origins[slot.job.origin] = tally.origins.get(slot.job.origin, 0) + 1
        tally.recent.append(slot)
        if score(slot, self._campaign.config.objective) is not None:
            tally.best.append(slot)
        if len(tally.recent) > 100 * KEPT:
            self._trim(tally)

    def _trim(self, tally: Tally) -> None:
        objective = self._campaign.config.objective
        tally.best = sorted(tally.best, key=lambda slot: rank(slot, objective))[:KEPT]
        tally.recent = sorted(tally.recent, key=lambda slot: slot.time)[-KEPT:]


def count(campaign: Campaign) -> Tally:
    counter = Counter(campaign)
    tally = counter.refresh()
    counter.store()
    return tally
