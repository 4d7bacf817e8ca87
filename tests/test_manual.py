"""The manual's shell blocks, typed into bash as they stand, against a scripted model.

Those that start an example are in analysis/test_examples.py.
"""

import json
import re
import subprocess
import zipfile

import pytest
from support.analyst import (
    CODE,
    COMMITMENTS,
    KEY,
    NOTE,
    Analyst,
    artifact,
    pdf_text,
    submit,
    text_of,
    usual_calls,
    write,
)
from support.file_server import serve
from support.inspire import stand_in
from support.manual import BASH, PAGES, PROJECT, TYPED, Typist, block, blocks
from support.model_server import ModelServer, say
from support.needs import exhaustive
from support.waiting import wait_for

from attobarn.analysis.operations.examples import load_example
from attobarn.models import Request, connect
from attobarn.models.spool import Letter, Spool


def test_no_line_that_calls_attobarn_is_forgotten():
    """A line counts as typed if it is typed for an analysis of another name."""

    def calls(texts):
        lines = re.sub(r"-n \w+", "-n NAME", "".join(texts).replace("\\\n", "")).splitlines()
        return {line for line in lines if "attobarn " in line}

    every = calls(text for page in PAGES for text in blocks(page, "sh|bash"))
    assert every - calls(map(block, TYPED)) == set()


class Reader(Typist):
    """Someone who has the files that the manual speaks of, and a model."""

    @property
    def root(self):
        return self.folder / "analyses/h4l"

    @property
    def env(self):
        return super().env | {"ATTOBARN_MODEL": "openai:test"}


@pytest.fixture
def reader(tmp_path):
    return Reader(tmp_path)


@pytest.mark.xdist_group("manual")
def test_from_a_question_to_an_export(containers, reader, tmp_path):
    note = [[write("ANALYSIS_NOTE.md", NOTE.replace("# Model\n", "# Background\n")), submit()]]
    code = CODE + 'barn.result("heaviest", max(masses), kind="statistic")\n'
    strategy = [[*usual_calls("1-1-executor")[:-1], write("code/main.py", code), submit()]]
    script = {f"{phase}-1-writer": note for phase in ("4a", "4b", "4c", "5")}
    analyst = Analyst(script | {"1-1-executor": strategy})
    with ModelServer(analyst, KEY) as server:
        reader.url = server.url
        (tmp_path / "simulation").mkdir()
        (tmp_path / "simulation/signal.csv").write_text("run,event,m\n1,1,125.1\n1,2,124.7\n")
        assert "attobarn analysis approve" in reader.type("question", slice(2, None))
        assert "attobarn analysis approve" in reader.type("start")
        reader.type("gate", slice(1))
        assert "Your Name" in pdf_text(pdf := reader.root / "results/ANALYSIS_NOTE.pdf")

        asked = len(analyst.asked)
        with stand_in() as inspire:
            reader.type("references", ATTOBARN_INSPIRE=inspire.url)
        assert "unverified" not in pdf_text(pdf).lower()
        reader.type("hand on")
        assert zipfile.is_zipfile(tmp_path / "h4l-export/hepdata.zip")
        assert len(analyst.asked) == asked

        own = {"STRATEGY.md": artifact("1"), "commitments.yaml": COMMITMENTS, "main.py": code}
        for name, text in own.items():
            (tmp_path / name).write_text(f"{text}\n# Mine\n")
        assert "phase 3 takes code" in reader.type("supply", slice(1, 2), EDITOR="sed -i 1i#Mine")
        assert "phase 1 takes STRATEGY.md" in reader.type("supply", slice(1))


def wording(text):
    """A preview's numbers follow its random factor and today's prices."""
    return " ".join(re.sub(r"[\d.]+", "0", text).split())


def test_the_tutorial_prints_what_it_shows_and_begins_its_replay(containers, open_data, reader):
    page = PROJECT / "docs/tutorial.md"
    ((name, download),) = load_example("zmass").downloads.items()
    assert f"curl -fLO {download.url}\n" in blocks(page, "sh")
    (reader.folder / name).symlink_to(open_data("cms_zmumu") / name)
    (reader.folder / "examples").symlink_to(PROJECT / "examples")
    reader.type("tutorial's files")
    said = wording(reader.type("tutorial's preview"))
    shown = blocks(page, "text")[0].split("…")
    assert [part for part in shown if wording(part) not in said] == []
    reader.begin("tutorial's run", slice(None), "[phase 1, round 1, executor] ended with replayed")


