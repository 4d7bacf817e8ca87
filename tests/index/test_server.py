"""The official MCP client, over standard input and output, against the real command."""

import asyncio
import os

from mcp import Client, StdioServerParameters

PARAMETERS = {
    "list_codebases": "",
    "search_code": "query codebase glob max_results",
    "find_symbol": "name codebase kind max_results",
    "read_file": "path offset limit center before after",
    "outline": "target codebase include_private max_members",
    "call_graph": "name codebase direction max_results",
    "config_keys": "base codebase prefix include_data data_prefix max_results",
    "data_files": "codebase glob has_key max_results",
    "find_references": "name codebase max_results",
    "card_keys": "key codebase max_results",
    "index_codebase": "path name version recipe exclude",
    "fetch_codebase": "name version root",
}
FILES = {
    "run.cmnd": "Beams:eCM = 91",
    "a.py": "def f(card): card['seed']\ndef g(): f({})\n",
    "card.json": '{"seed": 4}',
}


def test_the_official_client_calls_all_tools(command, tree, tmp_path):
    head = tree.write(FILES).commit()
    tree.git("tag", "v1")
    (tmp_path / "catalog.toml").write_text(
        f'[up]\ncategory = "pdf"\ntype = "git"\nurl = "{tree.root.as_uri()}"\nversions = ["v1"]'
    )
    env = os.environ | {"HEP_INDEX_CATALOG": str(tmp_path / "catalog.toml")}
    server = StdioServerParameters(command=command[0], args=[*command[1:], "serve"], env=env)
    called, progress = set(), []

    async def told(done, total, message):
        progress.append(message)

    async def talk(client):
        async def call(tool, **arguments):
            called.add(tool)
            result = await client.call_tool(tool, arguments, progress_callback=told)
            assert not result.is_error, result.content
            return result.structured_content.get("result", result.structured_content)

        tools = (await client.list_tools()).tools
        assert {t.name: " ".join(t.input_schema["properties"]) for t in tools} == PARAMETERS
        assert [t.annotations.read_only_hint for t in tools] == [True] * 10 + [False] * 2

        added = await call("index_codebase", path=str(tree.root), name="code", version="1")
        assert (added["codebase"], added["n_files"], added["git_head"]) == ("code@1", 3, head)
        assert progress[0] == "starting"
        assert (await call("card_keys", key="Beams:eCM"))[0]["set_at"][0]["value"] == "91"
        assert (await call("find_references", name="f"))[0]["used_by"][0]["line"] == 2
        assert (await call("search_code", query="def g"))[0]["line_no"] == 2
        assert (await call("find_symbol", name="f"))[0]["signature"] == "f(card)"
        assert (await call("read_file", path="card.json"))["content"] == ['1: {"seed": 4}']
        assert len((await call("outline", target="a.py"))[0]["members"]) == 2
        assert (await call("call_graph", name="f"))[0]["called_by"][0]["caller"] == "a.g"
        assert (await call("config_keys", base="card"))[0]["data"]["values"] == [4]
        assert (await call("data_files"))[0]["top_keys"] == ["seed"]
        assert (await call("fetch_codebase", name="up"))["git_head"] == head
        assert [each["id"] for each in await call("list_codebases")] == ["code@1", "up@v1"]

        tree.write({"b.f": "      subroutine later\n      end\n"})
        answers = await asyncio.gather(*(call("find_symbol", name="LATER") for _ in range(8)))
        assert [len(answer) for answer in answers] == [1] * 8

        wrong = await client.call_tool("outline", {"target": "latre"})
        assert wrong.is_error and "did you mean 'later'" in wrong.content[0].text
        empty = await client.call_tool("find_symbol", {"name": "latre"})
        assert not empty.is_error and empty.structured_content == {"result": []}
        assert "did you mean 'later'" in empty.content[0].text

    async def session():
        async with Client(server) as client:
            await talk(client)

    asyncio.run(session())
    assert called == set(PARAMETERS)
