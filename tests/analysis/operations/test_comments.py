"""Comments as people send them."""

import random
import re
from email.message import EmailMessage

import pytest
import typst
from pypdf import PdfWriter
from pypdf.annotations import FreeText, Highlight, Link, Text
from pypdf.generic import ArrayObject, FloatObject, NameObject, TextStringObject

from attobarn.analysis.operations.revision.comments import read_comments
from attobarn.errors import UsageError

THREE = ["Why 20 GeV?", "Fig. 2 is too small.", "Say what `iso` is."]


@pytest.fixture
def read(tmp_path):
    def read(content, name="comments.txt"):
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return read_comments([tmp_path / name])

    return read


@pytest.mark.parametrize("gap", ["\n", "\n\n", "\r\n", "\r\n\r\n\r\n"])
@pytest.mark.parametrize(
    "mark",
    ["{}. ", "{}) ", "({}) ", "[{}] ", "1. ", "- ", "* ", "• ", "Q{}: ", "Comment {}: ", "#{} ",
     "L{}0: ", "Line {}2: ", "l. 4{}-50: ", "**{}.** ", "  {}.\t", "{} - ", "2.{}. ", "## {}. "],
)  # fmt: skip
def test_a_list_gives_its_items(read, mark, gap):
    items = gap.join(mark.format(n) + text for n, text in enumerate(THREE, start=1))
    letter = (
        f"\ufeffDear authors,{gap}{items}{gap}Best regards,\nThe committee\nsomeone@example.org"
    )
    assert [comment.text for comment in read(letter)] == THREE


def test_an_item_keeps_its_parts_and_its_heading(read):
    comments = read(
        "# Comments on the note\n\n## Major\n\n"
        "1. The cut at\n20. It is not motivated:\n   - by the trigger\n   - by the background\n\n"
        "And the mass is\n> 70 GeV only.\n\n"
        "2. Check this:\na) barrel\nb) endcap\n```\n3. no item\n\n- nor this\n```\n\n"
        "Minor comments:\n3. A typo.\n\nIn all, the note is too long.\n\n"
        "Cheers,\nA. Reader\n\nPS: add a table of contents\n"
    )
    assert [c.label for c in comments[:3]] == ["Major, 1", "Major, 2", "Minor comments, 3"]
    assert re.fullmatch(r"(?s)The cut at\n20\. It.*background.*> 70 GeV only\.", comments[0].text)
    assert comments[1].text.endswith("- nor this\n```")
    assert comments[3].text == "In all, the note is too long."
    assert comments[-1].text == "PS: add a table of contents"


def test_a_pasted_reply_keeps_what_it_quotes_and_what_it_passes_on(read):
    comments = read(
        "From: A. Reader <a@example.org>\nSubject: Re: the note\n\nHi all,\n\n"
        "> The mass is\n> well measured.\n\nIs it?\n\nThese came from the convener.\n\n"
        "On Monday, B. Convener wrote:\n> 1. Why 20 GeV?\n> 2. Fig. 2 is too small.\n"
    )
    assert [c.text for c in comments] == ["Is it?", "These came from the convener.", *THREE[:2]]
    assert (comments[0].author, comments[0].quote) == ("A. Reader", "The mass is\nwell measured.")


def test_a_remark_below_the_signature_is_kept_or_named(tmp_path):
    path, left_out = tmp_path / "mail.txt", []
    path.write_text("Hi all,\n\n1. Why 20 GeV?\n\nThanks,\nA. Reader\nFix Table 3\nToo long\n")
    comments = read_comments([path], left_out.extend)
    assert [comment.text for comment in comments] == ["Why 20 GeV?", "Fix Table 3"]
    assert left_out == ["Hi all,", "Thanks,", "A. Reader", "Too long"]


def test_no_word_of_a_remark_is_lost(read):
    chance = random.Random(1)
    starts = ["", "", "", "1. ", "2) ", "17. ", "- ", "  - ", "a) ", "> ", "> > ", "> 1. ", "    "]
    starts += ["L4: ", "## ", "**", "Fig. 3: ", "Thanks ", "Dear ", "```"]
    for _ in range(300):
        words = [f"word{n}x" for n in range(chance.randint(1, 14))]
        lines = [
            f"{chance.choice(starts)}please mend this {word} as we said{chance.choice('.:? ')}"
            + chance.choice(["\n", "\n\n", "\n---\n", "\n\nBest,\n"])
            for word in words
        ]
        text = "Here is a remark to begin with.\n\n" + "".join(lines)
        kept = " ".join(f"{c.label} {c.quote} {c.text}" for c in read(text))
        assert [word for word in words if word not in kept] == [], text


