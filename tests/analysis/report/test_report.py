"""The HTML report of the lifecycle's analysis, in a real browser."""

import json
import re
import shutil

import pytest
from click.testing import CliRunner
from support.analyst import KEY, artifact, finding, ruling, submit
from support.inspire import stand_in
from support.lifecycle import HIDDEN, HOSTILE
from support.phases import find_phase

from attobarn.analysis.agents.briefs import brief
from attobarn.analysis.agents.dossier import Dossier
from attobarn.analysis.blinding.regression import SentBack
from attobarn.analysis.data.building import secret_factor
from attobarn.analysis.data.samples import Scale
from attobarn.analysis.operations import discussion
from attobarn.analysis.operations.steering import go_back
from attobarn.analysis.report import privacy, write_report
from attobarn.analysis.scheduling.status import status_of
from attobarn.analysis.state import history
from attobarn.analysis.state.folder import Analysis
from attobarn.analysis.state.phases import TURNS
from attobarn.analysis.state.records import Review, Verdict
from attobarn.analysis.steps import check, review
from attobarn.analysis.steps.publish import publish
from attobarn.cli.analysis import analysis as commands
from attobarn.errors import UsageError
from attobarn.files import save

pytestmark = pytest.mark.xdist_group("lifecycle")


def invoke(root, *arguments):
    where = ["-n", root.name, "--base-dir", str(root.parent)]
    return CliRunner().invoke(commands, [*map(str, arguments), *where], catch_exceptions=False)


@pytest.fixture(scope="module")
def done(life, visit, tmp_path_factory):
    path = tmp_path_factory.mktemp("report") / "a page.html"
    assert invoke(life.base / "done", "report", "-o", path).output == f"{path}\n"
    return visit(path)


@pytest.fixture
def copy(life, tmp_path):
    def of(name):
        left_out = shutil.ignore_patterns(".*", "toolkit", "scratch", "rendered")
        return shutil.copytree(life.base / name, tmp_path / "mean", ignore=left_out)

    return of


def html(root):
    invoke(root, "report")
    return (root / "report.html").read_text()


def text(page, selector):
    return " ".join(" ".join(page.locator(selector).all_text_contents()).split())


def told(page, finding):
    return text(page, f'.finding:has([id="finding-{finding}"])')


def broken_links(page):
    ids = page.eval_on_selector_all("[id]", "all => all.map(e => '#' + e.id)")
    links = page.eval_on_selector_all("a", "all => all.map(e => e.getAttribute('href'))")
    return [link for link in set(links) - {"#"} if ids.count(link) != 1]


def test_a_models_script_is_shown_as_text_and_nothing_is_loaded(done):
    page = done.page
    assert page.locator("#step-3-1-critical .turn > p").first.text_content() == HOSTILE
    assert HOSTILE in text(page, "#step-3-1-critical .answer")
    assert HOSTILE in text(page, '[id="finding-3-3:critical-1.1"]')
    assert page.locator("script, [onerror], a:not([href^='#'])").count() == 0
    assert page.title() == "mean: analysis report"
    assert (done.requests, done.complaints) == ([page.url], [])


def test_a_script_that_got_in_would_not_run(done):
    add = "code => document.body.append(Object.assign(document.createElement('script'), code))"
    done.page.evaluate(add, {"text": "document.title = 'ran'"})
    assert done.page.title() != "ran"


def test_a_number_of_the_note_leads_to_its_line_and_its_data(life, done):
    page = done.page
    number = page.locator("a.quoted").first
    assert f"We measure {number.text_content()} in 400 events" in life.text
    number.click()
    assert "full data, phase 4c data" in " ".join(page.locator(":target").inner_text().split())
    assert page.locator(":target .line").inner_text().startswith('barn.result("mean"')
    page.locator(":target a.place").click()
    line = page.locator(":target")
    assert line.is_visible()
    assert line.text_content().startswith('barn.result("mean", statistics.fmean(masses) + 7')
    assert "10% view, phase 4b" in text(page, "#result-4b-events")
    assert life.user.call("sha256sum", life.user.data)[:64] in page.content()


def test_every_link_has_one_target_and_every_figure_is_drawn(done):
    assert broken_links(done.page) == []
    assert done.page.eval_on_selector_all("img", "all => all.map(e => e.naturalWidth)") == [40]


