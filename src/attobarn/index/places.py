"""Where the registry, the indexes and fetched sources are kept: the same places as hep-index's."""

import os
from pathlib import Path
from typing import NamedTuple

from attobarn.errors import AttobarnError


class Places(NamedTuple):
    registry: Path
    cache: Path
    sources: Path

    @classmethod
    def inside(cls, folder: Path) -> "Places":
        folder = folder.absolute()
        return cls(folder / "codebases.toml", folder / "cache", folder / "src")

    @classmethod
    def find(cls, *, local: bool = False) -> "Places":
        if local:
            here = cls.inside(Path(".hep-index"))
            return here._replace(sources=_variable("HEP_INDEX_ROOT") or here.sources)
        home = Path.home()
        usual = home / ".config/hep-index/codebases.toml"
        # hep-index ignores the XDG variables, so a registry that it wrote comes first.
        if not usual.exists() and (config := _variable("XDG_CONFIG_HOME")):
            usual = config / "hep-index/codebases.toml"
        cache = (_variable("XDG_CACHE_HOME") or home / ".cache") / "hep-index"
        return cls(
            _variable("HEP_INDEX_CONFIG") or usual,
            _variable("HEP_INDEX_CACHE") or cache,
            _variable("HEP_INDEX_ROOT") or home / "hep-codebases",
        )


def expand(path: str | Path) -> Path:
    """A path with `~` filled in. Unlike pathlib, this leaves `~nobody` as it is."""
    if "\0" in str(path):
        raise AttobarnError(f"not a path: {path!r}")
    return Path(os.path.expanduser(path))  # noqa: PTH111


def _variable(name: str) -> Path | None:
    return expand(value).absolute() if (value := os.environ.get(name)) else None
