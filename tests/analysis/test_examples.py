"""The shipped examples, replayed as a user would run them."""

import csv
import json
import re
import shutil
import sys
from pathlib import Path

import pytest
from support.analyst import User, pdf_text
from support.export import REAL_PIXI, export, hepdata_problems, rebuild

PROJECT = Path(__file__).resolve().parents[2]
DATA = PROJECT.parent / "shared" / "data"


def local_copy(name):
    if not (DATA / name).is_dir():
        pytest.skip(f"../shared/data/{name} is absent, and tests download nothing")
    return DATA / name


def outcome(user, name):
    status = user.status(name)
    assert status["state"] == "done"
    text = pdf_text(status["note"])
    assert "This is a replay" in text
    assert "approved in advance, unreviewed" in text
    assert "did not reproduce" not in text
    assert "checks hold, with no warning" in text
    return json.loads(Path(status["results"]).read_text()), text


def replay(folder, name, data_dir):
    user = User(folder)
    user.attobarn("run", "--example", name, "--data-dir", data_dir)
    return outcome(user, name)


def printed_mass(text):
    return float(re.search(r"\b(9\d\.\d+) ±", text.split("Abstract")[1])[1])


@pytest.mark.xdist_group("zmass")
def test_zmass_on_momenta_one_percent_higher_and_then_on_the_real_ones(containers, tmp_path):
    data = local_copy("cms_zmumu") / "Zmumu_Run2011A.csv"
    with data.open() as source:
        rows = list(csv.DictReader(source))
    with (tmp_path / data.name).open("w") as target:
        writer = csv.DictWriter(target, rows[0])
        writer.writeheader()
        writer.writerows(row | {k: float(row[k]) * 1.01 for k in ("pt1", "pt2")} for row in rows)
    scaled, scaled_text = replay(tmp_path, "zmass", tmp_path)
    assert "written for other data" in scaled_text

    # The code that the replay wrote is the same, so its last run suffices.
    user = User(tmp_path)
    shutil.copyfile(data, tmp_path / "analyses/zmass/resources" / data.name)
    user.attobarn("resume", "-n", "zmass")
    status = user.status("zmass")
    mass = json.loads(Path(status["results"]).read_text())["z_mass"]
    assert 90.65 < mass["value"] < 91.25
    assert 0.02 < mass["components"]["stat"] < 0.10
    assert scaled["z_mass"]["value"] / mass["value"] == pytest.approx(1.01, abs=0.0005)
    printed = printed_mass(scaled_text) / printed_mass(pdf_text(status["note"]))
    assert printed == pytest.approx(1.01, abs=0.0015)


@pytest.mark.xdist_group("higgs")
def test_higgs(containers, tmp_path):
    results, text = replay(tmp_path, "higgs", local_copy("cms_h4l"))
    assert 2.0 < results["significance"]["value"] < 3.6
    assert 2.3 < results["expected_significance"]["value"] < 3.8
    assert 0.6 < results["mu"]["value"] < 1.25
    assert 0.3 < results["mu"]["uncertainty"] < 0.65
    assert "written for other data" not in text

    user, root, folder = User(tmp_path), tmp_path / "analyses/higgs", tmp_path / "export"
    export(user, root, folder, "--with-data", "--hepdata")
    assert hepdata_problems(folder / "hepdata.zip") == []
    assert "type: HistFactory" in (folder / "hepdata/submission.yaml").read_text()
    if REAL_PIXI:
        shutil.rmtree(root)
        assert len(re.findall(r"Phase 4\w: all \d+ numbers agree", rebuild(user, folder))) == 3


@pytest.mark.xdist_group("zprime")
def test_the_projects_own_snakefile_runs_zprime(containers, tmp_path):
    user = User(tmp_path)
    shutil.copy(PROJECT / "Snakefile", tmp_path)
    for name in ("workflow", "config", "profiles"):
        shutil.copytree(PROJECT / name, tmp_path / name)
    assert "ANALYSIS_NOTE.pdf" in user.call(sys.executable, "-m", "snakemake")
    results, text = outcome(user, "zprime")
    assert "All data in this note are simulated" in text
    # The pseudo-data hold a resonance of this mass and cross-section: see example.yaml.
    assert results["best_mass"]["value"] == 1400
    assert results["limit"]["value"] > 0.35
    assert results["global_significance"]["value"] < results["significance"]["value"]
    assert "Nothing to be done" in user.call(sys.executable, "-m", "snakemake")
