"""Commands lose nothing: a refused one changes no byte, and the note tells what the others did."""

import random
import re
import shutil
import subprocess

import pytest

from attobarn.analysis.blinding import gate
from attobarn.analysis.data.listing import expand
from attobarn.analysis.operations import repository
from attobarn.errors import UsageError
from attobarn.files import write_atomic

FORM = "phase4b_inference_partial/codesign/HUMAN_FEEDBACK.md"
PHASES = ["1", "2", "3", "4a", "4b", "4c", "5"]
USELESS = ["question.md", "paper.pdf", "analyses/mean/phase1_strategy/src/main.py"]
INPUTS = {
    "data/a.csv": "other data",
    "data/b.csv": "other data",
    "mc/signal.csv": "other simulation",
    "lumi.json": "other auxiliary files",
    "analyses/mean/prompt.md": "another question",
    "image.sif": "another image",
}


@pytest.mark.thorough
@pytest.mark.parametrize("logs", ["none", "left by a kill"])
def test_a_refused_command_leaves_the_folder_byte_for_byte(office, logs):
    office.begin("--approve-unblinding")
    write_atomic(office.root / "phase3_selection/src/__pycache__/main.pyc", "")
    write_atomic(office.folder / "NOTES.md", "")
    shutil.rmtree(office.root / "logs")
    if logs != "none":
        write_atomic(office.root / "logs/locks/controller", "")
        write_atomic(office.root / "logs/cancel", "")
    other = ("--model", f"replay:{office.folder}/B")
    for *command, why in [
        ("resume", *other, "--from-phase", "5", "--guidance", "Shorter.", "answers a verdict"),
        ("resume", *other, "--guidance", "Shorter.", "the analysis is at none"),
        ("resume", *other, "--guidance", " ", "empty"),
        ("resume", *other, "--until", "6", "no phase"),
        ("resume", *other, "--no-gate", "4b", "cannot be lifted"),
        ("resume", "--from-phase", "3", "--image", "none.sif", "does not exist"),
        ("resume", "--from-phase", "3", "--image", office.folder / "lumi.json", "is no image"),
        ("resume", "--model", "opnai:gpt", "did you mean"),
        (*office.start("--max-cost", "3", blind="m > 1"), "differs in `blind:` of the sample"),
        ("approve", "nothing to approve"),
        ("revise", "nothing to revise by"),
        ("revise", *other, "--comments", office.folder / "none.txt", "none.txt"),
        ("steer", "Shorter.", "no agent is left to steer"),
        ("supply", "--phase", "3", "Name the files"),
        ("supply", "--phase", "3", office.folder / "lumi.json", office.folder / "NOTES.md", "no f"),
        ("export", "--to", office.folder / "data", "not an empty folder"),
    ]:
        assert why in office.do(*command)


def test_guidance_takes_back_an_approval_that_has_not_been_used(office):
    office.begin()
    office.must("approve")
    office.must("resume", "--guidance", "Wait, check the sidebands.")
    assert office.analysis.current(phase := office.analysis.unfinished).step("") == "4b-2-"
    assert gate.is_closed(office.analysis, phase)


def test_a_resume_that_is_refused_at_the_gate_has_saved_nothing(office):
    office.begin()
    other = ("resume", "--model", f"replay:{office.folder}/B")
    assert "has not passed" in office.do(*other, "--from-phase", "5")
    assert "has not passed" in office.do("record", office.folder / "kept")
    (office.root / FORM).write_text("# Approved by\nnot yet")
    assert "is no approval" in office.do(*other)
    (office.root / FORM).write_text("# Questions\nWhy?")
    office.replace("lumi.json", "37")
    assert "cannot answer yet" in office.do(*other)
    (office.root / FORM).unlink()
    write_atomic(office.root / "phase2_exploration/src/mine.py", "")
    for command in (other, (*other, "--from-phase", "3"), office.start()):
        assert "has been edited" in office.do(*command)


