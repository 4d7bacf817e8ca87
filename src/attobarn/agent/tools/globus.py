"""Moving files with Globus Transfer."""

from typing import TYPE_CHECKING, Annotated, Literal

from pydantic import Field

from attobarn.agent.tools.base import Tool, ToolError, tool
from attobarn.agent.tools.waiting import Minutes, wait
from attobarn.hpc.errors import Unsure

if TYPE_CHECKING:
    from attobarn.hpc.globus.transfer import Task, Transfer

PAGE = 200
# Globus retries these until the deadline, though they seldom pass by themselves.
STUCK = ("FILE_NOT_FOUND", "PERMISSION_DENIED", "QUOTA_EXCEEDED", "IS_A_DIRECTORY")

Collection = Annotated[str, Field(description="A collection's UUID.")]


def _client() -> "Transfer":
    from attobarn.hpc.globus.transfer import Transfer  # noqa: PLC0415

    return Transfer()


def _line(task: "Task") -> str:
    counts = f"{task.files_transferred or 0} of {task.files or 0} files copied"
    counts += f", {task.files_skipped or 0} skipped, {task.bytes_transferred or 0} bytes"
    return f"{task.task_id} {task.status} ({task.label}): {counts}. {task.problem}".strip()


def globus_search(words: str) -> str:
    """Find Globus collections by name. Anyone can choose any name, so check the owner."""
    found = _client().collections(words)
    lines = [f"{each.id} {each.display_name} (owner {each.owner_string})" for each in found]
    return "\n".join(lines) or "No collection matches."


def globus_list(
    collection: Collection, path: str = "/~/", offset: Annotated[int, Field(ge=0)] = 0
) -> str:
    """List a folder of a Globus collection, with sizes in bytes."""
    entries = _client().ls(collection, path, offset=offset, limit=PAGE + 1)
    lines = [f"{e.name}/" if e.type == "dir" else f"{e.name} {e.size}" for e in entries[:PAGE]]
    if len(entries) > PAGE:
        lines.append(f"[There is more. Go on with offset={offset + PAGE}.]")
    return "\n".join(lines) or "The folder is empty."


def globus_transfer(
    source: Collection,
    source_path: str,
    destination: Collection,
    destination_path: str,
    recursive: Annotated[bool, Field(description="True for a folder.")] = False,
    sync: Literal["exists", "size", "mtime", "checksum"] = "checksum",
    label: str = "attobarn",
) -> str:
    """Start a Globus transfer. It overwrites the files that differ by the test `sync`; `exists`
    overwrites none. A file's destination_path includes its name."""
    paths = [(source_path, destination_path)]
    try:
        task = _client().submit(
            source, destination, paths, recursive=recursive, sync=sync, label=label
        )
    except Unsure as error:
        raise ToolError(f"{error} It may have started: look with globus_status first.") from None
    return f"Started task {task}."


def globus_status(task_id: str = "", minutes: Minutes = 0) -> str:
    """The state of a Globus transfer, or of the latest ones. With `minutes`, wait for its end."""
    client = _client()
    if not task_id:
        return "\n".join(map(_line, client.tasks())) or "There are no transfers."
    return _line(
        wait(
            lambda: client.task(task_id),
            lambda task: task.status != "ACTIVE" or task.nice_status in STUCK,
            minutes,
        )
    )


def globus_cancel(task_id: str) -> str:
    """Cancel a Globus transfer. Files that have arrived stay."""
    return _client().cancel(task_id)


def globus_tools() -> list[Tool]:
    reading = [tool(each, read_only=True) for each in (globus_search, globus_list, globus_status)]
    return [*reading, tool(globus_transfer), tool(globus_cancel)]
