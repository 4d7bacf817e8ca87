"""The campaign as one HTML page."""

import math
from collections.abc import Callable, Iterator
from itertools import combinations, pairwise
from pathlib import Path
from typing import Any

from attobarn.campaign import charts, wording
from attobarn.campaign.charts import Chart, Point
from attobarn.campaign.claims import Slot
from attobarn.campaign.folder import Campaign
from attobarn.campaign.ledgers import outcomes
from attobarn.campaign.status import best_line, money, status, task_lines
from attobarn.campaign.tally import rank, score
from attobarn.campaign.views import journal
from attobarn.pages import render_page

MAX_POINTS = 1500
MAX_ARGUMENTS = 4
MAX_ROWS = 20
MAX_CYCLES = 100


class _Plotter:
    def __init__(self, campaign: Campaign, results: list[Slot]) -> None:
        self.objective, self.results = campaign.config.objective, results
        self.scores = {s.key: v for s in results if (v := score(s, self.objective)) is not None}
        scored = (slot for slot in results if slot.key in self.scores)
        self.ranked = sorted(scored, key=lambda slot: rank(slot, self.objective))
        last = max(len(self.ranked) - 1, 1)
        self.merit = {slot.key: 1 - place / last for place, slot in enumerate(self.ranked)}
        some = results[:: math.ceil(len(results) / MAX_POINTS) or 1] + self.ranked[:MAX_ROWS]
        unique = {slot.key: slot for slot in some}.values()
        self.shown = sorted(unique, key=lambda slot: self.merit.get(slot.key, -1))

    def _points(self, x: Callable[[Slot], Any], y: Callable[[Slot], Any]) -> list[Point]:
        return [
            Point(
                x(s),
                y(s),
                wording.line(f"{s.key}: {wording.outcome(s)}", 160),
                self.merit.get(s.key),
            )
            for s in self.shown
            if x(s) is not None and y(s) is not None
        ]

    def _score(self, slot: Slot) -> float | None:
        return self.scores.get(slot.key)

    def progress(self) -> Iterator[Chart]:
        if not self.objective or not self.scores:
            return
        name, start = self.objective.field, self.results[0].time
        span = self.results[-1].time - start
        unit, size = (
            ("hours", 3600) if span > 7200 else ("minutes", 60) if span > 120 else ("seconds", 1)
        )
        better = min if self.objective.goal == "min" else max
        records: list[tuple[float, float]] = []
        for slot in self.results:
            if (value := self._score(slot)) is not None and (
                not records or better(value, records[-1][1]) != records[-1][1]
            ):
                records.append(((slot.time - start) / size, value))
        records = [*records[: -1 : math.ceil(len(records) / MAX_POINTS)], records[-1]]
        steps = pairwise([*records, (span / size, 0)])
        line = [corner for (x, y), (until, _) in steps for corner in ((x, y), (until, y))]
        points = self._points(lambda slot: (slot.time - start) / size, self._score)
        caption = "Each result as it came. The line is the best so far."
        yield Chart(caption, f"{unit} since the first result", name, points, line)
        if points := self._points(lambda slot: slot.job and slot.job.expected, self._score):
            ends = [choose(point.y for point in points) for choose in (min, max)]
            caption = "Outcome against prediction. The line is where they agree."
            yield Chart(caption, f"predicted {name}", name, points, [(end, end) for end in ends])

    def space(self) -> Iterator[Chart]:
        """Each pair of the first arguments that vary, numbers before others."""
        seen: dict[str, set[str]] = {}
        for slot in self.shown:
            for name, value in slot.args.items():
                seen.setdefault(name, set()).add(repr(value))
        varying = [name for name, values in seen.items() if len(values) > 1] or list(seen)
        varying.sort(key=lambda name: not isinstance(self.shown[0].args.get(name), int | float))

        def argument(name: str) -> Callable[[Slot], Any]:
            return lambda slot: slot.args.get(name)

        planes = [(x, y, argument(y)) for x, y in combinations(varying[:MAX_ARGUMENTS], 2)]
        if len(varying) == 1 and self.objective and self.scores:
            planes = [(varying[0], self.objective.field, self._score)]
        elif len(varying) == 1:
            planes = [(varying[0], "system", lambda slot: slot.job and slot.job.system)]
        for x, y, height in planes:
            if points := self._points(argument(x), height):
                yield Chart("", x, y, points)


def render(campaign: Campaign) -> bytes:
    facts, found = status(campaign), outcomes(campaign)
    plotter, sections = _Plotter(campaign, found.results), journal(campaign)
    return render_page(
        Path(__file__).with_name("report.html"),
        name=campaign.root.name,
        facts=facts,
        best_line=best_line(facts),
        task_lines=task_lines(facts),
        replayed=any(run["model"].startswith("replay:") for run in facts["runs"]),
        progress=list(plotter.progress()),
        space=list(plotter.space()),
        plotted=len(plotter.shown),
        top=plotter.ranked[:MAX_ROWS] or found.results[::-1][:MAX_ROWS],
        failures=[slot for slot in found.others if slot.kind == "failed"][-MAX_ROWS:],
        sections=sections[-MAX_CYCLES:],
        left_out=max(len(sections) - MAX_CYCLES, 0),
        frame=charts,
        money=money,
        wording=wording,
    )
