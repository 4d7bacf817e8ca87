"""What is kept of each file's bookkeeping."""

from attobarn.files import Strict

type Sums = tuple[float | None, float | None]


class Piece(Strict):
    """`books` is a digest of the sums and the luminosity blocks that a file keeps. `first` are its
    lowest event numbers. `within` is how far apart its parent's may lie, unless its blocks tell."""

    books: str
    first: list[int]
    last: int
    within: int | None


class Tally(Strict):
    """One original file. `rows` and `weighted` are its rows that pass `preselect:`, and the sum of
    their `weight`. A variation has its own sum of weights, if any, and its `weighted`.
    Files of one `origin` keep the sum of the same generated events. One with no origin that lacks
    some of its generated events may be a `piece`.

    Of observed data only `certified` is told: whether the mask passes anything.
    """

    sum_of_weights: float | None = None
    source: str = ""
    origin: str = ""
    piece: Piece | None = None
    weight: str | None = None
    rows: int | None = None
    weighted: float | None = None
    variations: dict[str, Sums] = {}
    certified: bool = False
