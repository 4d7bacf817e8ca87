"""What needs approval, what the user is shown, and what an agent's commands can reach."""

import socket
from urllib.parse import urlsplit

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support.model_server import KEY
from support.terminal import drawn

from attobarn.agent.state import Totals
from attobarn.assistant import render
from attobarn.assistant.screen import readable, spending, visible
from attobarn.assistant.workplace import Confinement
from attobarn.errors import UsageError

HARMLESS = {"read_file", "view_image", "load_skill", "read_skill_file", "analysis_status"}
HARMLESS |= {"list_codebases", "search_code", "find_symbol", "read_source", "outline"}
HARMLESS |= {
    "call_graph",
    "config_keys",
    "data_files",
    "find_references",
    "card_keys",
    "ask_specialists",
}
HARMLESS |= {"slurm_status", "slurm_wait", "slurm_log", "slurm_partitions"}
HARMLESS |= {"tmux_list", "tmux_read", "tmux_wait", "iri_resources", "iri_status", "iri_read"}
HARMLESS |= {"globus_search", "globus_list", "globus_status"}


@pytest.mark.parametrize(
    ("mode", "answers", "told"),
    [
        ("confirm", [""], "[exit status 0]"),
        ("confirm", [" Y "], "[exit status 0]"),
        ("confirm", ["n"], "Error: Not run: the user refused."),
        ("confirm", ["use scratch"], "Error: Not run: the user refused. They said: use scratch"),
        ("human", ["", "", "y"], "[exit status 0]"),
        ("human", ["", "no"], "Error: Not run: the user refused."),
        ("human", ["yolo"], "[exit status 0]"),
        ("yolo", [], "[exit status 0]"),
    ],
)
def test_answers(desk, sit, mode, answers, told):
    session = sit(*answers, mode=mode)
    assert desk.use(session, "bash", command="touch made") == told
    assert (desk.work / "made").exists() == ("refused" not in told)
    assert (session.screen.shown, session.screen.answers) == (["touch made"], [])


def test_only_tools_known_to_change_nothing_go_unasked(desk, sit, monkeypatch):
    monkeypatch.setenv("IRI_BASE_URL", desk.server.url)
    desk.write(".agents/agents/all.md", "Use any tool.")
    session = sit(mode="yolo", agent="all")
    tools = session.toolbox.tools(session.profile, "")
    assert {tool.name for tool in tools if tool.read_only} <= HARMLESS
    assert {"globus_transfer", "iri_submit", "start_analysis"} <= {tool.name for tool in tools}


def test_reading_needs_approval_outside_the_folder_and_in_human_mode(desk, sit):
    desk.write("notes.txt", "plain")
    desk.write(".env", "hidden")
    (desk.work / "link").symlink_to(desk.write(desk.home / "diary", "private"))
    session = sit(*"nnnnn")
    assert desk.use(session, "read_file", path="notes.txt") == "plain"
    assert "refused" in desk.use(session, "view_image", path="notes.txt", more=["link"])
    for path in (".env", "../home/diary", "link"):
        assert "refused" in desk.use(session, "read_file", path=path)
    session.gate.mode = "human"
    assert "refused" in desk.use(session, "read_file", path="notes.txt")


def test_keys_are_not_in_the_shell_nor_in_what_it_prints(desk, sit, monkeypatch):
    for name in ("IRI_ACCESS_TOKEN", "GLOBUS_COMPUTE_CLIENT_SECRET", "LAB_LOGIN", "MY_SETTING"):
        monkeypatch.setenv(name, f"value-of-{name}")
    desk.write(desk.config / "providers.toml", "[providers.lab]\napi_key_env='LAB_LOGIN'")
    desk.write("leak", KEY)
    told = desk.use(sit(mode="yolo"), "bash", command="env | tee seen; cat leak")
    seen = (desk.work / "seen").read_text()
    assert KEY not in seen and seen.count("value-of") == 1
    assert "MY_SETTING=value-of" in seen and "ATTOBARN_AGENT=1\n" in seen
    assert told.endswith("\n[key]\n[exit status 0]")


def test_the_sandbox_shows_the_working_folder_and_no_more(containers, desk, sit):
    outside = desk.write(desk.home / "diary", "private")
    shown = desk.write(desk.root / "software/version", "v1").parent
    session = sit(mode="yolo", confinement=Confinement(mounts=[shown]))
    port = urlsplit(desk.server.url).port
    socket.create_connection(("127.0.0.1", port)).close()
    command = f"echo $ATTOBARN_AGENT > made; cat {outside} {shown}/version; touch {shown}/new; "
    told = desk.use(session, "bash", command=f"{command}: </dev/tcp/127.0.0.1/{port}")
    assert (desk.work / "made").read_text() == "1\n"
    assert "v1" in told and "private" not in told and "[exit status 1]" in told
    assert not (shown / "new").exists()
    assert "no such file" in desk.use(session, "read_file", path=str(outside))
    files = {"read_file", "view_image", "write_file", "edit_file"}
    assert desk.offered() == {"bash", "ask_user", "load_skill", "read_skill_file"} | files
    with pytest.raises(UsageError, match="where keys or chats may lie"):
        sit(confinement=Confinement(), folder=desk.home)


def test_a_command_cannot_hide_any_of_itself():
    command = "rm -rf x\r\x1b[2Kls\t[bold]\u202e\u200b\ufe0f\x7f\x9b"
    signs = "⟨U+202E⟩⟨U+200B⟩⟨U+FE0F⟩⟨U+007F⟩⟨U+009B⟩"
    assert drawn(render.call("bash", command), 200) == f"● bash\n│ rm -rf x␍␛[2Kls␉[bold]{signs}\n"


@settings(derandomize=True, database=None, deadline=None, max_examples=50)
@given(st.text(st.characters(max_codepoint=0x2100) | st.sampled_from(" \n[]\\x1b")))
def test_any_call_is_drawn_whole_and_no_text_reaches_the_terminal_raw(text):
    lines = drawn(render.call("bash", "$" + text), 12).split("\n")[1:]
    whole = "".join("\n" * (line[0] == "│") + line[2:] for line in lines if line[:1] in ("│", "┊"))
    assert whole == "\n$" + visible(text)
    assert (visible(text) + readable(text)).replace("\n", "").isprintable()


@pytest.mark.parametrize(
    ("totals", "text"),
    [
        (Totals(1, 0, 0, None), "tokens unknown · cost unknown"),
        (Totals(2, 1200, 3, None, 0.5), "1,200 tokens in, 3 out · at least $0.5000"),
        (Totals(1, 1, 1, 1e-6), "1 tokens in, 1 out · under $0.0001"),
        (Totals(1, 1, 1, 0.0), "1 tokens in, 1 out · $0.00"),
    ],
)
def test_an_unknown_price_is_never_zero(totals, text):
    assert spending(totals) == text
