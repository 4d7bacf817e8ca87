"""`papers:` and the byline's settings."""

import io

import pypdf
import pytest
from PIL import Image

from attobarn.analysis.state.config import make_config
from attobarn.analysis.state.records import NoteDraft
from attobarn.analysis.writing import citations, papers
from attobarn.analysis.writing.signature import byline_of
from attobarn.errors import UsageError
from attobarn.files import sha256


def config(**settings):
    return make_config({"name": "a", "type": "search", **settings})


def paper(path, *texts, password=None, size=40):
    writer = pypdf.PdfWriter()
    for text in texts:
        page, stream = writer.add_blank_page(595, 842), pypdf.generic.DecodedStreamObject()
        stream.set_data(f"BT /F {size} Tf 50 700 Td ({text}) Tj ET".encode())
        page.replace_contents(stream)
    if password:
        writer.encrypt(password, algorithm="RC4-128")
    path.parent.mkdir(exist_ok=True)
    writer.write(path)


def test_papers_are_given_as_text_and_pictures_and_stay_on_record(office):
    paper(office.folder / "lit/Earlier result (2).PDF", "The mass is known", "")
    paper(office.folder / "Earlier-result-2.pdf", "Another")
    office.replace("lit/mine.yaml", "papers: [Earlier result (2).PDF, ../Earlier-result-2.pdf]")
    office.begin("--config", office.folder / "lit/mine.yaml", "--until", "4a")
    first, second = papers.give(office.analysis)
    assert [m.target for m in (first, second)] == [
        "/job/papers/Earlier_result_2",
        "/job/papers/Earlier_result_2_2",
    ]
    assert not first.writable
    text = (first.source / "text.txt").read_text()
    assert "=== page 1 ===\nThe mass is known" in text and "page 2 ===\n[No text." in text
    picture = Image.open(io.BytesIO((first.source / "page-1.png").read_bytes())).convert("L")
    assert picture.height == papers.LONG_SIDE and picture.getextrema() == (0, 255)
    assert "Earlier_result_2_2" in papers.told(office.analysis)

    office.edit(lambda settings: settings.pop("papers"))
    assert (papers.give(office.analysis), papers.told(office.analysis)) == ([], "")
    assert "| Earlier result (2).PDF | 2 |" in office.appendices
    note = NoteDraft(template="[@Earlier_result_2]", bibtex="@misc{Earlier_result_2, title={A}}")
    assert "given to the agents" in citations.standings(office.analysis, note).popitem()[1].remark


def test_what_cannot_be_read_is_named(tmp_path, monkeypatch):
    paper(tmp_path / "locked.pdf", "a", password="x")
    paper(tmp_path / "long.pdf", "a", "b")
    (tmp_path / "page.pdf").write_text("<html>Please log in</html>")
    (tmp_path / "empty.pdf").touch()
    (tmp_path / "cut.pdf").write_bytes((tmp_path / "long.pdf").read_bytes()[:60])
    monkeypatch.setattr(papers, "MAX_PAGES", 1)
    causes = {"locked": "is encrypted", "long": "has 2 pages", "absent": "is not a file"}
    for name, cause in (causes | dict.fromkeys(["page", "empty", "cut"], "is not a PDF")).items():
        with pytest.raises(UsageError, match=f"{name}.pdf {cause}"):
            papers.check(config(papers=[f"{name}.pdf"]), tmp_path)


def test_a_note_on_the_same_data_is_refused(tmp_path):
    (tmp_path / "a.csv").write_text("m\n125\n")
    paper(tmp_path / "note.pdf", "Results", sha256(tmp_path / "a.csv")[:32], size=9)
    paper(tmp_path / "other.pdf", "0123456789abcdef" * 2, size=9)
    data = {"kind": "data", "files": ["a.csv"], "blind": "m > 120"}
    with pytest.raises(UsageError, match=r"note\.pdf is a note on the very files of sample d,"):
        papers.check(config(papers=["note.pdf"], samples={"d": data}), tmp_path)
    papers.check(config(papers=["other.pdf"], samples={"d": data}), tmp_path)
    papers.check(config(papers=["note.pdf"], samples={"d": data | {"blind": "none"}}), tmp_path)


def test_affiliations_are_numbered_as_they_first_appear():
    authors = [
        "A",
        {"name": " B\n b", "affiliation": "Y"},
        {"name": "C", "affiliation": ["X", "Y"]},
    ]
    assert byline_of(config(authors=authors, collaboration="CMS")) == {
        "collaboration": "CMS Collaboration",
        "authors": [
            {"name": "A", "marks": []},
            {"name": "B b", "marks": [1]},
            {"name": "C", "marks": [1, 2]},
        ],
        "affiliations": ["Y", "X"],
    }
    assert byline_of(config(authors=None)) == {}
    assert config(authors="A. Author").authors == config(authors=["A. Author"]).authors
    with pytest.raises(UsageError, match="did you mean 'affiliation'"):
        config(authors=[{"name": "A", "affiliations": ["X"]}])
