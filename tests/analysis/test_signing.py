"""Signing the lifecycle's note, and what becomes of the signature."""

import json
import shutil

import pypdf
import pytest
from click.testing import CliRunner
from support.analyst import pdf_text
from support.export import export
from support.folders import snapshot

from attobarn.analysis import signing
from attobarn.analysis.blinding import gate
from attobarn.analysis.scheduling.status import status_of
from attobarn.analysis.state import history
from attobarn.analysis.state.folder import NOTE, Analysis
from attobarn.analysis.state.results import Result
from attobarn.analysis.steps.launch import run_step
from attobarn.analysis.verify import Verification
from attobarn.cli import handing_on
from attobarn.cli.analysis import analysis as commands
from attobarn.errors import AttobarnError
from attobarn.files import sha256

pytestmark = pytest.mark.xdist_group("lifecycle")


def do(root, *arguments, **options):
    given = [*map(str, arguments), "-n", root.name, "--base-dir", str(root.parent)]
    return CliRunner().invoke(commands, given, catch_exceptions=False, **options).output


def refused(root, cause, *arguments, **options):
    before = snapshot(root)
    with pytest.raises(AttobarnError, match=cause):
        do(root, "sign", *arguments, **options)
    assert snapshot(root) == before


def state(root):
    status = status_of(Analysis(root))
    marked = {"DRAFT" in page.extract_text() for page in pypdf.PdfReader(root / NOTE).pages}
    return status.version, status.signed_by, marked


def test_a_signature_holds_for_one_version_and_survives_a_rebuild(stage, user, monkeypatch):
    stage("done")
    root = user.root
    user.resume()  # The copy's data lie elsewhere, so its views are built anew.
    assert state(root) == (1, None, {True})
    said = do(root, "sign", "--by", "Zoë *Müller*")
    for words in ("Verified", "The code changed after unblinding", "data/events.csv, SHA-256"):
        assert words in said
    (signed,) = history.read(Analysis(root), history.Signed)
    first, text = root / "results/versions/1/ANALYSIS_NOTE.pdf", pdf_text(root / NOTE)
    assert state(root) == (1, "Zoë *Müller*", {False})
    assert "Zoë *Müller* signed this version" in text and signed.digest[:16] in text
    assert "Language-model agents" in text and "draft" not in text.lower()
    assert signed.pdf == sha256(first) == sha256(root / NOTE)
    refused(root, "has signed version 1", "--by", "Another")

    export(user, root, user.folder / "export")
    plan = json.loads((user.folder / "export/plan.json").read_text())
    assert plan["setting"].items() <= signed.setting.items()
    assert plan["setting"]["signature"] and "code/run.sh" in plan["exported"]
    do(root, "export", "--latex", "--to", user.folder / "latex")
    assert "signed this version" in (user.folder / "latex/note.tex").read_text()
    byline = (user.folder / "latex/byline.tex").read_text()
    assert r"{\notemark}{}" in byline and "\n\n" not in byline

    # A further call, as by `discuss`, would change the count in a new note's appendix.
    journal = Analysis(root).journals()[0]
    shutil.copy(journal, journal.with_name("executor.answer.0.jsonl"))
    shutil.rmtree(root / "results")
    run_step(Analysis(root), "reproduce")
    assert signed.pdf == sha256(first) == sha256(root / NOTE)

    with (root / "analysis.yaml").open("a") as settings:
        settings.write("authors: [{name: A. Author, affiliation: CERN}]\nnote_id: AN-7\n")
    assert status_of(Analysis(root)).signed_by is None
    user.resume()
    assert state(root) == (2, None, {True})
    assert "AN-7, version 2" in pdf_text(root / NOTE) and "A. Author" in pdf_text(root / NOTE)
    assert gate.approval_of(Analysis(root), Analysis(root).phase("4b"))

    monkeypatch.setattr(signing, "verify", lambda *_: Verification(tolerance=0))
    monkeypatch.setattr(handing_on, "has_terminal", lambda: True)
    with (root / "analysis.yaml").open("a") as settings:
        settings.write("title: My title\n")
    refused(root, "Nothing is signed", input="n\n")
    do(root, "sign", "--by", "A. Author", input="y\n")
    assert state(root) == (3, "A. Author", {False})
    assert "My title" in pdf_text(root / "results/versions/3/ANALYSIS_NOTE.pdf")
    assert signed.pdf == sha256(first)
    do(root, "report")
    assert "By Zoë *Müller* on" in (root / "report.html").read_text()

    assert "not the file" not in do(root, "status")
    shutil.copyfile(first, root / NOTE)
    assert "is not the file that was signed" in do(root, "status")

    user.data.write_text(user.data.read_text() + "1,1,125\n")
    assert status_of(Analysis(root)).signed_by is None
    (root / "versions/4/comments").mkdir(parents=True)  # As when a revision has begun.
    said = do(root, "status")
    assert "Version 4, not yet made" in said and "the data file data/events.csv went" in said
    assert json.loads(do(root, "status", "--json")).items() >= {("version", 3), ("next_version", 4)}
    refused(root, "An input is not as it was")


def test_what_cannot_be_signed_is_left_as_it_is(stage, user, monkeypatch):
    stage("done")
    refused(user.root, "names a person", "--by", " ")
    with monkeypatch.context() as patch:
        patch.setenv("ATTOBARN_AGENT", "1")
        refused(user.root, "Only a person")
    for folder in ("rounds/1/code", "src"):
        (user.root / "phase1_strategy" / folder / "run.sh").write_text("exit 3")
    refused(user.root, "NOT verified")
    (user.root / "phase5_documentation/rounds/2/verdict.json").unlink()
    refused(user.root, "Only a finished note")


def test_a_signer_sees_the_total_uncertainty_named_and_apart():
    result = Result(kind="measured", value=9.1, uncertainty=0.5, components={"stat": 0.4})
    assert signing._spelt(result, {}) == "9.1 ± 0.5 in total, or 9.1 ± 0.4 (stat) ± 0.3 (syst)"
