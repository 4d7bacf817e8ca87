"""What the host tells the worker that looks for copies of observed events."""

from attobarn.analysis.data.samples import Sample
from attobarn.files import Strict


class Holder(Strict):
    """A sample with its files' paths in the container, by their names in a view."""

    sample: Sample
    sources: dict[str, str]


class Search(Strict):
    """`software` has each folder's path in the container, by its own. `work` is for unpacking."""

    samples: dict[str, Holder]
    software: dict[str, str] = {}
    work: str
    processes: int = 1
