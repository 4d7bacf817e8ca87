"""The key of the tenth, and observed events that were packed into an image."""

import random
import subprocess

import pytest
from support.analyst import BLIND, User

from attobarn.analysis.blinding import inputs, views
from attobarn.analysis.data import stated
from attobarn.analysis.operations import creation, steering, vetting
from attobarn.analysis.operations.revision import receiving
from attobarn.analysis.state import history
from attobarn.analysis.state.config import make_config, write_config
from attobarn.analysis.state.folder import CONFIG, Analysis
from attobarn.errors import AttobarnError, UsageError
from attobarn.files import write_atomic
from attobarn.models.replay import Recording
from attobarn.resources import shipped
from attobarn.sandbox import Sandbox, apptainer
from attobarn.sandbox.images import build_image


def begun(root, secret):
    write_config(root / CONFIG, make_config({"name": "a", "type": "search", "secret": secret}))
    return Analysis(root)


def test_the_tenth_is_drawn_from_the_secret_once(tmp_path):
    key = inputs.tenth_key(first := begun(tmp_path, "one"))
    assert key and inputs.tenth_key(begun(tmp_path / "other", "two")) not in (0, key)
    views.record_view(first, "partial")
    assert inputs.tenth_key(begun(tmp_path, "two")) == key


@pytest.mark.parametrize("stored", [{}, {"tenth": 7}])
def test_a_replay_meets_the_recorded_tenth(tmp_path, stored):
    recording = Recording(written_by="a script", date="2026-01-01", **stored)
    history.append(analysis := begun(tmp_path, "one"), history.Replayed(recording=recording))
    assert inputs.tenth_key(analysis) == stored.get("tenth", 0)


def thousand(folder, *names):
    for name in names:
        (folder / name).write_text("m\n" + "".join(f"{100 + n / 20}\n" for n in range(1037)))
    samples = {"data": {"kind": "data", "files": [str(folder / n) for n in names], "blind": BLIND}}
    return make_config({"name": "a", "type": "search", "samples": samples})


def test_no_person_may_tell_the_agents_the_total(containers, tmp_path):
    analysis = Analysis(tmp_path / "a").under(config := thousand(tmp_path, "a.csv"))
    question, tools = "It has 1,037\ndimuon events. Any peak?", Sandbox(build_image("tools"))
    with pytest.raises(UsageError, match="The question gives the size"):
        views.check_events(config, analysis.root, tools, question)
    write_atomic(analysis.root / "instructions/AGENTS.md", question)
    with pytest.raises(UsageError, match=r"Your AGENTS\.md gives the size"):
        views.check_events(config, analysis.root, tools, "Any peak?")
    with pytest.raises(UsageError, match="The guidance gives the size"):
        steering.guided("The full data have 1037 events.", analysis)
    with pytest.raises(UsageError, match="This text gives the size"):
        receiving.steer(analysis, "a.csv has 1,037 rows.", "Ann")
    vetting.refuse_words(analysis, "CMS had 1036 events.", "this text")


def test_nor_paste_its_rows(containers, tmp_path):
    config, rng = thousand(tmp_path, "a.csv"), random.Random(1)
    rows = [f"{rng.uniform(100, 150):.5f},{rng.uniform(20, 90):.4f}" for _ in range(520)]
    (tmp_path / "a.csv").write_text("\n".join(["m,pt", *rows[:500]]))
    given = config, tmp_path / "a", Sandbox(build_image("tools"))
    with pytest.raises(UsageError, match=r"the question” holds the observed data.*pasted rows"):
        views.check_events(*given, "\n".join(["It looks like this:", *rows[:20], "Any peak?"]))
    views.check_events(*given, "\n".join(["It looks like this:", *rows[500:]]))


def test_nor_does_a_files_name(tmp_path):
    names = {
        "mu_1000evts_v1.csv": "mu_Nevts_v1.csv",
        "mu_2000evts_v1.csv": "mu_N2evts_v1.csv",
        "10k-events.csv": "N-events.csv",
        "a_nEvents=437.csv": "a_nEventsN.csv",
        "Run2012_events.csv": "Run2012_events.csv",
        "data_2012_events.csv": "data_2012_events.csv",
    }
    creation.hide_counts(config := thousand(tmp_path, *names), tmp_path / "a")
    files = config.samples["data"].resolve(tmp_path)
    assert {path.name: shown for shown, path in files.items()} == names


@pytest.mark.parametrize("is_older", [False, True])
def test_an_analysis_keeps_the_names_that_it_began_with(office, monkeypatch, is_older):
    (office.folder / "data/a.csv").rename(office.folder / "data/a_200rows.csv")
    with monkeypatch.context() as patch:
        if is_older:
            patch.setattr(creation, "hide_counts", lambda *_: None)
        office.begin("--until", "1")
    office.begin()
    [name] = inputs.used(office.analysis)[-1].inputs["data"]
    assert name == f"data/a_{200 if is_older else 'N'}rows.csv"
    assert "changed" not in office.first_page


