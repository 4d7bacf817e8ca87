"""A datacard, read back and fitted, gives what pyhf gives for its workspace."""

import json
import math
import re

import pytest
import uproot
from support import datacard

from attobarn.analysis.audits.refit import refit
from attobarn.analysis.export import combine, histfactory
from attobarn.analysis.export.histfactory import Workspace
from attobarn.analysis.state.results import Outputs
from attobarn.sandbox import Sandbox
from attobarn.sandbox.images import image_path


def modifier(name, kind, data=None):
    return {"name": name, "type": kind, "data": data}


def sample(name, data, *modifiers):
    return {"name": name, "data": data, "modifiers": list(modifiers)}


def workspace(channels, *parameters):
    return {
        "channels": [{"name": name, "samples": own} for name, (_, *own) in channels.items()],
        "observations": [{"name": name, "data": seen} for name, (seen, *_) in channels.items()],
        "measurements": [{"name": "m", "config": {"poi": "mu", "parameters": list(parameters)}}],
        "version": "1.0.0",
    }


MU, LUMI = modifier("mu", "normfactor"), modifier("lumi", "lumi")
TOP, FAKES = modifier("top", "normfactor"), modifier("fakes", "shapefactor")
SCALE = modifier("jet scale", "normsys", {"lo": 0.9, "hi": 1.15})
TILT = modifier("jet scale", "histosys", {"lo_data": [108, 60, 25], "hi_data": [95, 62, 37]})
HELD = modifier("held", "normsys", {"lo": 0.5, "hi": 2})
EVERY_MODIFIER = workspace(
    {
        "2 jets": (
            [160, 135, 88],
            sample("signal", [5, 30, 20], MU, LUMI, SCALE, HELD),
            sample("t t", [100, 60, 30], TOP, SCALE, TILT, modifier("mc", "staterror", [5, 4, 3])),
            sample("fakes", [20, 20, 20], FAKES),
            sample("nothing", [0, 0, 0], SCALE),
        ),
        "loose": ([130, 95, 80], sample("fakes", [100, 100, 100], FAKES)),
        "top": (
            [560],
            sample("t t", [400], TOP, modifier("few", "shapesys", [20])),
            sample("signal", [50], LUMI),
        ),
    },
    {"name": "lumi", "auxdata": [1], "sigmas": [0.1], "inits": [1], "bounds": [[0.5, 1.5]]},
    {"name": "held", "fixed": True},
)


def exported(content, folder, **bins):
    (folder / "w.json").write_text(json.dumps(content))
    record, said = {"file": "w.json", "data": "observed", "bins": bins}, []
    outputs = Outputs(likelihoods={"fit": record})
    combine.write(outputs, folder, folder, Sandbox(image_path("tools")), said.append)
    return said


def test_a_card_with_every_modifier_gives_the_workspaces_fit(containers, tmp_path):
    bins = {"2 jets": {"label": "m", "edges": [100, 120, 125, 150]}}
    assert not exported(EVERY_MODIFIER, tmp_path, **bins)
    own = refit(tmp_path / "w.json", ["significance"], Sandbox(image_path("analysis")), 1200)
    folder = tmp_path / "combine"
    card = datacard.parse(folder / "fit.txt")
    best, null = datacard.fit(card, folder).hesse(), datacard.fit(card, folder, 0)
    assert best.values["r"] == pytest.approx(own.fit.mu, abs=0.03 * own.fit.mu_error)
    assert best.errors["r"] == pytest.approx(own.fit.mu_error, rel=0.03)
    assert [math.sqrt(null.fval - best.fval)] == pytest.approx(own.values["significance"], abs=0.03)
    with uproot.open(folder / "fit.root") as file:
        assert file["n2_jets/t_t"].axis().edges().tolist() == [100, 120, 125, 150]
    assert "Combine changes the total exponentially" in (folder / "fit.txt").read_text()


def test_any_names_stay_distinct_words():
    names = ["a b", "a_b", "a__b", "data_obs", "", "1", "μ", "x\nrate 1", "$PROCESS"]
    samples = [
        sample(name, [1], MU, modifier(name or "r", "normsys", {"lo": 0.9, "hi": 1.1}))
        for name in names
    ]
    card = combine.Card(Workspace(**workspace({"#": ([3], *samples)})), {})
    for own in ([each.name for each in card.processes], [*card.parameters.values()]):
        assert len({*own} - {"r", "data_obs"}) == len(names)
        assert all(re.fullmatch(r"[A-Za-z](_?[A-Za-z0-9])*", each) for each in own)


def test_a_parameter_may_have_no_upper_bound(tmp_path):
    free = {"name": "top", "bounds": [[0, math.inf]]}
    content = workspace({"c": ([3], sample("s", [2], MU), sample("b", [2], TOP))}, free)
    (tmp_path / "w.json").write_text(json.dumps(content))
    card = combine.Card(histfactory.read(tmp_path / "w.json"), {})
    assert card.directives == ["top rateParam c b 1 [0.0,1e+30]"]


def test_a_variation_with_no_events_is_raised_and_said():
    gone = modifier("gone", "histosys", {"lo_data": [0], "hi_data": [4]})
    card = combine.Card(Workspace(**workspace({"c": ([3], sample("s", [2], MU, gone))})), {})
    assert card.histograms["c/s__goneDown"][1] == [0.002]
    assert "refuses a varied template with no events" in card.text("fit", "observed")


@pytest.mark.parametrize(
    ("modifiers", "parameters", "reason"),
    [
        ([SCALE], [], "parameter of interest is no normfactor"),
        ([MU, SCALE], [{"name": "jet scale", "auxdata": [0.5]}], "away from zero"),
        ([MU, modifier("n", "normsys", {"lo": 0, "hi": 2})], [], "not positive"),
    ],
)
def test_what_no_card_can_say_gets_none(tmp_path, modifiers, parameters, reason):
    content = workspace({"c": ([3], sample("s", [2], *modifiers))}, *parameters)
    (said,) = exported(content, tmp_path)
    assert reason in said
    assert not (tmp_path / "combine").exists()
