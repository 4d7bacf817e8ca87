"""A user of the everyday agent: a home of their own, a scripted model, and a real terminal."""

import io
import json
import os
import re
import signal
import subprocess
import sys
import threading
import time
from contextlib import contextmanager, redirect_stderr, redirect_stdout
from dataclasses import dataclass, field
from pathlib import Path
from types import SimpleNamespace
from unittest.mock import patch

import pexpect
import pyte
from rich.console import Console
from support.model_server import KEY, ModelServer, call, say
from support.scripted import check_history

from attobarn.agent.skills import PACKAGED, read_skill
from attobarn.cli.start import main

PROVIDERS = ("CBORG", "AMSC", "OPENAI", "GEMINI", "OLLAMA")
KEPT = ("PATH", "LD_LIBRARY_PATH", "TMPDIR", "PYTHONPATH", "ATTOBARN_APPTAINER")
KEPT += ("COVERAGE_ARCS", "COVERAGE_PACKAGE")
PATIENCE = 600


def until(condition):
    deadline = time.monotonic() + PATIENCE
    while not (found := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.02)
    return found


def snippets(name, language):
    """The code blocks of a shipped skill."""
    text = read_skill(PACKAGED / name).text(str(PACKAGED / name))
    return re.findall(rf"^```{language}\n(.*?)^```$", text, re.MULTILINE | re.DOTALL)


def drawn(shown, width=200):
    Console(file=(file := io.StringIO()), width=width).print(shown)
    return file.getvalue()


