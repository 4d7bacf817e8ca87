"""The three-way merge that carries a phase's work over a change in the one before."""

import random

import pytest

from attobarn.analysis.state.records import Draft
from attobarn.analysis.steps.carrying import conflicts, merge_into
from attobarn.files import write_atomic

EMPTY = Draft(code="", artifact="", commitments="", bibtex="", log="")


def merge(work, ours, base, theirs, name="code/a.py"):
    (work / "code").mkdir(exist_ok=True)
    if ours is not None:
        write_atomic(work / name, ours)
    merge_into(work, *({} if each is None else {name: each} for each in (base, theirs)))
    return (work / name).read_bytes() if (work / name).exists() else None


@pytest.mark.parametrize("seed", range(10))
def test_changes_in_different_places_are_both_kept(tmp_path, seed):
    def text(*changed):
        return b"".join(b"%s %d\n" % (b"new" if n in changed else b"old", n) for n in range(30))

    one, other = random.Random(seed).sample(range(0, 30, 3), 2)
    assert merge(tmp_path, text(one), text(), text(other)) == text(one, other)
    assert conflicts(EMPTY, tmp_path / "code") == []


@pytest.mark.parametrize(
    ("ours", "base", "theirs"),
    [
        (b"cut = 2\n", b"cut = 1\n", b"cut = 3\n"),
        (b"cut = 2\n", None, b"cut = 3\n"),
        (b"cut = 2\n", b"cut = 1\n", None),
        (None, b"cut = 1\n", b"cut = 3\n"),
        (b"\0two", b"\0one", b"\0three"),
    ],
)
def test_a_conflict_loses_neither_side_and_is_told(tmp_path, ours, base, theirs):
    merge(tmp_path, ours, base, theirs)
    held = b"".join(path.read_bytes() for path in (tmp_path / "code").iterdir())
    assert all(side in held for side in (ours, theirs) if side)
    assert len(conflicts(EMPTY, tmp_path / "code")) == 1


def test_an_untouched_file_follows_the_earlier_phase_and_a_log_keeps_both(tmp_path):
    assert merge(tmp_path, b"a\n", b"a\n", None) is None
    assert merge(tmp_path, b"a\nb\n", b"a\n", b"a\nc\n", "experiment_log.md") == b"a\nb\nc\n"
