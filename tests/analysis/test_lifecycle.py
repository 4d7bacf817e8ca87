"""One analysis from question to note, over HTTP, and what can be done to it at each stage."""

import json
import os
import re
import shutil
import statistics
from collections import Counter

import pypdf
import pypdf.annotations
import pytest
from support.analyst import (
    KEY,
    User,
    broken_prefixes,
    pdf_text,
)
from support.lifecycle import HIDDEN, MASSES, TAIL

from attobarn.analysis.operations.discussion import SUMMARY
from attobarn.resources import shipped

pytestmark = pytest.mark.xdist_group("lifecycle")


def test_it_outlasts_a_429_a_500_and_a_dropped_connection(life):
    assert all(cause in life.first for cause in ("HTTP 429", "HTTP 500", "no answer from"))
    assert life.user.status()["state"] == "done"


def test_progress_shows_phase_step_turns_tokens_and_cost(life):
    turn = "[phase 1, round 1, executor] turn 1/50; in all 2 calls, 220 tokens, $0.0004"
    assert turn in life.user.attobarn("logs", "-n", "mean")
    assert turn not in life.first
    assert "[phase 1, round 1, executor] ended with turn " in life.first


def test_cost_is_the_sum_over_calls(life):
    status = life.user.status()
    first = (life.user.root / "first_calls.jsonl").read_text().splitlines()
    assert first
    assert status["model_calls"] == len(first) + len(life.server.requests) - 4  # 4 were refused.
    assert status["cost"] == pytest.approx(status["model_calls"] * 0.0002)


def test_each_request_begins_with_its_steps_last_one(life):
    assert broken_prefixes(life.server.raw) == ["1-1-constructive"]  # Its picture was refused.
    assert len(set(broken_prefixes(reversed(life.server.raw)))) > 1


def test_a_dry_run_lists_the_jobs_that_then_run_and_asks_no_model(life):
    table = life.planned.split("Job stats:")[1].split("total")[0]
    planned = {rule: int(count) for rule, count in re.findall(r"^(\w+) +(\d+)$", table, re.M)}
    assert planned == Counter(re.findall(r"Finished jobid: \d+ \(Rule: (\w+)\)", life.executed))
    assert planned["review"] == 2
    assert {step.split("-")[0] for step in life.after_dry_run} == {"1"}


def test_until_stops_exactly_there(life):
    assert [phase["status"] for phase in life.at_three["phases"]] == ["pass"] * 3 + ["pending"] * 4
    assert life.steps_at_three[-1] == "3-1-critical"


def test_phase_three_finds_no_blinded_event_no_key_and_no_network(life):
    visible, hidden, key, network, host, count = life.analyst.results("3-1-executor")
    assert "/job/data/data/events.csv" in visible
    assert re.fullmatch(r"\[exit status \d\]", hidden)
    assert re.fullmatch(r"\[exit status \d\]", key)
    assert network.startswith("['lo']\nrefused")
    assert "No such file" in host
    assert int(count.split()[0]) == len(MASSES) - len(HIDDEN)


def test_each_role_sees_its_own_view(life):
    def counts(step):
        return [int(said.split()[0]) for said in life.analyst.results(step) if said[0].isdigit()]

    blinded = len(MASSES) - len(HIDDEN)
    assert counts("3-1-critical") == [blinded]
    tenth, also = counts("4b-1-executor")
    assert 10 < tenth < 75
    assert also == blinded
    assert counts("4c-1-executor") == [len(MASSES)]
    assert not {"data", "blinded", "code"} & set(life.analyst.results("4a-1-writer")[0].split())
    assert not {"data", "blinded"} & set(life.analyst.results("5-1-physics")[0].split())


def pictures(life, step):
    parts = life.analyst.bodies[step]["messages"][1]["content"]
    return 0 if isinstance(parts, str) else [part["type"] for part in parts].count("image_url")


