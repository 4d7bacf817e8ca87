"""One result for each key, whatever the file system and the other runs do."""

import errno
import os
import random
import runpy
import subprocess
import sys
from pathlib import Path

import pytest
from support.campaigns import job

from attobarn.campaign import claims as module
from attobarn.campaign.claims import Claims, Stillness, link_new
from attobarn.campaign.ledgers import Ledger, all_slots
from attobarn.campaign.tally import Counter, count
from attobarn.errors import AttobarnError

STRESS = Path(__file__).parents[2] / "scripts/stress_campaign.py"


@pytest.fixture
def pair(lab):
    return [Claims(lab.campaign.site, name) for name in "ab"]


def test_a_finished_key_cannot_be_claimed_again(pair):
    a, b = pair
    slot = a.claim("k", job())
    assert b.claim("k", job()) is None
    a.advance(slot, "result", value={})
    assert (a.claim("k", job()), b.claim("k", job()), b.take_over(slot)) == (None, None, None)


def test_only_the_holder_releases(pair):
    a, b = pair
    slot = a.claim("k", job())
    with pytest.raises(AttobarnError, match="a, which alone can release"):
        b.advance(slot, "released")
    a.advance(slot, "released")
    assert b.claim("k", job()).number == 2


def test_a_stalled_holders_late_result_loses(pair):
    a, b = pair
    taken = b.take_over(slot := a.claim("k", job()))
    assert a.advance(slot, "result", value={"by": "a"}) is None
    assert b.advance(taken, "result", value={"by": "b"}) == a.head("k")


@pytest.mark.parametrize("code", [errno.EEXIST, errno.EIO])
def test_a_link_that_nfs_misreports_is_still_won(tmp_path, monkeypatch, code):
    def link(source, target, real=os.link):
        real(source, target)
        raise OSError(code, "resent")

    monkeypatch.setattr(os, "link", link)
    assert link_new(tmp_path / "slot", b"first", tmp_path)
    assert not link_new(tmp_path / "slot", b"second", tmp_path)
    assert [path.read_bytes() for path in tmp_path.glob("slot*")] == [b"first"]


def test_a_claim_that_a_power_cut_emptied_is_free(pair):
    a, b = pair
    a.path("k", a.claim("k", job()).number).write_bytes(b"")
    assert b.claim("k", job()).number == 1


def test_a_later_format_is_named(pair):
    path = pair[0].path("k", pair[0].claim("k", job()).number)
    path.write_text(path.read_text().replace('"format":1', '"format":2'))
    with pytest.raises(AttobarnError, match="later attobarn"):
        pair[1].claim("k", job())


@pytest.mark.parametrize("padding", [b"", b"\0\0\0\n"])
def test_a_ledger_may_arrive_a_few_bytes_at_a_time(lab, padding):
    lab.fill({key: ({}, {"square": 1}) for key in ("a\tb\n", "é")})
    (path,) = lab.campaign.site.glob("runs/*/ledger")
    whole, expected = path.read_bytes(), list(Ledger(path).read())
    ledger, read = Ledger(path), []
    with path.open("wb", buffering=0) as file:
        for size in range(len(whole)):
            os.pwrite(file.fileno(), whole[:size] + padding, 0)
            read += ledger.read()
    path.write_bytes(whole)
    assert [*read, *ledger.read()] == expected
    assert len(expected) == 4


class Death(BaseException):
    pass


@pytest.mark.parametrize("seed", range(8))
def test_any_order_of_moves_and_deaths_leaves_one_true_account(lab, monkeypatch, seed):
    rng, campaign, keys = random.Random(seed), lab.campaign, list("uvwxyz")

    def mortal_link(*arguments, **options):
        fate = rng.random()
        won = fate > 0.1 and link_new(*arguments, **options)
        if fate < 0.2:
            raise Death
        return won

    monkeypatch.setattr(module, "link_new", mortal_link)
    runs, seen, counter = [Claims(campaign.site, name) for name in "abc"], [], Counter(campaign)
    for step in range(120):
        run = runs[place := rng.randrange(3)]
        try:
            if rng.random() < 0.3 or not seen:
                slot = run.claim(rng.choice(keys), job())
            elif (old := rng.choice(seen[-6:])).run != run.run:
                slot = run.take_over(old)
            else:
                kind = rng.choice(["submitted", "released", "failed", "result"])
                slot = run.advance(old, kind, value={"square": step})
            seen += [slot] if slot and slot.held else []
        except Death:
            runs[place] = Claims(campaign.site, f"run{step}")
        heads = [head for head in map(run.head, keys) if head]
        tally = counter.refresh()
        assert sorted(s.key for s in tally.running()) == [h.key for h in heads if h.held]
        assert tally.total("results") == sum(head.kind == "result" for head in heads)
    results = [slot for slot in all_slots(campaign.shared) if slot.kind == "result"]
    assert sorted(results, key=lambda slot: slot.key) == [h for h in heads if h.kind == "result"]
    assert count(campaign).work == tally.work


def test_stillness_goes_by_content_and_the_observers_clock(tmp_path):
    now, beat = [0], tmp_path / "heartbeat"
    still = Stillness(lambda: now[0])
    beat.write_text("one")
    os.utime(beat, (0, 0))
    assert still.seconds(beat) == 0
    now[0] = 700
    os.utime(beat, (2**32, 2**32))
    assert still.seconds(beat) == 700
    beat.write_text("two")
    assert still.seconds(beat) == 0


@pytest.mark.thorough
def test_racing_processes_are_killed_and_stalled(tmp_path):
    sizes = ["--processes", "4", "--keys", "200", "--lease", "0.2", "--rate", "10"]
    done = subprocess.run([sys.executable, STRESS, *sizes, "--dir", tmp_path], capture_output=True)
    assert done.stdout.endswith(b"Each key has exactly one result.\n"), done


def test_the_stress_scripts_audit_finds_a_second_result(lab, pair):
    audit, (a, b) = runpy.run_path(STRESS)["audit"], pair
    first = a.advance(slot := a.claim("k", job()), "result", value={"result": "k"})
    assert audit(lab.campaign, ["k"], jobs=False)[1] == []
    b.advance(slot.model_copy(update={"run": "b", "number": 1}), "result", value=first.value)
    assert "each key has one result" in audit(lab.campaign, ["k"], jobs=False)[1]
