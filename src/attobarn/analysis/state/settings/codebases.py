"""`codebases:` in analysis.yaml: the source code that the agents can look things up in."""

from typing import Annotated, Any

from pydantic import AfterValidator, BeforeValidator, Field, field_validator, model_validator

from attobarn.files import Strict, suggest
from attobarn.index.recipes import RECIPES


class Codebase(Strict):
    """A folder, or with no `path` the Python package of this name in the analysis' image."""

    name: Annotated[str, Field(pattern=r"^\w[\w.+-]{0,79}$")]
    path: Annotated[str, Field(min_length=1)] | None = None
    version: Annotated[str, Field(pattern=r"^[\w.+-]{1,80}$")] | None = None
    recipe: str | None = None
    exclude: list[str] = []

    @model_validator(mode="wrap")
    @classmethod
    def _name_alone(cls, given: Any, validate: Any) -> Any:
        return validate({"name": given} if isinstance(given, str) else given)

    @field_validator("version", mode="before")
    @classmethod
    def _in_quotes(cls, version: Any) -> Any:
        if isinstance(version, int | float):
            raise ValueError("put it in quotes; as a number, 3.10 would be read as 3.1")
        return version

    @field_validator("recipe")
    @classmethod
    def _is_known(cls, recipe: str | None) -> str | None:
        if recipe is not None and recipe not in RECIPES:
            raise ValueError(f"unknown recipe {recipe!r}{suggest(recipe, list(RECIPES))}")
        return recipe

    @model_validator(mode="after")
    def _can_be_found(self) -> "Codebase":
        if self.path is None and not self.name.isidentifier():
            raise ValueError(f"give a path for {self.name!r}, or the name that Python imports")
        return self


def _listed(given: Any) -> Any:
    return [] if given is None else [given] if isinstance(given, str) else given


def _distinct(codebases: list[Codebase]) -> list[Codebase]:
    names = [codebase.name for codebase in codebases]
    for name in names:
        if names.count(name) > 1:
            raise ValueError(f"{name} is there twice; give each codebase its own name")
    return codebases


Codebases = Annotated[
    list[Codebase], Field(max_length=50), BeforeValidator(_listed), AfterValidator(_distinct)
]
