"""Starting an analysis and reporting on it, through the command line. Nothing here approves."""

import os
import shlex
import subprocess
import sys
import threading
import time
import uuid
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import Field

from attobarn import stopping
from attobarn.agent.output import read_shortened
from attobarn.agent.tools.base import Tool, ToolError, tool
from attobarn.agent.tools.environment import MARK, agent_environment
from attobarn.assistant.chats import private_folder

# -P keeps the working folder, which the agent can write to, off the path of what gets the keys.
ANALYSIS = (sys.executable, "-P", "-m", "attobarn", "analysis")
START_SECONDS = 60

Name = Annotated[str, Field(pattern=r"^\w[\w.-]{0,63}$")]
Paths = Annotated[list[str] | None, Field(description="Files, folders, globs or addresses.")]
Blind = Annotated[
    str | None,
    Field(description="The events to hide, such as '121 < M < 130'. Left out, all are hidden."),
]


def _start_words(name: str, type: str, blind: str | None, **more: Any) -> list[str]:
    if blind is not None and blind.strip().lower() == "none":
        raise ToolError("Only the user may start an analysis that is not blinded.")
    words = ["run", f"--name={name}", f"--type={type}", "--prompt-file=/dev/stdin"]
    words += [f"--{kind}={path}" for kind in ("data", "mc", "aux") for path in more[kind] or ()]
    words += [f"--blind={blind}"] if blind else []
    return [*words, f"--model={more['model']}", f"--profile={more['profile']}"]


def _launch(words: list[str], folder: Path, name: str, question: str = "") -> str:
    """Run a controller that outlives the chat, and wait until it has begun or failed."""
    log = private_folder("analyses") / f"{name}-{uuid.uuid4().hex[:8]}.log"
    progress = folder / "analyses" / name / "logs" / "progress.log"

    def written() -> int:
        return progress.stat().st_size if progress.exists() else 0

    before = written()
    with log.open("wb") as output:
        process = subprocess.Popen(
            [*ANALYSIS, *words],
            cwd=folder,
            env=os.environ | {MARK: "1"},
            stdin=subprocess.PIPE,
            stdout=output,
            stderr=output,
            start_new_session=True,
        )
    waiter = threading.Thread(target=process.communicate, args=(question.encode(),), daemon=True)
    waiter.start()
    deadline = time.monotonic() + START_SECONDS
    while waiter.is_alive() and written() == before and time.monotonic() < deadline:
        stopping.pause(0.1)
    said, _ = read_shortened(log, 4000)
    if process.returncode:
        raise ToolError(f"It failed with status {process.returncode}:\n{said}")
    if process.returncode == 0:
        return said
    return f"It runs in the background as process {process.pid}, with its output in {log}.\n{said}"


def analysis_tools(folder: Path, model: str) -> list[Tool]:
    def start_analysis(
        name: Name,
        type: Literal["measurement", "search", "study"],
        question: Annotated[str, Field(description="The physics question in full, as markdown.")],
        data: Paths = None,
        mc: Paths = None,
        aux: Paths = None,
        blind: Blind = None,
        profile: Literal["local", "slurm"] = "local",
    ) -> str:
        """Start a blinded analysis in analyses/NAME. Other agents carry it through reviewed
        phases to a PDF note, for hours. It waits before unblinding until the user approves."""
        files = {"data": data, "mc": mc, "aux": aux}
        words = _start_words(name, type, blind, model=model, profile=profile, **files)
        return _launch(words, folder, name, question)

    def starting(question: str, **arguments: Any) -> str:
        words = _start_words(model=model, **arguments)
        return f"attobarn analysis {shlex.join(words)} <<'QUESTION'\n{question}\nQUESTION"

    def resume_analysis(name: Name) -> str:
        """Go on with an analysis that was interrupted, or that the user has since approved."""
        return _launch(["resume", f"--name={name}"], folder, name)

    def analysis_status(name: Name | None = None) -> str:
        """An analysis' state, phases, cost and the paths of its results; or a list of all."""
        done = subprocess.run(
            [*ANALYSIS, *(["status", f"--name={name}"] if name else ["list"])],
            cwd=folder,
            env=agent_environment(),
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
        )
        if done.returncode:
            raise ToolError(done.stderr.removeprefix("Error: ").strip())
        return done.stdout + done.stderr

    return [
        tool(start_analysis, preview=starting),
        tool(resume_analysis, preview=lambda name: f"attobarn analysis resume --name={name}"),
        tool(analysis_status, read_only=True),
    ]
