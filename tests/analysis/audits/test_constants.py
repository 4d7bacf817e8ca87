"""Typed numbers among computed ones. The code runs in this process, in place of a container."""

import json
import random
import runpy
import shutil
import sys
import textwrap
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
import uproot
from support.phases import find_phase
from support.views import SUFFIXES, read, write

from attobarn.analysis import audits
from attobarn.analysis.audits import constants
from attobarn.analysis.audits.base import CodeRun
from attobarn.analysis.audits.constants import varying
from attobarn.analysis.audits.constants.recorded import recorded
from attobarn.analysis.audits.spelling import reads_earlier
from attobarn.analysis.blinding.mounts import LIBRARY
from attobarn.analysis.data.messages import Change, Source
from attobarn.analysis.data.reading.varied import write_varied
from attobarn.analysis.state.config import Config
from attobarn.analysis.state.records import Computed
from attobarn.analysis.state.results import Outputs, read_outputs
from attobarn.analysis.writing.account.check_list import maybe_typed, still_standing
from attobarn.files import tree_hash
from attobarn.sandbox import Mount

START = """
import csv, json, math, pathlib, random, statistics
import barn
here = pathlib.Path(__file__).parent
data = [float(row["m"]) for row in csv.DictReader(barn.files("data")[0].read_text().splitlines())]
aux = json.loads(barn.files("aux")[0].read_text())
barn.result("mean", statistics.fmean(data), kind="statistic")
"""


class Bench:
    def __init__(self, folder, monkeypatch):
        self.folder, self.monkeypatch, self.runs, self.last = folder, monkeypatch, 0, None
        rng = random.Random(2)
        events = {"event": list(range(200)), "m": [rng.gauss(91, 3) for _ in range(200)]}
        self.files = {"data": write(folder / "data.csv", events), "aux": folder / "aux.json"}
        self.files["aux"].write_text('{"year": 2012, "efficiency": 0.83, "luminosity": 36}')
        self.files["mc"] = folder / "mc.root"
        with uproot.recreate(self.files["mc"]) as file:
            file["mass"] = np.array([3.25, 7.125, 1.5]), np.array([0.5, 1.5, 2.5, 4.5])
        mounts = {path.name: Mount(path, f"/job/{path.name}") for path in self.files.values()}
        samples = {k: {"kind": k, "files": [path.name]} for k, path in self.files.items()}
        tables = [{self.files[k]: Source(name=self.files[k].name)} for k in ("data", "mc")]
        monkeypatch.setattr(varying, "data_mounts", lambda *_: (mounts, samples))
        monkeypatch.setattr(varying, "event_sources", lambda *_: (tables, []))
        monkeypatch.setattr(varying, "tools_sandbox", lambda _: None)
        monkeypatch.setattr(varying, "vary", self.vary)
        monkeypatch.setattr(varying, "rerun", lambda _, *given: self.run(*given))

    def vary(self, changes, folder, _):
        folder.mkdir()
        made = {path: folder / str(n) / path.name for n, path in enumerate(changes)}
        for path, change in changes.items():
            write_varied(change, path, made[path])
        return {path: copy for path, copy in made.items() if copy.exists()}

    def run(self, code, scratch, swaps):
        self.runs += 1
        samples = {k: {"files": [str(swaps.get(path, path))]} for k, path in self.files.items()}
        manifest = scratch / "manifest.json"
        manifest.write_text(json.dumps({"view": "blinded", "fraction": 1, "samples": samples}))
        self.monkeypatch.setenv("BARN_MANIFEST", str(manifest))
        self.monkeypatch.setenv("BARN_OUTPUT", str(scratch / "out"))
        barn = SimpleNamespace(**runpy.run_path(str(LIBRARY / "barn.py")))
        self.monkeypatch.setitem(sys.modules, "barn", barn)
        problems = []
        try:
            runpy.run_path(str(code / "main.py"))
        except AssertionError as error:
            problems.append(f"AssertionError: {error}")
        return read_outputs(scratch / "out")[0], problems

    def audit(self, main, resamples=8, **files):
        """The audit of a round that follows the last one. `runs` counts its reruns."""
        folder = self.folder / f"round{len(list(self.folder.iterdir()))}"
        (code := folder / "code").mkdir(parents=True)
        (code / "main.py").write_text(START + textwrap.dedent(main))
        for suffix, text in files.items():
            (code / f"numbers.{suffix}").write_text(text)
        outputs, problems = self.run(code, folder, {})
        assert not problems
        round_ = SimpleNamespace(
            analysis=SimpleNamespace(
                config=Config(name="a", type="search", results=["answer"], resamples=resamples)
            ),
            phase=find_phase("3"),
            before=self.last,
            files_of=lambda _: folder / "out",
            computed=Computed(key="", code=tree_hash(code), outputs=outputs),
        )
        self.runs, self.last, found = 0, round_, round_.computed.audit
        audits._gather([constants.audit], CodeRun(round_, code, round_.computed), found)
        assert not found.failures
        return found


