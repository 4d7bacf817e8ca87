"""A real model behind llama.cpp's server. scripts/tiny_model.py says how to get both."""

import os
import shutil
import socket
import subprocess
from contextlib import suppress
from pathlib import Path
from urllib.request import urlopen

import pytest
from support.model_server import call, say
from support.terminal import until

from attobarn.agent.journal import restore
from attobarn.assistant.chats import saved_chats
from attobarn.models import ContextOverflow, Request, connect

FOLDER = os.environ.get("ATTOBARN_TINY_MODEL")
pytestmark = pytest.mark.skipif(
    not (FOLDER and shutil.which("llama-server")),
    reason="It needs llama-server on PATH, and ATTOBARN_TINY_MODEL from scripts/tiny_model.py.",
)
MODEL = Path(FOLDER or "", "model.gguf").absolute()


@pytest.fixture
def address():
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]

    def ready():
        assert server.poll() is None
        with suppress(OSError), urlopen(f"http://127.0.0.1:{port}/health"):
            return True

    options = f"--host 127.0.0.1 --port {port} --jinja -c 4096 -t 1 -np 1 --offline".split()
    with subprocess.Popen(["llama-server", "-m", MODEL, *options]) as server:
        try:
            until(ready)
            yield f"http://127.0.0.1:{port}/v1"
        finally:
            server.kill()


def test_a_chat_moves_to_a_real_model_which_calls_a_tool(desk, address):
    settings = f"base_url = '{address}'\nparameters = {{ temperature = 0, max_tokens = 80 }}"
    desk.write(desk.config / "providers.toml", f"[providers.local]\n{settings}")
    desk.write(".agents/agents/tiny.md", "---\ntools: bash\n---\nRun the command with bash.")
    assert "model.gguf" in desk.main("list-models", "-p", "local").stdout
    # So small a model calls tools only after worked examples, which the scripted server gives.
    for word in ("one", "two"):
        desk.script += [call(("bash", {"command": f"echo {word}"})), say(f"It printed {word}.")]
        desk.main("run", "--yolo", "--chat", "c", "-a", "tiny", f"Run echo {word}")

    # With no --yolo, whatever it writes is refused.
    report = desk.json("run", "--chat", "c", "--model", "local:tiny", "Run echo three", status=1)
    assert (report["calls"][0]["tool"], report["calls"][0]["status"]) == ("bash", "refused")
    assert report["calls"][0]["arguments"]["command"].startswith("echo")
    assert report["prompt_tokens"] > 1000 and report["cost"] is None
    assert len(restore(saved_chats()[0]).turns) > 5  # The server took its call and result back.

    with pytest.raises(ContextOverflow, match="exceed_context_size_error"):
        connect("local:tiny").complete(Request(messages=[{"role": "user", "content": "a " * 9000}]))
