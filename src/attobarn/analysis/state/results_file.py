"""`results.json`, as scripts and later phases' code read it."""

import json
from pathlib import Path

from attobarn.analysis.state.results import Outputs
from attobarn.files import write_atomic


def write_results(outputs: Outputs, path: Path) -> None:
    """Every result with at least its kind, value, uncertainty and unit."""
    always = {"kind", "value", "uncertainty", "unit"}
    records = {
        name: result.model_dump(include=always) | result.model_dump(exclude_defaults=True)
        for name, result in outputs.results.items()
    }
    write_atomic(path, json.dumps(records, indent=1, ensure_ascii=False) + "\n")
