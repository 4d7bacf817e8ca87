"""The shipped examples, started as the manual says, and replayed."""

import csv
import json
import re
import shutil
import sys
from itertools import pairwise
from pathlib import Path

import pytest
import tomlkit
from support.analyst import Analyst, pdf_text
from support.cluster import own_slurm
from support.estimate import assert_within_estimate
from support.export import export, hepdata_problems, pixi_for, rebuild
from support.manual import PROJECT, Typist, block
from support.vendors import OpenAI
from support.waiting import wait_for

from attobarn.analysis.operations.examples import load_example
from attobarn.files import sha256, write_atomic
from attobarn.models.replay import ReplayModel
from attobarn.models.spool import Answer, Spool
from attobarn.resources import cache_folder
from attobarn.sandbox.programs import find_pixi

# higgs is resampled as often as the checks ask. Twice is enough to replay zmass.
ALL_ROLES = "panel: true\nresamples: 2"
FIRST_STEP = "[phase 1, round 1, executor] ended with replayed turn "


def as_if_downloaded(name, copies):
    for file, download in load_example(name).downloads.items():
        assert sha256(copies / file) == download.sha256
        write_atomic(cache_folder() / "downloads" / download.sha256, (copies / file).read_bytes())


@pytest.fixture
def user(containers, tmp_path):
    """Someone at the top of a checkout. Its pixi has the project's tasks, and installs nothing."""
    shutil.copy(PROJECT / "Snakefile", tmp_path)
    for name in ("workflow", "config", "profiles", "scripts"):
        shutil.copytree(PROJECT / name, tmp_path / name)
    manifest = tomlkit.parse((PROJECT / "pixi.toml").read_text())
    for table in ("dependencies", "pypi-dependencies", "feature", "environments"):
        del manifest[table]
    (tmp_path / "pixi.toml").write_text(tomlkit.dumps(manifest))
    return Typist(tmp_path, in_process=True)


def outcome(user, name):
    status = user.status(name)
    assert status["state"] == "done"
    assert_within_estimate(Path(status["root"]))
    text = pdf_text(status["note"])
    assert "This is a replay" in text
    assert "approved in advance, unreviewed" in text
    assert "did not reproduce" not in text
    assert "checks hold, with no warning" in text
    return json.loads(Path(status["results"]).read_text()), text


def printed_mass(text):
    return float(re.search(r"\b(9\d\.\d+) ?±", text.split("Abstract")[1])[1])


def check_revision(user, mass):
    root = user.folder / "analyses/zmass"
    results, first = root / "results", sha256(root / "results/ANALYSIS_NOTE.pdf")
    shutil.copytree(PROJECT / "examples/zmass", user.folder / "examples/zmass")
    settings = root / "analysis.yaml"
    settings.write_text(settings.read_text().replace("panel: true\n", ""))
    user.type("revise", slice(1))
    status = user.status("zmass")
    assert (status["version"], status["signed_by"]) == (2, None)
    assert sha256(results / "versions/1/ANALYSIS_NOTE.pdf") == first
    revised = json.loads((results / "results.json").read_text())["z_mass"]
    assert revised["value"] == pytest.approx(mass["value"])
    assert revised["components"].keys() - mass["components"].keys() == {"isolation"}
    text = pdf_text(status["note"])
    assert "2 by a reply, 3 by a change of the text, 2 by a new cross-check and 1 by a" in text
    assert "This is a replay in part" in text and "The code changed after unblinding" in text
    assert "checks hold, with no warning" in text
    assert "Comment 8" in pdf_text(results / "RESPONSES.pdf")
    assert "This note reverses that use" in pdf_text(results / "DIFF.pdf")


