"""A task changes: what made each result is shown, and results can be withdrawn."""

import csv
import io
import shutil
from pathlib import Path

import pytest
from support.campaigns import TASK, end, submit

from attobarn.campaign.keeper import Refused
from attobarn.campaign.versions import version_of
from attobarn.campaign.views import write_views
from attobarn.errors import UsageError

BUGGY = TASK.replace("** 2", "** 3")


def run(lab, *numbers):
    keeper = lab.keeper()
    for x in numbers:
        keeper.start(x)
    keeper.collect()
    keeper.run.update(status="ended")


def test_a_bugs_results_are_marked_then_withdrawn_and_run_again(lab):
    task = lab.root / "task.py"
    task.write_text(BUGGY)
    run(lab, 3)
    old = lab.json("status")["task"]
    task.write_text(TASK)
    run(lab, 4)
    facts = lab.json("status")
    assert (facts["outdated"], facts["tasks"]) == (1, {old: 1, facts["task"]: 1})
    rows = csv.DictReader(io.StringIO(lab.do("results")))
    made = [(row["task"], row["outdated"]) for row in rows]
    assert made == [(old, "True"), (facts["task"], "False")]
    assert lab.do("ask", "best?").endswith("This result is outdated.\n")
    lab.do("report")
    assert "[OUTDATED] square=27" in (lab.root / "report.html").read_text()
    with pytest.raises(Refused, match="OUTDATED"):
        lab.keeper().start(3)

    with pytest.raises(UsageError, match=r"'x=33'.*did you mean 'x=3'"):
        lab.do("withdraw", "x=4", "x=33")
    assert lab.json("status")["withdrawn"] == 0
    assert "Withdrew 1 results" in lab.do("withdraw", "--outdated", "--reason", "It cubed.")
    facts = lab.json("status")
    assert (facts["results"], facts["withdrawn"], facts["best"]["key"]) == (1, 1, "x=4")
    assert "x=3" not in (lab.campaign.shared / "results.jsonl").read_text()
    assert "WITHDRAWN" in (lab.campaign.shared / "JOURNAL.md").read_text()

    lab.do("run", *lab.script([submit(3), submit(4), end()], [submit(3), end(finished=True)]))
    assert "has withdrawn 1 jobs (It cubed.)" in lab.heard(1)[0]
    assert 'x=3 already has a result: {"square": 9' in lab.heard(2)[1]
    rows = [(r["status"], r["result"]["square"]) for r in lab.json("results", "--all")]
    assert rows == [("result", 16), ("result", 9), ("withdrawn", 27)]
    assert lab.keeper().spending()[0].jobs == 3


def test_a_key_that_a_bug_made_fail_is_free_once_the_task_is_fixed(lab):
    lab.configure(max_attempts=1)
    (lab.root / "task.py").write_text(TASK.replace("< 0", "< 9"))
    run(lab, 2)
    with pytest.raises(Refused, match="has failed 1 times"):
        lab.keeper().start(2)
    (lab.root / "task.py").write_text(TASK)
    run(lab, 2)
    assert list(lab.results()) == ["x=2"]


def test_a_changed_target_outdates_only_its_own_systems_results(lab):
    run(lab, 2)
    lab.configure(systems={"here": lab.system(max_concurrent=9), "there": lab.system(target={})})
    assert lab.json("status")["outdated"] == 0
    lab.configure(systems={"here": lab.system(target={"folder": str(lab.root), "lumi": 139})})
    run(lab, 3)
    assert [row["outdated"] for row in lab.json("results")] == [True, False]
    assert lab.json("status")["outdated"] == 1


def test_a_withdrawn_job_in_flight_is_cancelled(lab):
    lab.hold()
    (keeper := lab.keeper()).start(2)
    assert "1 jobs in flight will be cancelled" in lab.do("withdraw", "x=2")
    keeper.collect()
    assert (keeper.in_flight(), lab.results()) == (set(), {})


def test_a_result_stored_with_no_version_has_that_of_its_runs_copy(lab):
    shutil.copytree(Path(__file__).parents[1] / "fixtures/campaign", lab.root, dirs_exist_ok=True)
    assert [(row["task"], row["outdated"]) for row in lab.json("results")] == [("unknown", False)]
    (folder,) = lab.campaign.site.glob("runs/*")
    (folder / "inputs").mkdir()
    (folder / "inputs/task.py").write_text(BUGGY)
    assert lab.json("status")["outdated"] == 1
    lab.do("withdraw", "--task", version_of(folder / "inputs/task.py"))
    assert lab.results() == {}


def test_a_version_follows_the_code_and_its_modules_but_not_its_prose(tmp_path):
    task, cuts = tmp_path / "task.py", tmp_path / "lib/cuts.py"
    cuts.parent.mkdir()
    cuts.write_text("PT = 20")
    (tmp_path / "lib/__init__.py").write_text("from . import cuts")
    task.write_text(code := TASK.replace("import os,", "import lib, os,"))
    first = version_of(task)
    reworded = f'\ufeff"""Words."""\n# More.\n{code}'.replace("Square a", "Square one")
    task.write_bytes(reworded.replace("\n", "\r\n").encode())
    assert version_of(task) == first
    cuts.write_text("PT = 25")
    assert version_of(task) != first


def test_a_job_that_another_version_of_the_task_starts_is_recorded_as_that_versions(lab):
    (lab.root / "task.py").write_text(BUGGY)
    old = lab.keeper()
    (lab.root / "task.py").write_text(TASK)
    new = lab.keeper()
    new._start = lambda slot, job: slot  # It dies between its claim and the job's start.
    new.start(3)
    new.die()
    old.collect()
    rows = [(row["result"]["square"], row["outdated"]) for row in lab.json("results")]
    assert rows == [(27, True)]


def test_an_edited_logbook_is_kept(lab):
    shared = lab.campaign.shared
    for x in (3, 4):
        run(lab, x)
        write_views(lab.campaign)
    assert not (shared / "own").exists()
    (shared / "LOGBOOK.md").write_text(mine := (shared / "LOGBOOK.md").read_text() + "Ask Ann.")
    write_views(lab.campaign)
    assert [path.read_text() for path in shared.glob("own/*")] == [mine]
