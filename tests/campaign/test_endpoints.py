"""The endpoint templates, through the endpoint's own renderer and loader."""

import json
import os
import pwd

import pytest
import yaml
from click.testing import CliRunner

from attobarn.cli.campaign import campaign
from attobarn.errors import UsageError

# Every key that CAS-Framework's own system files send.
USUAL = {"account": "hep", "queue": "debug", "num_nodes": 4, "walltime": "12:00:00"}
USUAL |= {"init_blocks": 0, "min_blocks": 0, "max_blocks": 2, "max_retries_on_system_failure": 0}


def rendered(folder, options):
    from globus_compute_endpoint.endpoint.config import utils
    from globus_compute_endpoint.endpoint.identity_mapper import MappedPosixIdentity

    template = folder / "user_config_template.yaml.j2"
    schema = json.loads((folder / "user_config_schema.json").read_text())
    user = MappedPosixIdentity(pwd.getpwuid(os.getuid()), [], None)
    text = utils.render_config_user_template(
        None, template.read_text(), template, user, schema, options
    )
    config = yaml.safe_load(text)
    if interface := options.get("interface"):
        assert config["engine"]["address"] == {"type": "address_by_interface", "ifname": interface}
    # With no address, Parsl would ask a public service for this machine's.
    config["engine"]["address"] = "127.0.0.1"
    return utils.load_config_yaml(yaml.safe_dump(config)).engine.executor.provider


@pytest.mark.parametrize(("scheduler", "queue"), [("slurm", "partition"), ("pbs", "queue")])
def test_a_template_gives_the_provider_that_a_bucket_asks_for(tmp_path, scheduler, queue):
    command = ["endpoint", scheduler, str(tmp_path)]
    CliRunner().invoke(campaign, command, catch_exceptions=False)
    assert rendered(tmp_path, {}).walltime == "00:30:00"
    lines = 'module load x\necho "a: b"'
    provider = rendered(tmp_path, USUAL | {"worker_init": lines, "interface": "ib0"})
    assert type(provider).__name__.lower().startswith(scheduler)
    assert (provider.walltime, provider.nodes_per_block, provider.max_blocks) == ("12:00:00", 4, 2)
    assert (getattr(provider, queue), provider.account) == ("debug", "hep")
    assert provider.worker_init.strip() == lines
    with pytest.raises(Exception, match="acount"):
        rendered(tmp_path, {"acount": "hep"})
    with pytest.raises(UsageError, match="already has"):
        CliRunner().invoke(campaign, command, catch_exceptions=False)
