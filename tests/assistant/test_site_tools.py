"""An agent at work with a real Slurm and tmux, and with stand-ins for Globus and IRI."""

import re
import shutil
import subprocess
import tempfile

import pytest
from support.cluster import own_slurm
from support.globus_server import Globus
from support.iri_server import Iri
from support.model_server import KEY, call, say
from support.terminal import snippets

from attobarn.agent.tools.tmux import SERVER


@pytest.fixture(autouse=True)
def short_pauses(monkeypatch):
    monkeypatch.setattr("attobarn.agent.tools.waiting.FIRST_PAUSE", 0.05)
    monkeypatch.setattr("attobarn.hpc.iri.pause", lambda seconds: None)


@pytest.fixture(scope="module")
def cluster(slurm_installed):
    with own_slurm() as variables:
        yield variables


@pytest.fixture
def slurm(cluster, desk, monkeypatch):
    for name, value in cluster.items():
        monkeypatch.setenv(name, value)


@pytest.fixture
def tmux(desk, monkeypatch):
    """A server of this test's own, in a folder short enough for a socket."""
    if not shutil.which("tmux"):
        pytest.skip("tmux is not on PATH.")
    with tempfile.TemporaryDirectory(dir="/tmp") as folder:
        monkeypatch.setenv("TMUX_TMPDIR", folder)
        yield
        subprocess.run([*SERVER, "kill-server"], capture_output=True)


def job_in(text):
    return re.search(r"job (\d+)", text, re.IGNORECASE)[1]


@pytest.mark.xdist_group("agent-slurm")
def test_an_agent_submits_a_job_waits_and_reads_its_output(slurm, desk):
    script = 'echo "$((6 * 7)) [$CBORG_API_KEY] $ATTOBARN_AGENT"; echo broke >&2; exit 3'
    desk.script += [
        call(("slurm_partitions", {})),
        call(("slurm_submit", {"script": script, "options": ["--time=5", "--error=e %j.txt"]})),
        lambda body: call(("slurm_wait", {"job_ids": [int(job_in(desk.told()))]})),
        lambda body: call(("slurm_log", {"job_id": job_in(desk.told(2))})),
        say("It failed."),
    ]
    assert desk.json("run", "--yolo", "Run it")["model_calls"] == 5
    assert "main*|up" in desk.told(1)
    assert re.match(r"\d+ FAILED .*exit code 3", desk.told(3))
    assert "\n42 [] 1\n" in desk.told(4) and desk.told(4).endswith("txt <==\nbroke")


@pytest.mark.xdist_group("agent-slurm")
def test_the_slurm_skills_array(slurm, desk, use):
    desk.write("toys.sh", snippets("slurm", "sh")[0].replace("\n", "\r\n"))
    job = job_in(use("slurm_submit", file="toys.sh"))
    assert use("slurm_wait", job_ids=[job]).count("COMPLETED") == 2
    assert use("slurm_log", job_id=f"{job}_2").endswith("finished seed 2")
    assert len({(desk.work / f"toy-{n}.txt").read_text() for n in (1, 2)}) == 2


@pytest.mark.xdist_group("agent-slurm")
def test_approval_cancelling_and_what_slurm_cannot_say(slurm, desk, sit, use, monkeypatch):
    session = sit("n", "n")
    held = {"script": "true", "options": ["--hold"]}
    assert "refused" in desk.use(session, "slurm_submit", **held)
    assert session.screen.shown == [f"cd {desk.work} && sbatch --hold\n#!/bin/bash\ntrue"]
    assert "PENDING" not in use("slurm_status")
    job = job_in(use("slurm_submit", **held))
    assert "cannot start" in use("slurm_wait", job_ids=[job])
    assert use("slurm_cancel", job_id=job) == f"Cancelled {job}."
    assert "CANCELLED" in use("slurm_status", job_ids=[job])
    theirs = use("bash", command="sbatch --parsable --hold --wrap true").split()[0]
    assert "No agent submitted" in use("slurm_cancel", job_id=theirs)
    assert "Invalid partition" in use("slurm_submit", script="true", options=["--partition=no"])
    assert "Do not assume it succeeded" in use("slurm_wait", job_ids=["999999"])
    assert "Wrong arguments" in use("slurm_cancel", job_id="--me")

    desk.write("bin/squeue", "#!/bin/sh\necho 'Unable to contact controller' >&2; exit 1").chmod(
        0o755
    )
    monkeypatch.setenv("PATH", str(desk.work / "bin"), prepend=":")
    assert use("slurm_wait", job_ids=[job], minutes=0).startswith("Error: squeue failed")


