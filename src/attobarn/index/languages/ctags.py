"""Definitions in every other language, from universal-ctags."""

import json
import re
import subprocess
from collections.abc import Sequence
from itertools import batched
from pathlib import Path

from attobarn.index.languages.base import Scan, Symbol

# Data and markup would fill the index with keys and headings. Option files are not read,
# since a codebase's own .ctags.d could make ctags write anywhere.
COMMAND = (
    "ctags",
    "--quiet",
    "--options=NONE",
    "--languages=-JSON,Yaml,XML,HTML,CSS,SVG,Markdown,ReStructuredText,Tex,BibTeX,Man,Diff,Iniconf",
    "--guess-language-eagerly",
    "--output-format=json",
    "--fields=NFnKlsSi",
    "--extras=-{anonymous}{guest}",
    "--sort=no",
    "-f",
    "-",
)
FILES_PER_RUN = 500
MAX_SECONDS = 300


def scan_files(root: Path, paths: Sequence[str]) -> dict[str, Scan]:
    """Scan those of `paths`, relative to `root`, in which ctags finds a definition."""
    scans: dict[str, Scan] = {}
    for some in batched(paths, FILES_PER_RUN):
        # With "./" in front, no file's name is read as an option.
        names = [f"./{path}" for path in some]
        done = subprocess.run(
            [*COMMAND, *names],
            cwd=root,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            check=True,
            timeout=MAX_SECONDS,
        )
        for row in done.stdout.splitlines():
            tag = json.loads(row.decode(errors="replace"))
            if not {"name", "path", "kind", "line"} <= tag.keys():
                continue  # ctags leaves out a field that is not UTF-8.
            scan = scans.setdefault(tag["path"].removeprefix("./"), Scan(tag["language"]))
            scan.symbols.append(
                Symbol(
                    tag["name"],
                    tag.get("scope", "").replace("::", "."),
                    tag["kind"],
                    tag["line"],
                    tag["name"] + tag.get("signature", ""),
                    bases=tuple(re.findall(r"[^,\s]+", tag.get("inherits") or "")),
                )
            )
    return scans