@pytest.mark.xdist_group("zmass")
def test_zmass_with_the_readmes_model_then_revised_and_then_on_higher_momenta(
    open_data, user, tmp_path, pytestconfig
):
    data = open_data("cms_zmumu") / "Zmumu_Run2011A.csv"
    [model] = re.findall(r"--model (\S+)", block("question"))
    recording = PROJECT / "examples/zmass/recording"
    replies = {
        path.stem: [json.loads(line) for line in path.read_text().splitlines()]
        for path in recording.glob("*.jsonl")
    }
    analyst = Analyst(replies)
    shutil.copyfile(data, tmp_path / data.name)
    with OpenAI(analyst) as server:
        user.variables = server.env
        given = ("--data-dir", tmp_path, "--model", model, *user.settings(ALL_ROLES))
        user.attobarn("run", "--example", "zmass", *given)
    assert server.refusals == []
    assert sorted(analyst.asked) == sorted(
        (step, turn) for step in replies for turn in range(len(replies[step]))
    )
    status = user.status("zmass")
    assert status["state"] == "done"
    assert_within_estimate(Path(status["root"]))
    text = pdf_text(status["note"])
    assert model.partition(":")[2] in text
    assert "checks hold, with no warning" in text
    mass = json.loads(Path(status["results"]).read_text())["z_mass"]
    assert 90.65 < mass["value"] < 91.25
    assert 0.02 < mass["components"]["stat"] < 0.10

    if pytestconfig.option.exhaustive:
        check_revision(user, mass)
    version = user.status("zmass")["version"]

    # The code that the model wrote is the same, so its last run suffices.
    with data.open() as source:
        rows = list(csv.DictReader(source))
    with (tmp_path / "analyses/zmass/resources" / data.name).open("w") as target:
        writer = csv.DictWriter(target, rows[0])
        writer.writeheader()
        writer.writerows(row | {k: float(row[k]) * 1.01 for k in ("pt1", "pt2")} for row in rows)
    user.attobarn("resume", "-n", "zmass")
    scaled = json.loads(Path(status["results"]).read_text())["z_mass"]
    assert scaled["value"] / mass["value"] == pytest.approx(1.01, abs=0.0005)
    printed = printed_mass(pdf_text(status["note"])) / printed_mass(text)
    assert printed == pytest.approx(1.01, abs=0.0015)
    text = pdf_text(status["note"])
    assert "saw other data" in text
    assert ("written for other data" in text) == (version > 1)  # Only the revision is a replay.
    status = user.status("zmass")
    assert (status["version"], status["signed_by"]) == (version + 1, None)


@pytest.mark.xdist_group("higgs")
def test_higgs(open_data, user, tmp_path, pytestconfig):
    (tmp_path / "DIR").symlink_to(open_data("cms_h4l"))
    user.begin("examples", slice(2, 3), FIRST_STEP)
    user.attobarn("resume", "-n", "higgs")
    results, text = outcome(user, "higgs")
    assert 2.0 < results["significance"]["value"] < 3.6
    assert 2.3 < results["expected_significance"]["value"] < 3.8
    assert 0.6 < results["mu"]["value"] < 1.25
    assert 0.3 < results["mu"]["uncertainty"] < 0.65
    assert "written for other data" not in text

    user.type("record")
    name = "examples/higgs/recording/4a-1-executor.jsonl"
    assert (tmp_path / name).read_text() == (PROJECT / name).read_text()

    root, folder = tmp_path / "analyses/higgs", tmp_path / "export"
    pixi_for(user, real=pytestconfig.option.exhaustive)
    export(user, root, folder, "--with-data", "--hepdata")
    assert hepdata_problems(folder / "hepdata.zip") == []
    assert "type: HistFactory" in (folder / "hepdata/submission.yaml").read_text()
    assert {file.suffix for file in (folder / "combine").iterdir()} == {".txt", ".root"}
    if pytestconfig.option.exhaustive:
        shutil.rmtree(root)
        said = rebuild(user, folder)
        outcomes = dict(re.findall(r"Phase (\w+): (\w+) \d* ?(?:numbers|values)", said))
        assert outcomes == dict.fromkeys(["4c", *outcomes], "all")


def published(path):
    """Each bin's value and its uncertainties down and up, by its edges, for |y| < 0.5."""
    table = re.search(r"(?s)BEGIN \S+ \S+/d01-x01-y01\n(.*?)\nEND", path.read_text())[1]
    rows = (map(float, line.split()) for line in table.splitlines() if line[:1].isdigit())
    return {(round(x - left), round(x + right)): rest for x, left, right, *rest in rows}


def test_jets_begins(open_data, user, tmp_path):
    (tmp_path / "DIR").symlink_to(open_data("cms_jets"))
    assert "the blinded view is ready" in user.begin("examples", slice(3, 4), FIRST_STEP)


