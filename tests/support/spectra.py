"""barn in this process, and what it recorded."""

import runpy
from pathlib import Path
from types import SimpleNamespace

import pytest

from attobarn.analysis.blinding.mounts import LIBRARY
from attobarn.analysis.state.results import Outputs, read_outputs


def barn_in(folder: Path) -> SimpleNamespace:
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "manifest.json").write_text('{"view": "full", "fraction": 1, "samples": {}}')
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("BARN_MANIFEST", str(folder / "manifest.json"))
        patch.setenv("BARN_OUTPUT", str(folder / "out"))
        return SimpleNamespace(**runpy.run_path(str(LIBRARY / "barn.py")))


def outputs_of(barn: SimpleNamespace) -> Outputs:
    outputs, problems = read_outputs(barn.output)
    assert not problems
    return outputs
