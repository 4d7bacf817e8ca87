"""Tools from other packages, from MCP servers and from the code index."""

import json
import re
import socket
import sys
import threading
from pathlib import Path

import pytest
import uvicorn
from mcp.server import MCPServer
from support.model_server import KEY
from support.terminal import is_alive, until

DOCS = Path(__file__).parents[2] / "docs/agent-tools.md"
SERVER = '''
import os
from mcp.server import MCPServer
from mcp.types import ToolAnnotations

server = MCPServer("lab")

@server.tool(annotations=ToolAnnotations(read_only_hint=True))
def look(name: str) -> str:
    """Read a variable."""
    return os.environ.get(name, "unset")

@server.tool()
def halve(number: int) -> str:
    """Halve a number."""
    return f"{number / 2} {os.getpid()}"

server.run()
'''


def servers(**listed):
    return "\ufeff" + json.dumps({"mcpServers": listed})


def test_the_plugin_in_the_docs_is_a_tool_and_a_broken_one_is_left_out(desk, sit, monkeypatch):
    code, entry = re.findall(r"```(?:python|toml)\n(.*?)```", DOCS.read_text(), re.DOTALL)[:2]
    assert len(code.splitlines()) <= 10
    points = f"[attobarn.tools]\n{entry.splitlines()[1].replace('"', '')}\nbroken = absent:x\n"
    desk.write("site/lab_tools.py", code)
    desk.write("site/lab_tools-1.dist-info/METADATA", "Name: lab-tools\nVersion: 1\n")
    desk.write("site/lab_tools-1.dist-info/entry_points.txt", points)
    monkeypatch.syspath_prepend(desk.work / "site")
    session = sit("")
    told = desk.use(session, "expected_events", cross_section_pb=2, luminosity_per_fb=139)
    assert told == "278000 events"
    assert session.screen.shown == ["cross_section_pb: 2.0\nluminosity_per_fb: 139.0"]
    assert len(session.screen.questions) == 1
    assert "absent:x is left out" in session.screen.notes[0]


def test_a_projects_mcp_server_starts_once_approved_with_no_key_and_ends_with_the_chat(desk, sit):
    desk.write("server.py", SERVER)
    lab = {"command": sys.executable, "args": ["server.py"], "env": {"GIVEN": "${TERM}${NO:-!}"}}
    unwanted = {"command": "touch", "args": ["made"]}
    desk.write(".mcp.json", servers(lab=lab, unwanted=unwanted))
    desk.write(desk.config / "mcp.json", servers(gone={"command": "no-such-program"}))
    session = sit("", "n", "", "")
    assert desk.use(session, "lab__look", name="GIVEN") == "xterm-256color!"
    assert desk.use(session, "lab__look", name="CBORG_API_KEY") == "unset"
    assert len(session.screen.questions) == 2 and "touch made" in session.screen.shown[1]
    half, process = desk.use(session, "lab__halve", number=5).split()
    assert half == "2.5"
    assert desk.use(session, "lab__halve", number="many").startswith("Error: lab: ")
    assert ["'unwanted'" in session.screen.notes[0], "'gone'" in session.screen.notes[1]] == [1, 1]
    session.close()
    until(lambda: not is_alive(process))
    assert not (desk.work / "made").exists()


def test_an_mcp_server_over_http_gets_its_header(desk, use):
    def greet(name: str) -> str:
        """Greet."""
        return f"Hello, {name}"

    (lab := MCPServer("lab")).tool()(greet)
    app, seen = lab.streamable_http_app(), set()

    async def watched(scope, receive, send):
        seen.update(value for key, value in scope.get("headers", ()) if key == b"authorization")
        await app(scope, receive, send)

    server = uvicorn.Server(uvicorn.Config(watched, log_config=None, ws="none"))
    with socket.create_server(("127.0.0.1", 0)) as listening:
        remote = {"url": f"http://127.0.0.1:{listening.getsockname()[1]}/mcp"}
        remote["headers"] = {"Authorization": "Bearer ${CBORG_API_KEY}"}
        desk.write(desk.config / "mcp.json", servers(web=remote))
        (thread := threading.Thread(target=server.run, args=([listening],), daemon=True)).start()
        try:
            assert use("web__greet", name="you") == "Hello, you"
        finally:
            server.should_exit = True
            thread.join()
    assert seen == {f"Bearer {KEY}".encode()}


@pytest.mark.parametrize(
    ("text", "message"),
    [("{", "Invalid JSON"), ("{}", "mcpServers"), (servers(a={}), "either `command` or `url`")],
)
def test_a_broken_mcp_file_is_named_and_the_chat_goes_on(desk, sit, text, message):
    path = desk.write(desk.config / "mcp.json", text)
    session = sit()
    assert "Mpc" in desk.use(session, "load_skill", name="nyx")
    assert str(path) in session.screen.notes[0] and message in session.screen.notes[0]


def test_the_code_index_is_built_in(desk, sit):
    desk.write(desk.root / "toy/fit.py", "\n\ndef minimise(x):\n    return x\n")
    desk.main("index", "add", str(desk.root / "toy"), "--name", "toy", "--version", "1")
    session = sit()
    assert "fit.py" in desk.use(session, "find_symbol", name="minimise")
    assert session.screen.questions == []
