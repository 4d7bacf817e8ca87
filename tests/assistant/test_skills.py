"""Finding and loading skills, and running what the shipped ones say."""

import re
import zlib

import numpy as np
import pytest
import skills_ref
from support.service import Service, route
from support.terminal import snippets

from attobarn.agent.skills import PACKAGED, find_skills, mount_skills
from attobarn.sandbox import Mount, Sandbox
from attobarn.sandbox.images import build_image

SHIPPED = ["cern-open-data", "nyx", "pyhf", "pythia8", "slurm", "uproot"]
EOS = "root://eospublic.cern.ch/"


def skill(name, body="Do this.", description="For tests."):
    return f"---\nname: {name}\ndescription: {description}\n---\n{body}\n"


def test_the_shipped_skills_meet_the_formats_own_validator():
    assert {path.name: skills_ref.validate(path) for path in PACKAGED.iterdir()} == {
        name: [] for name in SHIPPED
    }


def test_skills_come_from_three_places_and_are_loaded_on_demand(desk, sit):
    saved = "\ufeff" + skill("slurm", "Our site.", "Use when: queueing").replace("\n", "\r\n")
    desk.write(".agents/skills/slurm/SKILL.md", saved)
    desk.write(".agents/skills/broken/SKILL.md", "No front matter.")
    desk.write(desk.config / "skills/mine/SKILL.md", skill("mine", "Run SKILL_FOLDER/go.sh"))
    desk.write(desk.config / "skills/mine/resources/more.md", "More.")
    (desk.config / "skills/mine/link.md").symlink_to(desk.write(desk.home / "diary", "Private."))
    session = sit()
    assert desk.use(session, "load_skill", name="slurm") == "Our site."
    for line in ("- slurm: Use when: queueing", "- mine: For tests.", "- nyx: Set up"):
        assert line in desk.system()
    assert b"Our site." not in desk.server.raw[0]
    assert "broken/SKILL.md must begin" in session.screen.notes[0]
    loaded = desk.use(session, "load_skill", name="mine")
    assert f"Run {desk.config}/skills/mine/go.sh" in loaded and loaded.endswith(
        ": resources/more.md"
    )
    assert desk.use(session, "read_skill_file", name="mine", path="resources/more.md") == "More."
    for path in ("link.md", "../../../../diary", str(desk.home / "diary")):
        assert "has no file" in desk.use(session, "read_skill_file", name="mine", path=path)
    assert "did you mean 'pyhf'" in desk.use(session, "load_skill", name="pyfh")


def test_a_logbook_lasts_but_reaches_no_analysis_nor_does_a_skills_data(desk, sit, use):
    use("update_logbook", name="pyhf", observation="It was\nslow.", correction="Scan less.")
    assert desk.use(sit(), "load_skill", name="pyhf").endswith("It was slow. Instead: Scan less.\n")
    for name in ("LOGBOOK.md", "events.csv", "scripts/fit.py"):
        desk.write(f".agents/skills/own/{name}", "text")
    desk.write(".agents/skills/own/SKILL.md", skill("own", "Run SKILL_FOLDER/scripts/fit.py"))
    mount = mount_skills(find_skills(desk.work, print), desk.root / "copy")
    assert sorted(path.name for path in mount.source.glob("own/**/*.*")) == ["SKILL.md", "fit.py"]
    assert (mount.source / "own/SKILL.md").read_text() == "Run /job/skills/own/scripts/fit.py"
    assert "It was slow" not in (mount.source / "pyhf/SKILL.md").read_text()


def run_python(name, image, folder):
    sandbox = Sandbox(build_image(image), [Mount(folder, "/job/work", True)])
    code = "\n".join(snippets(name, "python")).encode()
    outcome, output = sandbox.capture("python -", stdin=code, timeout=900)
    assert outcome.status == 0, output.decode()
    return output.decode()


def test_uproot(containers, tmp_path):
    # Only the first event has two muons of opposite charge that pass: 2 × 45.6 GeV, weight 0.5.
    assert "0.5 weighted events, at 91.5 GeV" in run_python("uproot", "analysis", tmp_path)
    assert (tmp_path / "histograms.root").exists()


