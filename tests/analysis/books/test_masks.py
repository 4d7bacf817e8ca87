"""Luminosity masks."""

import json
import random

import pytest
from support.views import build, read, write

from attobarn.analysis.data.books.accounts import account
from attobarn.analysis.data.books.masks import read_mask
from attobarn.analysis.data.reading.books.tallies import tally
from attobarn.analysis.data.samples import Sample
from attobarn.errors import UsageError

GOOD_RUNS = """<?xml version="1.0"?><LumiRangeCollection><NamedLumiRange><LumiBlockCollection>
<Run PrescaleRD0="8">7</Run><LBRange Start="2" End="4"/><LBRange Start="9" End="9"/>
</LumiBlockCollection></NamedLumiRange></LumiRangeCollection>"""


@pytest.mark.parametrize("suffix", [".root", ".csv"])
def test_every_view_holds_just_the_certified_events(tmp_path, suffix):
    draw = random.Random(1)
    golden = {
        str(run): [sorted(draw.choices(range(1, 30), k=2)) for _ in range(3)] for run in (1, 2, 4)
    }
    (tmp_path / "golden.json").write_text(json.dumps(golden))
    numbers = draw.sample(range(10**6), 2000)
    rows = [(draw.randint(1, 5), draw.randint(1, 30), n, draw.uniform(0, 200)) for n in numbers]
    names = ("run", "luminosityBlock", "event", "m")
    path = write(tmp_path / f"a{suffix}", dict(zip(names, map(list, zip(*rows)), strict=True)))  # noqa: B905
    good = {n: m for r, b, n, m in rows if any(lo <= b <= hi for lo, hi in golden.get(str(r), ()))}

    def shown(view):
        settings = {"blind": "120 < m < 130", "lumi_mask": "golden.json", "columns": ["event", "m"]}
        return set(read(build(tmp_path, path, view, **settings)[0] / path.name)["event"])

    assert shown("full") == set(good)
    assert shown("blinded") == {n for n, m in good.items() if not 120 < m < 130}
    assert set() < shown("partial") < set(good)


def test_a_mask_of_another_year_is_refused_with_no_count(tmp_path, open_data):
    path = open_data("lhc_formats/nano_dimuon.root")
    mask = next(path.parent.glob("Cert_*"))
    ranges = read_mask(mask)
    assert (len({r[0] for r in ranges}), sum(b - a + 1 for _, a, b in ranges)) == (474, 206562)
    sample = Sample(kind="data", files=[str(path)], lumi_mask=str(mask))
    books = {path.name: tally(path.name, path, sample, tmp_path)}
    with pytest.raises(UsageError, match="no event passes the luminosity mask") as refusal:
        account("data", sample, [path.name], books)
    assert "40" not in str(refusal.value)


def test_a_good_runs_list(tmp_path):
    (tmp_path / "grl.xml").write_text(GOOD_RUNS)
    assert read_mask(tmp_path / "grl.xml") == [(7, 2, 4), (7, 9, 9)]


@pytest.mark.parametrize(
    "text", ["", "{}", "[1]", '{"1": [2, 3]}', '{"1": [[3, 2]]}', "<a>", "1,2"]
)
def test_what_is_no_mask_is_refused(tmp_path, text):
    (tmp_path / "mask").write_text(text)
    with pytest.raises(UsageError, match="is not a luminosity mask"):
        read_mask(tmp_path / "mask")


def test_a_mask_needs_the_block(tmp_path):
    (tmp_path / "golden.json").write_text('{"1": [[1, 2]]}')
    path = write(tmp_path / "a.csv", {"run": [1], "event": [5]})
    with pytest.raises(UsageError, match="needs the luminosity block"):
        build(tmp_path, path, blind="none", lumi_mask="golden.json")
