"""The rehearsal, diagnostics and kept stages, on real views and in real containers."""

import json
import shutil
import textwrap
from types import SimpleNamespace

import pytest
from support.analyst import BIBTEX, BLIND, CODE, NOTE, events

from attobarn.analysis import audits
from attobarn.analysis.audits.base import CodeRun
from attobarn.analysis.audits.rehearsal import crashes, rehearsal_of, shares
from attobarn.analysis.audits.rerun import rerun
from attobarn.analysis.blinding.views import build_view
from attobarn.analysis.execution import diagnostics
from attobarn.analysis.execution.file_by_file import merged_for
from attobarn.analysis.state.config import make_config, write_config
from attobarn.analysis.state.folder import CONFIG, Analysis, Round
from attobarn.analysis.state.frozen import result_hash
from attobarn.analysis.state.records import NoteDraft
from attobarn.analysis.state.results import Outputs
from attobarn.analysis.steps import compute, freeze
from attobarn.analysis.writing.account import code_diff
from attobarn.files import save, tree_hash, write_atomic

pytestmark = pytest.mark.xdist_group("freeze")
WINDOW = "inside = [m for m in masses if 120 < m < 130]\n"


def at_the_freeze(root, blind):
    rows = "".join(f"{run},{event},{m}\n" for run, event, m in events())
    write_atomic(root / "in/events.csv", f"run,event,m\n{rows}")
    write_atomic(root / "in/signal.csv", "m\n124.5\n126.5\n")
    samples = {
        "data": {"kind": "data", "files": ["in/events.csv"], "blind": blind},
        "signal": {"kind": "mc", "files": ["in/signal.csv"]},
    }
    settings = {"name": "mean", "type": "measurement", "samples": samples, "results": ["mean"]}
    write_config(root / CONFIG, make_config(settings))
    analysis = Analysis(root)
    build_view(analysis, "blinded")
    phase = analysis.config.kind.before("partial")
    for earlier in phase.earlier:
        (analysis.folder(earlier) / "outputs").mkdir(parents=True)
    return Round(analysis, phase, 1)


@pytest.fixture(scope="module")
def region(containers, tmp_path_factory):
    return at_the_freeze(tmp_path_factory.mktemp("region"), BLIND)


@pytest.fixture(scope="module")
def scaled(containers, tmp_path_factory):
    return at_the_freeze(tmp_path_factory.mktemp("scaled"), {"scale": ["m"], "within": 0.02})


@pytest.fixture(autouse=True)
def _earlier_phases_recorded_nothing(monkeypatch):
    def outputs(self, phase):
        return {f"p{each.id}": Outputs() for each in phase.earlier}

    monkeypatch.setattr(Analysis, "earlier_outputs", outputs)


def ran(round_, more="", main=CODE, files=None):
    shutil.rmtree(round_.code, ignore_errors=True)
    given = {"run.sh": "python code/main.py", "main.py": main + textwrap.dedent(more)}
    for name, text in (given | (files or {})).items():
        write_atomic(round_.code / name, text)
    where = round_.analysis, round_.phase, round_.code
    computed = compute.computed_for(*where, merged_for(*where))
    save(round_.folder / "computed.json", computed)
    return CodeRun(round_, round_.code, computed)


def rehearsed(run, *, handed_in=False):
    said = list(audits.rehearsal.audit(run, audits._on_stand_ins, handed_in=handed_in))
    weights = ("failure", "warning", "statement")
    return SimpleNamespace(**{w: " ".join(r.text for r in said if r.weight == w) for w in weights})


def test_sound_code_and_its_note_are_rehearsed_once_and_on_no_hidden_event(region, monkeypatch):
    more = """
    if barn.view == "blinded":
        barn.result("asimov", 1.5, kind="expected")
    else:
        barn.result("inside", inside, kind="statistic") if inside else None
        barn.result("before", barn.earlier("4a", "events")["value"], kind="count")
    if barn.view == "full":
        barn.result("tenth", barn.earlier("4b", "events")["value"], kind="count")
    """
    run = ran(region, more, CODE + WINDOW)
    assert "as it will in phases 4b and 4c" in audits.audit(run, handed_in=False).statements[-1]
    full = {n: r.value for n, r in rehearsal_of(region, run.computed).outputs["4c"].results.items()}
    assert not set(full["inside"]) & {m for _, _, m in events()}
    assert full["events"] == full["before"] + len(full["inside"])
    assert 0.05 < full["tenth"] / full["events"] < 0.15
    assert sorted(p.name for p in region.analysis.root.glob("views/*.json")) == ["blinded.json"]

    def problems(text):
        return freeze.note_problems(region, NoteDraft(template=f"{NOTE}\n{text}", bibtex=BIBTEX))

    [unresolved] = problems("We expect {{ asimov }}.")
    assert "filled as in phase 4b" in unresolved
    assert problems('{% if view == "full" %}{{ p4b.mean }} {{ tenth }}{% endif %}') == []
    assert "phase 4c" in problems('{% if view == "full" %}{{ p4b.maen }}{% endif %}')[0]
    monkeypatch.delattr(audits.rehearsal, "rehearse")
    assert rehearsed(run, handed_in=True).statement


