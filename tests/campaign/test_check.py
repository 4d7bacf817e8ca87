"""Task files and settings: what `check` finds, and what it lets pass."""

import json
import textwrap

import pytest
from click.testing import CliRunner
from support.campaigns import end

from attobarn.cli.campaign import campaign
from attobarn.errors import AttobarnError

HEAD = """import math
JOB_DESC, JOB_SCHEMA, SCALE = "A job.", {"mass": float}, 2
def job_key(args):
    return str(args["mass"])
"""
TRY = ("--try", '{"mass": 3}')


def write(lab, body, more=""):
    function = f"def remote_fn(args, target):\n{textwrap.indent(body, '    ')}\n"
    (lab.root / "task.py").write_text(HEAD + function + more)


@pytest.mark.parametrize(
    ("body", "more", "problem"),
    [
        ("return math.pi", "", "line 6: remote_fn uses `math`"),
        ("return [SCALE for _ in 'a']", "", "uses `SCALE`"),
        ("return max(1)", "def max(x): ...", "uses `max`"),
        ("import task", "", "imports task, which lies beside"),
        ("return args['mas']", "", "not in JOB_SCHEMA; did you mean 'mass'"),
        ("return target['gpus']", "", "not in the target of here"),
        ("seen = {1}\nreturn {'seen': seen}", "", "line 6: remote_fn returns `{1}`"),
        ("import pathlib\nreturn [pathlib.Path()]", "", "cannot be stored as JSON"),
        ("pass", "def job_key(): ...", "job_key must be a function that takes (args)"),
        ("pass", "def preflight(): return ['No licence.']", "preflight: No licence."),
        ("pass", "def local_fn(args): ...", "must define LOCAL_DESC"),
        ("pass", "JOB_SCHEMA = {'mass': 'float'}", "Give a Python type"),
        ("pass", "remote_fn = lambda args, target: 1", "must be a plain `def`"),
        ("pass", "1 / 0", "line 7: ZeroDivisionError"),
        ("return (", "", "SyntaxError"),
    ],
)
def test_reading_the_task_finds_it_and_a_run_does_not_start(lab, body, more, problem):
    write(lab, body, more)
    for command in (["check"], ["run", *lab.script()]):
        with pytest.raises(AttobarnError) as raised:
            lab.do(*command)
        assert problem in str(raised.value)


@pytest.mark.parametrize(
    "body",
    [
        "import math\nreturn math.pi",
        "def twice(args): return args[0]\nreturn twice([1])",
        "return target['gpus'] if target['ppn'] > 1 else 0",
        "return args['width'] if 'width' in args else 0",
        "import hist\nreturn {'counts': hist.Hist().values()}",
        "import multiprocessing\nreturn multiprocessing.Pool().map(abs, [1])",
        "global count\ncount = 1\nreturn count",
    ],
)
def test_what_may_work_is_not_refused(lab, body):
    write(lab, body)
    assert lab.do("check").endswith("Ready for here.\n")


@pytest.mark.parametrize(
    ("body", "more", "problem"),
    [
        ("return {'a': [iter([])]}", "", "result['a'][0] is of type list_iterator"),
        ("return 'x' * 2**20", "", "over 1 MiB"),
        ("return 1 / 0", "", 'File "remote_fn", line 6'),
        ("import os\nos._exit(9)", "", "ended with status 9"),
        ("return {'cube': 1}", "", "The objective, square, is not a number"),
        ("pass", "def job_key(args): return 1", "job_key must return a string"),
        ("pass", "import uuid\ndef job_key(args): return uuid.uuid4().hex", "two keys"),
        ("pass", "def bucket_for(args): return 'defualt'", "did you mean 'default'"),
        ("pass", "JOB_SCHEMA['width'] = float", "do not fit JOB_SCHEMA: width"),
    ],
)
def test_a_trial_finds_it(lab, body, more, problem):
    write(lab, body, more)
    with pytest.raises(AttobarnError) as raised:
        lab.do("check", *TRY)
    assert problem in str(raised.value)


