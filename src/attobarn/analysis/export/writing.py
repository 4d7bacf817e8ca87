"""Writing the exported folder."""

import shutil
import tempfile
import tomllib
from collections.abc import Callable
from pathlib import Path

from jinja2 import Environment, FileSystemLoader, StrictUndefined

from attobarn import __version__
from attobarn.analysis.blinding import gate
from attobarn.analysis.blinding.views import secret_of
from attobarn.analysis.data.imports import with_imports
from attobarn.analysis.data.samples import Scale
from attobarn.analysis.export import crate, hepdata, software
from attobarn.analysis.export import recipe as layout
from attobarn.analysis.export.planning import Planner, has_view, script_in_export
from attobarn.analysis.export.recipe import CHECKSUMS, ORIGINAL, Recipe
from attobarn.analysis.note.format import escape
from attobarn.analysis.operations import supply
from attobarn.analysis.operations.toolkit import SKELETON
from attobarn.analysis.scheduling.status import status_of
from attobarn.analysis.state.comparison import rerun_notices
from attobarn.analysis.state.folder import NOTE, RESULTS, Analysis
from attobarn.analysis.state.results import read_outputs
from attobarn.analysis.writing import documents
from attobarn.errors import UsageError
from attobarn.files import save, sha256, tree_hash, write_atomic

TEMPLATES = Path(__file__).with_name("templates")
REANA_IMAGE = "condaforge/miniforge3:25.3.1-0"


def _check_unchanged(planner: Planner) -> None:
    analysis = planner.analysis
    for round_ in map(analysis.passed, planner.phases):
        if tree_hash(round_.code) != round_.computed.code:
            raise UsageError(
                f"The code in {round_.code} has changed since its review. Undo that with git "
                "restore and git clean, in the analysis' folder."
            )
    for name in sorted(planner.raw.keys() | planner.checksums.keys()):
        path = planner.raw.get(name)
        if path is None or sha256(path) != planner.checksums.get(name):
            raise UsageError(
                f"The file {path or name} is not as it was when the results were made. Put the old "
                f"data back, or run on the new:  {gate.command(analysis, 'resume')}"
            )


def _copy_data(planner: Planner, folder: Path, *, with_data: bool) -> str | None:
    """Returns the path of the user's own image, if there is one."""
    analysis = planner.analysis
    lines = (f"{planner.checksums[name]}  {name}\n" for name in planner.raw)
    write_atomic(folder / CHECKSUMS, "".join(lines))
    for name, path in planner.raw.items() if with_data else ():
        (folder / "data" / name).parent.mkdir(exist_ok=True)
        shutil.copyfile(path, folder / "data" / name)
    for name, sample in analysis.config.samples.items():
        for entry in sample.scripts:
            script = analysis.path(entry).resolve()
            own = folder / script_in_export(name, sample, entry)
            for file in with_imports([script], script.parent):
                copy = own if file == script else own.parent / file.relative_to(script.parent)
                write_atomic(copy, file.read_bytes())
    if not analysis.config.image:
        return None
    image = analysis.path(analysis.config.image)
    if not with_data or image.is_dir():
        return str(image)
    shutil.copyfile(image, folder / "image.sif")
    return "image.sif"


