"""What runs before the main code: a step for each file, their merge, and stages on simulation.

Each run is kept under a hash of all that its container shows, and is made again only if that
changes. Jobs only fill this store ahead of time; whatever it lacks is run on the spot.
"""

import hashlib
import json
import os
import re
import tempfile
from collections import Counter
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from functools import cached_property, partial
from itertools import groupby
from pathlib import Path
from typing import Any

from attobarn.analysis.blinding import gate
from attobarn.analysis.blinding.checksums import software_hashes
from attobarn.analysis.blinding.mounts import (
    data_mounts,
    manifest_of,
    script_sandbox,
)
from attobarn.analysis.blinding.stand_in import StandIn
from attobarn.analysis.blinding.views import secret_of
from attobarn.analysis.data.samples import View
from attobarn.analysis.execution import batches
from attobarn.analysis.execution.gathering import gather
from attobarn.analysis.execution.script import run_script
from attobarn.analysis.state.folder import Analysis, Round
from attobarn.analysis.state.phases import Phase
from attobarn.files import Strict, read_text, suggest, tree_hash, write_atomic
from attobarn.hpc import allocation
from attobarn.sandbox import ROOT, Mount, Sandbox

STORE = "parts"
EACH, MERGE, KEPT = "each", "merge", "kept"
SAMPLES = "samples.txt"
MAX_BYTES = 2**34
# An author's check runs at most this many new files of each sample.
TRIAL_FILES = 2
SHOWN_FAILURES = 3


class Merged(Strict):
    """`key` names the store's folder for `barn.merged`. A trial leaves `skipped` files out."""

    key: str | None = None
    skipped: int = 0
    problems: list[str] = []


@dataclass(frozen=True)
class Part:
    """One file in one view. `path` is where the phase's other steps see it."""

    sample: str
    view: View
    path: str
    key: str

    @property
    def file(self) -> str:
        return self.path.rpartition("/")[2]


def declares(code: Path) -> bool:
    return (code / EACH / "run.sh").is_file()


def stages(code: Path) -> list[str]:
    """The folders of the stages that read only simulation."""
    return sorted(f"{KEPT}/{path.parent.name}" for path in code.glob(f"{KEPT}/*/run.sh"))


def runs_ahead(code: Path) -> bool:
    return declares(code) or bool(stages(code))


def job_cores() -> int:
    available = len(os.sched_getaffinity(0))
    return min(available, allocation.cpus() or available)


def _key(*content: object) -> str:
    return hashlib.sha256(json.dumps(content).encode()).hexdigest()[:32]


