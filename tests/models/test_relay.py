import base64
import contextlib
import itertools
import json
import os
import re
import shlex
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from types import SimpleNamespace
from typing import Literal

import pytest
from click.testing import CliRunner
from hypothesis import given, settings
from hypothesis import strategies as st
from pydantic import BaseModel, Field
from support.model_server import Fault, ModelServer, call, say

from attobarn.cli.relay import relay
from attobarn.errors import UsageError
from attobarn.models import ContextOverflow, ModelError, Reply, Request, connect
from attobarn.models import relay as relay_module
from attobarn.models.spool import Answer, Letter, Spool
from attobarn.models.transcript import paginate


class Finding(BaseModel):
    grade: Literal["A", "B"]


class Bash(BaseModel):
    command: str = Field(description="What to run")
    findings: list[Finding] | None = None


TOOL = {"name": "bash", "description": "Run it.", "parameters": Bash.model_json_schema()}


def request(task="the task", *later, **fields):
    messages = [{"role": "system", "content": "the rules"}, {"role": "user", "content": task}]
    tools = [{"type": "function", "function": TOOL}]
    return Request(messages=[*messages, *later], tools=tools, **fields)


@pytest.fixture
def spool(tmp_path, monkeypatch):
    monkeypatch.setenv("ATTOBARN_RELAY", str(tmp_path / "a spool"))
    return Spool(tmp_path / "a spool")


def post(spool, item, channel="z"):
    letter = Letter.of(item, channel)
    spool.post(letter)
    order = len(spool.waiting())
    os.utime(spool.folder / f"{letter.id}.request.json", (order, order))
    return letter


def cli(*arguments, stdin=None):
    return CliRunner().invoke(relay, arguments, input=stdin, catch_exceptions=False).output


def test_a_conversation_by_hand(spool):
    model = connect(f"relay:{spool.folder}", channel="z")
    with ThreadPoolExecutor() as pool:
        pending = pool.submit(model.complete, request())
        shown = cli("next")
        text = "text: hi\ncalls:\n- tool: bash\n  command: |\n    echo a: b\n"
        cli("reply", "z.ask.0", "--by", "Ada", stdin=text)
    assert shown.startswith("Request z.ask.0 ")
    assert "=== system ===\nthe rules" in shown
    assert 'bash {command: string (What to run), findings?: [{grade: "A"|"B"}, ...]|null' in shown
    reply = pending.result()
    assert (reply.model, reply.message["content"], reply.usage.cost) == ("Ada", "hi", None)
    (made,) = reply.message["tool_calls"]
    assert json.loads(made["function"]["arguments"]) == {"command": "echo a: b\n"}

    url = "data:image/png;base64," + base64.b64encode(b"pixels").decode()
    result = {"role": "tool", "tool_call_id": made["id"], "content": "a: b"}
    image = {"role": "user", "content": [{"type": "image_url", "image_url": {"url": url}}]}
    post(spool, request("the task", reply.message, result, image, turn=1))
    shown = cli("next")
    assert "=== result of call 1, bash ===\na: b" in shown
    assert "the rules" not in shown
    assert Path(re.search(r"\[image: (.*\.png)\]", shown)[1]).read_bytes() == b"pixels"
    assert "the rules" in cli("next", "--all")
    assert not list(spool.folder.glob("z.ask.0*"))


def test_a_resumed_step_finds_its_reply_and_another_question_does_not(spool):
    post(spool, request())
    cli("reply", "z.ask.0", stdin='{"calls": [{"tool": "bash", "arguments": {"command": "ls"}}]}')
    for _ in range(2):
        reply = connect(f"relay:{spool.folder}", channel="z").complete(request())
        assert reply.message["tool_calls"][0]["function"]["arguments"] == '{"command": "ls"}'
    assert spool.collect(Letter.of(request("another task"), "z")) is None


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("text: a: b", "not valid YAML"),
        ("", "must be a mapping"),
        ("calls: []", "is empty"),
        ("txt: hi", "did you mean 'text'"),
        ("calls: [{command: ls}]", "needs `tool: NAME`"),
        ("calls: [{tool: bsh}]", "did you mean 'bash'"),
        ("calls: [{tool: bash}]", "needs command"),
        ("calls: [{tool: bash, command: echo a, b}]", "no argument 'b'"),
        ("calls: [{tool: bash, command: true}]", "must be text"),
        (b"text: \xff", "utf-8"),
    ],
)
def test_a_bad_reply_leaves_the_request_waiting(spool, text, message):
    letter = post(spool, request())
    with pytest.raises(UsageError, match=message):
        cli("reply", letter.id, stdin=text)
    assert spool.waiting() == [letter]


def test_a_step_that_is_redone_is_asked_anew(spool):
    letter = Letter.of(Request(messages=[], tools=[], step="1-1-critical", role="x", turn=0), "a")
    spool.answer(letter, Answer(digest=letter.digest, reply=Reply(message={})))
    spool.forget("a", "1-1-physics")
    assert spool.collect(letter)
    spool.forget("a", "1-1-critical")
    assert spool.collect(letter) is None


def test_which_request_is_next(spool):
    assert cli("next", "--wait", "0") == "No request is waiting.\n"
    post(spool, request(step="old", role="physics"))
    post(spool, request(step="new", role="critical"), "h 1")
    post(spool, request(step="going", turn=2))
    assert cli("next").split()[1] == "z.going.2"
    assert cli("next", "--role", "critical", "--role", "physics").split()[1] == "z.old.0"
    assert cli("next", "--channel", "h").split()[1].endswith(".new.0")
    assert "Request z.old.0 " in cli("reply", "z.going.2", "--next", stdin="text: done")
    with pytest.raises(UsageError, match="is not waiting"):
        cli("reply", "z.going.2", stdin="text: again")


