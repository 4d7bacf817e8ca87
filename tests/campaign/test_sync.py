"""Two sites, joined through the real Globus SDK by a stand-in that copies their folders."""

import pytest
from support.campaigns import Lab, end, submit
from support.globus_server import ENDPOINT, Globus

from attobarn.campaign.messages import Inbox
from attobarn.campaign.runs import stop_requested
from attobarn.campaign.sync import Syncer
from attobarn.errors import AttobarnError, UsageError


@pytest.fixture
def globus(tmp_path, monkeypatch):
    monkeypatch.setattr("globus_sdk.transport.RequestsTransport._retry_sleep", lambda *_: None)
    with Globus(tmp_path) as service:
        service.sign_in()
        for name, value in service.env.items():
            monkeypatch.setenv(name, value)
        yield service


@pytest.fixture
def sites(tmp_path, globus):
    with Lab(tmp_path / "east") as east, Lab(tmp_path / "west") as west:
        labs = {"east": east, "west": west}
        places = {
            name: {"collection": globus.collection(lab.root), "path": "/shared"}
            for name, lab in labs.items()
        }
        for name, lab in labs.items():
            lab.configure(sites=places)
            lab.env["ATTOBARN_SITE"] = name
        yield east, west


def run(lab, *numbers):
    return lab.do("run", *lab.script([*map(submit, numbers), end()], [end(finished=True)]))


def test_two_sites_work_through_an_outage_and_merge_with_nothing_lost(sites, globus):
    (east, west), globus.down = sites, True
    for lab, numbers in ((east, (1, 2)), (west, (2, 3))):
        said = run(lab, *numbers)
        assert "Ended: finished" in said
        assert said.count("Sync failed, and the campaign goes on") == 1
        assert lab.json("status")["results"] == 2
    globus.down = False
    globus.fail("/transfer", 429)
    globus.fail("/transfer", 502, accepted=True)
    said = west.do("sync")
    assert len(globus.transfers) == 2
    for copied in globus.copied.values():
        assert f": {len(copied)} files copied" in said

    assert east.json("results", "--all") == west.json("results", "--all")
    for lab in sites:
        rows = [(row["key"], row["status"]) for row in lab.json("results", "--all")]
        assert sorted(rows) == [
            ("x=1", "result"),
            ("x=2", "duplicate"),
            ("x=2", "result"),
            ("x=3", "result"),
        ]
        assert [lab.json("status")[name] for name in ("results", "duplicates")] == [3, 1]
    assert "x=3 already has a result" in east.do(
        "run", *east.script([submit(3), end(finished=True)])
    )


def test_a_run_sends_its_results_as_it_ends(sites):
    east, west = sites
    run(east, 4)
    assert list(west.results()) == ["x=4"]
    assert west.json("list", "--all")[0]["reason"].startswith("finished")


def test_instructions_and_drains_reach_the_other_site(sites, monkeypatch):
    east, west = sites
    monkeypatch.setenv("ATTOBARN_SITE", "east")
    inbox = Inbox(east.campaign, agent := east.keeper().run)
    east.do("sync")
    west.do("tell", "Go west.")
    west.do("stop", "--drain", "all")
    assert (inbox.new(), stop_requested(east.campaign, agent, "drain")) == ([], None)
    west.do("sync")
    assert inbox.new()[0].endswith("Go west.")
    assert stop_requested(east.campaign, agent, "drain")


def test_a_slow_transfer_is_not_doubled_and_its_trouble_is_told_once(sites, globus, monkeypatch):
    monkeypatch.setenv("ATTOBARN_SITE", "east")
    (campaign := sites[0].campaign).prepare()
    globus.paused, alerts = True, []
    syncer = Syncer(campaign, alerts.append)
    syncer.quietly()
    ((_, state),) = globus.transfers.values()
    state["status"] = "INACTIVE"
    syncer.quietly()
    syncer.quietly()
    assert (len(globus.transfers), len(alerts)) == (1, 1)
    assert "credentials expired" in alerts[0]


def test_what_a_person_must_do_is_said(sites, globus):
    globus.unconsented.update(globus.collections)
    with pytest.raises(AttobarnError, match="attobarn login globus --scope"):
        sites[0].do("sync")
    sites[0].env["ATTOBARN_SITE"] = "eats"
    with pytest.raises(UsageError, match="did you mean 'east'"):
        sites[0].do("sync")


def test_two_agents_share_a_transfer_and_the_last_records_follow_it(sites, globus, monkeypatch):
    monkeypatch.setenv("ATTOBARN_SITE", "east")
    (campaign := sites[0].campaign).prepare()
    globus.paused, alerts = True, []
    for _ in range(2):
        Syncer(campaign, alerts.append).quietly()
    assert (len(globus.transfers), alerts) == (1, [])
    globus.paused = False
    Syncer(campaign, alerts.append).finish()
    assert [state["status"] for _, state in globus.transfers.values()] == ["SUCCEEDED"] * 2


@pytest.mark.parametrize(
    ("site", "wrong", "said"),
    [("east", {"path": "/sahred"}, "finds no /sahred"), ("west", {"collection": ENDPOINT}, "404")],
)
def test_a_wrong_path_or_collection_is_not_taken_for_an_empty_site(sites, site, wrong, said):
    places = sites[0].campaign.config.model_dump()["sites"]
    sites[0].configure(sites=places | {site: places[site] | wrong})
    with pytest.raises(AttobarnError, match=said):
        sites[0].do("sync")


def test_a_result_withdrawn_at_one_site_is_run_again_at_another(sites):
    east, west = sites
    run(east, 4)
    west.do("withdraw", "x=4")
    west.do("sync")
    assert east.results() == {}
    run(east, 4)
    assert [row["status"] for row in west.json("results", "--all")] == ["result", "withdrawn"]