@pytest.mark.exhaustive
@pytest.mark.xdist_group("jets")
def test_jets_agrees_with_cms(open_data, user, tmp_path):
    (data := tmp_path / "DIR").symlink_to(open_data("cms_jets"))
    user.type("examples", slice(3, 4))
    status = user.status("jets")
    root, text = Path(status["root"]), pdf_text(status["note"])
    assert status["state"] == "done"
    assert_within_estimate(root)
    assert "This is a replay" in text and "written for other data" not in text
    assert re.search(r"may be typed: 3 entries of Table \d", text)
    staged = {path.name for path in (root / "resources").iterdir()}
    assert staged == {"output-DATA-1.root", "output-MC-1.root"}

    spectrum = json.loads(Path(status["results"]).read_text())["spectrum"]
    ours = dict(zip(pairwise(spectrum["edges"]), spectrum["value"], strict=True))
    table = published(data / "reference/CMS_2011_S9086218.yoda")
    compared = {ends: row for ends, row in table.items() if ends[0] >= 97 and ends[1] <= 737}
    assert len(compared) == len(spectrum["covariance"]) == 20
    for ends, (value, down, up) in compared.items():
        assert value - down <= ours[ends] <= value + up, ends

    export(user, root, tmp_path / "export", "--hepdata")
    assert hepdata_problems(tmp_path / "export/hepdata.zip") == []


@pytest.mark.xdist_group("zprime")
def test_zprime_goes_from_attobarn_to_slurm_and_on_to_the_projects_snakefile(slurm_installed, user):
    user.begin("examples", slice(1), FIRST_STEP)
    user.begin("own slurm", slice(None), ", compute]")
    (user.folder / "slurm.conf").touch()
    gone = user.env | {"SLURM_CONF": str(user.folder / "slurm.conf")}
    assert "with --profile local" in user.attobarn("resume", "-n", "zprime", status=1, env=gone)
    user.call(sys.executable, "-m", "snakemake", "--until", "phase3")
    assert [phase["status"] for phase in user.status("zprime")["phases"][:3]] == ["pass"] * 3

    assert "ANALYSIS_NOTE.pdf" in user.call(sys.executable, "-m", "snakemake")
    results, text = outcome(user, "zprime")
    assert "All data in this note are simulated" in text
    # The pseudo-data hold a resonance of this mass and cross-section: see example.yaml.
    assert results["best_mass"]["value"] == 1400
    assert results["limit"]["value"] > 0.35
    assert results["global_significance"]["value"] < results["significance"]["value"]
    assert "Nothing to be done" in user.call(sys.executable, "-m", "snakemake")


def test_zmass_begins_from_its_download(open_data, user):
    as_if_downloaded("zmass", open_data("cms_zmumu"))
    user.begin("examples", slice(1, 2), FIRST_STEP)
    assert user.status("zmass")["model_calls"] > 0


def test_pixi_begins_the_example_that_it_is_told(open_data, user):
    as_if_downloaded("higgs", open_data("cms_h4l"))
    path = f"{Path(find_pixi()).parent}:{user.env['PATH']}"
    user.begin("config", slice(None), "the blinded view is ready", PATH=path)
    assert [path.name for path in user.folder.glob("analyses/*")] == ["higgs"]


@pytest.mark.exhaustive
def test_higgs_begins_as_a_job_with_a_sites_profile(open_data, slurm_installed, user):
    as_if_downloaded("higgs", open_data("cms_h4l"))
    with own_slurm() as slurm:
        slurm["PATH"] = f"{Path(sys.executable).parent}:{slurm['PATH']}"
        assert ", controller: " in user.type("submit", slice(1, None), **slurm)
        log = user.folder / "analyses/higgs/logs/progress.log"
        wait_for(lambda: "the blinded view is ready" in log.read_text())
        assert "Slurm job" in user.attobarn("cancel", "-n", "higgs", env=user.env | slurm)


@pytest.mark.exhaustive
def test_a_new_recording_of_higgs_gets_as_far_as_its_first_reviewer(open_data, user):
    as_if_downloaded("higgs", open_data("cms_h4l"))
    spool, author = Spool(user.folder / "spool"), ReplayModel(PROJECT / "examples/higgs/recording")

    def reviewer_waits():
        waiting = spool.waiting()
        for letter in waiting:
            if letter.request.step.endswith("executor"):
                reply = author.complete(letter.request)
                spool.answer(letter, Answer(digest=letter.digest, reply=reply))
        return any(letter.request.step.endswith("physics") for letter in waiting)

    with user.typing("relay") as read_to:
        wait_for(reviewer_waits)
        assert "higgs.1-1-physics.0" in read_to("You are a senior")
