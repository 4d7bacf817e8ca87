"""The sum of weights of one file, and of a sample."""

from contextlib import nullcontext
from pathlib import Path

import awkward as ak
import numpy as np
import pytest
import uproot
from support.views import build, read

from attobarn.analysis.data.books.accounts import account
from attobarn.analysis.data.reading.books import kept
from attobarn.analysis.data.reading.books.tallies import tally
from attobarn.analysis.data.samples import Sample
from attobarn.errors import UsageError

GENERATOR = np.array([2.0, 2.0, -2.0, 2.0])
EVENTS = {"genWeight": GENERATOR, "sf": np.array([0.5, 1, 1, 1]), "pt": np.array([5.0, 15, 25, 35])}
SCALED = {"cross_section": "2 pb", "luminosity": "0.5 fb^-1"}


def ntuple(path, events=EVENTS, **beside):
    with uproot.recreate(path) as file:
        for name, content in {"Events": events, **beside}.items():
            if isinstance(content, dict):
                arrays = {key: ak.Array(values) for key, values in content.items()}
                file.mktree(name, {key: array.type.content for key, array in arrays.items()})
                file[name].extend(arrays)
            else:
                file[name] = content
    return path


def nano(path, sums=(60.0, 40.0), ending="", **beside):
    runs = {f"genEventSumw{ending}": list(sums), f"genEventCount{ending}": [50] * len(sums)}
    return ntuple(path, Runs=runs | {"LHEScaleSumw": [[1.1, 0.9]] * len(sums)}, **beside)


def books(*paths, **settings):
    sample = Sample(kind="mc", files=list(map(str, paths)), **settings)
    tallies = {path.name: tally(path.name, path, sample, Path()) for path in paths}
    return account("mc", sample, list(tallies), tallies)


@pytest.mark.parametrize("ending", ["", "_"])
def test_every_entry_of_runs_counts_in_exactly_the_files_used(tmp_path, ending):
    one, two = nano(tmp_path / "a.root", ending=ending), nano(tmp_path / "b.root", [25.0])
    found = books(one, two, **SCALED)
    assert (found.sum_of_weights, found.weight, found.source) == (125, "genWeight", "Runs")
    assert (found.scale, found.expected, found.rows) == pytest.approx((8, 64, 8))
    assert books(two, **SCALED).sum_of_weights == books(two).sum_of_weights == 25


def test_pieces_that_each_carry_their_parents_sum_are_refused(tmp_path):
    def piece(name, step):
        runs = {"genEventSumw": [100.0], "genEventCount": [100]}
        scales = [[1 + step * n for n in range(-4, 5)]]
        return ntuple(tmp_path / name, Runs=runs | {"LHEScaleSumw": scales})

    first, second = piece("a.root", 0.031), piece("b.root", 0.031)
    with pytest.raises(UsageError, match=r"a\.root and b\.root keep the sum .* count twice"):
        books(first, second, **SCALED)
    stated = {"sum_of_weights": {"value": 100, "files": 2}, "weight": "genWeight"}
    assert books(first, second, **stated, **SCALED).sum_of_weights == 100
    assert books(first, piece("c.root", 0.032), **SCALED).sum_of_weights == 200
    assert books(piece("d.root", 0), piece("e.root", 0), **SCALED).sum_of_weights == 200


def test_pieces_with_no_scale_weights_are_known_by_weights_that_vary(tmp_path):
    def twins(weights):
        sums = {"genEventSumw": [weights.sum()], "genEventSumw2": [weights @ weights]}
        runs = sums | {"genEventCount": [len(weights)]}
        return books(*(ntuple(tmp_path / f"{name}.root", Runs=runs) for name in "ab"), **SCALED)

    with pytest.raises(UsageError, match="count twice"):
        twins(np.random.default_rng(0).exponential(1, 1000))
    signed = np.repeat([72.6983, -72.6983], [900, 100])
    assert twins(signed).sum_of_weights == pytest.approx(1600 * 72.6983)


SKIMS = [np.flatnonzero(np.random.default_rng(n).random(1000) < 0.4) + 1 for n in range(2)]


@pytest.mark.parametrize(
    ("events", "blocks", "are_pieces"),
    [
        (np.array_split(SKIMS[0], 2), [None, None], True),
        ([np.arange(1, 1001, 2), np.arange(2, 1001, 2)], [1, 1], True),
        (np.array_split(SKIMS[0] * 37, 2), [512, 512], True),
        (np.array_split(SKIMS[0] * 37, 2), [512, 513], False),
        (SKIMS, [1, 1], False),
        (SKIMS, [512, 512], False),
        ([SKIMS[0], SKIMS[1] + 1000], [1, 1], False),
        ([[3, 90], [500, 700]], [1, 1], False),
    ],
)
def test_pieces_with_weights_of_one_size_are_known_by_their_events(
    tmp_path, events, blocks, are_pieces
):
    runs = {"genEventSumw": [1000.0], "genEventSumw2": [1000.0], "genEventCount": [1000]}
    files = [
        ntuple(
            tmp_path / f"{name}.root",
            {"event": numbers, "genWeight": np.ones(len(numbers))},
            Runs=runs,
            **{"LuminosityBlocks": {"luminosityBlock": [block]}} if block else {},
        )
        for name, numbers, block in zip("ab", events, blocks, strict=True)
    ]
    with pytest.raises(UsageError, match="count twice") if are_pieces else nullcontext():
        assert books(*files, **SCALED).sum_of_weights == 2000


