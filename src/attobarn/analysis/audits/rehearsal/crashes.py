"""Telling from a failed run's last words whether other data could have spared it."""

import re
from dataclasses import dataclass

MAX_LINES = 12
_TRACEBACK = "Traceback (most recent call last):"
_ERROR = re.compile(r"(?m)^(?:\w+\.)*(\w*(?:Error|Exception))\b:? ?(.*)")
_IN_ANY_DATA = (
    "NameError",
    "ImportError",
    "ModuleNotFoundError",
    "SyntaxError",
    "NotImplementedError",
    "IndentationError",
)
# These may follow from a lack of events, but seldom do.
_STRUCTURAL = ("AttributeError", "TypeError", "UnboundLocalError", "FileNotFoundError")
_BAD_VALUE = re.compile(r"finite|above zero|negative|empty list|must rise|greater than|less than")


@dataclass(frozen=True)
class Crash:
    """It is `deliberate` if the code itself chose to stop."""

    text: str
    in_any_data: bool = False
    structural: bool = False
    deliberate: bool = False
    reads_earlier: bool = False


def read(problem: str) -> Crash:
    """What the code printed before its traceback is left out."""
    head, _, printed = problem.partition("\n")
    if "ended with status" not in head:
        sound = _BAD_VALUE.search(problem) or "more than the limit" in problem
        return Crash(problem, structural=not sound)
    _, traced, trace = printed.rpartition(_TRACEBACK)
    lines = [line for line in trace.splitlines() if line.strip(" ^~")]
    text = "\n".join([head, *lines[-MAX_LINES:]])
    if not (errors := _ERROR.findall(trace)):
        not_found = re.search(r"status 12[67]:", head) is not None
        return Crash(text, in_any_data=not_found, deliberate=not (traced or not_found))
    kind, message = errors[-1]
    place, _, source = trace.rpartition('  File "')[2].partition("\n")
    line = source.partition("\n")[0].strip()
    in_barn = '/barn.py"' in place
    return Crash(
        text,
        in_any_data=kind in _IN_ANY_DATA or line.startswith("assert barn.view"),
        structural=in_barn or kind in _STRUCTURAL or (kind == "KeyError" and message[:1] == "'"),
        deliberate="/code/" in place and line.startswith(("assert", "raise")),
        reads_earlier="earlier" in trace or kind == "KeyError",
    )
