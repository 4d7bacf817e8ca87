"""The worker as the workflow starts it: in the tools image."""

import pytest
from support.views import read, write

from attobarn.analysis.data.building import build_views, secret_factor
from attobarn.analysis.data.samples import Sample, Scale
from attobarn.errors import UsageError
from attobarn.sandbox import Sandbox
from attobarn.sandbox.images import build_image

EVENTS = {"event": [1, 2, 3], "M": [90.123456, 125.0, 140.0]}


@pytest.fixture(params=["apptainer", "none"])
def run(containers, request, tmp_path):
    sandbox = Sandbox(build_image("tools"), engine=request.param)
    (tmp_path / "raw data").mkdir()
    write(tmp_path / "raw data" / "a.csv", EVENTS)
    write(tmp_path / "b.root", EVENTS).rename(tmp_path / "raw data" / "b:1.root")

    def run(view, **settings):
        sample = Sample(kind="data", files=["raw data"], **settings)
        files, folder = sample.resolve(tmp_path), tmp_path / "view"
        return build_views(
            "data", sample, files, folder, view, secret="s", base=tmp_path, sandbox=sandbox
        )

    return run


def test_a_function_hides_events(run, tmp_path):
    (tmp_path / "sr.py").write_text(
        "def hide(e):\n    print('noise', end='')\n    return abs(e.M - 125) < 5"
    )
    report = run("blinded", blind="sr.py:hide")
    assert report.columns == {"a.csv": ["event", "M"]}
    assert report.tree == {"b:1.root": "events"}
    assert [read(file)["event"] for file in (tmp_path / "view").iterdir()] == [[1, 3], [1, 3]]


def test_a_list_of_regions(run, tmp_path):
    (tmp_path / "sr.py").write_text("def hide(e): return abs(e.M - 125) < 5")
    run("blinded", blind=["M > 135", "sr.py:hide"])
    assert read(tmp_path / "view" / "a.csv")["event"] == [1]


def test_the_secret_factor_is_applied(run, tmp_path):
    blind = Scale(scale=["M"], within=0.02)
    run("blinded", blind=blind)
    expected = [mass * secret_factor("s", "data", blind) for mass in EVENTS["M"]]
    assert read(tmp_path / "view" / "a.csv")["M"] == pytest.approx(expected, abs=1e-5)


def test_a_full_view_copies_only_text(run, tmp_path):
    assert run("full").tree == {"b:1.root": "events"}
    assert [file.name for file in (tmp_path / "view").iterdir()] == ["a.csv"]


def test_a_failure_leaves_nothing(run, tmp_path):
    with pytest.raises(UsageError, match=r"Sample data: a\.csv: .* did you mean 'event'"):
        run("blinded", blind="evnt > 1")
    assert not list((tmp_path / "view").iterdir()) and not list(tmp_path.glob(".view-*"))
