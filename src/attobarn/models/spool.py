"""A private folder of requests and their answers, shared by processes on any machines."""

import hashlib
import json
import re
from pathlib import Path
from typing import Literal

from pydantic import BaseModel

from attobarn.errors import UsageError
from attobarn.files import Strict, await_space, write_atomic
from attobarn.models.types import Reply, Request

POLL_SECONDS = 0.2
REQUEST = ".request.json"
ANSWER = ".answer.json"


def _digest(value: object) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()


def _file_safe(text: str) -> str:
    safe = re.sub(r"[^A-Za-z0-9_-]", "_", text).lstrip("-")[:80]
    return safe if safe == text else f"{safe}_{_digest(text)[:8]}"


def _conversation(channel: str, step: str) -> str:
    return f"{_file_safe(channel)}.{_file_safe(step)}"


class Letter(Strict):
    """A request in the spool. `digest` tells it from an earlier one that had the same id."""

    format: Literal[1] = 1
    channel: str
    digest: str
    request: Request

    @classmethod
    def of(cls, request: Request, channel: str) -> "Letter":
        """Without a channel, conversations are told apart by how they begin."""
        return cls(
            channel=channel or _digest(request.messages[:2])[:8],
            digest=_digest([request.messages, request.tools]),
            request=request,
        )

    @property
    def conversation(self) -> str:
        return _conversation(self.channel, self.request.step)

    @property
    def id(self) -> str:
        return f"{self.conversation}.{self.request.turn}"


class Answer(Strict):
    """A reply, or why there is none."""

    format: Literal[1] = 1
    digest: str
    reply: Reply | None = None
    error: str = ""
    overflow: bool = False
    context_tokens: int | None = None


def _write(path: Path, record: BaseModel) -> None:
    write_atomic(path, json.dumps(record.model_dump()), mode=0o600)


def _read[Record: BaseModel](path: Path, kind: type[Record]) -> Record | None:
    try:
        return kind.model_validate(json.loads(path.read_bytes()))
    except FileNotFoundError:
        return None
    except ValueError:
        raise UsageError(f"{path} is damaged, or from another version. Delete it.") from None


class Spool:
    def __init__(self, folder: Path) -> None:
        try:
            folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            if folder.stat().st_mode & 0o077:
                folder.chmod(0o700)
        except OSError as error:
            raise UsageError(
                f"Cannot use {folder} for a relay: {error.strerror}. Name a folder of your own."
            ) from None
        self.folder = folder.resolve()
        self._seen: dict[tuple[int, str], Letter] = {}

    def post(self, letter: Letter) -> None:
        """Ask for an answer, and drop the conversation's earlier turns. Their pictures stay."""
        for path in self.folder.glob(f"{letter.conversation}.*.json"):
            if path.name != letter.id + ANSWER:
                path.unlink(missing_ok=True)
        _write(self.folder / (letter.id + REQUEST), letter)

    def forget(self, channel: str, step: str) -> None:
        """Drop an ended step's last answer, or the step would get it again if it were redone."""
        for path in self.folder.glob(f"{_conversation(channel, step)}.*"):
            path.unlink(missing_ok=True)

    def collect(self, letter: Letter) -> Answer | None:
        """The answer, if it has come. A reply stays on disk, for a step that dies holding it."""
        path = self.folder / (letter.id + ANSWER)
        answer = _read(path, Answer)
        if answer is None:
            return None
        if answer.digest != letter.digest:
            path.unlink(missing_ok=True)
            return None
        (self.folder / (letter.id + REQUEST)).unlink(missing_ok=True)
        if answer.reply is None:
            path.unlink(missing_ok=True)
        return answer

    def waiting(self) -> list[Letter]:
        """The unanswered requests, oldest first."""
        seen = {}
        for path in self.folder.glob("*" + REQUEST):
            if path.with_name(path.name.removesuffix(REQUEST) + ANSWER).exists():
                continue
            try:
                key = (path.stat().st_mtime_ns, path.name)
            except FileNotFoundError:
                continue
            if letter := self._seen.get(key) or _read(path, Letter):
                seen[key] = letter
        self._seen = seen
        return [seen[key] for key in sorted(seen)]

    def find(self, request_id: str) -> Letter:
        waiting = {letter.id: letter for letter in self.waiting()}
        if request_id not in waiting:
            others = f"Waiting: {', '.join(list(waiting)[:10])}" if waiting else "Nor is any other"
            raise UsageError(f"Request {request_id} is not waiting in {self.folder}. {others}.")
        return waiting[request_id]

    def answer(self, letter: Letter, answer: Answer) -> None:
        await_space(lambda: _write(self.folder / (letter.id + ANSWER), answer))
