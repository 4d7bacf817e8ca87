"""The places where a person must approve: before unblinding, and wherever else they ask to."""

import hashlib
import json
import os
import shlex
from pathlib import Path

from attobarn.analysis.blinding.checksums import checksums_of, software_hashes
from attobarn.analysis.data.imports import with_inputs
from attobarn.analysis.data.samples import Sample
from attobarn.analysis.state import history
from attobarn.analysis.state.folder import Analysis
from attobarn.analysis.state.frozen import result_hash
from attobarn.analysis.state.history import Approved, Voided
from attobarn.analysis.state.phases import Phase
from attobarn.errors import AttobarnError, UsageError
from attobarn.files import sha256
from attobarn.sandbox.cache import built_root
from attobarn.sandbox.images import image_digest

CHECKLIST = (
    "the background is validated, and the systematic uncertainties are complete",
    "the fit is stable, and the expected result is sensible",
    "injection or closure tests passed, and could have failed",
    "the 10% subsample shows nothing pathological",
    "no finding is open, and your own doubts are answered",
)


def follows(analysis: Analysis, phase: Phase) -> bool:
    return phase.gate == "unblinding" or is_asked_for(analysis, phase)


def is_asked_for(analysis: Analysis, phase: Phase) -> bool:
    return phase.id in analysis.config.gates or (
        phase.gate == "codesign" and analysis.config.codesign
    )


def refuse_agents() -> None:
    """attobarn's own agents have this variable in their shells."""
    if os.environ.get("ATTOBARN_AGENT"):
        raise UsageError("Only a person can approve, and this is an agent's shell. Ask the user.")


def feedback_path(analysis: Analysis, phase: Phase) -> Path:
    return analysis.folder(phase) / "codesign" / "HUMAN_FEEDBACK.md"


def approval_of(analysis: Analysis, phase: Phase) -> Approved | None:
    """The latest approval of the gate after `phase`, unless it has become void."""
    given = [fact for fact in history.read(analysis, Approved) if fact.phase == phase.id]
    if not given:
        return None
    ended = {fact.approval for fact in history.read(analysis, Voided)}
    return None if given[-1].number in ended else given[-1]


def void(analysis: Analysis, phase: Phase, set_aside: str = "") -> None:
    if approval := approval_of(analysis, phase):
        history.append(analysis, Voided(approval=approval.number, set_aside=set_aside))


def is_closed(analysis: Analysis, phase: Phase) -> bool:
    """Whether a gate follows this phase and nobody has opened it."""
    config = analysis.config
    in_advance = (
        phase.gate == "unblinding" and config.approve_unblinding and phase.id not in config.gates
    )
    return follows(analysis, phase) and not (in_advance or approval_of(analysis, phase))


def first_closed(analysis: Analysis) -> Phase | None:
    return next((phase for phase in analysis.phases if is_closed(analysis, phase)), None)


def waiting_at(analysis: Analysis) -> Phase | None:
    phase = first_closed(analysis)
    published = phase and (analysis.folder(phase) / "passed.json").exists()
    return phase if phase and published and analysis.has_passed(phase) else None


def _digest(content: object) -> str:
    return hashlib.sha256(json.dumps(content, sort_keys=True).encode()).hexdigest()


def _scripts(analysis: Analysis, sample: Sample) -> list[Path]:
    """A sample's region scripts, and the modules and other files beside them that they use."""
    paths = (analysis.path(script).resolve() for script in sample.scripts)
    return [file for path in paths if path.is_file() for file in with_inputs(path)]


def script_hashes(analysis: Analysis) -> dict[str, str]:
    """One hash for each sample that has a script: that file's own, if there is only one."""
    # A luminosity mask is among a sample's scripts, but hides nothing.
    declared = analysis.config.samples.items()
    samples = ((name, each.model_copy(update={"lumi_mask": None})) for name, each in declared)
    hashes = {name: [sha256(path) for path in _scripts(analysis, s)] for name, s in samples}
    return {n: each[0] if len(each) == 1 else _digest(each) for n, each in hashes.items() if each}


def image_hash(analysis: Analysis, *, keep: bool = False) -> str:
    image = analysis.image
    if analysis.config.image and image.is_file() and not built_root(image):
        return checksums_of(analysis, [image], keep=keep)[image]
    return image_digest(image)