def test_an_image_file_is_searched_or_refused(containers, tmp_path):
    data, sif = User(tmp_path).data, tmp_path / "own.sif"
    (folder := tmp_path / "root/opt/share").mkdir(parents=True)
    (folder / "test.csv").write_bytes(data.read_bytes())
    subprocess.run([apptainer.program(), "-q", "build", sif, tmp_path / "root"], check=True)
    samples = {"data": {"kind": "data", "files": [str(data)], "blind": BLIND}}
    config = make_config({"name": "a", "type": "search", "samples": samples, "image": str(sif)})
    views.check_samples(config, tmp_path)
    given = config, tmp_path / "analysis", Sandbox(build_image("tools"))
    with pytest.raises(UsageError, match=r"image, holds .*own\.sif/opt/share/test\.csv"):
        views.check_events(*given)
    sif.write_bytes(bytes(5000))
    with pytest.raises(AttobarnError, match="cannot unpack"):
        views.check_events(*given)
    # A single file of software, such as a library, is no image.
    other = config.model_copy(update={"image": None, "software": [str(sif)]})
    views.check_events(other, *given[1:])


@pytest.mark.parametrize(
    "text",
    [
        "There are 155 events in the mass window.",
        "I see 7 candidates in the SR, against 3.2 expected.",
        "We expect 3 background events and observe 9 events in the signal region.",
        "Cutflow: all 828 / window 155",
        "Of the events, 155 are hidden.",
        "The signal region holds 12.",
        "I count 1,204 in the window.",
        "n_SR = 31",
        "We have 828 events in total, 155 in the window and 673 in the sidebands.",
        "14 four-lepton events fall inside our signal region.",
        "In the window there are only 9 events.",
        "Events in the SR: 12",
        "There are 292 events with 120 < m < 130.",
        "We have 292 events between 120 and 130 GeV, and 900 outside.",
        "Selected 151 candidates in 120-130 GeV",
        "I saw 14 events in the peak.",
        "31 events have m in the range 120000 to 130000 MeV.",
    ],
)
def test_the_hidden_count_is_refused_by_its_wording(tmp_path, text):
    analysis = Analysis(tmp_path / "a").under(thousand(tmp_path, "a.csv"))
    with pytest.raises(UsageError, match="This text seems to say how many"):
        vetting.refuse_words(analysis, text, "this text")


def test_other_numbers_beside_the_region_pass():
    texts = [
        "We expect 12 events in the signal region. Simulation has 4000 events in the window.",
        "The window is 120 to 130. Use a window of 5 GeV. Window: 120-130. SR: 2 muons.",
        "Require at least 10 events in each SR. There are 673 events outside the window.",
        "Hide 125 GeV events in the window. The 2012 events in the signal region are blinded.",
        "If you see 0 events in the signal region, set a limit. Look near 125 in the window.",
        "There are 900 events with 100 < m < 120. We have 500 events with 2 muons.",
        "Fit a peak at 125 GeV, with 20 bins between 120 and 130 GeV. Blind from 120 to 130.",
        "The cut on pt is 20 in 120-130 GeV. Use pt > 25, 30 at 130 GeV.",
        "The published paper found 13 events in the signal region.",
        "Select 4 lepton events in the mass window. The window: 125, width 5. Use SR 2.",
        "Select events with 2 opposite-sign pairs and count them in the signal region.",
        "Signal region: 4 leptons, 2 pairs of opposite charge. The window is 125.",
        "Keep the signal region blinded, and plot the 10 highest-mass events after unblinding.",
        "After unblinding list the 5 candidates in the window with the highest mass.",
        "Use the Run 2 events, keeping the window blinded. Define SR 2 events as those with tags.",
        "The data are 4l candidates, and the window 121-130 is blinded.",
        "Report the number of Z to 2 mu events in the signal region.",
        "Region 3 events are the signal region. Count the events with 2 pairs in the window.",
        "The signal region holds 3 jet events. Use events that have 2 muon pairs in the window.",
        *(path.read_text() for path in shipped("examples").glob("*/prompt.md")),
    ]
    stated.refuse_hidden_count(dict(enumerate(texts)), [BLIND, "n == 2 and met > 200"])
    said = "My file has 2,000 events. It has about 3000 rows. Generate 500 events. I have 83 rows."
    assert list(stated.totals({"": said})) == [2000, 83]


def test_the_note_says_what_was_not_searched(office, monkeypatch):
    office.begin("--until", "4a")
    (folder := office.folder / "sw").mkdir()
    office.edit(lambda settings: settings.update(software=[str(folder)]))
    monkeypatch.setattr(vetting, "search", lambda *_: ["Only a part of sw was searched."])
    office.begin()
    assert "Only a part of sw was searched." in office.appendices
