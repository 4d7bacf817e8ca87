"""What an analysis' code records, from one process or from several in turn."""

import json
import random
import runpy

import pytest

from attobarn.analysis.blinding.mounts import LIBRARY


@pytest.fixture
def start(tmp_path, monkeypatch):
    """Import barn afresh, as a new process does."""
    manifest = tmp_path / "manifest.json"
    manifest.write_text('{"view": "blinded", "fraction": 1, "samples": {}}')
    monkeypatch.setenv("BARN_MANIFEST", str(manifest))
    monkeypatch.setenv("BARN_OUTPUT", str(tmp_path / "out"))
    return lambda: runpy.run_path(str(LIBRARY / "barn.py"))["result"]


@pytest.mark.thorough
@pytest.mark.parametrize("seed", range(5))
def test_the_file_always_holds_every_name_once_with_its_last_value(start, tmp_path, seed):
    rng, expected = random.Random(seed), {}
    processes, file = [start(), start()], tmp_path / "out/results.json"
    for _ in range(150):
        which, number = int(rng.random() < 0.1), rng.randrange(60)
        name, value = f'μ"}}\n{number}', [which, number]
        if rng.random() < 0.02:
            file.unlink(missing_ok=True)
            expected.clear()
        processes[which](name, value, kind="count")
        expected[name] = {"kind": "count", "value": value}
        assert file.read_text() == json.dumps(expected, indent=1)


def test_a_new_result_does_not_have_the_earlier_ones_read_again(start, monkeypatch):
    result, sizes, loads = start(), [], json.loads
    monkeypatch.setattr(json, "loads", lambda text: sizes.append(len(text)) or loads(text))
    for number in range(100):
        result(f"n{number}", number, kind="count")
    assert max(sizes) < 100


def test_a_physical_bound_may_be_touched_by_any_fitter(start, tmp_path):
    start()
    fit = runpy.run_path(str(LIBRARY / "barn.py"))["fit"]
    fit("own", converged=True, covariance_ok=True, at_bound=["mu", "width"], may_touch=["mu"])
    own = json.loads((tmp_path / "out/fits.json").read_text())["own"]
    assert (own["at_bound"], own["touches"]) == (["width"], ["mu"])
