"""Where the cache is, and the shipped folders: in an installed package, or atop a checkout."""

import os
from pathlib import Path

PACKAGE = Path(__file__).resolve().parent


def shipped(name: str) -> Path:
    """The path of `workflow`, `containers`, `profiles`, `examples` or `scripts`."""
    bundled = PACKAGE / "shipped"
    return (bundled if bundled.is_dir() else PACKAGE.parents[1]) / name


def cache_folder() -> Path:
    if chosen := os.environ.get("ATTOBARN_CACHE"):
        return Path(chosen).expanduser().absolute()
    from platformdirs import user_cache_path  # noqa: PLC0415

    return user_cache_path("attobarn")
