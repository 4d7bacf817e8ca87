"""Instructions from people: a file each, and lines added to ANNOUNCEMENTS.md."""

import time
import uuid
from pathlib import Path

from pydantic import ValidationError

from attobarn.campaign.claims import Record, link_new
from attobarn.campaign.folder import Campaign
from attobarn.campaign.runs import Run, find_runs, live_runs
from attobarn.errors import UsageError
from attobarn.files import save

MAX_CHARACTERS = 2000


class Message(Record):
    """`to` holds the ids of runs. With none, it is for the next run to start."""

    text: str
    by: str
    to: list[str]


def tell(campaign: Campaign, text: str, *, by: str, to: str | None, name: str = "") -> list[str]:
    """Leave an instruction for one run or all live ones, and return their ids."""
    if not 0 < len(text.strip()) <= MAX_CHARACTERS:
        raise UsageError(f"An instruction has 1 to {MAX_CHARACTERS} characters.")
    runs = find_runs(campaign, to) if to else live_runs(campaign)
    if ended := [run.meta.id for run in runs if run.known_dead]:
        raise UsageError(f"{ended[0]} is no longer running.")
    campaign.prepare()
    text = text.strip().encode(errors="replace").decode()
    message = Message(text=text, by=by, to=[run.meta.id for run in runs])
    name = name or f"{time.time():.6f}-{uuid.uuid4().hex[:6]}"
    save(campaign.site / "messages" / f"{name}.json", message)
    return message.to


class Inbox:
    def __init__(self, campaign: Campaign, run: Run) -> None:
        self._campaign, self._run = campaign, run
        self._seen: set[Path] = set()
        self._heard: set[str] = set()  # Each site stores a Slack message under the same name.
        self._announced = set(self._announcements())

    def new(self) -> list[str]:
        lines = [line for line in self._announcements() if line not in self._announced]
        self._announced.update(lines)
        found = [f"ANNOUNCEMENTS.md: {' '.join(lines)[:MAX_CHARACTERS]}"] if lines else []
        paths = self._campaign.shared.glob("sites/*/messages/*.json")
        for path in sorted(paths, key=lambda path: path.name):
            if path not in self._seen and path.name not in self._heard and (message := _read(path)):
                self._seen.add(path)
                if self._run.meta.id in message.to or (not message.to and self._take(path)):
                    self._heard.add(path.name)
                    found.append(f"{message.by}: {message.text}")
        return found

    def _take(self, path: Path) -> bool:
        taken = self._campaign.site / "messages" / f"{path.stem}.taken"
        return link_new(taken, self._run.meta.id.encode(), self._run.folder)

    def _announcements(self) -> list[str]:
        path = self._campaign.shared / "ANNOUNCEMENTS.md"
        text = path.read_text(encoding="utf-8-sig", errors="replace") if path.is_file() else ""
        return [line.strip() for line in text.splitlines() if line.strip()]


def _read(path: Path) -> Message | None:
    try:
        return Message.model_validate_json(path.read_bytes())
    except ValidationError:
        return None  # A transfer has not finished with it.
