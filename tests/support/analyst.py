"""A scripted model that carries a trivial analysis through all phases, and a way to run it."""

import json
import os
import random
import re
import subprocess
import sys
import unicodedata
from dataclasses import dataclass, field
from pathlib import Path

from support import warm
from support.in_process import can_stay, command_line
from support.model_server import call
from support.phases import find_phase
from support.scripted import png

from attobarn.analysis.state.phases import COMMON_SECTIONS, KINDS

KEY = "sk-test-0123456789abcdef"
MODEL = "openai:test"
HEEDING_SIGNALS = ("env", "--default-signal=INT")  # even if the tests run in the background
BLIND = "120 < m < 130"
CODE = f"""
import csv, os, pathlib, random, statistics
import barn

masses = [float(row["m"]) for path in barn.files("data") for row in csv.DictReader(path.open())]
error = statistics.stdev(masses) / len(masses) ** 0.5
barn.result("mean", statistics.fmean(masses), kind="measured", uncertainty=error, unit="GeV")
barn.result("events", len(masses), kind="count")
toy = 1.01 + random.Random(1).gauss(0, 0.001)
barn.result("recovered", toy, kind="closure", truth=1.0, uncertainty=0.02)
barn.table("cutflow", ["Cut", "Events"], [["All", len(masses)]], role="cutflow")
barn.table("budget", ["Source", "Size"], [["Statistics", error]], role="systematics")
barn.fit("average", converged=True, covariance_ok=True)
figures = pathlib.Path(os.environ["BARN_OUTPUT"], "figures")
figures.mkdir()
(figures / "mass.png").write_bytes({png(40, 30)!r})
"""
COMMITMENTS = "- {id: C1, text: Count the events., due: 1, status: done, evidence: [events]}\n"
BIBTEX = "@book{book, author = {Particle Data Group}, title = {Review of Particle Physics}}\n"
FIGURE = "![The mass.](figures/mass.png){#fig:mass}\n"
ROLES = {
    "You write the analysis note": "writer",
    "You are a senior": "physics",
    "You are the critical": "critical",
    "You are the constructive": "constructive",
    "You are the arbiter": "arbiter",
}


def sections(titles):
    return "".join(f"# {title}\n\nThe mean is {{{{ mean }}}}.\n\n" for title in titles)


def artifact(phase_id):
    return sections([*COMMON_SECTIONS, *find_phase(phase_id).sections]) + FIGURE


NOTE = (
    "---\ntitle: A mean mass\nabstract: |\n  We measure {{ mean }} in {{ events }} events.\n---\n\n"
    + sections(KINDS["measurement"].note_sections)
    + "See [@book].\n\n$$m = x$$ {#eq:m}\n\n{{ budget }}\n\nTable: The budget. {#tbl:budget}\n\n"
    + FIGURE
)


def bash(command):
    return ("bash", {"command": command})


def write(path, content):
    return ("write_file", {"path": path, "content": content})


def submit(**arguments):
    return ("submit", {"summary": "Done.", **arguments})


def finding(grade="A", target="analysis"):
    words = {"problem": "The mean is biased.", "evidence": "See main.py.", "remedy": "Correct it."}
    return {"grade": grade, "target": target, **words}


def ruling(name, word="upheld", grade="A"):
    return {"id": name, "ruling": word, "grade": grade, "reason": "I checked."}


def text_of(message):
    content = message["content"]
    return content if isinstance(content, str) else "".join(p.get("text", "") for p in content)


def step_of(body):
    """A request's step, such as "4a-1-critical", and its turn."""
    system, task = map(text_of, body["messages"][:2])
    role = next((role for start, role in ROLES.items() if system.startswith(start)), None)
    role = role or ("fixer" if "You are the fixer" in task else "executor")
    phase = re.search(r"(?:# Phase|This is phase) (\w+)", task)[1]
    number = re.search(r"round (\d+)", task) if role != "executor" else None
    turn = sum(message["role"] == "assistant" for message in body["messages"])
    return f"{phase}-{number[1] if number else 1}-{role}", turn


def broken_prefixes(requests):
    """The steps with a request whose bytes do not begin with the last one's tools and messages."""
    last, broken = {}, []
    for raw in requests:
        step, _ = step_of(json.loads(raw))
        if not raw.startswith(last.get(step, b"")):
            broken.append(step)
        last[step] = raw[: raw.rindex(b"]")]
    return broken


def usual_calls(step):
    """What a step does in its one turn, unless a test says otherwise."""
    phase, _, role = step.split("-")
    if role in ("executor", "fixer"):
        files = {find_phase(phase).artifact: artifact(phase)}
        if phase == "1":
            files |= {"code/main.py": CODE, "commitments.yaml": COMMITMENTS}
            files |= {"references.bib": BIBTEX}
        return [*(write(*item) for item in files.items()), submit()]
    if role == "writer":
        return [write("ANALYSIS_NOTE.md", NOTE), submit()]
    return [submit(verdict="PASS", rulings=[]) if role == "arbiter" else submit(findings=[])]


