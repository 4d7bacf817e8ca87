"""The index inside a container, where there is only Python. All state is in FOLDER.

python -m attobarn.index build FOLDER NAME [--path DIR] [--version V] [--recipe R] [--exclude GLOB]
python -m attobarn.index call TOOL FOLDER... < ARGUMENTS.json
"""

import argparse
import json
import sys
from importlib import metadata, util
from pathlib import Path

from attobarn.errors import AttobarnError
from attobarn.index import recipes, registry
from attobarn.index.library import Library
from attobarn.index.places import Places
from attobarn.index.queries.results import as_text
from attobarn.index.tools import READ_ONLY, Tools


def installed(name: str) -> tuple[str, str]:
    """The folder and version of an installed package, which is not imported for it."""
    spec = util.find_spec(name) if name.isidentifier() else None
    if not spec or not spec.submodule_search_locations:
        raise AttobarnError("no such Python package is in the image; add it, or give a path")
    try:
        version = metadata.version(name)
    except metadata.PackageNotFoundError:
        owners = metadata.packages_distributions().get(name)
        version = metadata.version(owners[0]) if owners else "installed"
    return next(iter(spec.submodule_search_locations)), version


def build(options: argparse.Namespace) -> str:
    library = Library(Places.inside(options.folder))
    path, version = (options.path, "local") if options.path else installed(options.name)
    library.places.registry.unlink(missing_ok=True)
    exclude = recipes.excludes(options.recipe, options.exclude)
    codebase = library.add(path, options.name, options.version or version, exclude)
    return json.dumps(library.describe(codebase))


class Folders(Library):
    """The codebases of several builds."""

    def __init__(self, folders: list[Path]) -> None:
        every = [Places.inside(folder) for folder in folders]
        super().__init__(every[0])
        self.caches = {c: places.cache for places in every for c in registry.load(places.registry)}

    def registered(self) -> list[registry.Codebase]:
        return list(self.caches)

    def folder(self, codebase: registry.Codebase) -> Path:
        return self.caches[codebase] / codebase.folder


def call(options: argparse.Namespace) -> str:
    tool = getattr(Tools(Folders(options.folders)), options.tool)
    return as_text(tool(**json.load(sys.stdin)))


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m attobarn.index")
    commands = parser.add_subparsers(required=True)
    builder = commands.add_parser("build", help="index a folder, or an installed package")
    builder.add_argument("folder", type=Path)
    builder.add_argument("name")
    for option in ("--path", "--version", "--recipe"):
        builder.add_argument(option)
    builder.add_argument("--exclude", action="append")
    builder.set_defaults(run=build)
    caller = commands.add_parser("call", help="run one read-only tool")
    caller.add_argument("tool", choices=READ_ONLY)
    caller.add_argument("folders", type=Path, nargs="+")
    caller.set_defaults(run=call)
    options = parser.parse_args()
    try:
        print(options.run(options))
    except (AttobarnError, OSError) as error:
        sys.exit(f"error: {error}")


if __name__ == "__main__":
    main()
