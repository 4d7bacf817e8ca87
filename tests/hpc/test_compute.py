import json
import os
import uuid

import pytest
from support.globus_server import ENDPOINT
from support.waiting import wait_for

from attobarn.errors import UsageError
from attobarn.hpc.errors import NotFound, Unsure
from attobarn.hpc.globus.compute import TEMPLATES, Compute, Outcome

FACTOR = 2


def work(args, target):
    import os

    if args["x"] < 0:
        return FACTOR
    return {"y": args["x"] * target["ppn"], "pid": os.getpid()} if args["x"] else {1, 2}


def test_tasks_run_in_a_real_engine_and_every_id_gets_an_outcome(globus):
    compute = Compute(ENDPOINT)
    assert compute.online()
    function = compute.register(work)
    config = {"walltime": "12:00:00"}
    ids = [
        compute.submit(function, [{"x": x}, {"ppn": 3}], group=group, user_config=config)
        for x, group in zip((7, -1, 0), (str(uuid.uuid4()) for _ in range(3)), strict=True)
    ]
    assert globus.sent("/submit")[0].body["user_endpoint_config"] == config
    globus.expire_tokens()
    later = Compute(ENDPOINT)
    wait_for(lambda: all(later.outcome(task).state != "pending" for task in ids))
    good, uses_module, not_json, forgotten = map(later.outcome, [*ids, str(uuid.uuid4())])
    assert good.result["y"] == 21
    assert good.result["pid"] != os.getpid()
    assert (uses_module.state, not_json.state, forgotten.state) == ("failed", "failed", "unknown")
    assert "NameError: name 'FACTOR'" in uses_module.detail


@pytest.mark.parametrize("status", [502, 503, None])
def test_a_submission_whose_answer_is_lost_is_not_sent_again_but_found(globus, status):
    globus.online = False
    compute, group = Compute(ENDPOINT), str(uuid.uuid4())
    assert not compute.online()
    assert compute.find(group) is None
    globus.fail("/submit", status, accepted=True)
    with pytest.raises(Unsure):
        compute.submit(compute.register(work), [], group=group)
    assert list(globus.tasks) == [compute.find(group)]
    assert compute.outcome(compute.find(group)) == Outcome("pending", detail="waiting-for-ep")


def test_a_submission_is_sent_again_after_a_429_or_an_expired_token(globus):
    globus.online = False
    compute = Compute(ENDPOINT)
    function = compute.register(work)
    globus.expire_tokens()
    globus.fail("/submit", 429)
    task = compute.submit(function, [], group=str(uuid.uuid4()))
    assert (list(globus.tasks), len(globus.sent("/submit"))) == ([task], 3)


def test_wrong_use_is_named(globus):
    with pytest.raises(UsageError, match="UUID"):
        Compute("perlmutter")
    with pytest.raises(NotFound, match="could not be resolved"):
        Compute(str(uuid.uuid4())).online()
    with pytest.raises(UsageError, match="must be JSON"):
        Compute(ENDPOINT).submit(ENDPOINT, [{1}], group=ENDPOINT)


def test_a_pickled_result_is_never_loaded(globus):
    globus.tasks["t"] = {"task_id": "t", "status": "success", "result": "00\ngARLAS4=\n"}
    assert Compute(ENDPOINT).outcome("t").state == "failed"


# Parsl leaves open the socket with which it looks up an interface.
@pytest.mark.filterwarnings("ignore:unclosed <socket:ResourceWarning")
@pytest.mark.parametrize(
    ("system", "kind", "options"),
    [
        ("slurm", "SlurmProvider", {"partition": "debug", "qos": "q", "constraint": "gpu&hbm80g"}),
        ("pbs", "PBSProProvider", {"queue": "prod", "cpus_per_node": 64}),
    ],
)
def test_the_endpoint_makes_an_engine_of_each_template(system, kind, options):
    import pwd

    from globus_compute_endpoint.endpoint.config import utils
    from globus_compute_endpoint.endpoint.identity_mapper import MappedPosixIdentity

    path = TEMPLATES / system / "user_config_template.yaml.j2"
    schema = json.loads(path.with_name("user_config_schema.json").read_text())
    identity = MappedPosixIdentity(pwd.getpwuid(os.getuid()), [], None)

    def provider(config):
        config |= {"interface": "lo"}
        text = utils.render_config_user_template(
            None, path.read_text(), path, identity, schema, config
        )
        return utils.load_config_yaml(text).engine.executor.provider

    assert provider({}).walltime == "00:30:00"
    options |= {
        "account": "m1",
        "walltime": "12:00:00",
        "worker_init": 'module load x\necho "a: b"\n',
    }
    made = provider(options | {"num_nodes": 4})
    assert (type(made).__name__, made.nodes_per_block) == (kind, 4)
    assert made.worker_init.startswith(options.pop("worker_init"))
    assert {name: getattr(made, name) for name in options} == options
    with pytest.raises(Exception, match="waltime"):
        provider({"waltime": "1:00:00"})
