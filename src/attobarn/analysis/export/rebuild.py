"""The commands of an exported Snakefile. An export holds this file as tools/rebuild.py."""

import os
import re
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from http.client import HTTPException
from json import dumps
from pathlib import Path
from urllib.request import urlopen

from attobarn.analysis.data.building import build_views
from attobarn.analysis.data.functions import with_functions
from attobarn.analysis.execution import diagnostics
from attobarn.analysis.execution.gathering import GATHER, gather
from attobarn.analysis.export import recipe as layout
from attobarn.analysis.export.recipe import CHECKSUMS, ORIGINAL, WORK, Recipe, Step, output_of
from attobarn.analysis.note.render import render
from attobarn.analysis.note.typeset import typeset
from attobarn.analysis.state.comparison import compare, moved, values_of
from attobarn.analysis.state.frozen import DIAGNOSTICS, has_diagnostics
from attobarn.analysis.state.results import read_outputs
from attobarn.analysis.state.results_file import write_results
from attobarn.errors import AttobarnError
from attobarn.files import few, load, read_text, sha256
from attobarn.sandbox import ROOT, Mount, Sandbox
from attobarn.sandbox.cache import ENVIRONMENT, SUFFIX

ENVIRONMENTS = Path(WORK, "environments")
PIXI_NAMES = {"tools": "default", "analysis": "analysis"}
RESULTS = Path("results")
COMPARISON = RESULTS / "comparison.txt"
DIFFERS = "This rebuild differs from the original run"
# As sha256sum prints it, run in data/ or above it.
CHECKSUM_LINE = re.compile(r"(?im)^[ \t]*([0-9a-f]{64})\s+\*?(?:.*/)?([^/\n]+/[^/\n]+?)[ \t]*$")
# The code was written in a container, and may spell out the folder where it found its inputs.
RELOCATE = r"""grep -rlIZ '/jo[b]/' code |
    xargs -0r sed -i -E "s#(^|[^[:alnum:]_.~])/jo[b]/#\1${BARN_MANIFEST%/*}/#g"
"""


def _link(link: Path, target: Path) -> None:
    link.parent.mkdir(parents=True, exist_ok=True)
    link.unlink(missing_ok=True)
    inside = target.resolve().is_relative_to(Path.cwd())
    link.symlink_to(os.path.relpath(target.resolve(), link.parent) if inside else target.resolve())


def _sandbox(name: str) -> Sandbox:
    """A pixi environment, with no variable but those that the original's image set."""
    image = (ENVIRONMENTS / f"{name}{SUFFIX}").absolute()
    return Sandbox(image, env={"PYTHONDONTWRITEBYTECODE": ""}, engine="none")


def environments(plan: Recipe) -> None:
    for name, definition in plan.environments.items():
        where = ["pixi", "run", "--frozen", "-e", PIXI_NAMES[name], "printenv", "CONDA_PREFIX"]
        done = subprocess.run(where, stdout=subprocess.PIPE, text=True, check=False)
        if done.returncode:
            raise AttobarnError(f"pixi cannot install the environment {PIXI_NAMES[name]}.")
        prefix, root = Path(done.stdout.rstrip("\n")), ENVIRONMENTS / name / "rootfs"
        _link(root / "opt/env", prefix)
        _link(root / "bin/bash", prefix / "bin/bash")
        (root / ENVIRONMENT).parent.mkdir(parents=True, exist_ok=True)
        (root / ENVIRONMENT).write_text(definition["environment"])
        (ENVIRONMENTS / f"{name}{SUFFIX}").touch()
        variables = {"APPTAINER_ROOTFS": str(root.absolute()), "PATH": str(prefix / "bin")}
        setup = [str(prefix / "bin/bash"), "--norc", "-ec", definition.get("setup", "")]
        subprocess.run(setup, env=variables, check=True)


