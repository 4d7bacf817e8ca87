"""The parts of a simulated sample's settings that say how it is normalised."""

from typing import Annotated, Any, Self

from pydantic import BeforeValidator, PositiveInt, model_validator

from attobarn.analysis.data.weighing.quantities import Positive
from attobarn.files import Strict

WAYS = (
    "`sum_of_weights: NUMBER`, with the sum before any skim; `{histogram: NAME, bin: 1}` or "
    "`{tree: NAME, branch: NAME}`, if the files keep it there; or `whole`, if no generated event "
    "was dropped from them"
)


def _text(given: object) -> object:
    return str(given) if type(given) in (int, float) else given


Expression = Annotated[str, BeforeValidator(_text)]


class Sum(Strict):
    """Where the sum of weights is, if the format has no place of its own for it.

    A `value` may say for how many `files` it holds. `whole` may name the weight to add up.
    """

    value: Positive | None = None
    files: PositiveInt | None = None
    histogram: str | None = None
    bin: int | str | None = None
    tree: str | None = None
    branch: str | None = None
    whole: bool | str = False

    @model_validator(mode="before")
    @classmethod
    def _from_text(cls, given: Any) -> Any:
        if not isinstance(given, str | int | float):
            return given
        if (text := str(given).strip().lower()) == "whole":
            return {"whole": True}
        return {} if text[:1].isalpha() else {"value": given}

    @model_validator(mode="after")
    def _one_way(self) -> Self:
        given = {key for key, value in self if value is not None and value is not False}
        ways = ({"value"}, {"value", "files"}, {"histogram"}, {"histogram", "bin"}, {"whole"})
        if given not in (*ways, {"tree", "branch"}):
            raise ValueError(f"write {WAYS}")
        return self


class Variation(Strict):
    """Another weight or tree of a sample's files. With no sum of its own it has the sample's."""

    weight: Expression | None = None
    tree: str | None = None
    sum_of_weights: Sum | None = None

    @model_validator(mode="after")
    def _varies(self) -> Self:
        if self.weight is None and self.tree is None:
            raise ValueError("a variation needs `weight:`, `tree:` or `files:`")
        return self