@pytest.mark.parametrize(
    ("main", "said"),
    [
        (CODE + 'if barn.view == "full": print(mases)', '"full": code/run.sh ended'),
        (CODE + 'if barn.view != "blinded": a, b = [1, 2, 3]', "too many values to unpack"),
        (CODE.replace('"measured"', '"expected"'), "needs a result of kind measured"),
    ],
    ids=["a misspelt name", "an error that values could also cause", "the wrong kind"],
)
def test_what_fails_on_any_data_blocks(region, main, said):
    assert said in rehearsed(ran(region, main=main)).failure


def test_what_the_stand_in_causes_is_told_to_the_author_alone(region):
    more = """
    if barn.view != "blinded" and len(inside) < 70 * barn.fraction:
        raise ValueError("only a few events")
    """
    run = ran(region, more, CODE + WINDOW)
    found = rehearsed(run)
    assert not found.failure
    assert "ValueError: only" in found.warning
    assert vars(rehearsed(run, handed_in=True)) == {"failure": "", "warning": "", "statement": ""}


def test_a_scaled_run_tells_no_number_and_finds_what_ignores_the_data(scaled):
    more = """
    sigma = len(masses) / 4
    barn.result("sigma", sigma, kind="measured", uncertainty=sigma / len(masses) ** 0.5, unit="pb")
    barn.result("fixed", 3.5, kind="measured", uncertainty=0.1)
    """
    found = rehearsed(ran(scaled, more))
    assert "The cross-section sigma falls to a tenth" in found.failure
    assert "fixed is called measured" in found.failure
    assert "mean" not in found.failure
    more = """
    if barn.view == "full":
        print(ratio := statistics.fmean(masses) / 125)
        assert ratio == 1, f"off by {ratio}GeV"
    """
    found = rehearsed(ran(scaled, more))
    assert not found.failure
    assert found.warning.endswith("AssertionError: off by #GeV")


def test_a_crash_that_other_stand_in_data_avoid_does_not_block(region):
    found = rehearsed(ran(region, 'if inside: {}["some"]', CODE + WINDOW))
    assert not found.failure
    assert "KeyError" in found.warning


def workspace(background, seen, modifiers=()):
    sample = {"name": "b", "data": [background], "modifiers": [{"type": t} for t in modifiers]}
    channels = [{"name": "sr", "samples": [sample]}]
    return {
        "channels": channels,
        "observations": [{"name": "sr", "data": [seen]}],
        "measurements": [],
    }


@pytest.mark.parametrize(
    ("tenth", "whole", "fixed"),
    [
        (workspace(50, 4), workspace(50, 48), ["b in sr"]),
        (workspace(50, 0), workspace(50, 0), ["b in sr"]),
        (workspace(5, 4), workspace(50, 48), []),
        (workspace(50, 48), workspace(50, 48), []),
        (workspace(1, 4, ["normfactor"]), workspace(1, 48, ["normfactor"]), []),
    ],
)
def test_a_prediction_must_follow_the_fraction_unless_nothing_else_does(tenth, whole, fixed):
    assert list(shares._fixed_yields(tenth, whole)) == fixed


def test_a_record_is_malformed_in_any_data_and_infinite_only_in_some():
    assert crashes.read("results.json: 'a': a limit needs cl, such as 0.95.").structural
    assert not crashes.read("results.json: 'a': value: must be finite; find where").structural


STUDY = """
import barn, pathlib
try:
    (barn.main / "results.json").write_text("{}")
except OSError:
    barn.result("twice", 2 * barn.main_result("mean")["value"], kind="statistic")
"""


