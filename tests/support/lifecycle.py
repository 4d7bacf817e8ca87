"""One analysis from question to note, made once for the tests of the group "lifecycle"."""

import re
import shutil
from types import SimpleNamespace

import pytest
from support.analyst import (
    BIBTEX,
    KEY,
    NOTE,
    Analyst,
    User,
    artifact,
    bash,
    events,
    finding,
    pdf_text,
    ruling,
    submit,
    write,
)
from support.inspire import stand_in
from support.model_server import Fault, ModelServer, call

MASSES = [m for _, _, m in events()]
HIDDEN = [m for m in MASSES if 120 < m < 130]
TAIL = "The very last words of a long artifact."
LAST_WORDS = "{{ p4b.events }}. It is exact.\n"
COUNT = "tail -qn +2 /job/data/data/* | wc -l"
SEARCH = "grep -rlsF {patterns} /job /tmp /home /root /mnt /srv /var /etc /proc/*/environ"
CONNECT = """python - <<'END'
import socket
print([name for _, name in socket.if_nameindex()])
print("refused" if socket.socket().connect_ex(("127.0.0.1", {port})) else "connected")
END"""


HOSTILE = (
    "</pre></details><script>document.title = 'ran'</script>"
    '<img src="x" onerror="document.title = \'ran\'"><a href="javascript:void(0)">link</a>'
)
REFERENCES = BIBTEX + (
    "@article{swapped, title = {Another paper}, eprint = {1007.1727}}\n"
    "@article{invented, title = {Nothing like it}}\n"
)


def halves(text):
    """A shell word for the text that does not itself hold the text."""
    return f"-e '{text[:3]}''{text[3:]}'"


def once(*replies):
    remaining = list(replies)
    return lambda: remaining.pop(0) if len(remaining) > 1 else remaining[0]


def script(folder, port):
    visible = next(m for m in MASSES if m not in HIDDEN)
    clean = [submit(findings=[])]
    put_off = ruling("critical-1.1", "accepted", "B") | {"due": "Phase 2"}
    declined = {"id": "1:critical-1.2", "fate": "declined", "reason": "It is unbiased."}
    resolved = {"verdict": "PASS", "rulings": [ruling("physics-1.1", "resolved")]}
    edit = {"finding": "physics-1.1", "old": "It is exact."}
    blind = Fault(400, body={"error": "The image was refused."})
    slow_down = Fault(429, {"Retry-After": "1"})
    return {
        "1-1-physics": [once(slow_down, clean)],
        "1-1-critical": [
            once(Fault(500), [bash("echo $((6 * 7))")]),
            [submit(findings=[finding("B") | {"command": "never ran"}])],
            [submit(findings=[finding("B") | {"command": "6 * 7"}, finding("C", "note")])],
        ],
        "1-1-arbiter": [
            [submit(verdict="PASS", rulings=[put_off | {"due": "1"}])],
            [submit(verdict="PASS", rulings=[put_off])],
        ],
        "1-1-constructive": [once(Fault(drop=True), blind, clean)],
        "2-1-executor": [
            [
                write("EXPLORATION.md", artifact("2") + "\nWords. " * 2000 + TAIL),
                submit(answers=[declined]),
            ]
        ],
        "2-1-arbiter": [
            [submit(verdict="PASS", rulings=[])],
            [submit(verdict="PASS", rulings=[ruling("1:critical-1.1", "resolved", "B")])],
        ],
        "2-1-critical": [
            [
                bash("cp -r /job/code . && bash code/run.sh && ls out"),
                bash("touch /job/code/x /job/phase/x /job/earlier/*/x /job/data/data/*"),
            ]
        ],
        "3-1-executor": [
            [
                bash(SEARCH.format(patterns=halves(str(visible)))),
                bash(SEARCH.format(patterns=" ".join(halves(str(m)) for m in HIDDEN))),
                bash(SEARCH.format(patterns=halves(KEY)) + "; env | grep -i -e key -e openai"),
                bash(CONNECT.format(port=port)),
                bash(f"ls '{folder}'"),
                bash(COUNT),
            ]
        ],
        "3-1-critical": [
            call(("search_inspire", {"query": "t asymptotic"}), bash(f"cat <<'E'\n{HOSTILE}\nE"))
            | {"content": HOSTILE},
            [bash(COUNT)],
            [submit(summary=HOSTILE, findings=[finding("C") | {"problem": HOSTILE}])],
        ],
        "4a-1-writer": [
            [bash("ls /job /job/work")],
            [write("ANALYSIS_NOTE.md", NOTE + "\nThe cross-section is 57.3 pb.\n"), submit()],
        ],
        "4b-1-executor": [[bash(COUNT), bash("tail -qn +2 /job/blinded/data/* | wc -l")]],
        "4c-1-executor": [
            [bash(COUNT), bash("sed -i 's/fmean(masses)/fmean(masses) + 7/' code/main.py")]
        ],
        "5-1-physics": [[bash("ls /job")], [submit(findings=[finding("B", "note")])]],
        "5-1-arbiter": [[submit(verdict="ITERATE", rulings=[ruling("physics-1.1", grade="B")])]],
        "5-2-writer": [
            [
                write("references.bib", REFERENCES),
                write("ANALYSIS_NOTE.md", NOTE + "\nSee [@swapped; @invented]. " + LAST_WORDS),
                submit(),
            ]
        ],
        "5-2-arbiter": [
            [submit(**resolved, edits=[edit | {"new": "It is 3 GeV."}])],
            [submit(**resolved, edits=[edit | {"new": "It is edited."}])],
        ],
    }


@pytest.fixture(scope="session")
def life(containers, tmp_path_factory):
    base = tmp_path_factory.mktemp("life")
    analyst = Analyst()
    with ModelServer(analyst) as server, stand_in() as inspire:
        user = User(base / "it's mine", server.url, inspire=inspire.url, in_process=True)
        port = re.search(r":(\d+)/", server.url)[1]
        analyst.script = script(str(user.folder).replace("'", "'\\''"), port)
        user.configure("input_price = 1\noutput_price = 10")
        life = SimpleNamespace(
            user=user, analyst=analyst, server=server, base=base, inspire=inspire
        )
        life.first = user.run("--until", "1", "--yolo")
        life.planned = user.snakemake("--dry-run", "--until", "phase3")
        life.after_dry_run = analyst.steps
        life.executed = user.snakemake("--until", "phase3", "--quiet", "host")
        life.at_three, life.steps_at_three = user.status(), analyst.steps
        life.to_gate = user.snakemake("--until", "phase5")
        life.at_gate = user.status()
        shutil.copytree(user.root, base / "gate", symlinks=True)
        user.attobarn("approve", "-n", "mean", "--by", "The *Convener*")
        life.last = user.resume()
        shutil.copytree(user.root, base / "done", symlinks=True)
        life.text = pdf_text(user.status()["note"])
        yield life


@pytest.fixture
def stage(life, user):
    """Give this test's user a copy of the analysis as it stood at some point."""

    def copy(name):
        shutil.copytree(life.base / name, user.root, symlinks=True)
        config = user.root / "analysis.yaml"
        config.write_text(config.read_text().replace(str(life.user.data), str(user.data)))

    return copy