def test_rounds_findings_references_and_cost(life, done):
    page = done.page
    assert re.search(r"5: Documentation\s*pass\s*ITERATE PASS", text(page, "#course"))
    assert "by The *Convener*" in text(page, "#course")
    fate = told(page, "5-5:physics-1.1")
    assert re.search(r"^B resolved .*round 1 upheld, B.*round 2 resolved", fate)
    checks = Analysis(life.base / "done").passed(find_phase("4c")).computed.audit
    assert checks.statements
    assert all(remark in text(page, "#remarks") for remark in checks.warnings + checks.statements)
    assert "Resolved: INSPIRE record 22." in text(page, "#references")
    assert "The code changed after unblinding" in text(page, ".notice")
    calls = sum(step.endswith("writer") for step, _ in life.analyst.asked)
    cells = page.locator("#roles tr", has_text="writer").locator("td").all_inner_texts()
    assert cells[2:] == [str(calls), f"{100 * calls:,}", str(10 * calls), f"${calls * 2e-4:.4f}"]
    assert text(page, "#roles tr:last-child").endswith(f"${life.user.status()['cost']:.4f}")


def test_at_the_gate_it_shows_no_hidden_event_and_changes_nothing(life, tmp_path):
    def files():
        return {path: path.stat().st_mtime_ns for path in root.rglob("*") if path.is_file()}

    root = life.base / "gate"
    before = files()
    write_report(Analysis(root), tmp_path / "page.html")
    page = (tmp_path / "page.html").read_text()
    assert "waits for a person" in page
    assert "full data</a>" not in page
    assert not [mass for mass in HIDDEN if str(mass) in page]
    assert files() == before


def test_it_can_be_written_at_any_point(copy):
    root = copy("done")
    last = root / "phase5_documentation/rounds"
    (last / "2/verdict.json").unlink()
    with (last / "2/journal/arbiter.jsonl").open("r+b") as journal:
        journal.truncate(journal.seek(-300, 2))
    assert re.search(r">open</span> <code>5:physics-1.1", html(root))
    shutil.rmtree(last / "2")
    (last / "1/verdict.json").unlink()
    assert "awaits the arbiter" in html(root)
    go_back(Analysis(root), find_phase("3"))
    page = html(root)
    assert "3: Processing (set aside" in page
    assert '<h2 id="document">EXPLORATION.md' in page
    shutil.rmtree(root / "views")
    assert "no views of the data" in html(root)
    for folder in (*root.glob("phase*"), root / "set_aside", root / "seen", root / "history"):
        shutil.rmtree(folder)
    assert "No finding has been raised" in html(root)
    assert not (root / "views").exists()


def test_a_discussion_and_a_regression_are_told(life, user, analyst, visit, monkeypatch):
    analysis = Analysis(shutil.copytree(life.base / "gate", user.root, symlinks=True))
    for name, value in user.env.items():
        monkeypatch.setenv(name, value)
    analyst.script["4b-1-executor"] = [[("submit", {"answer": HOSTILE})]]
    analyst.script["4b-1-arbiter"] = [[submit(verdict="PROCEED", summary="It is answered.")]]
    talk = discussion.at_gate(analysis)
    talk.ask("Why <b>this</b> cut?")
    talk.adjudicate()
    # The same round is judged once more, and now goes back.
    back = submit(verdict="REGRESS", back_to="4a", rulings=[], own_findings=[finding()])
    analyst.script["4b-1-arbiter"] = [[back]]
    talk.round.journal("arbiter").touch()  # An arbiter that has begun is heard to the end.
    review.arbitrate(talk.round)
    with pytest.raises(SentBack):
        publish(analysis, talk.round.phase)
    assert re.search(r">open</span> <code>4b:arbiter-1.1", html(user.root))
    settled = Verdict(decision="PASS", date="", rulings=[ruling("4b:arbiter-1.1", "resolved")])
    reopened = analysis.current(find_phase("4a"))
    for role in reopened.phase.reviewers:
        save(reopened.folder / f"{role}.json", Review())
    save(reopened.folder / "verdict.json", settled)

    html(user.root)
    seen = visit(user.root / "report.html")
    page, aside = seen.page, f"4b-{next((user.root / 'set_aside').iterdir()).name}"
    said = text(page, f"#round-{aside}-1")
    assert f"question Why <b>this</b> cut? The author's answer {HOSTILE}" in said
    assert "Judged anew PROCEED. It is answered." in said
    assert "Transcript: executor, answering a person 1 turn" in text(page, ".transcript > summary")
    assert told(page, f"{aside}-4b:arbiter-1.1").startswith("A sent back")
    assert "after a tenth of the data had been seen" in text(page, ".regression")
    page.locator(".regression a").click()
    assert "resolved, A. I checked." in page.locator(":target").inner_text()
    rows = [row.split("\t") for row in page.locator("#roles tr").all_inner_texts()[1:]]
    calls = {row[0]: int(row[2]) for row in rows}
    assert calls.keys() == {"all", "first calls", *TURNS} - {"fixer"}
    assert calls["all"] == status_of(analysis).model_calls
    assert (broken_links(page), seen.complaints, page.locator("script").count()) == ([], [], 0)


