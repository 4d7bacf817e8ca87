"""What `check` and `submit` have told an author so far. The journal knows, also after a crash."""

import re
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from attobarn.agent.journal import restore
from attobarn.agent.state import State, Turn
from attobarn.analysis.state.folder import Round
from attobarn.analysis.state.phases import Role
from attobarn.analysis.writing.documents import paragraphs_of
from attobarn.models.replay import ReplayModel

MAX_FILLED = 8000
_FAILED = re.compile(r"\AError: |^\[(?:exit status (?!0\])|Timed out)[^\n]*\Z", re.MULTILINE)


def _answers(turns: list[Turn]) -> list[str]:
    return [
        turn.results[index].text
        for turn in turns
        for index in sorted(turn.results)
        if turn.calls[index].name in ("check", "submit")
    ]


def _read(path: Path | None) -> str:
    return path.read_text() if path and path.is_file() else ""


@dataclass(frozen=True)
class Told:
    """As it stands during one call of a tool."""

    round: Round
    role: Role

    @cached_property
    def _state(self) -> State:
        return restore(self.round.journal(self.role))

    @cached_property
    def text(self) -> str:
        """All that the next request will hold in full."""
        state = self._state
        first = max(state.compaction.elided, state.compaction.dropped)
        return "\n".join([state.start.task, *_answers(state.turns[first:])])

    def overlooked(self, warnings: list[str]) -> list[str]:
        """The warnings that came after the last check that the author has read."""
        state = self._state
        read = "\n".join([state.start.task, *_answers(state.turns[:-1])])
        return [warning for warning in warnings if warning not in read]

    @property
    def missed_a_failure(self) -> bool:
        """Whether a call of this very turn has failed, which the author cannot have read."""
        results = (each for turn in self._state.turns[-1:] for each in turn.results.values())
        return any(_FAILED.search(each.text) for each in results)

    @property
    def can_mend(self) -> bool:
        """An author who has asked for no check has chosen not to hear of warnings."""
        asked = any(call.name == "check" for turn in self._state.turns for call in turn.calls)
        return asked and self.has_turn

    @property
    def has_turn(self) -> bool:
        """Whether another turn can follow. In a recording that ends here, none did."""
        analysis, turns = self.round.analysis, len(self._state.turns)
        kind, _, folder = analysis.config.model_of(self.role).partition(":")
        if kind == "replay":
            recorded = ReplayModel(analysis.path(folder)).replies(self.round.step(self.role))
            return turns < min(len(recorded), analysis.config.turns_of(self.role))
        return turns < analysis.config.turns_of(self.role)

    def filled(self, document: Path, template: str, before: Path | None) -> str:
        """Where the document is, and its paragraphs that the author has neither typed nor read."""
        if not document.is_file():
            return ""
        known = {*paragraphs_of(template), *paragraphs_of(_read(before))}
        new = "\n\n".join(
            paragraph
            for paragraph in paragraphs_of(_read(document))
            # The listing shows the tables.
            if not (paragraph in known or paragraph in self.text or paragraph.startswith("|"))
        )
        where = f"The filled-in text is /job/phase/{document.name}."
        # Given a part, an author would read the file all the same.
        if not 0 < len(new) <= MAX_FILLED:
            return where
        return f"{where} These paragraphs are newly filled in:\n\n<filled>\n{new}\n</filled>"
