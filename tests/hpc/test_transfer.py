import shlex
import stat
import subprocess
import sys
from urllib.parse import parse_qs, urlsplit

import pytest
from click.testing import CliRunner
from support.globus_server import CODE, TRANSFER_SCOPE

from attobarn.cli.login import login
from attobarn.hpc.errors import LoginNeeded, NotFound, ServiceError
from attobarn.hpc.globus import auth
from attobarn.hpc.globus.transfer import Transfer


@pytest.fixture
def sites(globus, tmp_path):
    (tmp_path / "site a/run/sub").mkdir(parents=True)
    for name in ("1.root", "2 é.root", "sub/3.root", "4.partial"):
        (tmp_path / "site a/run" / name).write_text(name)
    return globus.collection(tmp_path / "site a"), globus.collection(tmp_path / "site b")


def test_a_folder_is_copied_once_through_lost_answers_429s_and_an_expired_token(
    globus, sites, tmp_path
):
    transfer, before = Transfer(), auth.token_file("transfer").read_text()
    globus.expire_tokens()
    globus.fail("/submission_id", 429, 2)
    globus.fail("/transfer", 502, accepted=True)
    options = {"recursive": True, "sync": "checksum", "exclude": ["*.partial"]}
    task = transfer.submit(*sites, [("/run", "/copy")], label="a\nb" * 99, **options)
    assert list(globus.transfers) == [task]
    assert (tmp_path / "site b/copy/2 é.root").read_text() == "2 é.root"
    copied = sorted(target for _, target in globus.copied[task])
    assert copied == ["/copy/1.root", "/copy/2 é.root", "/copy/sub/3.root"]
    again = transfer.task(transfer.submit(*sites, [("/run", "/copy")], **options))
    assert (again.ended, again.files_transferred, again.files_skipped) == (True, 0, 3)
    assert auth.token_file("transfer").read_text() != before
    assert stat.S_IMODE(auth.token_file("transfer").stat().st_mode) == 0o600


def test_a_missing_file_is_shown_while_globus_retries_it_and_can_be_cancelled(sites):
    transfer = Transfer()
    task = transfer.submit(*sites, [("/nothing", "/x")])
    assert (transfer.task(task).ended, transfer.task(task).problem) == (False, "FILE_NOT_FOUND")
    transfer.cancel(task)
    assert (transfer.task(task).status, transfer.task(task).problem[:8]) == ("FAILED", "CANCELED")


def test_lists_follow_pages(globus, sites, tmp_path):
    transfer = Transfer()
    tasks = [transfer.submit(*sites, [("/run/1.root", f"/{n}")]) for n in range(5)]
    assert [task.task_id for task in transfer.tasks()] == tasks[::-1]
    more = [globus.collection(tmp_path / f"site {n}") for n in range(3)]
    assert [each.id for each in transfer.collections("site")] == [*sites, *more]
    assert [each.name for each in transfer.ls(sites[0], "/run", offset=2)] == ["4.partial", "sub"]
    with pytest.raises(NotFound, match="'/typo' not found"):
        transfer.ls(sites[0], "/typo")


def test_an_outage_is_an_error_with_no_token_in_it(globus):
    globus.down = True
    with pytest.raises(ServiceError, match=r"^Globus Transfer answered 503: Try again later\.$"):
        Transfer().tasks()


def test_missing_consent_is_not_retried_and_its_command_asks_for_the_scope(globus, tmp_path):
    collection = globus.collection(tmp_path, consent=False)
    with pytest.raises(LoginNeeded) as raised:
        Transfer().ls(collection, "/")
    assert len(globus.sent("/ls")) == 1
    command = shlex.split(str(raised.value).partition("run: ")[2])
    scope = f"{TRANSFER_SCOPE}[*https://auth.globus.org/scopes/{collection}/data_access]"
    for arguments in (command[2:], ["globus", "--collection", collection]):
        done = CliRunner().invoke(login, arguments, input=f"{CODE}\n")
        address = next(word for word in done.stderr.split() if word.startswith("http"))
        assert done.exit_code == 0
        assert scope in parse_qs(urlsplit(address).query)["scope"][0].split()


def test_signing_in_and_out(globus):
    def run(*options, typed=""):
        command = [sys.executable, "-m", "attobarn", "login", "globus", *options]
        return subprocess.run(command, input=typed, capture_output=True, text=True)

    globus.expire_tokens(refresh_too=True)
    with pytest.raises(LoginNeeded, match=r"invalid_grant.*run: attobarn login globus$"):
        Transfer().tasks()
    wrong = run(typed="wrong\n")
    assert (wrong.returncode, "Traceback" in wrong.stderr) == (1, False)
    assert CliRunner().invoke(login, ["globus"]).exit_code == 2
    done = run(typed=f" {CODE} \r\n")
    assert done.returncode == 0
    assert not [token for token in globus.refresh if token in done.stdout + done.stderr]
    assert Transfer().tasks() == []
    assert CliRunner().invoke(login, ["globus", "--logout"]).exit_code == 0
    assert globus.refresh == globus.access == {}
    with pytest.raises(LoginNeeded, match="Not signed in"):
        Transfer()


def test_a_service_identity_needs_no_login(globus, monkeypatch):
    auth.log_out()
    monkeypatch.setenv("GLOBUS_COMPUTE_CLIENT_SECRET", "secret")
    with pytest.raises(LoginNeeded, match="CLIENT_ID"):
        Transfer()
    monkeypatch.setenv("GLOBUS_COMPUTE_CLIENT_ID", "11111111-2222-4333-8444-555555555555")
    assert Transfer().tasks() == []
