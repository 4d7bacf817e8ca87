"""Blinding functions in the analysis' image, with the files that they use."""

from dataclasses import replace

import numpy as np
import pytest
from support.views import read, write

from attobarn.analysis.data.building import build_views
from attobarn.analysis.data.functions import with_functions
from attobarn.analysis.data.imports import with_inputs
from attobarn.analysis.data.samples import Sample
from attobarn.errors import UsageError
from attobarn.sandbox import Sandbox
from attobarn.sandbox.images import image_path

# ONNX's encoding of a graph whose only node is y = Identity(x), for floats.
IDENTITY = (
    b"\x08\x08B\x02\x10\r:+\n\x10\n\x01x\x12\x01y\x22\x08Identity\x12\x01g"
    b"Z\t\n\x01x\x12\x04\n\x02\x08\x01b\t\n\x01y\x12\x04\n\x02\x08\x01"
)
CLASSIFIER = """
import contextlib, os, socket
import awkward as ak, onnxruntime

model = onnxruntime.InferenceSession("model.onnx")

def hide(events):
    assert [name for _, name in socket.if_nameindex()] == ["lo"]
    assert not os.path.exists("/job/in") and not os.path.exists("a" + ".root")
    with contextlib.suppress(Exception):
        return events["lacking"]
    assert ak.all(events.pt[:, 0] == events.m) or len(events) != 200
    return model.run(None, {"x": events["m"].astype("f4")})[0] > 140
"""
LEAKY = """
import os

def crash(events):
    print(events["m"][-1], flush=True)
    os._exit(1)

def fail(events):
    raise ValueError(events["m"][-1])

def plain(events):
    return events.pt[:, 0] > 140
"""


@pytest.fixture
def view(containers, tmp_path):
    masses = np.append(np.random.default_rng(1).uniform(100, 149.5, 198), [140, 149.75])
    file = write(tmp_path / "a.root", {"m": masses, "pt": [[m, 1.0] for m in masses]})

    def view(script, function, image="analysis", **settings):
        (tmp_path / "sr.py").write_text(script)
        sample = Sample(kind="data", files=[str(file)], blind=f"sr.py:{function}", **settings)
        tools = Sandbox(image_path("tools"))
        sandbox = with_functions(tools, [sample], lambda: replace(tools, image=image_path(image)))
        given = "data", sample, {file.name: file}, tmp_path / "view", "blinded"
        build_views(*given, secret="s", base=tmp_path, sandbox=sandbox)
        return read(tmp_path / "view" / file.name)["m"]

    return view


def test_a_classifier_decides_and_sees_neither_files_nor_a_network(view, tmp_path):
    (tmp_path / "model.onnx").write_bytes(IDENTITY)
    assert max(view(CLASSIFIER, "hide")) == 140


def test_what_the_image_lacks_may_be_in_the_workers(view):
    assert max(view(f"import typst\n{LEAKY}", "plain", trust_blind=True)) == 140


@pytest.mark.parametrize(
    ("function", "message"),
    [
        ("crash", "sr.py:crash ended its process"),
        ("fail", "sr.py:fail raised ValueError at line 9"),
    ],
)
def test_a_failure_quotes_no_event(view, function, message):
    with pytest.raises(UsageError, match=message) as caught:
        view(LEAKY, function)
    assert "149" not in str(caught.value)


def test_a_scripts_inputs_are_the_files_that_it_names(tmp_path):
    used = ["sr.py", "cuts.py", "bdt.json", "cuts.yaml", "models/fold0.onnx", "models/fold1.onnx"]
    for name in [*used, "other.json", "data/a.root", "models/a.root", "m.csv", "pt1"]:
        (tmp_path / "top" / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / "top" / name).touch()
    (tmp_path / "above.json").touch()
    (tmp_path / "top/cuts.py").write_text("open(f'{here}/cuts.yaml'); open('../above.json')")
    (tmp_path / "top/sr.py").write_text(
        "import cuts\nload('./bdt.json'); e['data']; e[f'pt{n}']; f'{n}.root'; ''; '*'; '/'\n"
        f"here / 'models' / f'fold{{n}}.onnx'; '{'é' * 200}'; '{'a' * 300}'"
    )
    found = with_inputs(tmp_path / "top/sr.py")
    assert [str(path.relative_to(tmp_path / "top")) for path in found] == used