def test_a_second_run_keeps_what_it_does_not_name(office, monkeypatch):
    role = f"=replay:{office.folder}/B"
    office.begin("--max-cost", "5", "--gate", "2", "--codesign", "--role-model", f"fixer{role}")
    before = office.analysis.config
    office.must(*office.start())
    assert office.analysis.config == before
    office.must(*office.start("--max-cost", "9", "--gate", "3", "--role-model", f"writer{role}"))
    office.must("resume", "--gate", "4a")
    config = office.analysis.config
    assert (config.max_cost, config.gates) == (9, ["2", "3", "4a"])
    assert (config.model, set(config.models)) == (before.model, {"fixer", "writer"})

    with monkeypatch.context() as patch:
        patch.setenv("ATTOBARN_AGENT", "1")
        assert "Only a person" in office.do("resume", "--no-gate", "1")
    office.must("resume", "--no-gate", "1", "--no-gate", "phase2")
    assert (office.analysis.config.gates, office.worked) == (["3", "4a"], ["1", "2", "3"])


def test_a_corrected_run_keeps_its_limits_and_no_leave(office, monkeypatch):
    monkeypatch.setattr("attobarn.api.drive", lambda *_, **__: office.status)
    office.begin("--max-cost", "5", "--gate", "2", "--approve-unblinding")
    office.begin(blind="m > 140")
    config = office.analysis.config
    assert (config.max_cost, config.gates, config.approve_unblinding) == (5, ["2"], None)


@pytest.mark.thorough
@pytest.mark.parametrize("seed", range(3))
def test_the_record_of_any_sequence_of_commands_is_what_happened(office, seed):
    draw = random.Random(seed)
    settings = {"max_cost": 5.0, "gates": [], "model": f"replay:{office.folder}/A"}
    saw, refusals = {}, 0

    def inputs_now():
        paths = {name: office.folder / name for name in INPUTS}
        texts = {name: path.read_text() for name, path in paths.items() if path.exists()}
        return {
            what: [texts.get(name, "").strip() for name in INPUTS if INPUTS[name] == what]
            for what in INPUTS.values()
        }

    def command():
        """Its words, and what it does to the settings if it is accepted."""
        phase, cost = draw.choice(PHASES[:4]), float(draw.randrange(1, 9))
        model = f"replay:{office.folder}/{draw.choice('ABC')}"
        gates = list(dict.fromkeys([*settings["gates"], phase]))
        flags, sets = draw.choice(
            [
                ([], {}),
                (["--max-cost", cost], {"max_cost": cost}),
                (["--model", model], {"model": model}),
                (["--gate", phase], {"gates": gates}),
                (["--until", draw.choice([*PHASES, "6"])], {}),
            ]
        )
        back = ["--from-phase", draw.choice(PHASES[2:])]
        return draw.choice(
            [
                *[(["resume", *flags], sets)] * 3,
                (office.start(*flags), sets),
                (["resume", *back, *flags], sets),
                (["resume", *flags, "--guidance", " ", *back[: draw.choice([0, 2])]], sets),
                (["resume", "--no-gate", phase], {"gates": [g for g in gates if g != phase]}),
                (["approve"], {}),
                *[(["approve", "--despite-changes"], {})] * 2,
                (["supply", "--phase", phase, office.folder / draw.choice(USELESS)], {}),
                (["resume", *flags, "--software", office.folder / "tools"], sets),
            ]
        )

    write_atomic(office.folder / "paper.pdf", "%PDF")
    write_atomic(office.folder / "tools/fit.py", "")
    office.begin("--max-cost", "5", "--until", "2", "--software", office.folder / "tools")
    for _ in range(25):
        for work in office.worked:
            saw[work] = inputs_now()
        office.worked.clear()
        config, last = office.analysis.config, office.latest.phase
        assert {key: getattr(config, key) for key in settings} == settings
        saw = {phase.id: saw[phase.id] for phase in last.so_far} | (
            {"results": saw["results"]} if "results" in saw and not last.later else {}
        )
        latest = list(saw.values())[-1]
        expected = {
            (phase, what)
            for phase, seen in saw.items()
            for what in seen
            if seen[what] != latest[what]
        }
        told = {
            (phase, what)
            for who, things in re.findall(r"phases? ([\w, ]+?) saw ([^;.]+)", office.first_page)
            for phase in re.split(", | and ", who)
            for what in re.split(", | and ", things)
        }
        assert told == expected

        if draw.random() < 0.3:
            office.replace(draw.choice(list(INPUTS)), f"run,event,m\n1,1,{draw.randrange(2)}\n")
        words, sets = command()
        waits_at = re.match(r"Phase (\w+) has passed", office.status.message)
        if draw.random() < 0.1:
            (prompt := office.root / "prompt.md").rename(office.folder / "moved.md")
            assert office.do(*words)
            (office.folder / "moved.md").rename(prompt)
        if refusal := office.do(*words):
            refusals += 1
        else:
            settings |= sets
            if "--from-phase" in words:
                saw.pop("results", None)
        assert refusal or words[0] != "supply"
        if words == ["approve"] and waits_at:
            assert bool(refusal) == (saw[waits_at[1]] != inputs_now())
    assert 0 < refusals < 25