def test_runs_may_be_an_rntuple(tmp_path):
    with uproot.recreate(path := tmp_path / "a.root") as file:
        file.mkrntuple("Events", EVENTS)
        file.mkrntuple(
            "Runs", {"genEventSumw": np.array([6.0, 4]), "genEventCount": np.array([3, 2])}
        )
    assert books(path, **SCALED).scale == pytest.approx(100)


def test_factors_enter_the_scale_and_scale_factors_only_the_yield(tmp_path):
    found = books(
        nano(tmp_path / "a.root"),
        cross_section={"value": 2000, "unit": "fb", "k_factor": 1.5},
        filter_efficiency="50%",
        luminosity="500/pb",
        weight="sf * w",
        define={"w": "genWeight"},
    )
    assert (found.scale, found.expected) == pytest.approx((7.5, 22.5))


@pytest.mark.parametrize(
    "weight", [1, "sf", "sign(genWeight)", "genWeight / abs(genWeight)", "genWeight * genWeight"]
)
def test_a_weight_that_was_not_summed_is_refused(tmp_path, weight):
    with pytest.raises(UsageError, match="no sum that goes with the weight"):
        books(nano(tmp_path / "a.root"), weight=weight, **SCALED)


def test_a_skim_is_never_summed(tmp_path):
    skim, good = ntuple(tmp_path / "skim.root"), nano(tmp_path / "a.root")
    with pytest.raises(UsageError, match=r"no sum of weights is kept in skim\.root.*`whole`"):
        books(good, skim, weight="genWeight", **SCALED)
    assert books(good, skim).sum_of_weights is books(skim, weight="sf").sum_of_weights is None
    with pytest.raises(UsageError, match="it holds 4 of the 100 events"):
        books(good, sum_of_weights="whole", **SCALED)


def test_whole_files_sum_the_generators_weight_alone_and_before_any_cut(tmp_path):
    path = ntuple(tmp_path / "a.root")
    whole = {"sum_of_weights": "whole", **SCALED}
    found = books(path, weight="genWeight * sf", preselect="pt < 20", **whole)
    assert (found.sum_of_weights, found.expected, found.rows) == pytest.approx((4, 750, 2))
    assert books(path, **whole).weight == "genWeight"
    with pytest.raises(UsageError, match="which part of the weight `sf`"):
        books(path, weight="sf", **whole)
    assert books(path, weight="sf", sum_of_weights={"whole": "1"}).sum_of_weights == 4


def test_a_table_of_text_is_weighed_too(tmp_path):
    (path := tmp_path / "a.csv").write_text("weight,m\n0.5,1\n1.5,2\n")
    assert books(path, sum_of_weights="whole", **SCALED).scale == pytest.approx(500)


def test_a_histogram_or_a_tree_that_the_user_names(tmp_path):
    cutflow = np.array([50.0, 80.0, 4.0]), np.arange(4.0)
    path = ntuple(tmp_path / "a.root", cutflow=cutflow, sumWeights={"total": [30.0, 10.0]})

    def total(**where):
        return books(path, weight="genWeight", sum_of_weights=where, **SCALED).sum_of_weights

    assert total(histogram="cutflow", bin=2) == 80
    assert total(tree="sumWeights", branch="total") == 40
    for where, message in [
        ({"histogram": "cutflow"}, "which bin of cutflow"),
        ({"histogram": "cutflow", "bin": 0}, "from 1 to 3"),
        ({"histogram": "Cutflows", "bin": 1}, "did you mean 'cutflow'"),
        ({"tree": "sumWeights", "branch": "totl"}, "did you mean 'total'"),
    ]:
        with pytest.raises(UsageError, match=message):
            total(**where)


def test_a_stated_sum_is_held_against_all_that_is_known(tmp_path):
    good, skim = nano(tmp_path / "a.root"), ntuple(tmp_path / "skim.root")
    weighed = {"weight": "genWeight", **SCALED}
    for path, settings, message in [
        (good, {"sum_of_weights": 200, **weighed}, "keep a sum of 100. Some may be missing"),
        (skim, {"sum_of_weights": {"value": 9, "files": 2}, **weighed}, "stated for 2 files"),
        (skim, {"sum_of_weights": 0.5, **weighed}, "far above its sum of weights"),
        (skim, {"sum_of_weights": 200, **SCALED}, "`weight: genWeight`, or `weight: 1`"),
    ]:
        with pytest.raises(UsageError, match=message):
            books(path, **settings)
    assert books(good, sum_of_weights={"value": 200, "files": 1}, **weighed).scale == 5


