"""Working out an export's steps from a finished analysis."""

import re
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

from attobarn.analysis.blinding import gate
from attobarn.analysis.blinding.mounts import data_mounts, manifest_of
from attobarn.analysis.blinding.views import build_view
from attobarn.analysis.data import addresses
from attobarn.analysis.data.samples import Sample, View, needs_copy
from attobarn.analysis.execution.file_by_file import STORE, Part, Parts, runs_ahead
from attobarn.analysis.execution.gathering import GATHER
from attobarn.analysis.export.recipe import WORK, Step, ViewStep, output_of
from attobarn.analysis.operations.examples import load_example
from attobarn.analysis.state.folder import Analysis
from attobarn.analysis.state.phases import Phase
from attobarn.analysis.writing.account.provenance import checksums
from attobarn.sandbox import ROOT, Mount

VIEWS: tuple[View, ...] = ("blinded", "partial", "full")


def script_in_export(name: str, sample: Sample, script: str) -> str:
    """Each of a sample's scripts has its own folder, for itself and what it imports."""
    place = sample.scripts.index(script)
    return f"blinding/{name}/{f'{place}/' if place else ''}{Path(script).name}"


def has_view(analysis: Analysis, view: View) -> bool:
    """Whether this view was built, and from the samples as they are declared now."""
    there = (analysis.root / f"views/{view}.json").exists()
    return there and analysis.views(view).declaration == gate.inputs_hash(analysis)


class _Noted(Parts):
    """Notes the runs that come before the main one, in place of making them."""

    def __init__(self, planner: "Planner", phase: Phase) -> None:
        super().__init__(planner.analysis, phase, planner.analysis.passed(phase).code)
        self.planner, self.phase = planner, phase
        self.noted: set[str] = set()

    def is_done(self, key: str) -> bool:
        return key in self.noted

    def run_all(self, parts: Sequence[Part], *_: Any) -> None:
        for part in parts:
            self.run(part)

    def _make(self, key: str, folder: str, mounts: list[Mount], manifest: dict[str, Any]) -> None:
        aux = [self.mounts[path] for sample in self.aux.values() for path in sample["files"]]
        self._note(key, folder, [*mounts, *aux], manifest)

    def _gather(self, key: str, folders: dict[str, Path]) -> None:
        self._note(key, GATHER, [Mount(path, place) for place, path in folders.items()], {})

    def _note(self, key: str, folder: str, mounts: list[Mount], manifest: dict[str, Any]) -> None:
        name = f"{Path(folder).parts[0]}/{key[:16]}"
        self.planner.add(name, self.phase, folder, mounts, manifest)
        self.planner.places[self.store / key] = output_of(name), name
        self.noted.add(key)


class Planner:
    def __init__(self, analysis: Analysis) -> None:
        self.analysis, self.config = analysis, analysis.config
        self.final = analysis.passed(analysis.phases[-1])
        self.checksums = checksums(self.final)
        self.raw = {
            f"{name}/{file}": path
            for name, sample in self.config.samples.items()
            for file, path in sample.resolve(analysis.root).items()
        }
        self.steps: dict[str, Step] = {}
        self.views: dict[str, ViewStep] = {}
        # Each path of the analysis that a run sees: its path in the export, and what makes that.
        self.places = {path: (f"{WORK}/data/{name}", "data") for name, path in self.raw.items()}
        self._known_views: dict[str, ViewStep] = {}
        for view in VIEWS:
            for name in self.raw:
                sample, file = name.split("/")
                copy = analysis.root / "views" / view / name
                # A file whose event numbers start anew has a copy in the full view too.
                if needs_copy(self.config.samples[sample], view, file) or copy.exists():
                    step = f"views/{view}/{sample}"
                    self._known_views[step] = ViewStep(view=view, sample=sample)
                    self.places[copy] = f"{output_of(step)}/{file}", step
        for phase in self.phases:
            self._add_phase(phase)

    @cached_property
    def phases(self) -> list[Phase]:
        """The last phase with code, and those that the note quotes or that code may read."""
        last = self.final.coded.phase
        quoted = set(re.findall(r"\bp(\w+)", self.final.note.template))
        needed = {last, *(phase for phase in last.earlier if phase.id in quoted)}
        for phase in reversed(last.so_far):
            files = (path for path in self.analysis.passed(phase).code.rglob("*") if path.is_file())
            if phase in needed and any(b"earlier" in path.read_bytes() for path in files):
                needed.update(phase.earlier)
        return [phase for phase in self.final.phase.among if phase in needed]

    def code_folder(self, phase: Phase) -> str:
        return "code" if phase == self.phases[-1] else f"earlier/{phase.id}"

    def add(
        self, name: str, phase: Phase, script: str, mounts: list[Mount], manifest: dict[str, Any]
    ) -> None:
        placed = {m.target.removeprefix(f"{ROOT}/"): self.places[m.source] for m in mounts}
        needs = list(dict.fromkeys(step for _, step in placed.values()))
        self.views |= {step: self._known_views[step] for step in needs if step in self._known_views}
        self.steps[name] = Step.model_validate(
            {
                "code": self.code_folder(phase),
                "script": script,
                "manifest": manifest,
                "mounts": {target: source for target, (source, _) in placed.items()},
                "needs": needs,
            }
        )

    def _add_phase(self, phase: Phase) -> None:
        assert phase.view
        analysis, name = self.analysis, f"phases/{phase.id}"
        if not has_view(analysis, phase.view):
            build_view(analysis, phase.view)  # Resuming a finished analysis does not need the 10%.
        data, samples = data_mounts(analysis, phase.view)
        before = [each for each in phase.earlier if each in self.phases]
        earlier = {each.id: f"earlier/{each.folder}" for each in before}
        mounts = [Mount(analysis.folder(each), earlier[each.id]) for each in before]
        if runs_ahead(analysis.passed(phase).code):
            merged = _Noted(self, phase).ahead()
            assert merged.key, merged.problems
            mounts.append(Mount(analysis.root / STORE / merged.key, "merged"))
        manifest = manifest_of(phase.view, samples, earlier=earlier)
        self.add(name, phase, "", [*mounts, *data.values()], manifest)
        self.places[analysis.folder(phase)] = output_of(name), name

    def sample(self, name: str) -> Sample:
        """The sample's declaration, with the export's paths."""
        sample = self.config.samples[name]
        changed: dict[str, Any] = {
            "files": [f"data/{f}" for f in self.raw if f.startswith(f"{name}/")]
        }
        moved = sample.with_scripts(lambda script: script_in_export(name, sample, script))
        return moved.model_copy(update=changed)

    @cached_property
    def origins(self) -> dict[str, str]:
        """The public address of each file that has one, less any token."""
        root, example = self.analysis.root, self.config.example
        downloads = load_example(example).downloads.values() if example else ()
        by_checksum = {download.sha256: download.url for download in downloads}
        by_path = {
            (root / path).resolve(): addresses.shown(address)
            for sample in self.config.samples.values()
            for path, address in sample.remote(root).items()
        }
        found = {
            n: by_path.get(p) or by_checksum.get(self.checksums[n]) for n, p in self.raw.items()
        }
        return {name: address for name, address in found.items() if address}