def inputs_hash(analysis: Analysis) -> str:
    """One hash of how the samples are declared, with their file lists and regions' scripts."""
    samples = analysis.config.samples
    scripts = [path for s in samples.values() for path in _scripts(analysis, s)]
    scripts += [path for s in samples.values() for path in s.lists(analysis.root)]
    declared = {name: sample.model_dump(exclude_defaults=True) for name, sample in samples.items()}
    return _digest([declared, [sha256(path) for path in scripts if path.is_file()]])


def _hashes(analysis: Analysis, phase: Phase) -> dict[str, str]:
    files = {name: s.resolve(analysis.root) for name, s in analysis.config.samples.items()}
    known = checksums_of(analysis, (path for each in files.values() for path in each.values()))
    return {
        "code": result_hash(analysis.passed(phase).code),
        "inputs": _digest([analysis.question, inputs_hash(analysis)]),
        "image": image_hash(analysis),
        "software": _digest(software_hashes(analysis)),
        "data": _digest({n: {f: known[p] for f, p in fs.items()} for n, fs in files.items()}),
    }


def drawn_up(analysis: Analysis, phase: Phase, person: str) -> Approved:
    """An approval of things as they stand, which is not yet recorded."""
    return Approved(phase=phase.id, person=person, hashes=_hashes(analysis, phase))


def approve(analysis: Analysis, phase: Phase, person: str, *, in_advance: bool = False) -> Approved:
    approval = drawn_up(analysis, phase, person)
    return history.append(analysis, approval.model_copy(update={"in_advance": in_advance}))


def require(analysis: Analysis, phase: Phase, *, verify: bool = True) -> Approved:
    """The approval of the gate after `phase`. It is void if what it names changed before use."""
    analysis.passed(phase)
    approval = approval_of(analysis, phase)
    if approval is None:
        if is_closed(analysis, phase):
            raise AttobarnError(instructions(analysis, phase))
        return approve(analysis, phase, str(analysis.config.approve_unblinding), in_advance=True)
    used = (analysis.folder(phase.later[0]) / "sealed.json").exists()
    if verify and not used:
        current = _hashes(analysis, phase)
        if changed := [name for name, then in approval.hashes.items() if current[name] != then]:
            void(analysis, phase)
            raise AttobarnError(
                f"The approval by {approval.person} is void: the {' and '.join(changed)} changed "
                f"since.\n{instructions(analysis, phase)}"
            )
    return approval


def command(analysis: Analysis, verb: str) -> str:
    """A command line that acts on this analysis, from any folder."""
    root = Path(os.path.abspath(analysis.root))  # noqa: PTH100 (a link keeps its own name)
    where = shlex.join(["--name", root.name, "--base-dir", str(root.parent)])
    return f"attobarn analysis {verb} {where}"


def reading(analysis: Analysis, phase: Phase) -> str:
    """What to read before approving, and what to ask oneself."""
    folder = analysis.folder(phase).absolute()
    names = [f"outputs/{phase.note}.pdf"] if phase.has_note else []
    names += [f"outputs/{phase.artifact}", "review/ADJUDICATION.md"]
    lines = [f"Phase {phase.id} has passed review, and the analysis waits for a person. Read:"]
    lines += [f"  {folder / name}" for name in names]
    if phase.gate == "unblinding":
        again = "The full data have been seen, but not by this code."
        seen = history.seen(analysis, "full")
        lines += [f"{again if seen else 'Unblinding cannot be undone.'} Approve only if:"]
        lines += [f"  - {item}" for item in CHECKLIST]
    return "\n".join(lines)


def instructions(analysis: Analysis, phase: Phase) -> str:
    return "\n".join(
        [
            reading(analysis, phase),
            f"To approve, before you resume:  {command(analysis, 'approve')}",
            "The note names your login, unless you add --by and your name.",
            f"To ask for changes:  {command(analysis, 'resume')} --guidance 'TEXT'",
            f"To question the author:  {command(analysis, 'discuss')}",
            f"Or write any of these in {feedback_path(analysis, phase).absolute()}, and resume.",
        ]
    )