def test_a_printed_command_keeps_to_the_repliers_share(spool):
    for step, role, channel in ("aaz", "bbz", "cay", "daz", "eaz"):
        post(spool, request(step=step, role=role), channel)
    shown = cli("next", "--role", "a", "--channel", "z")
    assert "[--by 'YOUR NAME']" in shown
    for step, more in (("d", ["--by", "A. Person"]), ("e", [])):
        line = re.search(r"Reply with: attobarn relay (.*) \[--next\]", shown)[1]
        shown = cli(*shlex.split(line), "--next", *more, stdin="text: done")
        assert f"Request z.{step}.0 " in shown
    assert "--by 'A. Person'" in shown


@pytest.mark.parametrize("who", ["nobody", "a person", "a server"])
def test_a_waiting_step_speaks_up_only_if_nobody_answers(spool, monkeypatch, who):
    said, pauses, letter = [], iter(range(3, -1, -1)), Letter.of(request(), "z")
    answer = Answer(digest=letter.digest, reply=Reply(message={}, model="m"))
    clock = SimpleNamespace(
        monotonic=itertools.count(step=1000).__next__,
        sleep=lambda _: next(pauses) or spool.answer(letter, answer),
    )
    monkeypatch.setattr(relay_module, "time", clock)
    if who == "a person":
        cli("next", "--wait", "0")
    with relay_module._only_server(spool) if who == "a server" else contextlib.nullcontext():
        relay_module.RelayModel(spool.folder, "z", said.append).complete(request())
    assert len(said) == (who == "nobody")


def test_each_page_names_the_next(spool):
    post(spool, request("".join(f"line {n}\n" for n in range(7000))))
    pages = [cli("next")]
    post(spool, request(step="other", turn=1))
    while (last := pages[-1].splitlines()[-1]).startswith("Read on"):
        pages.append(cli(*shlex.split(last.partition("attobarn relay ")[2])))
    assert len(pages) == 3
    assert max(map(len, pages)) < 29_000
    assert re.findall(r"line (\d+)", "".join(pages)) == [str(n) for n in range(7000)]


@settings(derandomize=True, database=None, deadline=None)
@given(st.text("ab\n"), st.integers(1, 9))
def test_pages_join_to_the_text(text, size):
    pages = paginate(text, size)
    assert "".join(pages) == text
    assert max(map(len, pages)) <= size


def test_the_spool_is_private(tmp_path):
    tmp_path.chmod(0o755)
    post(Spool(tmp_path), request())
    assert tmp_path.stat().st_mode & 0o777 == 0o700
    assert (tmp_path / "z.ask.0.request.json").stat().st_mode & 0o777 == 0o600


@contextlib.contextmanager
def serving(spool, model):
    options = {"jobs": 4, "rate": None, "notify": lambda line: None, "stop": threading.Event()}
    with ThreadPoolExecutor() as pool:
        server = pool.submit(relay_module.serve, spool, model, **options)
        try:
            yield lambda: relay_module.serve(spool, model, **options)
        finally:
            options["stop"].set()
            server.result()


def test_serve_forwards_several_at_once_and_passes_errors_back(spool, monkeypatch):
    together = threading.Barrier(2, timeout=60)
    answer = call(("bash", {"command": "ls"}))

    def respond(body):
        task = body["messages"][1]["content"]
        if task == "pair":
            together.wait()
        faults = {"long": Fault(400, body="prompt is too long"), "denied": Fault(401)}
        return faults.get(task, answer)

    client = connect(f"relay:{spool.folder}", channel="z")
    with ModelServer(respond) as server, ThreadPoolExecutor() as pool:
        monkeypatch.setenv("OPENAI_BASE_URL", server.url)
        with serving(spool, connect("openai:x")) as second_server:
            pair = pool.map(client.complete, [request("pair", step=step) for step in "ab"])
            assert [(r.message, r.model) for r in pair] == [(answer, "openai:x")] * 2
            with pytest.raises(UsageError, match="Another"):
                second_server()
            with pytest.raises(ContextOverflow):
                client.complete(request("long"))
            with pytest.raises(ModelError, match="denied access"):
                client.complete(request("denied"))
        pending = pool.submit(client.complete, request("short"))
        with serving(spool, connect("openai:x")):
            assert pending.result().message == answer
    assert len(server.requests) == 5


def test_serve_keeps_to_the_rate(spool, monkeypatch):
    for step in "abcdef":
        post(spool, request(step=step))
    clock = []
    monkeypatch.setattr(relay_module, "time", SimpleNamespace(monotonic=lambda: len(clock)))
    stop = SimpleNamespace(wait=clock.append, is_set=lambda: len(clock) > 25)
    model = SimpleNamespace(context_tokens=None, complete=lambda item: Reply(message=say("ok")))
    answered = threading.Semaphore(0)
    relay_module.serve(spool, model, jobs=9, rate=6, notify=lambda _: answered.release(), stop=stop)
    assert all(answered.acquire(timeout=60) for _ in range(3))
    assert [letter.request.step for letter in spool.waiting()] == ["d", "e", "f"]


def test_next_waits_for_a_folder_that_is_not_there_yet(tmp_path):
    folder = tmp_path / "later"
    with pytest.raises(UsageError, match="does not exist"):
        cli("next", "--dir", str(folder), "--wait", "0")
    assert not folder.exists()
    threading.Timer(0.3, lambda: Spool(folder).post(Letter.of(request(), "z"))).start()
    assert cli("next", "--dir", str(folder)).startswith("Request z.ask.0 ")
