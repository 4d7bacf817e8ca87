"""Scanners: from one file's bytes to its definitions, calls, imports and configuration keys.

They use the standard library alone, since they also run inside an analysis's container.
"""

from pathlib import PurePath

from attobarn.index.languages.base import Language, Scan

# Raise this when a scanner's output changes, so that stored scans are made again.
VERSION = 1

LANGUAGES: tuple[Language, ...] = ()
SUFFIXES = frozenset(suffix for language in LANGUAGES for suffix in language.suffixes)


def decode(data: bytes) -> str:
    """A source file's text, with plain newlines: UTF-8, UTF-16 with its mark, or else Latin-1."""
    try:
        text = data.decode("utf-16" if data[:2] in (b"\xff\xfe", b"\xfe\xff") else "utf-8-sig")
    except UnicodeDecodeError:
        text = data.decode("latin-1")
    return text.replace("\r\n", "\n").replace("\r", "\n") if "\r" in text else text


def scan(path: str, data: bytes) -> Scan | None:
    """Scan a file, whatever it holds. None means that it is binary, or in no language of ours."""
    suffix = PurePath(path).suffix
    if suffix not in SUFFIXES or "\0" in (text := decode(data))[:8192]:
        return None
    for language in LANGUAGES:
        if suffix in language.suffixes and language.claims(text, suffix):
            return language.scan(text, suffix)
    return None
