"""The range of calls and cost."""

import random

import pytest
from support.manual import PROJECT
from support.phases import PHASES, find_phase

from attobarn.analysis.agents.estimate import estimate
from attobarn.analysis.operations.examples import example_names
from attobarn.analysis.state.config import make_config
from attobarn.analysis.state.phases import TURNS

PROVIDERS = """
[providers.site]
base_url = "http://127.0.0.1:9"
[providers.site.models]
flat = {input_price = 10, output_price = 100}
caching = {input_price = 10, output_price = 100, cached_price = 1}
blind = {input_price = 10, output_price = 100, images = false}
small = {input_price = 10, output_price = 100, context_tokens = 16000}
"""


@pytest.fixture(autouse=True)
def prices(tmp_path, monkeypatch):
    (tmp_path / "attobarn").mkdir()
    (tmp_path / "attobarn/providers.toml").write_text(PROVIDERS)
    monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path))


def expected(model="site:flat", until=None, **settings):
    config = make_config({"name": "a", "type": "search", "model": model, **settings})
    return estimate(config, until and find_phase(until))


def test_one_phase_worked_out():
    found = expected("site:caching", "1", max_turns=2, max_iterations=1)
    assert found.calls == (5, 10)
    # Low: the executor sends 4,000 and 5,500 tokens, and the three reviewers 4,000 each.
    low = 10 * (5500 + 3 * 4000) + 1 * 4000 + 100 * (2 * 1000 + 3 * 250)
    # High: two turns each. A reviewer's brief has twelve figures of 1,500 tokens.
    briefs = 2 * 12_000 + 3 * 30_000
    high = 10 * (1.2 * briefs + 5500 + 4 * 4500) + 1 * 0.8 * briefs + 100 * (6000 + 8 * 2000)
    assert low / 1e6 - 0.01 < found.cost[0] <= low / 1e6
    assert high / 1e6 <= found.cost[1] < high / 1e6 + 0.01


def test_the_manual_gives_the_calls_of_the_default_settings():
    low, high = expected().calls
    assert f"{low} to {high} model calls" in (PROJECT / "docs/preview.md").read_text()


@pytest.mark.thorough
@pytest.mark.parametrize("name", example_names())
def test_a_recordings_replies_are_within_the_range(name):
    steps = (PROJECT / "examples" / name / "recording").glob("*.jsonl")
    low, high = expected().calls
    assert low <= sum(step.read_text().count("\n") for step in steps) <= high


def test_replays_and_local_models_are_free_and_relays_unknown():
    assert expected("replay:x").cost == expected("ollama:any").cost == (0, 0)
    assert "replayed" in str(expected("replay:x"))
    assert "replayed" not in str(expected("replay:x", models={"writer": "ollama:any"}))
    for model in ("relay:x", "site:unlisted"):
        found = expected(models={"writer": model}, max_cost=5)
        assert found.cost is None
        assert model in str(found)
        assert expected(models={"writer": model}, until="3").cost == expected(until="3").cost


def test_each_role_is_priced_by_its_own_model():
    shares = [expected("ollama:any", models={role: "site:flat"}).cost[1] for role in TURNS]
    assert all(shares)
    assert sum(shares) == pytest.approx(expected().cost[1], abs=0.07)


def test_what_makes_it_cheaper():
    usual = expected().cost[1]
    for model in ("site:caching", "site:blind", "site:small"):
        assert expected(model).cost[1] < usual
    for setting in ({"max_turns": 5}, {"max_iterations": 1}, {"output_limit": 2000}):
        assert expected(**setting).cost[1] < usual


def test_max_cost():
    low, high = expected().cost
    assert expected(max_cost=high + 1) == expected()
    assert expected(max_cost=low + 1).cost == (low, low + 1)
    assert expected(max_cost=0.001).cost == (0.001, 0.001)
    assert "unfinished at $0.001" in str(expected(max_cost=0.001))


@pytest.mark.thorough
def test_higher_limits_never_lower_the_range():
    draw = random.Random(1)
    for _ in range(10):
        limits = {
            "max_turns": draw.choice([1, 2, 7, 60, 10**9]),
            "max_iterations": draw.randint(1, 6),
        }
        until = draw.choice(PHASES).id
        less = expected("site:small", until, **limits)
        more = expected("site:small", until, **{key: 2 * n for key, n in limits.items()})
        assert 0 < less.calls[0] <= less.calls[1] <= more.calls[1]
        assert 0 < less.cost[0] <= less.cost[1] <= more.cost[1]
        steps = 6 * (find_phase(until).index + 1) * limits["max_iterations"]
        assert less.calls[1] <= steps * limits["max_turns"]