def test_pyhf(containers, tmp_path):
    printed = run_python("pyhf", "analysis", tmp_path)
    mu, error = map(float, re.search(r"asimov: mu = (\S+) \+- (\S+),", printed).groups())
    # Linear propagation: the Poisson, simulation and correlated rate variances of the three bins.
    signal, background = np.array([2, 12, 3]), np.array([60, 50, 40])
    covariance = np.diag(signal + background + np.array([1.5, 1.4, 1.2]) ** 2)
    covariance += 0.05**2 * np.outer(background, background)
    expected = (signal @ np.linalg.solve(covariance, signal)) ** -0.5
    assert (mu, error) == pytest.approx((1, expected), abs=0.02)
    limit = float(re.search(r"expected (\S+)", printed)[1])
    assert limit == pytest.approx(1.96 * expected, rel=0.1)


def test_pythia(containers, tmp_path):
    printed = run_python("pythia8", "pythia", tmp_path)
    assert float(re.search(r"median mass (\S+)", printed)[1]) == pytest.approx(91, abs=1)
    # About 1.9 nb is measured at 13 TeV, and leading order gives less.
    assert 1300 < float(re.search(r"cross-section (\S+)", printed)[1]) < 1900


def test_nyx(desk, use, capsys):
    cosmology = {"h": 0.675, "Omega_b": 0.0487, "Omega_c": 0.2613, "n_s": 0.96, "z_ic": 200}
    told = use("create_transfer_function", **cosmology, output_path="ic/a b.tf", k_max=1)
    assert "Wrote" in told, told
    k, cdm, baryons, *_, total = np.loadtxt(desk.work / "ic/a b.tf", unpack=True)
    assert total == pytest.approx((0.2613 * cdm + 0.0487 * baryons) / 0.31, rel=1e-4)
    # The power peaks near the horizon at equality, 0.073 Ω_m h in h/Mpc.
    assert k[np.argmax(k**0.96 * total**2)] == pytest.approx(0.073 * 0.31 * 0.675, rel=0.2)
    assert baryons[-1] < 0.7 * cdm[-1]  # They have not yet caught up.
    assert "less than or equal to 1.5" in use(
        "create_transfer_function", **cosmology | {"h": 67.5}, output_path="x"
    )

    camb, listing = snippets("nyx", "sh")
    quick = camb.replace("--k-max 20", "--k-max 1")
    assert "[exit status 0]" in use("bash", command=f"{quick.strip()} --k-unit 1/Mpc && {listing}")
    assert np.loadtxt(desk.work / "cmb.tf")[:, 0] == pytest.approx(0.675 * k, rel=1e-5)
    assert (desk.work / "FileList.txt").read_text() == f"{desk.work}/ic/a b.tf\n"
    exec(snippets("nyx", "python")[0], {})
    assert "prob_hi = 29.62962963 " in capsys.readouterr().out


class Portal(Service):
    """The routes and fields that cernopendata-client 1.0 reads."""

    checksum = zlib.adler32(b'"events"')

    def problem(self, status, message):
        return {"message": message}

    @route("GET", "/api/records")
    def search(self, request):
        hit = {"id": "545", "metadata": {"title": request.query["q"].upper()}}
        return {"hits": {"hits": [hit], "total": 1}}

    @route("GET", "/api/records/545")
    def record(self, request):
        def file(name, size):
            checksum = f"adler32:{self.checksum:08x}"
            return {"uri": f"{EOS}/eos/opendata/{name}", "size": size, "checksum": checksum}

        index = {"key": "a_file_index.json", "size": 1, "files": [file("big.root", 3 * 10**9)]}
        return {"metadata": {"files": [file("Zmumu_a.csv", 8)], "_file_indices": [index]}}

    @route("GET", "/eos/opendata/Zmumu_a.csv")
    def content(self, request):
        return "events"


def test_cern_open_data(desk, use):
    with Portal() as portal:
        lines = snippets("cern-open-data", "sh")[0].splitlines()
        search, files, get = (f"{line} --server {portal.address}" for line in lines)
        assert "545 Z TO TWO MUONS 2011" in use("bash", command=search)
        assert "big.root 3000000000\n2 files, 3 GB" in use("bash", command=files)
        assert "raise --max-gb" in use("bash", command=f"{get} --match '*'")
        portal.checksum += 1
        assert "wrong checksum" in use("bash", command=get)
        assert list((desk.work / "545").iterdir()) == []
        portal.checksum -= 1
        use("bash", command=get)
    assert (desk.work / "545/Zmumu_a.csv").read_text() == '"events"'
