"""Pictures and PDFs among simulated and auxiliary files. Any may be a plot of the observed data."""

import re
from collections.abc import Mapping
from contextlib import suppress
from itertools import islice
from pathlib import Path

from attobarn.analysis.data import formats, listing
from attobarn.analysis.data.addresses import is_address
from attobarn.analysis.data.samples import Sample
from attobarn.files import few

_NAME = re.compile(r"(?i)\.(png|jpe?g|gif|webp|bmp|tiff?|svgz?|e?ps|pdf|pptx?|odp)(\.gz)?$")
_MARKS = (b"\x89PNG", b"\xff\xd8\xff", b"GIF87a", b"GIF89a", b"%PDF-", b"%!PS")
# A notebook or a web page keeps its plots within its text.
_PAGE = re.compile(r"(?i)\.(ipynb|html?)$")
_EMBEDDED = re.compile(rb'("|data:)image/(png|jpeg|svg)|<svg')
PAGE_BYTES = 2**26


def is_picture(name: str, path: Path) -> bool:
    """By its name, or by its first bytes."""
    if _NAME.search(name):
        return True
    if not formats.find(name):
        with suppress(OSError), path.open("rb") as stream:  # Whoever reads it says what is wrong.
            if _PAGE.search(name):  # One that is too long to be read is taken for one.
                return bool(_EMBEDDED.search(stream.read(PAGE_BYTES)) or stream.read(1))
            return stream.read(8).startswith(_MARKS)
    return False


def swept_in(
    name: str, samples: Mapping[str, Sample], files: Mapping[str, Path], base: Path
) -> list[str]:
    """The sample's pictures that only a folder, a glob or a list names. No agent gets them."""
    sample = samples[name]
    if sample.kind == "data" or not any(map(sample.exposes, samples.values())):
        return []
    found = [f for f, path in files.items() if not sample.trusts(f) and is_picture(f, path)]
    named = [
        entry
        for entry in (sample.files if found else ())
        if (is_address(entry) or (base / Path(entry).expanduser()).is_file())
        and not listing.file_list(entry, base)
    ]
    own = sample.model_copy(update={"files": named}).resolve(base).values() if named else ()
    return [file for file in found if files[file] not in own]


def in_software(folder: Path) -> tuple[str, ...]:
    """The pictures of a folder, by their names. Agents find them empty."""
    entries = islice(listing.entries_below(folder), listing.MOST_ENTRIES)
    found = (e for e in entries if _NAME.search(e.name) or e.name.endswith(".ipynb"))
    paths = (Path(entry.path) for entry in found if entry.is_file(follow_symlinks=False))
    return tuple(str(path.relative_to(folder)) for path in paths if is_picture(path.name, path))


def warning(name: str, files: list[str]) -> str:
    return (
        f"Sample {name}: agents do not get {few(files)}, since a picture or a PDF may show the "
        "observed data. Give a paper under `papers:`, and any other that shows no hidden event "
        "under `trust_files:` or with --trust-file."
    )
