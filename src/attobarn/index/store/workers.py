"""Scanning many files at once, in other processes.

The workers are plain child processes: forking is not safe in a server with threads, and these
end by themselves when the parent is killed. Each hands back a batch as a small database.
"""

import marshal
import os
import selectors
import sqlite3
import subprocess
import sys
from collections import deque
from collections.abc import Generator, Iterator
from contextlib import ExitStack, closing, suppress
from pathlib import Path

from attobarn.errors import AttobarnError
from attobarn.index.languages import suffix_of
from attobarn.index.progress import LISTENER
from attobarn.index.store import rows, schema
from attobarn.index.store.schema import File

MAX_WORKERS = 16
MIN_BYTES_PER_WORKER = 400_000
BATCH_BYTES = 500_000
# Otherwise glibc gives each file's text back to the system, and asks for the memory again.
KEEP_MEMORY = {"MALLOC_MMAP_THRESHOLD_": str(2**25), "MALLOC_TRIM_THRESHOLD_": str(2**27)}
START = (
    "import gc, sys; gc.disable(); sys.path[:] = sys.argv[1:];"
    "from attobarn.index.store.worker import serve; serve()"
)


def scan(db: sqlite3.Connection, root: Path, files: list[File]) -> None:
    """Put the files' rows in the database."""
    sizes = {file: _size(f"{root}/{file.path}") for file in files}
    total = sum(sizes.values())
    workers = min(len(os.sched_getaffinity(0)), MAX_WORKERS, total // MIN_BYTES_PER_WORKER)
    tell, done = LISTENER.get(), 0

    def advance(n: int) -> None:
        nonlocal done
        done += n
        tell(f"scanned {done} of {len(files)} files")

    def counted() -> Iterator[File]:
        for file in files:
            yield file
            advance(1)

    if workers < 2 or len(files) < 2:
        rows.add_files(db, root, counted())
        return
    batches = _batches(sizes, min(BATCH_BYTES, total // (8 * workers)))
    db.execute("ATTACH ':memory:' AS batch")
    try:
        with closing(_scanned(root, batches, workers)) as replies:
            for n, content in replies:
                advance(n)
                db.deserialize(content, name="batch")
                for table in schema.TABLES:
                    db.execute(f"INSERT INTO main.{table} SELECT * FROM batch.{table}")
    finally:
        db.execute("DETACH batch")


def _size(path: str) -> int:
    try:
        return min(os.lstat(path).st_size, rows.MAX_SOURCE_BYTES)
    except OSError:
        return 0


def _may_be_foreign(path: str) -> bool:
    return rows.is_foreign(path) or not suffix_of(path)


def _batches(sizes: dict[File, int], limit: int) -> deque[list[File]]:
    """Runs of files, the heaviest first so that no worker is left with it at the end."""
    batches: list[list[File]] = [[]]
    weights = [0]
    # Files for ctags go together, so that it is started only a few times.
    for file in sorted(sizes, key=lambda file: not _may_be_foreign(file.path)):
        if batches[-1] and weights[-1] + sizes[file] > limit:
            batches.append([])
            weights.append(0)
        batches[-1].append(file)
        weights[-1] += sizes[file]
    # Otherwise in order of id, in which the database takes rows fastest.
    order = sorted(range(len(batches)), key=lambda n: -(weights[n] // (limit + 1)))
    return deque(batches[n] for n in order)


def _scanned(root: Path, batches: deque[list[File]], workers: int) -> Generator[tuple[int, bytes]]:
    """The number of files in each batch and its database, as the workers finish them."""
    with ExitStack() as stack, selectors.DefaultSelector() as busy:

        def send(worker: subprocess.Popen[bytes]) -> None:
            assert worker.stdin and worker.stdout
            if batches:
                batch = batches.popleft()
                busy.register(worker.stdout, selectors.EVENT_READ, (worker, batch))
                with suppress(BrokenPipeError):
                    marshal.dump((str(root), [tuple(file) for file in batch]), worker.stdin)
                    worker.stdin.flush()

        for worker in [stack.enter_context(_start()) for _ in range(workers)]:
            send(worker)
        while busy.get_map():
            for ready, _ in busy.select():
                worker, batch = busy.unregister(ready.fileobj).data
                try:
                    content = marshal.load(worker.stdout)
                except (EOFError, ValueError):
                    raise AttobarnError(
                        f"the scanner died, perhaps out of memory, in {root} at one of "
                        f"{', '.join(file.path for file in batch[:5])}; exclude that file"
                    ) from None
                send(worker)
                yield len(batch), content


def _start() -> subprocess.Popen[bytes]:
    # In a session of its own, Ctrl-C reaches only the parent, which then lets it end.
    return subprocess.Popen(
        [sys.executable, "-P", "-S", "-c", START, *sys.path],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        start_new_session=True,
        env=os.environ | KEEP_MEMORY,
    )
