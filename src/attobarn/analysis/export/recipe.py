"""`plan.json`: every step of an exported analysis. Paths start from the exported folder."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any, Literal

from attobarn.analysis.data.samples import Sample, View
from attobarn.files import Strict, sha256

FILE = "plan.json"
CHECKSUMS = "data/SHA256SUMS"
WORK = "work"
ORIGINAL = "original"
TEMPLATE = "note/ANALYSIS_NOTE.md"
BIBLIOGRAPHY = "note/references.bib"
APPENDICES = "note/appendices.md"


def output_of(step: str) -> str:
    """A folder within the step's own, since Snakemake leaves a file of its own in that one."""
    return f"{WORK}/{step}/out"


def basis(folder: Path, data: Mapping[str, str]) -> dict[str, str]:
    """The checksums of the note's text, the code and the `data`, less what editors leave."""
    tops = ("note", "code", "earlier", "blinding")
    paths = sorted(path for top in tops for path in (folder / top).rglob("*") if path.is_file())
    return {
        str(path.relative_to(folder)): sha256(path)
        for path in paths
        if not path.name.endswith(("~", ".swp", ".pyc", ".DS_Store"))
    } | {f"data/{name}": checksum for name, checksum in data.items()}


class Step(Strict):
    """One run of `code`/`script`/run.sh, which sees each of `mounts` by the name of its key.

    The script "gather" runs nothing, and puts its mounts in one folder.
    """

    code: str
    script: str = ""
    manifest: dict[str, Any]
    mounts: dict[str, str]
    needs: list[str]


class ViewStep(Strict):
    view: View
    sample: str


class Recipe(Strict):
    """`sources` gives each file of `data/` the paths and addresses where it may be found.

    `phases` maps a phase's name in a template to its step; the last is the final one. `setting`
    is what the note's typesetting takes beside its text. `environments` holds the definitions of
    the original's images, and `image` is the path of the user's own, if there was one.
    `exported` has the checksum of each file that the note rests on, as it was exported, and
    `weighed` that of each file on which a stored scale rests.
    """

    format: Literal[1] = 1
    name: str
    samples: dict[str, Sample]
    secret: str = ""
    tenth: int = 0
    sources: dict[str, list[str]]
    views: dict[str, ViewStep]
    steps: dict[str, Step]
    phases: dict[str, str]
    setting: dict[str, Any]
    environments: dict[str, dict[str, str]]
    image: str | None = None
    software: list[str] = []
    exported: dict[str, str] = {}
    weighed: dict[str, str] = {}

    @property
    def final(self) -> str:
        return list(self.phases.values())[-1]
