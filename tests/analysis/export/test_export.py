"""Exporting the lifecycle's analysis, and rebuilding it with no attobarn."""

import json
import re
import shutil
import statistics
from pathlib import Path
from types import SimpleNamespace
from urllib.parse import unquote

import pytest
import yaml
from support.analyst import CODE, KEY, User, pdf_text
from support.export import export, hepdata_problems, rebuild
from support.lifecycle import MASSES
from support.phases import find_phase

from attobarn.analysis.data.samples import Sample
from attobarn.analysis.export import writing
from attobarn.analysis.export.rebuild import CHECKSUM_LINE
from attobarn.analysis.export.recipe import Recipe
from attobarn.analysis.state.folder import Analysis
from attobarn.errors import UsageError
from attobarn.files import load, save, sha256, tree_hash

pytestmark = pytest.mark.xdist_group("lifecycle")

FIXTURES = Path(__file__).parents[2] / "fixtures"
PER_FILE = {
    "each/run.sh": "tail -n +2 /job/data/data/* | cut -d, -f3 > masses; mkdir out; mv masses out",
    "merge/run.sh": "mkdir out; cat /job/parts/data/data/*/masses > out/all",
    "kept/one/run.sh": "mkdir out; echo 7 > out/seven",
    "diagnostics/run.sh": 'python code/diagnostics/study.py "$(cat /job/merged/kept/one/seven)"',
    "diagnostics/study.py": "import barn, sys\n"
    "barn.result('more', barn.main_result('events')['value'] + int(sys.argv[1]), kind='count')",
    "main.py": re.sub(r"masses = .*", "masses = list(map(float, open('/job/merged/all')))", CODE),
}


def export_here(root, target):
    said = []
    flags = {"with_data": False, "with_hepdata": False, "licence": None}
    writing.export(Analysis(root), target, **flags, notify=said.append)
    return said


@pytest.fixture(scope="module")
def stranger(tmp_path_factory):
    return User(tmp_path_factory.mktemp("stranger"), in_process=True)


@pytest.fixture(scope="module")
def exported(life, stranger):
    """The export as it was written."""
    folder, flags = stranger.folder / "export", ["--with-data", "--hepdata", "--license", "MIT"]
    said = export(stranger, life.base / "done", folder, *flags)
    assert "the code publishes no likelihood" in said
    return folder


@pytest.fixture(scope="module")
def rebuilt(exported, stranger):
    folder = shutil.copytree(exported, stranger.folder / "moved elsewhere")
    said = rebuild(stranger, folder)
    assert re.search(r"Phase 4b: all \d+ numbers agree, exactly\nPhase 4c: all", said)
    assert "Figures: 1 of 1 are the same" in said
    return folder


def test_it_rebuilds_the_numbers_and_the_note(life, rebuilt):
    name = "results/results.json"
    assert (rebuilt / name).read_text() == (life.base / "done" / name).read_text()
    assert pdf_text(rebuilt / "results/ANALYSIS_NOTE.pdf") == life.text


def test_other_data_are_refused_or_else_the_note_says_so(rebuilt, stranger):
    folder = shutil.copytree(rebuilt, stranger.folder / "other data", symlinks=True)
    data, sums = folder / "data/data/events.csv", folder / "data/SHA256SUMS"
    data.write_text(data.read_text() + "1,1,1000\n")
    assert "data/data/events.csv is another file" in rebuild(stranger, folder, status=1)
    sums.write_text(f"\ufeff{sha256(data).upper()} *data/data/events.csv\r\n")
    for name, more in (("note/ANALYSIS_NOTE.md", "We see 4.2 sigma."), ("code/run.sh", "# Mine")):
        (folder / name).write_text(f"{(folder / name).read_text()}\n{more}\n")
    assert "results.events.value: 400 became 401" in rebuild(stranger, folder, status=1)
    text = pdf_text(folder / "results/ANALYSIS_NOTE.pdf")
    assert "in 401 events" in text
    assert "This rebuild differs from the original run" in text
    edits = "code/run.sh, note/ANALYSIS_NOTE.md, data/data/events.csv."
    first_page = text.split("Contents")[0]
    assert f"edited after its export, in {edits}" in first_page
    assert "version 1, edited after export" in first_page


