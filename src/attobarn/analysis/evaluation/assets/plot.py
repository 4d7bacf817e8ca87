"""Draws an evaluation, given as JSON on standard input. Runs in the analysis image."""

import json
import sys
from functools import partial
from typing import Any

import matplotlib.pyplot as plt
from matplotlib.ticker import MaxNLocator

type Trials = list[dict[str, Any]]

BLUE, RED, GREY = "#1f6fb4", "#c23b22", "#6b6b6b"


def points(
    trials: Trials, key: str, *, signal: bool | None = None
) -> tuple[list[int], list[float]]:
    chosen = {
        place: trial["answer"][key]
        for place, trial in enumerate(trials)
        if trial["answer"] and trial["answer"][key] is not None
        if signal in (None, bool(trial["truth"]["cross_section"]))
    }
    return list(chosen), list(chosen.values())


def draw_pulls(ax: Any, trials: Trials) -> None:
    places, pulls = points(trials, "pull")
    for sigmas in (2, 1):
        ax.axhspan(-sigmas, sigmas, color=GREY, alpha=0.15, linewidth=0)
    ax.axhline(0, color=GREY, linewidth=0.8)
    ax.plot(places, pulls, "o", color=BLUE)
    reach = 1.15 * max([3, *map(abs, pulls)])
    ax.set(ylabel="Pull", ylim=(-reach, reach))


def draw_significances(ax: Any, trials: Trials, claim: float) -> None:
    ax.plot(*points(trials, "significance", signal=True), "o", color=BLUE, label="With a signal")
    ax.plot(*points(trials, "significance", signal=False), "s", color=RED, label="With none")
    ax.axhline(claim, color=GREY, linestyle="--", linewidth=1, label="A claim")
    values = points(trials, "significance")[1]
    ax.set(
        ylabel="Global significance [σ]",
        ylim=(min([0, *values]) - 0.4, 1.4 * max([claim, *values])),
    )
    ax.legend(ncols=3, frameon=False, loc="upper left")


def draw_spectra(ax: Any, trials: Trials) -> None:
    ax.plot(*points(trials, "chi2"), "o", color=BLUE, label="Unfolded")
    ax.plot(*points(trials, "simulation_chi2"), "s", color=RED, label="The simulation's truth")
    ax.plot(*points(trials, "bins"), "_", color=GREY, markersize=20, label="Bins")
    highest = max([10, *points(trials, "simulation_chi2")[1], *points(trials, "chi2")[1]])
    ax.set(ylabel="χ² against the truth", yscale="symlog", ylim=(0, 20 * highest))
    ax.legend(ncols=3, frameon=False, loc="upper left")


def draw_effort(ax: Any, trials: Trials, key: str, title: str) -> None:
    values = [trial[key] or 0 for trial in trials]
    bars = ax.bar(range(len(trials)), values, width=0.5, color=GREY)
    ax.bar_label(bars, ["unknown" if t[key] is None else f"{t[key]:.4g}" for t in trials])
    ax.set(ylabel=title, ylim=(0, 1.3 * (max(values) or 1)))
    ax.yaxis.set_major_locator(MaxNLocator(3, integer=key != "cost"))


def main() -> None:
    evaluation = json.load(sys.stdin)
    trials = evaluation["trials"]
    tasks = {trial["task"] for trial in trials}
    panels: list[Any] = [draw_pulls] if tasks != {"spectrum"} else []
    if "search" in tasks:
        panels.append(partial(draw_significances, claim=evaluation["claim"]))
    if "spectrum" in tasks:
        panels.append(draw_spectra)
    effort = {"failed_checks": "Failed\nchecks", "turns": "Turns", "cost": "Cost [$]"}
    heights = [2.2] * len(panels) + [1] * len(effort)
    figure, axes = plt.subplots(
        len(heights),
        sharex=True,
        figsize=(min(max(7, 0.7 * len(trials)), 40), sum(heights) + 0.8),
        height_ratios=heights,
        layout="constrained",
    )
    figure.suptitle(evaluation["label"], parse_math=False)
    for ax, draw in zip(axes, panels, strict=False):
        draw(ax, trials)
    for ax, (key, title) in zip(axes[len(panels) :], effort.items(), strict=True):
        draw_effort(ax, trials, key, title)
    names = [
        f"{t['task']} {t['seed']}" + ("" if t["state"] == "done" else f"\n({t['state']})")
        for t in trials
    ]
    axes[-1].set_xticks(range(len(trials)), names, fontsize="small")
    axes[-1].set_xlabel("Task and seed")
    figure.align_ylabels()
    figure.savefig(f"{sys.argv[1]}.png", dpi=110)
    figure.savefig(f"{sys.argv[1]}.pdf", metadata={"CreationDate": None})


if __name__ == "__main__":
    main()
