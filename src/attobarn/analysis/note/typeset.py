"""From a rendered note to its PDF. pandoc and typst run in the tools image; see `assets/`."""

import hashlib
import json
import re
import shutil
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

from attobarn.errors import AttobarnError
from attobarn.files import tree_hash, write_atomic
from attobarn.sandbox import ROOT, Mount, Sandbox

ASSETS = Path(__file__).with_name("assets")
TIME_LIMIT = 120
MAX_MESSAGE = 6000
# All that a note says beside its own text, and so all that a signature covers.
SAID = ("bibtex", "standings", "notices", "label", "date", "closing", "byline")
MODELS = (
    "Language-model agents wrote and reviewed this analysis, under the program attobarn, as the "
    "last appendix tells."
)


class TypesetError(AttobarnError):
    """The note cannot be typeset; the message quotes the text to change."""


def digest_of(markdown: str, setting: Mapping[str, Any]) -> str:
    """The SHA-256 of all that a note says."""
    said = [markdown, *(setting[key] for key in SAID)]
    return hashlib.sha256(json.dumps(said, sort_keys=True).encode()).hexdigest()


def marks(markdown: str, setting: Mapping[str, Any]) -> dict[str, str]:
    """What each page of a note says of its state, and what the first one does.

    A signature of anything but this very note counts for nothing.
    """
    signature = setting.get("signature")
    if not signature or signature["digest"] != digest_of(markdown, setting):
        return {"mark": "DRAFT", "status": MODELS, "signed": ""}
    return {
        "mark": "",
        "status": f"{MODELS} The signed content has the SHA-256 {signature['digest']:.16}.",
        "signed": "{person} signed this version on {date}.".format(**signature),
    }


@contextmanager
def workshop(job: Mapping[str, Any]) -> Iterator[Path]:
    """A temporary folder that holds the assets and job.json."""
    with tempfile.TemporaryDirectory(prefix="attobarn-note-") as folder:
        work = Path(folder)
        for asset in ASSETS.glob("*.*"):
            shutil.copyfile(asset, work / asset.name)
        text = json.dumps(job, ensure_ascii=False)
        (work / "job.json").write_bytes(text.encode(errors="replace"))
        yield work


def run_in(work: Path, sandbox: Sandbox, command: str = "python build.py") -> bytes:
    """What the command prints, or `TypesetError`."""
    here = f"{ROOT}/work"
    container = replace(sandbox, mounts=[Mount(work, here, writable=True)], workdir=here)
    outcome, output = container.capture(command, timeout=TIME_LIMIT)
    if outcome.timed_out:
        raise TypesetError(
            f"Typesetting took longer than the limit of {TIME_LIMIT} s. Shorten very long "
            "tables, and rasterize figures that hold very many points."
        )
    if outcome.status != 0:
        problems = output.decode(errors="replace").strip()[:MAX_MESSAGE]
        raise TypesetError(f"The note cannot be typeset:\n{problems}")
    return output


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
    byline: Mapping[str, Any] | None = None,
    signature: Mapping[str, str] | None = None,
    contents: bool = True,
    quoted: str = "",
    cache: Path | None = None,
) -> None:
    """Write the note to `pdf`, or leave that file as it is and raise `TypesetError`.

    `markdown` begins with front matter that holds the title and the abstract. `notices`, `label`
    and `date` are plain text. `closing` is Markdown, set after the references as appendices.
    `standings` gives references, by key, a `state` and a `remark`; any other is unverified.
    A document with a `byline`, even an empty one, is a draft unless its `signature` holds.
    A short one has no table of `contents`. `quoted` are other people's words in `markdown`, whose
    characters are named and not refused if no font has them.
    The folder `cache` keeps the last PDF, which serves again if nothing has changed.
    """
    found = figures_in(markdown, figures)
    job = {
        "target": "typst",
        "markdown": markdown,
        "bibtex": bibtex,
        "standings": standings or {},
        "closing": closing,
        "notices": list(notices),
        "label": label,
        "date": date,
        "byline": byline or {},
        "signature": signature,
        "contents": contents,
        "quoted": quoted,
        "figures": {name: f"figures/{file.name}" for name, file in found.items()},
    }
    job |= {"mark": "", "status": "", "signed": ""} if byline is None else marks(markdown, job)
    with workshop(job) as work:
        (work / "figures").mkdir()
        for file in found.values():
            shutil.copyfile(file, work / "figures" / file.name)
        kept = cache / f"{tree_hash(work)}.pdf" if cache else None
        if kept and kept.is_file():
            write_atomic(pdf, kept.read_bytes())
            return
        run_in(work, sandbox)
        made = (work / "note.pdf").read_bytes()
    write_atomic(pdf, made)
    if kept:
        shutil.rmtree(kept.parent, ignore_errors=True)
        write_atomic(kept, made)


def figures_in(markdown: str, source: Path) -> dict[str, Path]:
    """The file of each figure that the note names: its PDF, where there is one.

    Links are left out, since they could lead anywhere.
    """
    found = {}
    for name in sorted(set(re.findall(r"figures/([\w.+-]+)\.(?:png|pdf)", markdown))):
        for file in (source / f"{name}.pdf", source / f"{name}.png"):
            if len(file.name.encode()) < 256 and not file.is_symlink() and file.is_file():
                found[name] = file
                break
    return found
