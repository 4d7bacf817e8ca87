"""`title:`, `authors:` and the rest of a note's byline, and `papers:`."""

from typing import Annotated, Any

from pydantic import BeforeValidator, Field, model_validator

from attobarn.files import Strict

MAX_AUTHORS = 5000
MAX_PAPERS = 20


def _one_line(given: Any) -> Any:
    if isinstance(given, int | float):
        raise ValueError("put it in quotes; as a number, 2027.10 would be read as 2027.1")
    if not isinstance(given, str):
        return "" if given is None else given
    return "".join(filter(str.isprintable, " ".join(given.split())))


def _listed(given: Any) -> Any:
    return [] if given is None else [given] if isinstance(given, str | dict) else given


Line = Annotated[str, Field(max_length=500), BeforeValidator(_one_line)]
Name = Annotated[str, Field(min_length=1, max_length=300), BeforeValidator(_one_line)]


class Author(Strict):
    name: Name
    affiliation: Annotated[list[Name], Field(max_length=10), BeforeValidator(_listed)] = []

    @model_validator(mode="wrap")
    @classmethod
    def _name_alone(cls, given: Any, validate: Any) -> Any:
        return validate({"name": given} if isinstance(given, str) else given)


Authors = Annotated[list[Author], Field(max_length=MAX_AUTHORS), BeforeValidator(_listed)]
Papers = Annotated[list[str], Field(max_length=MAX_PAPERS), BeforeValidator(_listed)]
