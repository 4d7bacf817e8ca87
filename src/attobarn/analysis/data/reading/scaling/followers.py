"""From an excerpt of a sample: the columns that follow from the declared ones, and their laws."""

from collections.abc import Collection

import numpy as np

from attobarn.analysis.data.arrays import Floats
from attobarn.analysis.data.reading.scaling import kinematics
from attobarn.analysis.data.reading.scaling.kinematics import Particle, Quantity
from attobarn.analysis.data.reading.scaling.laws import Law, Solver
from attobarn.analysis.data.reading.scaling.relations import find_relations, is_function
from attobarn.analysis.data.reading.values import Frame, Values

# A column with no more values than this sorts rows into categories. With two or three it is a flag.
CATEGORIES, FLAG = 12, 3
MOST_LISTS = 30
MOST_LEVELS, LEAST_GROUP = 500, 20


def distinct(numbers: Floats) -> int:
    return len(np.unique(numbers[np.isfinite(numbers)]))


def _varies(numbers: Floats) -> bool:
    count = distinct(numbers)
    return count > CATEGORIES or (count > 2 and count == np.isfinite(numbers).sum())


def _obeys(values: Values, law: Law, source: Quantity, its_law: Law) -> bool:
    """Whether a function of the source is still that function once each has followed its law."""
    if law == Law():
        return False
    left = law.logarithm(values.numbers) - its_law.logarithm(source.values.numbers)
    bends = np.ptp(np.quantile(left[np.isfinite(left)], [0.05, 0.95])) > 0.005
    return not (bends and is_function(values.like(left), source.values))


def _sums_up(column: Values, source: Values) -> bool:
    """Whether its few values are the source's mean, median or spread in the rows that have each."""
    levels = np.unique(column.numbers[np.isfinite(column.numbers)])
    if column.counts is not None or len(levels) > MOST_LEVELS or not (levels % 1).any():
        return False
    owners, known = source.spread(column.numbers), np.isfinite(source.numbers)
    groups = [(level, source.numbers[(owners == level) & known]) for level in levels]
    fits = [
        [
            abs(f(own) - level) < 4 * own.std() / len(own) ** 0.5
            for f in (np.mean, np.median, np.std)
        ]
        for level, own in groups
        if len(own) >= LEAST_GROUP
    ]
    return bool(fits) and bool(np.all(fits, axis=0).any())


def summaries(stored: Frame, frame: Frame, declared: list[str]) -> set[str]:
    """The columns that hold a statistic of a declared one, such as its mean in each run.

    They are read as `stored`, since a value that recurs is a placeholder in the `frame`.
    """
    sources = [frame[name] for name in declared if name in frame]
    others = frame.keys() - {*declared}
    return {name for name in others if any(_sums_up(stored[name], each) for each in sources)}


def find_laws(
    frame: Frame, declared: list[str], particles: list[Particle], labels: Collection[str]
) -> dict[str, Law | None]:
    """None for a column that follows by no law. `labels` identify events, and follow nothing."""
    first = frame[declared[0]]
    # Copies of a row would look like a coincidence.
    rows = np.unique(first.total(np.nan_to_num(first.numbers)), return_index=True)[1]
    if len(rows) > len(first.lengths) / 10:
        frame = {name: values.take(np.sort(rows)) for name, values in frame.items()}
    columns = [
        Quantity(name, frozenset([name]), values)
        for name, values in frame.items()
        if name in declared or (name not in labels and _varies(values.numbers))
    ]
    sizes = {
        column.name: float(np.median(np.abs(numbers[np.isfinite(numbers)])))
        for column in columns
        if np.isfinite(numbers := column.values.numbers).any()
    }
    momenta = {*declared, *(particle.label for particle in particles)}
    lists = [c for c in columns if c.values.counts is not None and not (c.values.numbers < 0).any()]
    derived = list(kinematics.of_particles(frame, particles))
    for each in sorted(lists, key=lambda column: column.name not in momenta)[:MOST_LISTS]:
        derived += kinematics.of_list(each.name, each.inputs, each.values)
    derived = [
        Quantity(each.name, inputs, each.values)
        for each in derived
        if (inputs := frozenset(each.inputs & sizes.keys()))
    ]
    angles = {angle for particle in particles for angle in particle.angles} - set(declared)
    laws = Solver(declared, angles, sizes).solve(find_relations(columns, derived, angles))
    scaled = [
        (each, law)
        for each in (*columns, *derived)
        if all(laws.get(name) and laws[name] != Law() for name in each.inputs)
        and (law := laws[min(each.inputs)])
    ]
    own = {*declared, *labels, *angles}.union(*(particle.inputs for particle in particles))
    for name, values in frame.items():
        law = laws.get(name, Law())
        if name in own or not law or laws.get(name) == Law() or distinct(values.numbers) <= FLAG:
            continue
        curves = [
            (q, of) for q, of in scaled if name not in q.inputs and is_function(values, q.values)
        ]
        if curves and not any(_obeys(values, law, *curve) for curve in curves):
            laws[name] = None
    return {name: law for name, law in laws.items() if law != Law()}
