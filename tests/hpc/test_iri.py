import pytest
from support.iri_server import RESOURCE, Iri
from support.waiting import wait_for

from attobarn.errors import UsageError
from attobarn.hpc.errors import LoginNeeded, NotFound, ServiceError, Unsure
from attobarn.hpc.iri import Facility, JobSpec

TRUE = JobSpec(executable="true", name="mine")


@pytest.fixture(autouse=True)
def no_pauses(monkeypatch):
    monkeypatch.setattr("attobarn.hpc.iri.pause", lambda seconds: None)


def test_resources_come_from_all_pages_with_no_token(iri, monkeypatch):
    monkeypatch.delenv("IRI_ACCESS_TOKEN")
    iri.fail("/resources", 429, 2)
    found = [(each.id, each.kind) for each in Facility().resources()]
    assert found == [("scratch", "storage"), ("tape", "storage"), (RESOURCE, "compute")]
    with pytest.raises(LoginNeeded, match="Set IRI_ACCESS_TOKEN"):
        Facility().status(RESOURCE, "1")


def test_a_job_runs_and_its_output_is_read(iri, tmp_path):
    facility, log = Facility(), str(tmp_path / "out")
    spec = JobSpec(executable="sh", arguments=["-c", "echo é; exit 3"], stdout_path=log)
    iri.fail("/job", 429)
    job = facility.submit(RESOURCE, spec).id
    wait_for(lambda: facility.status(RESOURCE, job).ended)
    assert facility.status(RESOURCE, job).status.exit_code == 3
    assert facility.read(RESOURCE, log) == "é\n"
    with pytest.raises(NotFound, match="No such file"):
        facility.read(RESOURCE, log + "x")


def test_cancelling(iri):
    facility = Facility()
    job = facility.submit(RESOURCE, JobSpec(executable="sleep", arguments=["600"])).id
    facility.cancel(RESOURCE, job)
    assert facility.status(RESOURCE, job).state == "canceled"


@pytest.mark.parametrize("fault", [502, None])
@pytest.mark.parametrize("options", [(1, True), (2, True), (2, False)])
def test_a_lost_answer_never_makes_a_second_job(serve, options, fault):
    iri, facility = serve(Iri(*options)), Facility()
    for _ in range(3):
        facility.submit(RESOURCE, JobSpec(executable="true"))
    iri.fail("/job", fault, 1 if iri.idempotent else 2, accepted=True)
    try:
        job = facility.submit(RESOURCE, TRUE, key="k")
    except Unsure:
        assert options != (2, True)
        job = facility.find(RESOURCE, "mine")
    assert list(iri.jobs)[3:] == [job.id]
    assert facility.find(RESOURCE, "other") is None


def test_errors_carry_the_facilitys_words(iri):
    facility = Facility()
    with pytest.raises(NotFound, match=r"Job \.\./x not found"):
        facility.status(RESOURCE, "../x")
    with pytest.raises(UsageError, match="looks like"):
        Facility(iri.address)
    iri.token = "newer"
    with pytest.raises(LoginNeeded, match=r"expired.*fresh token"):
        facility.submit(RESOURCE, TRUE)
    assert len(iri.sent("/job")) == 1
    iri.down = True
    with pytest.raises(ServiceError, match="503: Try again later"):
        facility.resources()
