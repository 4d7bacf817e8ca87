"""Recorded replies: a folder with recording.json and one <step>.jsonl for each step."""

import json
from pathlib import Path
from typing import Any, Literal

from pydantic import ValidationError

from attobarn.errors import UsageError
from attobarn.files import Strict, load, read_text, save, write_atomic
from attobarn.models.types import ModelError, Reply, Request, Usage


class Recording(Strict):
    """Who wrote the replies, when, and for which data ("sample/file" -> SHA-256).

    `tenth` is the key of the partial view that they speak of.
    """

    format: Literal[1] = 1
    written_by: str
    date: str
    data: dict[str, str] = {}
    tenth: int = 0


def read_recording(folder: Path) -> Recording:
    path = folder / "recording.json"
    if not path.is_file():
        raise UsageError(f"{folder} is not a recording: it has no recording.json.")
    return load(path, Recording)


def write_recording(
    folder: Path, recording: Recording, steps: dict[str, list[dict[str, Any]]]
) -> None:
    """Store each step's assistant messages, in place of any recording already in the folder."""
    if (folder / "recording.json").is_file():
        for path in folder.glob("*.jsonl"):
            if path.stem not in steps:
                path.unlink()
    for step, messages in steps.items():
        write_atomic(folder / f"{step}.jsonl", "".join(json.dumps(m) + "\n" for m in messages))
    save(folder / "recording.json", recording)


class ReplayModel:
    """Answers turn N of a step with line N of that step's file, whatever the request holds."""

    takes_images = True
    context_tokens: int | None = None

    def __init__(self, folder: Path) -> None:
        read_recording(folder)
        self.folder = folder
        self.name = f"replay:{folder}"

    def replies(self, step: str) -> list[str]:
        path = self.folder / f"{step}.jsonl"
        text = read_text(path) if path.is_file() else ""
        return [line for line in text.split("\n") if line.strip()]

    def complete(self, request: Request) -> Reply:
        path, lines = self.folder / f"{request.step}.jsonl", self.replies(request.step)
        if request.turn >= len(lines):
            raise ModelError(
                f"The recording in {self.folder} has no reply {request.turn + 1} for step "
                f"{request.step}: this run has taken another course than the recorded one. "
                "Resume with --model PROVIDER:MODEL to go on with a live model."
            )
        try:
            return Reply(
                message=json.loads(lines[request.turn]), usage=Usage(cost=0), model="replay"
            )
        except (json.JSONDecodeError, ValidationError):
            raise ModelError(f"{path}: reply {request.turn + 1} is not a JSON object.") from None