def test_steps_on_each_file_a_blinding_function_and_data_left_out(stage, user):
    stage("done")
    analysis = Analysis(user.root)
    final = analysis.passed(find_phase("4c"))
    for name, text in PER_FILE.items():
        for folder in (final.code, analysis.folder(final.phase) / "src"):
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            (folder / name).write_text(text)
    for name, record in (("draft", final.draft), ("computed", final.computed)):
        record.code = tree_hash(final.code)
        save(final.folder / f"{name}.json", record)
    (user.folder / "edges.py").write_text("LOW, HIGH = 120, 130\n")
    function = "def hide(events):\n    return (events['m'] > LOW) & (events['m'] < HIGH)\n"
    (user.folder / "region.py").write_text(f"from edges import LOW, HIGH\n{function}")
    config, blind = user.root / "analysis.yaml", f"blind: {user.folder}/region.py:hide"
    config.write_text(re.sub(r"blind: .*", blind, config.read_text()))
    user.resume()

    folder, rows = user.folder / "export", user.data.read_text()
    user.data.write_text(rows + "1,1,1\n")
    with pytest.raises(UsageError, match="not as it was when the results were made"):
        export_here(user.root, folder)
    user.data.write_text(rows)
    export(user, user.root, folder)
    assert [path.name for path in (folder / "data").iterdir()] == ["SHA256SUMS"]
    for path in (user.folder / "region.py", user.folder / "edges.py"):
        path.unlink()
    shutil.rmtree(user.root)
    assert "Phase 4c: all" in rebuild(user, folder)
    results = json.loads((folder / "results/results.json").read_text())
    assert results["mean"]["value"] == pytest.approx(statistics.fmean(MASSES))
    assert results["more"]["value"] == len(MASSES) + 7
    assert len(list(folder.glob("work/each/*/out/masses"))) == 2  # the full and the blinded view


def test_observed_data_are_left_out_though_a_blinding_function_names_them(tmp_path):
    for name in ("events.csv", "cuts.csv"):
        (tmp_path / name).write_text("m\n125\n")
    (tmp_path / "region.py").write_text("TRIED_ON, CUTS = 'events.csv', 'cuts.csv'")
    samples = {"data": Sample(kind="data", files=["events.csv"], blind="region.py:hide")}
    config = SimpleNamespace(samples=samples, image=None)
    analysis = SimpleNamespace(root=tmp_path, config=config, path=tmp_path.joinpath)
    writing._copy_data(SimpleNamespace(analysis=analysis, raw={}), tmp_path / "to", with_data=False)
    assert [path.name for path in (tmp_path / "to").rglob("*.csv")] == ["cuts.csv"]


def test_it_holds_no_key_and_no_path_of_this_machine(life, exported):
    files = [path for path in exported.rglob("*") if path.is_file()]
    words = (KEY, str(life.base), str(exported.parent))
    assert not [path for path in files for word in words if word.encode() in path.read_bytes()]


def test_the_crate_lists_every_file_with_its_checksum_and_no_entity_is_missing(exported):
    text = (exported / "ro-crate-metadata.json").read_text()
    graph = {entity["@id"]: entity for entity in json.loads(text)["@graph"]}
    listed = {unquote(p["@id"]): graph[p["@id"]]["sha256"] for p in graph["./"]["hasPart"]}
    files = [p for p in exported.rglob("*") if p.is_file() and p.name != "ro-crate-metadata.json"]
    assert listed == {str(path.relative_to(exported)): sha256(path) for path in files}
    assert "pixi.lock" in listed
    assert not [n for n in re.findall(r'"@id": "(?!http)(.*)"', text) if n not in graph]
    assert graph["#run"]["object"] == {"@id": "data/data/events.csv"}
    assert graph["#model-1"]["name"] == "openai:test"
    assert graph["./"]["license"] == {"@id": "https://spdx.org/licenses/MIT"}


