"""Scanners: from one file's bytes to its definitions, calls, imports and configuration keys.

They use the standard library alone, since they also run inside an analysis's container.
"""

from importlib import import_module
from types import ModuleType

from attobarn.index.languages.base import Scan

# Each is a module here, imported when first needed, with `scan(text, suffix, word)`.
# Where two share a suffix, the first gives None for a file that is not its own.
LANGUAGES = {
    "python": ".py .pyi .pyw",
    "fortran": ".f .F .for .FOR .f77 .ftn .f90 .F90 .f95 .F95 .f03 .F03 .f08 .F08 .inc .h",
    "cpp": ".c .h .C .H .cc .hh .cpp .hpp .cxx .hxx .c++ .h++ .icc .tcc .ipp .inl .inc .cu .cuh",
    "wolfram": ".m .wl .wls .fr",
}
SUFFIXES = frozenset(" ".join(LANGUAGES.values()).split())


def load(module: str) -> ModuleType:
    """A scanner's module. Compiling its patterns takes longer than most queries do."""
    return import_module(f"{__name__}.{module}")


def suffix_of(path: str) -> str:
    """The end of a file's name, from its last dot; a dot in front does not count."""
    return path[dot:] if (dot := path.rfind(".")) > path.rfind("/") + 1 else ""


def decode(data: bytes) -> str:
    """A source file's text, with plain newlines: UTF-8, UTF-16 with its mark, or else Latin-1."""
    try:
        wide = data[:2] in (b"\xff\xfe", b"\xfe\xff")
        text = data.decode("utf-16") if wide else data.decode().removeprefix("\ufeff")
    except UnicodeDecodeError:
        text = data.decode("latin-1")
    return text.replace("\r\n", "\n").replace("\r", "\n") if "\r" in text else text


def is_utf8(data: bytes) -> bool:
    try:
        if not data.isascii():
            data.decode()
    except UnicodeDecodeError:
        return False
    return True


def scan(path: str, data: bytes, word: str = "") -> Scan | None:
    """Scan a file, whatever it holds. None means that it is binary, or in no language of ours.

    With a `word`, the scan's `calls` are the uses of that name, whether they call it or not.
    """
    suffix = suffix_of(path)
    if not suffix and data.startswith(b"#!") and b"python" in data[:200].partition(b"\n")[0]:
        suffix = ".py"
    if suffix not in SUFFIXES or "\0" in (text := decode(data))[:8192]:
        return None
    for module, suffixes in LANGUAGES.items():
        if suffix in suffixes.split():
            found: Scan | None = load(module).scan(text, suffix, word)
            if found:
                return found
    return None
