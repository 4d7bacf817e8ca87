"""The real commands on a stored analysis, in this process, with no Snakemake and no container.

The workflow is simulated: a view is only its record, and a phase is done by copying the stored one.
"""

import hashlib
import os
import shutil
import tarfile
from dataclasses import dataclass, field
from pathlib import Path

import pytest
import yaml
from click.testing import CliRunner
from support.analyst import BLIND, events

from attobarn import api
from attobarn.analysis import plan
from attobarn.analysis.blinding import gate, views
from attobarn.analysis.data import building
from attobarn.analysis.data.messages import Answer
from attobarn.analysis.operations import creation, toolkit, vetting
from attobarn.analysis.scheduling.status import status_of
from attobarn.analysis.state.folder import NOTE, RESULTS, Analysis
from attobarn.analysis.state.records import Views
from attobarn.analysis.steps import launch
from attobarn.analysis.writing.account import provenance
from attobarn.cli.analysis import analysis as commands
from attobarn.errors import UsageError
from attobarn.files import save, sha256, write_atomic
from attobarn.models.replay import Recording, write_recording

STORED = Path(__file__).parents[1] / "fixtures/analysis/0cf29cd.tar.xz"
NEEDLESS = ("toolkit", "scratch", "rendered", "parts", "logs", "figures", "seen", "caveats")


@pytest.fixture(scope="session")
def template(tmp_path_factory):
    """A finished analysis of 0cf29cd, less what no command here reads."""
    folder = tmp_path_factory.mktemp("template")
    with tarfile.open(STORED) as archive:
        for member in archive:
            parts = Path(member.name).parts
            if (
                parts[0] == "finished"
                and not {*parts} & {*NEEDLESS}
                and "approval" not in parts[-1]
            ):
                archive.extract(member, folder, filter="data")
    return folder / "finished"


def snapshot(root):
    return {
        path: hashlib.sha256(path.read_bytes()).digest() if path.is_file() else None
        for path in root.rglob("*")
    }


def _build_view(analysis, view):
    checksums = {
        f"{name}/{file}": sha256(path)
        for name, sample in analysis.config.samples.items()
        for file, path in sample.resolve(analysis.root).items()
        if view == "blinded" or sample.kind == "data"
    }
    built = Views(samples={}, checksums=checksums, declaration=gate.inputs_hash(analysis))
    views.record_view(analysis, view, built)
    save(analysis.root / f"views/{view}.json", built)


def _no_worker(_module, _job, _doing, _inputs, output, _sandbox):
    output.mkdir(parents=True)
    return Answer()


