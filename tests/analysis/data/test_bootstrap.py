"""Resampled copies of event tables."""

from collections import Counter

import numpy as np
import pytest
from support.views import SUFFIXES, read, write

from attobarn.analysis.data.messages import Source
from attobarn.analysis.data.reading.bootstrap import write_replica

COUNT = 4000
EVENTS = {"run": [1] * COUNT, "event": list(range(COUNT)), "m": [n + 0.5 for n in range(COUNT)]}


def replica(folder, name, columns, number=1, **source):
    path, target = write(folder / name, columns), folder / f"{name}-{number}" / name
    write_replica(Source(name=name, **source), path, target, number)
    return read(target) if target.exists() else None


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_each_format_draws_the_same_events_and_numbers_the_copies_apart(tmp_path, suffix):
    made = replica(tmp_path, f"a{suffix}", EVENTS)
    assert sorted(made["m"]) == sorted(replica(tmp_path, "b.csv", EVENTS)["m"])
    assert len(set(made["event"])) == len(made["m"])


def test_draws_are_poisson_with_a_mean_of_one_and_differ_between_replicas(tmp_path):
    first, second = (Counter(replica(tmp_path, "a.csv", EVENTS, n)["m"]) for n in (1, 2))
    draws = np.array([[counts[m] for m in EVENTS["m"]] for counts in (first, second)])
    assert draws.mean(axis=1) == pytest.approx([1, 1], abs=0.05)
    assert draws.var(axis=1) == pytest.approx([1, 1], abs=0.1)
    assert abs(np.corrcoef(draws)[0, 1]) < 0.05


def test_an_events_rows_are_drawn_together_in_every_file(tmp_path):
    whole = replica(tmp_path, "a.csv", {name: values * 2 for name, values in EVENTS.items()})
    half = replica(tmp_path, "b.root", {name: values[::2] for name, values in EVENTS.items()})
    rows = Counter(zip(whole["event"], whole["m"], strict=True))
    assert set(rows.values()) == {2}
    assert set(zip(half["event"], half["m"], strict=True)) == {r for r in rows if r[1] % 2 < 1}


def test_lists_stay_with_their_event(tmp_path):
    made = replica(tmp_path, "a.root", EVENTS | {"pt": [[m] * (int(m) % 3) for m in EVENTS["m"]]})
    assert made["pt"] == [[m] * (int(m) % 3) for m in made["m"]]


def test_a_skim_without_event_numbers_is_not_taken_for_events(tmp_path):
    assert replica(tmp_path, "a.csv", {"m": EVENTS["m"]}, skim=True) is None
    assert replica(tmp_path, "b.csv", {"m": EVENTS["m"]})["m"] != EVENTS["m"]