def test_a_diagnostic_adds_to_outputs_that_it_cannot_alter(region):
    unseen = 'assert not os.path.exists("code/diagnostics")'
    plain = ran(region, unseen)
    files = {"diagnostics/run.sh": "python code/diagnostics/a.py", "diagnostics/a.py": STUDY}
    run = ran(region, unseen, files=files)
    assert not run.computed.problems
    results = dict(run.outputs.results)
    assert results.pop("twice").value == 2 * results["mean"].value
    assert results == plain.outputs.results
    assert diagnostics.names_in(run.files) == ["twice"]
    assert result_hash(run.code) == plain.computed.code != tree_hash(run.code)
    quoted = NoteDraft(template=f"{NOTE}\n{{{{ twice }}}}")
    assert freeze.note_problems(region, quoted) == []
    as_answer = NoteDraft(template=NOTE.replace("measure {{ mean }}", "measure {{ twice }}"))
    assert "diagnostic twice in its title or abstract" in freeze.note_problems(region, as_answer)[0]


@pytest.mark.parametrize(
    ("name", "record", "said"),
    [
        ("mass", {"kind": "statistic", "value": 91.2}, "a name of the result's code"),
        ("asked", {"kind": "statistic", "value": 91.2}, "a name of the result's code"),
        ("better", {"kind": "measured", "value": 91.2, "uncertainty": 0.1}, "as measured"),
        ("mass", {"kind": "statistic", "value": 90.0}, ""),
    ],
)
def test_a_diagnostic_cannot_replace_the_answer(tmp_path, name, record, said):
    main = json.dumps({"mass": {"kind": "statistic", "value": 90.0}})
    write_atomic(tmp_path / "main/results.json", main)
    write_atomic(tmp_path / "made/results.json", json.dumps({name: record}))
    problems = diagnostics.add_to(tmp_path / "main", tmp_path / "made", ["asked"])
    assert said in problems[0] if said else not problems
    assert (tmp_path / "main/results.json").read_text() == main


STAGE = """
import barn, os, time
assert list(barn.samples) == os.listdir("/job/data") == ["signal"]
assert os.listdir("code") == ["kept"]
total = sum(map(float, barn.files("signal")[0].read_text().split()[1:]))
(barn.output / "made").write_text(f"{total} {time.time_ns() % 10**12}")
"""


def test_a_stage_on_simulation_is_kept_until_what_it_saw_changes(region, tmp_path):
    files = {"kept/sum/run.sh": "python code/kept/sum/a.py", "kept/sum/a.py": STAGE}
    more = 'made = (barn.kept("sum") / "made").read_text().split()\n'
    more += 'barn.result("made", list(map(float, made)), kind="statistic")\n'
    run = ran(region, more, files=files)
    assert not run.computed.problems
    made = run.outputs.results["made"].value
    assert made[0] == 251
    assert ran(region, f"{more}# An edit.", files=files).outputs.results["made"].value == made

    def swapped(name, path, text):
        write_atomic(tmp_path / name / "new.csv", text)
        swaps = {region.analysis.root / path: tmp_path / name / "new.csv"}
        return rerun(run, run.code, tmp_path / name, swaps)[0].results["made"].value

    assert swapped("data", "views/blinded/data/events.csv", "m\n101\n102\n") == made
    assert swapped("simulation", "in/signal.csv", "m\n7\n")[0] == 7
    assert (
        ran(region, more, files=files | {"kept/sum/new": ""}).outputs.results["made"].value != made
    )


def test_a_diff_fits_the_page_and_prints_no_data(tmp_path):
    new = {
        "main.py": f"unit = '± 3 µm'\nnames = {'x' * 150!r}\n",
        "cuts.yaml": "pt: 25\n",
        "events.csv": "m\n124.96\n",
        "events.json": json.dumps([124.96] * 30),
        "pasted.py": f"masses = {[124.96] * 300}",
        "diagnostics/run.sh": "echo a study",
    }
    (tmp_path / "old").mkdir()
    for name, text in new.items():
        write_atomic(tmp_path / "new" / name, text)
    lines = code_diff.diff(tmp_path / "old", tmp_path / "new")
    shown = [piece for line in lines for piece in code_diff.wrapped(line)]
    text = "\n".join(shown)
    assert {"+unit = '± 3 µm'", "+pt: 25"} <= set(shown)
    assert max(map(len, shown)) == code_diff.WIDTH
    assert "x" * 150 in text.replace("\n+ → ", "")
    assert text.count("was added, and is not printed") == 3
    assert "124.96" not in text
    assert "a study" not in text
