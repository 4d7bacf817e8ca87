"""What the note and the agents are told about a scaled sample. None of it depends on the factor."""

from collections.abc import Iterable, Iterator, Mapping

import numpy as np

from attobarn.analysis.data.reading import identity
from attobarn.analysis.data.reading.scaling.dependence import is_untested
from attobarn.analysis.data.reading.scaling.edges import BIN, Spectrum
from attobarn.analysis.data.reading.scaling.kinematics import Particle
from attobarn.analysis.data.reading.scaling.plan import Plan
from attobarn.analysis.data.reading.values import Frame

# The mass in GeV, and the relative half-width of a window that holds the peak.
RESONANCES = {
    "K0S": (0.4976, 0.015),
    "phi": (1.0195, 0.015),
    "Lambda": (1.1157, 0.005),
    "D0": (1.8648, 0.015),
    "J/psi": (3.0969, 0.015),
    "psi(2S)": (3.6861, 0.015),
    "B": (5.2795, 0.01),
    "Upsilon": (9.4604, 0.015),
    "Z": (91.19, 0.04),
    "Higgs": (125.2, 0.025),
}
MOST_LISTED = 24


def listed(items: Iterable[str], between: str = ", ") -> str:
    items = list(items)
    more = len(items) - MOST_LISTED
    return between.join(items[:MOST_LISTED]) + (f" and {more} more" if more > 0 else "")


def _names(columns: Iterable[str]) -> str:
    return listed(f"`{name}`" for name in columns)


def _has_peak(spectrum: Spectrum, mass: float, half: float) -> bool:
    """Or, where too few rows show it, a window that was cut around it."""
    start, middle, end = spectrum.below(np.log(mass * np.array([0.9, 1, 1.1])) / BIN)
    if spectrum.total >= 12 and 0 == start < middle < end == spectrum.total:
        return True
    bounds = (np.log(mass) + half * np.array([-3, -1, 1, 3])) / BIN
    left, core, right = np.diff(spectrum.below(bounds))
    side = max(left, right)
    return bool(left and right and core > 1.2 * side + 3 * np.sqrt(core + side))


def _energies(plan: Plan, particles: list[Particle], frame: Frame) -> Iterator[str]:
    """Scaled columns that are a particle's momentum and a little more."""
    for particle in particles:
        if particle.label in plan.laws and (vector := particle.vector(frame)) is not None:
            momentum = np.linalg.norm(vector[:3], axis=0)
            for name in plan.laws:
                if frame[name].shape == frame[particle.label].shape:
                    excess = frame[name].numbers / momentum - 1
                    excess = excess[np.isfinite(excess)]
                    close = len(excess) and np.abs(excess).mean() < 0.01
                    if close or name == particle.columns.get("energy"):
                        yield name


def changes(plan: Plan, lost: float) -> Iterator[str]:
    """`lost` is the largest share of the rows that any factor would withhold."""
    if plan.withheld:
        yield (
            "These columns could tell the secret factor and cannot be scaled, so only the full "
            f"view has them: {_names(plan.withheld)}."
        )
    if plan.bands:
        sharing: dict[str, list[str]] = {}
        for name, bands in plan.bands.items():
            for low, high in bands:
                sharing.setdefault(f"from {low:g} to {high:g}", []).append(name)
        places = (f"{listed(names, ' or ')} {band}" for band, names in sharing.items())
        yield (
            "The scaled place of a sharp cut would tell the secret factor. So the blinded and "
            f"partial views lack up to about {max(lost, 0.01):.0%} of the full view's rows"
            f": those with {listed(places, '; ')}, in the view's own scale."
        )


def limits(plan: Plan, frame: Frame, spectra: Mapping[str, Spectrum]) -> Iterator[str]:
    peaks: dict[str, str] = {}
    for name, spectrum in spectra.items():
        for particle, (mass, half) in RESONANCES.items():
            massive = name.startswith(("`", "the mass"))
            if massive and any(_has_peak(spectrum, mass * unit, half) for unit in (1, 1000)):
                peaks.setdefault(particle, name)
    for particle, name in peaks.items():
        yield (
            f"The values of {name} gather near the known mass of the {particle}. Whoever compares "
            "a peak there with that mass can infer the secret factor, as precisely as the peak is "
            "measured."
        )
    if energies := dict.fromkeys(_energies(plan, plan.particles, frame)):
        yield (
            f"Energies are scaled along with momenta ({_names(energies)}). For a particle of known "
            "mass, the secret factor can be inferred from the difference of their squares."
        )
    if others := [p.label for p in plan.particles if p.label not in {*plan.laws, *plan.withheld}]:
        yield (
            f"These momenta are not scaled: {_names(others)}. Where they balance or resemble the "
            "scaled ones, the secret factor can be inferred from them on average."
        )
    kept = (n for n in frame if not (n in plan.laws or n in plan.withheld or identity.role(n)))
    if untested := [name for name in kept if is_untested(name, frame[name].numbers)]:
        yield (
            f"These columns are not scaled, and have too few values for a full test of whether "
            f"they follow from the scaled ones: {_names(untested)}."
        )
    yield (
        "The secret factor can be inferred from any simulation of a scaled spectrum, since that is "
        "not scaled, or from other knowledge of its true shape"
        + (" or of the true number of rows." if plan.bands else ".")
        + " Cuts and related columns were recognised from the values, so a faint one may remain."
    )
