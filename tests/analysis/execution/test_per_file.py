"""Code with a step for each file, and a merge."""

import json
import re
import statistics
import subprocess
import sys

import pytest
from support.analyst import CODE, bash, events, pdf_text, submit, usual_calls, write
from support.cluster import PROJECT

EACH = """
import csv, json, barn
(path,) = barn.files(barn.sample)
masses = [float(row["m"]) for row in csv.DictReader(path.open())]
(barn.output / "masses.json").write_text(json.dumps(masses))
"""
MERGE = """
import json, barn
masses = [m for part in barn.parts("data") for m in json.loads((part / "masses.json").read_text())]
(barn.output / "all.json").write_text(json.dumps(masses))
"""
MAIN = re.sub(
    r"masses = .*", 'import json; masses = json.loads((barn.merged / "all.json").read_text())', CODE
)


def authored(each=EACH):
    files = {"main.py": MAIN, "each/skim.py": each, "merge/add.py": MERGE}
    files |= {"each/run.sh": "python code/each/skim.py", "merge/run.sh": "python code/merge/add.py"}
    writes = [write(f"code/{name}", text) for name, text in files.items()]
    return [*usual_calls("1-1-executor")[:-1], *writes]


def spread(user, count, save):
    """Deal the events out to files, and return the masses that are not blinded."""
    (user.folder / "many").mkdir()
    for number in range(count):
        save(user.folder / f"many/part{number:02}", events()[number::count])
    return [m for _, _, m in events() if not 120 < m < 130]


def as_csv(stem, rows):
    lines = [("run", "event", "m"), *rows]
    stem.with_suffix(".csv").write_text("".join(",".join(map(str, row)) + "\n" for row in lines))


def run(user, *more, **options):
    arguments = [str(a).replace("data/events.csv", "many") for a in user.start_arguments(*more)]
    return user.attobarn(*arguments, **options)


def results(user, folder="phase1_strategy/outputs"):
    return json.loads((user.root / folder / "results.json").read_text())


def ran(said, run):
    return sorted(re.findall(rf"\[run {run}, job \d+\] \w+/data/(\S+) (is done|failed)", said))


def test_only_files_that_failed_or_changed_are_run_again(user, analyst):
    visible = spread(user, 6, as_csv)
    flaky = user.folder / "software/.flaky"
    flaky.parent.mkdir()
    flaky.write_text("part04.csv")
    each = EACH + f"assert path.name != open({str(flaky)!r}).read(), 'a bad night'"
    each += (
        "\nimport os; assert os.listdir(path.parent) + os.listdir('code') == [path.name, 'each']"
    )

    def mend():
        flaky.write_text("")
        return [bash("echo '# A change elsewhere.' >> code/main.py"), submit()]

    analyst.script = {
        "1-1-executor": [[*authored(each), ("check", {}), bash("ls /job/merged")]],
        "1-2-fixer": [mend],
        "1-2-critical": [[bash("cp -r /job/code . && bash code/run.sh && echo runs")]],
        "2-1-executor": [[bash("echo '# A change.' >> code/each/skim.py")]],
    }
    analyst.script["1-1-executor"].append([submit()])
    (user.folder / "more.yaml").write_text("file_jobs: 3\nsoftware: [software]\n")
    said = run(user, "--config", "more.yaml", "--until", "2")
    *_, checked, listed = analyst.results("1-1-executor")
    assert "a trial, without 4 of the files" in checked
    assert "all.json" in listed
    # Each of the author's two trials ran two files.
    assert "2 of 6 files to run, in 2 jobs" in said
    assert "1 of 1 files failed" in said
    logged = user.attobarn("logs", "-n", "mean")
    assert ran(logged, "1-1") == [("part04.csv", "failed"), ("part05.csv", "is done")]
    assert "On data/data/part04.csv" in analyst.task("1-2-fixer")
    assert "a bad night" in analyst.task("1-2-fixer")
    assert "[run 1-2, split] 0 of 6" in said
    assert "runs" in analyst.results("1-2-critical")[0]
    assert "[run 2-1, split] 4 of 6 files to run, in 3 jobs" in said
    assert results(user)["mean"]["value"] == pytest.approx(statistics.fmean(visible))

    # A row that is added to one file also hides its event in another.
    run_number, event, _ = next(row for row in events()[1::6] if row[2] in visible)
    with (user.folder / "many/part03.csv").open("a") as file:
        file.write(f"{run_number},{event},125\n")
    before = set((user.root / "parts").glob("*/masses.json"))
    user.resume("--until", "3")
    assert len(set((user.root / "parts").glob("*/masses.json")) - before) == 2
    assert results(user, "phase3_selection/outputs")["events"]["value"] == len(visible) - 1


def test_each_view_gets_its_own_runs_and_the_full_one_waits_for_the_gate(user, analyst):
    spread(user, 3, as_csv)
    study = "import barn; n = barn.main_result('events')['value']\n"
    study += "barn.result('half', n / 2, kind='count')"
    beside = [
        write("code/diagnostics/run.sh", "python code/diagnostics/study.py"),
        write("code/diagnostics/study.py", study),
    ]
    analyst.script = {
        "1-1-executor": [[*authored(), submit()]],
        "4c-1-executor": [[*beside, *usual_calls("4c-1-executor")]],
    }
    said = run(user)
    assert "[run 4b-seal, split] 3 of 6" in said
    assert "waits for a person" in user.snakemake("parts/plans/4c-seal/plan.json", status=1)
    user.attobarn("approve", "-n", "mean")
    assert "[run 4c-seal, split] 3 of 6" in user.resume()
    assert results(user, "results")["events"]["value"] == len(events())
    assert results(user, "results")["half"]["value"] == len(events()) / 2
    note = pdf_text(user.status()["note"])
    assert "The result mean moves by" in note
    assert "Diagnostics were added after unblinding" in note
    assert "They newly record half" in note
    assert "The code changed after unblinding" not in note


@pytest.mark.exhaustive
def test_files_from_xrootd_on_slurm_equal_one_file(containers, slurm_installed):
    """The script that is meant for 10,000 files. So few do not outweigh an analysis' own."""
    options = ["--files=70", "--kilobytes=50", "--budget=10", "--jobs=2", "--until=1"]
    command = [sys.executable, PROJECT / "scripts/size_run.py", *options]
    done = subprocess.run(command, capture_output=True, text=True, timeout=1200)
    assert done.returncode == 0, done.stdout + done.stderr
    assert "2 fetch" in done.stdout and "2 each_file" in done.stdout