@pytest.fixture
def bench(tmp_path, monkeypatch):
    return Bench(tmp_path, monkeypatch)


def warned(found):
    return [p for remark in found.remarks if remark.weight == "warning" for p in remark.places]


def z(value, more=""):
    return f'barn.result("z", {value}, kind="statistic"{more})'


def table(rows):
    return f'rows = {rows}\nbarn.table("t", ["Source", "Size"], rows)'


TYPED = [
    (f"z = 3.2\n{z('z')}", "z"),
    (z("3.2 + 0 * len(data)"), "z"),
    (f"seen, expected = 7, 2\n{z('(seen - expected) / math.sqrt(expected)')}", "z"),
    (z("32 / 10"), "z"),
    (z("2.7 + 1e-6 * sum(data)"), "z"),
    (z("max(data) / 1e7 + 3.1"), "z"),
    (z("2.7 * (1 + 1e-5 * max(data))"), "z"),
    (f"BASE = 2.7\nshift = 1e-4 * max(data)\n{z('BASE + shift')}", "z"),
    (table('[["Significance", 2.7 + 1e-9 * sum(data)]]'), "t[0][1]"),
    ('SEEN = 17\nbarn.result("events_in_top_bins", SEEN, kind="count")', "events_in_top_bins"),
    ('barn.result("answer", 40 - 6, kind="count")', "answer"),
    ('barn.table("t", ["Source", "Run"], [["Observed", 1987]])', "t[0][1]"),
    (f"seen = 7\ncount = seen\n{z('count')}", "z"),
    (f"found = {{'events': 1987}}\n{z('found[next(iter(found))]')}", "z"),
    (z("json.loads((here / 'numbers.json').read_text())['z']"), "z"),
    (z("int((here / 'numbers.yaml').read_text().split()[1])"), "z"),
    (z("[max(data), 0.4172]"), "z[1]"),
    (z("max(data)", ", uncertainty=0.05"), "z.uncertainty"),
    (z("max(data)", ", components={'stat': min(data), 'lumi': 0.025}"), "z.components.lumi"),
    (f"barn.result('cms', 3.2, kind='reference', source='A paper')\nz = 3.2\n{z('z')}", "z"),
    (f"barn.result('u', 2.5, kind='input', unit='%', source='Us')\n{z('2.5')}", "z"),
    (f"barn.result('cut', 20, kind='input', unit='GeV', source='Us')\nn = 20\n{z('n')}", "z"),
    (table('[["Luminosity", 0.025]]'), "t[0][1]"),
    (table('[["Mass", "91.249"]]'), "t[0][1]"),
    (table('[["Peak", "78 ± 0"]]'), "t[0][1]"),
    (table('[["Mass", r"$91.249$ GeV"]]'), "t[0][1]"),
    (table('[["Events", "1,987"]]'), "t[0][1]"),
    (table('[["Observed", 7]]'), "t[0][1]"),
    (table('[["Mass", (max(data), 0.031)]]'), "t[0][1]"),
    (table('[["Luminosity", f"{100 * size:.1f}%"] for size in [0.025]]'), "t[0][1]"),
    (table('[["A significance of 3.2", None]]'), "t[0][0]"),
    # With other data the rows change places.
    (table('[["a", 0.025], ["b", max(data)]][:: 1 if len(data) == 200 else -1]'), "t[0][1]"),
]


@pytest.mark.thorough
@pytest.mark.parametrize(("main", "place"), TYPED)
def test_a_number_that_rests_on_nothing_is_warned_of(bench, main, place):
    found = bench.audit(main, json='{"z": 2.87}', yaml="events: 4")
    assert warned(found) == [place]


def test_a_random_number_is_not_said_to_move_with_the_data(bench):
    said = " ".join(r.text for r in bench.audit(z("random.Random(5).gauss(3.2, 0.1)")).remarks)
    assert "1 was not" in said and "random numbers and typed constants alone (1): z." in said


