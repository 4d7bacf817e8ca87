"""Cutting long text down to its two ends."""

from pathlib import Path

_CHUNK = 2**20


def shorten(text: str, limit: int) -> str:
    """At most `limit` characters: the head and the tail, and between them how much was cut."""
    return text if len(text) <= limit else _ends(text, text, len(text), limit)


def read_shortened(path: Path, limit: int) -> tuple[str, bool]:
    """`shorten` for a file of any size and encoding, in bounded memory; and whether it was cut."""
    with path.open(encoding="utf-8", errors="replace", newline="") as stream:
        head = tail = stream.read(limit)
        length = len(head)
        while chunk := stream.read(_CHUNK):
            tail = (tail + chunk)[-limit:]
            length += len(chunk)
    return (head, False) if length <= limit else (_ends(head, tail, length, limit), True)


def _ends(head: str, tail: str, length: int, limit: int) -> str:
    room = limit - len(_gap(length))
    if room < 2:
        return head[:limit]
    return head[: room // 2] + _gap(length - room) + tail[room // 2 - room :]


def _gap(count: int) -> str:
    return f"\n[... {count} characters cut ...]\n"
