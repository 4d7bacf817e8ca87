"""Globus Transfer: finding collections, listing folders, and copying between collections."""

import uuid
from collections.abc import Sequence
from datetime import UTC, datetime, timedelta
from itertools import islice
from typing import Any, Literal

import globus_sdk
from pydantic import BaseModel

from attobarn.errors import UsageError
from attobarn.hpc.errors import UnderWay
from attobarn.hpc.globus.auth import authorizer, explained, set_retries

SyncLevel = Literal["exists", "size", "mtime", "checksum"]
MAX_LABEL = 128


class Collection(BaseModel):
    id: str
    display_name: str | None = None
    owner_string: str | None = None


class Entry(BaseModel):
    name: str
    type: str
    size: int | None = None


class Task(BaseModel):
    """INACTIVE means that credentials expired and a person must act. FAILED includes cancelled."""

    task_id: str
    status: str
    label: str | None = None
    nice_status: str | None = None
    files: int | None = None
    files_transferred: int | None = None
    files_skipped: int | None = None
    bytes_transferred: int | None = None
    fatal_error: dict[str, Any] | None = None

    @property
    def ended(self) -> bool:
        return self.status in ("SUCCEEDED", "FAILED")

    @property
    def problem(self) -> str:
        """What went wrong or holds the task up; empty if nothing does."""
        if self.fatal_error:
            return f"{self.fatal_error.get('code')}: {self.fatal_error.get('description')}"
        if self.status == "INACTIVE":
            return "A collection's credentials expired. Renew them at app.globus.org/activity."
        return "" if self.nice_status in (None, "OK", "Queued") else str(self.nice_status)


def checked_id(text: str, what: str) -> str:
    try:
        return str(uuid.UUID(text.strip()))
    except ValueError:
        raise UsageError(f"A Globus {what} is named by its UUID, not by {text!r}.") from None


class Transfer:
    """Every call is safe to repeat, so the SDK retries each up to `retries` times."""

    def __init__(self, retries: int = 5) -> None:
        self._client = globus_sdk.TransferClient(authorizer=authorizer("transfer"))
        set_retries(self._client, retries)

    def collections(self, words: str, limit: int = 25) -> list[Collection]:
        with explained("Transfer"):
            found = self._client.paginated.endpoint_search(words).items()
            return [Collection.model_validate(item) for item in islice(found, limit)]

    def ls(self, collection: str, path: str, *, offset: int = 0, limit: int = 1000) -> list[Entry]:
        with explained("Transfer"):
            listing = self._client.operation_ls(
                checked_id(collection, "collection"), path, offset=offset, limit=limit
            )
            return [Entry.model_validate(item) for item in listing]

    def has_folder(self, collection: str, path: str) -> bool:
        """A collection that does not exist is an error, though it too gives a 404."""
        with explained("Transfer"):
            try:
                self._client.operation_ls(checked_id(collection, "collection"), path, limit=1)
            except globus_sdk.TransferAPIError as error:
                if error.code != "ClientError.NotFound":
                    raise
                return False
        return True

    def submit(
        self,
        source: str,
        destination: str,
        paths: Sequence[tuple[str, str]],
        *,
        recursive: bool = False,
        sync: SyncLevel | None = None,
        label: str = "attobarn",
        exclude: Sequence[str] = (),
        hours: float = 24,
        notify: bool = True,
    ) -> str:
        """Copy each (from, to) with checksums verified, and return the task's id.

        Globus retries a missing file or a dead collection until `hours` have passed.
        """
        ends = checked_id(source, "collection"), checked_id(destination, "collection")
        with explained("Transfer"):
            # However often a transfer is sent with this id, it runs once.
            submission_id = self._client.get_submission_id()["value"]
        data = globus_sdk.TransferData(
            *ends,
            label=" ".join(label.split())[:MAX_LABEL] or "attobarn",
            submission_id=submission_id,
            sync_level=sync or globus_sdk.MISSING,
            verify_checksum=True,
            preserve_timestamp=True,
            deadline=(datetime.now(UTC) + timedelta(hours=hours)).isoformat(timespec="seconds"),
            notify_on_succeeded=notify,
            notify_on_failed=notify,
        )
        for origin, target in paths:
            data.add_item(origin, target, recursive=recursive)
        for pattern in exclude:
            data.add_filter_rule(pattern, method="exclude")
        with explained("Transfer", submission=True):
            try:
                return str(self._client.submit_transfer(data)["task_id"])
            except globus_sdk.TransferAPIError as error:
                if error.http_status == 409 and "identical paths" in str(error.message):
                    raise UnderWay(f"Globus Transfer answered 409: {error.message}.") from None
                raise

    def task(self, task_id: str) -> Task:
        with explained("Transfer"):
            return Task.model_validate(self._client.get_task(checked_id(task_id, "task")).data)

    def tasks(self, limit: int = 20) -> list[Task]:
        """The newest tasks; Globus lists at most 1,000."""
        with explained("Transfer"):
            found = self._client.paginated.task_list(orderby="request_time DESC").items()
            return [Task.model_validate(item) for item in islice(found, limit)]

    def under_way(self, label: str) -> str | None:
        """The id of a recent task with this label that has not ended."""
        return next((t.task_id for t in self.tasks(100) if t.label == label and not t.ended), None)

    def cancel(self, task_id: str) -> str:
        """Globus' own words on what happened."""
        with explained("Transfer"):
            return str(self._client.cancel_task(checked_id(task_id, "task"))["message"])
