"""config_keys and data_files."""

import json

import pytest

FILES = {
    "scan.py": """
        class Scan:
            def __init__(self):
                setup = self.inputs["Setup"]
                self.points = setup.get("Points", 100)
                if "Seed" in setup:
                    del setup["Seed"]
                self.inputs["Setup"]["Done"] = False
                for name in self.names:
                    run(self.inputs["Codes"][name]["Command"])

        def run(settings):
            return settings["Command"]
        """,
    "a.json": json.dumps({"Setup": {"Points": 5, "Old": 1}, "Codes": {"SPheno": {"Command": "s"}}}),
    "cards/b.yaml": "Setup:\n  Points: 7.5\nGrid: [{on: 1}]\n",
    "cards/c.toml": "[Setup]\nPoints = 9\n",
    "other.json": '{"unrelated": 1}',
}


@pytest.fixture
def tools(indexed):
    return indexed(FILES)


def by_keys(results):
    return {"/".join(each["keys"]): each for each in results}


def test_the_bases_come_most_used_first(tools):
    first, second = tools.config_keys()
    assert (first["base"], first["n_uses"], first["n_key_paths"]) == ("inputs", 6, 5)
    assert set(first["written_as"]) == {"self.inputs", "setup"}
    assert second["base"] == "settings"


def test_the_keys_of_the_code_are_merged_with_the_examples(tools):
    found = by_keys(tools.config_keys("self.inputs"))
    assert found["Setup/Points"] == {
        "codebase": "code@1",
        "keys": ["Setup", "Points"],
        "accesses": {"get": 1},
        "defaults": ["100"],
        "n_uses": 1,
        "locations": ["scan.py:4 (Scan.__init__)"],
        "data": {
            "n_files": 3,
            "files": ["a.json", "cards/b.yaml", "cards/c.toml"],
            "types": ["float", "int"],
            "values": [5, 7.5, 9],
        },
        "status": "read+set",
    }
    assert found["Setup/Seed"]["accesses"] == {"in": 1, "del": 1}
    assert found["Setup/Done"]["accesses"] == {"set": 1}
    states = [found[keys]["status"] for keys in ("Setup/Seed", "Setup/Old", "Codes/*/Command")]
    assert states == ["read_only", "set_only", "pattern"]
    assert found["Codes/SPheno/Command"]["read_via"] == ["Codes", "*", "Command"]
    assert "unrelated" not in found


def test_prefixes(tools):
    assert list(by_keys(tools.config_keys(prefix="Grid"))) == ["Grid", "Grid/*", "Grid/*/on"]
    alone = tools.config_keys("inputs", prefix="Codes", include_data=False)
    assert list(by_keys(alone)) == ["Codes/*/Command"]
    (mounted,) = tools.config_keys("settings", data_prefix="Codes/*")
    assert (mounted["status"], mounted["data"]["values"]) == ("read+set", ["s"])


def test_data_files(tools, tree):
    assert tools.data_files(has_key="Codes/*/Command") == [
        {
            "codebase": "code@1",
            "path": f"{tree.root}/a.json",
            "rel_path": "a.json",
            "format": "json",
            "size": len(FILES["a.json"]),
            "stored": True,
            "top_keys": ["Setup", "Codes"],
        }
    ]
    assert [each["format"] for each in tools.data_files(glob="cards/*")] == ["yaml", "toml"]
    assert "2 of 4" in tools.data_files(max_results=2)[-1]["more"]


def test_broken_and_vast_data_files_are_marked(indexed):
    aliases = "a0: &a0 [1, 2]\n" + "".join(
        f"a{n}: &a{n} [{f'*a{n - 1}, ' * 9}]\n" for n in range(1, 9)
    )
    tools = indexed(
        {
            "broken.json": "{",
            "deep.json": "[" * 100_000,
            "deep.yaml": "[" * 1000,
            "aliases.yaml": aliases,
            "wide.json": json.dumps({f"key{n}": n for n in range(6000)}),
            "odd.json": b'\xef\xbb\xbf{"nan": NaN}',
        }
    )
    found = {each["rel_path"]: each for each in tools.data_files()}
    assert all(found[name]["problem"] for name in ("broken.json", "deep.json", "deep.yaml"))
    assert found["aliases.yaml"]["truncated"] and found["wide.json"]["truncated"]
    assert not found["wide.json"]["stored"]
    assert tools.config_keys(prefix="nan")[0]["data"]["values"] == ["nan"]
