import json

import pytest
from cryptography.hazmat.primitives.asymmetric import rsa
from cryptography.hazmat.primitives.serialization import Encoding, NoEncryption, PrivateFormat
from jwt.algorithms import RSAAlgorithm
from support.iri_server import CLIENT, RESOURCE, Iri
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


@pytest.mark.thorough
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
        Facility({"IRI_BASE_URL": iri.address})
    iri.token = "newer"
    with pytest.raises(LoginNeeded, match=r"expired.*fresh token"):
        facility.submit(RESOURCE, TRUE)
    assert len(iri.sent("/job")) == 1
    iri.down = True
    with pytest.raises(ServiceError, match="503: Try again later"):
        facility.resources()


@pytest.fixture(scope="module")
def key():
    return rsa.generate_private_key(65537, 2048)


@pytest.mark.parametrize("form", ["pem", "bare pem", "jwk"])
def test_a_clients_key_gives_token_after_token(serve, key, tmp_path, form):
    iri, path = serve(Iri()), tmp_path / "key"
    iri.public_key = key.public_key()
    pem = key.private_bytes(Encoding.PEM, PrivateFormat.TraditionalOpenSSL, NoEncryption()).decode()
    forms = {"pem": f"\ufeff{CLIENT}\n{pem}".replace("\n", "\r\n"), "bare pem": pem}
    jwk = {"client_id": CLIENT, "secret": RSAAlgorithm.to_jwk(key, as_dict=True)}
    path.write_text(forms.get(form) or json.dumps(jwk))
    given = {"IRI_BASE_URL": iri.url, "IRI_KEY_FILE": str(path)}
    with pytest.raises(UsageError, match="needs IRI_TOKEN_URL"):
        Facility(given).jobs(RESOURCE)
    given["IRI_TOKEN_URL"] = iri.issuer
    with pytest.raises(LoginNeeded, match="invalid_client"):
        Facility(given | {"IRI_CLIENT_ID": "another"}).jobs(RESOURCE)
    given |= {"IRI_CLIENT_ID": CLIENT} if form == "bare pem" else {}
    assert Facility(given).jobs(RESOURCE) == Facility(given).jobs(RESOURCE) == []
    assert len(iri.assertions) == 1

    iri.token, iri.lifetime = "expired", 0
    Facility(given).submit(RESOURCE, JobSpec(executable="true"))
    assert (len(iri.assertions), len(iri.jobs)) == (2, 1)
    iri.requests.clear()
    Facility(given).status(RESOURCE, "7000")
    assert [request.method for request in iri.requests] == ["POST", "GET"]  # Renewed in time.

    path.write_text(pem[:200])
    with pytest.raises(UsageError, match="no private RSA key"):
        Facility(given).jobs(RESOURCE)


def test_a_token_file_is_read_anew(iri, tmp_path):
    facility = Facility(iri.env | {"IRI_ACCESS_TOKEN_FILE": str(tmp_path / "token")})
    for token in ("first", "second"):
        iri.token = token
        (tmp_path / "token").write_text(f"{iri.token}\n")
        assert facility.jobs(RESOURCE) == []
