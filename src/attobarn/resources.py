"""Where the shipped folders are: inside an installed package, or at the top of a checkout."""

from pathlib import Path

PACKAGE = Path(__file__).resolve().parent


def shipped(name: str) -> Path:
    """The path of `workflow`, `containers`, `profiles` or `examples`."""
    bundled = PACKAGE / "shipped"
    return (bundled if bundled.is_dir() else PACKAGE.parents[1]) / name
