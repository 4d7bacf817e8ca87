"""How often the checks on spectra warn of honest unfoldings of simulated data, and how often they
find a covariance whose correlations were dropped.

python scripts/benchmark_spectra.py [TRIALS]
"""

import sys
import tempfile
from collections import Counter
from collections.abc import Iterator
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from support import spectra

from attobarn.analysis.audits.dependence import Followed
from attobarn.analysis.audits.dependence.spread import Rule
from attobarn.analysis.audits.spectra import matrices, resampling, unfolding


def alarms(setup: Any, method: Any, seed: list[int], *, full: bool) -> Iterator[tuple[str, str]]:
    """For the honest result, and for the same with a diagonal covariance: what each check says."""
    rng = np.random.default_rng(seed)
    data = setup.draw(rng)
    with tempfile.TemporaryDirectory() as folder:
        barn = spectra.barn_in(Path(folder))
        again = spectra.measure(barn, setup, data, method(setup, data))
        outputs = spectra.outputs_of(barn)
    honest = outputs.results["xs"]
    flat = spectra.diagonal(honest.stat_covariance).tolist()
    count = resampling.copies_for(honest) if full else 0
    values = (again(setup.redraw(data, rng)).tolist() for _ in range(count))
    copies = [honest.model_copy(update={"value": value}) for value in values]
    followed = Followed(honest)
    for copy in copies:
        followed.add(copy)
    if full and Rule().flags(*followed.evidence):
        yield "honest", f"moves by {followed.spread:.2g}"
    yield from (("honest", remark.text) for remark in matrices.judged("xs", honest))
    diagonal = honest.model_copy(update={"stat_covariance": flat})
    for key, remarks in (
        ("honest", unfolding.judged("xs", outputs.unfoldings["xs"], honest)),
        ("honest", resampling.correlations("xs", honest, copies)),
        ("diagonal", unfolding.judged("xs", outputs.unfoldings["xs"], diagonal)),
        ("resampled", resampling.correlations("xs", diagonal, copies)),
    ):
        yield from ((key, remark.text) for remark in remarks if remark.weight != "statement")


def main(trials: int) -> None:
    print("spectrum, share, method: false alarms; diagonal found by propagation, by resampling")
    cases = product((spectra.falling, spectra.peaked), (1, 0.1), spectra.METHODS)
    for number, (shape, fraction, method) in enumerate(cases):
        counts, said = Counter[str](), ""
        for seed in range(trials):
            found = dict(alarms(shape(fraction), method, [number, seed], full=fraction == 1))
            counts.update(found.keys())
            said = found.get("honest", said)
        shown = ", ".join(str(counts[key]) for key in ("honest", "diagonal", "resampled"))
        print(f"{shape.__name__}, {fraction}, {method.__name__}: {shown} of {trials}  {said}")


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 50)
