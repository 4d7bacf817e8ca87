"""What agents keep or print of hidden events stays out of git, and a clone still has enough."""

import json
import shutil
import subprocess

import pytest
from support.analyst import finding

from attobarn.agent.journal import finished
from attobarn.analysis.blinding import inputs
from attobarn.analysis.operations import replies, repository
from attobarn.analysis.scheduling.status import status_of
from attobarn.analysis.state import history
from attobarn.analysis.state.config import write_config
from attobarn.analysis.state.folder import Analysis
from attobarn.analysis.state.records import Review
from attobarn.analysis.steps.review import _described
from attobarn.analysis.writing.account import changes
from attobarn.api import resume_analysis
from attobarn.errors import UsageError
from attobarn.files import save, write_atomic

EVENT = "124.8137"
FULL = "phase4c_inference_observed"


def test_hidden_events_reach_no_commit(office, template, monkeypatch):
    def git(*words):
        return subprocess.run(["git", "-C", root, *words], check=True, capture_output=True).stdout

    shutil.copytree(template, office.folder, dirs_exist_ok=True)
    root, many = office.root, ", ".join([EVENT] * 50)
    stored = {"candidates [1].csv": f"m\n{EVENT}\n", "masses.npy": f"\0{EVENT}"}
    stored |= {"cache.json": f"[{many}]", "kept/events.py": f"MASSES = [{many}]"}
    needed = {"fit.json": '{"bins": 20}', "lib/fit.py": "edge = window(edge, 1.5)\n" * 60}
    needed["weights.csv"] = "1.5\n"
    write_atomic(root / "phase3_selection/rounds/1/code/weights.csv", needed["weights.csv"])
    supplied = {"tables/a.csv": "x\r\n2.5\r\n", ".gitignore": "*.csv\n"}
    needed |= supplied | {"passed.npy": "\0"}
    given = {"supplied/1/code": supplied, "rounds/1/code": needed, "rounds/9/code": stored}
    for code, files in (given | {"src": stored | needed}).items():
        for name, text in files.items():
            write_atomic(root / FULL / code / name, text.encode())
    write_atomic(office.folder / "ignored", "*.npy\n")
    own = f"[core]\nautocrlf = input\nexcludesFile = {office.folder}/ignored\n"
    write_atomic(office.folder / "gitconfig", own)
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", str(office.folder / "gitconfig"))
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
    git("clone", root, clone := office.folder / "clone")
    for name, text in needed.items():
        assert (clone / FULL / "rounds/1/code" / name).read_bytes() == text.encode()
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


def test_the_tenth_and_its_key_wait_for_unblinding_and_a_clone_draws_no_other(office):
    def git(*words):
        command = ["git", "-C", root, "-c", "user.name=A", "-c", "user.email=a@a", *words]
        return subprocess.check_output(command, errors="replace")

    root = office.root
    office.begin("--until", "4a")
    edited = [root / "experiment_log.md", root / "phase3_selection/review/ADJUDICATION.md"]
    for path in edited:
        write_atomic(path, "Nothing yet.")
    repository.commit(office.analysis, "Pass phase 4a")
    office.must("resume")
    assert git("log", "-1", "--format=%s") == "Draw the tenth\n"
    quoting = [*edited, root / "phase4b_inference_partial/outputs/INFERENCE_PARTIAL.md"]
    for path in quoting:
        write_atomic(path, f"One event lies at {EVENT}.")
    repository.commit(office.analysis, "Pass phase 4b")
    for words in ("add --all", "commit --all --allow-empty -m Mine", "restore .", "clean -df"):
        git(*words.split())
    key, pushed = inputs.tenth_key(office.analysis), git("log", "--patch")
    assert "Pass phase 4b" in pushed and EVENT not in pushed and str(key) not in pushed
    assert all(EVENT in path.read_text() for path in quoting)

    for name in ("copied", "trusted"):
        git("clone", root, clone := office.folder / name / "mean")
        with pytest.raises(UsageError, match="would open a second one"):
            resume_analysis("mean", base_dir=clone.parent)
        assert not (clone / inputs.SECRET).exists()
        if name == "copied":
            write_atomic(clone / inputs.SECRET, (root / inputs.SECRET).read_text())
        else:
            config = Analysis(clone).config
            config.samples["data"].trust_blind = True
            write_config(clone / "analysis.yaml", config)
        resume_analysis("mean", base_dir=clone.parent)
        assert (inputs.tenth_key(Analysis(clone)) == key) == (name == "copied")
        said = " ".join(changes.exposed(Analysis(clone)))
        assert ("more than a tenth" in said) == (name == "trusted")

    computed = office.latest.computed
    history.append(office.analysis, history.DataSeen(view="full", computed=computed))
    repository.commit(office.analysis, "Pass phase 4c")
    git("clone", root, clone := office.folder / "after")
    assert all(EVENT in (clone / path.relative_to(root)).read_text() for path in quoting)
    assert inputs.tenth_key(Analysis(clone)) == key