def _find(name: str, sources: list[str], checksum: str) -> str | None:
    """Put the file in work/data, or say why not. One in data/ is the only one that is tried."""
    given, target = Path("data", name), Path(WORK, "data", name)
    target.parent.mkdir(parents=True, exist_ok=True)
    tried = []
    for source in [str(given)] if given.is_file() else sources:
        try:
            target.unlink(missing_ok=True)
            if source.startswith(("http://", "https://")):
                with urlopen(source, timeout=60) as response, target.open("wb") as copy:
                    shutil.copyfileobj(response, copy)
            elif "://" not in source:
                _link(target, Path(source))
            if (found := sha256(target)) == checksum:
                return None
            tried.append(f"{source} is another file, with SHA-256 {found}")
        except (OSError, HTTPException):
            tried.append(f"{source} cannot be read")
    return (
        f"{given} is missing" + "".join(f"; {t}" for t in tried)
        if not given.is_file()
        else tried[0]
    )


def _checksums(plan: Recipe) -> dict[str, str]:
    lines = CHECKSUM_LINE.findall(read_text(Path(CHECKSUMS), 2**30))
    checksums = {name: digest.lower() for digest, name in lines}
    if unlisted := [name for name in plan.sources if name not in checksums]:
        raise AttobarnError(f"{CHECKSUMS} has no line for {unlisted[0]}.")
    return {name: checksums[name] for name in plan.sources}


def data(plan: Recipe) -> None:
    checksums = _checksums(plan)
    if other := [name for name, digest in plan.weighed.items() if checksums[name] != digest]:
        raise AttobarnError(
            f"The scale of the simulation rests on the original data/{other[0]}. Put its checksum "
            f"back in {CHECKSUMS}; other simulation needs a new analysis."
        )
    with ThreadPoolExecutor(4) as pool:
        found = pool.map(
            lambda name: _find(name, plan.sources[name], checksums[name]), plan.sources
        )
        problems = [problem for problem in found if problem]
    if problems:
        raise AttobarnError(
            "\n  ".join([f"{len(problems)} of the data files are not right:", *problems[:20]])
            + f"\nPut the files that {CHECKSUMS} lists in data/; links will do. To run on other "
            "data, change the checksums there."
        )


def view(plan: Recipe, name: str) -> None:
    step = plan.views[name]
    sample = plan.samples[step.sample]
    files = {Path(file).name: Path(WORK, file) for file in sample.files}
    image = Sandbox(Path(plan.image).resolve()) if plan.image else _sandbox("analysis")
    folder = Path(output_of(name))
    sandbox = with_functions(_sandbox("tools"), [sample], lambda: image)
    build_views(
        step.sample,
        sample,
        files,
        folder,
        step.view,
        final=True,
        secret=plan.secret,
        tenth=plan.tenth,
        base=Path(),
        sandbox=sandbox,
    )


def _script(plan: Recipe, step: Step, folder: Path, output: Path) -> None:
    work, manifest, log = folder / "work", folder / "manifest.json", folder / "run.log"
    shutil.rmtree(work, ignore_errors=True)
    diagnostics.copy_code(Path(step.code), step.script, work / "code")
    manifest.write_text(dumps(step.manifest))
    shown = {"lib": "tools/lib", "manifest.json": str(manifest), **step.mounts}
    mounts = [Mount(Path(source).resolve(), f"{ROOT}/{place}") for place, source in shown.items()]
    mounts += [
        Mount(work, f"{ROOT}/work", writable=True),
        *(Mount(Path(p), p) for p in plan.software),
    ]
    variables = {
        "PYTHONPATH": f"{ROOT}/lib",
        "PYTHONHASHSEED": "0",
        "BARN_MANIFEST": f"{ROOT}/manifest.json",
        "BARN_OUTPUT": f"{ROOT}/work/out",
    }
    command = f"bash {Path('code', step.script, 'run.sh')}"
    if plan.image:
        sandbox = Sandbox(Path(plan.image).resolve(), mounts, variables)
    else:
        own, command = _sandbox("analysis"), RELOCATE + command
        sandbox = Sandbox(own.image, mounts, {**own.env, **variables}, engine="none")
    if status := sandbox.run(command, output=log).status:
        printed = log.read_text(errors="replace")[-4000:]
        raise AttobarnError(
            f"{Path(step.code, step.script)} ended with status {status}:\n{printed}"
        )
    (work / "out").mkdir(exist_ok=True)
    (work / "out").rename(output)
    shutil.rmtree(work)
    log.rename(output / log.name)


