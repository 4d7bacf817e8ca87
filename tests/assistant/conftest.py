import os
from contextlib import ExitStack, closing

import pytest
from support.terminal import Desk, Onlooker

from attobarn.assistant.session import Choices, Session


@pytest.fixture
def desk(tmp_path, monkeypatch):
    """This process becomes the user's, since a new one takes a second to import the SDK."""
    with Desk(tmp_path) as desk:
        env = desk.env
        for name in set(os.environ) - {"PYTEST_CURRENT_TEST"}:
            monkeypatch.delenv(name)
        for name, value in env.items():
            monkeypatch.setenv(name, value)
        monkeypatch.chdir(desk.work)
        yield desk


@pytest.fixture
def sit(desk):
    """Open a session whose user gives these answers in turn."""

    def open_session(*answers, screen=None, **choices):
        session = Session(Choices(**choices), screen or Onlooker(list(answers)))
        return stack.enter_context(closing(session))

    with ExitStack() as stack:
        yield open_session


@pytest.fixture
def use(desk, sit):
    """Have the model of one session in yolo mode call a tool, and return what it is told."""
    sessions = []

    def call_tool(tool, /, **arguments):
        if not sessions:
            (desk.config / "agents").mkdir(exist_ok=True)
            (desk.config / "agents/all.md").write_text("Use any tool.")
            sessions.append(sit(mode="yolo", agent="all"))
        return desk.use(sessions[0], tool, **arguments)

    return call_tool
