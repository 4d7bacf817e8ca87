"""The public Python API."""

import pytest
from support.analyst import BLIND
from support.model_server import ModelServer, call, say

import attobarn


def test_the_public_names():
    assert all(callable(getattr(attobarn, name)) for name in attobarn.__all__)
    assert attobarn.__all__ == [
        "AttobarnError",
        "UsageError",
        "analysis_status",
        "ask",
        "preview_analysis",
        "resume_analysis",
        "revise_analysis",
        "run_agent",
        "run_analysis",
    ]


def test_ask_and_run_agent(monkeypatch, tmp_path):
    def double(number: int) -> str:
        """Twice the number."""
        return str(2 * number)

    def respond(body):
        last = body["messages"][-1]
        if last["role"] == "user" and "tools" in body:
            return call(("double", {"number": 21}))
        return say(f"I read: {last['content']}")

    with ModelServer(respond) as server:
        monkeypatch.setenv("OPENAI_BASE_URL", server.url)
        monkeypatch.setenv("OPENAI_API_KEY", "none")
        assert attobarn.ask("hello", model="openai:x") == "I read: hello"
        for _ in range(2):
            result = attobarn.run_agent(
                "Double it.", tools=[double], model="openai:x", journal=tmp_path / "j.jsonl"
            )
            assert (result.stop, result.text) == ("done", "I read: 42")
        assert len(server.requests) == 3


def test_run_analysis(user, monkeypatch):
    for name, value in user.env.items():
        monkeypatch.setenv(name, value)
    monkeypatch.chdir(user.folder)
    with pytest.raises(attobarn.UsageError, match="did you mean 'samples'"):
        attobarn.run_analysis("What?", name="mean", type="search", sample={})
    lines = []
    status = attobarn.run_analysis(
        "What is the mean mass?",
        name="mean",
        type="measurement",
        model="openai:test",
        samples={"data": {"kind": "data", "files": ["data/*.csv"], "blind": BLIND}},
        until="1",
        progress=lines.append,
    )
    assert [phase.status for phase in status.phases[:2]] == ["pass", "pending"]
    assert lines[0] == "Sample data has 1 file, taken as observed: events."
    assert lines[1].startswith("Estimate: 5 to 120 model calls. The cost is unknown")
    assert "PASS in round 1" in lines[-1]
    assert attobarn.analysis_status("mean") == status
