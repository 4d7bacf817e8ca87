"""Writing the exported folder."""

import os
import re
import shutil
import tempfile
import tomllib
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from jinja2 import Environment, FileSystemLoader, StrictUndefined

from attobarn import __version__
from attobarn.analysis.blinding import gate
from attobarn.analysis.blinding.checksums import checksums_of
from attobarn.analysis.blinding.inputs import tenth_key
from attobarn.analysis.blinding.mounts import tools_sandbox
from attobarn.analysis.blinding.views import secret_of
from attobarn.analysis.data.addresses import is_skim
from attobarn.analysis.data.imports import with_inputs
from attobarn.analysis.data.samples import Scale
from attobarn.analysis.export import combine, crate, hepdata, latex, software
from attobarn.analysis.export import recipe as layout
from attobarn.analysis.export.planning import Planner, has_view, script_in_export
from attobarn.analysis.export.recipe import CHECKSUMS, ORIGINAL, Recipe
from attobarn.analysis.note.format import escape
from attobarn.analysis.operations import supply
from attobarn.analysis.operations.toolkit import SKELETON
from attobarn.analysis.scheduling.status import status_of
from attobarn.analysis.state import versions
from attobarn.analysis.state.folder import NOTE, RESULTS, Analysis
from attobarn.analysis.writing import documents
from attobarn.errors import UsageError
from attobarn.files import few, save, tree_hash, write_atomic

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
    now = checksums_of(analysis, planner.raw.values())
    for name in sorted(planner.raw.keys() | planner.checksums.keys()):
        path = planner.raw.get(name)
        if path is None or now[path] != planner.checksums.get(name):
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
    observed = (s for s in analysis.config.samples.values() if s.kind == "data")
    raw = {path for sample in observed for path in sample.resolve(analysis.root).values()}
    for name, sample in analysis.config.samples.items():
        for entry in sample.scripts:
            script = analysis.path(entry).resolve()
            own = folder / script_in_export(name, sample, entry)
            # A script may name an observed file, if only to be tried on it by hand.
            for file in (f for f in with_inputs(script) if with_data or f.resolve() not in raw):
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
    _, setting = documents.published(final)
    for phase in planner.phases:
        round_, original = analysis.passed(phase), folder / ORIGINAL / phase.id
        shutil.copytree(round_.code, folder / planner.code_folder(phase))
        if phase == planner.phases[-1]:
            shutil.copytree(results, original, ignore=shutil.ignore_patterns(versions.KEPT))
            # A reader may have saved annotations in the one in `results/`.
            kept = versions.folder(analysis, versions.number(analysis)) / Path(NOTE).name
            if kept.is_file():
                shutil.copyfile(kept, original / kept.name)
        else:
            documents.copy_outputs(
                round_.computed.outputs, round_.files_of(round_.computed), original
            )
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
        secret=secret_of(analysis) if scaled or renumbered or config.kind.unblinds else "",
        tenth=tenth_key(analysis) if config.kind.unblinds else 0,
        sources=sources,
        views=planner.views,
        steps=planner.steps,
        phases={f"p{phase.id}": f"phases/{phase.id}" for phase in planner.phases},
        setting=setting,
        weighed={
            n: planner.checksums[n]
            for n in planner.raw
            if config.samples[n.split("/")[0]].cross_section
        },
        environments=software.definitions(config),
        image=_copy_data(planner, folder, with_data=with_data),
        software=[str(analysis.path(path)) for path in (*config.software, *config.mounts)],
    )
    recipe.exported = layout.basis(folder, {n: planner.checksums[n] for n in planner.raw})
    save(folder / layout.FILE, recipe)
    return recipe


def _literal(text: str) -> str:
    """A README is also read as it is, and only pandoc gives quotes and colons a meaning."""
    return re.sub(
        r"\\(.)", lambda found: found[1] if found[1] in "'\":" else found[0], escape(text)
    )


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
    templates.filters["literal"] = _literal
    pins = tomllib.loads((SKELETON / "pixi.toml").read_text())
    context = {
        "recipe": recipe,
        "config": planner.config,
        "final": Path(recipe.final).name,
        "with_data": with_data,
        "folders": sorted(path.name for path in folder.iterdir() if path.is_dir()),
        "dependencies": software.dependencies(planner.config, pins),
        "pypi_map": software.pypi_map(planner.config, folder),
        "container": REANA_IMAGE,
        "version": __version__,
    }
    for name in templates.list_templates():
        target = folder / name.removesuffix(".in").replace("gitignore", ".gitignore")
        write_atomic(target, templates.get_template(name).render(context))
    write_atomic(folder / "question.md", planner.analysis.question + "\n")


