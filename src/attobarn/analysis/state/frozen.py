"""Which files of a tree of code make the result, and so are frozen: all but its diagnostics."""

from pathlib import Path

from attobarn.files import tree_hash

DIAGNOSTICS = "diagnostics"


def has_diagnostics(code: Path) -> bool:
    return (code / DIAGNOSTICS / "run.sh").is_file()


def result_files(code: Path) -> set[Path]:
    """By their paths within `code`."""
    beside = DIAGNOSTICS if has_diagnostics(code) else None
    names = (path.relative_to(code) for path in code.rglob("*") if path.is_file())
    return {name for name in names if name.parts[0] != beside}


def result_hash(code: Path) -> str:
    return tree_hash(code, without=DIAGNOSTICS if has_diagnostics(code) else None)