@dataclass
class Office:
    """`worked` gets the id of each phase that is done, and "results" for each last run."""

    folder: Path
    template: Path
    worked: list = field(default_factory=list)

    def __post_init__(self):
        for name, text in {
            "data/a.csv": "run,event,m\n1,1,101\n",
            "mc/signal.csv": "run,event,m\n1,1,125\n",
            "lumi.json": "36",
            "image.sif": "an image",
            "question.md": "What is the mean mass?\n",
        }.items():
            write_atomic(self.folder / name, text)
        for name in "AB":
            write_recording(self.folder / name, Recording(written_by=name, date="today"), {})

    @property
    def root(self):
        return self.folder / "analyses/mean"

    @property
    def analysis(self):
        return Analysis(self.root)

    @property
    def status(self):
        return status_of(self.analysis)

    def do(self, verb, *arguments):
        """None, or why the command was refused. A refusal must have changed nothing."""
        before = snapshot(self.root)
        given = [verb, "-n", "mean", "--base-dir", self.root.parent, *arguments]
        try:
            done = CliRunner().invoke(commands, list(map(str, given)), catch_exceptions=False)
            refusal = done.output if done.exit_code else None
        except UsageError as error:
            refusal = str(error)
        assert refusal is None or snapshot(self.root) == before, refusal
        return refusal

    def must(self, verb, *arguments):
        assert (refusal := self.do(verb, *arguments)) is None, refusal

    def start(self, *more, blind=BLIND):
        """The arguments of `run`."""
        files = {"--data": "data/*.csv", "--mc": "mc", "--aux": "lumi.json", "-p": "question.md"}
        paths = [word for flag, name in files.items() for word in (flag, self.folder / name)]
        return ["run", "-t", "measurement", *paths, "--blind", blind, *more]

    def begin(self, *more, **options):
        own = ["--model", f"replay:{self.folder}/A", "--image", self.folder / "image.sif"]
        self.must(*self.start(*own, *more, **options))

    def replace(self, name, text):
        """As `cp -p` or `rsync -t` would."""
        path = self.folder / name
        then = path.stat().st_mtime_ns if path.exists() else 0
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)
        os.utime(path, ns=(then, then))

    def edit(self, change):
        settings = yaml.safe_load((self.root / "analysis.yaml").read_text())
        change(settings)
        (self.root / "analysis.yaml").write_text(yaml.safe_dump(settings))

    @property
    def latest(self):
        analysis, unfinished = self.analysis, self.analysis.unfinished
        return analysis.passed(unfinished.previous if unfinished else analysis.phases[-1])

    @property
    def first_page(self):
        return " ".join(provenance.notices(self.latest))

    @property
    def appendices(self):
        text = provenance.appendices(self.latest, self.latest.computed.outputs, self.latest.note)
        return text.replace("\\", "")

    def copy_phase(self, round_):
        stored = self.template / "analyses/mean" / round_.phase.folder
        shutil.copytree(stored, round_.analysis.folder(round_.phase))
        self.worked.append(round_.phase.id)

    def reproduce(self, analysis):
        for name in (RESULTS, NOTE):
            write_atomic(analysis.root / name, "")
        self.worked.append("results")

    def drive(self, analysis, *, until, **_):
        outdated = plan.Plan(analysis).outdated
        for view in ("blinded", "partial", "full"):
            if f"views/{view}.json" in outdated:
                launch.run_step(analysis, "view", view)
        for phase in until.so_far if until else analysis.phases:
            if not analysis.has_passed(phase):
                if analysis.folder(phase).exists():
                    return status_of(analysis)  # A further round is not simulated.
                for view in phase.views:
                    if not (analysis.root / f"views/{view}.json").exists():
                        launch.run_step(analysis, "view", view)
                launch.run_step(analysis, "execute", phase.id, "1")
            if gate.is_closed(analysis, phase):
                return status_of(analysis)
        if not until and (outdated or not (analysis.root / NOTE).exists()):
            launch.run_step(analysis, "reproduce")
        return status_of(analysis)


@pytest.fixture
def office(template, tmp_path, monkeypatch):
    made = Office(tmp_path, template)
    monkeypatch.delenv("ATTOBARN_AGENT", raising=False)
    monkeypatch.setattr(os, "fsync", lambda _: None)
    monkeypatch.setattr(toolkit, "_sources", dict)
    monkeypatch.setattr(creation, "apptainer_problem", lambda: None)
    monkeypatch.setattr(plan, "queues", list)
    monkeypatch.setattr(api, "drive", made.drive)
    monkeypatch.setattr(views, "build_view", _build_view)
    monkeypatch.setattr(vetting, "build_image", Path)
    monkeypatch.setattr(building, "run_worker", _no_worker)
    monkeypatch.setitem(launch.ROUND_STEPS, "execute", made.copy_phase)
    monkeypatch.setitem(launch.OTHER_STEPS, "reproduce", made.reproduce)
    return made


@pytest.fixture
def reading_office(office, monkeypatch):
    """Its trials of views and its searches for copies are real, though in no container."""
    from attobarn.analysis.data.reading.copies.search import refuse_copies
    from attobarn.analysis.data.reading.view import Builder

    def run_worker(module, job, _doing, inputs, output, _sandbox):
        output.mkdir(parents=True)
        (output.parent / "in").mkdir()
        for source, target in {**inputs, output: "work"}.items():
            (output.parent / target).symlink_to(source)
        if module == "view":
            return Answer(report=Builder(job, output.parent).build())
        refuse_copies(job, output.parent)
        return Answer()

    monkeypatch.setattr(building, "run_worker", run_worker)
    rows = "".join(f"{run},{event},{m}\n" for run, event, m in events())
    office.replace("data/a.csv", f"run,event,m\n{rows}")
    return office
