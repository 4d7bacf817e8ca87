"""The packages that can be fetched by name."""

import os
from pathlib import Path
from typing import Literal

from pydantic import Field, ValidationError

from attobarn.errors import AttobarnError
from attobarn.files import Strict, explain
from attobarn.index.disk import read_toml
from attobarn.index.errors import nearest
from attobarn.index.places import expand


class Package(Strict):
    category: str
    type: Literal["git", "tarball"]
    url: str
    versions: list[str] = Field(min_length=1)
    urls: dict[str, str] = {}
    extract_root: str = ""
    recipe: str | None = None
    notes: str = ""

    def address(self, version: str) -> str:
        return fill(self.urls.get(version, self.url), version)


def fill(template: str, version: str) -> str:
    return (
        template.replace("{version}", version)
        .replace("{version_nodot}", version.replace(".", ""))
        .replace("{version_underscore}", version.replace(".", "_"))
    )


def load() -> dict[str, Package]:
    path = expand(os.environ.get("HEP_INDEX_CATALOG") or Path(__file__).with_name("catalog.toml"))
    packages = {}
    for name, table in read_toml(path).items():
        try:
            packages[name] = Package.model_validate(table)
        except ValidationError as error:
            raise AttobarnError(f"{path}, [{name}]: {explain(error)}") from None
    return packages


def select(name: str, version: str | None) -> tuple[Package, str]:
    """A listed package with a listed version, by default its last."""
    packages = load()
    if name not in packages:
        raise AttobarnError(f"not in catalog: {name}{nearest(name, packages)}")
    versions = packages[name].versions
    if version and version not in versions:
        raise AttobarnError(f"unknown version: {name}@{version} (available: {', '.join(versions)})")
    return packages[name], version or versions[-1]
