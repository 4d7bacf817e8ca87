"""The files that a Python script takes in from its own folder."""

import ast
from collections.abc import Iterator
from pathlib import Path


def _imports(file: Path) -> Iterator[str]:
    try:
        tree = ast.parse(file.read_bytes())
    except (SyntaxError, ValueError):
        return  # Whoever runs the file says what is wrong with it.
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom) and node.module:
            yield from (node.module, *(f"{node.module}.{alias.name}" for alias in node.names))


def with_imports(files: list[Path], top: Path) -> list[Path]:
    """These Python files, and all below the folder `top` that they import, directly or not."""
    found = list(files)
    for file in found:
        for name in _imports(file):
            stem = top.joinpath(*name.split("."))
            paths = (stem.with_suffix(".py"), stem / "__init__.py")
            found += [path for path in paths if path.is_file() and path not in found]
    return found