def test_git_takes_no_scratch_and_no_data_wherever_they_lie(office, template):
    def git(*words):
        command = ["git", "-C", office.root, *words]
        return subprocess.run(command, check=True, capture_output=True, text=True).stdout

    shutil.copytree(template, office.folder, dirs_exist_ok=True)
    root, full = office.root, "phase4c_inference_observed"
    (root / ".gitignore").write_text((root / ".gitignore").read_text() + "!/mine/\n")
    hidden = [
        *(f"{full}/rounds/1/{name}" for name in ("scratch/executor/a.csv", "rendered/a.json")),
        *(f"{full}/{name}/events.json" for name in ("outputs", "computed/0123", "logs")),
        *(f"{full}/computed/.run-x/work/a.json", f"{full}/outputs/figures/points.csv"),
        *("results/events.parquet", "views/full/data/a.csv", "data/a.csv", "export/data/a.csv"),
        "set_aside/old/phase4b_inference_partial/rounds/1/scratch/fixer/a.csv",
    ]
    kept = ["mine/a.csv", "region.py", "phase2_exploration/outputs/skim.csv"]
    for name in (*hidden, *kept):
        write_atomic(root / name, "HIDDEN" if name in hidden else "")
    git("init")
    git("add", "--all")  # As the released version did, under its .gitignore.
    assert hidden[-1] in git("ls-files")
    git("rm", "-r", "--cached", "data", "export")
    records = [path for path in root.glob("phase[12]*/**/*") if path.is_file()]

    office.edit(lambda settings: settings.update(model=f"replay:{office.folder}/A"))
    office.must("resume", "--from-phase", "3", "--until", "2")
    repository.commit(office.analysis, "Go back")
    committed = git("ls-tree", "-r", "--name-only", "HEAD").splitlines()
    assert [name for name in committed if b"HIDDEN" in (root / name).read_bytes()] == []
    assert {*kept, *(str(path.relative_to(root)) for path in records)} <= {*committed}
    assert any(re.fullmatch(rf"set_aside/.*/{full}/.*/executor.jsonl", name) for name in committed)
    assert git("status", "--porcelain") == ""


@pytest.mark.parametrize("name", ["{year}", "<year>", "$YEAR", "[2011]", 'it\'s "a b"', "{{a}}"])
def test_a_path_that_exists_is_no_pattern(tmp_path, name):
    write_atomic(path := tmp_path / name / f"{name}.csv", "")
    write_atomic(tmp_path / "2" / "other.csv", "")
    for entry in (path, path.parent, path.with_name("*.csv"), f"{name}/**/*.csv"):
        assert expand(str(entry), tmp_path) == [path]


@pytest.mark.parametrize("word", ["{year}", "<year>", "$YEAR", "${YEAR}", "{2011,2012}"])
def test_a_template_that_names_no_file_is_explained(tmp_path, word):
    for entry in (f"{word}/a.csv", f"run{word}.csv"):
        with pytest.raises(UsageError, match=re.escape(f"{word} is not filled in. Write *")):
            expand(entry, tmp_path)
