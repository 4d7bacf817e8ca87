"""`attobarn index query`: one tool, from the words of a command line to JSON."""

import inspect
import json
import sys
import textwrap
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any, get_args

from attobarn.errors import AttobarnError
from attobarn.index.errors import nearest, unknown
from attobarn.index.library import Library
from attobarn.index.queries.results import Nothing
from attobarn.index.tools import READ_ONLY, Tools

WORDS = {str: "text", int: "a whole number", bool: "true or false"}


def answer(library: Library, words: Sequence[str], *, doc: bool = False) -> str:
    """What the command prints."""
    tools = Tools(library)
    if not words or words[0] == "list":
        described = (_described(getattr(tools, each), doc) for each in READ_ONLY)
        return ("\n\n" if doc else "\n").join(described)
    if (name := words[0].replace("-", "_")) not in READ_ONLY:
        raise unknown("tool", words[0], READ_ONLY)
    tool = getattr(tools, name)
    if doc:
        return _described(tool, doc)
    result = tool(**_arguments(tool, words[1:]))
    if isinstance(result, Nothing):
        print(result.hint, file=sys.stderr)
    return json.dumps(result, indent=2)


def _signature(tool: Callable[..., Any]) -> str:
    bare = (p.replace(annotation=p.empty) for p in inspect.signature(tool).parameters.values())
    return f"{tool.__name__}({', '.join(map(str, bare))})"


def _described(tool: Callable[..., Any], doc: bool) -> str:
    if not doc:
        return _signature(tool)
    return f"{_signature(tool)}\n{textwrap.indent(inspect.getdoc(tool) or '', '    ')}"


def _arguments(tool: Callable[..., Any], words: Sequence[str]) -> dict[str, Any]:
    parameters = inspect.signature(tool).parameters
    types = {name: parameter.annotation for name, parameter in parameters.items()}
    arguments, positionals = {}, []
    for word in words:
        name, equals, text = word.partition("=")
        if equals and name in types:
            arguments[name] = _value(name, text, types[name])
        else:
            positionals.append(word)
    unset = [name for name in types if name not in arguments]
    for number, word in enumerate(positionals):
        # Only a query has an equals sign in it; elsewhere this is a mistyped parameter.
        name, equals, _ = word.partition("=")
        if number and equals and name.isidentifier():
            hint = nearest(name, types) or f"; usage: {_signature(tool)}"
            raise AttobarnError(f"unknown parameter: {name!r}{hint}")
    if len(positionals) > len(unset):
        raise AttobarnError(f"too many arguments; usage: {_signature(tool)}")
    for name, word in zip(unset, positionals, strict=False):
        arguments[name] = word if _plain(types[name]) is str else _value(name, word, types[name])
    for name, parameter in parameters.items():
        if name not in arguments and parameter.default is parameter.empty:
            raise AttobarnError(f"{name} is missing; usage: {_signature(tool)}")
    return arguments


def _plain(type_: Any) -> Any:
    return next(iter(get_args(type_)), type_)


def _value(name: str, text: str, type_: Any) -> Any:
    """The text as JSON, if that gives the parameter's type; `query=1.5` stays text."""
    with suppress(ValueError, RecursionError):
        value = json.loads(text.lower() if type_ is bool else text)
        if type(value) in (get_args(type_) or (type_,)):
            return value
    if _plain(type_) is not str:
        raise AttobarnError(f"{name} must be {WORDS[_plain(type_)]}, not {text!r}")
    return text
