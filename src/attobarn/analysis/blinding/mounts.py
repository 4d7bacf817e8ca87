"""Each step's container, and all that is mounted in it. Blinding is enforced here."""

import dataclasses
import json
from collections.abc import Collection, Mapping
from functools import cache
from pathlib import Path
from typing import Any

from attobarn.analysis.blinding import books, gate, inputs, shelves
from attobarn.analysis.blinding.functions import accompanied
from attobarn.analysis.blinding.stand_in import StandIn
from attobarn.analysis.data import pictures
from attobarn.analysis.data.samples import FRACTION, View, needs_copy
from attobarn.analysis.state import history
from attobarn.analysis.state.config import Config
from attobarn.analysis.state.folder import Analysis, Round
from attobarn.analysis.state.phases import Phase
from attobarn.errors import UsageError
from attobarn.files import write_atomic
from attobarn.sandbox import ROOT, Mount, Sandbox
from attobarn.sandbox.images import image_path

LIBRARY = Path(__file__).with_name("lib")
WORK = f"{ROOT}/work"
MERGED = f"{ROOT}/merged"
PROFILE = "views/profile.md"


def tools_sandbox(analysis: Analysis) -> Sandbox:
    return accompanied(Sandbox(image_path("tools"), engine=analysis.config.sandbox), analysis)


def check_openness(config: Config) -> None:
    live = any(not model.startswith("replay:") for model in config.all_models)
    if config.is_open and live and not config.yolo:
        raise UsageError(
            "With --sandbox none, --mount or --network, a model's commands can reach beyond their "
            "container, and nobody approves them. Add --yolo if you accept that."
        )


def record_settings(analysis: Analysis, *, with_data: bool = True) -> None:
    """New work begins, so the note must tell of these settings even if they change back.

    A container with no data gets neither the network nor extra mounts.
    """
    config = analysis.config
    if config.simulated:
        history.append(analysis, history.Simulated())
    if config.sandbox == "none":
        history.append(analysis, history.SandboxOpened(setting="sandbox"))
    if config.mounts and with_data:
        history.append(analysis, history.SandboxOpened(setting="mounts"))
    if config.network and with_data:
        history.append(analysis, history.SandboxOpened(setting="network"))


def data_mounts(analysis: Analysis, view: View) -> tuple[dict[str, Mount], dict[str, Any]]:
    """The declared files, one by one by their paths, and the manifest's account of each sample."""
    stand_ins = analysis.files if isinstance(analysis, StandIn) else None
    if view == "full" and stand_ins is None:
        gate.require(analysis, analysis.config.kind.before(view), verify=False)
    mounts: dict[str, Mount] = {}
    records = {each: analysis.views(each) for each in {"blinded", view}}

    originals = {name: s.resolve(analysis.root) for name, s in analysis.config.samples.items()}

    @cache
    def mounted(name: str, shown: View) -> list[str]:
        built: View = shown if stand_ins is None else "blinded"
        sample = analysis.config.samples[name]
        place = "data" if shown == view or sample.kind != "data" else "blinded"
        raw, copies = originals[name], analysis.root / "views" / built / name
        paths = []
        made = records[shown].samples[name]
        for file in made.files:
            copied = file in made.report.kept or needs_copy(sample, built, file)
            if not copied and file not in raw:
                raise UsageError(f"The file {file} of sample {name} is gone. Put it back.")
            paths.append(f"{place}/{name}/{file}")
            source = copies / file if copied else raw[file]
            source = stand_ins.get(shown, {}).get(source, source) if stand_ins else source
            mounts[paths[-1]] = Mount(source, f"{ROOT}/{paths[-1]}")
        return paths

    samples = {}
    for name, sample in analysis.config.samples.items():
        shown: View = view if sample.kind == "data" else "blinded"
        samples[name] = {
            "kind": sample.kind,
            "files": mounted(name, shown),
            "blinded_files": mounted(name, "blinded"),
            "trees": records[shown].samples[name].report.tree,
            **books.entry(name, sample, records["blinded"].samples[name]),
        }
    return mounts, samples


