import os

import pytest
from support.campaigns import Lab

UNSET = ("SYSTEM", "ROLE", "ATTOBARN_MODEL", "BEARER_TOKEN")


@pytest.fixture(autouse=True)
def own_settings(tmp_path, monkeypatch):
    for name in list(os.environ):
        if name.startswith(("SLACK_", "GLOBUS_", "IRI_", "CAS_")) or name in UNSET:
            monkeypatch.delenv(name)
    monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path / "config"))
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "state"))
    monkeypatch.setattr(os, "fsync", id)  # No test cuts the power.


@pytest.fixture
def lab(tmp_path):
    with Lab(tmp_path) as lab:
        yield lab
