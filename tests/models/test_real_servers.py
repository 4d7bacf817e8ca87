"""The client and the agent loop against a real llama.cpp, a real Ollama and a real LiteLLM proxy.

The model behind them is real too, but so small that it calls a tool only after worked examples,
which the scripted server gives first. Hosted models behind the proxy are stand-ins.
"""

import io
import json
from contextlib import ExitStack, suppress
from itertools import pairwise
from types import SimpleNamespace

import pytest
from PIL import Image
from support import local_servers
from support.model_server import call, say
from support.terminal import Desk
from support.vendors import Anthropic, OpenAI

from attobarn.agent.journal import restore
from attobarn.agent.loop import Agent, run_agent
from attobarn.agent.tools.base import tool
from attobarn.models import ContextOverflow, ModelError, Request, connect

pytestmark = pytest.mark.xdist_group("servers")
LLAMA_WINDOW, OLLAMA_WINDOW, VENDOR_WINDOW = 2048, 768, 3000
WINDOWS = {"llama:tiny": LLAMA_WINDOW, "ollama:tiny": OLLAMA_WINDOW, "lab:small": LLAMA_WINDOW}
WORDS = ("one", "two", "three", "four", "five", "six")
SYSTEM = "Run each command with bash."


class Halt(Exception):
    pass


@pytest.fixture(scope="module")
def servers(model_servers, tmp_path_factory):
    home = tmp_path_factory.mktemp
    with ExitStack() as stack:
        start = stack.enter_context
        llama = start(local_servers.llama_cpp(home("llama"), LLAMA_WINDOW))
        ollama = start(local_servers.ollama(home("ollama"), OLLAMA_WINDOW))
        gpt, claude = (start(kind(None, VENDOR_WINDOW)) for kind in (OpenAI, Anthropic))
        root = ollama.removesuffix("/v1")
        behind = {
            "small": ("hosted_vllm/tiny", llama, "none"),
            "cutting": ("ollama_chat/tiny", root, "none"),
            "large": ("openai/gpt-6.1-sol", gpt.url, gpt.key),
            "careful": ("anthropic/claude-sonnet-5-5", claude.url, claude.key),
        }
        fields = ("model", "api_base", "api_key")
        aliases = {name: dict(zip(fields, to, strict=True)) for name, to in behind.items()}
        proxy = start(local_servers.litellm_proxy(home("proxy"), aliases, root))
        yield SimpleNamespace(llama=llama, ollama=ollama, lab=proxy, gpt=gpt, claude=claude)


@pytest.fixture
def settings(servers):
    """The providers.toml of a user of these servers, with more lines for Ollama."""

    def text(max_tokens=1, ollama=""):
        brief = f"parameters = {{ temperature = 0, {max_tokens = } }}\nretry_seconds = 0"
        return f"""
            [providers.llama]
            base_url = '{servers.llama}'
            {brief}
            [providers.ollama]
            base_url = '{servers.ollama}'
            {brief}
            {ollama}
            [providers.lab]
            base_url = '{servers.lab}'
            api_key_env = 'LAB_API_KEY'
            retry_seconds = 0
            [providers.lab.models.small]
            {brief}
            [providers.lab.models.cutting]
            {brief}
        """

    return text


@pytest.fixture(autouse=True)
def user(configure, settings, monkeypatch):
    configure(settings())
    monkeypatch.setenv("LAB_API_KEY", local_servers.PROXY_KEY)


def asking(*texts):
    roles = ("user", "assistant")
    return Request(messages=[{"role": roles[n % 2], "content": t} for n, t in enumerate(texts)])


def echo(word):
    return call(("bash", {"command": f"echo {word}"}))


def work(model, journal, turns, padding):
    """Run until the journal has `turns` turns, and give its state and the commands that ran.

    Each result asks for the next command, after the text that `padding` has for its word.
    """
    ran = []

    def bash(command: str) -> str:
        """Run a command."""
        ran.append(command)
        word = command.removeprefix("echo ")
        following = dict(pairwise(WORDS)).get(word, "more")
        return f"{padding.get(word, '')}Run echo {following}"

    def halt():
        if len(restore(journal).turns) >= turns:
            raise Halt

    with suppress(Halt):
        agent = Agent(model, SYSTEM, [tool(bash)])
        run_agent(agent, "Run echo one", journal=journal, before_call=halt)
    return restore(journal), ran


@pytest.mark.parametrize("spec", WINDOWS)
def test_a_real_model_calls_tools_in_a_conversation_that_outgrew_its_window(
    spec, scripted, configure, settings, tmp_path
):
    journal, padding = tmp_path / "journal.jsonl", {"one": "ok\n" * 3000}
    state, _ = work(scripted(*map(echo, WORDS)).model, journal, 3, padding)
    assert not state.compaction.elided

    configure(settings(max_tokens=60))
    model = connect(spec)
    state, ran = work(model, journal, 5, padding)
    assert ran == ["echo four", "echo five"]  # Only the first call's result asks for the second.
    assert state.compaction.elided and model.context_tokens == WINDOWS[spec]