def test_what_reana_is_given_and_asked_for_exists(exported, rebuilt):
    spec = yaml.safe_load((exported / "reana.yaml").read_text())
    inputs, outputs = ({*spec[k]["files"], *spec[k]["directories"]} for k in ("inputs", "outputs"))
    assert {"Snakefile", "pixi.lock", "plan.json", "code", "earlier", "data", "tools"} < inputs
    assert all((exported / name).exists() for name in inputs)
    assert all((rebuilt / name).exists() for name in outputs)


def test_hepdatas_validator_accepts_the_submission(exported):
    assert hepdata_problems(exported / "hepdata.zip") == []
    (mean,) = yaml.safe_load((exported / "hepdata/table_1.yaml").read_text())["dependent_variables"]
    assert mean["header"] == {"name": "mean", "units": "GeV"}
    assert mean["values"][0]["value"] == round(statistics.fmean(MASSES) + 7, 2)


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        ("mkdir ../out; touch ../out/mine", "not an empty folder"),
        ("rm results/*.pdf", "Only a finished analysis"),
        ("rm -r views", "views of the data are missing"),
        ("echo >> phase4c*/rounds/1/code/run.sh", "changed since its review"),
        ("echo >> phase4c*/src/main.py", "has been edited"),
        ("echo >> results/figures/mass.png", "not as the code made it"),
    ],
)
def test_what_was_not_reviewed_is_not_exported(life, stranger, tmp_path, spoil, message):
    root = shutil.copytree(life.base / "done", tmp_path / "mean", symlinks=True)
    stranger.call("bash", "-c", spoil, cwd=root)
    before = set(tmp_path.glob("out/*"))
    with pytest.raises(UsageError, match=message):
        export_here(root, tmp_path / "out")
    assert set(tmp_path.glob("out/*")) == before


def test_an_interrupted_export_leaves_no_folder(tmp_path):
    with pytest.raises(KeyboardInterrupt), writing._filling(tmp_path / "out"):
        raise KeyboardInterrupt
    assert not (tmp_path / "out").exists()


def test_annotations_in_the_note_are_not_exported(life, tmp_path, monkeypatch):
    monkeypatch.setenv("PIXI_EXE", "false")
    root = shutil.copytree(life.base / "done", tmp_path / "mean", symlinks=True)
    clean = (pdf := root / "results/ANALYSIS_NOTE.pdf").read_bytes()
    pdf.write_bytes(clean + b"% I doubt this.")
    flags = {"with_data": False, "with_hepdata": True, "licence": None}
    writing.export(Analysis(root), tmp_path / "out", **flags, notify=print)
    assert [path.read_bytes() for path in (tmp_path / "out").rglob(pdf.name)] == [clean] * 2


def test_with_no_network_the_export_is_written_and_says_what_it_lacks(life, tmp_path, monkeypatch):
    monkeypatch.setenv("PIXI_EXE", "false")
    assert "Run `pixi lock` in the export" in export_here(life.base / "done", tmp_path)[-1]
    assert (tmp_path / "Snakefile").exists()


@pytest.mark.parametrize("rest", ["  a/b c.csv", " *./a/b c.csv", "\tdata/a/b c.csv "])
def test_checksums_as_people_make_them(rest):
    assert CHECKSUM_LINE.findall(f"\n{'f' * 64}{rest}\n\n") == [("f" * 64, "a/b c.csv")]


def test_a_stored_plan_opens():
    plan = load(FIXTURES / "export/plan.json", Recipe)
    assert plan.steps[plan.final].needs == ["phases/4b", "views/full/data", "views/blinded/data"]
