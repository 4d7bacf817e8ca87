"""The parts that several tools' results share."""

import json
from typing import Any

from attobarn.index.resolve.names import Names
from attobarn.index.resolve.table import Definition

MAX_SUMMARY_LENGTH = 200

type Result = dict[str, Any]


class Nothing(list[Result]):
    """An empty result, which is no error, with the nearest names to show beside it."""

    def __init__(self, hint: str) -> None:
        self.hint = hint


def as_text(result: Any) -> str:
    """A result as a model is shown it."""
    return f"[]\n{result.hint}" if isinstance(result, Nothing) else json.dumps(result)


def cut(results: list[Result], limit: int, cure: str, total: int | None = 0) -> list[Result]:
    """The first results. If there are more, the last says so. `total` is None if nobody counted."""
    if len(results) <= limit:
        return results
    shown = f"the first {limit}" if total is None else f"{limit} of {total or len(results)}"
    note = f"Cut to {shown} results. Raise max_results, or {cure}."
    return [*results[: limit - 1], results[limit - 1] | {"more": note}]


def summary(doc: str) -> str:
    """A docstring's first paragraph, on one line."""
    text = " ".join(doc.strip().partition("\n\n")[0].split())
    return text if len(text) <= MAX_SUMMARY_LENGTH else text[: MAX_SUMMARY_LENGTH - 3] + "..."


def extras(found: Definition) -> Result:
    """Its bases, decorators and value, where it has them."""
    values = json.loads(found.more) if found.more else ()
    pairs = zip(("bases", "decorators", "value"), values, strict=False)
    return {key: value for key, value in pairs if value}


def signature(names: Names, found: Definition) -> str:
    """A Python class is called like its constructor, which may be inherited."""
    if found.kind == "class" and found.language == "Python":
        for constructor in names.python.member(found, "__init__") or []:
            if constructor.kind == "method":
                arguments = constructor.signature.partition("(")[2].removesuffix(" -> None")
                return f"{found.name}({arguments.removeprefix('self').lstrip(', ')}"
    return found.signature


def heading(names: Names, found: Definition) -> Result:
    return {
        "codebase": names.codebase.id,
        "qualname": names.qualname(found),
        "kind": found.kind,
        "path": names.path(found.file),
        "line": found.line,
        "language": found.language,
        "signature": signature(names, found),
    }