def test_the_agent(reader, tmp_path):
    (tmp_path / "fit.log").write_text("STATUS=CONVERGED\n")
    with ModelServer(lambda body: say("It did."), KEY) as server:
        reader.url = server.url
        assert reader.type("agent").count("It did.") == 2
    assert "STATUS=CONVERGED" in json.dumps(server.requests[1])


def test_the_index_and_what_stands_around(tmp_path):
    source = "struct Pythia { bool init() { return true; } };\nvoid start(Pythia p) { p.init(); }\n"
    with zipfile.ZipFile(archive := tmp_path / "pythia.zip", "w") as file:
        file.writestr("Pythia.cc", source)
    with serve({"pythia.zip": archive.read_bytes()}) as server, ModelServer(say, KEY) as model:
        (tmp_path / "catalog.toml").write_text(
            '[pythia8]\ncategory = "pdf"\ntype = "tarball"\nversions = ["8"]\n'
            f'url = "{server.url}/open/pythia.zip"\n'
        )
        for name in ("around", "index"):
            home = tmp_path / name
            (core := home / "MG5_aMC_v3_5_7/madgraph/core").mkdir(parents=True)
            (core / "base_objects.py").write_text("class Particle:\n    pass\n")
            places = {"HOME": str(home), "HEP_INDEX_CATALOG": str(tmp_path / "catalog.toml")}
            said = Reader(home, model.url).type(name, XDG_CACHE_HOME=str(home / "cache"), **places)
    assert (tmp_path / "around/cuts/task.py").exists()
    assert "start" in said and "Particle" in said


def test_the_campaign(reader, tmp_path):
    assert "Ended: finished" in reader.type("campaign")
    assert list(tmp_path.glob("cuts/**/*.html"))
    with (tmp_path / "cuts/task.py").open("a") as task:
        task.write("FIXED = True\n")
    said = reader.call(*BASH, block("withdraw", slice(2)), cwd=tmp_path / "cuts")
    assert re.search(r"Withdrew [1-9]\d* results", said)


@pytest.fixture
def asked(tmp_path):
    """A request that waits in the relay's folder, and a way to get its reply."""
    parameters = {"type": "object", "properties": {"command": {"type": "string"}}}
    tool = {"name": "bash", "description": "Run it.", "parameters": parameters}
    request = Request(
        messages=[{"role": "user", "content": "What is there?"}],
        tools=[{"type": "function", "function": tool}],
    )
    spool, letter = Spool(tmp_path / "DIR"), Letter.of(request, "h4l")
    spool.post(letter)

    def reply():
        wait_for(lambda: letter not in spool.waiting())
        return connect(f"relay:{spool.folder}", channel="h4l").complete(request)

    return letter.id, reply


def test_the_relay_on_a_login_node(reader, tmp_path, asked):
    _, reply = asked
    with ModelServer(lambda body: say("Two files."), KEY) as server:
        env = reader.env | {"CBORG_BASE_URL": server.url, "CBORG_API_KEY": KEY}
        script = f"exec {block('serve')}"
        with subprocess.Popen([*BASH, script], cwd=tmp_path, env=env) as relay:
            try:
                assert reply().message["content"] == "Two files."
            finally:
                relay.kill()
    assert [body["model"] for body in server.requests] == ["lbl/cborg-coder"]


def test_a_person_as_the_model(reader, tmp_path, asked):
    name, reply = asked
    # `--next` ends only when there is another request to show.
    later = Request(messages=[{"role": "user", "content": "And now?"}], step="later")
    Spool(tmp_path / "DIR").post(Letter.of(later, "zmass"))
    said = reader.call(*BASH, block("reply").replace(" ID ", f" {name} "))
    assert said.index("What is there?") < said.index("And now?")
    assert reply().model == "Your Name"
    (made,) = reply().message["tool_calls"]
    assert json.loads(made["function"]["arguments"]) == {"command": "ls /job\n"}


@pytest.mark.parametrize(("line", "asked"), [exhaustive(0, "resonance"), (1, "Z boson")])
def test_an_evaluation_gets_as_far_as_asking_the_model(containers, reader, line, asked):
    with ModelServer(lambda body: say("Let me think."), KEY) as server:
        reader.url = server.url
        with reader.typing("eval", slice(line, line + 1)):
            first = wait_for(lambda: server.requests)[0]
    assert first["model"] == "gpt-6.1-sol"
    assert asked in text_of(first["messages"][1])
