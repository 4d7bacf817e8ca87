"""The files that a Python script takes in from its own folder."""

import ast
import re
from collections.abc import Iterator
from os.path import isdir, isfile  # Unlike pathlib's, these take a name that is too long.
from pathlib import Path

from attobarn.analysis.data import formats

# A name of a file or folder below the script's own, in which * may stand for any letters.
_RELATIVE = re.compile(r"(\./)?((?!\.\.?(/|$))[^/\n\0\[?]{1,200}(/|$)){1,8}")


def _nodes(file: Path) -> Iterator[ast.AST]:
    try:
        return ast.walk(ast.parse(file.read_bytes()))
    except (SyntaxError, ValueError):
        return iter(())  # Whoever runs the file says what is wrong with it.


def _imports(file: Path) -> Iterator[str]:
    for node in _nodes(file):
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


def _texts(file: Path) -> Iterator[str]:
    """Its strings, with * for whatever is filled in."""
    for node in _nodes(file):
        match node:
            case ast.Constant(str(text)):
                pass
            case ast.JoinedStr(parts):
                text = "".join(str(p.value) if isinstance(p, ast.Constant) else "*" for p in parts)
            case _:
                continue
        text = re.sub(r"(\{[^{}]*\}|%\d*[ds]|\*)+", "*", text)
        # A script's own folder may have been put before it.
        yield text.removeprefix("*/").removeprefix("/")


def with_inputs(script: Path) -> list[Path]:
    """A script, the modules beside it that it imports, and the files there that these name.

    Those are a classifier's model and the like. A name such as f"fold{n}.onnx" takes in all that
    fit it, other than tables of events.
    """
    top = script.parent
    code = with_imports([script], top)
    texts = (text for file in code if file.suffix == ".py" for text in _texts(file))
    names = {text.removeprefix("./") for text in texts if _RELATIVE.fullmatch(text)}
    exact = [name for name in names if "*" not in name]
    patterns = [name for name in names if re.fullmatch(r".*\*.*\.\w+", name)]
    folders = {file.parent for file in code} | set(filter(isdir, (top / name for name in exact)))
    named = {folder / name for folder in folders for name in exact}
    fitting = (path for folder in folders for each in patterns for path in folder.glob(each))
    named.update(path for path in fitting if not formats.find(path))
    return [*code, *sorted(filter(isfile, named - set(code)))]
