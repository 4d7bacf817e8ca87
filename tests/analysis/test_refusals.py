"""Wrong use gets one clear message before any model is paid."""

import os
import shutil

import pytest
from support.analyst import BLIND, KEY, User, bash
from support.model_server import ModelServer, say

from attobarn.analysis.state.config import make_config


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--model", "cborg:lbl/cborg-coder"], "Set CBORG_API_KEY"),
        (["--model", "opnai:gpt"], "did you mean 'openai'"),
        (["--role-model", "arbiter=gemini:x"], "Set GEMINI_API_KEY"),
        (["--role-model", "judge=openai:x"], "'arbiter'"),
        (["--data", "missing.csv"], "No file found at"),
        (["--blind", "m >"], "m >"),
        (["--blind", "{scale: [m"], "Write a scale as"),
        (["--type", "banana"], "'banana' is not one of"),
        (["--name", "../up"], "name"),
        (["--until", "4"], "There is no phase '4'"),
        (["--profile", "slrum"], "did you mean 'slurm'"),
        (["--prompt-file", "nothing.md"], "Cannot read nothing.md"),
        (["--mc", "data"], "holds the observed data"),
        (["--software", "."], "which agents must not see"),
        (["--image", "none.sif"], "does not exist"),
        (["--max-cost", "-1"], "max_cost"),
        (["--example", "higgs"], "An example has its own samples"),
    ],
)
def test_wrong_flags(user, analyst, flags, message):
    assert message in user.run(*flags, status=2)
    assert not analyst.asked
    assert not (user.folder / "analyses").exists()


def test_a_model_that_calls_no_tool_is_refused_before_anything_is_made(containers, tmp_path):
    with ModelServer(None, KEY) as server:
        server.probe = lambda body: say("Red.")
        said = User(tmp_path, server.url).run(status=2)
    assert "did not call the tool" in said and "openai offers large, small" in said
    assert not (tmp_path / "analyses").exists()


def test_a_copy_of_the_observed_file_is_refused_too(user):
    shutil.copy(user.data, user.folder / "weights.csv")
    assert "holds the observed data" in user.run("--aux", "weights.csv", status=2)


def test_a_blind_on_an_unknown_column_can_be_corrected_under_the_same_name(user, analyst):
    assert "'mass'" in user.run("--blind", "mass > 1", status=2)
    assert not analyst.asked
    user.run("--until", "1")
    assert analyst.asked


def test_a_config_file_declares_samples_beside_itself_and_only_they_are_mounted(user, analyst):
    (user.data.parent / "private.txt").write_text("not declared")
    (user.data.parent / "lumi.txt").write_text("36")
    config = user.data.with_name("analysis.yaml")
    config.write_text(
        "name: mean\ntype: measurement\nmodel: openai:test\nsamples:\n"
        "  data: {kind: data, files: [events.csv], blind: {scale: [m], within: 0.1}}\n"
        "  lumi: {kind: aux, files: [lumi.txt]}\n"
    )
    analyst.script = {"1-1-executor": [[bash("find /job/data -type f | sort")]]}
    user.attobarn("run", "--config", config, "-p", "question.md", "--until", "1")
    listed = analyst.results("1-1-executor")[0].splitlines()[:-1]
    assert listed == ["/job/data/data/events.csv", "/job/data/lumi/lumi.txt"]


@pytest.mark.parametrize(
    ("text", "message"),
    [("sample: {}", "did you mean 'samples'"), ("- a list", "must map keys"), ("a: [", "parsed")],
)
def test_wrong_config_files(tmp_path, text, message):
    (tmp_path / "a.yaml").write_text(text)
    said = User(tmp_path, in_process=True).run("--config", "a.yaml", status=2)
    assert message in said
    assert "a.yaml" in said


def test_commands_on_an_analysis_that_does_not_exist(tmp_path):
    user = User(tmp_path, in_process=True)
    for command in ("status", "resume", "approve"):
        assert "There is no analysis 'x'" in user.attobarn(command, "-n", "x", status=2)
    assert "Give --name and --type and --prompt-file" in user.attobarn("run", status=2)
    assert user.attobarn("list", "--json").strip() == "[]"


def test_a_type_may_be_capitalised():
    assert make_config({"name": "mean", "type": "Measurement"}).type == "measurement"


def test_no_path_is_a_pattern_and_a_replaced_file_gets_a_new_view(user, analyst):
    odd = '{year} <year> $HOME [1] it\'s "so"'
    assert "{year} is not filled in" in user.run("--data", "data/{year}.csv", status=2)
    data = user.folder / odd / f"{odd}.csv"
    data.parent.mkdir()
    user.data.rename(data)
    where = ("-n", f"a {odd}", "--base-dir", f"base {odd}")
    given = ("-t", "measurement", "-p", "question.md", "--model", "openai:test", "--blind", BLIND)
    user.attobarn("run", *where, *given, "--data", f"{odd}/*.csv", "--gate", "1")
    assert analyst.steps[-1].startswith("1-1-")

    then = data.stat().st_mtime_ns
    view = user.folder / where[3] / where[1] / "views/blinded/data" / data.name
    for row in ("1,1,101.5", "1,2,102.5"):
        data.write_text(f"{data.read_text()}{row}\n")
        os.utime(data, ns=(then, then))
        user.attobarn("resume", *where)
        assert row[4:] in view.read_text().split()[-1]
    assert "inputs have changed" in user.attobarn("approve", *where, status=2)
