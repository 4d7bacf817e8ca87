"""The tools that read the whole campaign, and give a bounded part of it."""

import heapq
from dataclasses import dataclass
from typing import Annotated

from pydantic import Field

from attobarn.agent.tools.base import Tool, tool
from attobarn.campaign import wording
from attobarn.campaign.config import Objective
from attobarn.campaign.folder import Campaign
from attobarn.campaign.ledgers import outcomes
from attobarn.campaign.runs import all_cycles
from attobarn.campaign.tally import rank

Limit = Annotated[int, Field(ge=1, le=40)]


@dataclass
class Queries:
    campaign: Campaign

    def tools(self) -> list[Tool]:
        return [tool(query, read_only=True) for query in (self.find_results, self.search_journal)]

    def find_results(
        self,
        key_contains: str = "",
        sort_by: Annotated[str, Field(description="A number in the results.")] = "",
        largest_first: bool = False,
        failures: Annotated[
            bool, Field(description="Failed, withdrawn and comparison jobs instead.")
        ] = False,
        limit: Limit = 20,
    ) -> str:
        """Look through all agents' results: the latest first, unless sorted."""
        found = outcomes(self.campaign)
        slots = [s for s in (found.others if failures else found.results) if key_contains in s.key]
        order = Objective(field=sort_by, goal="max" if largest_first else "min")
        shown = slots[::-1][:limit]
        if sort_by:
            shown = heapq.nsmallest(limit, slots, key=lambda slot: rank(slot, order))
        size = 16000 // max(len(shown), 1)
        lines = [f"{wording.line(s.key, 200)}: {wording.outcome(s, size)}" for s in shown]
        return "\n".join([f"{len(shown)} of {len(slots)}", *lines])

    def search_journal(self, text: str = "", limit: Limit = 5) -> str:
        """The latest write-ups, from all runs, that hold this text."""
        entries = [
            f"{cycle.run}, cycle {cycle.number}. Observed: {cycle.observation} "
            f"Concluded: {cycle.conclusion} Next: {cycle.hypothesis} Logbook: {cycle.logbook}"
            for cycle in all_cycles(self.campaign)
        ]
        found = [entry for entry in entries if text.lower() in entry.lower()]
        shown = [wording.line(entry, 16000 // limit) for entry in found[-limit:]]
        return "\n".join([f"{len(shown)} of {len(found)}", *shown])