def test_reviewers_get_what_is_new(life):
    assert TAIL in life.analyst.task("2-1-critical")
    assert [pictures(life, f"{phase}-1-critical") for phase in "123"] == [0, 0, 0]
    assert pictures(life, "1-1-physics") == 1
    assert pictures(life, "5-1-constructive") > 2  # The typeset pages.
    assert '<file name="main.py">' in life.analyst.task("1-1-critical")
    assert "None has changed." in life.analyst.task("2-1-critical")
    assert "The code is that of the sealed first run" in life.analyst.task("4b-1-physics")
    frozen = life.analyst.task("4c-1-critical")
    assert "on this view: main.py. Results that moved: mean." in frozen
    assert re.search(r"\n\+barn.result.*fmean\(masses\) \+ 7", frozen)


def test_the_panel_and_the_arbiter_are_asked_only_where_they_are_needed(life):
    asked = {}
    for step in life.analyst.steps:
        phase, number, role = step.split("-")
        if role not in ("executor", "writer"):
            asked.setdefault(f"{phase}-{number}", set()).add(role)
    panel = {"physics", "critical", "constructive"}
    assert asked == {
        **dict.fromkeys(["1-1", "5-1"], panel | {"arbiter"}),
        **dict.fromkeys(["4a-1", "4b-1"], panel),
        **dict.fromkeys(["3-1", "4c-1"], frozenset({"critical"})),
        "2-1": {"critical", "arbiter"},
        "5-2": {"physics", "critical", "arbiter"},
    }


def test_a_finding_carries_its_command_and_is_settled_where_it_was_put_off_to(life):
    analyst = life.analyst
    assert "no command that you have run holds 'never ran'" in analyst.results("1-1-critical")[1]
    assert "ran: echo $((6 * 7))\n  That gave: 42" in analyst.task("1-1-arbiter")
    assert "only in a later phase" in analyst.results("1-1-arbiter")[0]
    assert "1:critical-1.1 (B, must be settled in phase 2)" in analyst.task("2-1-executor")
    assert "The analyst, declined: It is unbiased." in analyst.task("2-1-critical")
    assert "Missing: 1:critical-1.1" in analyst.results("2-1-arbiter")[0]
    assert "1:critical" not in analyst.task("3-1-executor")
    assert "1:critical-1.1, grade B. The mean is biased. Resolved." in life.text
    assert "report: 1 declined and 1 not answered" in life.text


def test_the_arbiters_last_edit_is_checked_and_costs_no_round(life):
    assert "'3 GeV' is a typed number" in life.analyst.results("5-2-arbiter")[0]
    assert "It is edited." in life.text
    assert "It is exact." not in life.text
    assert "The arbiter edited the text in one place" in life.text


def test_reviewers_can_run_the_code_and_can_change_nothing(life):
    ran, touched = life.analyst.results("2-1-critical")
    assert "results.json" in ran
    assert touched.count("Read-only file system") == 3
    assert touched.count("touch:") == 4


def test_an_invented_number_never_reaches_the_note(life):
    assert "'57.3 pb' is a typed number" in life.analyst.results("4a-1-writer")[-1]
    assert "57.3" not in life.text


def test_the_workflow_waits_at_the_gate_even_with_yolo(life):
    assert life.at_gate["state"] == "waiting"
    assert life.at_gate["note"] in life.to_gate
    assert "attobarn analysis approve --name mean" in life.to_gate
    assert not (life.base / "gate/views/full").exists()
    assert "have not been opened" in pdf_text(
        life.base / "gate/phase4b_inference_partial/outputs/ANALYSIS_NOTE_4b_v1.pdf"
    )


def test_the_note_holds_the_writers_text_with_the_codes_numbers(life):
    results = json.loads((life.user.root / "results/results.json").read_text())
    assert results["mean"]["value"] == pytest.approx(statistics.fmean(MASSES) + 7)
    assert results["events"] == {"kind": "count", "value": 400, "uncertainty": None, "unit": ""}
    assert f"We measure {results['mean']['value']:.1f} ± 0.7 GeV in 400 events" in life.text
    assert life.user.status()["note"] in life.last


