"""What only a tenth of the data and all of it, side by side, can show: a forgotten fraction."""

import json
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from attobarn.analysis.audits.base import CodeRun
from attobarn.analysis.data.samples import FRACTION
from attobarn.analysis.state.comparison import workspaces
from attobarn.analysis.state.results import Outputs, as_list

FREE = ("normfactor", "shapefactor")
MAX_PULL = 5
_CROSS_SECTION = re.compile(r"(?:\\mu ?|[muµμnpfa])?b(?:/.*)?")


def unnamed(outputs: Outputs) -> Iterator[str]:
    for name, likelihood in outputs.likelihoods.items():
        for result in likelihood.results.values():
            if result not in outputs.results:
                yield f"The likelihood {name} names {result}, which is not recorded."


def _fixed_yields(part: Any, whole: Any) -> Iterator[str]:
    """The predictions that no free parameter scales, and that are the same in both workspaces."""
    if part["measurements"] != whole["measurements"]:
        return  # The fraction may be a parameter's setting.
    counts = [{each["name"]: each["data"] for each in w["observations"]} for w in (part, whole)]
    for channel in (channel for channel in part["channels"] if channel in whole["channels"]):
        few, many = (each[channel["name"]] for each in counts)
        if few == many and any(few):
            continue  # It holds the same events in every view.
        for sample in channel["samples"]:
            if any(sample["data"]) and not any(m["type"] in FREE for m in sample["modifiers"]):
                yield f"{sample['name']} in {channel['name']}"


def unscaled(run: CodeRun, partial_files: Path) -> Iterator[str]:
    """`run` is on all the data."""
    tenth = run.outputs_on("partial")
    files = workspaces(tenth, partial_files)
    for name, file in workspaces(run.outputs, run.files).items():
        if name not in files or tenth.likelihoods[name].data != "observed":
            continue
        try:
            fixed = list(_fixed_yields(*(json.loads(f.read_bytes()) for f in (files[name], file))))
        except (ValueError, LookupError, TypeError, RecursionError):
            continue  # The refit says what is wrong with a workspace.
        if fixed:
            yield (
                f"The likelihood {name} predicts as much of {fixed[0]} for a tenth of the data as "
                "for all. Scale predictions by barn.fraction."
            )
    for name, result in run.of_kind("measured").items():
        part = tenth.results.get(name)
        if part and _CROSS_SECTION.fullmatch(result.unit):
            low, high = sum(as_list(part.value)), sum(as_list(result.value))
            slack = MAX_PULL * sum(as_list(part.uncertainty or 0))
            near_a_tenth = 0 < low < 2 * FRACTION["partial"] * high
            if near_a_tenth and high - low > slack:
                yield (
                    f"The cross-section {name} falls to a tenth on a tenth of the data. Scale the "
                    "luminosity by barn.fraction."
                )