def run(plan: Recipe, name: str) -> None:
    step, folder, output = plan.steps[name], Path(WORK, name).absolute(), Path(output_of(name))
    if step.script == GATHER:
        gather({place: Path(source) for place, source in step.mounts.items()}, output)
        return
    _script(plan, step, folder, output)
    if step.script:
        return
    problems = read_outputs(output)[1]
    if has_diagnostics(Path(step.code)) and not problems:
        mounts = step.mounts | {diagnostics.MAIN: str(output)}
        beside = step.model_copy(update={"script": DIAGNOSTICS, "mounts": mounts})
        _script(plan, beside, folder, folder / DIAGNOSTICS)
        problems = diagnostics.add_to(output, folder / DIAGNOSTICS)
    if problems:
        raise AttobarnError("\n".join(problems))
    write_results(read_outputs(output)[0], output / "results.json")


def _compared(plan: Recipe) -> tuple[list[str], bool]:
    """The lines of the comparison with the original run, and whether no result has moved."""
    lines, agrees = [], True
    for step in plan.phases.values():
        original, rebuilt = Path(ORIGINAL, Path(step).name), Path(output_of(step))
        comparison = compare(values_of(original), values_of(rebuilt))
        first, *rest = comparison.lines(limit=10**6)
        lines += [f"Phase {original.name}: {first}", *rest]
        agrees = agrees and not moved(read_outputs(original)[0], read_outputs(rebuilt)[0])
    pairs = [(p, rebuilt / "figures" / p.name) for p in original.glob("figures/*.png")]
    same = sum(new.is_file() and sha256(new) == sha256(old) for old, new in pairs)
    return [*lines, f"Figures: {same} of {len(pairs)} are the same, byte for byte"], agrees


def note(plan: Recipe) -> None:
    outputs = {name: read_outputs(Path(output_of(step)))[0] for name, step in plan.phases.items()}
    final = list(outputs.values())[-1]
    (RESULTS / "figures").mkdir(parents=True, exist_ok=True)
    shutil.copytree(output_of(plan.final), RESULTS, dirs_exist_ok=True)
    lines, agrees = _compared(plan)
    setting = dict(plan.setting)
    if not agrees:
        notice = (
            f"{DIFFERS}, for which the prose, the reviews and the appendices were written. "
            f"See {COMPARISON}."
        )
        lines.append(f"{DIFFERS}.")
        setting["notices"] = [notice, *setting["notices"]]
    then, now = plan.exported, layout.basis(Path(), _checksums(plan))
    if edited := [name for name in then | now if then.get(name) != now.get(name)]:
        notice = (
            f"This note was edited after its export, in {few(edited)}. Nobody checked or reviewed "
            "the edits, and a number may have been typed in. What the note says of its checks, "
            "its reviews and the origin of its numbers holds only for the original."
        )
        lines.insert(0, f"Edited after the export: {few(edited)}")
        setting["notices"] = [notice, *setting["notices"]]
        setting["label"] += ", edited after export"
        setting.pop("signature", None)
    COMPARISON.write_text("\n".join(lines) + "\n")
    typeset(
        render(read_text(Path(layout.TEMPLATE)), final, outputs),
        figures=RESULTS / "figures",
        bibtex=read_text(Path(layout.BIBLIOGRAPHY)),
        closing=read_text(Path(layout.APPENDICES)),
        pdf=RESULTS / "ANALYSIS_NOTE.pdf",
        sandbox=_sandbox("tools"),
        **setting,
    )


def verdict(plan: Recipe) -> None:
    lines = read_text(COMPARISON, 2**30).splitlines()
    print("\n".join(lines if len(lines) < 60 else [*lines[:50], "...", *lines[-2:]]), flush=True)
    if lines[-1] == f"{DIFFERS}.":
        raise AttobarnError(f"Everything is rebuilt in {RESULTS}/, but see {COMPARISON}.")


def main() -> None:
    command, *arguments = sys.argv[1:]
    commands = {each.__name__: each for each in (environments, data, view, run, note, verdict)}
    try:
        commands[command](load(Path(layout.FILE), Recipe, 2**30), *arguments)
    except (AttobarnError, OSError) as error:
        sys.exit(f"Error: {error}")


if __name__ == "__main__":
    main()
