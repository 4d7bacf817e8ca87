"""Whether a region can be doing what was meant. Nothing here counts the events in it."""

import re
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from attobarn.analysis.data import arrays
from attobarn.analysis.data.arrays import Mask
from attobarn.analysis.data.reading.regions import probes
from attobarn.analysis.data.reading.regions.probes import Probe, Rows, Window

# Distances are in powers of ten. A row is near an edge within a factor of 3, and reaches it
# within one of 10. Units differ by 1000, or by 1000 twice.
NEAR, REACH = 0.5, 1.0
UNITS = (-3, 3, -6, 6)
# How far the middle row lies from an edge before another unit is believed. Searches look far
# above the bulk of a spectrum, and a loose cut far below it is common too.
FAR_ABOVE, FAR_BELOW, FAR_LOOSE = 2.4, 1.5, 2.0
FEW_ROWS = 20
_SIGNAL = re.compile(r"(sr|sig|signal|signalregion)(\d*)")


@dataclass
class Clause:
    """A part of a region that must be able to hold. An `opaque` one is a whole function."""

    text: str
    condition: Callable[[Rows], Mask]
    columns: frozenset[str]
    literals: set[float | str]
    opaque: bool = False


@dataclass
class Problem:
    """Cause and cure. One that is `telling` counts even if the clause suits the other files."""

    text: str
    telling: bool = False


def _is_reached(window: Window) -> bool:
    return bool(window.distance(0).min() < REACH)


def _is_sensible(window: Window, power: int) -> bool:
    """Nobody means a region that holds most of the events."""
    return bool(np.mean(window.holds(power)) < 0.75)


def _other_unit(window: Window, *, reached: bool) -> int | None:
    """The power of ten by which the data would have to change for the window to make sense."""
    given = window.distance(0)
    if np.mean(given < NEAR) >= 0.05:
        return None
    loose = np.mean(window.holds(0)) > 0.5
    for power in sorted(UNITS, key=lambda power: np.median(window.distance(power))):
        other = window.distance(power)
        if not (reached or loose):
            if other.min() < REACH:
                return power
            continue
        far = FAR_ABOVE if power > 0 else FAR_LOOSE if loose else FAR_BELOW
        met = other.min() < (NEAR if power > 0 or loose else REACH)
        if np.median(given) > far and met and _is_sensible(window, power):
            return power
    return None


def _unit_cure(power: int) -> str:
    size, data, region = ("large", "MeV", "GeV") if power < 0 else ("small", "GeV", "MeV")
    return (
        f"The values look about {10 ** abs(power):,} times too {size} for it, as if they were in "
        f"{data} and it in {region}. Write the region in the unit of the data"
    )


def _ranges(rows: Rows, names: list[str]) -> str:
    found = {name: probes.measured(rows[name]) for name in names[:3]}
    told = [f"{name} from {v.min():g} to {v.max():g}" for name, v in found.items() if len(v)]
    return f" ({', '.join(told)})" if told else ""


def _plain(label: str) -> str:
    return re.sub(r"[\s_.]|(?<=[^\W_])-(?=[^\W_])", "", label).casefold()


def _slip(one: str, two: str) -> bool:
    """Whether one word is the other with a letter dropped, changed, or swapped with the next."""
    short, long = sorted((one, two), key=len)
    if len(long) < 5 or not (one + two).isalpha():
        return False
    if len(short) < len(long):
        return any(long[:i] + long[i + 1 :] == short for i in range(len(long)))
    wrong = [i for i in range(len(long)) if one[i] != two[i]]
    if len(wrong) == 1:  # `tight` and `light` are two labels, and so are `regiona` and `regionb`.
        return 1 < wrong[0] < len(long) - 1
    return len(wrong) == 2 and wrong[1] == wrong[0] + 1 and sorted(one) == sorted(two)


