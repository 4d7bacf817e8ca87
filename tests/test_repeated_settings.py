"""Nothing that a user says twice is dropped in silence."""

import pytest
from click.testing import CliRunner

from attobarn.analysis.state.config import make_config
from attobarn.cli import starting
from attobarn.cli.main import cli
from attobarn.cli.preview import preview
from attobarn.errors import UsageError
from attobarn.files import parse_yaml

SCALE = "{scale: [m], within: 0.1}"


@pytest.fixture
def sample(tmp_path, monkeypatch):
    """The observed sample that these flags make, beside this `blind:` in a file of settings."""
    monkeypatch.chdir(tmp_path)
    (tmp_path / "q.md").write_text("What?")

    def sample(*flags, declared=None):
        given = ["-n", "a", "-t", "search", "-p", "q.md", *flags]
        if declared:
            (tmp_path / "a.yaml").write_text(
                f"samples:\n  data:\n    kind: data\n    files: [a.csv]\n    blind: {declared}\n"
            )
        given += ["--config", "a.yaml"] if declared else ["--data", "a.csv"]
        parsed = preview.make_context("preview", given).params
        for name in ("as_json", "base_dir"):
            del parsed[name]
        settings = starting.request(parsed)
        del settings["question"]
        return make_config(settings).samples["data"]

    return sample


def test_every_window_is_kept(sample):
    both = sample("--blind", "m < 1", "--blind", "sr.py:hide")
    assert both.region == ["m < 1", "sr.py:hide"]
    assert "with `m < 1`, and every event that `sr.py:hide` selects" in both.describe_blinding()
    assert sample("--blind", "m < 1", declared="m > 2").region == ["m > 2", "m < 1"]
    assert len(sample("--blind", "m < 1", declared="[m > 2, x > 3]").region) == 3
    other_files = sample("--data", "b.csv", declared="m > 2")
    assert (other_files.files, other_files.blind) == (["b.csv"], "m > 2")


def test_one_region_is_stored_as_it_always_was(sample):
    stored = {"kind": "data", "files": ["a.csv"], "blind": "m < 1"}
    for flags in (["--blind", "m < 1"], ["--blind", "m < 1"] * 2):
        assert sample(*flags).model_dump(exclude_defaults=True) == stored


@pytest.mark.parametrize(
    ("flags", "declared"),
    [
        (["--blind", "m < 1", "--blind", "none"], None),
        (["--blind", SCALE, "--blind", "m < 1"], None),
        (["--blind", "none"], "m < 1"),
        (["--blind", "m < 1"], SCALE),
        ([], "[]"),
    ],
)
def test_rules_that_do_not_add_up(sample, flags, declared):
    with pytest.raises(UsageError, match="several rules can only be regions"):
        sample(*flags, declared=declared)


def test_the_note_says_who_vouched_for_a_region(sample):
    assert "user vouched" in sample("--blind", "m < 1", "--trust-blind").describe_blinding()


def test_the_words_that_settle_a_refusal_are_flags_too(sample):
    assert sample("--event-id", "[event, as given]").event_id == ["event", "as given"]
    with pytest.raises(UsageError, match="--trust-file needs --mc or --aux"):
        sample("--trust-file", "b.csv")


def test_a_role_has_one_model(sample):
    with pytest.raises(UsageError, match="gives writer two models"):
        sample("--role-model", "writer=openai:a", "--role-model", "writer=openai:b")


def test_a_second_file_of_settings_is_refused():
    words = ["analysis", "run", "--config", "a", "--codesign", "--config", "b"]
    with pytest.raises(UsageError, match="--config is given twice"):
        CliRunner().invoke(cli, words, catch_exceptions=False)


def test_two_blind_keys(sample):
    with pytest.raises(UsageError, match=r"a\.yaml .* 'blind' on line 6 repeats that on line 5"):
        sample(declared="m < 1\n    blind: m > 2")


@pytest.mark.parametrize(
    "text", ["a: 1\n'a': 1", "- {x: 1, x: 2}", "1: a\n01: b", "a: {<<: {x: 1, x: 2}}"]
)
def test_any_repeated_key(text):
    with pytest.raises(ValueError, match="repeats"):
        parse_yaml(text)


def test_merged_keys_may_be_overridden():
    text = "a: &a {x: 1, y: 1}\nb: &b {<<: *a, x: 2}\nc: {<<: [*b, *a], y: 3}"
    assert parse_yaml(text)["c"] == {"x": 2, "y": 3}
