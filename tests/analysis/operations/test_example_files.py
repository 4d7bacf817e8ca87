"""Getting an example's files. Downloads go to a server on loopback."""

import hashlib
import json
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import pytest
import yaml

from attobarn.analysis.operations import examples
from attobarn.errors import AttobarnError, UsageError
from attobarn.resources import shipped

CONTENT = b"run,event,m\n1,1,91\n"


@pytest.fixture
def upstream(tmp_path, monkeypatch):
    """The folder that is served, with an example `tiny` that downloads its one file."""
    served = tmp_path / "served"
    served.mkdir()
    (served / "a.csv").write_bytes(CONTENT)
    handler = partial(SimpleHTTPRequestHandler, directory=served)
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        download = {
            "url": f"http://127.0.0.1:{server.server_port}/a.csv",
            "sha256": hashlib.sha256(CONTENT).hexdigest(),
        }
        example = tmp_path / "examples/tiny/example.yaml"
        example.parent.mkdir(parents=True)
        example.write_text(json.dumps({"downloads": {"data/a.csv": download}, "analysis": {}}))
        monkeypatch.setattr(examples, "shipped", lambda name: tmp_path / name)
        monkeypatch.setenv("ATTOBARN_CACHE", str(tmp_path / "cache"))
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        yield served
        server.shutdown()


def stage(target, data_dir=None):
    examples.stage_example("tiny", target, data_dir=data_dir, sandbox=None)
    return (target / "data/a.csv").read_bytes()


def test_a_download_is_kept_for_the_next_analysis(upstream, tmp_path):
    assert stage(tmp_path / "first") == CONTENT
    (upstream / "a.csv").unlink()
    assert stage(tmp_path / "second") == CONTENT


@pytest.mark.parametrize(("content", "cause"), [(b"other", "wrong checksum"), (None, "404")])
def test_a_bad_download_leaves_nothing_and_names_data_dir(upstream, tmp_path, content, cause):
    (upstream / "a.csv").unlink()
    if content:
        (upstream / "a.csv").write_bytes(content)
    with pytest.raises(AttobarnError, match=f"{cause}.*--data-dir"):
        stage(tmp_path / "target")
    assert not list(tmp_path.glob("target/*")) + list(tmp_path.glob("cache/downloads/*"))


def test_data_dir_is_used_with_a_warning_if_it_differs(upstream, tmp_path):
    local = tmp_path / "local"
    (local / "data").mkdir(parents=True)
    with pytest.raises(UsageError, match=r"lacks data/a\.csv"):
        stage(tmp_path / "target", local)
    (local / "data/a.csv").write_bytes(b"mine")
    (warning,) = examples.check_data_dir(examples.load_example("tiny"), local)
    assert "differs" in warning
    assert stage(tmp_path / "target", local) == b"mine"


@pytest.mark.parametrize("name", examples.example_names())
def test_an_examples_samples_are_the_files_that_it_stages(name):
    example = examples.load_example(name)
    declared = {file for sample in example.analysis["samples"].values() for file in sample["files"]}
    assert declared == {f"resources/{file}" for file in [*example.downloads, *example.generated]}
    assert yaml.safe_load((shipped("examples") / name / "recording/recording.json").read_text())
