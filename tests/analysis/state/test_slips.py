"""Slips in settings get their cure, and not a parser's words alone."""

import pytest

from attobarn.analysis.data.syntax import parse
from attobarn.analysis.state.config import Config
from attobarn.errors import UsageError
from attobarn.files import load, write_atomic
from attobarn.models.settings import resolve


@pytest.mark.parametrize(
    ("text", "cure"),
    [
        (
            "  d:\n    kind: data\n    files: [a.csv]\n  blind: m > 3",
            "`blind:` belongs to a sample",
        ),
        ("  d:\n    kind: data\n    files: [a.csv]\nblind: m > 3", "`blind:` belongs to a sample"),
        ("  d:\n    kind: data\n      blind: m > 3", "Indent the keys of one entry equally"),
        ("  d:\n    kind: data\n   blind: m > 3", "Indent the keys of one entry equally"),
        ("  d:\n\tkind: data", "with spaces"),
        ("  d:\n    files: [*.csv]", "begins with a symbol in quotes"),
    ],
)
def test_a_slip_in_the_settings_names_its_cure(tmp_path, text, cure):
    write_atomic(path := tmp_path / "a.yaml", f"name: a\ntype: study\nsamples:\n{text}\n")
    with pytest.raises(UsageError, match=cure):
        load(path, Config)


@pytest.mark.parametrize(
    ("text", "cure"),
    [("!(m > 3)", "`not"), ("m > 3 && q != 0", "`and` for &&.$"), ("m < 3 || q = 0", "`or`.*==")],
)
def test_roots_spelling_is_translated(text, cure):
    with pytest.raises(UsageError, match=cure):
        parse(text)


def test_no_provider_is_called_none():
    with pytest.raises(UsageError, match="Unknown provider") as refusal:
        resolve("nope:x")
    assert "None" not in str(refusal.value)
