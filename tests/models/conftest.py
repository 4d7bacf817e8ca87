import contextlib
import os
from types import SimpleNamespace

import pytest
from support.model_server import KEY, ModelServer

from attobarn.models import connect, hosted
from attobarn.models.settings import config_folder


@pytest.fixture(autouse=True)
def no_user_settings(tmp_path, monkeypatch):
    for name in list(os.environ):
        if name.upper().endswith(("_API_KEY", "_BASE_URL", "_API_BASE", "_PROXY")):
            monkeypatch.delenv(name)
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path / "config"))
    monkeypatch.setenv("LITELLM_LOCAL_MODEL_COST_MAP", "True")


@pytest.fixture
def configure(no_user_settings):
    """Write one of the user's configuration files."""

    def write(text, name="providers.toml", folder=None):
        folder = folder or config_folder()
        folder.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)

    return write


@pytest.fixture
def scripted(monkeypatch):
    """A model whose server gives these answers in turn, then repeats the last."""

    def start(*answers, spec="openai:unlisted"):
        queue = list(answers)
        server = stack.enter_context(
            ModelServer(lambda body: queue.pop(0) if len(queue) > 1 else queue[0])
        )
        provider = spec.partition(":")[0].upper()
        monkeypatch.setenv(f"{provider}_BASE_URL", server.url)
        monkeypatch.setenv(f"{provider}_API_KEY", KEY)
        run = SimpleNamespace(server=server, notes=[], sleeps=[])
        clock = SimpleNamespace(sleep=run.sleeps.append, monotonic=lambda: 1.0)
        monkeypatch.setattr(hosted, "time", clock)
        run.model = connect(spec, notify=run.notes.append)
        return run

    with contextlib.ExitStack() as stack:
        yield start