def is_alive(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(") ")[2][0] != "Z"
    except OSError:
        return False


@dataclass
class Onlooker:
    """A session's screen, with a user who types `answers` in turn."""

    answers: list
    attended: bool = True
    shown: list = field(default_factory=list)
    questions: list = field(default_factory=list)
    notes: list = field(default_factory=list)

    def piece(self, kind, text):
        pass

    def replied(self, text, thinking, *, last):
        pass

    def calling(self, name, preview):
        self.shown.append(preview)

    def answered(self, result):
        pass

    def note(self, text):
        self.notes.append(text)

    def prompt(self, question):
        self.questions.append(question)
        return self.answers.pop(0)


@dataclass
class Desk:
    """The server gives the replies in `script` in turn; a function there gets the request."""

    root: Path
    script: list = field(default_factory=list)
    release: threading.Event = field(default_factory=threading.Event)  # for held replies

    def __post_init__(self):
        self.home, self.work = self.root / "home", self.root / "work"
        self.config = self.home / ".config/attobarn"
        self.config.mkdir(parents=True)
        self.work.mkdir()
        self.server = ModelServer(self._respond, KEY)

    def _respond(self, body):
        check_history(body["messages"])
        entry = self.script.pop(0)
        return entry(body) if callable(entry) else entry

    def __enter__(self):
        self.server.__enter__()
        return self

    def __exit__(self, *exception):
        self.release.set()
        self.server.__exit__(*exception)

    @property
    def env(self):
        kept = {name: os.environ[name] for name in KEPT if name in os.environ}
        own = {"HOME": str(self.home), "LANG": "C.UTF-8", "TERM": "xterm-256color"}
        own |= {"LITELLM_LOCAL_MODEL_COST_MAP": "True", "ATTOBARN_INSPIRE": "off"}
        own["PATH"] = os.pathsep.join([str(Path(sys.executable).parent), kept["PATH"]])
        for name in PROVIDERS:
            own |= {f"{name}_BASE_URL": self.server.url, f"{name}_API_KEY": KEY}
        return kept | own

    @property
    def requests(self):
        return self.server.requests

    def told(self, number=-1):
        """The last message of a request."""
        return self.requests[number]["messages"][-1]["content"]

    def offered(self, number=-1):
        return {tool["function"]["name"] for tool in self.requests[number]["tools"]}

    def call(self, *arguments, status=0, env=None, **options):
        """Run attobarn in a process of its own, with no terminal."""
        done = subprocess.run(
            [sys.executable, "-m", "attobarn", *arguments],
            **({"stdin": subprocess.DEVNULL} if not {"input", "stdin"} & set(options) else {}),
            **options,
            cwd=self.work,
            env=self.env | (env or {}),
            capture_output=True,
            text=True,
            timeout=PATIENCE,
        )
        assert (done.returncode, "Traceback" in done.stderr) == (status, False), done.stderr
        return done

    def main(self, *arguments, status=0, typed=""):
        """Run attobarn in this process, whose environment and folder must be the desk's."""
        (source := self.root / "stdin").write_bytes(typed.encode(errors="surrogateescape"))
        out, err, handler = io.StringIO(), io.StringIO(), signal.getsignal(signal.SIGTERM)
        with (
            source.open() as stdin,
            patch.multiple(sys, argv=["attobarn", *arguments], stdin=stdin),
            redirect_stdout(out),
            redirect_stderr(err),
        ):
            try:
                main()
            except SystemExit as ending:
                assert (ending.code or 0) == status, out.getvalue() + err.getvalue()
            finally:
                signal.signal(signal.SIGTERM, handler)
        return SimpleNamespace(stdout=out.getvalue(), stderr=err.getvalue())

    def json(self, *arguments, **options):
        return json.loads(self.main(*arguments, "--json", **options).stdout)

    def use(self, session, tool, /, **arguments):
        """Have the model call one tool, and return what it is told."""
        self.script += [call((tool, arguments)), say("Done.")]
        outcome = session.ask("Go on.")
        assert outcome.text == "Done.", outcome
        return self.told()

    def system(self, number=-1):
        return self.requests[number]["messages"][0]["content"]

    def write(self, path, text):
        """A file of the user's: below the working folder, unless the path is absolute."""
        (self.work / path).parent.mkdir(parents=True, exist_ok=True)
        (self.work / path).write_bytes(text.encode())
        return self.work / path

    @contextmanager
    def terminal(self, *arguments, rows=40, columns=100):
        terminal = Terminal(arguments, self.work, self.env, rows, columns)
        try:
            yield terminal
        finally:
            terminal.child.close(force=True)


class Terminal:
    """attobarn on a pseudo-terminal, seen through a terminal emulator."""

    def __init__(self, arguments, folder, env, rows, columns):
        self.child = pexpect.spawn(
            sys.executable,
            ["-m", "attobarn", *arguments],
            cwd=folder,
            env=env,
            dimensions=(rows, columns),
            # Tests that run in the background inherit a deaf ear to Ctrl-C.
            preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
        )
        self.child.delaybeforesend = None
        self.screen = pyte.Screen(columns, rows)
        self.screen.write_process_input = self.child.send
        self.stream = pyte.ByteStream(self.screen)
        self.raw = b""

    @property
    def text(self):
        return "\n".join(line.rstrip() for line in self.screen.display)

    def read(self):
        """Take in what has come. False once the program has ended."""
        try:
            data = self.child.read_nonblocking(2**16, timeout=0.05)
        except pexpect.TIMEOUT:
            return True
        except pexpect.EOF:
            return False
        self.raw += data
        self.stream.feed(data)
        return True

    def wait(self, condition):
        deadline = time.monotonic() + PATIENCE
        while not condition():
            assert self.read() and time.monotonic() < deadline, self.text

    def see(self, text):
        self.wait(lambda: text in self.text)

    def at(self, prompt):
        """Wait until the cursor stands behind this prompt, with nothing typed."""
        cursor = self.screen.cursor
        self.wait(lambda: self.screen.display[cursor.y].strip() == prompt and cursor.x == 2)

    def enter(self, keys, prompt="›"):
        """Type a line at a prompt, and wait until it is taken."""
        self.at(prompt)
        self.raw = b""
        self.child.send(keys + "\r")
        self.wait(lambda: b"\x1b[?2004l" in self.raw)

    def status(self):
        deadline = time.monotonic() + PATIENCE
        while self.read():
            assert time.monotonic() < deadline, self.text
        return self.child.wait()
