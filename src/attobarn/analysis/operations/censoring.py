"""What git may not have of the phases that saw hidden data, since it could hold their events."""

import json
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import cache
from itertools import product
from pathlib import Path
from typing import Any

from attobarn.agent.journal import restore
from attobarn.agent.state import Turn
from attobarn.analysis.state import history
from attobarn.analysis.state.folder import Analysis
from attobarn.analysis.state.phases import Phase
from attobarn.analysis.state.records import Verdict
from attobarn.errors import UsageError
from attobarn.files import load, sha256

LEFT_OUT = "(left out of git)"
WORDLESS = {"role": "assistant", "content": LEFT_OUT}
TOPS = ("", "set_aside/*/")
SOURCE = (".py", ".sh", ".c", ".cc", ".cpp", ".cxx", ".h", ".hpp", ".f", ".f90", ".jl", ".r", ".rs")
SETTINGS = (".json", ".yaml", ".yml", ".toml", ".ini", ".cfg", ".md", ".mplstyle", "")
# A file of settings has no more numbers than this, and source is not mostly made of them.
FEW_NUMBERS = 40
_NUMBER = re.compile(rb"(?<![\w.])\d[\d.]*")
# Records quote what was printed by a run that failed, and the evidence for a finding.
_PRINTED = {
    ".json": re.compile(
        rb'(ended with status \d+:(?=\\n)|"(?:output|evidence|command)": ?"(?!"))(?:[^"\\]+|\\.)++'
    ),
    ".md": re.compile(
        rb"(?m)(ended with status \d+:(?=\n)|^    \$ |^Evidence: )"
        rb"(?:(?<=Evidence: )[\s\S]*?(?=\n\n(?:Remedy|Change): )|\n[\s\S]*|.*(?:\n+    .*)*)"
    ),
}


def exposed(analysis: Analysis) -> list[Phase]:
    """The phases that see hidden data or outputs made of them, or were sent findings on those."""
    origins = {ticket.origin for ticket in history.tickets(analysis) if ticket.seen}
    return [phase for phase in analysis.phases if phase.view != "blinded" or phase.id in origins]


def _found(analysis: Analysis, phases: Iterable[Phase], *patterns: str) -> Iterator[Path]:
    for phase, top, pattern in product(phases, TOPS, patterns):
        yield from filter(Path.is_file, analysis.root.glob(f"{top}{phase.folder}/{pattern}"))


def _unquoted(content: bytes, suffix: str) -> bytes:
    return _PRINTED[suffix].sub(rb"\1" + LEFT_OUT.encode(), content)


def _could_be_events(path: Path) -> bool:
    content, suffix = path.read_bytes(), path.suffix.lower()
    if suffix not in (*SOURCE, *SETTINGS) or b"\0" in content:
        return bool(content)
    digits = [match.end() - match.start() for match in _NUMBER.finditer(content[: 2**20])]
    is_dense = 3 * sum(digits) > len(content[: 2**20])
    return len(digits) > FEW_NUMBERS and (is_dense or suffix in SETTINGS)


def withheld(analysis: Analysis, code: Iterable[Path]) -> list[Path]:
    """Those of these files that are neither source nor settings, and that an agent made of hidden
    data. What a person supplied is none of them, and nor is a file with which a round has passed.
    """

    @cache
    def needed() -> set[str]:
        blind = [phase for phase in analysis.phases if phase.view == "blinded"]
        files = [*_found(analysis, blind, "rounds/*/code/**/*")]
        files += _found(analysis, analysis.phases, "supplied/*/**/*")
        for path in _found(analysis, analysis.phases, "rounds/*/verdict.json"):
            if load(path, Verdict).decision == "PASS":
                files += filter(Path.is_file, path.with_name("code").rglob("*"))
        return set(map(sha256, files))

    kept = (path for path in code if path.is_file() and "__pycache__" not in path.parts)
    return sorted(p for p in kept if _could_be_events(p) and sha256(p) not in needed())


def withheld_code(analysis: Analysis) -> list[Path]:
    later = [phase for phase in analysis.phases if phase.sees_hidden_data]
    code = [*_found(analysis, later, "src/**/*", "rounds/*/code/**/*")]
    return withheld(analysis, [*code, *analysis.root.glob("seen/*/code/**/*")])


def records(analysis: Analysis) -> dict[Path, bytes]:
    """Those that quote what was printed, each without that."""
    patterns = ("*.json", "computed/*.json", "rounds/*/*.json", "rounds/*/review/*", "review/*")
    paths = [*_found(analysis, exposed(analysis), *patterns)]
    for pattern in ("history/data_seen-*.json", "history/regressed-*.json", "regressions/*.json"):
        paths += analysis.root.glob(pattern)
    contents = ((path, path.read_bytes()) for path in sorted(paths) if path.suffix in _PRINTED)
    return {path: new for path, old in contents if (new := _unquoted(old, path.suffix)) != old}


def _wordless(turn: Turn | None) -> dict[str, Any]:
    """A reply with the names of its calls, which the results that follow must match."""
    calls = [
        {"id": call.id, "type": "function", "function": {"name": call.name, "arguments": "{}"}}
        for call in (turn.calls if turn else ())
    ]
    return WORDLESS | {"tool_calls": calls}


def _lines(path: Path) -> Iterator[bytes]:
    turns = iter(restore(path).turns)
    with path.open("rb") as lines:
        for event in (json.loads(line) for line in lines if line.endswith(b"\n")):
            if "reply" in event:
                turn = next(turns, None) if event["kind"] == "reply" else None
                event["reply"]["message"] = _wordless(turn)
            elif key := {"start": "task", "result": "text"}.get(event["kind"]):
                event |= {key: LEFT_OUT, "images": []}
            yield _unquoted(json.dumps(event, separators=(",", ":")).encode(), ".json") + b"\n"


def journals(analysis: Analysis) -> Iterator[tuple[Path, bytes]]:
    """Each with who replied and at what cost, which the note's account needs, and no more."""
    for path in _found(analysis, exposed(analysis), "rounds/*/journal/*.jsonl"):
        with suppress(UsageError):  # Git does without one that is damaged.
            yield path, b"".join(_lines(path))
