"""Time claims against an append-and-reread claims file, and `campaign status` on a full campaign.

The peer is our own version of CAS-Framework's scheme: lock, read the whole file, append a line.
Both hold the same finished keys, and take turns. Exits with 1 if a target is missed.
"""

import argparse
import fcntl
import json
import statistics
import subprocess
import sys
import tempfile
import time
import uuid
from collections.abc import Callable
from pathlib import Path
from unittest import mock

from attobarn.campaign.claims import Claims, Job, Slot
from attobarn.campaign.folder import SKELETON, Campaign, create

MIN_RATIO, MAX_GROWTH, MAX_STATUS_SECONDS = 5, 1.5, 1
RUNS = 20
BATCH = 10


class ClaimsFile:
    def __init__(self, path: Path) -> None:
        self.path = path

    def note(self, key: str, state: str) -> None:
        with self.path.open("a") as file:
            print(json.dumps({"key": key, "by": "run", "at": time.time(), "is": state}), file=file)

    def claim(self, key: str) -> bool:
        with self.path.open("a+") as file:
            fcntl.flock(file, fcntl.LOCK_EX)
            file.seek(0)
            states = {entry["key"]: entry["is"] for entry in map(json.loads, file)}
            if free := states.get(key) != "claimed":
                self.note(key, "claimed")
            return free

    def finish(self, key: str) -> bool:
        self.claim(key)
        self.note(key, "done")
        return True


class Contest:
    """A campaign and a claims file, each with `size` finished keys."""

    def __init__(self, root: Path, size: int) -> None:
        create(root, SKELETON)
        self.root, self.peer, site = root, ClaimsFile(root / "claims"), Campaign.open(root).site
        self.times: dict[str, list[float]] = {}
        with mock.patch("os.fsync"):  # Filling is not timed.
            for number in range(size):
                if number % (size // RUNS) == 0:
                    self.claims = Claims(site, f"run-{number}")
                self.finish(key := f"x={number}", number)
                self.peer.note(key, "claimed")
                self.peer.note(key, "done")

    def claim(self, key: str) -> Slot | None:
        job = Job(id=str(uuid.uuid4()), args={"x": 1.5}, prediction="Lower.", run=self.claims.run)
        return self.claims.claim(key, job)

    def finish(self, key: str, value: float = 1) -> Slot | None:
        submitted = self.claims.advance(self.claim(key), "submitted", handle="1")
        return self.claims.advance(submitted, "result", value={"value": value}, seconds=60)

    def time(self, name: str, work: Callable[[str], object], times: int) -> None:
        keys = [uuid.uuid4().hex for _ in range(times)]
        start = time.perf_counter()
        assert all(map(work, keys))
        self.times.setdefault(name, []).append((time.perf_counter() - start) / times)

    def status(self) -> tuple[float, int]:
        command = [sys.executable, "-m", "attobarn", "campaign", "status", "--json"]
        start = time.perf_counter()
        printed = subprocess.run(command, cwd=self.root, check=True, stdout=subprocess.PIPE).stdout
        return time.perf_counter() - start, json.loads(printed)["results"]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sizes", type=int, nargs=2, default=[1000, 100_000])
    parser.add_argument("--rounds", type=int, default=20)
    parser.add_argument("--dir", type=Path, help="a folder on the file system to be measured")
    given = parser.parse_args()
    with tempfile.TemporaryDirectory(dir=given.dir) as scratch:
        contests = [Contest(Path(scratch, str(size)), size) for size in given.sizes]
        subprocess.run(["sync", "--file-system", scratch], check=True)
        large = contests[-1]
        cold, counted = large.status()
        assert counted == given.sizes[-1]
        warm = []
        for _ in range(7):
            large.finish(uuid.uuid4().hex)
            warm.append(large.status()[0])
        for name in ("claim", "finish"):
            for _ in range(given.rounds):
                contests.reverse()
                for contest in contests:
                    contest.time(name, getattr(contest, name), BATCH)
                for contest in contests:
                    contest.time(f"peer's {name}", getattr(contest.peer, name), 2)
        contests.sort(key=lambda contest: contest is large)

    medians = [{name: statistics.median(all) for name, all in c.times.items()} for c in contests]
    print("| A second | Keys | attobarn | Claims file | Ratio |\n|---|---|---|---|---|")
    for name, title in (("claim", "Claims"), ("finish", "Keys from claim to result")):
        for size, seconds in zip(given.sizes, medians, strict=True):
            ours, peer = seconds[name], seconds[f"peer's {name}"]
            print(
                f"| {title} | {size:,} | {1 / ours:,.0f} | {1 / peer:,.1f} | {peer / ours:,.1f} |"
            )
    ratio = min(seconds["peer's claim"] / seconds["claim"] for seconds in medians)
    growth, status = medians[1]["claim"] / medians[0]["claim"], statistics.median(warm)
    print(f"\nThe least ratio of claims is {ratio:.1f} (target: {MIN_RATIO}).")
    print(f"A claim costs {growth:.2f} times as much in the larger (allowed: {MAX_GROWTH}).")
    print(f"status takes {status:.2f} s at {counted:,} results (allowed: {MAX_STATUS_SECONDS}),")
    print(f"and {cold:.2f} s if the tally that the agents keep must first be rebuilt.")
    return ratio < MIN_RATIO or growth > MAX_GROWTH or status > MAX_STATUS_SECONDS


if __name__ == "__main__":
    sys.exit(main())
