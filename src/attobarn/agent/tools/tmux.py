"""Shells that last between calls, in a tmux server of the agents' own.

The user's server is out of reach: its shells hold keys, and one of them may be asking for approval.
"""

import subprocess
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated

from pydantic import Field

from attobarn.agent.output import shorten
from attobarn.agent.tools.base import Tool, ToolError, tool
from attobarn.agent.tools.environment import agent_environment
from attobarn.agent.tools.waiting import Minutes, wait

SERVER = ("tmux", "-L", "attobarn")
# Start-up files often export keys.
SHELL = ("bash", "--noprofile", "--norc")
MAX_SCREEN = 20000

Session = Annotated[str, Field(pattern=r"^[A-Za-z0-9_][A-Za-z0-9_-]{0,39}$")]
Key = Annotated[str, Field(pattern=r"^([CM]-[a-z]|Enter|Escape|Tab|Space|Up|Down|Left|Right)$")]


def _tmux(*commands: Sequence[str], stdin: str = "", cwd: Path | None = None) -> str:
    argv = [*SERVER, "-u", "-f", "/dev/null"]
    for command in commands:
        # A word that ends in a semicolon would end the command.
        argv += [*(f"{word[:-1]}\\;" if word.endswith(";") else word for word in command), ";"]
    env = {name: value for name, value in agent_environment().items() if name != "TMUX"}
    done = subprocess.run(
        argv[:-1], input=stdin.encode(), env=env, cwd=cwd, capture_output=True, timeout=60
    )
    if done.returncode:
        raise ToolError(f"tmux failed: {done.stderr.decode(errors='replace').strip()}")
    return done.stdout.decode(errors="replace")


def start(session: str, command: Sequence[str], cwd: Path) -> str:
    """Run a command in a new session, whose screen outlasts it. Returns how the user attaches."""
    _tmux(
        ["set-option", "-g", "remain-on-exit", "on"],
        # The server may date from another agent, with another environment.
        ["set-option", "-g", "update-environment", " ".join(agent_environment())],
        ["new-session", "-d", "-s", session, "-x", "200", "-y", "50", "--", *command],
        ["set-option", "-gu", "update-environment"],
        cwd=cwd,
    )
    return f"The user can join with: {' '.join(SERVER)} attach -t {session}"


def has_ended(session: str) -> bool:
    return _tmux(["list-panes", "-t", f"={session}:", "-F", "#{pane_dead}"]).startswith("1")


def tmux_read(session: Session, lines: Annotated[int, Field(ge=1, le=2000)] = 100) -> str:
    """The last lines on a tmux session's screen."""
    screen = _tmux(["capture-pane", "-p", "-J", "-S", f"-{lines}", "-t", f"={session}:"])
    shown = [line.rstrip() for line in screen.split("\n") if line.strip()]
    return shorten("\n".join(shown[-lines:]), MAX_SCREEN) or "[The screen is empty.]"


def tmux_list() -> str:
    """The agents' tmux sessions on this machine, and what runs in each."""
    layout = "#{session_name}: #{?pane_dead,ended,#{pane_current_command}}"
    return _tmux(["start-server"], ["list-sessions", "-F", layout]).strip() or "No sessions."


def tmux_send(session: Session, text: str = "", keys: Sequence[Key] = ("Enter",)) -> str:
    """Type text into a tmux session, then press `keys` (such as Enter or C-c)."""
    target = ("-t", f"={session}:")
    if has_ended(session):
        raise ToolError(f"The shell of {session} has ended. Kill the session and start another.")
    if text:
        buffer = ("-b", f"typed-{session}")
        _tmux(["load-buffer", *buffer, "-"], ["paste-buffer", "-d", *buffer, *target], stdin=text)
    if keys:
        _tmux(["send-keys", *target, *keys])
    return "Sent. See what follows with tmux_wait or tmux_read."


def tmux_wait(session: Session, text: str, minutes: Minutes = 2) -> str:
    """Wait until `text` is on a tmux session's screen, and get the screen. What you typed is there
    too, so end a command with `; echo status=$? END$((1+1))` and wait for `END2`."""
    ended, screen = wait(
        lambda: (has_ended(session), tmux_read(session)),
        lambda seen: seen[0] or text in seen[1],
        minutes,
        every=0.5,
    )
    if text in screen:
        return screen
    return f"{screen}\n[{text!r} did not appear: {'the shell ended' if ended else 'time is up'}.]"


def tmux_kill(session: Session) -> str:
    """End a tmux session, with what runs in it and any Slurm allocation that it holds."""
    _tmux(["kill-session", "-t", f"={session}"])
    return f"Ended {session}."


def tmux_tools(cwd: Path) -> list[Tool]:
    def tmux_start(session: Session) -> str:
        """Start a bash shell in tmux. It lasts between calls and after you exit."""
        return f"Started {session} in {cwd}. {start(session, SHELL, cwd)}"

    reading = [tool(each, read_only=True) for each in (tmux_list, tmux_read, tmux_wait)]
    return [tool(tmux_start), tool(tmux_send), *reading, tool(tmux_kill)]
