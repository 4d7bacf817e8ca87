"""Reading, changing and comparing files through a sandbox, with only bash and coreutils there."""

import difflib
import os
import re
import shlex
from collections.abc import Callable
from dataclasses import dataclass

from attobarn.agent.output import shorten
from attobarn.agent.tools.base import ToolError
from attobarn.sandbox.runner import Runner

MAX_EDIT_BYTES = 4 * 2**20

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


@dataclass(frozen=True)
class Files:
    sandbox: Runner
    locate: Callable[[str], str] = str  # from a path as the model gave it to the one that is used

    def read(self, path: str, offset: int, count: int) -> tuple[int, bytes]:
        """The file's size, and up to `count` of its bytes."""
        output = self._on_file("read", path, _READ.format(offset=offset, count=count))
        size, _, data = output.partition(b"\n")
        if not size.isdigit():
            raise ToolError(f"Cannot read {path}: {_complaint(output)}")
        return int(size), data

    def write(self, path: str, data: bytes) -> None:
        if path.endswith("/"):
            raise ToolError(f"Cannot write {path}: that names a folder.")
        self._on_file("write", path, _WRITE.format(size=len(data)), data)

    def whole(self, path: str) -> bytes | None:
        """The bytes of a file that is small enough to edit; None if there is no such file."""
        try:
            size, data = self.read(path, 0, MAX_EDIT_BYTES)
        except ToolError as error:
            if str(error).endswith(": no such file"):
                return None
            raise
        if size > MAX_EDIT_BYTES:
            raise ToolError(f"{path} is over the limit of {MAX_EDIT_BYTES} bytes. Use bash.")
        return data

    def remove(self, path: str) -> None:
        self._on_file("remove", path, '; rm -f -- "$file"')

    def real_path(self, path: str) -> str:
        found = self._on_file("write", path, '; realpath -m -- "$file"')
        return os.fsdecode(found).removesuffix("\n")

    def _on_file(self, verb: str, path: str, script: str, stdin: bytes = b"") -> bytes:
        if not 0 < len(path) < 4096 or "\0" in path or "\n" in path:
            raise ToolError("A path is one line of 1 to 4095 characters, with no NUL.")
        outcome, output = self.sandbox.capture(
            f"file={shlex.quote(self.locate(path))}{script}", stdin=stdin
        )
        if outcome.timed_out or outcome.status:
            reason = "timed out" if outcome.timed_out else _complaint(output)
            raise ToolError(f"Cannot {verb} {path}: {reason}")
        return output


def _complaint(output: bytes) -> str:
    return shorten(output.decode(errors="replace").strip(), 1000)


def edited(path: str, data: bytes, old: str, new: str) -> tuple[bytes, int]:
    """The data with its one `old` replaced, and that line's number. Line endings stay the file's,
    unless `old` spells out a carriage return."""
    pattern, put = re.escape(old.encode()), new.encode()
    if "\r" not in old:
        pattern = rb"(?:\r\n|(?<!\r)\n)".join(map(re.escape, old.encode().split(b"\n")))
    # The look-ahead counts overlapping matches too.
    matches = re.finditer(b"(?=(%s))" % pattern, data)
    first = next(matches, None)
    count = bool(first) + sum(1 for _ in matches)
    if first is None or count != 1:
        cure = "Include more of the text around it" if count else "Copy it exactly, spaces too"
        raise ToolError(
            f"Found {count} matches of `old` in {path}, but need exactly 1. {cure}. "
            "Nothing was changed."
        )
    start, end = first.span(1)
    nearest = feed if (feed := data.find(b"\n", start)) >= 0 else data.rfind(b"\n")
    if "\r" not in old and nearest > 0 and data[nearest - 1 : nearest] == b"\r":
        put = re.sub(rb"\r?\n", b"\r\n", put)
    return data[:start] + put + data[end:], data.count(b"\n", 0, start) + 1


def diff(path: str, before: bytes | None, after: bytes | None) -> str:
    """A unified diff under the file's name. None stands for no file."""
    if before == after:
        return f"{path} (unchanged)"
    title = path + (" (new file)" if before is None else " (removed)" if after is None else "")
    if before and b"\0" in before:
        title, before = f"{path} (replaces a binary file of {len(before)} bytes)", None
    texts = [(data or b"").decode(errors="backslashreplace") for data in (before, after)]
    # Carriage returns are shown only where they tell the two apart.
    if not any(re.search(r"(?<!\r)\n", text) for text in texts):
        texts = [text.replace("\r\n", "\n") for text in texts]
    old, new = (re.findall(r"[^\n]*\n|[^\n]+", text) for text in texts)
    lines = list(difflib.unified_diff(old, new))[2:]
    ended = (each if each[-1] == "\n" else f"{each}\n\\ No newline at the end\n" for each in lines)
    return f"{title}\n{''.join(ended)}".removesuffix("\n")