def test_a_phase_that_a_person_has_reopened_is_shown_as_it_stands(copy, tmp_path):
    root = copy("done")
    (tmp_path / "EXPLORATION.md").write_text(artifact("2") + "The tails are thin.")
    invoke(root, "supply", "--phase", "2", "--by", "A. Person", tmp_path / "EXPLORATION.md")
    assert '<h2 id="document">EXPLORATION.md' in html(root)
    (root / "phase2_exploration/rounds/2").mkdir()
    assert "A. Person handed in EXPLORATION.md" in html(root)


def test_a_line_that_was_not_traced_is_not_called_so(copy):
    root = copy("done")
    forged = {"file": "results.json", "name": "mean", "lines": [["/etc/hosts", 1]], "samples": []}
    (root / "results/origins.jsonl").write_text(f"{json.dumps(forged)}\nnonsense\n")
    row = re.search(r'(?s)id="result-4c-mean".*?</tr>', html(root))[0]
    assert re.search(r"(?s)Not traced. Its name is in.*main.py:7<", row)


def test_a_typed_efficiency_goes_to_the_critical_reviewer_and_into_the_report(copy):
    root = copy("done")
    round_ = Analysis(root).passed(find_phase("4c"))
    with (round_.code / "main.py").open("a") as code:
        code.write('\nbarn.result("made", len(masses) / 0.87, kind="count")\n')
    assert re.search(r"<mark>0.87</mark>.*main.py:\d+<", html(root))
    check.check(round_)
    facts = {"dossier": Dossier(round_, "critical"), "carried": [], "answers": [], "shown": []}
    assert "- 0.87 in code/main.py, line " in brief(round_, "critical", **facts)


def test_a_number_that_was_edited_by_hand_is_not_shown_as_the_codes(copy):
    root = copy("done")
    path = root / "results/results.json"
    mean = repr(json.loads(path.read_text())["mean"]["value"])
    path.write_text(path.read_text().replace(mean, "58888.0"))
    assert "58888" in path.read_text() and "58888" not in html(root)


def test_keys_the_secret_and_the_factor_are_hidden_even_if_pasted(copy, monkeypatch):
    root, key = copy("gate"), "an<unusual>&key"
    config = root / "analysis.yaml"
    scaled = "blind: {scale: [m], within: 0.02}"
    config.write_text(re.sub(r"blind: .*", scaled, config.read_text()))
    secret = (root / "views/secret").read_text()
    factor = secret_factor(secret, "data", Scale(scale=["m"], within=0.02))
    monkeypatch.setenv("CBORG_API_KEY", key)
    pasted = [secret, repr(factor), f"{factor:.8f}", key, KEY]
    (root / "prompt.md").write_text(" ".join(pasted) + f" {factor:.3f}" + f" {secret}" * 999)
    monkeypatch.setattr(privacy, "MAX_TEXT", 1000)
    history.append(Analysis(root), history.Caveat(text=" ".join(pasted)))
    page = html(root)
    assert page.count("[hidden] " * 4 + "[hidden]") > 2
    assert f"[hidden] {factor:.3f}" in page
    assert not [x for x in (secret[:8], secret[-8:], f"{factor:.7f}", "unusual", KEY) if x in page]


def test_it_overwrites_only_a_page(life, tmp_path):
    with pytest.raises(UsageError, match=r"end its name in \.html"):
        invoke(life.base / "done", "report", "-o", tmp_path / "analysis.yaml")


def test_references_can_be_listed_and_looked_up_later(life, copy, monkeypatch):
    root = copy("done")
    (root / "citations.json").unlink()
    assert invoke(root, "references").output.count("Unverified: not looked up.") == 3
    with pytest.raises(UsageError, match="INSPIRE is off"):
        invoke(root, "references", "--look-up")
    with stand_in() as inspire:
        monkeypatch.setenv("ATTOBARN_INSPIRE", inspire.url)
        listed = json.loads(invoke(root, "references", "--look-up", "--json").output)
        invoke(root, "references", "--look-up")
    states = {entry["key"]: entry["state"] for entry in listed}
    assert states == {"book": "resolved", "swapped": "differs", "invented": "not found"}
    assert len(inspire.requests) == 3 + 2