@pytest.mark.xdist_group("agent-slurm")
def test_an_interactive_allocation_is_granted_or_truly_refused(slurm, tmux, use):
    refused = use("slurm_interactive", session="no", options=["--partition=no"])
    assert refused.startswith("Error: There is no allocation") and "nvalid partition" in refused
    assert use("slurm_interactive", session="node", options=["--time=9"]).startswith("Granted")
    use("tmux_send", session="node", text="srun printenv SLURM_STEP_ID; echo END$((1+1))")
    assert "0\nEND2" in use("tmux_wait", session="node", text="END2")
    job = re.search(r"(\d+) RUNNING", use("slurm_status"))[1]
    use("tmux_kill", session="node")
    assert re.match(rf"{job} (COMPLETED|CANCELLED|FAILED)", use("slurm_wait", job_ids=[job]))


def test_a_tmux_shell_lasts_has_no_key_and_obeys_the_mode(tmux, desk, sit, use):
    assert use("tmux_list") == "No sessions."
    use("tmux_start", session="a")
    assert "refused" in desk.use(sit("n"), "tmux_send", session="a", text="touch made")
    use("tmux_send", session="a", text="X='-t;';")
    use("tmux_send", session="a", text='env > seen; echo "$X" END$((1+1))')
    assert "-t; END2" in use("tmux_wait", session="a", text="END2")
    seen = (desk.work / "seen").read_text()
    assert KEY not in seen and "ATTOBARN_AGENT=1" in seen and not (desk.work / "made").exists()
    assert "time is up" in use("tmux_wait", session="a", text="never", minutes=0)
    assert use("tmux_list") == "a: bash"
    use("tmux_kill", session="a")
    assert use("tmux_read", session="a").startswith("Error: tmux failed")


def test_globus(desk, use, monkeypatch):
    monkeypatch.setattr("attobarn.agent.tools.globus.PAGE", 2)
    monkeypatch.setattr("globus_sdk.transport.RequestsTransport._retry_sleep", lambda *_: None)
    for number in range(3):
        desk.write(f"site a/run/{number}.root", "data")
    with Globus(desk.root) as globus:
        for name, value in globus.env.items():
            monkeypatch.setenv(name, value)
        here, there = (globus.collection(desk.work / name) for name in ("site a", "site b"))
        assert "run: attobarn login globus" in use("globus_search", words="site")
        globus.sign_in()
        globus.expire_tokens()
        globus.fail("/ls", 429)
        assert here in use("globus_search", words="site")
        assert use("globus_list", collection=here, path="/run").endswith("Go on with offset=2.]")
        assert use("globus_list", collection=here, path="/run", offset=2) == "2.root 4"

        ends = {"source": here, "destination": there, "destination_path": "/copy"}
        task = use("globus_transfer", **ends, source_path="/run", recursive=True)[-37:-1]
        assert "SUCCEEDED (attobarn): 3 of 3" in use("globus_status", task_id=task, minutes=9)
        assert (desk.work / "site b/copy/2.root").read_text() == "data"
        task = use("globus_transfer", **ends, source_path="/typo")[-37:-1]
        assert "FILE_NOT_FOUND" in use("globus_status", task_id=task, minutes=9)
        use("globus_cancel", task_id=task)
        assert f"{task} FAILED" in use("globus_status")
        closed = globus.collection(desk.work, consent=False)
        assert "login globus --scope" in use("globus_list", collection=closed)


@pytest.mark.parametrize("version", [1, 2])
def test_iri(desk, use, monkeypatch, version):
    with Iri(version) as iri:
        for name, value in iri.env.items():
            monkeypatch.setenv(name, value)
        iri.fail("/resources", 429)
        assert len(use("iri_resources").splitlines()) == 3
        log = str(desk.work / "out")
        iri.fail("/job", 502, accepted=True)
        job = job_in(use("iri_submit", job={"executable": "uname", "stdout_path": log}))
        assert "completed. Exit code 0" in use("iri_status", job_id=job, minutes=9)
        assert (use("iri_read", path=log), len(iri.jobs)) == ("Linux\n", 1)
        job = job_in(use("iri_submit", job={"executable": "sleep", "arguments": ["600"]}))
        use("iri_cancel", job_id=job)
        assert "canceled" in use("iri_status", job_id=job)
        iri.token = "newer"
        assert "fresh token" in use("iri_status", job_id=job, minutes=9)
