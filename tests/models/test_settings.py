import importlib.util
import json
import random
import subprocess
import sys
from pathlib import Path

import pytest

from attobarn.api import preview_analysis
from attobarn.errors import UsageError
from attobarn.models import DEFAULT_MODEL, catalog, connect
from attobarn.models.settings import key_names, resolve


@pytest.mark.parametrize(
    ("spec", "provider", "model"),
    [
        (DEFAULT_MODEL, "cborg", "lbl/cborg-coder"),
        ("openai/gpt-5", "cborg", "openai/gpt-5"),
        ("ollama", "ollama", "gemma4:e4b"),
        ("ollama:", "ollama", "gemma4:e4b"),
        ("ollama:qwen3:8b", "ollama", "qwen3:8b"),
        ("bedrock:claude-v1:0", "bedrock", "claude-v1:0"),
    ],
)
def test_spec(monkeypatch, spec, provider, model):
    monkeypatch.setenv("CBORG_API_KEY", "k")
    endpoint = resolve(spec)
    assert (endpoint.provider, endpoint.model) == (provider, model)


@pytest.mark.parametrize(
    ("spec", "message"),
    [
        ("opnai:gpt-5", "did you mean 'openai'"),
        ("openai:gpt-5", "Set OPENAI_API_KEY"),
        ("anthropic:claude-sonnet-4-5", "Set ANTHROPIC_API_KEY"),
        ("bedrock:", "no default model"),
        ("replay:", "Name a folder"),
        ("replay:nowhere", "not a recording"),
    ],
)
def test_connect_refuses(spec, message):
    with pytest.raises(UsageError, match=message):
        connect(spec)


@pytest.mark.parametrize("prefix", ["", "openai:"])
def test_a_key_in_place_of_the_model_is_refused_and_not_repeated(monkeypatch, prefix):
    monkeypatch.setenv("OPENAI_API_KEY", key := "sk-0123456789abcdefghij")
    with pytest.raises(UsageError, match="OPENAI_API_KEY was given as the model") as caught:
        connect(prefix + key)
    assert key not in str(caught.value)


@pytest.mark.parametrize(
    "key", ["sk-proj-0123456789abcdefghij", "AIza" + "Sy-0" * 9, "gsk_" + "a1" * 26, "0f" * 16]
)
@pytest.mark.parametrize("prefix", ["", "openai:", "OPENAI_API_KEY="])
def test_nor_does_a_preview_repeat_a_key_that_is_not_set(tmp_path, prefix, key):
    with pytest.raises(UsageError, match="looks like a key") as caught:
        preview_analysis("Why?", name="a", type="search", model=prefix + key, base_dir=tmp_path)
    assert key not in str(caught.value)


def test_layers_override_field_by_field(configure, monkeypatch):
    hepagent = Path.home() / ".hepagent" / "config"
    configure('[providers.amsc]\ndefault_model="a"\napi_key_env="LAB_TOKEN"', folder=hepagent)
    configure('[config]\nLAB_TOKEN="first"\nHEPAGENT_YOLO=false', "env_vars.toml", hepagent)
    configure('[providers.amsc]\ndefault_model="b"\nimages=false\nmodels.b.context_tokens=9')
    endpoint = resolve("amsc")
    assert (endpoint.model, endpoint.key) == ("b", "first")
    assert endpoint.base_url == "https://api.i2-core.american-science-cloud.org"
    assert (connect("amsc").takes_images, connect("amsc").context_tokens) == (False, 9)
    assert connect("amsc:a").context_tokens is None
    configure('[config]\nLAB_TOKEN="second"', "env_vars.toml")
    monkeypatch.setenv("LAB_TOKEN", "")
    assert resolve("amsc").key == "second"
    monkeypatch.setenv("LAB_TOKEN", "third\n")
    assert resolve("amsc").key == "third"
    assert "third" not in repr(resolve("amsc"))
    monkeypatch.setenv("MISTRAL_API_KEY", "m")
    assert {"LAB_TOKEN", "CBORG_API_KEY", "MISTRAL_API_KEY"} <= key_names()


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("[providers.lab", "cannot be parsed"),
        ("[lab]\nimages=true", r"under \[providers\]"),
        ("[providers.lab]\nbaseurl='x'", "did you mean 'base_url'"),
        ("[providers.lab]\ninput_price=-1", "input_price"),
        ("[providers.lab]\nimages=true", "needs a base_url"),
        ("[providers.lab]\nbase_url='localhost:1'", "must begin with http"),
        ("[providers.lab]\nbase_url='http://127.0.0.1:1'\napi_key_env='LAB'", "Set LAB"),
    ],
)
def test_bad_configuration(configure, text, message):
    configure(text)
    with pytest.raises(UsageError, match=message):
        connect("lab:model")


def test_connect_imports_no_sdk(monkeypatch):
    monkeypatch.setenv("ANTHROPIC_API_KEY", "k")
    script = (
        "import sys; from attobarn.models import connect; connect('ollama'); connect('anthropic:x')"
        "; assert not {'openai', 'litellm', 'httpx2', 'yaml'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", script], check=True)


def test_catalog_agrees_with_parsing_the_whole_table():
    package = Path(importlib.util.find_spec("litellm").origin).parent
    table = json.loads((package / "model_prices_and_context_window_backup.json").read_bytes())
    for name in [*random.Random(1).sample(sorted(table), 30), list(table)[-1]]:
        assert catalog.entry("none", name) == table[name]
    assert catalog.entry("none", "no-such-model") == {}
