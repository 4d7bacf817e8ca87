"""The read-only tools as functions that an agent can be given."""

import inspect
from collections.abc import Callable
from functools import wraps
from typing import Any

from attobarn.errors import AttobarnError
from attobarn.index.library import Library
from attobarn.index.queries.results import as_text
from attobarn.index.tools import READ_ONLY, Tools

# An agent has a read_file of its own, for its working folder.
RENAMED = {"read_file": "read_source"}

# Takes a tool's name and arguments, and gives what the model is shown.
type Caller = Callable[[str, dict[str, Any]], str]


def call(library: Library, name: str, arguments: dict[str, Any]) -> str:
    """A tool's result as JSON, or its refusal, which a model can act on."""
    try:
        return as_text(getattr(Tools(library), name)(**arguments))
    except AttobarnError as error:
        return f"Error: {error}"


def read_only_tools(source: Library | Caller) -> list[Callable[..., str]]:
    """Typed functions with docstrings, which ask a library or hand the call on to a container."""

    def forward(name: str) -> Callable[..., str]:
        method = getattr(Tools, name)

        @wraps(method)
        def function(**arguments: Any) -> str:
            if isinstance(source, Library):
                return call(source, name, arguments)
            return source(name, arguments)

        parameters = list(inspect.signature(method).parameters.values())[1:]
        function.__dict__["__signature__"] = inspect.Signature(parameters, return_annotation=str)
        function.__name__ = RENAMED.get(name, name)
        return function

    return [forward(name) for name in READ_ONLY]