def _misspelt(written: str, label: str) -> bool:
    words = [re.findall(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])|\d+", text) for text in (written, label)]
    if len(words[0]) == len(words[1]):
        pairs = [(a.lower(), b.lower()) for a, b in zip(*words, strict=True)]
        differing = [(a, b) for a, b in pairs if a != b]
        if len(differing) == 1 and _slip(*differing[0]):
            return True
    meant, there = (_SIGNAL.fullmatch(_plain(text)) for text in (written, label))
    return bool(meant and there and meant[2] in ("", there[2]))


def _label_problem(clause: Clause, rows: Rows, labels: dict[str, set[str]]) -> str | None:
    texts = sorted(text for text in clause.literals if isinstance(text, str) and text not in rows)
    for name in rows:
        known = labels.get(name, set())
        for label in sorted(known.difference(texts)):
            for text in texts:
                if _plain(text) == _plain(label) or (text not in known and _misspelt(text, label)):
                    return (
                        f"names {text!r}, but rows with {name} = {label!r} stay visible. Spell the "
                        "label as the data do, or name both"
                    )
    return None


def _scalable(rows: Rows) -> list[str]:
    floats = [name for name, values in rows.items() if arrays.kind(values) == "float"]
    return [name for name in floats if not probes.is_angle(name)] or floats


def problem(
    clause: Clause, rows: Rows, extremes: Rows, labels: dict[str, set[str]]
) -> Problem | None:
    """What is wrong with the clause, if anything.

    `rows` are drawn fairly from the visible ones, `extremes` are those that lie farthest out, and
    `labels` are the visible values of each column of text.
    """
    if found := _label_problem(clause, rows, labels):
        return Problem(found, telling=True)
    probe, outer = (Probe(clause.condition, each, clause.literals) for each in (rows, extremes))
    if not (moving := probes.with_units(rows)):
        if probe.is_near() or outer.is_near():
            return None
        moving = _scalable(rows)
    windows = probe.windows(moving) if moving else []
    near = list(map(_is_reached, windows))
    if not all(near) and len(outermost := outer.windows(moving)) == len(windows):
        near = [n or _is_reached(w) for n, w in zip(near, outermost, strict=True)]
    for window, reached in zip(windows, near, strict=True):
        if power := _other_unit(window, reached=reached):
            which = "has a window that " if len(windows) > 1 else ""
            text = f"{which}misses the visible values{_ranges(rows, moving)}. {_unit_cure(power)}"
            return Problem(text, telling=_is_sensible(window, power))
    if any(near) or probe.ask(rows).any() or probe.is_near() or outer.is_near():
        return None
    if windows:
        return Problem(
            f"lies over ten times beyond all visible values{_ranges(extremes, moving)}. Check its "
            "numbers, and their unit"
        )
    if clause.opaque and probe.size < FEW_ROWS:
        return None  # So few rows may not lead to all that a function asks for.
    return Problem(
        f"is true for no values like the visible ones{_ranges(extremes, moving)}. Check that its "
        "conditions do not contradict each other, and that a window has a width"
    )


def swamps(condition: Callable[[Rows], Mask], rows: Rows) -> str | None:
    """The cure, if nearly all of these rows lie so deep in the region that a unit must be wrong.

    A threshold that is 1000 times too low leaves only what looks like a spectrum with a hidden
    tail, so these are all of a file's rows. No signal is most of a file and 20 times past its cut.
    """
    if not (moving := probes.with_units(rows)):
        return None
    probe = Probe(condition, rows, set())

    def share(factor: float) -> float:
        factors = np.full(probe.size, factor)
        moved = rows | {name: probes.scaled(rows[name], factors) for name in moving}
        return float(np.mean(probe.ask(moved)))

    if probe.size < FEW_ROWS or share(1) < 0.9 or min(share(20), share(1 / 20)) < 0.5:
        return None
    return next((_unit_cure(power) for power in UNITS if share(10.0**power) < 0.5), None)