def _write_recipe(planner: Planner, folder: Path, *, with_data: bool) -> Recipe:
    analysis, config, final = planner.analysis, planner.config, planner.final
    results = (analysis.root / RESULTS).parent
    outputs, problems = read_outputs(results)
    if problems:
        raise UsageError(f"{results}: {problems[0]} Delete that folder, and resume.")
    for phase in planner.phases:
        round_, original = analysis.passed(phase), folder / ORIGINAL / phase.id
        shutil.copytree(round_.code, folder / planner.code_folder(phase))
        if phase == planner.phases[-1]:
            shutil.copytree(results, original)
        else:
            documents.copy_outputs(
                round_.computed.outputs, round_.files_of(round_.computed), original
            )
    notices = rerun_notices(final.computed.outputs, outputs)
    setting = documents.setting(final, final.note, outputs, notices)
    write_atomic(folder / layout.TEMPLATE, final.note.template)
    write_atomic(folder / layout.BIBLIOGRAPHY, setting.pop("bibtex"))
    write_atomic(folder / layout.APPENDICES, setting.pop("closing"))
    sources = {name: [] if with_data else [str(path)] for name, path in planner.raw.items()}
    for name, address in planner.origins.items():
        sources[name].append(address)
    scaled = any(isinstance(sample.blind, Scale) for sample in config.samples.values())
    blinded = analysis.views("blinded").samples.values()
    renumbered = any(sample.report.renumbered for sample in blinded)
    recipe = Recipe(
        name=config.name,
        samples={name: planner.sample(name) for name in config.samples},
        secret=secret_of(analysis) if scaled or renumbered else "",
        sources=sources,
        views=planner.views,
        steps=planner.steps,
        phases={f"p{phase.id}": f"phases/{phase.id}" for phase in planner.phases},
        setting=setting,
        environments=software.definitions(config),
        image=_copy_data(planner, folder, with_data=with_data),
        software=[str(analysis.path(path)) for path in (*config.software, *config.mounts)],
    )
    save(folder / layout.FILE, recipe)
    return recipe


def _fill_templates(planner: Planner, recipe: Recipe, folder: Path, *, with_data: bool) -> None:
    templates = Environment(
        loader=FileSystemLoader(TEMPLATES),
        block_start_string="<%",
        block_end_string="%>",
        variable_start_string="<<",
        variable_end_string=">>",
        undefined=StrictUndefined,
        trim_blocks=True,
        keep_trailing_newline=True,
    )
    templates.filters["literal"] = escape
    pins = tomllib.loads((SKELETON / "pixi.toml").read_text())
    context = {
        "recipe": recipe,
        "config": planner.config,
        "final": Path(recipe.final).name,
        "with_data": with_data,
        "folders": sorted(path.name for path in folder.iterdir() if path.is_dir()),
        "dependencies": software.dependencies(planner.config, pins),
        "container": REANA_IMAGE,
        "version": __version__,
    }
    for name in templates.list_templates():
        target = folder / name.removesuffix(".in").replace("gitignore", ".gitignore")
        write_atomic(target, templates.get_template(name).render(context))
    write_atomic(folder / "question.md", planner.analysis.question + "\n")


def export(
    analysis: Analysis,
    target: Path,
    *,
    with_data: bool,
    with_hepdata: bool,
    licence: str | None,
    notify: Callable[[str], None],
) -> None:
    """Fill the new or empty folder `target`. Nothing appears there unless all went well."""
    if (status := status_of(analysis)).state != "done":
        raise UsageError(f"Only a finished analysis can be exported. {status.message}")
    if target.exists() and (not target.is_dir() or any(target.iterdir())):
        raise UsageError(f"{target} exists and is not an empty folder. Name a new one with --to.")
    if any(
        target.resolve().is_relative_to(p.resolve()) for p in analysis.root.iterdir() if p.is_dir()
    ):
        raise UsageError(f"{target} lies among the analysis' own files. Name another with --to.")
    if not (has_view(analysis, "blinded") and has_view(analysis, "full")):
        resume = gate.command(analysis, "resume")
        raise UsageError(f"The views of the data are missing or out of date. First:  {resume}")
    planner = Planner(analysis)
    _check_unchanged(planner)
    supply.refuse_edits(analysis)
    target.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".new-", dir=target) as temporary:
        folder = Path(temporary).absolute()
        recipe = _write_recipe(planner, folder, with_data=with_data)
        software.copy_tools(folder / "tools")
        _fill_templates(planner, recipe, folder, with_data=with_data)
        if with_hepdata:
            hepdata.write(planner.final, analysis.root / NOTE, recipe.setting["notices"], folder)
            if not planner.final.computed.outputs.likelihoods:
                notify("warning: the code publishes no likelihood, so the submission has none.")
        software.lock(folder, notify)
        crate.write(planner, recipe, folder, licence)
        for path in folder.iterdir():
            path.rename(target / path.name)
