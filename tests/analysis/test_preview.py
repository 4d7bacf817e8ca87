"""`analysis preview`: the real views, with no model, no key and nothing left behind."""

import gzip
import json
import signal
import subprocess

import pytest
from support.analyst import BLIND, User
from support.file_server import serve
from support.manual import Typist
from support.waiting import wait_for

import attobarn
from attobarn.analysis import preview as previewing
from attobarn.analysis.data.profile import BRIEF_CHARACTERS, describe
from attobarn.analysis.state.folder import Analysis
from attobarn.models import catalog
from attobarn.sandbox.images import build_image

# Four events, of which the second has two rows and the third is hidden by one of its two.
PAIRS = "run,event,m\n1,1,80\n1,2,81\n1,2,82\n1,3,83\n1,3,125\n2,1,84\n"


@pytest.fixture
def visitor(containers, tmp_path, monkeypatch):
    """Someone with no key and no model server."""
    user = User(tmp_path / "my work", in_process=True)
    monkeypatch.delenv("OPENAI_API_KEY", raising=False)
    monkeypatch.setenv("XDG_CONFIG_HOME", user.env["XDG_CONFIG_HOME"])
    monkeypatch.chdir(user.folder)
    (user.folder / "pairs.csv").write_text(PAIRS)
    return user


def previewed(model="ollama", question="What?", samples=None, **settings):
    return attobarn.preview_analysis(
        question, name="mean", type="search", model=model, samples=samples or {}, **settings
    )


def one(kind="data", files=("pairs.csv",), **sample):
    return {"one": {"kind": kind, "files": list(files), **sample}}


def everything_in(folder):
    return {path: path.is_file() and path.read_bytes() for path in folder.rglob("*")}


def test_it_shows_what_the_run_then_gives_its_agents(user, analyst):
    arguments = ["preview", *user.start_arguments("--until", "1")[1:]]
    before = everything_in(user.folder)
    with user.launch(*arguments, "--json", stdout=subprocess.PIPE) as process:
        found = json.load(process.stdout)
    assert (process.returncode, analyst.asked) == (0, [])
    assert everything_in(user.folder) == before

    assert "Estimate: {} to {} model".format(*found["estimate"]["calls"]) in user.run(
        "--until", "1"
    )
    assert found["profile"] == describe(
        Analysis(user.root).views("blinded").profiles, BRIEF_CHARACTERS
    )
    visible = (user.root / "views/blinded/data/events.csv").read_text().count("\n") - 1
    total = user.data.read_text().count("\n") - 1
    wanted = {"kind": "data", "files": 1, "events": visible, "sum_of_weights": None, "scale": None}
    assert wanted.items() <= found["samples"]["data"].items()
    assert found["estimate"]["cost"] is None

    before = everything_in(user.folder)
    said = user.attobarn(*arguments, env=user.env | {"COLUMNS": "80"})
    assert f"{visible:,} events in the blinded view" in said
    assert BLIND in said and "exists" in said
    assert not {str(total), f"{total:,}", str(total - visible)} & set(said.split())
    assert max(len(line) for line in said.splitlines() if " " in line.strip()) <= 80
    other = user.start_arguments("-t", "search")[1:]
    assert "holds an analysis with another" in user.attobarn("preview", *other, status=2)
    assert everything_in(user.folder) == before


@pytest.mark.parametrize(
    ("sample", "events"),
    [
        ({"blind": "m > 100"}, 3),
        ({"blind": "m > 100", "columns": ["m"]}, 3),
        ({"blind": "m > 100", "columns": ["event", "m"], "event_id": ["run", "event"]}, 3),
        ({}, 0),
        ({"files": ["question.md"], "blind": "m > 100"}, 0),
        ({"kind": "aux", "files": ["question.md"]}, None),
    ],
)
def test_rows_are_not_events(visitor, sample, events):
    assert previewed(samples=one(**sample)).samples["one"].events == events


def test_files_share_observed_events_and_number_simulated_ones_anew(visitor):
    for name in ("a", "b"):
        (visitor.folder / f"{name}.csv").write_text("run,event,m\n1,1,80\n1,2,81\n")
    files = ["a.csv", "b.csv"]
    assert previewed(samples=one("data", files, blind="none")).samples["one"].events == 2
    assert previewed(samples=one("mc", files)).samples["one"].events == 4


def test_a_profile_of_the_first_rows_does_not_cut_the_count(visitor, monkeypatch):
    (visitor.folder / "plain.csv").write_text("m,pt\n" + "".join(f"{n},1\n" for n in range(50)))
    build_views = previewing.build_views

    def as_if_vast(name, sample, *more, **options):
        report = build_views(name, sample, *more, **options)
        if sample.columns is None:
            report.profile.whole, report.profile.rows = False, 7
        return report

    monkeypatch.setattr(previewing, "build_views", as_if_vast)
    assert previewed(samples=one(files=["plain.csv"], blind="m < 10")).samples["one"].events == 40


