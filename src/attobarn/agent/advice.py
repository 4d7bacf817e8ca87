"""When a run ends, and what the model is told between turns."""

from typing import Literal

from attobarn.agent.state import State
from attobarn.models.endings import Flaw

NUDGES = 2
WARN_AT_REPEATS = 3
STOP_AT_REPEATS = 5
WARN_AT_TURNS_LEFT = 3
FLAWS: dict[Flaw, str] = {
    "cut": "Your reply was cut off at the length limit. Send it again, more briefly.",
    "declined": "Your reply was a refusal, or was withheld by the provider's filter.",
    "garbled": (
        "Your tool call came as text or malformed, so nothing was run. "
        "Make it again through the tool-calling interface."
    ),
    "empty": "Your reply was empty.",
}


def ending(
    state: State, must_submit: str | None
) -> Literal["done", "repeating", "no_submission", "declined"] | None:
    """Why the latest turn, whose calls are all answered, ends the run; None if it does not."""
    turn = state.turns[-1]
    if turn.stop:
        return None  # Called again after that stop, the run gets another chance.
    if turn.final is not None:
        return "done"
    if turn.calls:
        return "repeating" if state.repeats >= STOP_AT_REPEATS else None
    if not must_submit and not turn.flaw:
        return "done"
    if state.idle > NUDGES and turn.flaw == "declined":
        return "declined"
    if state.idle > NUDGES:
        return "no_submission" if must_submit else "repeating"
    return None


def advice(state: State, must_submit: str | None, turns_left: int) -> str:
    """The nudges and warnings that follow the latest turn; never empty if it made no call."""
    turn = state.turns[-1]
    finish = f"call {must_submit}" if must_submit else "give your final answer"
    said = []
    if turn.flaw == "cut" and turn.calls:
        said.append(
            "Your reply was cut off at the length limit. Send what is missing again, more briefly "
            "or in several smaller calls."
        )
    elif turn.flaw:
        said.append(FLAWS[turn.flaw])
    if not turn.calls:
        said.append(f"Go on with the task, and {finish} when you have finished.")
    elif turn.stop:
        said.append("You were stopped for repeating the same call. Try something different.")
    elif state.repeats >= WARN_AT_REPEATS:
        said.append(
            f"Warning: you have made the same call with the same result {state.repeats} times. "
            f"Try something different; at {STOP_AT_REPEATS} times the run is stopped."
        )
    if turns_left == 1:
        said.append(f"Warning: your next reply is your last. You must {finish} in it.")
    elif turns_left <= WARN_AT_TURNS_LEFT:
        said.append(f"Warning: you have {turns_left} replies left. Wrap up and {finish}.")
    return " ".join(said)
