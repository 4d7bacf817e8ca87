"""From a rendered note to its PDF. pandoc and typst run in the tools image; see `assets/`."""

import json
import re
import shutil
import tempfile
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from attobarn.errors import AttobarnError
from attobarn.files import tree_hash, write_atomic
from attobarn.sandbox import ROOT, Mount, Sandbox

ASSETS = Path(__file__).with_name("assets")
TIME_LIMIT = 120
MAX_MESSAGE = 6000


class TypesetError(AttobarnError):
    """The note cannot be typeset; the message quotes the text to change."""


def typeset(
    markdown: str,
    *,
    figures: Path,
    bibtex: str,
    notices: Sequence[str],
    label: str,
    date: str,
    closing: str,
    pdf: Path,
    sandbox: Sandbox,
    standings: Mapping[str, Mapping[str, Any]] | None = None,
    cache: Path | None = None,
) -> None:
    """Write the note to `pdf`, or leave that file as it is and raise `TypesetError`.

    `markdown` begins with front matter that holds the title and the abstract. `notices`, `label`
    and `date` are plain text. `closing` is Markdown, set after the references as appendices.
    `standings` gives references, by key, a `state` and a `remark`; any other is unverified.
    The folder `cache` keeps the last PDF, which serves again if nothing has changed.
    """
    with tempfile.TemporaryDirectory(prefix="attobarn-note-") as folder:
        work = Path(folder)
        for asset in ASSETS.glob("*.*"):
            shutil.copyfile(asset, work / asset.name)
        job = {
            "markdown": markdown,
            "bibtex": bibtex,
            "standings": standings or {},
            "closing": closing,
            "notices": list(notices),
            "label": label,
            "date": date,
            "figures": _copy_figures(markdown, figures, work / "figures"),
        }
        (work / "job.json").write_bytes(
            json.dumps(job, ensure_ascii=False).encode(errors="replace")
        )
        kept = cache / f"{tree_hash(work)}.pdf" if cache else None
        if kept and kept.is_file():
            write_atomic(pdf, kept.read_bytes())
            return
        here = f"{ROOT}/work"
        container = replace(sandbox, mounts=[Mount(work, here, writable=True)], workdir=here)
        outcome, output = container.capture("python build.py", timeout=TIME_LIMIT)
        if outcome.timed_out:
            raise TypesetError(
                f"Typesetting took longer than the limit of {TIME_LIMIT} s. Shorten very long "
                "tables, and rasterize figures that hold very many points."
            )
        if outcome.status != 0:
            problems = output.decode(errors="replace").strip()[:MAX_MESSAGE]
            raise TypesetError(f"The note cannot be typeset:\n{problems}")
        made = (work / "note.pdf").read_bytes()
    write_atomic(pdf, made)
    if kept:
        shutil.rmtree(kept.parent, ignore_errors=True)
        write_atomic(kept, made)


def _copy_figures(markdown: str, source: Path, target: Path) -> dict[str, str]:
    """Copy the figures that the note names, as PDF where there is one, and map name to file.

    Typst can read nothing else. Links are left behind, since they could lead anywhere.
    """
    target.mkdir()
    copied = {}
    for name in set(re.findall(r"figures/([\w.+-]+)\.(?:png|pdf)", markdown)):
        for file in (source / f"{name}.pdf", source / f"{name}.png"):
            if len(file.name.encode()) < 256 and not file.is_symlink() and file.is_file():
                shutil.copyfile(file, target / file.name)
                copied[name] = f"figures/{file.name}"
                break
    return copied
