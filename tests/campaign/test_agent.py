"""An agent's cycles, tools and budgets, with real local jobs."""

import re
import time
from dataclasses import dataclass, field

import pytest
from support.campaigns import TASK, WRITE_UP, end, submit
from support.scripted import call, calls
from support.waiting import wait_for

from attobarn.campaign.config import Budget
from attobarn.campaign.runner import Options, Runner
from attobarn.campaign.runs import Cycle
from attobarn.campaign.task import Task
from attobarn.errors import UsageError
from attobarn.models import ModelError, Reply, Usage

DONE = [end(finished=True)]


@dataclass
class Priced:
    """Submits a new job in each cycle."""

    cost: float | None
    name: str = "priced"
    takes_images: bool = False
    context_tokens: None = None
    requests: list = field(default_factory=list)

    def complete(self, request):
        self.requests.append(request)
        message = calls(call(*submit(len(self.requests))), call(*end()))
        return Reply(message=message, usage=Usage(cost=self.cost))


def work(lab, model, **budget):
    options = Options("here", lab.root / "user_prompt.md", budget=Budget(**budget))
    return Runner(lab.campaign, Task(lab.root / "task.py"), model, options, print).work()


def test_a_run_predicts_experiments_and_writes_up(lab):
    lab.env["SLACK_BOT_TOKEN"] = lab.env["SLACK_WEBHOOK_URL"] = "secret"
    first = [submit(2, expected=5), submit(3), submit(-1), end(logbook="Tried | three.")]
    second = [("read_log", {"key": "x=2"}), ("find_results", {"sort_by": "square"}), *DONE]
    assert "Ended: finished" in lab.do("run", *lab.script(first, second))

    rows = {row["key"]: row for row in lab.json("results")}
    assert {key: row["result"] for key, row in rows.items()} == {
        "x=2": {"square": 4, "secrets": []},
        "x=3": {"square": 9, "secrets": []},
    }
    assert (rows["x=2"]["prediction"], rows["x=2"]["expected"]) == ("About 4.", 5)
    prompt, log, found, _ = lab.heard(2)
    assert "predicted: [5] About 4.\n  outcome: square=4" in prompt
    assert "outcome: FAILED: negative" in prompt
    assert log == "working on 2\n"
    assert re.match(r"2 of 2\nx=2: .*\nx=3", found)
    shared = lab.campaign.shared
    assert "| x=3 | About 9. | square=9" in (shared / "JOURNAL.md").read_text()
    assert r"cycle 1: Tried \| three." in (shared / "LOGBOOK.md").read_text()
    assert len((shared / "results.jsonl").read_text().splitlines()) == 2
    facts = lab.json("status")
    assert (facts["results"], facts["failed"], facts["best"]["key"]) == (2, 1, "x=3")
    assert facts["model_calls"] == 2

    lab.do("run", *lab.script([submit(2), ("search_journal", {"text": "THREE"}), *DONE]))
    later = lab.heard(1, lab.json("list", "--all")[1]["id"])
    assert "Tried | three." in later[0]
    assert "x=2 already has a result" in later[1]
    assert later[2].startswith("1 of 1")
    assert lab.ran() == [-1, 2, 3]


def test_jobs_are_refused_with_the_reason(lab):
    lab.configure(systems={"here": lab.system(max_concurrent=1)})
    lab.hold()
    refused = {
        "prediction: Field required": ("submit_job", {"args": {"x": 5}}),
        "a job needs a prediction": submit(5, prediction=" "),
        "did you mean 'x'": ("submit_job", {"args": {"X": 5}, "prediction": "p"}),
        "in flight, claimed by you": submit(1),
        "at its capacity of 1": submit(2),
        "only its holder can release": ("release_claim", {"key": "x=9"}),
        "no tool named 'submit_local'": ("submit_local", {}),
    }
    first = [submit(1), *refused.values(), ("release_claim", {"key": "x=1"}), *DONE]
    lab.do("run", *lab.script(first, DONE))
    for reason, answer in zip(refused, lab.heard(1)[2:], strict=False):
        assert reason in answer
    facts = lab.json("status")
    assert (facts["results"], facts["running"]) == (0, [])


def test_a_failed_key_may_be_tried_again_but_not_for_ever(lab):
    lab.configure(max_attempts=2)
    again = [submit(-1), end()]
    lab.do("run", *lab.script(again, again, [submit(-1), *DONE]))
    assert "has failed 2 times" in lab.heard(3)[1]
    assert [row["status"] for row in lab.json("results", "--all")] == ["failed", "failed"]


def test_the_comparator_is_offered_when_defined_and_runs_one_at_a_time(lab):
    comparator = """
LOCAL_DESC, LOCAL_SCHEMA = "Estimate.", {"x": int}
def local_fn(args):
    return remote_fn(args, {"folder": __file__.removesuffix("task.py")})["square"] + 1
"""
    (lab.root / "task.py").write_text(TASK + comparator)
    lab.hold()
    compare = [("submit_local", {"args": {"x": x}, "prediction": "p"}) for x in (3, 4)]
    agent = lab.start(*lab.script([*compare, end()], DONE))
    wait_for(lambda: "Cycle 1" in agent.said())
    lab.release()
    assert agent.wait() == 0
    assert "capacity of 1" in lab.heard(1)[2]
    assert "outcome: result=10" in lab.heard(2)[0]
    assert lab.json("results") == []
    assert [row["status"] for row in lab.json("results", "--all")] == ["comparison"]


