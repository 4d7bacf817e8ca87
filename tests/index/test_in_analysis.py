"""`codebases:` in analysis.yaml."""

import json

import pytest
from support.analyst import KEY, Analyst, User
from support.model_server import ModelServer

from attobarn.agent.tools.base import ToolError
from attobarn.analysis.agents.codebases import codebase_tools, indexes
from attobarn.analysis.operations.examples import load_example
from attobarn.analysis.state.config import make_config, write_config
from attobarn.analysis.state.folder import Analysis
from attobarn.errors import AttobarnError, UsageError


def config(codebases, **more):
    return make_config({"name": "a", "type": "search", "codebases": codebases, **more})


@pytest.fixture
def analysis_with(tmp_path):
    def make(codebases, **more):
        write_config(tmp_path / "analysis/analysis.yaml", config(codebases, **more))
        return Analysis(tmp_path / "analysis")

    return make


def test_a_rule_builds_each_index_and_the_agents_use_it(containers, tmp_path):
    analyst = Analyst()
    with ModelServer(analyst, KEY) as server:
        user = User(tmp_path, server.url, in_process=True)
        (tmp_path / "our lib").mkdir()
        (tmp_path / "our lib/jets.h").write_text("class Jet { double pt(); };")
        (tmp_path / "more.yaml").write_text("codebases: [pyhf, {name: our-lib, path: our lib}]")
        analyst.script = {
            "1-1-executor": [
                [
                    ("find_symbol", {"name": "pyhf.infer.hypotest"}),
                    ("read_source", {"path": "jets.h"}),
                    ("read_source", {"path": str(user.data)}),
                ]
            ],
            "1-1-critical": [[("outline", {"target": "Jet"})]],
        }
        printed = user.run("--config", "more.yaml", "--until", "1")
    assert "indexed pyhf@0.7.6" in printed and (user.root / "logs/index_pyhf.log").exists()
    assert "The source of pyhf, our-lib is indexed" in analyst.task("1-1-executor")
    found, read, refused = analyst.results("1-1-executor")
    assert json.loads(found)[0]["signature"].startswith("hypotest(poi_test, data, pdf")
    assert json.loads(read)["content"] == ["1: class Jet { double pt(); };"]
    assert "outside every registered codebase" in refused
    assert json.loads(analyst.results("1-1-critical")[0])[0]["members"][0]["name"] == "pt"
    offered = {tool["function"]["name"] for tool in analyst.bodies["1-1-critical"]["tools"]}
    assert "call_graph" in offered and not offered & {"index_codebase", "fetch_codebase"}


@pytest.mark.parametrize("sandbox", ["apptainer", "none"])
def test_a_folder_is_followed_though_its_index_is_read_only(
    containers, analysis_with, tree, sandbox
):
    tree.write({"a.c": "int old;"})
    codebases = [{"name": "lib", "path": str(tree.root)}]
    analysis = analysis_with(codebases, sandbox=sandbox, output_limit=400)
    tools = {tool.name: tool for tool in codebase_tools(analysis)}
    tree.write({"a.c": "int now;", "b.c": "int many;\n" * 50})
    assert json.loads(tools["find_symbol"].run({"name": "now"}).text)[0]["line"] == 1
    long = tools["search_code"].run({"query": "many"}).text
    assert len(long) < 500 and long.endswith("Ask for less, or for a part of it.")
    with pytest.raises(ToolError, match="did you mean 'now'"):
        tools["outline"].run({"target": "noww"})


def test_a_package_that_is_not_in_the_image_is_named(containers, analysis_with):
    with pytest.raises(AttobarnError, match="Cannot index rivet: no such Python package"):
        codebase_tools(analysis_with(["rivet"]))


@pytest.mark.parametrize("folder", ["my code", ".", "analysis"])
def test_no_codebase_may_hold_the_observed_data(analysis_with, tree, tmp_path, folder):
    tree.write({"events.csv": "m\n1\n"})
    samples = {"data": {"kind": "data", "files": [str(tree.root / "events.csv")]}}
    analysis = analysis_with([{"name": "lib", "path": str(tmp_path / folder)}], samples=samples)
    with pytest.raises(UsageError, match="which agents must not see"):
        codebase_tools(analysis)


def test_another_declaration_gets_another_index(analysis_with):
    first = indexes(analysis_with("pyhf"))
    assert indexes(analysis_with([{"name": "pyhf"}])) == first
    assert indexes(analysis_with([{"name": "pyhf", "exclude": ["cli"]}])) != first
    assert indexes(analysis_with(["pyhf"], packages=["xgboost"])) != first


@pytest.mark.parametrize(
    ("codebases", "message"),
    [
        ([{"name": "a", "pth": "x"}], "did you mean 'path'"),
        ([{"name": "a", "version": 3.10}], "put it in quotes"),
        ([{"name": "a", "recipe": "madgraf"}], "did you mean 'madgraph'"),
        (["scikit-learn"], "the name that Python imports"),
        (["a", "a"], "a is there twice"),
    ],
)
def test_a_wrong_declaration_is_named(codebases, message):
    with pytest.raises(UsageError, match=message):
        config(codebases)


def test_the_zprime_example_indexes_pyhf():
    settings = {"name": "zprime", **load_example("zprime").analysis}
    assert [(each.name, each.path) for each in make_config(settings).codebases] == [("pyhf", None)]
