"""search_code: ripgrep over the live files, or Python's own expressions where it is missing."""

import os
import re
import subprocess
import tempfile
import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import nullcontext, suppress
from fnmatch import fnmatchcase
from functools import cache, lru_cache
from itertools import islice
from pathlib import Path

from attobarn.errors import AttobarnError
from attobarn.index.languages import decode, is_utf8
from attobarn.index.library import Library
from attobarn.index.queries.results import Result, cut
from attobarn.index.registry import Codebase
from attobarn.index.resolve.names import Names
from attobarn.index.store import tree
from attobarn.index.store.schema import FOLDER, ROW_BITS

MAX_SECONDS = 60
MAX_LINE_LENGTH = 400
MAX_PLAIN_BYTES = 64 * 2**20
# ripgrep's order varies. Up to this many hits are sorted, so that an answer does not.
SORTED_HITS = 2000
# Only such a query can match a letter outside ASCII.
BEYOND_ASCII = re.compile(r"[^\0-\x7f]|\[\^|\\[a-zA-Z]|(?<!\\)(?:\\\\)*\.")

type Hit = tuple[str, int, bytes]


def search(
    library: Library, codebases: Sequence[Codebase], query: str, glob: str | None, limit: int
) -> list[Result]:
    results: list[Result] = []
    for codebase in codebases:
        if len(results) > limit or not codebase.root.is_dir():
            continue
        most = max(limit + 1, SORTED_HITS)
        try:
            hits = _decoding(library, codebase, query, glob, limit + 1, most)
        except FileNotFoundError:
            hits = list(islice(_plain(codebase, query, glob), most))
        results += [
            {
                "codebase": codebase.id,
                "path": f"{codebase.root}/{path}",
                "line_no": n,
                "text": _text(line),
            }
            for path, n, line in sorted(hits)[: limit + 1]
        ]
    return cut(results, limit, "narrow the query, the glob or the codebase", None)


def _decoding(
    library: Library, codebase: Codebase, query: str, glob: str | None, per_file: int, most: int
) -> list[Hit]:
    """ripgrep takes all for UTF-8, so a file saved otherwise is searched as read_file shows it."""

    def recoded(paths: set[str]) -> dict[str, bytes]:
        return {path: text for path in paths if (text := _recoded(codebase.root / path))}

    def run(texts: dict[str, bytes]) -> list[Hit]:
        with tempfile.TemporaryDirectory() if texts else nullcontext("") as folder:
            copies = {f"{folder}/{n}": path for n, path in enumerate(texts)}
            for copy, path in copies.items():
                Path(copy).write_bytes(texts[path])
            return _ripgrep(codebase, query, glob, per_file, most, copies)

    texts = recoded(_not_utf8(library, codebase, glob)) if BEYOND_ASCII.search(query) else {}
    hits = run(texts)
    old_newlines = recoded({path for path, _, line in hits if b"\r" in line.rstrip()})
    return run(texts | old_newlines) if old_newlines else hits


def _not_utf8(library: Library, codebase: Codebase, glob: str | None) -> set[str]:
    """The index knows this of the files that it reads. Any other is read once, until it changes."""

    def ask(names: list[Names]) -> tuple[set[str], set[str]]:
        store = names[0].store
        known = {store.files[row >> ROW_BITS].path for row, _ in store.select("not_utf8", "1")}
        return known, {f.path for f in store.files.values() if f.crc < 0 and f.role != FOLDER}

    known, unread = library.query([codebase], ask)
    if glob:
        command = [*_command(codebase, glob), "--files"]
        listed = subprocess.run(
            command, cwd=codebase.root, stdin=subprocess.DEVNULL, capture_output=True
        )
        chosen = os.fsdecode(listed.stdout).split("\0")
        known, unread = known.intersection(chosen), unread.intersection(chosen)
    for path in unread:
        with suppress(OSError):
            status = os.lstat(whole := f"{codebase.root}/{path}")
            stamp = tree.settled_stamp(status) or time.time_ns()
            if status.st_size <= MAX_PLAIN_BYTES and _is_other_text(whole, stamp):
                known.add(path)
    return known


@lru_cache(maxsize=100_000)
def _is_other_text(path: str, stamp: int) -> bool:
    with Path(path).open("rb", buffering=0) as stream:
        return b"\0" not in os.pread(stream.fileno(), 8192, 0) and not is_utf8(stream.readall())


def _recoded(path: Path) -> bytes | None:
    """A text file in UTF-8 with plain newlines, if it is not in that already."""
    with suppress(OSError):
        if path.stat().st_size <= MAX_PLAIN_BYTES and b"\0" not in (content := path.read_bytes()):
            text = decode(content).encode()
            return None if text == content.replace(b"\r\n", b"\n") else text
    return None


