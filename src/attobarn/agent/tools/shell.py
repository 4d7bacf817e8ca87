"""The shell and file tools. All go through the sandbox, and need only bash and coreutils there."""

import uuid
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

from pydantic import Field

from attobarn.agent.output import read_shortened
from attobarn.agent.tools.base import Tool, ToolError, ToolResult, tool
from attobarn.agent.tools.files import MAX_EDIT_BYTES, Files, diff, edited
from attobarn.errors import UsageError
from attobarn.files import sha256
from attobarn.models.images import MAX_FILE_BYTES, check_image
from attobarn.sandbox import ROOT
from attobarn.sandbox.runner import Runner

SPILL_TARGET = f"{ROOT}/output"
MAX_VIEWED = 12

FilePath = Annotated[str, Field(description="Absolute, or relative to the working folder.")]

type Writing = Callable[[str, bytes], AbstractContextManager[None]]


def sandbox_tools(
    sandbox: Runner,
    *,
    spill: Path,
    output_limit: int = 20000,
    timeout: float = 600,
    edit: bool = True,
    images: bool = True,
    spill_target: str = SPILL_TARGET,
    watch: Callable[[bytes], None] | None = None,
    files: Files | None = None,
    writing: Writing = lambda path, data: nullcontext(),
) -> list[Tool]:
    """bash and read_file; view_image if `images`; write_file and edit_file if `edit`.

    Output of more than `output_limit` characters is kept in the host folder `spill`, which the
    caller mounts read-only at `spill_target`. `watch` is shown bash's output as it comes,
    and `writing` is entered around each write.
    """
    spill.mkdir(parents=True, exist_ok=True)
    files = files or Files(sandbox)
    shell = _Shell(sandbox, spill, output_limit, timeout, spill_target, watch, files, writing)
    tools = [
        tool(shell.bash, preview=lambda command: command),
        tool(shell.read_file, read_only=True),
    ]
    if images:
        tools.append(tool(shell.view_image, read_only=True))
    if edit:
        tools += [
            tool(shell.write_file, preview=shell.show_write),
            tool(shell.edit_file, preview=shell.show_edit),
        ]
    return tools


@dataclass(frozen=True)
class _Shell:
    sandbox: Runner
    spill: Path
    limit: int
    timeout: float
    spill_target: str
    watch: Callable[[bytes], None] | None
    files: Files
    writing: Writing

    def bash(self, command: str) -> str:
        """Run a command in a new bash shell in the working folder; get its output and exit status.
        Only that folder lasts between calls: /tmp, variables, `cd` and background jobs do not."""
        if "\0" in command:
            raise ToolError("A command cannot hold a NUL character.")
        output = self.spill / f".{uuid.uuid4().hex}.partial"
        try:
            outcome = self.sandbox.run(
                command, output=output, timeout=self.timeout, watch=self.watch
            )
            text, cut = read_shortened(output, self.limit)
            lines = [text.replace("\0", "\ufffd").removesuffix("\n")] if text else []
            if cut:
                # Named by content, so that the same output gives the same result.
                kept = output.replace(self.spill / f"{sha256(output)[:12]}.txt")
                lines.append(f"[The output is kept in {self.spill_target}/{kept.name}]")
        finally:
            output.unlink(missing_ok=True)
        if outcome.timed_out:
            lines.append(f"[Timed out: killed after {self.timeout:g} s. Do less in one command.]")
        else:
            lines.append(f"[exit status {outcome.status}]")
        return "\n".join(lines)

    def read_file(
        self,
        path: FilePath,
        offset: Annotated[int, Field(ge=0, description="Bytes to skip (not lines).")] = 0,
    ) -> str:
        """Read a text file. A long one comes in parts, each ending with the next one's offset."""
        size, data = self.files.read(path, min(offset, 2**40), 4 * self.limit)
        if offset > size:
            raise ToolError(f"The offset is past the end of {path}, which has {size} bytes.")
        if b"\0" in data:
            raise ToolError(f"{path} is a binary file ({size} bytes). Inspect it with bash.")
        part = data.decode(errors="surrogateescape")[: self.limit].encode(errors="surrogateescape")
        text, end = part.decode(errors="replace"), offset + len(part)
        if end < size:
            return f"{text}\n[Read up to byte {end} of {size}. Go on with offset={end}.]"
        return text or "[End of the file.]"

    def view_image(
        self,
        path: FilePath,
        more: Annotated[
            Sequence[str], Field(max_length=MAX_VIEWED - 1, description="Further paths.")
        ] = (),
    ) -> ToolResult:
        """Look at PNG or JPEG images: one, or several in one call."""
        results = []
        for each in dict.fromkeys([path, *more]):
            try:
                results.append(self._image(each))
            except ToolError as error:
                if not more:
                    raise
                results.append(ToolResult(f"Error: {error}"))
        images = [image for result in results for image in result.images]
        return ToolResult("\n".join(result.text for result in results), images=images)

    def _image(self, path: str) -> ToolResult:
        _, data = self.files.read(path, 0, MAX_FILE_BYTES + 1)
        try:
            width, height = check_image(data)
        except UsageError as error:
            raise ToolError(f"{path}: {error}") from None
        return ToolResult(f"{path}, {width} x {height} pixels", images=[data])

    def write_file(self, path: FilePath, content: str) -> str:
        """Create or replace a text file, making its folders if needed."""
        data = content.encode()
        self._write(path, data)
        return f"Wrote {len(data)} bytes to {path}."

    def edit_file(self, path: FilePath, old: str, new: str) -> str:
        """Replace the text `old`, which must occur exactly once in the file, with `new`."""
        if not old:
            raise ToolError("`old` is empty. Give the text to replace, or use write_file.")
        size, data = self.files.read(path, 0, MAX_EDIT_BYTES)
        if size > MAX_EDIT_BYTES:
            raise ToolError(f"{path} is over the limit of {MAX_EDIT_BYTES} bytes. Use bash.")
        data, line = edited(path, data, old, new)
        self._write(path, data)
        return f"Edited {path} at line {line}."

    def show_write(self, path: str, content: str) -> str:
        name = self.files.locate(path)
        try:
            return diff(name, self.files.whole(path), content.encode())
        except ToolError as error:
            return diff(f"{name} (all that it holds is lost. {error})", b"", content.encode())

    def show_edit(self, path: str, old: str, new: str) -> str:
        """A call that will fail is shown too: its error tells of a file that may be private."""
        name = self.files.locate(path)
        try:
            before = self.files.whole(path) or b""
            return diff(name, before, edited(path, before, old, new)[0])
        except ToolError:
            return diff(name, f"{old}\n".encode(), f"{new}\n".encode())

    def _write(self, path: str, data: bytes) -> None:
        with self.writing(path, data):
            self.files.write(path, data)