def _check_possible(analysis: Analysis, target: Path) -> None:
    if (status := status_of(analysis)).state != "done":
        raise UsageError(f"Only a finished analysis can be exported. {status.message}")
    if target.exists() and (not target.is_dir() or any(target.iterdir())):
        raise UsageError(f"{target} exists and is not an empty folder. Name a new one with --to.")
    above = next(path for path in (target.absolute(), *target.absolute().parents) if path.exists())
    if not (above.is_dir() and os.access(above, os.W_OK | os.X_OK)):
        raise UsageError(f"{above} is not a folder that you can write to. Name another with --to.")
    if any(
        target.resolve().is_relative_to(p.resolve()) for p in analysis.root.iterdir() if p.is_dir()
    ):
        raise UsageError(f"{target} lies among the analysis' own files. Name another with --to.")


@contextmanager
def _filling(target: Path) -> Iterator[Path]:
    """A folder whose files are moved to `target` if all goes well."""
    is_new = not target.exists()
    target.mkdir(parents=True, exist_ok=True)
    try:
        with tempfile.TemporaryDirectory(prefix=".new-", dir=target) as temporary:
            yield Path(temporary).absolute()
            for path in Path(temporary).iterdir():
                path.rename(target / path.name)
    finally:
        if is_new and not any(target.iterdir()):
            target.rmdir()


def export_latex(
    analysis: Analysis, target: Path, *, class_: str | None = None, templates: Sequence[Path] = ()
) -> None:
    """Fill the new or empty folder `target` with the note as LaTeX."""
    _check_possible(analysis, target)
    supply.refuse_edits(analysis)
    files = latex.files_of(analysis, class_, templates)
    with _filling(target) as folder:
        for name, content in files.items():
            write_atomic(folder / name, content)


def export(
    analysis: Analysis,
    target: Path,
    *,
    with_data: bool,
    with_hepdata: bool,
    licence: str | None,
    notify: Callable[[str], None],
    keywords: Sequence[str] = (),
) -> None:
    """Fill the new or empty folder `target`. Nothing appears there unless all went well."""
    search_terms = hepdata.parse_keywords(keywords)
    _check_possible(analysis, target)
    if not all(has_view(analysis, view) for view in analysis.phases[-1].views):
        resume = gate.command(analysis, "resume")
        raise UsageError(f"The views of the data are missing or out of date. First:  {resume}")
    planner = Planner(analysis)
    if with_data and any(map(is_skim, planner.raw.values())):
        raise UsageError(
            "Only skims of the remote files are kept. Leave out --with-data: the export names each "
            "file's URL."
        )
    _check_unchanged(planner)
    supply.refuse_edits(analysis)
    with _filling(target) as folder:
        notify("Copying the code, the results and any data. An export can take a few minutes.")
        recipe = _write_recipe(planner, folder, with_data=with_data)
        if recipe.software:
            notify(f"warning: the export does not hold {few(recipe.software)}, which it needs.")
        software.copy_tools(folder / "tools")
        outputs, pdf = planner.final.computed.outputs, analysis.root / NOTE
        combine.write(outputs, pdf.parent, folder, tools_sandbox(analysis), notify)
        _fill_templates(planner, recipe, folder, with_data=with_data)
        if with_hepdata:
            notify("Writing the submission for HEPData.")
            clean = folder / ORIGINAL / planner.phases[-1].id / pdf.name
            hepdata.write(planner.final, clean, recipe.setting["notices"], folder, search_terms)
            if not outputs.likelihoods:
                notify("warning: the code publishes no likelihood, so the submission has none.")
        software.lock(folder, notify)
        crate.write(planner, recipe, folder, licence)
