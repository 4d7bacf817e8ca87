"""A study, from its question to a signed second version."""

import json
import shutil
from pathlib import Path

import pypdf
import pytest
from support.analyst import (
    BIBTEX,
    CODE,
    FIGURE,
    User,
    bash,
    events,
    finding,
    pdf_text,
    ruling,
    sections,
    submit,
    write,
)
from support.export import export

from attobarn.analysis.agents.estimate import estimate
from attobarn.analysis.audits.constants import archives
from attobarn.analysis.blinding.views import check_samples, record_view
from attobarn.analysis.state.config import make_config
from attobarn.analysis.state.folder import Analysis
from attobarn.analysis.writing.account import provenance
from attobarn.errors import UsageError

NOTE = (
    "---\ntitle: A mean mass\nabstract: |\n  We measure {{ mean }} in {{ events }} events.\n---\n\n"
    + sections(["Method", "Results", "Limitations"])
    + FIGURE
)
RESPONSES = "# Changes\n\n- The median is given.\n\n# comment-1: change\n\nIt is {{ median }}.\n"
SAFELY = {"filter": "data"}
MEDIAN = 'barn.result("median", statistics.median(masses), kind="statistic", unit="GeV")\n'


def script():
    files = {"code/main.py": CODE, "references.bib": BIBTEX}
    edit = {"finding": "1:critical-1.1", "old": "A mean mass", "new": "The sidebands' mean mass"}
    return {
        "1-1-executor": [
            [*(write(*item) for item in files.items()), bash("cat /job/data/data/*")],
            [write("ANALYSIS_NOTE.md", NOTE + "\n$\\nosuchmacro{m}$\n"), submit()],
            [write("ANALYSIS_NOTE.md", NOTE), submit()],
        ],
        "1-1-critical": [[submit(findings=[finding("B", "note")])]],
        "1-1-arbiter": [
            [
                submit(
                    verdict="PASS", rulings=[ruling(edit["finding"], "resolved", "B")], edits=[edit]
                )
            ]
        ],
        "1-2-fixer": [
            [
                write("code/main.py", CODE + MEDIAN),
                bash("printf '\\nThe median is {{ median }}.\\n' >> ANALYSIS_NOTE.md"),
                write("RESPONSES.md", RESPONSES),
                submit(),
            ]
        ],
    }


def test_a_study_stays_blind_and_is_revised_verified_signed_and_exported(user, analyst):
    analyst.script, visible = script(), [m for *_, m in events() if not 120 < m < 130]
    assert "warning:" not in user.run("-t", "study", *user.settings("resamples: 2"))
    assert analyst.steps == ["1-1-executor", "1-1-critical", "1-1-arbiter"]
    *_, shown, _, refusal = analyst.results("1-1-executor")
    assert str(visible[0]) in shown
    assert not any(str(m) in shown for *_, m in events() if 120 < m < 130)
    assert refusal.startswith("Not handed in") and "nosuchmacro" in refusal
    status = user.status()
    assert (status["state"], status["version"]) == ("done", 1)
    results = json.loads(Path(status["results"]).read_text())
    assert results["events"]["value"] == len(visible)
    assert not any(user.root.glob("views/partial*")) and not any(user.root.glob("views/full*"))
    text = pdf_text(status["note"])
    assert "never saw the blinded data" in text and "move with the data" in text
    assert len(pypdf.PdfReader(status["note"]).pages) <= 4

    (user.folder / "comments.txt").write_text("Give the median too.\n")
    user.attobarn("revise", "-n", "mean", "--comments", "comments.txt")
    assert analyst.steps[3:] == ["1-2-fixer", "1-2-critical"]
    assert "The median is" in pdf_text(user.root / "results/DIFF.pdf")
    assert "Give the median too" in pdf_text(user.root / "results/RESPONSES.pdf")
    assert "Verified" in user.attobarn("sign", "-n", "mean", "--by", "A. Physicist")
    text = pdf_text(status["note"])
    for words in ("sidebands", "A. Physicist signed", "code changed in phase 1"):
        assert words in text
    export(user, user.root, user.folder / "export")
    plan = json.loads((user.folder / "export/plan.json").read_text())
    assert list(plan["views"]) == ["views/blinded/data"]

    # Under a wider region, its agents have seen some of what is now hidden.
    wider = Analysis(user.root)
    wider.config.samples["data"].blind = "110 < m < 140"
    record_view(wider, "blinded")
    said = " ".join(provenance.notices(wider.passed(wider.phases[-1])))
    assert "leaves blinded data out" in said and "never saw" not in said
    for rule in ("none", "110 < m < 140"):
        wider.config.samples["data"].blind = rule
        record_view(wider, "blinded")
    said = " ".join(provenance._blinding(wider.passed(wider.phases[-1])))
    assert "All events of a sample were shown" in said and "not been opened" not in said


@pytest.mark.parametrize(
    ("blind", "cause"), [(None, "none of its events"), ({"scale": ["m"], "within": 0.1}, "factor")]
)
def test_a_rule_that_needs_unblinding_is_refused(tmp_path, blind, cause):
    sample = {"kind": "data", "files": [str(User(tmp_path).data)], "blind": blind}
    with pytest.raises(UsageError, match=f"never unblinds.*{cause}"):
        check_samples(
            make_config({"name": "a", "type": "study", "samples": {"d": sample}}), tmp_path
        )


def test_a_stop_that_would_never_come_is_refused():
    with pytest.raises(UsageError, match="no strategy to stop after"):
        make_config({"name": "a", "type": "study", "codesign": True})


def test_its_estimate_is_under_a_sixth_of_a_whole_analysis():
    study, search = (
        estimate(make_config({"name": "a", "type": kind, "model": "relay:r"})).calls
        for kind in ("study", "search")
    )
    assert all(0 < 6 * small <= large for small, large in zip(study, search, strict=True))


@pytest.mark.parametrize("packing", ["zip", "tar", "gztar", "xztar"])
def test_the_texts_in_an_archive_can_be_varied(tmp_path, packing):
    (tmp_path / "in/A").mkdir(parents=True)
    for name in ("A/model.json", "README.md"):
        (tmp_path / "in" / name).write_text("1.5")
    old = Path(shutil.make_archive(tmp_path / "old", packing, tmp_path / "in"))
    assert archives.holds_text(old, (".json",)) and not archives.holds_text(old, (".csv",))
    archives.rewrite(old, new := tmp_path / "new", (".json",), lambda text: text + b"25")
    assert new.read_bytes()[:2] == old.read_bytes()[:2]
    shutil.unpack_archive(new, tmp_path / "out", packing, **({} if packing == "zip" else SAFELY))
    assert (tmp_path / "out/A/model.json").read_text() == "1.525"
    assert (tmp_path / "out/README.md").read_text() == "1.5"
    old.write_bytes(old.read_bytes()[:60])
    assert not archives.holds_text(old, (".json",))