def test_agents_search_inspire_and_each_reference_is_resolved_or_unverified(life):
    assert "@article{Cowan:2010js," in life.analyst.results("3-1-critical")[0]
    for line in (
        "Review of Particle Physics. [Resolved: INSPIRE record 22.]",
        "arXiv:1007.1727. [Unverified: its identifier is that of INSPIRE record 11, “Asymptotic",
        "Nothing like it. [Unverified: not found in INSPIRE.]",
    ):
        assert line in life.text
    assert "The reference @swapped: Unverified" in life.analyst.task("5-2-critical")
    assert len(life.inspire.requests) == 4


def test_the_note_says_how_it_was_made(life):
    assert "approved by The *Convener* on" in life.text
    assert "openai:test" in life.text
    assert life.user.call("sha256sum", life.user.data)[:32] in life.text
    assert re.search(r"1 [a-z, ]+ ITERATE \d 2 [a-z, ]+ PASS", life.text)


def test_a_change_after_unblinding_is_printed_with_both_results(life):
    assert "The code changed after unblinding" in life.text
    assert "fmean(masses) + 7" in life.text
    mean = statistics.fmean(MASSES)
    assert f"mean {mean:.1f} ± 0.7 GeV {mean + 7:.1f} ± 0.7 GeV" in life.text


def test_the_key_is_in_no_file(life):
    files = [path for path in life.user.root.rglob("*") if path.is_file()]
    assert len(files) > 300
    assert not [path for path in files if KEY.encode() in path.read_bytes()]


def test_folders_and_names_are_hepagents(life):
    root = life.user.root
    for name in (
        "prompt.md",
        "COMMITMENTS.md",
        "experiment_log.md",
        "phase1_strategy/outputs/STRATEGY.md",
        "phase1_strategy/review/physics_review.md",
        "phase3_selection/src/main.py",
        "phase4a_inference_expected/outputs/ANALYSIS_NOTE_4a_v1.pdf",
        "phase4b_inference_partial/review/ADJUDICATION.md",
        "phase4c_inference_observed/outputs/figures/mass.png",
        "phase5_documentation/outputs/ANALYSIS_NOTE_5_v1.md",
    ):
        assert (root / name).is_file()
    assert life.user.call("git", "log", "--format=%s", cwd=root).count("Pass phase") == 7
    shown = life.user.attobarn("status", "-n", "mean")
    assert re.search(r"^5 +Documentation +✓ PASS \(2 review iterations\)$", shown, re.M)
    assert "mean  phase=5 (7/7 complete)" in life.user.attobarn("list")


def test_a_second_run_does_nothing(life):
    asked = len(life.server.requests)
    assert "Nothing to be done" in life.user.snakemake()
    assert "goes on from where it stopped" in life.user.run()
    assert "another question or other data" in life.user.run("--blind", "m > 140", status=2)
    assert len(life.server.requests) == asked


def test_pixi_rebuilds_a_clone_with_no_model_and_no_key(life, tmp_path):
    stranger = User(tmp_path)
    stranger.call("git", "clone", "--quiet", life.user.root, stranger.root)
    deleted = [*stranger.root.rglob("*.pdf"), *stranger.root.rglob("results.json")]
    for path in deleted:
        path.unlink()
    env = {
        k: v for k, v in stranger.env.items() if not k.startswith(("PIXI_P", "PIXI_E", "CONDA_P"))
    }
    pixi = shipped("workflow").with_name("scripts") / "pixi"
    said = stranger.call(pixi, "run", "all", cwd=stranger.root, env=env)
    assert "a clean run gave all 3 reviewed results again" in said
    name = "results/results.json"
    assert (stranger.root / name).read_text() == (life.user.root / name).read_text()
    assert pdf_text(stranger.root / "results/ANALYSIS_NOTE.pdf") == life.text
    assert (stranger.root / "phase5_documentation/outputs/ANALYSIS_NOTE_5_v1.pdf").exists()
    shutil.rmtree(stranger.root / ".pixi")