@pytest.mark.parametrize("spec", ["llama:tiny", "ollama:tiny"])
def test_the_server_tells_its_window(spec):
    model = connect(spec)
    assert model.complete(asking("Say yes.")).usage.prompt_tokens < 20
    assert model.context_tokens == WINDOWS[spec]


def test_a_proxy_that_does_not_know_the_window_passes_on_the_refusal_that_tells_it():
    model = connect("lab:small")
    model.complete(asking("Say yes."))
    assert model.context_tokens is None
    with pytest.raises(ContextOverflow):
        model.complete(asking("a " * 5000))
    assert model.context_tokens == LLAMA_WINDOW


@pytest.mark.parametrize("spec", WINDOWS)
@pytest.mark.parametrize("texts", [["a " * 5000], ["a " * 200] * 25], ids=["one", "many"])
def test_a_prompt_that_cannot_fit_is_never_answered(spec, texts):
    with pytest.raises(ContextOverflow):
        connect(spec).complete(asking(*texts))


def test_a_reply_to_a_prompt_that_ollama_cut_behind_the_proxy_is_not_used():
    with pytest.raises(ContextOverflow, match="read only"):
        connect("lab:cutting").complete(asking(*["a " * 400] * 5))


@pytest.mark.parametrize("spec", WINDOWS)
def test_a_task_that_cannot_fit_ends_the_run_with_the_window_named(spec):
    with pytest.raises(ContextOverflow, match=f"context of {WINDOWS[spec]} tokens"):
        run_agent(Agent(connect(spec), SYSTEM), "a " * 5000)


def test_ollama_takes_the_window_that_the_user_sets(configure, settings):
    configure(settings(ollama="context_tokens = 128"))
    with pytest.raises(ContextOverflow):
        connect("ollama:tiny").complete(asking("a " * 200))


@pytest.mark.parametrize("spec", WINDOWS)
def test_a_picture_that_a_blind_model_was_not_shown_is_reported(spec):
    picture = io.BytesIO()
    Image.new("RGB", (16, 16), "red").save(picture, "PNG")
    agent = Agent(connect(spec), "", max_turns=1)
    assert run_agent(agent, "Say yes.", images=[picture.getvalue()]).shown == set()


@pytest.mark.parametrize("spec", ["ollama:absent", "lab:absent"])
def test_an_unknown_model_is_refused_and_others_are_offered(spec):
    model = connect(spec)
    with pytest.raises(ModelError, match=r"refused the request.*absent"):
        model.complete(asking("Say yes."))
    assert {"tiny:latest", "small"} & set(model.offered())


def through_the_proxy(vendor, alias, journal):
    """Six turns, in which the stand-in refuses a request as too long, and nothing else."""
    replies = [*map(echo, WORDS[:5]), say("Done.")]
    vendor.respond = lambda body: replies.pop(0)
    notes = []
    model = connect(f"lab:{alias}", notify=notes.append)
    state, ran = work(model, journal, 6, dict.fromkeys(WORDS[:3], "ok\n" * 1500))
    assert state.done and len(ran) == 5 and state.compaction.elided
    assert {refusal.rule for refusal in vendor.refusals} == {"overflow"} and not notes
    assert state.totals.cost > 0


def test_an_alias_for_gpt_keeps_its_reasoning_and_stores_nothing(servers, tmp_path):
    gpt = servers.gpt
    through_the_proxy(gpt, "large", tmp_path / "journal.jsonl")
    assert set(gpt.paths) == {"/v1/responses"}
    assert all(body["store"] is False for body in gpt.requests)
    assert all(body["reasoning"]["effort"] != "none" for body in gpt.requests)
    carried = [item.get("encrypted_content") for item in gpt.requests[-1]["input"]]
    assert list(gpt.private)[-2] in carried


def test_an_alias_for_claude_goes_on_thinking_after_a_compaction(servers, tmp_path):
    claude = servers.claude
    through_the_proxy(claude, "careful", tmp_path / "journal.jsonl")
    # The second block follows a result that was shortened, so it is void from then on.
    _, second, *_, previous, _ = claude.private
    assert second in str(claude.requests[2])
    assert second not in str(claude.requests[-1]) and previous in str(claude.requests[-1])


def test_a_chat_moves_to_a_real_model_which_calls_a_tool(settings, tmp_path):
    with Desk(tmp_path / "desk") as desk:
        desk.write(desk.config / "providers.toml", settings(max_tokens=60))
        desk.write(".agents/agents/tiny.md", "---\ntools: bash\n---\nRun the command with bash.")
        assert "model.gguf" in desk.call("list-models", "-p", "llama").stdout
        for word in WORDS[:2]:
            desk.script += [echo(word), say(f"It printed {word}.")]
            desk.call("run", "--yolo", "--chat", "c", "-a", "tiny", f"Run echo {word}")
        # With no --yolo, whatever it writes is refused.
        words = ("run", "--chat", "c", "--model", "llama:tiny", "--max-turns", "1", "--json")
        report = json.loads(desk.call(*words, "Run echo three", status=1).stdout)
    first = report["calls"][0]
    assert (first["tool"], first["status"]) == ("bash", "refused")
    assert first["arguments"]["command"].startswith("echo")
    assert report["prompt_tokens"] > 500 and report["cost"] is None
