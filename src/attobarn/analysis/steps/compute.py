"""Running an analysis' code from a clean folder. Nothing else produces results."""

import hashlib
import shutil
import tempfile
from functools import partial
from pathlib import Path

from pydantic import ValidationError

from attobarn.analysis.audits import audit
from attobarn.analysis.audits.base import CodeRun
from attobarn.analysis.audits.rehearsal import REHEARSED
from attobarn.analysis.blinding import gate
from attobarn.analysis.blinding.mounts import MERGED, phase_sandbox, record_settings
from attobarn.analysis.blinding.views import secret_of
from attobarn.analysis.execution.diagnostics import copy_code
from attobarn.analysis.execution.file_by_file import STORE, Merged, merged_for, show_merged
from attobarn.analysis.execution.whole import run_whole
from attobarn.analysis.state import history
from attobarn.analysis.state.folder import Analysis, Round, load_if_there
from attobarn.analysis.state.frozen import has_diagnostics
from attobarn.analysis.state.phases import Phase
from attobarn.analysis.state.progress import doing, report, report_step
from attobarn.analysis.state.records import Computed
from attobarn.analysis.state.results import Outputs
from attobarn.analysis.writing.account.wording import counted
from attobarn.files import MAX_RECORD_BYTES, explain, save, tree_hash
from attobarn.sandbox import Mount


def run_code(
    analysis: Analysis,
    phase: Phase,
    code: Path,
    target: Path,
    merged: Merged,
    main: Path | None = None,
) -> Computed:
    """Run `code` on the phase's view, and leave in `target` what it wrote."""
    if merged.problems:
        return Computed(key=target.name, code="", outputs=Outputs(), problems=merged.problems)
    more = [Mount(analysis.root / STORE / merged.key, MERGED)] if merged.key else []
    sandbox = partial(phase_sandbox, analysis, phase, with_data=True, more=more)
    doing("running the code")
    outputs, problems, invalid = run_whole(analysis, code, sandbox, target, main)
    computed = Computed(
        key=target.name,
        code=tree_hash(code),
        outputs=outputs,
        merged=merged.key,
        problems=[*problems, *invalid],
    )
    return _storable(computed)


def _storable(computed: Computed) -> Computed:
    """A record that could not be read back would halt every later step, so it becomes a failure."""
    try:
        text = computed.model_dump_json(indent=1)
        if len(text) >= MAX_RECORD_BYTES:
            raise ValueError(f"they take over {MAX_RECORD_BYTES >> 20} MiB")
        Computed.model_validate_json(text)
    except ValueError as error:
        reason = explain(error) if isinstance(error, ValidationError) else str(error)
        problems = [*computed.problems[:10], f"The code's records cannot be kept: {reason[:300]}."]
        plain = [problem.encode(errors="replace").decode()[:5000] for problem in problems]
        return Computed(key=computed.key, code=computed.code, outputs=Outputs(), problems=plain)
    return computed


def computed_for(analysis: Analysis, phase: Phase, code: Path, merged: Merged) -> Computed:
    """The clean run of this code in this phase. Agents cannot write where runs are kept."""
    assert phase.view
    views = [analysis.views(view).model_dump_json() for view in ("blinded", phase.view)]
    inputs = [tree_hash(code), gate.inputs_hash(analysis), analysis.image.name, *views]
    inputs += [merged.key or "", *merged.problems] if merged != Merged() else []
    key = hashlib.sha256("\0".join(inputs).encode()).hexdigest()[:16]
    target = analysis.folder(phase) / "computed" / key
    record = target.with_suffix(".json")
    known = load_if_there(record, Computed)
    if known and not known.problems and target.is_dir():
        return known
    record.unlink(missing_ok=True)
    main = None
    if has_diagnostics(code):  # A new diagnostic costs no new run of the result's code.
        with tempfile.TemporaryDirectory(prefix=".main-", dir=analysis.root) as temporary:
            copy_code(code, "", frozen := Path(temporary, "code"))
            first = computed_for(analysis, phase, frozen, merged)
        if first.problems:
            return first.model_copy(update={"code": tree_hash(code)})
        main = target.with_name(first.key)
    computed = run_code(analysis, phase, code, target, merged, main)
    save(record, computed)
    return computed


def compute(round_: Round) -> None:
    record_settings(round_.analysis)
    given = round_.analysis, round_.phase, round_.code
    computed = computed_for(*given, merged_for(*given))
    computed.audit = audit(CodeRun(round_, round_.code, computed), handed_in=True)
    computed = _storable(computed)
    save(round_.folder / "computed.json", computed)
    show_merged(round_, computed.merged)
    _drop_trials(round_.analysis.folder(round_.phase))
    made = computed.outputs
    summary = (
        counted(result=len(made.results), table=len(made.tables), figure=len(made.figures))
        or "nothing recorded"
    )
    report_step(round_, "compute", "the code failed" if computed.problems else summary)


def _drop_trials(folder: Path) -> None:
    """Remove the runs of code that was tried and never handed in."""
    records = [*folder.glob("rounds/*/computed.json"), folder / "sealed.json"]
    keys = {kept.key for path in records if (kept := load_if_there(path, Computed))}
    for path in (*(folder / "computed").iterdir(), *folder.glob(f"{REHEARSED}/*")):
        if path.stem not in keys:
            if path.is_dir():
                shutil.rmtree(path, ignore_errors=True)
            else:
                path.unlink()


def seal(analysis: Analysis, phase: Phase) -> None:
    """Run the code as it stands on data that it has not met, before any agent sees that data."""
    assert phase.previous
    assert phase.view
    unblinding = phase.view == "full"
    approval = gate.require(analysis, phase.previous) if unblinding else None
    record_settings(analysis)
    code = analysis.passed(phase.previous).code
    computed = computed_for(analysis, phase, code, merged_for(analysis, phase, code))
    if history.seen(analysis, phase.view) is None:
        shutil.copytree(code, analysis.root / "seen" / phase.view / "code", dirs_exist_ok=True)
        secret = secret_of(analysis) if unblinding else None
        seen = history.DataSeen(
            view=phase.view, computed=computed, approval=approval, secret=secret
        )
        history.append(analysis, seen)
    save(analysis.folder(phase) / "sealed.json", computed)
    outcome = "failed" if computed.problems else "is sealed"
    report(analysis, f"phase {phase.id}, seal", f"the first run on the {phase.view} view {outcome}")
