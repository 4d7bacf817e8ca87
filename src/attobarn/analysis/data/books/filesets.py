"""Lists of datasets in JSON: coffea's filesets, and those of the Analysis Grand Challenge."""

import json
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any, Literal

from pydantic import BaseModel, NonNegativeInt, ValidationError

from attobarn.analysis.data import formats
from attobarn.analysis.data.addresses import is_address
from attobarn.errors import UsageError
from attobarn.files import explain, read_text

MAX_BYTES = 256 * 2**20
NOMINAL = "nominal"
_OBSERVED = re.compile(
    r"""(?ix) (?<![a-z]) data (?!set) | run_?20\d\d[a-z] (?![a-z]) | physics_main
        | ^/? ( (single|double) (muon|mu|electron|eg|photon)
              | muon(eg)? | egamma | jet(ht|met) | met ) (?![a-z])"""
)


class File(BaseModel):
    path: str = ""
    object_path: str | None = None
    nevts: NonNegativeInt | None = None
    num_entries: NonNegativeInt | None = None


class Dataset(BaseModel):
    files: list[str | File] | dict[str, str | File | None]
    treename: str | None = None
    nevts_total: NonNegativeInt | None = None
    metadata: dict[str, Any] | None = None

    # These two come from where it stands in the file.
    process: str = ""
    variation: str = NOMINAL

    @property
    def listed(self) -> list[File]:
        if isinstance(self.files, list):
            return [File(path=each) if isinstance(each, str) else each for each in self.files]
        return [
            about.model_copy(update={"path": path})
            if isinstance(about, File)
            else File(path=path, object_path=about)
            for path, about in self.files.items()
        ]

    @property
    def events(self) -> int | None:
        """In the files that are listed, whatever total is claimed beside them."""
        counts = [each.num_entries if each.nevts is None else each.nevts for each in self.listed]
        return None if None in counts else sum(filter(None, counts))

    @property
    def trees(self) -> list[str]:
        named = (each.object_path or self.treename for each in self.listed)
        return sorted({tree.strip("/") for tree in named if tree})

    def kind(self, name: str) -> Literal["data", "mc"] | None:
        """If it says so, or if its name is one of observed data."""
        for key, value in (self.metadata or {}).items():
            word = re.sub("[_ ]", "", key).lower()
            if word in ("isdata", "ismc") and str(value).lower() in ("true", "false", "1", "0"):
                is_set = str(value).lower() in ("true", "1")
                return "data" if is_set == (word == "isdata") else "mc"
        return "data" if _OBSERVED.search(name) else None


def _is_dataset(given: Any) -> bool:
    return isinstance(given, list) or (isinstance(given, dict) and "files" in given)


def _dataset(given: Any, process: str, variation: str) -> Dataset:
    given = {"files": given} if isinstance(given, list) else given
    # Some frameworks keep a cross-section beside the files.
    beside = {key: value for key, value in given.items() if key not in Dataset.model_fields}
    found = Dataset.model_validate(given)
    found.metadata = beside | (found.metadata or {})
    if "variation" in found.metadata and "process" in found.metadata:
        process, variation = (str(found.metadata[key]) for key in ("process", "variation"))
    found.process, found.variation = process, variation
    return found


def _datasets(content: Any) -> Iterator[tuple[str, Dataset]]:
    if not (content and isinstance(content, dict)):
        raise ValueError("it must map the names of datasets to their files")
    for name, given in content.items():
        if _is_dataset(given):
            yield name, _dataset(given, name, NOMINAL)
        elif given and isinstance(given, dict) and all(map(_is_dataset, given.values())):
            yield from ((f"{name}__{key}", _dataset(v, name, key)) for key, v in given.items())
        else:
            raise ValueError(f"{name!r} has no `files`")


def read_fileset(path: Path) -> dict[str, Dataset]:
    try:
        datasets = dict(_datasets(json.loads(read_text(path, MAX_BYTES))))
        if empty := [n for n, d in datasets.items() if not (d.files and d.listed[0].path)]:
            raise ValueError(f"{empty[0]!r} lists no file")
    except (ValueError, RecursionError) as error:
        reason = explain(error)[:300] if isinstance(error, ValidationError) else error
        raise UsageError(
            f"{path} is not a fileset: {reason}. One holds such as "
            '{"ttbar": {"files": {"a.root": "Events"}, "metadata": {"xsec_pb": 831.76}}}.'
        ) from None
    return datasets


def is_fileset(path: Path) -> bool:
    """Any other JSON file is a sample's own file."""
    if path.suffix.lower() != ".json":
        return False
    try:
        firsts = [dataset.listed[0].path for dataset in read_fileset(path).values()]
    except UsageError:
        return False
    return all(is_address(first) or formats.find(first) or ".root" in first for first in firsts)