def test_a_job_past_its_walltime_is_ended(lab):
    lab.configure(systems={"here": lab.system(buckets={"b": {"walltime": "00:00:01"}})})
    lab.hold()
    keeper = lab.keeper()
    keeper.start(2)
    keeper.collect()
    assert "past its walltime of 1 s" in lab.json("results", "--all")[0]["error"]


def test_a_new_campaign_passes(lab, tmp_path):
    lab.root = tmp_path / "new"
    CliRunner().invoke(campaign, ["init", str(lab.root)])
    assert lab.do("check") == "Tried x=0,y=0 here: value=1\nReady for local.\n"


def test_a_campaign_in_cas_frameworks_shape_runs_as_windows_saved_it(lab):
    task = """
        import sys
        JOB_DESC, JOB_SCHEMA = "Count ranks.", {"size": int, "env": dict}
        def job_key(args): return f"n{args['size']}"
        def bucket_for(args): return "large" if args["size"] > 5 else "small"
        if sys.version_info > (3,):
            def remote_fn(args, target):
                import array
                open("outcome.json", "w").close()
                return array.array("d", [target["nranks"], target["ppn"], target["gpus"], 1e999])
    """
    buckets = {"small": {"user_config": {"queue": "debug"}}, "large": {"num_nodes": 8}}
    system = {"endpoint": "11111111-2222-4333-8444-555555555555", "ppn": 4, "buckets": buckets}
    system |= {"target": {"gpus": 3}, "notes": "Ours.", "backend": "local"}
    config = {"_comment": "", "systems": {"first": {"endpoint": "x"}, "polaris": system}}
    for name, text in {
        "task.py": textwrap.dedent(task),
        "config.json": json.dumps(config | {"poll_seconds": 0.05}, indent=1),
    }.items():
        (lab.root / name).write_text(text, encoding="utf-8-sig", newline="\r\n")
    lab.env["SYSTEM"] = "polaris"
    job = ("submit_job", {"args": {"size": 9, "env": {}}, "prediction": "p"})
    said = lab.do("run", *lab.script([job, end()], [end(finished=True)]))
    assert said.startswith("Warning: config.json: unknown key 'systems.polaris.notes'")
    assert lab.campaign.config.systems["first"].backend == "globus"
    stored = json.loads((lab.campaign.shared / "results.jsonl").read_text())
    assert stored["result"] == {"result": [32, 4, 3, "inf"]}


@pytest.mark.parametrize(
    ("settings", "problem"),
    [
        ({"Budget": {}}, "config.json: unknown key 'Budget'; did you mean 'budget'"),
        ({"budget": {"node-hours": 1}}, "did you mean 'node_hours'"),
        ({"budget": {"jobs": 0}}, "budget.jobs: Input should be greater than 0"),
        ({"systems": {"a": {}}}, 'give a "backend"'),
        ({"systems": {"a": {"backend": "slrum"}}}, "did you mean 'slurm'"),
        ({"systems": {"../a": {"backend": "local"}}}, "a name has up to 64"),
        ({"systems": {"a": {"backend": "local", "buckets": {"b": {"walltime": "30"}}}}}, "HH:MM"),
    ],
)
def test_bad_settings_are_named(lab, settings, problem):
    lab.configure(**settings)
    with pytest.raises(AttobarnError, match=problem):
        lab.do("check")


def test_another_programs_logbook_is_not_overwritten(lab):
    lab.campaign.shared.mkdir()
    (lab.campaign.shared / "LOGBOOK.md").write_text("Months of work.")
    with pytest.raises(AttobarnError, match="already holds LOGBOOK"):
        lab.do("run", *lab.script())
    assert [path.read_text() for path in lab.campaign.shared.iterdir()] == ["Months of work."]