def test_the_job_budget_drains_a_run_and_binds_the_next(lab):
    lab.configure(budget={"jobs": 3})
    assert work(lab, Priced(0), jobs=2) == "drained: the run's budget of 2 jobs is spent"
    said = lab.do("run", *lab.script([submit(7), submit(8), end()], [submit(9), end()]))
    assert "drained: the campaign's budget of 3 jobs" in said
    assert lab.ran() == [1, 2, 7]


def test_a_running_job_reserves_its_whole_walltime(lab):
    buckets = {"big": {"num_nodes": 4, "user_config": {"walltime": "00:30:00"}}}
    lab.configure(systems={"here": lab.system(buckets=buckets)})
    lab.hold()
    agent = lab.start("--max-node-hours", "5", *lab.script([*map(submit, (1, 2, 3)), end()], DONE))
    wait_for(lambda: "Cycle 1" in agent.said())
    lab.release()
    assert agent.wait() == 0
    assert "5 node-hours cannot cover" in lab.heard(1)[3]
    assert lab.ran() == [1, 2]
    assert 0 < lab.json("status")["node_hours"] < 1


@pytest.mark.parametrize("limit", ["--max-cost=inf", "--max-node-hours=nan"])
def test_a_limit_that_is_not_finite_is_refused(lab, limit):
    with pytest.raises(UsageError, match="should be a finite number"):
        lab.do("run", limit, *lab.script(DONE))


@pytest.mark.parametrize(
    ("cost", "made", "reason"), [(0.4, 3, "budget of $1 for models"), (None, 1, "price is unknown")]
)
def test_the_cost_budget_stops_the_model_and_still_collects(lab, cost, made, reason):
    assert reason in work(lab, model := Priced(cost), cost=1)
    assert len(model.requests) == len(lab.json("results")) == made


def test_a_failing_model_ends_the_run_after_its_jobs_are_collected(lab):
    lab.configure(wake="each")
    with pytest.raises(ModelError, match="no reply 2"):
        lab.do("run", *lab.script([submit(1), submit(2)]))
    assert len(lab.json("results")) == 2
    assert lab.json("list", "--all")[0]["reason"].startswith("failed: ")
    assert "| x=2 | About 4. | square=4" in (lab.campaign.shared / "JOURNAL.md").read_text()


def test_an_agent_with_nothing_to_try_ends(lab):
    assert "idle: 3 cycles" in lab.do("run", *lab.script(*[[end()]] * 3))


def test_the_context_does_not_grow_with_the_campaign(lab):
    sizes = []
    for batch, count in enumerate((30, 600), 1):
        lab.fill({f"{batch}-{n:04}": ({}, {"square": 2000 - n}) for n in range(count)}, f"r{batch}")
        earlier = lab.keeper().run
        for number in range(count // 3 + 20):
            earlier.write_cycle(Cycle(run="r", number=number, time=time.time(), **WRITE_UP))
        lab.do("run", *lab.script(DONE))
        sizes.append(len(lab.heard(1, lab.json("list", "--all")[-1]["id"])[0]))
    assert sizes[1] < 1.1 * sizes[0]


def test_the_shell_can_read_the_results_but_not_write_them(containers, lab):
    lab.configure(shell=True)
    lab.fill({"k": ({}, {"square": 1})})
    command = "cut -c1-11 /job/shared/results.jsonl; ls /job/campaign; touch /job/shared/mine"
    lab.do("run", *lab.script([("bash", {"command": command}), *DONE]))
    assert re.match(r'{"key": "k"\n.*task.py.*Read-only', lab.heard(1)[1], re.S)


def test_arguments_that_could_not_be_read_back_are_refused(lab):
    (lab.root / "task.py").write_text(TASK.replace('{"x": int}', '{"x": int, "more": dict}'))
    deep = {}
    for _ in range(60):
        deep = {"a": deep}
    bad = [deep, {"text": "\ud800"}, {"text": "x" * 70_000}, {"number": float("nan")}]
    tries = [("submit_job", {"args": {"x": 1, "more": more}, "prediction": "p"}) for more in bad]
    lab.do("run", *lab.script([*tries, *DONE], DONE))
    assert not [answer for answer in lab.heard(1)[1:] if answer.startswith("Submitted")]
    assert lab.json("results", "--all") == []


def test_a_prompt_written_for_cas_framework_is_explained(lab):
    (lab.root / "prompt.md").write_text("Append each result to results.jsonl.")
    work(lab, model := Priced(0), jobs=1)
    assert "the framework writes them" in model.requests[0].messages[0]["content"]