def annotated(tmp_path, *, marks=True):
    source = "#set page(width: 300pt, height: 200pt, margin: 0pt)\n" + "".join(
        f"#place(dx: {x}pt, dy: {y}pt)[{words}]\n"
        for x, y, words in ((20, 20, "The mass"), (100, 20, "is large."), (20, 33, "Next line."))
    )
    (tmp_path / "note.pdf").write_bytes(typst.compile(source.encode()))
    writer = PdfWriter(clone_from=tmp_path / "note.pdf")

    def add(annotation, **keys):
        for key, value in keys.items():
            annotation[NameObject(f"/{key}")] = (
                TextStringObject(value) if type(value) is str else value
            )
        return writer.add_annotation(0, annotation).indirect_reference

    def over(left, right):
        corners = (left, 182, right, 182, left, 170, right, 170)
        points = ArrayObject(map(FloatObject, corners))
        return Highlight(rect=(left, 170, right, 182), quad_points=points)

    add(Link(rect=(0, 0, 9, 9), url="https://example.org"))
    if marks:
        add(FreeText(text="Add µ ± σ.", rect=(20, 50, 200, 70)), T="B")
        first = add(over(18, 90), Contents="Whose?", T="A")
        add(Text(rect=(0, 0, 9, 9), text="The Z's."), IRT=first, T="B")
        add(Text(rect=(0, 0, 9, 9), text="Accepted"), IRT=first, StateModel="Review")
        add(over(98, 190), Subtype=NameObject("/StrikeOut"))
        add(Text(rect=(280, 158, 290, 166), text=""), RC="<body><p>x &lt; 1</p></body>")
    writer.write(tmp_path / "annotated.pdf")
    return (tmp_path / "annotated.pdf").read_bytes()


def test_annotations_come_with_the_text_that_they_mark(read, tmp_path):
    comments = read(annotated(tmp_path), "marked")
    assert [(c.author, c.quote, c.text, c.page) for c in comments] == [
        ("A", "The mass", "Whose?\n\nB: The Z's.", 1),
        ("", "is large.", "Struck out.", 1),
        ("", "Next line.", "x < 1", 1),
        ("B", "", "Add µ ± σ.", 1),
    ]


def test_a_saved_mail_is_read_with_its_attachment(read, tmp_path):
    mail = EmailMessage()
    mail["From"] = "Ä. Reader <a@example.org>"
    mail.set_content("1. Is µ = 1?\n", cte="quoted-printable", charset="latin-1")
    mail.add_alternative("<p>1. Is µ = 1?</p>", subtype="html")
    mail.add_attachment(annotated(tmp_path), "application", "pdf", filename="note.pdf")
    comments = read(mail.as_bytes(), "mail.eml")
    assert (comments[0].author, comments[0].text) == ("Ä. Reader", "Is µ = 1?")
    assert [c.source for c in comments[1:]] == ["note.pdf in mail.eml"] * 4
    mail.add_attachment(b"PK", "application", "msword", filename="more.doc")
    with pytest.raises(UsageError, match=r"more\.doc"):
        read(mail.as_bytes(), "mail.eml")


def test_what_cannot_be_read_is_refused_with_its_cause(read, tmp_path):
    for content, cause in (
        (annotated(tmp_path, marks=False), "has no annotations"),
        (b"%PDF-1.7 cut short", "cannot be opened"),
        (b"PK\3\4", "word processor"),
        ("1. µ".encode("utf-16"), "Save it as UTF-8"),
        ("Dear all,\n\nBest,\nA.", "holds no comment"),
        ("- x\n" * 1001, "1,001 comments"),
    ):
        with pytest.raises(UsageError, match=cause):
            read(content)


@pytest.mark.parametrize("mark", ["PS:", "P.S.", "p. s."])
def test_a_signature_before_a_postscript_is_no_comment(read, mark):
    letter = f"Dear Ann,\n\n1. Why 20 GeV?\n\nBest regards,\nHans\n\n{mark} Add a legend.\n"
    assert [each.text for each in read(letter)] == ["Why 20 GeV?", f"{mark} Add a legend."]
