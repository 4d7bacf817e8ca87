import json

import pytest

from attobarn.analysis.state.results import Outputs, Result, read_outputs


def read(folder, **files):
    for name, records in files.items():
        (folder / f"{name}.json").write_text(json.dumps(records))
    return read_outputs(folder)


def test_the_total_is_filled_in():
    assert Result(kind="measured", value=1, up=3, down=1).uncertainty == 2
    assert Result(kind="measured", value=1, components={"stat": 3, "lumi": 4}).uncertainty == 5
    skewed = Result(kind="measured", value=1, components={"stat": 12, "scale": (5, 9)})
    assert (skewed.down, skewed.up, skewed.uncertainty) == (13, 15, 14)


@pytest.mark.parametrize(
    ("record", "cause"),
    [
        ({"kind": "measured", "value": 1}, "needs an uncertainty"),
        ({"kind": "measured", "value": [1, 2], "uncertainty": [1, 0]}, "needs an uncertainty"),
        ({"kind": "measured", "value": [1, 2], "uncertainty": 1}, "same shape"),
        ({"kind": "measured", "value": 1, "up": 1}, "both up and down"),
        ({"kind": "statistic", "value": float("nan")}, "must be finite"),
        ({"kind": "statistic", "value": [float("inf")]}, "must be finite"),
        ({"kind": "statistic", "value": "3"}, "must be a number"),
        ({"kind": "statistic", "value": True}, "must be a number"),
        ({"kind": "statistic", "value": None}, "value"),
        ({"kind": "limit", "value": 1}, "needs cl"),
        ({"kind": "limit", "value": 1, "cl": 95}, "less than 1"),
        ({"kind": "closure", "value": 1, "uncertainty": 1}, "needs truth"),
        ({"kind": "input", "value": 1}, "needs a source"),
        ({"kind": "count", "value": -1}, "not be negative"),
        ({"kind": "count", "value": 1, "units": ""}, "did you mean 'unit'"),
    ],
)
def test_an_invalid_record_is_named_and_the_others_kept(tmp_path, record, cause):
    good = {"kind": "count", "value": 3}
    outputs, [problem] = read(tmp_path, results={"bad": record, "good": good})
    assert problem.startswith("results.json: 'bad'")
    assert cause in problem
    assert list(outputs.results) == ["good"]


def test_names_must_suit_a_template(tmp_path):
    count, table = {"kind": "count", "value": 3}, {"columns": ["a"], "rows": [[1]]}
    results = dict.fromkeys(["4l", "p3", "n"], count)
    outputs, problems = read(tmp_path, results=results, tables={"n": table})
    assert (list(outputs.results), outputs.tables, len(problems)) == (["n"], {}, 3)


@pytest.mark.parametrize("content", [b"{", b"[]", b"\xff", b"[" * 100_000])
def test_a_broken_file_is_one_problem(tmp_path, content):
    (tmp_path / "fits.json").write_bytes(content)
    outputs, [problem] = read_outputs(tmp_path)
    assert outputs == Outputs()
    assert problem.startswith("fits.json is not valid")


def test_links_are_not_followed(tmp_path):
    (tmp_path / "other").write_text("{}")
    (tmp_path / "figures").mkdir()
    (tmp_path / "figures/real.png").touch()
    for name in ("results.json", "figures/link.png"):
        (tmp_path / name).symlink_to(tmp_path / "other")
    outputs, [problem] = read_outputs(tmp_path)
    assert outputs.figures == ["real"]
    assert "not a plain file" in problem


def test_outputs_survive_being_stored(tmp_path):
    table = {"columns": list("abcd"), "rows": [["x", 1, None, {"value": 1, "uncertainty": 2}]]}
    result = {"kind": "measured", "value": 1, "components": {"stat": 1, "scale": [1, 2]}}
    outputs, problems = read(tmp_path, results={"mu": result}, tables={"yields": table})
    assert problems == []
    assert Outputs.model_validate_json(outputs.model_dump_json()) == outputs