def _skipped(codebase: Codebase) -> list[str]:
    """The globs that mean no more to ripgrep than to the index. The rest are tested afterwards."""
    globs = (".*/", *tree.ALWAYS_EXCLUDED, *codebase.exclude)
    plain = [glob for glob in globs if re.fullmatch(r"[\w.*?-][\w.*?/-]*", glob)]
    return [
        f"--glob=!{glob}" for glob in (*plain, *map("/{}/".format, tree.outputs(codebase.root)))
    ]


def _command(codebase: Codebase, glob: str | None) -> list[str]:
    command = ["rg", "--no-config", "--no-ignore", "--hidden", "--no-messages", "--null"]
    return [*command, *([f"--glob={glob}"] if glob else []), *_skipped(codebase)]


def _ripgrep(
    codebase: Codebase,
    query: str,
    glob: str | None,
    per_file: int,
    most: int,
    copies: dict[str, str],
) -> list[Hit]:
    """Each of the `copies` is searched in place of the file whose path it maps to."""
    command = [*_command(codebase, glob), "-n", "--crlf", f"--max-count={per_file}"]
    command += [f"--max-columns={MAX_LINE_LENGTH}", "--max-columns-preview", "--regexp", query, "."]
    command += copies
    excluded, copied = tree.exclusion(codebase.exclude), set(copies.values())

    @cache
    def shown(path: bytes) -> str:
        if (name := os.fsdecode(path)) in copies:
            return copies[name]
        parts = name.split("/")[1:]
        hidden = any(excluded("/".join(parts[: n + 1])) for n in range(len(parts)))
        hidden |= "/".join(parts) in copied
        return "" if hidden or not "".join(parts).isprintable() else "/".join(parts)

    hits = []
    pipe = subprocess.PIPE
    with subprocess.Popen(
        command, cwd=codebase.root, stdin=subprocess.DEVNULL, stdout=pipe, stderr=pipe
    ) as process:
        assert process.stdout and process.stderr
        timer = threading.Timer(MAX_SECONDS, process.kill)
        timer.start()
        try:
            for line in process.stdout:
                path, _, rest = line.partition(b"\0")
                number, _, text = rest.partition(b":")
                if number.isdigit() and (relative := shown(path)):
                    hits.append((relative, int(number), text))
                    if len(hits) >= most:
                        return hits
            complaint = process.stderr.read().decode(errors="replace").strip()
            status = process.wait()
        finally:
            timer.cancel()
            process.kill()
    if status < 0:
        raise AttobarnError(f"the search took more than {MAX_SECONDS} s; narrow it with a glob")
    if status == 2 and complaint and not hits:
        raise AttobarnError(f"bad regex or glob: {complaint.removeprefix('rg: ')}")
    return hits


def _plain(codebase: Codebase, query: str, glob: str | None) -> Iterator[Hit]:
    try:
        pattern = re.compile(query, re.MULTILINE)
    except (re.error, OverflowError, RecursionError) as error:
        raise AttobarnError(f"bad regex or glob: {error}") from None
    walked = tree.walk(codebase.root, "", codebase.exclude)
    for path in sorted(path for path, stamp in walked if stamp is None):
        if glob and _fits(path, glob.removeprefix("!")) == glob.startswith("!"):
            continue
        with suppress(OSError), (codebase.root / path).open("rb") as stream:
            first = 1
            while (part := stream.read(MAX_PLAIN_BYTES)) and "\0" not in (
                text := decode(part + stream.readline())
            ):
                lines = text.removesuffix("\n").split("\n") if pattern.search(text) else []
                for number, line in enumerate(lines, first):
                    if pattern.search(line):
                        cut_off = " [... omitted end of long line]" * (len(line) > MAX_LINE_LENGTH)
                        yield path, number, (line[:MAX_LINE_LENGTH] + cut_off).encode()
                first += text.count("\n")


def _fits(path: str, glob: str) -> bool:
    if braces := re.search(r"\{([^{}]*)\}", glob):
        return any(_fits(path, glob.replace(braces[0], each, 1)) for each in braces[1].split(","))
    if "/" not in glob:
        return fnmatchcase(path.rpartition("/")[2], glob)
    return fnmatchcase(path, glob) or fnmatchcase(path, glob.replace("**/", ""))


def _text(line: bytes) -> str:
    try:
        return line.decode().rstrip("\r\n")
    except UnicodeDecodeError:
        return line.decode("latin-1").rstrip("\r\n")