def test_changed_data_are_rerun_and_the_note_says_so(stage, user, analyst):
    stage("done")
    then = user.data.stat().st_mtime_ns
    user.data.write_text(user.data.read_text() + "1,1,1000\n")
    os.utime(user.data, ns=(then, then))
    (user.root / "results/figures/mine.png").write_text("Mine")
    marked = pypdf.PdfWriter(clone_from=(pdf := user.root / "results/ANALYSIS_NOTE.pdf"))
    marked.add_annotation(0, pypdf.annotations.Text(text="Why?", rect=(50, 550, 70, 570)))
    marked.write(pdf)
    mine = [pdf.read_bytes(), b"Mine"]
    assert "did not reproduce" in user.resume()
    assert [path.read_bytes() for path in sorted(user.root.glob("own/*"))] == mine
    text = pdf_text(user.status()["note"])
    assert "in 401 events" in text
    assert "phases 1, 2, 3, 4a, 4b, 4c and 5 saw other data" in text.split("Contents")[0]
    assert "This run did not reproduce 2 of the reviewed results" in text
    assert "not repeated on the present inputs (passed on" in text and ": passed" not in text
    assert not analyst.asked


def test_no_way_of_resuming_passes_the_gate(stage, user, analyst):
    stage("gate")
    assert "waits for a person" in user.resume("--from-phase", "4c", "--yolo")
    assert "waits for a person" in user.snakemake("views/full.json", status=1)
    assert "waits for a person" in user.resume("--from-phase", "4b")
    assert {step.split("-")[0] for step in analyst.steps} == {"4b"}
    assert not (user.root / "views/full").exists()


def test_an_approval_is_void_once_the_code_changes(stage, user, analyst):
    stage("gate")
    user.attobarn("approve", "-n", "mean")
    (user.root / "phase4b_inference_partial/rounds/1/code/extra.py").write_text("")
    assert "is void: the code changed" in user.resume(status=1)
    assert not analyst.asked
    assert not (user.root / "views/full").exists()
    user.attobarn("approve", "-n", "mean")


def test_a_gate_can_be_answered_with_changes(stage, user, analyst):
    stage("gate")
    names = ("review/mine.md", "review/ADJUDICATION.md", f"codesign/{SUMMARY}", "../COMMITMENTS.md")
    for name in names:
        (user.root / "phase4b_inference_partial" / name).write_text(f"My {name}")
    assert "waits for a person" in user.resume("--guidance", "Show the tails.")
    assert {path.read_text() for path in user.root.glob("own/*")} == {f"My {n}" for n in names}
    assert analyst.steps[:2] == ["4b-2-fixer", "4b-2-writer"]
    assert "Show the tails." in analyst.task("4b-2-fixer")


def test_going_back_sets_later_phases_aside_and_does_not_restore_blindness(stage, user, analyst):
    stage("done")
    before = {path.relative_to(user.root) for path in user.root.glob("phase[45]*/**/*")}
    user.resume("--from-phase", "4a", "--until", "4a")
    (aside,) = (user.root / "set_aside").iterdir()
    assert before == {path.relative_to(aside) for path in aside.glob("phase*/**/*")}
    assert (aside / "results/ANALYSIS_NOTE.pdf").exists()
    status = user.status()
    assert [phase["status"] for phase in status["phases"]] == ["pass"] * 4 + ["pending"] * 3
    assert analyst.steps[0] == "4a-1-executor"
    assert "were done again after unblinding" in pdf_text(status["note"])


def test_a_recording_replays_to_the_same_results(life, containers, tmp_path):
    life.user.attobarn("record", "-n", "mean", tmp_path / "recording")
    other = User(tmp_path, in_process=True)
    said = other.run("--model", "replay:recording", "--approve-unblinding", "--until", "4a")
    assert "replayed turn" in said
    name = "phase4a_inference_expected/outputs/results.json"
    assert (other.root / name).read_text() == (life.user.root / name).read_text()
    text = pdf_text(other.status()["note"])
    assert "This is a replay" in text
    assert "written for other data" not in text


def test_the_note_tells_of_the_one_review_that_was_made_without_its_figure(life):
    assert "1 of the reviews was made without figures" in life.text
    assert "Phase 1, round 1: the constructive reviewer did not see 1 of the figures" in life.text
