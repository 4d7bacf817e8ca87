"""Settings that name nothing, and those that open the sandbox."""

import pytest

from attobarn.analysis.blinding.mounts import record_settings
from attobarn.analysis.blinding.views import check_samples
from attobarn.analysis.state import history
from attobarn.analysis.state.config import make_config, write_config
from attobarn.analysis.state.folder import CONFIG, Analysis
from attobarn.errors import UsageError


def config(**settings):
    return make_config({"name": "a", "type": "search", **settings})


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"mounts": ["gone"]}, "Cannot mount gone"),
        (
            {"samples": {"d": {"kind": "data", "files": ["a.csv"], "blind": "sr.py:f"}}},
            "no file sr",
        ),
    ],
)
def test_what_is_not_there_is_named(tmp_path, settings, message):
    (tmp_path / "a.csv").write_text("m\n1\n")
    with pytest.raises(UsageError, match=message):
        check_samples(config(**settings), tmp_path)


def test_extra_mounts_are_on_record_once_a_step_with_data_has_them(tmp_path):
    write_config(tmp_path / CONFIG, config(mounts=["/opt"]))
    analysis = Analysis(tmp_path)
    record_settings(analysis, with_data=False)
    assert history.read(analysis, history.SandboxOpened) == []
    record_settings(analysis)
    assert [fact.setting for fact in history.read(analysis, history.SandboxOpened)] == ["mounts"]
