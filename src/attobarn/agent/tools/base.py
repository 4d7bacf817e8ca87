"""Turning a typed function into a tool that a model can call."""

import inspect
import json
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Annotated, Any, get_type_hints

from pydantic import Field, ValidationError, create_model
from pydantic_core import to_jsonable_python

from attobarn.agent.output import shorten
from attobarn.agent.tools.schema import plain_schema
from attobarn.errors import AttobarnError
from attobarn.files import Strict, explain


class ToolError(AttobarnError):
    """A refusal that is handed to the model, and does not end the run."""


@dataclass
class ToolResult:
    """What the model is shown. A `final` that is not None is journalled and ends the run."""

    text: str
    images: list[bytes] = field(default_factory=list)
    final: dict[str, Any] | None = None


@dataclass(frozen=True)
class Tool:
    """A tool that is not `read_only` changes something or spends allocation, so a mode gates it."""

    name: str
    schema: dict[str, Any]  # an entry of a request's `tools`
    function: Callable[..., str | ToolResult]
    parameters: type[Strict] | None  # None if the function checks its own arguments
    read_only: bool = False
    preview: Callable[..., str] | None = None

    def run(self, arguments: dict[str, Any]) -> ToolResult:
        """Validate the arguments and call the function; ToolError if either refuses."""
        result = self.function(**self._validated(arguments))
        return ToolResult(result) if isinstance(result, str) else result

    def describe(self, arguments: dict[str, Any]) -> str:
        """Exactly what the call would do, for the person who approves it; or ToolError."""
        valid = self._validated(arguments)
        if self.preview:
            return self.preview(**valid)
        return "\n".join(
            f"{name}: {json.dumps(value, ensure_ascii=False, default=to_jsonable_python)}"
            for name, value in valid.items()
        )

    def _validated(self, arguments: dict[str, Any]) -> dict[str, Any]:
        if self.parameters is None:
            return arguments
        try:
            valid = self.parameters.model_validate(arguments)
        except ValidationError as error:
            faults = shorten(explain(error), 2000)
            raise ToolError(f"Nothing was run. Wrong arguments for {self.name}: {faults}") from None
        fields = self.parameters.model_fields
        return {str(fields[key].alias): value for key, value in valid}


def tool(
    fn: Callable[..., str | ToolResult],
    *,
    read_only: bool = False,
    preview: Callable[..., str] | None = None,
) -> Tool:
    """A tool with the function's name, docstring and parameters.

    Calls to `read_only` tools need no approval, and may run at the same time, in threads. For the
    others the user is shown every argument, or else what `preview` makes of the same arguments.
    """
    description = inspect.getdoc(fn)
    if not description:
        raise TypeError(f"{fn.__name__} needs a docstring, which describes it to the model")
    hints = get_type_hints(fn, include_extras=True)
    fields: dict[str, Any] = {}
    for name, parameter in inspect.signature(fn).parameters.items():
        if name not in hints:
            raise TypeError(f"the parameter {name!r} of {fn.__name__} needs a type")
        default = ... if parameter.default is parameter.empty else parameter.default
        # The alias lets a parameter have a name that pydantic uses itself, such as `schema`.
        fields[f"argument_{name}"] = (Annotated[hints[name], Field(alias=name)], default)
    parameters = create_model(fn.__name__, __base__=Strict, **fields)
    function = {
        "name": fn.__name__,
        "description": description,
        "parameters": plain_schema(parameters.model_json_schema()),
    }
    schema = {"type": "function", "function": function}
    return Tool(fn.__name__, schema, fn, parameters, read_only, preview)
