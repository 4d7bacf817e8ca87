"""What the host and the worker in the tools image say to each other."""

from typing import Literal

from attobarn.analysis.data.profile import Profile
from attobarn.analysis.data.samples import Sample, View
from attobarn.analysis.data.weighing.tally import Tally
from attobarn.files import Strict

# The worker's last line of output starts with this, and goes on with an Answer.
ANSWER_MARK = "attobarn-view: "
# In the output folder, the worker keeps its Pass in this file.
PASS_FILE = ".attobarn-pass"
WORK = "work"
ARRAYS = (".npy", ".npz")


class Pass(Strict):
    """How far a pass over the files has come. A count of events would tell how many are hidden."""

    doing: str
    done: int = 0
    total: int | None = None


class ViewReport(Strict):
    """What a view holds. Nothing in it depends on the hidden events.

    `kept` has a digest of the events left in each file, which other files help to decide.
    `notices` are sentences that the note and the briefs must tell about the view, and `scaled` is
    every column that the secret factor changed. `renumbered` are the counters with other numbers.
    `trimmed` says that rows near a cut are withheld, for the secret factor's sake. `books` has
    each original file's bookkeeping, and `columns` those of one file of each layout.
    """

    format: Literal[1] = 1
    warnings: list[str] = []
    notices: list[str] = []
    scaled: list[str] = []
    # Those of them that the rule does not name.
    tied: list[str] = []
    renumbered: list[str] = []
    trimmed: bool = False
    # What, beside their numbers, tells its events apart, and so chooses the tenth.
    known_by: Literal["", "content", "file", "bins"] = ""
    columns: dict[str, list[str]] = {}
    tree: dict[str, str] = {}
    withheld: list[str] = []
    # Whether some histograms of a file are left out.
    partly_withheld: bool = False
    kept: dict[str, str] = {}
    # Views with the same numbering give an event the same numbers.
    numbering: str = ""
    books: dict[str, Tally] = {}
    profile: Profile | None = None


class Job(Strict):
    """One view of one sample. It travels on standard input, as it holds the secret factor.

    The results of a `final` analysis can be had again, even from data that a new one would refuse.
    `new_files` says that its results were made from other files than these.
    With `only`, all files are surveyed, but only those are written, and there is no profile. `made`
    has the views that another job has written, by their paths in the container. `skim` is the
    sample as declared, if a skim is to be written in place of a view.
    """

    name: str
    sample: Sample
    view: View
    sources: dict[str, str]
    output: str
    factor: float = 1.0
    noise_key: int = 0
    number_key: int = 0
    tenth_key: int = 0
    final: bool = False
    new_files: bool = False
    only: list[str] | None = None
    made: dict[str, str] = {}
    skim: Sample | None = None
    processes: int = 1


class Answer(Strict):
    report: ViewReport = ViewReport()
    error: str | None = None


class Source(Strict):
    """A table to resample. A `skim` counts as events only if it has event numbers."""

    name: str
    event_id: list[str] | None = None
    tree: str | None = None
    skim: bool = False
    # Given for an observed file, whose other histograms are then resampled.
    aux_histograms: list[str] | None = None


class Change(Strict):
    """Resample the events unless `replica` is 0, scale their `values`, raise the `histograms`.

    The `doubled` columns are multiplied by two. With `rows`, only so many of the first are kept.
    """

    source: Source
    replica: int = 0
    values: bool = False
    histograms: bool = False
    doubled: list[str] = []
    rows: int | None = None


class Changes(Strict):
    """`files` are by their paths in the container; the Nth is written to `work/N/NAME`."""

    files: dict[str, Change]


class Holder(Strict):
    """A sample with its files' paths in the container, by their names in a view."""

    sample: Sample
    sources: dict[str, str]


class Search(Strict):
    """For copies of observed events. `software` has each folder's path in the container, by its
    own, and `work` is for unpacking. `stated` has where the agents can read of each count.
    With `pictures`, those are let through. The answer's notices say what was not searched."""

    samples: dict[str, Holder]
    software: dict[str, str] = {}
    stated: dict[int, str] = {}
    work: str
    pictures: bool = False
    processes: int = 1
