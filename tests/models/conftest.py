import os

import pytest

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
