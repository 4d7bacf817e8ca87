"""A sample as `analysis.yaml` describes it."""

import glob
import os
import re
from pathlib import Path
from typing import Literal, Self

from pydantic import Field, model_validator

from attobarn.analysis.data import syntax
from attobarn.errors import UsageError
from attobarn.files import Strict

View = Literal["blinded", "partial", "full"]
FRACTION: dict[View, float] = {"blinded": 1.0, "partial": 0.1, "full": 1.0}


class Scale(Strict):
    """Columns to multiply by one secret factor, which lies within this fraction of 1."""

    scale: list[str] = Field(min_length=1)
    within: float = Field(gt=0, lt=1)


class Sample(Strict):
    kind: Literal["data", "mc", "aux"]
    files: list[str] = Field(min_length=1)
    blind: str | Scale | None = None
    define: dict[str, str] = {}
    event_id: list[str] | None = Field(default=None, min_length=1)
    columns: list[str] | None = Field(default=None, min_length=1)
    preselect: str | None = None
    tree: str | None = None
    description: str = ""

    @model_validator(mode="after")
    def _only_data_is_blinded(self) -> Self:
        if self.kind != "data" and self.blind not in (None, "none"):
            raise ValueError("only observed samples are blinded: set `kind: data` or drop `blind`")
        return self

    @property
    def region(self) -> str | None:
        """The expression, or `file.py:function`, that says which events to hide."""
        return self.blind if isinstance(self.blind, str) and self.blind != "none" else None

    @property
    def function(self) -> tuple[str, str] | None:
        """The file and the function's name, if the region is given as `file.py:function`."""
        match = re.fullmatch(r"(.+\.py):(\w+)", (self.region or "").strip())
        return (match[1], match[2]) if match else None

    def hides(self, view: View) -> bool:
        """Whether this view withholds or disguises anything."""
        if self.kind != "data" or view == "full":
            return False
        return view == "partial" or self.blind != "none"

    def resolve(self, base: Path) -> dict[str, Path]:
        """Each file by its name in a view: its own, behind as many folders as make it unique."""
        found: dict[Path, Path] = {}
        for entry in self.files:
            for path in _expand(entry, base):
                found.setdefault(path.resolve(), path)
        for depth in range(1, max(len(path.parts) for path in found.values())):
            names = {"_".join(path.parts[1:][-depth:]): real for real, path in found.items()}
            if len(names) == len(found):
                return names
        raise UsageError(f"Two files of {', '.join(self.files)} get the same name. Rename one.")

    def describe_blinding(self) -> str:
        """One sentence for prompts and the note."""
        if self.kind != "data":
            return "This sample is not observed data, and is never blinded."
        if self.blind is None:
            return "The blinded view holds the columns and no events."
        if isinstance(self.blind, Scale):
            return (
                f"Until unblinding, the values of {', '.join(self.blind.scale)} are multiplied by "
                f"one secret factor within {100 * self.blind.within:g}% of one."
            )
        if self.blind == "none":
            return "This sample is not blinded: every event is visible from the start."
        if self.function:
            return f"The blinded view leaves out every event that `{self.blind}` selects."
        terms = ", ".join(f"`{name} = {text}`" for name, text in self.define.items())
        where = f", where {terms}" if terms else ""
        return f"The blinded view leaves out every event with `{self.blind}`{where}."


def _expand(entry: str, base: Path) -> list[Path]:
    pattern = Path(entry).expanduser()
    if (base / pattern).exists():
        matches = [base / pattern]
    else:
        names = glob.glob(str(pattern), root_dir=base, recursive=True)  # noqa: PTH207
        matches = [base / name for name in sorted(names)]
    files = [
        Path(os.path.abspath(path))  # noqa: PTH100 (a link keeps its own name)
        for match in matches
        for path in (_visible_below(match) if match.is_dir() else [match])
        if path.is_file()
    ]
    if not files:
        raise UsageError(f"No file found at {base / pattern}. Correct the path.")
    return files


def _visible_below(folder: Path) -> list[Path]:
    return sorted(
        path
        for path in folder.rglob("*")
        if not any(part.startswith(".") for part in path.relative_to(folder).parts)
    )


def check_syntax(sample: Sample) -> None:
    """Raise UsageError unless every expression is well formed. No file is read."""
    for name, text in sample.define.items():
        if not name.isidentifier():
            raise UsageError(f"define: {name!r} is not a name. Use letters, digits and _.")
        syntax.columns_used(text, sample.define, (name,))
    for condition in (None if sample.function else sample.region, sample.preselect):
        if condition is not None:
            syntax.parse(condition)
