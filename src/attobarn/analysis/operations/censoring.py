"""What git may not have of the phases that saw hidden data, since it could hold their events."""

import json
import re
from collections.abc import Iterator
from functools import cache
from pathlib import Path

from attobarn.analysis.state.folder import Analysis
from attobarn.files import sha256

LEFT_OUT = "(left out of git)"
TOPS = ("", "set_aside/*/")
SOURCE = (".py", ".sh", ".c", ".cc", ".cpp", ".cxx", ".h", ".hpp", ".f", ".f90", ".jl", ".r", ".rs")
SETTINGS = (".json", ".yaml", ".yml", ".toml", ".ini", ".cfg", ".md", ".mplstyle", "")
# A file of settings has no more numbers than this, and source is not mostly made of them.
FEW_NUMBERS = 40
_NUMBER = re.compile(rb"(?<![\w.])\d[\d.]*")
# A failed run's problem ends in what the code printed.
_PRINTED = {
    ".json": re.compile(rb'(ended with status \d+:)\\n(?:[^"\\]+|\\.)*+'),
    ".md": re.compile(rb"(ended with status \d+:)\n.*", re.S),
}


def _found(analysis: Analysis, *patterns: str, hidden: bool = True) -> Iterator[Path]:
    """Files of the phases that saw hidden data, or else of the others."""
    folders = [phase.folder for phase in analysis.phases if (phase.view != "blinded") == hidden]
    for start in (f"{top}{folder}" for top in TOPS for folder in folders):
        for pattern in patterns:
            yield from filter(Path.is_file, analysis.root.glob(f"{start}/{pattern}"))


def _could_be_events(path: Path) -> bool:
    content, suffix = path.read_bytes(), path.suffix.lower()
    if suffix not in (*SOURCE, *SETTINGS) or b"\0" in content:
        return bool(content)
    digits = [match.end() - match.start() for match in _NUMBER.finditer(content[: 2**20])]
    is_dense = 3 * sum(digits) > len(content[: 2**20])
    return len(digits) > FEW_NUMBERS and (is_dense or suffix in SETTINGS)


def withheld_code(analysis: Analysis) -> list[Path]:
    """Files in the code that are neither source nor settings, and came after hidden data did."""

    @cache
    def harmless() -> set[str]:
        older = _found(analysis, "rounds/*/code/**/*", hidden=False)
        return set(map(sha256, [*older, *_found(analysis, "supplied/*/files/**/*")]))

    code = [*_found(analysis, "src/**/*", "rounds/*/code/**/*", "supplied/*/code/**/*")]
    code += filter(Path.is_file, analysis.root.glob("seen/*/code/**/*"))
    kept = (path for path in code if "__pycache__" not in path.parts)
    return sorted(p for p in kept if _could_be_events(p) and sha256(p) not in harmless())


def records(analysis: Analysis) -> dict[Path, bytes]:
    """Those that quote a failed run, each without what that printed."""
    patterns = ("*.json", "computed/*.json", "rounds/*/*.json", "rounds/*/review/*.md")
    paths = [*_found(analysis, *patterns), *analysis.root.glob("history/data_seen-*.json")]
    found = {}
    for path in sorted(paths):
        content, count = _PRINTED[path.suffix].subn(rb"\1 " + LEFT_OUT.encode(), path.read_bytes())
        if count:
            found[path] = content
    return found


def _line(line: bytes) -> bytes:
    try:
        event = json.loads(line)
        if key := {"start": "task", "result": "text"}.get(event["kind"]):
            event |= {key: LEFT_OUT, "images": []}
    except (ValueError, KeyError, TypeError):
        return b""  # A kill has torn it.
    return json.dumps(event, ensure_ascii=False, separators=(",", ":")).encode() + b"\n"


def journals(analysis: Analysis) -> Iterator[tuple[Path, bytes]]:
    """Each with the model's replies, which the note's account and `record` need, and no more."""
    for path in _found(analysis, "rounds/*/journal/*.jsonl"):
        with path.open("rb") as lines:
            yield path, b"".join(map(_line, lines))
