"""What the file tools changed for each of the user's messages: /diff shows it, /undo reverts it."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from attobarn.agent.tools.base import ToolError
from attobarn.agent.tools.files import Files, diff
from attobarn.errors import UsageError

ONLY_FILE_TOOLS = "This covers write_file and edit_file, and not what a command changed."


@dataclass
class Change:
    before: bytes | None  # None if there was no such file
    after: bytes


class Changes:
    def __init__(self, files: Files) -> None:
        self._files = files
        self._messages: list[dict[str, Change]] = [{}]
        self._unkept: set[str] = set()

    def next_message(self) -> None:
        self._messages.append({})

    def forget(self) -> None:
        self._messages, self._unkept = [{}], set()

    @contextmanager
    def writing(self, path: str, data: bytes) -> Iterator[None]:
        path = self._files.real_path(path)
        try:
            before = self._files.whole(path)
        except ToolError:
            yield
            self._unkept.add(path)
            return
        yield
        if (earlier := self._messages[-1].get(path)) and earlier.after != before:
            # Someone else changed it in between. One undo must not take that away as well.
            self.next_message()
        self._messages[-1].setdefault(path, Change(before, data)).after = data

    def diff(self) -> str:
        """From each file as the agent first found it to the file as it is now."""
        first = {path: c.before for each in reversed(self._messages) for path, c in each.items()}
        now = {path: self._files.whole(path) for path in sorted(first)}
        parts = [diff(path, first[path], data) for path, data in now.items() if data != first[path]]
        return "\n".join([*(parts or ["No file is changed."]), self._limits()])

    def undo(self) -> str:
        """Revert the latest message's changes: all of them, or none."""
        latest, earlier = self._messages[-1], list(filter(None, self._messages[:-1]))
        if not latest and not earlier:
            return f"There is nothing to undo. {self._limits()}"
        if not latest:  # The user may mean what a command did, and there is no redo.
            self._messages = earlier
            return (
                f"There is nothing to undo for the last message. {self._limits()}\n"
                f"Typing /undo again takes back earlier edits, to {', '.join(earlier[-1])}"
            )
        for path, change in latest.items():
            if self._files.whole(path) not in (change.after, change.before):
                raise UsageError(
                    f"{path} has changed since the agent wrote it, so nothing was undone. "
                    "/diff shows what it held before."
                )
        lines = []
        for path, change in latest.items():
            if change.before is None:
                self._files.remove(path)
            else:
                self._files.write(path, change.before)
            lines.append(f"{'Removed' if change.before is None else 'Restored'} {path}")
        self._messages = earlier or [{}]
        return "\n".join([*lines, self._limits()])

    def _limits(self) -> str:
        lost = (
            f"{path} was replaced, but too large or unreadable to keep." for path in self._unkept
        )
        return "\n".join([ONLY_FILE_TOOLS, *sorted(lost)])