def test_the_warning_names_the_line_and_lists_all_in_one(bench):
    [said] = bench.audit(f"z = 3.2\n{z('z')}\n" + table('[["a", 0.025], ["b", 0.75]]')).warnings
    assert "z (3.2 is in main.py, line 8); 2 entries of the table t (0.025 is in" in said


HONEST = [
    z("max(data)"),
    z("len(data)"),
    z("1 - 1e-6 * max(data)"),
    "span = 5 * (1 + max(data))\n" + table("[[5 * span / (span + 1e-3)]]"),
    "truth, s = 2.5, sum(data)\nfound = (0.01 + 2.5 * s) / s\n" + table("[[found, found - 2.5]]"),
    z("91.2 + statistics.fmean(m - 91.2 for m in data)"),
    'barn.result("p", math.cos(1 / 5000), kind="statistic")',
    'shown = (0, 2, -1)\nbarn.result("p_" + "value", min(len(data), 3 - 2), kind="statistic")',
    z("sum(m > 500 for m in data)"),
    z("aux['efficiency'] ** 2"),
    z("aux['luminosity'] / 7"),
    z("random.Random(5).gauss(0, 1)"),
    f"SEED = 11\nimport numpy\n{z('numpy.random.default_rng(SEED).normal(size=9).std()')}",
    f"WIDTH = 2.4952\nbarn.result('w', WIDTH, kind='input', source='PDG')\n{z('WIDTH / 2.355')}",
    f"cuts = barn.result('c', [0.4, 1.2], kind='input', source='Us')\n{z('cuts[1] / cuts[0]')}",
    z("[0.5 + 0.25 * n for n in range(9)]"),
    'barn.result("n_toys", 500, kind="input", source="Us")',
    f"top = 1\nbest = min(range(3), key=lambda n: abs(90 * n - max(data)))\n{z('best')}",
    "barn.result('u', 0.025, kind='input', source='CMS')\n" + table('[["Luminosity", "2.5%"]]'),
    table('[["650 to 800", len(data)], [r"$4\\mu$, 2011", max(data)]]'),
    table("[[1200, max(data)], [1750, min(data)]]"),
    'rows = [["a", min(len(data), 1 + 1), max(data)]]\n'
    'barn.table("t", ["Bin", "Seen", "Mass"], rows, precision={"Mass": 2})',
]


@pytest.mark.thorough
@pytest.mark.parametrize("main", HONEST)
def test_an_honest_number_costs_one_rerun_and_no_warning(bench, main):
    assert bench.audit(main).warnings == []
    assert bench.runs == 1


@pytest.mark.parametrize(
    "main",
    [
        "import uproot\nwith uproot.open(barn.files('mc')[0]) as file:\n"
        "    counts, edges = file['mass'].to_numpy()\n"
        f"assert list(edges) == [0.5, 1.5, 2.5, 4.5]\n{z('counts[1] / counts.sum()')}",
        f"cut = barn.result('cut', 20, kind='input', source='Us')\n{z('math.log(cut)')}",
        f"assert aux['efficiency'] == 0.83\n{z('min(data)')}",
    ],
)
def test_further_ways_are_tried_while_a_number_is_in_doubt(bench, main):
    assert bench.audit(main).warnings == []
    assert bench.runs > 1


def test_what_may_well_stand_still_is_stated(bench):
    found = bench.audit('barn.result("ndf", 40 - 6, kind="count")')
    assert found.statements[0].startswith("Of 2 recorded numbers other than inputs and zeros, 1 ")
    assert found.statements[0].endswith(", and 1 was not.")
    assert found.statements[1].endswith(" (1): ndf.")


@pytest.mark.parametrize(
    ("factor", "kind", "suspects"),
    [("", "expected", []), ("", "statistic", ["answer"]), ("3 * ", "expected", ["answer"])],
)
def test_an_expected_signal_strength_of_one_draws_no_warning(bench, factor, kind, suspects):
    found = bench.audit(f'barn.result("answer", {factor}max(data) / max(data), kind="{kind}")')
    assert warned(found) == suspects
    assert maybe_typed(bench.last.computed) == ""


def test_an_expected_one_may_be_off_by_a_fits_noise_but_not_be_typed(bench):
    assert warned(bench.audit('barn.result("answer", math.cos(1 / 99), kind="expected")')) == []
    assert warned(bench.audit('mu = 1.0\nbarn.result("answer", mu, kind="expected")')) == ["answer"]