@pytest.mark.parametrize("cut", [None, "twice > 162"])
def test_nothing_depends_on_a_secret_factor(visitor, cut):
    blind = {"scale": ["M"], "within": 0.9}
    samples = one(blind=blind, define={"twice": "2 * m"}, preselect=cut)
    first, second = (previewed(samples=samples, secret=secret) for secret in ("a", "b"))
    assert first == second
    assert first.samples["one"].events == (None if cut else 4)
    assert bool(first.profile) != bool(cut)


def test_nothing_depends_on_the_hidden_events(visitor):
    first = previewed(samples=one(blind="m > 100"))
    (visitor.folder / "pairs.csv").write_text(PAIRS + "3,1,126\n3,2,127\n3,2,1\n")
    assert previewed(samples=one(blind="m > 100")) == first


def test_warnings(visitor):
    retired = next(
        name
        for name, record in catalog._table().items()
        if record.get("litellm_provider") == "openai" and catalog.retired(record)
    )
    samples = one(blind="none")
    models = {"writer": f"openai:{retired}", "physics": "relay:spool"}
    found = previewed(
        "openai:no-such", samples=samples, models=models, network=True, yolo=True, max_cost=5
    )
    for words in (
        "Agents have the network",
        "Sample one is not blinded",
        "needs a key. Set OPENAI_API_KEY",
        f"{retired} was shut down on",
        "openai:no-such is not in litellm's table",
        "--max-cost halts",
    ):
        assert any(words in warning for warning in found.warnings), words
    assert not (visitor.folder / "spool").exists()
    assert previewed(samples=one(blind="m > 100")).warnings == []


@pytest.mark.parametrize(
    "wrong",
    [
        {"question": " "},
        {"model": "opnai:x"},
        {"model": "replay:absent"},
        {"model": "relay:"},
        {"network": True},
        {"until": "9"},
        {"samples": one(files=["absent.csv"])},
        {"samples": one(blind="m >")},
        {"samples": one() | {"two": one("mc")["one"]}},
    ],
    ids=str,
)
def test_it_refuses_what_run_refuses(visitor, wrong):
    given = {"question": "What?", "name": "mean", "type": "search", "model": "replay:."} | wrong
    (visitor.folder / "recording.json").write_text('{"written_by": "nobody", "date": "never"}')
    if "network" in wrong:
        given["model"] = "ollama"
    with pytest.raises(attobarn.UsageError) as run:
        attobarn.run_analysis(**given)
    with pytest.raises(attobarn.UsageError) as preview:
        attobarn.preview_analysis(**given)
    assert str(preview.value) == str(run.value)


@pytest.mark.parametrize(
    ("samples", "message"),
    [
        (one(blind="mass > 1"), "define: {mass: EXPRESSION}"),
        (one(blind="abs(m - 125000) < 5000"), "1,000 times too small"),
        (one(blind="m > 100") | {"two": one("mc", ["mc.gz"])["one"]}, "two holds the observed"),
    ],
)
def test_a_view_that_fails_leaves_nothing(visitor, samples, message):
    (visitor.folder / "mc.gz").write_bytes(gzip.compress(PAIRS.encode()))
    before = everything_in(visitor.folder)
    with pytest.raises(attobarn.UsageError, match=message):
        previewed(samples=samples)
    assert everything_in(visitor.folder) == before


def test_an_address(visitor):
    build_image("fetch")
    with serve({"pairs.csv": PAIRS.encode()}) as server:
        found = previewed(samples=one(files=[f"{server.url}/open/pairs.csv"], blind="m > 100"))
    assert found.samples["one"].events == 3


def test_ctrl_c_leaves_nothing(visitor):
    (visitor.folder / "slow.py").write_text("import time\ndef region(events): time.sleep(600)\n")
    before = everything_in(visitor.folder)
    arguments = visitor.start_arguments("--blind", "slow.py:region")[1:]
    with visitor.launch("preview", *arguments, stderr=subprocess.PIPE, text=True) as process:
        wait_for(lambda: list(visitor.folder.glob(".preview-*/views/.view-*/*.log")))
        process.send_signal(signal.SIGINT)
        assert "Nothing is left behind" in process.stderr.read()
    assert process.returncode == 130
    assert everything_in(visitor.folder) == before


def test_the_manuals_command(containers, tmp_path):
    reader = Typist(tmp_path)
    (tmp_path / "simulation").mkdir()
    (tmp_path / "simulation/signal.csv").write_text("run,event,m\n1,1,125.1\n1,2,124.7\n")
    said = reader.type("preview")
    assert "mc (mc): 1 file, 2 events" in said and "\n    files: " in said
    assert "model calls, $" in said
