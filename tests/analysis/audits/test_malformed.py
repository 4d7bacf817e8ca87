"""Whatever the code writes fails its round at worst, and never halts the analysis."""

import errno
import json
import os
from types import SimpleNamespace

import pytest
from support.phases import find_phase

from attobarn.analysis import audits
from attobarn.analysis.audits import refit
from attobarn.analysis.audits.base import CodeRun, statement
from attobarn.analysis.execution import whole
from attobarn.analysis.execution.file_by_file import Merged
from attobarn.analysis.state.records import Audit, Computed
from attobarn.analysis.state.results import Outputs
from attobarn.analysis.steps import compute
from attobarn.analysis.writing.documents import lay_out
from attobarn.files import load, save


def said(auditor, folder=None, **outputs):
    round_ = SimpleNamespace(phase=find_phase("4a"), files_of=lambda _: folder)
    run = CodeRun(round_, folder, Computed(key="", code="", outputs=Outputs(**outputs)))
    audits._gather([auditor], run, found := Audit())
    return found


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b'{"channels": [{"data": [1, NaN]}]}', "'channels[0].data[1]' is nan"),
        (b'{"bounds": [-Infinity, 0]}', "'bounds[0]' is -inf"),
        (b'{"data": 1e999}', "'data' is inf"),
        (b'{"channels": [', "it is not JSON"),
        (b"\xff\x00\x80", "it is not JSON"),
        (b"[" * 10**5, "it is not JSON"),
    ],
    ids=range(6),
)
def test_a_workspace_that_is_no_json_fails_before_any_refit(tmp_path, content, message):
    (tmp_path / "likelihoods").mkdir()
    (tmp_path / "likelihoods/a.json").write_bytes(content)
    published = {"a": {"file": "likelihoods/a.json", "data": "observed"}}
    [failure] = said(refit.audit, tmp_path, likelihoods=published).failures
    assert f"In the likelihood a, {message}" in failure


def test_a_check_that_breaks_fails_the_round_and_keeps_what_it_had_said(tmp_path):
    def dividing(run):
        yield statement("So far so good.")
        yield statement(f"{1 / len(run.outputs.results)}")

    found = said(dividing)
    assert found.statements == ["So far so good."]
    assert "ZeroDivisionError" in found.failures[0]
    (tmp_path / "likelihoods").mkdir()
    published = {"a": {"file": "likelihoods/" + "a" * 300, "data": "observed"}}
    assert said(refit.audit, tmp_path, likelihoods=published).failures


def test_a_full_disk_is_not_blamed_on_the_code():
    def writing(run):
        raise OSError(errno.ENOSPC, "No space left on device")

    with pytest.raises(OSError, match="No space"):
        said(writing)


VAST = {"kind": "expected", "value": 1, "components": {"a": 9e299, "b": 9e299}}


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("results.json", {"x": VAST}, "cannot be kept"),
        ("results.json", {"x": {"kind": "count", "value": 1, "unit": "\ud800"}}, ""),
        ("tables.json", {"t": {"columns": ["a"], "rows": [["\udc80"]]}}, ""),
        (os.fsdecode(b"figures/\xff.png"), "", "cannot be kept"),
        ("figures", "", "must be a folder"),
        ("results.json/a", "", "a folder with a file's name"),
        ("COMMITMENTS.md/a", "", "a folder with a file's name"),
    ],
    ids=range(7),
)
def test_odd_outputs_leave_a_record_that_can_be_read(tmp_path, monkeypatch, name, content, message):
    def run_script(analysis, code, folder, sandbox, target, limit):
        (target / name).parent.mkdir(parents=True)
        (target / name).write_text(json.dumps(content))
        return []

    monkeypatch.setattr(whole, "run_script", run_script)
    out = tmp_path / "out"
    save(tmp_path / "c.json", compute.run_code(None, None, tmp_path / "code", out, Merged()))
    computed = load(tmp_path / "c.json", Computed)
    assert message in computed.problems[0]
    draft = SimpleNamespace(log="", commitments="")
    lay_out(SimpleNamespace(files_of=lambda _: out), draft, computed, tmp_path / "rendered")
