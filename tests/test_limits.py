"""Files far past the stated limits are refused by name, under a cap on memory and CPU time."""

import os
import subprocess
import sys
from itertools import repeat

import pytest
from support.model_server import KEY, Fault, ModelServer, chunk

CAPPED = ["prlimit", f"--data={2**30}", "--cpu=20", sys.executable, "-m", "attobarn"]
ANALYSIS = "analysis run -n a -t search --model replay:none"
READERS = {
    "question.md": f"{ANALYSIS} -p question.md",
    "settings.yaml": f"{ANALYSIS} -p asked.md --config settings.yaml",
    "attobarn/providers.toml": "list-platforms",
    ".hep-index/codebases.toml": "index --local list",
    "config.json": "campaign status",
    ".agents/agents/own.md": "run --agent own Hello",
}
DEPTH = 100_000
NESTED = "[" * DEPTH + "]" * DEPTH
LEVELS = "".join(f"  - &a{n + 1} [{f'*a{n}, ' * 9}]\n" for n in range(12))
MULTIPLYING = f"\n  - &a0 [x]\n{LEVELS}"
MERGING = "".join(f"m{n + 1}: &m{n + 1} {{<<: [{f'*m{n}, ' * 9}]}}\n" for n in range(12))


@pytest.fixture
def refusal(tmp_path):
    def run(words, **variables):
        (tmp_path / "asked.md").write_text("Is there a peak?")
        env = os.environ | {"HOME": str(tmp_path), "XDG_CONFIG_HOME": str(tmp_path)} | variables
        command = [*CAPPED, *words.split()]
        done = subprocess.run(
            command, cwd=tmp_path, env=env, input="", capture_output=True, text=True
        )
        assert done.returncode in (1, 2), done.stderr
        assert "Traceback" not in done.stderr
        said = done.stdout + done.stderr
        assert len(said) < 5000
        return said

    return run


@pytest.mark.parametrize("name", READERS)
def test_a_vast_file(refusal, tmp_path, name):
    (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
    with (tmp_path / name).open("w") as file:
        file.truncate(20 * 2**30)
    said = refusal(READERS[name])
    assert name in said
    assert "MiB" in said


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("settings.yaml", f"results: {NESTED}"),
        ("settings.yaml", f"results:{MULTIPLYING}"),
        ("settings.yaml", f"samples:{MULTIPLYING}"),
        ("settings.yaml", f"profile:{MULTIPLYING}"),
        ("settings.yaml", f"m0: &m0 {{a: 1}}\n{MERGING}"),
        ("settings.yaml", "credit: 2026-13-45"),
        ("attobarn/providers.toml", f"providers = {NESTED}"),
        (".hep-index/codebases.toml", f"codebase = {NESTED}"),
        ("config.json", f'{{"systems": {NESTED}}}'),
        (".agents/agents/own.md", f"---\ntools: {NESTED}\n---\nHello"),
        (".agents/agents/own.md", f"---\ntools:{MULTIPLYING}---\nHello"),
    ],
    ids=lambda text: text[:25],
)
def test_deep_nesting_aliases_that_multiply_and_impossible_dates(refusal, tmp_path, name, text):
    (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
    (tmp_path / name).write_text(text)
    assert name in refusal(READERS[name])


def test_a_question_that_never_ends(refusal):
    assert "16 MiB" in refusal(f"{ANALYSIS} -p /dev/zero")


def test_a_reply_that_never_ends(refusal):
    endless = Fault(200, body=repeat(chunk({"content": "again " * 10_000})))
    with ModelServer(lambda body: endless, KEY) as server:
        reach = {"OPENAI_BASE_URL": server.url, "OPENAI_API_KEY": KEY}
        assert "128 MiB" in refusal("run --json --model openai:test Hello", **reach)
    assert len(server.requests) == 1
