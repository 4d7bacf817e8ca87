import shutil

import pytest
from support.analyst import bash
from support.file_server import serve

from attobarn.analysis.data.addresses import is_signed
from attobarn.analysis.operations.creation import create
from attobarn.analysis.state.config import make_config
from attobarn.errors import UsageError
from attobarn.sandbox.images import build_image


def test_an_address_is_fetched_blinded_and_profiled(user, analyst):
    build_image("fetch")
    analyst.script["1-1-executor"] = [[bash("cat /job/profile.md; ls /job/data/data")]]
    files = {}
    with serve(files) as server:
        (user.folder / "more.list").write_text(f"{server.url}/open/more.csv?key=secret\n")
        arguments = ("--data", "more.list", "--until", "1")
        assert "more.csv: the server has no such file" in user.run(*arguments, status=1)
        assert not analyst.asked

        files["more.csv"] = b"".join(user.data.read_bytes().splitlines(keepends=True)[:-1])
        assert "secret" not in user.run(*arguments)
        visible = len((user.root / "views/blinded/data/more.csv").read_text().split()) - 1
        assert 0 < visible < 400 and len(server.requests) == 2
        fact = f"{visible} events occur in several files"
        assert fact in analyst.task("1-1-executor") and fact in analyst.results("1-1-executor")[0]
        assert not any(b"secret" in log.read_bytes() for log in user.root.glob("logs/**/*.log"))

        shutil.rmtree(user.root / "resources")
        assert "fetch " in user.snakemake("--dry-run", "--until", "phase2", "--quiet", "rules")


def test_one_address_cannot_be_both_observed_and_simulated(user):
    with serve({}) as server:
        address = f"{server.url}/open/a.csv"
        assert "holds the observed data" in user.run("--data", address, "--mc", address, status=2)


@pytest.mark.parametrize("query", ["authz=hush", "a=1&X-Amz-Signature=hush", "t=" + "hush" * 5])
def test_a_signed_url_is_not_written_where_git_takes_it(tmp_path, query):
    url = "https://example.org/a.root"
    sample = {"kind": "mc", "files": [f"{url}?{query}"]}
    settings = {"name": "a", "type": "search", "model": "ollama", "samples": {"mc": sample}}
    with pytest.raises(UsageError, match="seems to hold a token") as refusal:
        create(make_config(settings), "What?", tmp_path, print)
    assert "hush" not in str(refusal.value) and not any(tmp_path.iterdir())
    assert not is_signed(f"{url}?download=1")
