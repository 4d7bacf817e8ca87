"""What a job is given, and what is made of its answer."""

import math

import pytest
from support.campaigns import TASK, end

from attobarn.campaign import worker
from attobarn.errors import AttobarnError
from attobarn.models import settings

TOKEN, KEY = "eyJ.a-grid-token.xyz", "sk-a-model-key-0123456789"
BLABBING = TASK.replace(
    '    print("working',
    """    print("header:", os.environ.get("BEARER_TOKEN"))
    return {"env": {n: v for n, v in os.environ.items() if n[:3] in ("BEA", "DB_", "OPE", "MY_")}}
    print("working""",
)


@pytest.mark.parametrize(
    ("error", "fails"),
    [
        *((fine, False) for fine in (0.03, 0, 2, [0.1, -0.2], "0.03", "3%", None, False, "")),
        ({"stat": 0.1, "syst": [0.2, 0.3], "unit": "pb"}, False),
        (math.nan, False),
        *((bad, True) for bad in ("no input", True, ["no input"], {"code": 2, "text": "boom"})),
    ],
)
def test_a_number_under_error_is_an_uncertainty(error, fails):
    source = "def f(args, target): return {'value': 1, 'error': args}"
    outcome = worker.evaluate({"source": source, "function": "f", "args": error, "target": {}})
    assert bool(outcome["error"]) == fails


@pytest.fixture
def tokens(lab, monkeypatch):
    given = {"BEARER_TOKEN": TOKEN, "DB_PASSWORD": "open sesame"}
    for name, value in (given | {"OPENAI_API_KEY": KEY, "MY_TOKEN": KEY}).items():
        monkeypatch.setenv(name, value)
    (lab.root / "task.py").write_text(BLABBING)


def test_a_job_gets_its_token_and_leaves_it_nowhere(lab, tokens):
    assert "Jobs will not get DB_PASSWORD. To pass one on" in lab.do("check")
    (keeper := lab.keeper()).start(2)
    keeper.collect()
    got = lab.results()["x=2"]["env"]
    assert got.get("BEARER_TOKEN") == "[BEARER_TOKEN]"
    assert not got.keys() & {"DB_PASSWORD", "OPENAI_API_KEY", "MY_TOKEN"}
    stored = "".join(path.read_text() for path in lab.root.parent.rglob("*") if path.is_file())
    assert "header: [BEARER_TOKEN]" in stored
    assert TOKEN not in stored

    lab.configure(systems={"here": lab.system(secrets=["DB_PASSWORD"])}, objective=None)
    said = lab.do("check", "--try", '{"x": 1}')
    assert 'DB_PASSWORD="[DB_PASSWORD]"' in said
    assert "Jobs will not get BEARER_TOKEN" in said
    assert list((settings.config_folder() / "keys").iterdir()) == []


@pytest.mark.parametrize(
    ("system", "reason"),
    [
        ({"secrets": ["OPENAI_API_KEY"]}, "no job gets a model's key"),
        ({"secrets": ["MY_TOKEN"]}, "no job gets a model's key"),
        ({"secrets": ["NO_TOKEN"]}, "Set NO_TOKEN"),
        ({"secrets": ["BEARER_TOKEN"], "backend": "iri"}, "cannot be sent through iri"),
        ({"secrets": ["BEARER_TOKEN"], "backend": "globus"}, "cannot be sent through globus"),
    ],
)
def test_a_secret_that_cannot_be_passed_is_refused(lab, tokens, system, reason):
    lab.configure(systems={"here": lab.system(**system)})
    with pytest.raises(AttobarnError, match=reason):
        lab.do("check")


def test_the_model_is_the_options_then_the_configs_then_the_variables(lab):
    _, first = lab.script([end(finished=True)])
    _, second = lab.script([end(finished=True)])
    lab.env["ATTOBARN_MODEL"] = first
    assert first in lab.do("run")
    lab.configure(model=second)
    assert second in lab.do("run")
    assert first in lab.do("run", "--model", first)
    assert lab.json("status")["model_calls"] == 3
