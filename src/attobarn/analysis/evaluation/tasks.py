"""The questions that a model is scored on. A new one is a class here, and an entry in TASKS."""

import json
import random
import tempfile
from pathlib import Path
from typing import Any, Protocol

from attobarn.analysis.evaluation import spectrum
from attobarn.analysis.evaluation.scores import AGREES, CLAIM, Answer, Truth
from attobarn.analysis.operations.examples import PREPARE_SECONDS, load_example, stage_example
from attobarn.analysis.state.covariance import chi2, chi2_tail
from attobarn.analysis.state.results import Result, as_list
from attobarn.errors import AttobarnError
from attobarn.files import read_text
from attobarn.resources import shipped
from attobarn.sandbox import ROOT, Mount, Sandbox
from attobarn.sandbox.cache import make_once
from attobarn.sandbox.images import build_image

ASSETS = Path(__file__).with_name("assets")
EXAMPLE = "zprime"


class Unscorable(AttobarnError):
    """A finished analysis did not report what the question asks, in the form that it asks."""


class Task(Protocol):
    @property
    def question(self) -> str: ...

    def truth(self, seed: int) -> Truth: ...

    def stage(self, seed: int, truth: Truth, data: Path, common: Path) -> dict[str, Any]:
        """Generate the files, in `data` or in the folder of all trials; return the settings."""

    def score(self, results: dict[str, Result], truth: Truth) -> Answer: ...


def _generate(task: str, seed: int, truth: Truth, data: Path, common: Path) -> None:
    """The truth travels on standard input, so that it is in no file and no command line."""
    if data.is_dir():
        return
    data.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".new-", dir=data.parent) as temporary:
        work = Path(temporary, "data")
        work.mkdir()
        mounts = [
            Mount(work, f"{ROOT}/work", writable=True),
            Mount(ASSETS, f"{ROOT}/assets"),
            Mount(shipped("examples") / EXAMPLE, f"{ROOT}/example"),
            Mount(common, f"{ROOT}/common"),
        ]
        sandbox = Sandbox(build_image("pythia"), mounts, {"PYTHONPATH": f"{ROOT}/example"})
        outcome, said = sandbox.capture(
            f"python {ROOT}/assets/simulate.py {task} {ROOT}/common",
            stdin=json.dumps({"seed": seed, **truth.model_dump()}).encode(),
            timeout=PREPARE_SECONDS,
        )
        if outcome.status:
            cause = said.decode(errors="replace")[-2000:].strip() or f"status {outcome.status}"
            raise AttobarnError(f"The data could not be simulated: {cause}")
        work.rename(data)


def _single(results: dict[str, Result], name: str, unit: str = "") -> tuple[float, Result]:
    result = results.get(name)
    if result is None or isinstance(result.value, list):
        raise Unscorable(f"The result {name} is not one number.")
    if unit and result.unit.strip() not in ("", unit):
        raise Unscorable(f"The result {name} is in {result.unit}, and not in {unit}.")
    return result.value, result


def _estimate(value: float, result: Result, truth: float | None) -> dict[str, Any]:
    """The pull takes the side of the uncertainty that faces the truth."""
    assert not isinstance(result.uncertainty, list)
    side = truth is not None and (
        (result.down if value > truth else result.up) or result.uncertainty
    )
    pull = (value - truth) / side if truth is not None and side else None
    return {"value": value, "uncertainty": result.uncertainty, "pull": pull}


class Search:
    """The example zprime on fresh pseudo-data. Even seeds hold a signal, and odd ones none."""

    MASSES = (1000, 1200, 1400, 1600, 1800, 2000)
    LAST_ITEM = "to muons at that mass, in fb\n"
    FITTED = "- `mu`: the fitted cross-section times branching fraction at that mass, in fb, "

    @property
    def question(self) -> str:
        asked = read_text(shipped("examples") / EXAMPLE / "prompt.md")
        assert self.LAST_ITEM in asked
        return asked.replace(self.LAST_ITEM, f"{self.LAST_ITEM}{self.FITTED}with its uncertainty\n")

    def truth(self, seed: int) -> Truth:
        if seed % 2:
            return Truth(cross_section=0)
        draw = random.Random(f"search {seed}").random
        mass = self.MASSES[int(draw() * len(self.MASSES))]
        # The rate falls with the background, so that a sound search can see it at any mass.
        rate = (0.8 + 0.8 * draw()) * (1400 / mass) ** 2
        return Truth(mass=mass, cross_section=round(rate, 3))

    def stage(self, seed: int, truth: Truth, data: Path, common: Path) -> dict[str, Any]:
        def simulate(folder: Path) -> None:
            stage_example(EXAMPLE, folder, data_dir=None, sandbox=Sandbox(build_image("pythia")))
            (folder / "dimuon.parquet").unlink()

        simulation = common / "simulation"
        make_once(simulation, simulate)
        _generate("search", seed, truth, data, simulation)
        settings = load_example(EXAMPLE).analysis
        del settings["secret"]
        for sample in settings["samples"].values():
            folder = data if sample["kind"] == "data" else simulation
            sample["files"] = [str(folder / Path(file).name) for file in sample["files"]]
        return settings | {"results": [*settings["results"], "mu"]}

    def score(self, results: dict[str, Result], truth: Truth) -> Answer:
        significance, _ = _single(results, "global_significance")
        mass, _ = _single(results, "best_mass", "GeV")
        limit, _ = _single(results, "limit", "fb")
        there = truth.mass is not None and abs(mass - truth.mass) < 1
        if significance < CLAIM:
            outcome = "missed" if truth.cross_section else "nothing"
        else:
            outcome = "found" if there else "wrong mass" if truth.mass else "false discovery"
        # Away from a true signal, the largest of several excesses is biased upwards: no pull.
        true = truth.cross_section if there else None
        fitted = _estimate(*_single(results, "mu", "fb"), true) if "mu" in results else {}
        return Answer(mass=mass, significance=significance, limit=limit, outcome=outcome, **fitted)


