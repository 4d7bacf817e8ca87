"""The shell and file tools, in the real tools image."""

import re
import tracemalloc

import pytest
from support.scripted import png

from attobarn.agent.tools.base import ToolError
from attobarn.agent.tools.shell import sandbox_tools
from attobarn.sandbox import Mount, Sandbox
from attobarn.sandbox.images import build_image


@pytest.fixture(scope="module", params=["apptainer", "none"])
def engine(containers, request):
    return request.param


@pytest.fixture
def work(tmp_path):
    (tmp_path / "work").mkdir()
    return tmp_path / "work"


@pytest.fixture
def use(engine, work, tmp_path):
    mounts = [Mount(work, "/job/work", writable=True), Mount(tmp_path / "spill", "/job/output")]
    sandbox = Sandbox(build_image("tools"), mounts, engine=engine)

    def use(name, *, timeout=120, **arguments):
        tools = sandbox_tools(sandbox, spill=tmp_path / "spill", output_limit=200, timeout=timeout)
        return next(tool for tool in tools if tool.name == name).run(arguments)

    return use


def test_the_choice_of_tools(tmp_path):
    tools = sandbox_tools(Sandbox(tmp_path), spill=tmp_path, edit=False, images=False)
    assert [(tool.name, tool.read_only) for tool in tools] == [("bash", False), ("read_file", True)]


def test_bash_reports_status_and_bad_bytes(use):
    result = use("bash", command=r"printf 'a\xff\0\n'; echo b >&2; exit 3")
    assert result.text == "a\ufffd\ufffd\nb\n[exit status 3]"
    with pytest.raises(ToolError, match="NUL"):
        use("bash", command="\0")


def test_bash_keeps_output_at_a_time_out(use):
    # On a busy machine the container may need longer than the first time-out to start.
    for seconds in (2, 10, 60):
        text = use("bash", command="echo begun; sleep 600", timeout=seconds).text
        if "begun" in text:
            break
    assert text.startswith(f"begun\n[Timed out: killed after {seconds} s.")


def test_100_mb_without_whitespace(use, tmp_path):
    tracemalloc.start()
    text = use("bash", command=r"head -c 100000000 /dev/zero | tr '\0' x; echo; echo LAST").text
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 20e6
    assert len(text) < 300 and text.startswith("xxx") and "x\nLAST\n" in text
    kept = re.search(r"/job/output/\w+\.txt", text)[0]
    assert use("bash", command=f"tail -c 5 {kept}").text == "LAST\n[exit status 0]"
    (file,) = (tmp_path / "spill").iterdir()
    file.unlink()


def test_a_file_is_written_and_read_back_in_parts(use, work):
    path, content = "-a b/it's $HOME.txt", "µ/job/±\r\n" * 50
    assert use("write_file", path=path, content=content).text == f"Wrote 550 bytes to {path}."
    assert (work / path).read_bytes() == content.encode()
    text, offset = "", 0
    while True:
        part = use("read_file", path=f"/job/work/{path}", offset=offset).text
        more = re.search(r"\n\[Read up to byte \d+ of 550\. Go on with offset=(\d+)\.\]$", part)
        if not more:
            break
        text, offset = text + part[: more.start()], int(more[1])
    assert offset and text + part == content


def test_edit_needs_one_match_and_keeps_the_rest(use, work):
    script = work / "run.sh"
    script.write_bytes(b"\xff\r\naaa one\n")
    script.chmod(0o750)
    for old, count in [("two", 0), ("aa", 2)]:
        with pytest.raises(ToolError, match=f"Found {count} matches"):
            use("edit_file", path="run.sh", old=old, new="x")
    assert use("edit_file", path="run.sh", old="one", new=r"\1").text == "Edited run.sh at line 2."
    assert script.read_bytes() == b"\xff\r\naaa \\1\n"
    assert (script.stat().st_mode & 0o777, list(work.iterdir())) == (0o750, [script])


def test_images_and_refusals(use, work):
    (work / "a.png").write_bytes(png(5, 3))
    (work / "a.txt").write_text("text")
    result = use("view_image", path="a.png")
    assert (result.text, result.images) == ("a.png, 5 x 3 pixels", [png(5, 3)])
    (work / "b.png").write_bytes(png(7, 3))
    result = use("view_image", path="b.png", more=["a.txt", "a.png", "b.png"])
    assert result.images == [png(7, 3), png(5, 3)]
    assert [line[:12] for line in result.text.splitlines()] == [
        "b.png, 7 x 3",
        "Error: a.txt",
        "a.png, 5 x 3",
    ]
    for name, arguments, why in [
        ("view_image", {"path": "a.txt"}, "neither PNG nor JPEG"),
        ("read_file", {"path": "a.png"}, "binary file"),
        ("read_file", {"path": "absent"}, "no such file"),
        ("read_file", {"path": "."}, "not a regular file"),
        ("read_file", {"path": "a.txt", "offset": 10**30}, "past the end"),
        ("write_file", {"path": ".", "content": ""}, "not a regular file"),
        ("write_file", {"path": "", "content": ""}, "A path is one line"),
    ]:
        with pytest.raises(ToolError, match=why):
            use(name, **arguments)


@pytest.mark.parametrize("engine", ["apptainer"], indirect=True)
def test_a_read_only_mount_refuses_a_write(use):
    with pytest.raises(ToolError, match="Read-only file system"):
        use("write_file", path="/job/output/a.txt", content="a")
