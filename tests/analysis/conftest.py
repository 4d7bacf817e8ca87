import pytest
from support.analyst import KEY, Analyst, User
from support.folders import office, reading_office, template  # noqa: F401
from support.lifecycle import life, stage  # noqa: F401
from support.model_server import ModelServer


@pytest.fixture
def analyst():
    return Analyst()


@pytest.fixture
def user(containers, analyst, tmp_path):
    with ModelServer(analyst, KEY) as server:
        yield User(tmp_path / "my work", server.url, in_process=True)
