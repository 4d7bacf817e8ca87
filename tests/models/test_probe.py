"""The call that proves a model before a run, and the names of models that the project gives."""

import re
import subprocess

import pytest
from support.manual import PROJECT
from support.model_server import KEY, Fault, call, probe_answer, say
from support.vendors import VLLM, Anthropic, OpenAI

from attobarn.analysis.operations.readiness import try_models
from attobarn.analysis.state.config import make_config
from attobarn.errors import UsageError
from attobarn.models import catalog, settings
from attobarn.models.probe import probe, proven

pytestmark = pytest.mark.filterwarnings("ignore::ResourceWarning", "ignore::DeprecationWarning")


def test_no_default_or_documented_model_has_been_shut_down():
    listed = subprocess.check_output(["git", "ls-files"], cwd=PROJECT, text=True).splitlines()
    # The changelog names what has gone.
    files = [n for n in listed if re.fullmatch(r"(?!tests/|CHANGELOG).*\.(md|py|toml|yaml)", n)]
    text = "\n".join((PROJECT / name).read_text() for name in files)
    providers = "|".join([*settings.packaged_providers(), "anthropic", "azure", "bedrock"])
    named = set(re.findall(rf"\b({providers}):([a-z][\w./:-]*\w)", text))
    named |= {(name, p.default_model) for name, p in settings.packaged_providers().items()}
    assert ("openai", "gpt-6.1-sol") in named
    assert [pair for pair in named if catalog.retired(catalog.entry(*pair))] == []
    at_vendors = [pair for pair in named if pair[0] in ("openai", "anthropic", "gemini", "bedrock")]
    assert [pair for pair in at_vendors if not catalog.entry(*pair)] == []
    assert catalog.retired(catalog.entry("openai", "gpt-5")) == "2026-12-11"


@pytest.fixture
def serve(monkeypatch):
    def using(server):
        for name, value in server.env.items():
            monkeypatch.setenv(name, value)

    return using


def test_one_call_proves_a_model(serve):
    with OpenAI(None) as server:
        serve(server)
        assert "calls tools and sees pictures; its window is 922,000 tokens" in probe(server.spec)
    assert len(server.requests) == 1


@pytest.mark.parametrize(
    ("kind", "spec", "words"),
    [
        (OpenAI, "openai:gpt-5", "shutdown was set for 2026-12-11.\nopenai offers .*gpt-6.1-sol"),
        (Anthropic, "anthropic:claude-sonet-5-5", "anthropic offers .*claude-sonnet-5-5"),
        (VLLM, "hosted_vllm:other", f"hosted_vllm offers {VLLM.model}"),
    ],
)
def test_a_missing_model_is_answered_with_those_on_offer(serve, kind, spec, words):
    with kind(None) as server:
        serve(server)
        with pytest.raises(UsageError, match=words):
            proven(spec, print)


def blind(body):
    return probe_answer(body) and call(("report", {"colour": "none"}))


def refusing(body):
    has_image = "base64" in str(body)
    return Fault(400, body={"error": "Not a multimodal model"}) if has_image else blind(body)


@pytest.mark.parametrize(
    ("answer", "words"),
    [
        (lambda body: say("It is red."), "did not call the tool"),
        (lambda body: say('<tool_call>{"name": "report"}</tool_call>'), "--tool-call-parser"),
        (blind, "did not see the one in a test"),
        (refusing, "Not a multimodal model.*images = false"),
    ],
)
def test_a_model_that_fails_the_test_is_refused(scripted, answer, words):
    run = scripted(None, spec="openai:gpt-4o")
    run.server.probe, run.server.key = answer, KEY
    with pytest.raises(UsageError, match=f"(?s){words}.*openai offers large, small"):
        proven("openai:gpt-4o", print)


@pytest.mark.parametrize("answer", [blind, refusing])
def test_a_model_that_makes_no_claim_to_see_goes_on_without_figures(scripted, answer):
    scripted(None).server.probe = answer
    said = []
    (model,) = try_models(
        make_config({"name": "a", "type": "search", "model": "openai:x"}), said.append
    )
    assert not model.takes_images
    assert said == ["warning: openai:x reviews without figures, and the note will say so."]


def test_a_window_that_holds_no_brief_is_refused_before_the_run(scripted):
    scripted(None).server.pages["/v1/models"] = {"data": [{"id": "x", "max_model_len": 4096}]}
    with pytest.raises(UsageError, match="window of 4,096 tokens"):
        try_models(make_config({"name": "a", "type": "search", "model": "openai:x"}), print)