class Parts:
    """The runs that one tree of code needs in one phase."""

    def __init__(self, analysis: Analysis, phase: Phase, code: Path) -> None:
        assert phase.view
        self.analysis, self.view, self.code = analysis, phase.view, code
        self.store = analysis.root / STORE
        self.mounts, self.samples = data_mounts(analysis, self.view)
        self.lasting = {mount.source for mount in self.mounts.values()}
        self.cores = job_cores()
        self.aux = {name: s for name, s in self.samples.items() if s["kind"] == "aux"}
        self.books = {name: s["books"] for name, s in self.samples.items() if "books" in s}
        usable = [name for name in self.samples if name not in self.aux]
        listed = code / SAMPLES
        self.chosen = listed.read_text(errors="replace").split() if listed.is_file() else usable
        self.problems = [
            f"code/{SAMPLES} names {name!r}, which is no data or mc sample{suggest(name, usable)}"
            for name in self.chosen
            if name not in usable
        ]
        if not (code / MERGE / "run.sh").is_file():
            self.problems.append(f"code/{EACH}/run.sh needs a code/{MERGE}/run.sh beside it.")

    @cached_property
    def _setting(self) -> str:
        """A hash of what every run sees beside its code and its own input."""
        analysis, config = self.analysis, self.analysis.config
        checksums = analysis.views("blinded").checksums
        aux = {name: sha for name, sha in checksums.items() if name.split("/")[0] in self.aux}
        image = gate.image_hash(analysis) if config.image else analysis.image.name
        software = [*config.software, *software_hashes(analysis).values()]
        return _key(image, software, config.mounts, aux, gate.inputs_hash(analysis))

    @cached_property
    def all(self) -> list[Part]:
        common = _key(self._setting, secret_of(self.analysis), tree_hash(self.code / EACH))
        records = {view: self.analysis.views(view) for view in ("blinded", self.view)}
        parts = []
        stand_in = self.analysis.label if isinstance(self.analysis, StandIn) else None
        for name in dict.fromkeys([] if self.problems else self.chosen):
            sample = self.samples[name]
            # A scale changes when a file is added.
            books = [json.dumps(sample["books"])] if "books" in sample else []
            own = set(sample["files"] if sample["kind"] == "data" else ())
            for path in dict.fromkeys([*sample["files"], *sample["blinded_files"]]):
                view: View = self.view if path in own else "blinded"
                content = records[view].identity(name, path.rpartition("/")[2])
                content += books
                if stand_in and view != "blinded":
                    if path not in sample["files"][:TRIAL_FILES]:
                        continue
                    content = [*content, stand_in]
                parts.append(Part(name, view, path, _key(common, name, view, content)))
        return parts

    def is_done(self, key: str) -> bool:
        return (self.store / key).is_dir()

    def failure(self, key: str) -> Path:
        return self.store / f"{key}.failed"

    @property
    def pending(self) -> list[Part]:
        return [part for part in self.all if not self.is_done(part.key)]

    def _is_settled(self, key: str) -> bool:
        return self.is_done(key) or self.failure(key).exists()

    def _sandbox(self, mounts: list[Mount], manifest: dict[str, Any], work: Path) -> Sandbox:
        aux = [self.mounts[path] for sample in self.aux.values() for path in sample["files"]]
        shown = [*mounts, *aux]
        made = script_sandbox(
            self.analysis, work, mounts=shown, manifest=manifest, lasting=self.lasting
        )
        return replace(made, env={**made.env, "BARN_CORES": str(self.cores)})

    def _settle(self, key: str, output: Path, problems: list[str]) -> None:
        if problems:
            write_atomic(self.failure(key), "\n".join(problems))
        elif not self.is_done(key):
            output.rename(self.store / key)

    def _make(self, key: str, folder: str, mounts: list[Mount], manifest: dict[str, Any]) -> None:
        """Leave in the store the run's whole output, or else why it failed."""
        if self._is_settled(key):
            return
        sandbox = partial(self._sandbox, mounts, manifest)
        self.store.mkdir(exist_ok=True)
        with tempfile.TemporaryDirectory(prefix=".new-", dir=self.store) as temporary:
            output = Path(temporary, "output")
            problems = run_script(self.analysis, self.code, folder, sandbox, output, MAX_BYTES)
            self._settle(key, output, problems)

    def _alone(self, part: Part) -> tuple[Mount, dict[str, Any]]:
        """The file, and the manifest that tells of no other."""
        path = f"data/{part.sample}/{part.file}"
        sample = self.samples[part.sample]
        trees = {file: sample["trees"][file] for file in [part.file] if file in sample["trees"]}
        alone = sample | {"files": [path], "blinded_files": [], "trees": trees}
        manifest = manifest_of(part.view, {**self.aux, part.sample: alone}, sample=part.sample)
        return Mount(self.mounts[part.path].source, f"{ROOT}/{path}"), manifest

    def run(self, part: Part) -> None:
        mount, manifest = self._alone(part)
        self._make(part.key, EACH, [mount], manifest)

    def _in_turn(self, parts: Sequence[Part], tell: Callable[[Part], None]) -> None:
        """Files of one sample and view share a container, if the script allows it."""
        script, preloaded = batches.plain_script(self.code / EACH / "run.sh"), list[str]()
        for _, group in groupby(parts, lambda part: (part.sample, part.view)):
            waiting = list(group)
            while waiting:
                ran = 0
                if script and len(waiting) > 1:
                    ran = self._batch(waiting[: batches.MAX_FILES], script, preloaded)
                if not ran:
                    self.run(waiting[0])
                for part in waiting[: ran or 1]:
                    tell(part)
                del waiting[: ran or 1]

    def _batch(self, parts: Sequence[Part], script: str, preloaded: list[str]) -> int:
        """Run the first of these files in one container, and return their number."""
        self.store.mkdir(exist_ok=True)
        with tempfile.TemporaryDirectory(prefix=".new-", dir=self.store) as temporary:
            batch = batches.Batch(Path(temporary), self.analysis.config.compute_timeout, preloaded)
            batch.run(self.code, script, list(map(self._alone, parts)), self._sandbox)
            count = 0
            for part, (output, problems) in zip(parts, batch.results(MAX_BYTES), strict=False):
                self._settle(part.key, output, problems)
                count += 1
        return count

    def run_all(
        self, parts: Sequence[Part], at_once: int = 1, tell: Callable[[Part], None] = lambda _: None
    ) -> None:
        """Run what has neither output nor failure, `at_once` files side by side."""
        waiting = [part for part in parts if not self._is_settled(part.key)]
        if (at_once := min(at_once, len(waiting))) < 2:
            self._in_turn(waiting, tell)
            return
        self.cores = max(1, self.cores // at_once)
        shares = [waiting[start::at_once] for start in range(at_once)]
        with ThreadPoolExecutor(at_once) as pool:
            list(pool.map(partial(self._in_turn, tell=tell), shares))

    def merge_key(self, parts: Sequence[Part]) -> str:
        code = tree_hash(self.code / MERGE)
        keys = [(part.path, part.key) for part in parts]
        return _key(self._setting, code, self.view, keys, *([self.books] if self.books else []))

    def _trial(self) -> list[Part]:
        new: Counter[tuple[str, View]] = Counter()
        chosen = []
        for part in self.all:
            new[part.sample, part.view] += not self.is_done(part.key)
            if self.is_done(part.key) or new[part.sample, part.view] <= TRIAL_FILES:
                chosen.append(part)
        return chosen

    def forget_failures(self, parts: Sequence[Part]) -> None:
        for key in (*(part.key for part in parts), self.merge_key(parts)):
            self.failure(key).unlink(missing_ok=True)

    def _failures(self, parts: Sequence[Part]) -> list[str]:
        failed = [part for part in parts if not self.is_done(part.key)]
        told = [f"On {p.path}, {read_text(self.failure(p.key))}" for p in failed[:SHOWN_FAILURES]]
        more = len(failed) - len(told)
        return [*told, f"code/{EACH}/run.sh failed on {more} more files."] if more else told

    def merge(self, *, trial: bool = False) -> Merged:
        if self.problems:
            return Merged(problems=self.problems)
        parts = self._trial() if trial else self.all
        if trial:
            self.forget_failures(parts)
        self.run_all(parts)
        if failures := self._failures(parts):
            return Merged(problems=failures)
        paths = {part.path for part in parts}
        folders = {
            name: {
                kind: [f"parts/{path}" for path in self.samples[name][kind] if path in paths]
                for kind in ("files", "blinded_files")
            }
            for name in self.chosen
        }
        mounts = [Mount(self.store / part.key, f"{ROOT}/parts/{part.path}") for part in parts]
        key = self.merge_key(parts)
        self._make(
            key, MERGE, mounts, manifest_of(self.view, self.aux, parts=folders, books=self.books)
        )
        if not self.is_done(key):
            return Merged(problems=[read_text(self.failure(key))])
        return Merged(key=key, skipped=len(self.all) - len(parts))

    @property
    def simulated(self) -> dict[str, Any]:
        return {name: s for name, s in self.samples.items() if s["kind"] == "mc"}

    def stage_key(self, stage: str) -> str:
        record = self.analysis.views("blinded")
        files = [
            (name, record.identity(name, Path(path).name))
            for name, sample in self.simulated.items()
            for path in sample["files"]
        ]
        return _key(self._setting, stage, tree_hash(self.code / stage), files)

    def keys(self) -> list[str]:
        """Those of all runs on single files and on simulation, and of the merge."""
        parts = self.all if declares(self.code) else []
        ahead = [self.merge_key(parts)] if declares(self.code) else []
        return [*(part.key for part in parts), *ahead, *map(self.stage_key, stages(self.code))]

    def _gather(self, key: str, folders: dict[str, Path]) -> None:
        if not self.is_done(key):
            with tempfile.TemporaryDirectory(prefix=".new-", dir=self.store) as temporary:
                gather(folders, Path(temporary, "output"))
                Path(temporary, "output").rename(self.store / key)

    def ahead(self, *, trial: bool = False) -> Merged:
        """The merge, with each stage's output in a folder of it."""
        merged = self.merge(trial=trial) if declares(self.code) else Merged()
        if merged.problems or not stages(self.code):
            return merged
        keys = {"": merged.key} if merged.key else {}
        mounts = [self.mounts[path] for s in self.simulated.values() for path in s["files"]]
        manifest = manifest_of("blinded", {**self.aux, **self.simulated}, kept=True)
        for stage in stages(self.code):
            if not re.fullmatch(r"\w[\w-]*", Path(stage).name, re.ASCII):
                return Merged(problems=[f"Name {stage!a} with letters, digits, _ and - alone."])
            keys[stage] = key = self.stage_key(stage)
            self.failure(key).unlink(missing_ok=True)
            self._make(key, stage, mounts, manifest)
            if not self.is_done(key):
                return Merged(problems=[read_text(self.failure(key))])
        self._gather(_key(keys), {place: self.store / key for place, key in keys.items()})
        return Merged(key=_key(keys), skipped=merged.skipped)


def merged_for(analysis: Analysis, phase: Phase, code: Path, *, trial: bool = False) -> Merged:
    return Parts(analysis, phase, code).ahead(trial=trial) if runs_ahead(code) else Merged()


def show_merged(round_: Round, key: str | None) -> None:
    """Point the round's agents to this merge, from their next command on."""
    link = round_.merged
    link.parent.mkdir(parents=True, exist_ok=True)
    link.unlink(missing_ok=True)
    if key and (round_.analysis.root / STORE / key).is_dir():
        link.symlink_to((round_.analysis.root / STORE / key).relative_to(link.parent, walk_up=True))
    else:
        link.with_name("nothing").mkdir(exist_ok=True)
        link.symlink_to("nothing")
