"""Status, results and the report."""

import csv
import io
import random
import re
import shutil
from pathlib import Path

import pytest

from attobarn.campaign.ledgers import Ledger
from attobarn.campaign.messages import Inbox
from attobarn.campaign.runs import all_runs

FIXTURE = Path(__file__).parents[1] / "fixtures/campaign"
MARKUP = "</title><img src=x onerror=alert(1)>"


def test_a_stored_campaign_of_format_1_opens(lab):
    shutil.copytree(FIXTURE, lab.root, dirs_exist_ok=True)
    (run,) = all_runs(lab.campaign)
    assert lab.do("ask", "What did cycle 1 conclude?").endswith("cycle 1: It held.\n")
    assert Inbox(lab.campaign, run).new() == ["user: Stay small."]
    assert lab.results() == {"x=2": {"square": 4}}
    lab.keeper().collect()  # x=3 was left with an outcome, uncollected
    assert lab.results() == {"x=2": {"square": 4}, "x=3": {"square": 9}}


def test_status_reads_only_what_is_new_and_needs_no_cache(lab, monkeypatch):
    lab.fill({f"x={x}": ({}, {"square": x}) for x in range(30)})
    lab.do("status")
    lab.fill({"late": ({}, {"square": 99})})
    parsed, parse = [], Ledger._parse
    monkeypatch.setattr(Ledger, "_parse", lambda *given: parsed.append(1) or parse(*given))
    facts = lab.json("status")
    assert (facts["results"], facts["best"]["key"], len(parsed)) == (31, "late", 2)
    (lab.campaign.shared / ".tally.json").write_text("{")
    assert lab.json("status") == facts
    lab.configure(objective={"field": "square", "goal": "min"})
    assert lab.json("status")["best"]["key"] == "x=0"


def test_results_stay_text_in_a_spreadsheet(lab):
    lab.fill({"=1+1": ({"key": 'a,\n"b"'}, {"square": -4, "list": [1], "@": "\x1b[2J"})})
    (row,) = csv.DictReader(io.StringIO(lab.do("results")))
    assert (row["key"], row["args.key"], row["result.square"]) == ("'=1+1", 'a,\n"b"', "-4")
    assert (row["result.list"], row["result.@"]) == ("[1]", " [2J")
    assert lab.json("results")[0]["key"] == "=1+1"


def test_an_empty_campaign_can_be_read(lab):
    assert (lab.do("results"), lab.json("results"), lab.json("list")) == ("key\n", [], [])
    assert lab.do("status").startswith("0 results")
    assert "No result has a square yet" in Path(lab.do("report").strip()).read_text()


@pytest.mark.parametrize("seed", range(12))
def test_every_point_of_any_results_lies_inside_its_plot(lab, seed):
    rng = random.Random(seed)
    pool = [0, -0.0, 1, 1 + 2e-16, -3, 5e-324, 1e-30, 1e299, -1e299, 10**400, True, None, "a", [1]]
    values = rng.sample(pool, rng.randint(1, 4))
    names = "abc"[: rng.randint(0, 3)]
    lab.fill(
        {
            f"k{n}": ({name: rng.choice(values) for name in names}, {"square": rng.choice(values)})
            for n in range(6)
        }
    )
    page = Path(lab.do("report").strip()).read_text()
    assert "6 results" in page
    for x, y in re.findall(r'cx="(.*?)" cy="(.*?)"', page):
        assert 62 <= float(x) <= 425 and 12 <= float(y) <= 270


def test_the_report_in_a_browser(visit, lab):
    run = lab.keeper().run.meta.id
    points = {f"{x} {MARKUP}": ({"x": x, MARKUP: -x}, {"square": x * x}) for x in range(5)}
    lab.fill(points, run)
    seen = visit(Path(lab.do("report").strip()), viewport={"width": 400, "height": 800})
    page = seen.page
    assert f"Best square: 16, at 4 {MARKUP}" in page.inner_text("main")
    assert [page.locator(part).count() for part in ("svg", "circle", "img")] == [2, 10, 0]
    cells = page.locator("tr", has_text=run).locator("td").all_inner_texts()
    assert cells[4] == "5"
    assert page.evaluate("document.documentElement.scrollWidth") <= 400
    assert (len(seen.requests), seen.complaints) == (1, [])