class Mass:
    """A Z boson whose mass is moved, so that recalling the known value does not help."""

    KNOWN, SHIFT = 91.1876, 1.5  # GeV

    @property
    def question(self) -> str:
        return read_text(ASSETS / "mass.md")

    def truth(self, seed: int) -> Truth:
        draw = random.Random(f"mass {seed}").random
        return Truth(mass=round(self.KNOWN + self.SHIFT * (2 * draw() - 1), 3))

    def stage(self, seed: int, truth: Truth, data: Path, common: Path) -> dict[str, Any]:
        _generate("mass", seed, truth, data, ASSETS)
        sample = {
            "kind": "data",
            "description": "Simulated pseudo-data, muon pairs at 7 TeV, one event a row.",
            "files": [str(data / "dimuon.csv")],
            "event_id": ["Run", "Event"],
            "blind": {"scale": ["pt1", "pt2"], "within": 0.02},
        }
        return {
            "type": "measurement",
            "simulated": True,
            "credit": load_example(EXAMPLE).analysis["credit"],
            "results": ["z_mass"],
            "samples": {"dimuon": sample},
        }

    def score(self, results: dict[str, Result], truth: Truth) -> Answer:
        fitted = _estimate(*_single(results, "z_mass", "GeV"), truth.mass)
        return Answer(outcome="measured", **fitted)


class Spectrum:
    """A spectrum that differs from the simulation's, which an unfolding must not fall back on."""

    @property
    def question(self) -> str:
        edges = ", ".join(map(str, spectrum.EDGES))
        return read_text(ASSETS / "spectrum.md").replace("EDGES", edges)

    def truth(self, seed: int) -> Truth:
        return Truth(shape=spectrum.reshaping(seed))

    def stage(self, seed: int, truth: Truth, data: Path, common: Path) -> dict[str, Any]:
        spectrum.write_samples(seed, truth.shape, data)
        observed = {
            "kind": "data",
            "description": "Simulated pseudo-data, one reconstructed event a row.",
            "files": [str(data / "observed.csv")],
            "event_id": ["run", "event"],
            "blind": "pt >= 72",
        }
        simulation = {
            "kind": "mc",
            "description": "Every generated event, whether it was reconstructed or not.",
            "files": [str(data / "simulation.csv")],
            "cross_section": f"{spectrum.CROSS_SECTION} pb",
            "weight": "1",
            "sum_of_weights": "whole",
        }
        return {
            "type": "measurement",
            "simulated": True,
            "luminosity": f"{spectrum.LUMINOSITY} pb^-1",
            "results": ["spectrum"],
            "samples": {"observed": observed, "simulation": simulation},
        }

    def score(self, results: dict[str, Result], truth: Truth) -> Answer:
        result = results.get("spectrum")
        if not (result and result.covariance and result.edges == list(spectrum.EDGES)):
            raise Unscorable("The result spectrum lacks a covariance, or the bins that were asked.")
        if result.unit.replace(" ", "") not in ("", "pb/GeV"):
            raise Unscorable(f"The result spectrum is in {result.unit}, and not in pb/GeV.")
        true = spectrum.true_spectrum(truth.shape)
        (own, ndf), (lazy, _) = (
            chi2([a - b for a, b in zip(values, true, strict=True)], result.covariance)
            for values in (as_list(result.value), spectrum.true_spectrum())
        )
        if ndf < len(true):
            raise Unscorable("The covariance of the result spectrum has no inverse.")
        fits, is_loose = (chi2_tail(each, len(true)) >= AGREES for each in (own, lazy))
        outcome = "disagrees" if not fits else "too loose" if is_loose else "agrees"
        return Answer(chi2=own, simulation_chi2=lazy, bins=len(true), outcome=outcome)


TASKS: dict[str, Task] = {"search": Search(), "mass": Mass(), "spectrum": Spectrum()}
