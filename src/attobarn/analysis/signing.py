"""Signing the final note: a person vouches for one version, which is known by its hash."""

import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from attobarn.analysis.blinding import gate, inputs
from attobarn.analysis.note.format import plain, write
from attobarn.analysis.note.rounding import Places, numbers, shared_places, split
from attobarn.analysis.note.typeset import MODELS, digest_of
from attobarn.analysis.operations import sparing, supply, toolkit
from attobarn.analysis.operations.repository import commit
from attobarn.analysis.scheduling.locks import controller_lock, uninterrupted
from attobarn.analysis.state import history, versions
from attobarn.analysis.state.folder import NOTE, Analysis, Round, now
from attobarn.analysis.state.history import Signed
from attobarn.analysis.state.progress import printable, report
from attobarn.analysis.state.results import Result
from attobarn.analysis.steps.launch import run_step
from attobarn.analysis.verify import TOLERANCE, Verification, verify
from attobarn.analysis.writing import citations, documents, signature
from attobarn.analysis.writing.account import change_log, disclosures, provenance, sample_table
from attobarn.errors import AttobarnError, UsageError
from attobarn.files import sha256

HEADLINES = ("measured", "limit", "statistic")
MAX_FILES = 20
MAX_NAME = 200


@dataclass(frozen=True)
class Vouched:
    """What a signer is shown: lists of plain lines, by their headings."""

    note: Path
    lists: dict[str, list[str]]

    def __str__(self) -> str:
        lines = [f"By signing you vouch for {self.note}, and for the following."]
        for heading, items in self.lists.items():
            lines += ["", f"{heading}:", *(f"  - {item}" for item in items or ["None."])]
        return printable("\n".join(lines))


def _spelt(result: Result, places: Places) -> str:
    """With its uncertainty as one and apart, since the note may print either."""
    whole, (number, *others) = plain(result, places), numbers(result, places)
    if others or not number.errors or "stat" not in result.components:
        return whole
    return f"{whole} in total, or {write(split(number), 'plain')}"


def _vouched(final: Round, limits: list[str]) -> Vouched:
    analysis, config = final.analysis, final.analysis.config
    outputs, setting = documents.published(final)
    places = shared_places(outputs)
    values = {name: f"{name} = {_spelt(each, places)}" for name, each in outputs.results.items()}
    files = [f"{name}, SHA-256 {sum_[:16]}" for name, sum_ in provenance.checksums(final).items()]
    if len(files) > MAX_FILES:
        files[MAX_FILES:] = [f"And {len(files) - MAX_FILES} more."]
    authors = ", ".join(author.name for author in config.authors)
    standings = citations.standings(analysis, final.note).items()
    answers = config.results or [
        name for name, result in outputs.results.items() if result.kind in HEADLINES
    ]
    lists = {
        "Byline": [*filter(None, [config.title, setting["label"], authors, config.collaboration])],
        "Results": [values[name] for name in answers if name in values],
        "Notices": [MODELS, *setting["notices"], *limits],
        "Warnings": disclosures.warnings_of(final),
        "Reviewers' suggestions that no version took up": [
            each.text for each in change_log.suggestions(analysis)
        ],
        "Inputs that the code takes as given": [
            f"{values[name]} ({result.source})"
            for name, result in outputs.results.items()
            if result.kind in ("input", "reference")
        ],
        **({"Normalisation": scales} if (scales := sample_table.normalisation(analysis)) else {}),
        "Input files": files,
        "Unverified references": [
            f"{k}: {s.remark}" for k, s in standings if s.state != "resolved"
        ],
    }
    return Vouched(analysis.root / NOTE, lists)


def _refuse_unready(analysis: Analysis) -> None:
    resume = gate.command(analysis, "resume")
    if not versions.is_finished(analysis):
        raise UsageError(f"Only a finished note can be signed. To finish it:  {resume}")
    supply.refuse_edits(analysis)
    if changes := inputs.changes_since(analysis, analysis.phases[-1]):
        raise UsageError(
            f"An input is not as it was when the note was made: {changes[0]}. Undo that, or make "
            f"a new draft:  {resume}"
        )


def _record(analysis: Analysis, person: str, limits: list[str]) -> Signed:
    final, version = analysis.passed(analysis.phases[-1]), versions.number(analysis)
    outputs, setting = documents.published(final)
    markdown, pdf = documents.filled(final, outputs), analysis.root / NOTE
    setting["notices"] += limits
    digest = digest_of(markdown, setting)
    setting["signature"] = {"person": person, "date": now().split()[0], "digest": digest}
    with tempfile.TemporaryDirectory(prefix=".sign-", dir=analysis.root) as temporary:
        made = Path(temporary, pdf.name)
        documents.set_note(analysis, markdown, setting, pdf.parent, made)
        fact = Signed(
            version=version,
            person=person,
            digest=digest,
            pdf=sha256(made),
            inputs=signature.inputs_of(analysis),
            setting=setting,
        )
        with sparing.writing(analysis, pdf.parent), uninterrupted():
            pdf.unlink()  # After a kill from here on, `resume` sets what the history says.
            fact = history.append(analysis, fact)
            for path in made.parent.iterdir():
                path.replace(pdf.with_name(path.name))
    return fact


def sign(
    analysis: Analysis,
    person: str,
    agrees: Callable[[Vouched], bool],
    notify: Callable[[str], None],
) -> Signed:
    """Verify the analysis, and sign its note if the person `agrees`. A refusal changes nothing."""
    gate.refuse_agents()
    person = " ".join(person.split())
    if not (person and person.isprintable() and len(person) <= MAX_NAME):
        raise UsageError(
            f"A signature names a person, in up to {MAX_NAME} letters. Give --by NAME."
        )

    def check() -> Signed | Verification:
        _refuse_unready(analysis)
        if signed := signature.standing(analysis):
            if signed.person == person:
                return signed
            raise UsageError(
                f"{signed.person} has signed version {signed.version}, and it stays as it is. "
                "Name further people under `authors:`, which makes a new draft."
            )
        if not (found := verify(analysis, TOLERANCE, notify)).agrees:
            raise AttobarnError(f"{found}\nNothing is signed.")
        notify(str(found))
        if not agrees(_vouched(analysis.passed(analysis.phases[-1]), found.limits)):
            raise AttobarnError("Nothing is signed.")
        return found

    with controller_lock(analysis, check) as outcome:
        toolkit.upgrade(analysis)
        if isinstance(outcome, Signed):
            signed = outcome
        else:
            if signature.byline_changed(analysis):
                run_step(analysis, "reproduce")
            signed = _record(analysis, person, outcome.limits)
            report(analysis, "sign", f"version {signed.version} is signed by {person}")
        versions.keep(analysis)
        commit(analysis, f"Sign version {signed.version}")
    return signed
