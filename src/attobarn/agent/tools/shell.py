"""The shell and file tools. All go through the sandbox, and need only bash and coreutils there."""

import re
import shlex
import uuid
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

from pydantic import Field

from attobarn.agent.output import read_shortened, shorten
from attobarn.agent.tools.base import Tool, ToolError, ToolResult, tool
from attobarn.errors import UsageError
from attobarn.files import sha256
from attobarn.models.images import MAX_FILE_BYTES, check_image
from attobarn.sandbox import ROOT
from attobarn.sandbox.runner import Runner

SPILL_TARGET = f"{ROOT}/output"
MAX_EDIT_BYTES = 4 * 2**20
MAX_VIEWED = 12

FilePath = Annotated[str, Field(description="Absolute, or relative to the working folder.")]

_READ = """
[ -e "$file" ] || {{ echo "no such file"; exit 1; }}
[ -f "$file" ] || {{ echo "not a regular file; list a folder with bash"; exit 1; }}
[ -r "$file" ] || {{ echo "permission denied"; exit 1; }}
stat -L -c %s -- "$file" &&
dd if="$file" bs=64K iflag=skip_bytes,count_bytes skip={offset} count={count} status=none
"""

# The file is replaced only by a whole copy, so a crash or a full disk leaves the old one.
_WRITE = """
file=$(realpath -m -- "$file") || exit
[ ! -e "$file" ] || [ -f "$file" ] || {{ echo "not a regular file"; exit 1; }}
[ ! -e "$file" ] || [ -w "$file" ] || {{ echo "the file is read-only"; exit 1; }}
partial="${{file%/*}}/.attobarn-partial"
trap 'rm -f -- "$partial" 2>/dev/null' EXIT
mkdir -p -- "${{file%/*}}/" && cat > "$partial" || exit
[ "$(stat -c %s -- "$partial")" = {size} ] || {{ echo "the write was cut short"; exit 1; }}
[ ! -e "$file" ] || chmod --reference="$file" -- "$partial"
mv -f -- "$partial" "$file"
"""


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
) -> list[Tool]:
    """bash and read_file; view_image if `images`; write_file and edit_file if `edit`.

    Output of more than `output_limit` characters is kept in the host folder `spill`, which the
    caller mounts read-only at `spill_target`. `watch` is shown bash's output as it comes.
    """
    spill.mkdir(parents=True, exist_ok=True)
    shell = _Shell(sandbox, spill, output_limit, timeout, spill_target, watch)
    tools = [
        tool(shell.bash, preview=lambda command: command),
        tool(shell.read_file, read_only=True),
    ]
    if images:
        tools.append(tool(shell.view_image, read_only=True))
    if edit:
        tools += [tool(shell.write_file, preview=_new_file), tool(shell.edit_file, preview=_change)]
    return tools


def _marked(mark: str, text: str) -> str:
    return mark + text.replace("\n", f"\n{mark}")


def _new_file(path: str, content: str) -> str:
    return f"{path}\n{_marked('+ ', content)}"


def _change(path: str, old: str, new: str) -> str:
    return f"{path}\n{_marked('- ', old)}\n{_marked('+ ', new)}"


@dataclass(frozen=True)
class _Shell:
    sandbox: Runner
    spill: Path
    limit: int
    timeout: float
    spill_target: str
    watch: Callable[[bytes], None] | None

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
        size, data = self._read(path, min(offset, 2**40), 4 * self.limit)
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
        _, data = self._read(path, 0, MAX_FILE_BYTES + 1)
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
        size, data = self._read(path, 0, MAX_EDIT_BYTES)
        if size > MAX_EDIT_BYTES:
            raise ToolError(f"{path} is over the limit of {MAX_EDIT_BYTES} bytes. Use bash.")
        # The look-ahead counts overlapping matches too.
        count = sum(1 for _ in re.finditer(b"(?=%s)" % re.escape(old.encode()), data))
        if count != 1:
            cure = "Include more of the text around it" if count else "Copy it exactly, spaces too"
            raise ToolError(
                f"Found {count} matches of `old` in {path}, but need exactly 1. {cure}. "
                "Nothing was changed."
            )
        before, _, after = data.partition(old.encode())
        self._write(path, before + new.encode() + after)
        line = before.count(b"\n") + 1
        return f"Edited {path} at line {line}."

    def _read(self, path: str, offset: int, count: int) -> tuple[int, bytes]:
        """The file's size, and up to `count` of its bytes."""
        output = self._on_file("read", path, _READ.format(offset=offset, count=count))
        size, _, data = output.partition(b"\n")
        if not size.isdigit():
            raise ToolError(f"Cannot read {path}: {_complaint(output)}")
        return int(size), data

    def _write(self, path: str, data: bytes) -> None:
        if path.endswith("/"):
            raise ToolError(f"Cannot write {path}: that names a folder.")
        self._on_file("write", path, _WRITE.format(size=len(data)), data)

    def _on_file(self, verb: str, path: str, script: str, stdin: bytes = b"") -> bytes:
        if not 0 < len(path) < 4096 or "\0" in path or "\n" in path:
            raise ToolError("A path is one line of 1 to 4095 characters, with no NUL.")
        outcome, output = self.sandbox.capture(f"file={shlex.quote(path)}{script}", stdin=stdin)
        if outcome.timed_out or outcome.status:
            reason = "timed out" if outcome.timed_out else _complaint(output)
            raise ToolError(f"Cannot {verb} {path}: {reason}")
        return output


def _complaint(output: bytes) -> str:
    return shorten(output.decode(errors="replace").strip(), 1000)