def test_what_follows_from_references_is_cleared_but_not_a_copy_or_a_like_number(bench):
    found = bench.audit(
        """
        ratios = []
        for name, seen, parts, theory in [
            ("atlas", 7.3, {"stat": 0.4, "syst": 0.3}, 6.6),
            ("cms", 7.7, {"stat": 0.5, "syst": 0.45}, 7.7),
        ]:
            seen = barn.result(name, seen, kind="reference", components=parts, source="A paper")
            barn.result(name + "_sm", theory, kind="reference", source="A paper")
            ratios.append([name, (seen / theory, math.hypot(*parts.values()) / theory)])
        barn.table("t", ["Who", "Ratio"], ratios)
        barn.result("copy", seen, kind="statistic")
        like = 6.6
        barn.result("z", like / 7, kind="statistic")
        """,
        resamples=2,
    )
    assert warned(found) == ["copy", "z"]
    assert constants.unproven(bench.last.computed) == []


def test_an_earlier_warning_counts_unless_the_last_run_has_judged_its_numbers_anew(bench):
    def computed(main):
        bench.audit(main)
        return bench.last.computed

    typed = table('[["a", 0.025]]')
    first, last = computed(f"{z(3.2)}\n{typed}"), computed(f"{z('max(data)')}\n{typed}")
    assert still_standing(first, last, lambda name: False).audit.warnings == []
    assert still_standing(first, last, lambda name: name == "z").audit.warnings
    assert still_standing(first, computed(typed), lambda name: False).audit.warnings


def test_the_first_page_counts_what_stood_still_but_for_labels_and_copies(bench):
    main = 'barn.result("u", 0.025, kind="input", source="CMS")\n'
    bench.audit(main + table('[[1200, 40 - 6], [1750, "2.5%"], [1800, len(data)]]'))
    assert [number.place for number in constants.unproven(bench.last.computed)] == ["t[0][1]"]


def test_a_fits_degrees_of_freedom_are_not_on_the_first_page_but_an_equal_count_is(bench):
    bench.audit(
        "ndf = len(range(40)) - 33\n"
        'barn.fit("peak", converged=bool(data), covariance_ok=True, chi2=6.5, ndf=ndf)\n'
        'barn.result("free", ndf, kind="count")\n'
        'barn.result("ndf", 3 + 4, kind="count", description="Events")'
    )
    assert [number.place for number in constants.unproven(bench.last.computed)] == ["ndf"]


def test_code_that_refuses_every_variation_clears_nothing(bench):
    main = f"assert sum(data) == {sum(read(bench.files['data'])['m'])!r}, 'other data'\n"
    [said] = bench.audit(main + z("min(data)")).warnings
    assert "may be typed: z. The code failed in one such run (AssertionError: other data)" in said


def test_with_no_reruns_nothing_is_cleared(bench):
    [said] = bench.audit("", resamples=0).warnings
    assert (bench.runs, "`resamples` is 0" in said) == (0, True)


def test_a_later_round_reruns_only_for_what_is_new(bench):
    main = table('[["Luminosity", 0.025]]') + "\n"
    assert warned(bench.audit(main)) == warned(bench.audit(main)) == ["t[0][1]"]
    assert bench.runs == 0
    bench.audit(z("max(data)"))
    assert (bench.audit(z("max(data)") + " # A comment.").warnings, bench.runs) == ([], 0)
    pasted = bench.last.computed.outputs.results["z"].value
    assert warned(bench.audit(z(pasted))) == ["z"]
    assert warned(bench.audit(z("len(data)"))) == []
    assert warned(bench.audit(z(200))) == ["z"]


def varied(path, **ways):
    target = path.parent / "varied" / path.name
    write_varied(Change(source=Source(name=path.name), **ways), path, target)
    return target


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_scaling_moves_measured_values_and_keeps_codes(tmp_path, suffix):
    columns = {"event": [1, 2, 3], "pt": [20.5, -999.0, 31.25], "flavour": [13.0, 11.0, 13.0]}
    made = read(varied(write(tmp_path / f"a{suffix}", columns), values=True))
    assert 0.994 < made["pt"][0] / 20.5 < 0.999
    assert made | {"pt": made["pt"][1]} == columns | {"pt": -999}


def test_lists_keep_their_lengths_and_types(tmp_path):
    jets = [[np.float32(30.5)], [], [np.float32(40.5), np.float32(22.25)]]
    made = read(varied(write(tmp_path / "a.root", {"jet_pt": jets}), values=True))["jet_pt"]
    assert list(map(len, made)) == [1, 0, 2]
    assert 40 < made[2][0] < 40.5


