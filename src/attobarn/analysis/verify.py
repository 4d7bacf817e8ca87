"""Running an analysis again from its raw data, and finding every number that differs."""

import shutil
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path

from attobarn.analysis.blinding import older
from attobarn.analysis.blinding.inputs import SECRET
from attobarn.analysis.blinding.views import build_view
from attobarn.analysis.data.samples import View
from attobarn.analysis.execution.file_by_file import STORE, merged_for
from attobarn.analysis.operations.creation import anchored
from attobarn.analysis.state import history, versions
from attobarn.analysis.state.comparison import Comparison, compare, values_of
from attobarn.analysis.state.config import make_config, write_config
from attobarn.analysis.state.folder import CONFIG, RESULTS, Analysis
from attobarn.analysis.state.migration import HISTORY, copy_history
from attobarn.analysis.state.phases import Phase
from attobarn.analysis.state.progress import printable
from attobarn.analysis.state.records import Stored
from attobarn.analysis.steps.compute import run_code
from attobarn.analysis.writing import documents
from attobarn.errors import UsageError
from attobarn.files import tree_hash
from attobarn.sandbox.images import build_image

# What a run makes or writes to, and so may not be borrowed from the analysis.
REMADE = (CONFIG, "views", STORE, "logs", HISTORY, "results")
TOLERANCE = 1e-6


class Verification(Stored):
    """`comparisons` sets a rerun beside each phase as reviewed, and beside `results/`.

    `changes` names the data files, code and figures that are no longer what they were. `limits`
    says what could not be made again from the raw data, because an older attobarn built its views.
    """

    agrees: bool = True
    tolerance: float
    changes: list[str] = []
    failures: list[str] = []
    limits: list[str] = []
    comparisons: dict[str, Comparison] = {}

    def __str__(self) -> str:
        lines = [*self.changes, *self.failures]
        for name, comparison in self.comparisons.items():
            first, *rest = comparison.lines()
            lines += [f"{name}: {first}", *rest]
        verdict = "Verified" if self.agrees else "NOT verified"
        lines += self.limits
        verdict += " but for that" if self.agrees and self.limits else ""
        return printable("\n".join([*lines, f"{verdict}, at a tolerance of {self.tolerance:g}."]))


def _linked_copy(analysis: Analysis, root: Path) -> Analysis:
    """The same analysis in another folder, with its records and none of its runs."""
    phases = {phase.folder for phase in analysis.phases}
    for path in analysis.root.absolute().iterdir():
        if path.name in phases:
            (root / path.name).mkdir()
            for entry in path.iterdir():
                if entry.name not in ("outputs", "computed"):
                    (root / path.name / entry.name).symlink_to(entry)
        elif path.name not in REMADE:
            (root / path.name).symlink_to(path)
    copy_history(analysis, root / HISTORY)
    settings = anchored(analysis.config.model_dump(), analysis.root)
    write_config(root / CONFIG, make_config(settings))
    if (analysis.root / SECRET).is_file():
        (root / SECRET).parent.mkdir()
        shutil.copy(analysis.root / SECRET, root / SECRET)
    return Analysis(root)


def _data_changes(analysis: Analysis, fresh: Analysis, view: View) -> list[str]:
    if not (analysis.root / f"views/{view}.json").is_file():
        return []  # A clone of the analysis' repository has no views.
    before, now = analysis.views(view).checksums, fresh.views(view).checksums
    how = {(True, True): "has changed", (True, False): "is gone", (False, True): "is new"}
    return [
        f"The data file {name} {how[name in before, name in now]}."
        for name in dict.fromkeys([*before, *now])
        if before.get(name) != now.get(name)
    ]


def _rerun(analysis: Analysis, fresh: Analysis, phase: Phase, found: Verification) -> Path | None:
    """The folder of the phase's new outputs, unless its code failed."""
    round_, files = analysis.passed(phase), fresh.folder(phase) / "run"
    reviewed = round_.computed
    if tree_hash(round_.code) != reviewed.code:
        found.changes.append(f"The code in {round_.code} has changed since its review.")
    rerun = run_code(fresh, phase, round_.code, files, merged_for(fresh, phase, round_.code))
    before = values_of(round_.files_of(reviewed), reviewed.outputs)
    comparison = None if rerun.problems else compare(before, values_of(files), found.tolerance)
    outputs = fresh.folder(phase) / "outputs"
    # The full view is as it was. Its work is excused only where `results/` is still held to it.
    may_differ = phase.view != "full" or (comparison and versions.is_finished(analysis))
    differs = comparison is None or comparison.differences
    if differs and may_differ and older.saw_lost_views(round_, fresh):
        found.limits.append(
            f"Phase {phase.id} is not verified. An older attobarn built the views that it saw "
            "before unblinding. They are gone, and on today's, which hide more, its code "
            + (f"gives {len(comparison.differences)} other values." if comparison else "fails.")
        )
        outputs.symlink_to(analysis.folder(phase).absolute() / "outputs")
        return files
    found.failures += [f"Phase {phase.id} failed: {problem}" for problem in rerun.problems]
    if comparison is None:
        return None
    documents.copy_outputs(rerun.outputs, files, outputs)
    found.comparisons[f"Phase {phase.id}"] = comparison
    return files


def _figure_changes(analysis: Analysis, rerun: Path) -> Iterator[str]:
    final, results = analysis.passed(analysis.phases[-1]), (analysis.root / RESULTS).parent
    reviewed = final.files_of(final.computed)
    runs = [documents.figure_hashes(folder) for folder in (reviewed, rerun)]
    facts = history.read(analysis, history.Redrawn)
    runs += [fact.figures for fact in facts if fact.code == final.draft.code]
    for name, digest in documents.figure_hashes(results).items():
        if all(run.get(name) != digest for run in runs):
            yield (
                f"The figure results/figures/{name} is not as the code drew it. Put the reviewed "
                f"figures in that folder's place: {reviewed / 'figures'}"
            )


def verify(analysis: Analysis, tolerance: float, notify: Callable[[str], None]) -> Verification:
    """Rerun each passed phase in a temporary folder. No model is asked, and nothing is changed."""
    config, unfinished = analysis.config, analysis.unfinished
    phases = [
        phase for phase in (unfinished.earlier if unfinished else analysis.phases) if phase.view
    ]
    if not phases:
        raise UsageError("No phase has passed yet, so there is nothing to verify.")
    build_image("tools")
    if not config.image:
        build_image("analysis", config.packages)
    found = Verification(tolerance=tolerance)
    with tempfile.TemporaryDirectory(prefix="attobarn-verify-") as temporary:
        fresh, files = _linked_copy(analysis, Path(temporary)), None
        for phase in phases:
            assert phase.view
            if not (fresh.root / f"views/{phase.view}.json").exists():
                build_view(fresh, phase.view)
                found.changes += _data_changes(analysis, fresh, phase.view)
                if older.lend_view(analysis, fresh, phase.view):
                    found.limits.append(
                        f"The {phase.view} view was taken as an older attobarn stored it. Its "
                        "data files were checked, but today's view of them would hide more."
                    )
            notify(f"Running the code of phase {phase.id}.")
            if (files := _rerun(analysis, fresh, phase, found)) is None:
                break
        if files and versions.is_finished(analysis):
            published = values_of((analysis.root / RESULTS).parent)
            found.comparisons["results/"] = compare(published, values_of(files), tolerance)
            found.changes += _figure_changes(analysis, files)
    found.changes = list(dict.fromkeys(found.changes))
    differs = any(comparison.differences for comparison in found.comparisons.values())
    found.agrees = not (differs or found.changes or found.failures)
    return found
