"""Reading what all runs at all sites have done, from their ledgers."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from pydantic import ValidationError

from attobarn.campaign.claims import LOST, WON, Chains, Slot
from attobarn.campaign.folder import Campaign
from attobarn.campaign.versions import Versions
from attobarn.errors import AttobarnError


@dataclass
class Ledger:
    path: Path
    offset: int = 0

    @property
    def site(self) -> Path:
        return self.path.parents[2]

    def read(self) -> Iterator[Slot]:
        """The slots won since `offset`, which moves on. A file may be cut at any byte."""
        with self.path.open("rb") as stream:
            stream.seek(self.offset)
            for line in stream:
                if b"\0" in line:
                    return  # NFS and Globus both show zeros where bytes are still to come.
                if not line.endswith(b"\n"):
                    yield from self._in_doubt(line.partition(b"\t")[0])
                    return
                # A line that was settled while in doubt leaves only its mark to be read.
                if not line.endswith(LOST) and line != WON:
                    yield self._parse(line.removesuffix(WON))
                self.offset += len(line)

    def _in_doubt(self, text: bytes) -> Iterator[Slot]:
        try:
            slot = Slot.model_validate_json(text)
        except ValidationError:
            return
        if Chains(self.site).read(slot.key, slot.number) == slot:
            self.offset += len(text)
            yield slot

    def _parse(self, text: bytes) -> Slot:
        try:
            return Slot.model_validate_json(text)
        except ValidationError:
            raise AttobarnError(
                f"{self.path} is damaged at byte {self.offset}, or from a later attobarn. "
                "Restore it, or upgrade."
            ) from None


def ledger_paths(shared: Path) -> list[Path]:
    return sorted(shared.glob("sites/*/runs/*/ledger"))


def all_slots(shared: Path) -> Iterator[Slot]:
    for path in ledger_paths(shared):
        yield from Ledger(path).read()


@dataclass
class Outcomes:
    """In order of time. Of two sites' results for a key, the first site's by name stands."""

    results: list[Slot]
    others: list[Slot]  # failures, comparisons, and results that are withdrawn or duplicates


def marked_slots(campaign: Campaign) -> Iterator[Slot]:
    return map(Versions(campaign).marked, all_slots(campaign.shared))


def outcomes(campaign: Campaign) -> Outcomes:
    results: dict[str, Slot] = {}
    others = []
    for slot in marked_slots(campaign):
        counts = slot.kind == "result" and not (is_comparison(slot) or slot.withdrawn)
        if counts and slot.key not in results:
            results[slot.key] = slot
        elif slot.kind in ("result", "failed"):
            others.append(slot)
    return Outcomes(*(sorted(part, key=lambda s: s.time) for part in (results.values(), others)))


def standing(campaign: Campaign) -> list[Slot]:
    """The latest slot of each job that can be withdrawn: it runs, or has an outcome."""
    latest: dict[str, Slot] = {}
    for slot in marked_slots(campaign):
        if slot.job and slot.number >= latest.get(slot.job.id, slot).number:
            latest[slot.job.id] = slot
    return [slot for slot in latest.values() if slot.kind != "released" and not slot.withdrawn]


def is_comparison(slot: Slot) -> bool:
    return bool(slot.job and slot.job.comparator)
