"""Pictures and PDFs that a folder of simulation holds."""

import shutil

import pytest

from attobarn.analysis.blinding.mounts import data_mounts, script_sandbox
from attobarn.analysis.blinding.views import build_view
from attobarn.analysis.state import history
from attobarn.analysis.state.config import make_config
from attobarn.analysis.state.folder import Analysis
from attobarn.errors import UsageError
from attobarn.sandbox.mounts import MAX_SINGLE


def test_only_those_are_given_that_the_user_vouched_for(reading_office, monkeypatch):
    made = reading_office
    monkeypatch.setattr("attobarn.analysis.blinding.views.tools_sandbox", lambda _: None)
    for name, text in {"mass.png": "", "note.PDF": "", "plot": "%PDF-1.5", "logo.svg": ""}.items():
        made.replace(f"mc/{name}", text)
    made.begin("--until", "1", "--trust-file", "logo.*")

    def given(**settings):
        made.edit(lambda all_: [all_["samples"][n].update(s) for n, s in settings.items()])
        made.edit(lambda all_: all_.pop("image", None))
        build_view(made.analysis, "blinded")
        files = data_mounts(made.analysis, "blinded")[1]["mc"]["files"]
        return [file.removeprefix("data/mc/") for file in files]

    assert given(mc={"weight": "1"}) == ["logo.svg", "signal.csv"]
    (said,) = made.analysis.views("blinded").samples["mc"].report.warnings
    assert "do not get mass.png, note.PDF, plot," in said
    assert "mass.png" not in (made.root / "views/profile.md").read_text()
    with pytest.raises(UsageError, match=r"note\.PDF is a picture or a PDF.*papers:.*trust_files"):
        given(mc={"files": [str(made.folder / name) for name in ("mc", "mc/note.PDF")]})
    with monkeypatch.context() as patch:
        patch.setattr(history, "had_pictures", lambda _: True)
        assert len(given()) == 5
    assert len(given(data={"blind": "none"})) == 5


def test_an_analysis_of_the_released_version_keeps_them(template, tmp_path):
    old = Analysis(shutil.copytree(template / "analyses/mean", tmp_path / "mean"))
    assert history.had_pictures(old)
    history.append(old, history.ViewBuilt(view="blinded", samples={}))
    assert history.had_pictures(old)


@pytest.mark.parametrize("more", [0, MAX_SINGLE])
def test_the_pictures_of_a_software_folder_are_empty(containers, tmp_path, more):
    (folder := tmp_path / "sw/plots, old").mkdir(parents=True)
    for name in ("fit.py", "mass.png", "note.PDF", *(f"{n}.svg" for n in range(more))):
        (folder / name).write_text(name)
    samples = {"data": {"kind": "data", "files": ["a.csv"], "blind": "m > 1"}}
    settings = {"name": "a", "type": "search", "samples": samples, "software": [str(folder.parent)]}
    analysis = Analysis(tmp_path / "a").under(make_config(settings))
    sandbox = script_sandbox(analysis, tmp_path / "work", mounts=[], manifest={})
    assert sandbox.capture(f"cat '{folder}'/*")[1] == b"fit.py"
    assert (folder / "mass.png").read_text() == "mass.png"