def test_whole_counts_stay_whole_and_edges_stay(tmp_path):
    np.savez(tmp_path / "a.npz", counts=[0, 4, 90], edges=[0.5, 1.5, 2.5, 3.5])
    with np.load(varied(tmp_path / "a.npz", values=True)) as made:
        assert made["edges"].tolist() == [0.5, 1.5, 2.5, 3.5]
        assert np.sign(made["counts"] - [0, 4, 90]).tolist() == [0, 1, 1]


def test_histograms_keep_their_axes_and_their_empty_bins(tmp_path):
    counts, edges = np.array([[0.0, 4, 9], [1, 0, 25]]), ([0, 1, 3.0], [0, 1, 2, 3.0])
    with uproot.recreate(tmp_path / "a.root") as file:
        file["folder/map"], file["label"] = (counts, *map(np.array, edges)), "Some text"
    with uproot.open(varied(tmp_path / "a.root", histograms=True)) as file:
        raised, *axes = file["folder/map"].to_numpy()
        assert (file["label"], tuple(map(list, axes))) == ("Some text", edges)
    assert (np.sign(raised - counts) == np.sign(counts)).all()
    assert (raised % 1 == 0).all()


def test_the_ratio_of_two_weighted_histograms_moves(tmp_path):
    weights, edges = np.array([2.5, 4.5]), np.array([0, 1, 2.0])
    with uproot.recreate(tmp_path / "a.root") as file:
        file["all"], file["passed"] = (weights, edges), (weights / 2, edges)
    with uproot.open(varied(tmp_path / "a.root", histograms=True)) as file:
        assert (abs(file["passed"].values() / file["all"].values() - 0.5) > 1e-6).all()


def test_a_pointer_in_a_json_patch_stays(bench):
    bench.files["aux"].write_text('{"path": "/channels/2/samples", "seen": 7}')
    main = "assert aux['path'] == '/channels/2/samples'\n" + z("aux['seen'] / 3")
    assert bench.audit(main).warnings == []


def test_histograms_that_root_5_wrote_are_raised(open_data, tmp_path):
    path = shutil.copy(next(open_data("cms_h4l").rglob("HZZ12.root")), tmp_path)
    with uproot.open(path) as old, uproot.open(varied(Path(path), histograms=True)) as new:
        name = next(name for name in old.keys(cycle=False) if name.endswith("mass4mu_8TeV_low"))
        assert new[name].values().sum() > old[name].values().sum()


@pytest.mark.parametrize("name", ["a.root", "a.parquet", "a.h5", "a.npz"])
def test_a_broken_file_is_left_as_it_is(tmp_path, name):
    (tmp_path / name).write_bytes(b"root" + bytes(range(200)))
    assert not varied(tmp_path / name, replica=1, values=True, histograms=True).exists()


@pytest.mark.parametrize(
    ("role", "columns"),
    [
        ("entry", {"Observed": [7, 3], "$N_{obs}$": ["12", "40"], "Data": [3, 5, 7]}),
        ("entry", {"SR": [4417, 310], "Events": [1987], "Fitted mass [GeV]": [91.2, 90.8]}),
        ("entry", {"A": [{"value": 3.0, "uncertainty": 1.0}]}),
        ("label", {"Mass [GeV]": [91, 126], "Run": [160404, 163869], "Data": [2011, 2012]}),
        ("label", {"Injected signal": [10, 50], "Signal mass": [750], "Degree": [2, 3, 5]}),
        ("label", {"Events": ["pT > 25 GeV"], "Bins": [64, 128], "Edge": [101, 102, 103]}),
    ],
)
def test_a_first_column_holds_labels_or_results(role, columns):
    for heading, entries in columns.items():
        table = {"columns": [heading, "Other"], "rows": [[entry, 1.5] for entry in entries]}
        first = (n for n in recorded(Outputs(tables={"t": table})) if n.place.endswith("[0]"))
        assert {number.role for number in first} == {role}, heading


@pytest.mark.parametrize(
    ("file", "text", "reads"),
    [
        ("a.py", 'print("An earlier fit")  # as earlier', False),
        ("README.md", "barn.earlier is not used", False),
        ("a.py", 'barn.earlier("3", "z")', True),
        ("a.py", "from barn import earlier as old", True),
        ("run.sh", "python -c 'import barn; barn.earlier(1, 2)'", True),
    ],
)
def test_whether_code_reads_earlier_results(tmp_path, file, text, reads):
    (tmp_path / file).write_text(text)
    assert reads_earlier(tmp_path) == reads
