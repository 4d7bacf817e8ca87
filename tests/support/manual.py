"""The pages of the manual, their blocks of code, and someone who types them."""

import os
import re
import signal
import subprocess
import sys
import threading
from contextlib import contextmanager, suppress
from pathlib import Path

from support.analyst import HEEDING_SIGNALS, User

PROJECT = Path(__file__).resolve().parents[2]
PAGES = [PROJECT / "README.md", PROJECT / "config/README.md", *sorted(PROJECT.glob("docs/*.md"))]
BASH = ("bash", "-euo", "pipefail", "-c")
# Each block is known by its page and by words that only it holds.
TYPED = {
    "question": ("README.md", "question.md"),
    "around": ("README.md", "attobarn repl"),
    "tutorial's files": ("docs/tutorial.md", "cat > zmass.yaml"),
    "tutorial's preview": ("docs/tutorial.md", "analysis preview"),
    "tutorial's run": ("docs/tutorial.md", "analysis run"),
    "start": ("docs/analysis.md", "--max-cost"),
    "preview": ("docs/preview.md", "analysis preview"),
    "gate": ("docs/gate.md", "approve"),
    "supply": ("docs/analysis.md", "supply"),
    "references": ("docs/citations.md", "--look-up"),
    "hand on": ("docs/publishing.md", "export"),
    "agent": ("docs/agent.md", "attobarn run"),
    "index": ("docs/index.md", "query"),
    "campaign": ("docs/campaigns.md", "init"),
    "withdraw": ("docs/campaigns.md", "campaign withdraw"),
    "serve": ("docs/models.md", "relay serve"),
    "reply": ("docs/models.md", "relay reply"),
    "config": ("config/README.md", "example=higgs"),
    "examples": ("docs/examples.md", "--example zmass"),
    "revise": ("docs/examples.md", "analysis revise"),
    "relay": ("docs/examples.md", "relay:spool"),
    "record": ("docs/examples.md", "analysis record"),
    "submit": ("docs/clusters.md", "--submit"),
    "own slurm": ("docs/clusters.md", "with-slurm"),
    "eval": ("docs/evaluation.md", "eval"),
}


def blocks(page, language):
    return re.findall(rf"```(?:{language})\n(.*?)```", page.read_text(), re.DOTALL)


def block(name, lines=slice(None)):
    page, words = TYPED[name]
    (text,) = [text for text in blocks(PROJECT / page, "sh|bash") if words in text]
    return "".join(text.splitlines(keepends=True)[lines])


class Typist(User):
    """Someone in the project's environment."""

    @property
    def env(self):
        return super().env | {
            "PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}",
            "XDG_STATE_HOME": str(self.folder / "state"),
        }

    def type(self, name, lines=slice(None), **variables):
        return self.call(*BASH, block(name, lines), env=self.env | variables)

    @contextmanager
    def typing(self, name, lines=slice(None), **variables):
        """Yield a way to read on to some words. Then press Ctrl-C, and wait for all to end."""
        with subprocess.Popen(
            [*HEEDING_SIGNALS, *BASH, block(name, lines)],
            cwd=self.folder,
            env=self.env | variables,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            start_new_session=True,
        ) as shell:
            said = []

            def read_to(words):
                for line in shell.stdout:
                    said.append(line)
                    if words in line:
                        return "".join(said)
                raise AssertionError("".join(said))

            def send(number):
                with suppress(ProcessLookupError):
                    os.killpg(shell.pid, number)

            limit = threading.Timer(900, send, [signal.SIGKILL])
            limit.start()
            try:
                yield read_to
            finally:
                send(signal.SIGINT)
                # A shell's background commands ignore Ctrl-C.
                if " &\n" in block(name, lines):
                    send(signal.SIGTERM)
                said.append(shell.stdout.read())
                limit.cancel()

    def begin(self, name, lines, words, **variables):
        """Type a command that would take minutes, and stop it when it has said these words."""
        with self.typing(name, lines, **variables) as read_to:
            return read_to(words)
