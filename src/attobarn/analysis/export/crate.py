"""An export's metadata, as a Workflow Run RO-Crate (RO-Crate 1.1, profile version 0.5)."""

import json
import mimetypes
import re
from datetime import UTC, datetime
from pathlib import Path
from typing import Any
from urllib.parse import quote

from attobarn import __version__
from attobarn.agent.journal import Totals, totals
from attobarn.analysis.export.planning import Planner
from attobarn.analysis.export.recipe import CHECKSUMS, ORIGINAL, Recipe
from attobarn.analysis.state import history, versions
from attobarn.analysis.state.config import Config
from attobarn.analysis.state.folder import NOTE
from attobarn.files import sha256, write_atomic
from attobarn.sandbox.images import image_digest

FILE = "ro-crate-metadata.json"
WORKFLOW = "Snakefile"
SNAKEMAKE = "https://w3id.org/workflowhub/workflow-ro-crate#snakemake"
WORKFLOW_CRATE = "https://w3id.org/workflowhub/workflow-ro-crate/1.0"
PROFILES = {
    "https://w3id.org/ro/wfrun/process/0.5": "Process Run Crate",
    "https://w3id.org/ro/wfrun/workflow/0.5": "Workflow Run Crate",
    WORKFLOW_CRATE: "Workflow RO-Crate",
}
CONTEXT = [
    "https://w3id.org/ro/crate/1.1/context",
    {"sha256": "https://w3id.org/ro/terms/workflow-run#sha256"},
]

type Entity = dict[str, Any]


def _ref(identifier: str) -> Entity:
    return {"@id": identifier}


def _entity(identifier: str, kind: str | list[str], name: str, **more: Any) -> Entity:
    return {"@id": identifier, "@type": kind, "name": name, **more}


def _files(folder: Path, known: dict[str, str]) -> dict[str, Entity]:
    entities = {}
    for path in sorted(path for path in folder.rglob("*") if path.is_file()):
        name = str(path.relative_to(folder))
        entities[name] = _entity(
            quote(name),
            "File",
            name,
            contentSize=str(path.stat().st_size),
            encodingFormat=mimetypes.guess_type(name)[0] or "application/octet-stream",
            sha256=known.get(name) or sha256(path),
        )
    return entities


def _models(planner: Planner) -> list[Entity]:
    analysis = planner.analysis
    names = sum(map(totals, analysis.journals()), Totals()).models - {"replay"}
    for recording in history.recordings(analysis):
        names.add(f"{recording.written_by}, replayed")
    role = "A language model that wrote or reviewed the code and the note."
    return [
        _entity(f"#model-{number}", "SoftwareApplication", name, description=role)
        for number, name in enumerate(sorted(names), 1)
    ]


def _authors(config: Config) -> tuple[list[Entity], list[Entity]]:
    """The byline's people, and their institutes."""
    places = dict.fromkeys(place for author in config.authors for place in author.affiliation)
    ids = {place: f"#institute-{number}" for number, place in enumerate(places, 1)}
    people = [
        _entity(f"#author-{n}", "Person", a.name, affiliation=[_ref(ids[p]) for p in a.affiliation])
        for n, a in enumerate(config.authors, 1)
    ]
    return people, [_entity(own, "Organization", place) for place, own in ids.items()]


def _compacted(entity: Entity) -> Entity:
    """RO-Crate's JSON-LD is compacted: a single value stands in no list."""
    kept = ((key, value) for key, value in entity.items() if value != [])
    return {k: v[0] if isinstance(v, list) and len(v) == 1 else v for k, v in kept}


def _licence(given: str | None) -> tuple[str | Entity, list[Entity]]:
    if not given:
        return "notspecified", []
    address = (
        given if re.match(r"https?://", given) else f"https://spdx.org/licenses/{quote(given)}"
    )
    return _ref(address), [_entity(address, "CreativeWork", given)]


def write(planner: Planner, recipe: Recipe, folder: Path, licence: str | None) -> None:
    analysis, config = planner.analysis, planner.config
    files = _files(folder, {f"data/{name}": sha for name, sha in planner.checksums.items()})
    files[WORKFLOW] |= {
        "@type": ["File", "SoftwareSourceCode", "ComputationalWorkflow"],
        "encodingFormat": "text/x-python",
        "programmingLanguage": _ref(SNAKEMAKE),
        "version": str(versions.number(analysis)),
    }
    files["README.md"] |= {"about": _ref("./"), "encodingFormat": "text/markdown"}
    # A file that was left out is still an input of the run, though no part of the crate.
    absent = {
        f"data/{name}": _entity(f"#data/{quote(name)}", "CreativeWork", name, sha256=checksum)
        | ({"url": planner.origins[name]} if name in planner.origins else {})
        for name, checksum in planner.checksums.items()
        if f"data/{name}" not in files
    }
    inputs = [e for n, e in (files | absent).items() if n.startswith("data/") and n != CHECKSUMS]
    final = f"{ORIGINAL}/{Path(recipe.final).name}/"
    image = analysis.image
    tools = [
        _entity("#attobarn", "SoftwareApplication", "attobarn", softwareVersion=__version__),
        _entity("#image", "SoftwareApplication", image.stem, sha256=image_digest(image)),
        *_models(planner),
    ]
    ended = datetime.fromtimestamp((analysis.root / NOTE).stat().st_mtime, UTC)
    run = _entity(
        "#run",
        "CreateAction",
        f"The last clean run of {config.name}",
        description="attobarn ran the code in its image. The Snakefile repeats those steps.",
        instrument=_ref(WORKFLOW),
        object=[_ref(entity["@id"]) for entity in inputs],
        result=[_ref(entity["@id"]) for name, entity in files.items() if name.startswith(final)],
        endTime=ended.isoformat(timespec="seconds"),
        actionStatus="http://schema.org/CompletedActionStatus",
    )
    terms, licences = _licence(licence)
    people, institutes = _authors(config)
    about = f"A particle-physics {config.type}, written and reviewed by language-model agents."
    root = _entity(
        "./",
        "Dataset",
        config.name,
        description=" ".join([about, *recipe.setting["notices"], config.credit]).strip(),
        datePublished=datetime.now(UTC).isoformat(timespec="seconds"),
        license=terms,
        author=[_ref(person["@id"]) for person in people],
        conformsTo=[_ref(profile) for profile in PROFILES],
        mainEntity=_ref(WORKFLOW),
        hasPart=[_ref(entity["@id"]) for entity in files.values()],
        mentions=[_ref(entity["@id"]) for entity in (run, *tools)],
    )
    descriptor = {
        "@id": FILE,
        "@type": "CreativeWork",
        "about": _ref("./"),
        "conformsTo": [_ref("https://w3id.org/ro/crate/1.1"), _ref(WORKFLOW_CRATE)],
    }
    language = _entity(
        SNAKEMAKE, "ComputerLanguage", "Snakemake", url=_ref("https://snakemake.readthedocs.io")
    )
    profiles = [
        _entity(address, "CreativeWork", name, version=address.rpartition("/")[2])
        for address, name in PROFILES.items()
    ]
    graph = [descriptor, root, run, language, *profiles, *licences, *people, *institutes, *tools]
    graph += [*files.values(), *absent.values()]
    content = {"@context": CONTEXT, "@graph": list(map(_compacted, graph))}
    write_atomic(folder / FILE, json.dumps(content, indent=1, ensure_ascii=False) + "\n")
