"""Where a campaign stands, from its files alone."""

from typing import Any

from attobarn.campaign import wording
from attobarn.campaign.claims import Slot
from attobarn.campaign.folder import Campaign
from attobarn.campaign.runs import ALIVE, all_runs, folder_time
from attobarn.campaign.tally import Tally, Work, count, score
from attobarn.campaign.versions import Versions


def run_rows(campaign: Campaign, tally: Tally) -> list[dict[str, Any]]:
    now, running = folder_time(campaign), tally.running()
    return [
        {
            **run.meta.model_dump(include={"id", "system", "role", "user", "host", "pid", "model"}),
            "state": run.state(campaign, now),
            "reason": run.meta.reason,
            "site": run.folder.parents[1].name,
            "started": wording.iso(run.meta.started),
            "running": sum(slot.run == run.meta.id for slot in running),
            **tally.work.get(run.meta.id, Work()).model_dump(exclude={"format"}),
            "cycles": run.meta.cycles,
            "model_calls": run.meta.model_calls,
            "cost": None if run.meta.unpriced else run.meta.cost,
        }
        for run in all_runs(campaign)
    ]


def _best(campaign: Campaign, slot: Slot) -> dict[str, Any]:
    value = score(slot, campaign.config.objective)
    made = {"task": slot.task, "outdated": slot.outdated}
    return {"key": slot.key, "value": value, "args": slot.args, "result": slot.value, **made}


def status(campaign: Campaign) -> dict[str, Any]:
    tally, config, versions = count(campaign), campaign.config, Versions(campaign)
    runs = run_rows(campaign, tally)
    costs = [run["cost"] for run in runs]
    return {
        **{name: tally.total(name) for name in ("results", "failed", "duplicates", "node_hours")},
        "withdrawn": tally.total("withdrawn"),
        "outdated": tally.outdated(versions),
        "task": versions.current,
        "tasks": tally.tasks(versions),
        "running": [{"key": slot.key, "run": slot.run} for slot in tally.running()],
        "objective": config.objective and config.objective.model_dump(include={"field", "goal"}),
        "best": _best(campaign, versions.marked(tally.best[0])) if tally.best else None,
        "model_calls": sum(run["model_calls"] for run in runs),
        "cost": None if None in costs else sum(costs),
        "budget": config.budget.model_dump(include={"jobs", "node_hours", "cost"}),
        "runs": runs,
    }


def money(cost: float | None) -> str:
    return "an unknown cost" if cost is None else f"${cost:.2f}"


def best_line(facts: dict[str, Any]) -> str:
    if not facts["objective"]:
        return 'No result is best until config.json names an "objective".'
    field = facts["objective"]["field"]
    if not (best := facts["best"]):
        return f"No result has a {field} yet."
    text = f"Best {field}: {best['value']:.6g}, at {best['key']} ({wording.brief(best['result'])})"
    return wording.line(text) + (" This result is outdated." if best["outdated"] else "")


def task_lines(facts: dict[str, Any]) -> list[str]:
    lines = []
    if facts["outdated"]:
        made = ", ".join(f"{count} by {version}" for version, count in facts["tasks"].items())
        lines.append(
            f"{facts['outdated']} results are outdated: the task's code or its target has changed "
            f"since. The code is version {facts['task']} (results: {made}). If they are wrong, run "
            "`attobarn campaign withdraw --outdated`."
        )
    if facts["withdrawn"]:
        lines.append(f"{facts['withdrawn']} results are withdrawn; `results --all` has them.")
    return lines


def who_lines(facts: dict[str, Any]) -> list[str]:
    return [
        wording.line(
            f"{run['id']} is {run['state']} on {run['system']} for {run['user']}@{run['host']}: "
            f"{run['cycles']} cycles, {run['results']} results, {run['running']} jobs in flight."
        )
        for run in facts["runs"]
        if run["state"] in ALIVE
    ] or ["No agent is running."]


def summary(facts: dict[str, Any]) -> str:
    lines = [
        f"{facts['results']} results, {facts['failed']} failed jobs, "
        f"{len(facts['running'])} in flight.",
        best_line(facts),
        f"Spent: {facts['node_hours']:.3g} node-hours, and {money(facts['cost'])} "
        f"on {facts['model_calls']} model calls.",
    ]
    if budget := {name: most for name, most in facts["budget"].items() if most}:
        lines.append(f"Budget: {wording.brief(budget)}.")
    if facts["duplicates"]:
        lines.append(f"{facts['duplicates']} keys ran at two sites; `results --all` has both.")
    return "\n".join([*lines, *task_lines(facts), *who_lines(facts)])