def _openings(analysis: Analysis) -> list[Mount]:
    config = analysis.config
    hides = any(sample.hides("blinded") for sample in config.samples.values())
    guarded = config.software if hides and not history.had_pictures(analysis) else []
    mounts = []
    for entry in (*config.software, *config.mounts):
        path = analysis.path(entry).absolute()
        emptied = pictures.in_software(path) if entry in guarded else ()
        if not (entry in guarded and path.is_file() and pictures.is_picture(path.name, path)):
            mounts.append(Mount(path, str(path), emptied=emptied))
    return mounts


def manifest_of(view: View, samples: dict[str, Any], **more: Any) -> dict[str, Any]:
    content = {"format": 1, "view": view, "fraction": FRACTION[view], "samples": samples}
    return content | {"earlier": {}} | more


def script_sandbox(
    analysis: Analysis,
    work: Path,
    *,
    mounts: list[Mount],
    manifest: dict[str, Any] | None,
    lasting: Collection[Path] = (),
) -> Sandbox:
    """A container that can write to `work` alone. With no manifest it is never opened.

    `lasting` are the files that later containers will show again.
    """
    config = analysis.config
    work.mkdir(parents=True, exist_ok=True)
    mounts = shelves.folded(analysis, mounts, lasting, work.parent)
    mounts = [Mount(work, WORK, writable=True), Mount(LIBRARY, f"{ROOT}/lib"), *mounts]
    env = {"PYTHONPATH": f"{ROOT}/lib", "PYTHONHASHSEED": "0", "BARN_OUTPUT": f"{WORK}/out"}
    if manifest is None:
        return Sandbox(analysis.image, mounts, env, engine=config.sandbox, sparing=True)
    file = work.with_name(f"{work.name}.manifest.json")
    write_atomic(file, json.dumps(manifest, indent=1))
    env["BARN_MANIFEST"] = f"{ROOT}/manifest.json"
    mounts += [Mount(file, env["BARN_MANIFEST"]), *_openings(analysis)]
    return Sandbox(analysis.image, mounts, env, config.network, config.sandbox, sparing=True)


def phase_sandbox(
    analysis: Analysis,
    phase: Phase,
    work: Path,
    *,
    with_data: bool,
    more: list[Mount],
    swaps: Mapping[Path, Path] | None = None,
) -> Sandbox:
    """A container that sees the earlier phases, and no more data than this one may.

    `swaps` gives other files in place of some.
    """
    earlier = {p.id: f"earlier/{p.folder}" for p in phase.earlier}
    mounts = [
        Mount(analysis.folder(p) / "outputs", f"{ROOT}/{earlier[p.id]}") for p in phase.earlier
    ]
    if phase.view is None or not with_data:
        return script_sandbox(analysis, work, mounts=[*more, *mounts], manifest=None)
    inputs.require_fresh(analysis, analysis.blind if isinstance(analysis, StandIn) else phase)
    data, samples = data_mounts(analysis, phase.view)
    manifest = manifest_of(phase.view, samples, earlier=earlier)
    if (analysis.root / PROFILE).is_file():
        mounts.append(Mount(analysis.root / PROFILE, f"{ROOT}/profile.md"))
    mounts = [*more, *mounts, *data.values()]
    if swaps:
        mounts = [dataclasses.replace(m, source=swaps.get(m.source, m.source)) for m in mounts]
    lasting = {mount.source for mount in data.values()}
    return script_sandbox(analysis, work, mounts=mounts, manifest=manifest, lasting=lasting)


def round_mounts(round_: Round, spill: Path) -> list[Mount]:
    """What every agent can read besides: the round as rendered, and its own long outputs."""
    for folder in (round_.rendered, spill):
        folder.mkdir(parents=True, exist_ok=True)
    return [Mount(round_.rendered, f"{ROOT}/phase"), Mount(spill, f"{ROOT}/output")]