@dataclass
class Analyst:
    """`script` maps a step to its first replies: lists of calls, messages, faults or functions."""

    script: dict = field(default_factory=dict)
    asked: list = field(default_factory=list)
    bodies: dict = field(default_factory=dict)

    def __call__(self, body):
        step, turn = step_of(body)
        self.asked.append((step, turn))
        self.bodies[step] = body
        replies = self.script.get(step, [])
        reply = replies[turn] if turn < len(replies) else usual_calls(step)
        reply = reply() if callable(reply) else reply
        return call(*reply) if isinstance(reply, list) else reply

    @property
    def steps(self):
        return list(dict.fromkeys(step for step, _ in self.asked))

    def task(self, step):
        return text_of(self.bodies[step]["messages"][1])

    def results(self, step):
        """What the step's tools had returned by its last request."""
        return [text_of(m) for m in self.bodies[step]["messages"] if m["role"] == "tool"]


def events(count=400):
    rng = random.Random(1)
    return [(1, rng.randrange(10**9), round(rng.uniform(100, 150), 6)) for _ in range(count)]


def pdf_text(path):
    import pypdf

    # A sentence may run on over a page's end, so headers and page numbers go after all the text.
    margins = re.compile(r"\A.*\d{4}-\d\d-\d\d$|^\d+\Z", re.MULTILINE)
    pages = [page.extract_text().strip() for page in pypdf.PdfReader(path).pages]
    parts = [margins.sub("", page).strip() for page in pages]
    text = "\n".join([*parts, *(found for page in pages for found in margins.findall(page))])
    text = re.sub(r"\xad\n|(?<=\w-)\n", "", unicodedata.normalize("NFKC", text))
    return " ".join(text.split())


def checked(status, said, expected):
    assert status == expected, said
    assert "Traceback" not in said, said
    return said


@dataclass
class User:
    """Someone at a shell in `folder`, with a question, a data file and a model server.

    With `in_process`, a command that needs no process of its own is called in the test's.
    Snakemake, its steps and their containers are real, but skip their imports: see `warm`.
    """

    folder: Path
    url: str = ""
    inspire: str = field(default="off", kw_only=True)  # or a stand-in's address
    variables: dict = field(default_factory=dict, kw_only=True)
    in_process: bool = field(default=False, kw_only=True)

    def __post_init__(self):
        (self.folder / "data").mkdir(parents=True, exist_ok=True)
        if not self.data.exists():
            rows = "".join(f"{run},{event},{m}\n" for run, event, m in events())
            self.data.write_text(f"run,event,m\n{rows}")
        (self.folder / "question.md").write_text("What is the mean mass?\n")

    @property
    def data(self):
        return self.folder / "data" / "events.csv"

    @property
    def root(self):
        return self.folder / "analyses" / "mean"

    @property
    def env(self):
        own = {"OPENAI_BASE_URL": self.url, "OPENAI_API_KEY": KEY} if self.url else {}
        kept = {k: v for k, v in os.environ.items() if not k.endswith(("_API_KEY", "_BASE_URL"))}
        own["ATTOBARN_INSPIRE"] = self.inspire
        return kept | own | self.variables | {"XDG_CONFIG_HOME": str(self.folder / "config")}

    def configure(self, text):
        """Set options of the provider that stands for the server."""
        path = self.folder / "config/attobarn/providers.toml"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(f"[providers.openai]\n{text}\n")

    def settings(self, text):
        """The arguments that give these settings."""
        (self.folder / "settings.yaml").write_text(text)
        return "--config", "settings.yaml"

    def start_arguments(self, *more):
        """An option in `more` takes the place of the usual one."""
        usual = {
            ("-n", "--name"): "mean",
            ("-t", "--type"): "measurement",
            ("-p", "--prompt-file"): "question.md",
            ("--model",): MODEL,
            ("--blind",): BLIND,
        }
        kept = [(names[0], value) for names, value in usual.items() if not set(names) & set(more)]
        return [
            "run",
            *(word for pair in kept for word in pair),
            "--data",
            "data/events.csv",
            *more,
        ]

    @property
    def program(self):
        return warm.attobarn() if self.in_process else [sys.executable, "-m", "attobarn"]

    def launch(self, *arguments, **options):
        return subprocess.Popen(
            [*HEEDING_SIGNALS, *self.program, "analysis", *map(str, arguments)],
            **{"cwd": self.folder, "env": self.env, "stdin": subprocess.DEVNULL, **options},
        )

    def call(self, *command, status=0, **options):
        """Run a command to its end, and return all that it printed."""
        done = subprocess.run(
            list(map(str, command)),
            **{"cwd": self.folder, "env": self.env, "stdin": subprocess.DEVNULL, **options},
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            timeout=1800,
        )
        return checked(done.returncode, done.stdout, status)

    def attobarn(self, *arguments, status=0, **options):
        words = ["analysis", *map(str, arguments)]
        place = {"cwd": self.folder, "env": self.env, **options}
        if self.in_process and can_stay(words, **place):
            return checked(*command_line(words, **place), status)
        return self.call(*self.program, *words, status=status, **options)

    def run(self, *more, **options):
        return self.attobarn(*self.start_arguments(*more), **options)

    def resume(self, *more, **options):
        return self.attobarn("resume", "-n", "mean", *more, **options)

    def snakemake(self, *arguments, **options):
        python = warm.python() if self.in_process else sys.executable
        return self.call(python, "-m", "snakemake", *arguments, cwd=self.root, **options)

    def status(self, name="mean"):
        return json.loads(self.attobarn("status", "-n", name, "--json"))
