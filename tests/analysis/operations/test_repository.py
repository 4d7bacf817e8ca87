"""What agents keep or print of hidden events stays out of git, and a clone still has enough."""

import json
import shutil
import subprocess

import pytest
from support.analyst import finding

from attobarn.agent.journal import finished
from attobarn.analysis.operations import replies, repository
from attobarn.analysis.scheduling.status import status_of
from attobarn.analysis.state.folder import PROGRESS, Analysis
from attobarn.analysis.state.records import Review
from attobarn.analysis.steps.review import _described
from attobarn.errors import UsageError
from attobarn.files import save, write_atomic

EVENT = "124.8137"
FULL = "phase4c_inference_observed"


def test_hidden_events_reach_no_commit(office, template):
    def git(*words):
        return subprocess.run(["git", "-C", root, *words], check=True, capture_output=True).stdout

    shutil.copytree(template, office.folder, dirs_exist_ok=True)
    root, many = office.root, ", ".join([EVENT] * 50)
    stored = {"candidates [1].csv": f"m\n{EVENT}\n", "masses.npy": f"\0{EVENT}"}
    stored |= {"cache.json": f"[{many}]", "kept/events.py": f"MASSES = [{many}]"}
    needed = {"fit.json": '{"bins": 20}', "lib/fit.py": "edge = window(edge, 1.5)\n" * 60}
    needed["weights.csv"] = "1.5\n"
    write_atomic(root / "phase3_selection/rounds/1/code/weights.csv", needed["weights.csv"])
    for code in (f"{FULL}/src", f"{FULL}/rounds/1/code", "seen/full/code"):
        for name, text in (stored | needed).items():
            write_atomic(root / code / name, text)
    for name in ("results/run.log", f"{FULL}/outputs/events.md", f"{FULL}/computed/a/run.log"):
        write_atomic(root / name, EVENT)
    failed = f'code/run.sh ended with status 1:\n"m"\n{EVENT}'
    write_atomic(root / FULL / "rounds/1/review/ADJUDICATION.md", f"- Failed check: {failed}")
    sealed = json.loads((root / FULL / "sealed.json").read_text()) | {"problems": [failed]}
    write_atomic(root / FULL / "sealed.json", json.dumps(sealed))
    shown = finding() | {"id": "c", "command": "head a.csv", "output": f"m\n\n{EVENT}"}
    shown["evidence"] = f'In "a.csv":\n\n{EVENT}'
    review = Review(findings=[shown])
    save(root / FULL / "rounds/1/critical.json", review)
    write_atomic(root / FULL / "review/critical_review.md", _described(review.findings * 2))
    for journal in root.glob("phase[45][bc_]*/rounds/*/journal/*.jsonl"):
        text = journal.read_text()
        for start in ('"task":"', '"index":0,"text":"'):
            assert start in text
            text = text.replace(start, start + EVENT)
        typed = text.replace('"role":"assistant"', f'"role":"assistant","thought":"{EVENT}"')
        typed = typed.replace('"arguments":"{', f'"arguments":"{{\\"typed\\": {EVENT}, ')
        assert typed.count(EVENT) >= text.count(EVENT) + 2
        journal.write_text(typed)

    repository.commit(office.analysis, "Finish")
    assert "src/candidates [1].csv" in (root / PROGRESS).read_text()
    git("clone", root, clone := office.folder / "clone")
    assert all((clone / FULL / "src" / name).is_file() for name in needed)
    assert status_of(Analysis(clone)).tokens == office.status.tokens > 0
    assert json.loads((clone / FULL / "sealed.json").read_text())["key"] == sealed["key"]
    shutil.copytree(root / "views", clone / "views")
    assert all(finished(journal) for journal in Analysis(clone).journals())
    assert replies.record(office.analysis, office.folder / "replies")
    with pytest.raises(UsageError, match="in the folder where it ran"):
        replies.record(Analysis(clone), office.folder / "no replies")

    git("restore", ".")
    git("add", "--all")
    assert git("status", "--porcelain") == b""
    assert EVENT in (root / FULL / "rounds/1/journal/executor.jsonl").read_text()
    office.edit(lambda settings: settings.update(model=f"replay:{office.folder}/A"))
    office.must("resume", "--from-phase", "3", "--until", "2")
    repository.commit(office.analysis, "Go back")
    assert git("ls-files", FULL) == b""
    assert b"executor.jsonl" in git("ls-files", f"set_aside/*/{FULL}/*")
    assert EVENT.encode() not in git("cat-file", "--batch-all-objects", "--batch")
