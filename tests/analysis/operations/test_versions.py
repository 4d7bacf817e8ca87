"""What keeps a version as it was made, and what may be taken as a comment on it."""

import shutil

import pytest

from attobarn.analysis import signing, verify
from attobarn.analysis.operations import sparing
from attobarn.analysis.state import history, versions
from attobarn.analysis.state.folder import NOTE
from attobarn.analysis.state.records import Finding, Review
from attobarn.analysis.writing import documents
from attobarn.errors import UsageError
from attobarn.files import load, save, sha256, write_atomic


@pytest.fixture
def finished(office):
    office.begin("--approve-unblinding")
    versions.adopt(office.analysis)
    return office


def test_annotating_a_versions_pdf_changes_no_original_and_is_not_undone(finished):
    shown = finished.root / "results/versions/1/ANALYSIS_NOTE.pdf"
    shown.write_text("annotated")
    finished.must("resume")
    assert (finished.root / "versions/1/ANALYSIS_NOTE.pdf").read_text() == ""
    assert shown.read_text() == "annotated"


def test_a_note_whose_signing_was_killed_is_kept(finished):
    write_atomic(note := finished.root / NOTE, "signed")
    fact = history.Signed(version=1, person="A", digest="", pdf=sha256(note), inputs={}, setting={})
    history.append(finished.analysis, fact)
    versions.adopt(finished.analysis)
    for folder in ("versions", "results/versions"):
        assert (finished.root / folder / "1/ANALYSIS_NOTE.pdf").read_text() == "signed"


def test_a_signed_note_says_what_was_not_verified(finished, monkeypatch):
    def set_note(_analysis, _markdown, setting, _files, pdf):
        pdf.write_text(" ".join(setting["notices"]))

    final, limit = finished.latest, "Phase 3 is not verified."
    shutil.copytree(final.files_of(final.computed), finished.root / "results", dirs_exist_ok=True)
    found = verify.Verification(tolerance=0, limits=[limit])
    monkeypatch.setattr(signing, "verify", lambda *_: found)
    monkeypatch.setattr(documents, "set_note", set_note)
    assert not finished.analysis.config.results
    assert "Results:\n  - mean = " in str(signing._vouched(final, []))
    signing.sign(finished.analysis, "Ann", lambda vouched: limit in str(vouched), print)
    assert limit in (finished.root / "versions/1/ANALYSIS_NOTE.pdf").read_text()
    assert limit in documents.published(final)[1]["notices"]


def test_a_figure_that_no_run_of_the_code_drew_is_named(finished):
    final, rerun = finished.latest, finished.folder / "rerun"
    write_atomic(final.files_of(final.computed) / "figures/mass.pdf", "reviewed")
    write_atomic(rerun / "figures/mass.pdf", "verified")
    shown = finished.root / "results/figures/mass.pdf"
    for content, code in (("final", final.draft.code), ("outdated", "other code")):
        write_atomic(shown, content)
        history.append(
            final.analysis, history.Redrawn(code=code, figures={shown.name: sha256(shown)})
        )
    named = []
    for content in ("reviewed", "verified", "final", "outdated", "edited"):
        write_atomic(shown, content)
        named += [content for _ in verify._figure_changes(final.analysis, rerun)]
    assert named == ["outdated", "edited"]


def test_results_that_were_edited_by_hand_are_not_published(finished):
    final, results = finished.latest, finished.root / "results"
    outputs = final.computed.outputs
    write_atomic(final.files_of(final.computed) / "figures/mass.png", "drawn")
    text, numbers = results / "ANALYSIS_NOTE.md", results / "results.json"
    documents.copy_outputs(outputs, final.files_of(final.computed), results)
    write_atomic(text, documents.filled(final, outputs))
    versions.keep(finished.analysis)
    documents.published(final)
    other = numbers.read_text().replace(repr(outputs.results["mean"].value), "58.88")
    for path, edit, named in (
        (numbers, other, "a result"),
        (results / "figures/mass.png", "prettier", "figures/mass.png"),
        (text, "The mean is 58.88 GeV.", text.name),
    ):
        original = path.read_text()
        path.write_text(edit)
        with pytest.raises(UsageError, match=f"{named}.* is not as the code made it"):
            documents.published(final)
        path.write_text(original)
    numbers.write_text(other)  # As a rerun of code with an unseeded generator would.
    history.append(final.analysis, documents.digests(final, results))
    assert documents.published(final)[0].results["mean"].value == 58.88


def test_open_suggestions_are_taken_as_comments_once(finished):
    assert "No suggestion is open" in finished.do("revise", "--suggestions")
    path = finished.latest.folder / "critical.json"
    review = load(path, Review)
    words = {"problem": "It is terse.", "evidence": "See it.", "remedy": "Say more."}
    review.findings.append(Finding(id="critical-9.1", grade="C", target="note", **words))
    save(path, review)
    final, results = finished.latest, finished.root / "results"
    documents.copy_outputs(final.computed.outputs, final.files_of(final.computed), results)
    assert "took up:\n  - It is terse. Say more." in str(signing._vouched(final, []))
    for _ in range(2):
        finished.must("revise", "--suggestions")
    (comment,) = versions.pending(finished.analysis).values()
    assert comment.text.startswith("It is terse. Say more.")
    assert finished.analysis.unfinished.id == "5"


def test_whatever_is_no_longer_as_it_was_written_is_kept(finished):
    outputs = finished.analysis.folder(finished.analysis.phase("4b")) / "outputs"
    results, own = finished.root / "results", finished.root / "own"
    ours = [finished.root / NOTE, results / "RESPONSES.md", outputs / "figures/mass.png"]
    for path, folder in zip(ours, (results, results, outputs), strict=True):
        with sparing.writing(finished.analysis, folder):
            write_atomic(path, "ours")
    finished.must("resume")
    before = set(own.glob("*"))
    assert "ours" not in {path.read_text("latin-1") for path in before}
    edited = [*ours, results / "versions/1/ANALYSIS_NOTE.pdf"]
    for path in edited:
        path.write_text(f"my {path}")
    finished.must("resume")
    kept = {path.read_text() for path in set(own.glob("*")) - before}
    assert kept == {f"my {path}" for path in edited}


def test_checks_of_other_data_are_not_called_passed(finished):
    assert "not repeated" not in finished.appendices + finished.first_page
    finished.replace("data/b.csv", "run,event,m\n1,2,102\n")
    finished.must("resume")
    assert "checks were not repeated on the present inputs" in finished.first_page
    assert "checks hold" not in finished.appendices


def test_status_after_supplying_and_an_export_under_a_file(finished):
    refusal = finished.do("export", "--latex", "--to", finished.folder / "lumi.json/export")
    assert "lumi.json is not a folder that you can write to" in refusal
    write_atomic(text := finished.folder / "ANALYSIS_NOTE.md", "My own words.")
    finished.must("supply", "--phase", "5", text)
    status = finished.status
    assert (status.state, status.version, status.next_version) == ("waiting", 1, 2)
    assert status.message.startswith("The files for phase 5 wait to be checked.")