def test_each_variation_has_its_sum(tmp_path):
    path = nano(tmp_path / "a.root", JES_up={key: values[:2] for key, values in EVENTS.items()})
    own = {"tree": "Runs", "branch": "genEventSumw * LHEScaleSumw[0]"}
    variations = {
        "sf": {"weight": "genWeight * sf"},
        "jes": {"tree": "JES_up"},
        "shape": {"weight": "genWeight * 1.1", "sum_of_weights": own},
    }
    found = books(path, variations=variations, **SCALED).variations
    assert [line.sum_of_weights for line in found.values()] == pytest.approx([100, 100, 110])
    assert [line.expected for line in found.values()] == pytest.approx([30, 40, 40])
    with pytest.raises(UsageError, match="no sum that goes with the weight `sf`"):
        books(path, variations={"up": {"weight": "sf"}}, **SCALED)


def test_narrowing_changes_no_sum_and_keeps_the_weights(tmp_path):
    path = nano(tmp_path / "a.root")
    settings = {"columns": ["pt"], "preselect": "pt > 10", "weight": "genWeight * sf", **SCALED}
    output, report = build(tmp_path, path, kind="mc", **settings)
    shown, found = read(output / path.name, "Events"), report.books[path.name]
    assert (found.sum_of_weights, found.rows) == (100, len(shown["pt"]))
    assert found.weighted == np.dot(shown["genWeight"], shown["sf"]) == 2


def test_the_cut_narrows_a_declared_variation_as_it_does_its_sample(tmp_path):
    varied = EVENTS | {"pt": EVENTS["pt"] - 6}
    path = nano(tmp_path / "a.root", **{"syst/down": varied, "truth": varied})
    settings = {"preselect": "pt > 10", "variations": {"jes": {"tree": "syst/down"}}, **SCALED}
    output, report = build(tmp_path, path, kind="mc", tree="Events", **settings)
    shown = {tree: read(output / path.name, tree) for tree in ("Events", "syst/down", "truth")}
    assert [list(each["pt"]) for each in shown.values()] == [
        [15, 25, 35],
        [19, 29],
        [-1, 9, 19, 29],
    ]
    assert report.books[path.name].variations["jes"][1] == sum(shown["syst/down"]["genWeight"])


def test_of_atlas_bookkeepers_the_last_count_of_the_aod_is_taken():
    def keeper(**containers):
        fields = ("name", "inputStream", "cycle", "sumOfEventWeights", "nAcceptedEvents")
        found = kept.CutBookkeepers(None)
        found._branches = {
            f"{name}Aux.{field}": type("Branch", (), {"array": lambda _, c=column: ak.Array([c])})()
            for name, rows in containers.items()
            for field, column in zip(fields, map(list, zip(*rows, strict=True)), strict=True)
        }
        return found

    rows = [
        ("AllExecutedEvents", "StreamAOD", 0, 1.0, 1),
        ("AllExecutedEvents", "StreamAOD", 2, 90.0, 9),
        ("AllExecutedEvents", "StreamDAOD_PHYS", 3, 40.0, 4),
        ("PHYSLITEKernel", "StreamAOD", 4, 30.0, 3),
    ]
    assert keeper(CutBookkeepers=rows).sum_of("mcEventWeights[0]") == kept.Kept(90, 9)
    with pytest.raises(UsageError, match="only partly processed"):
        keeper(CutBookkeepers=rows, IncompleteCutBookkeepers=rows).sum_of("mcEventWeights[0]")


def test_real_nanoaod(open_data):
    found = books(open_data("lhc_formats/nano_dy.root"), preselect="nMuon > 1", **SCALED)
    assert found.sum_of_weights == pytest.approx(15166686735.86, abs=0.01)
    ttbar = open_data("format_samples/nanoAOD_2015_CMS_Open_Data_ttbar.root")
    assert books(ttbar, sum_of_weights="whole").sum_of_weights == pytest.approx(33432083, rel=1e-6)


@pytest.mark.thorough
def test_real_physlite_keeps_the_sum_of_each_weight(open_data):
    """The file is whole, so its events must give all of the cross-section."""
    path = open_data("lhc_formats/uproot-physlite-rntuple_v1-0-0-0.root")
    varied = {"muR": {"weight": 'column("EventInfoAuxDyn:mcEventWeights")[2]'}}
    found = books(path, tree="EventData", variations=varied, **SCALED)
    assert (found.source, found.sum_of_weights) == ("CutBookkeepers", pytest.approx(81567.26))
    assert found.variations["muR"].sum_of_weights != pytest.approx(81567.26, rel=1e-3)
    assert (found.expected, found.variations["muR"].expected) == pytest.approx((1000, 1000))
