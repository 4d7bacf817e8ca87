"""What reading/standing_in.py is asked for."""

from attobarn.analysis.data.samples import Sample, View
from attobarn.files import Strict


class StandIns(Strict):
    """Each of `files` is a path in the container, its sample and its name in a view.

    The Nth is written to `work/VIEW/N/NAME`. With `invent`, hidden regions get made-up events.
    Each `draw` gives another tenth.
    """

    samples: dict[str, Sample]
    files: list[tuple[str, str, str]]
    views: list[View]
    invent: bool
    draw: int
