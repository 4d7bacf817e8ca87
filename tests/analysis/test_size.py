"""Many files, and remote ones: their mounts, skims, shares and batches, and `clean`."""

import gzip
import json
import os
import shutil
import tempfile
from pathlib import Path

import pytest
import uproot
from support import many
from support.file_server import serve

from attobarn.analysis.blinding import checksums, fetching, inputs, shares, shelves
from attobarn.analysis.blinding.books import accounts
from attobarn.analysis.blinding.mounts import phase_sandbox
from attobarn.analysis.blinding.views import build_view, secret_of
from attobarn.analysis.data.worker import Inputs
from attobarn.analysis.execution import batches
from attobarn.analysis.execution.file_by_file import Parts
from attobarn.analysis.operations.cleaning import clean
from attobarn.analysis.scheduling.locks import controller_lock
from attobarn.analysis.state.config import make_config, write_config
from attobarn.analysis.state.folder import CONFIG, Analysis, Round
from attobarn.errors import UsageError
from attobarn.files import sha256, write_atomic
from attobarn.sandbox import ROOT
from attobarn.sandbox.images import build_image
from attobarn.sandbox.mounts import MAX_SINGLE

COUNT = MAX_SINGLE + 6


def declared(root, samples, **more):
    settings = {"name": "many", "type": "measurement", "samples": samples, "secret": "s", **more}
    write_config(root / CONFIG, make_config(settings))
    return Analysis(root)


def of_texts(root, folder, count=COUNT):
    """Files of no known format are shown as they are, with no worker to describe them."""
    for number in range(count):
        write_atomic(folder / f"{number}.dat", str(number))
    write_atomic(folder / "observed.csv", "hidden")
    analysis = declared(root, {"mc": {"kind": "mc", "files": [f"{folder}/*.dat"]}})
    build_view(analysis, "blinded")
    return analysis


@pytest.fixture
def elsewhere(tmp_path):
    if (
        not os.access("/dev/shm", os.W_OK)
        or Path("/dev/shm").stat().st_dev == tmp_path.stat().st_dev
    ):
        pytest.skip("There is no second file system.")
    with tempfile.TemporaryDirectory(dir="/dev/shm") as folder:
        yield Path(folder)


@pytest.mark.parametrize("way", ["linked", "copied", "bound"])
def test_many_files_are_one_mount(containers, tmp_path, elsewhere, monkeypatch, way):
    monkeypatch.setattr(checksums, "TICK_SECONDS", 0)
    monkeypatch.setattr(shelves, "MAX_COPIED_BYTES", 1000 if way == "copied" else 0)
    folder = tmp_path / "in" if way == "linked" else elsewhere
    analysis = of_texts(tmp_path / "analysis", folder)

    def shown(command, **more):
        where = analysis, analysis.phases[0], tmp_path / "work"
        sandbox = phase_sandbox(*where, with_data=True, more=[], **more)
        (mount,) = (m for m in sandbox.mounts if m.target.startswith(f"{ROOT}/data"))
        assert bool(mount.bound) == (way == "bound")
        (folder / "later.csv").write_text("hidden")
        return sandbox.capture(f"cd /job/data/mc; {command}")[1].decode().split()

    assert shown("ls -A | wc -l; cat 7.dat; (echo >7.dat) 2>/dev/null") == [str(COUNT), "7"]
    assert (folder / "7.dat").read_text() == "7"
    with monkeypatch.context() as patch:  # To be linked is no reason for being read again.
        patch.setattr(checksums, "content_of", None)
        inputs.files(analysis)
    (tmp_path / "other").write_text("swapped")
    assert shown("cat 7.dat", swaps={folder / "7.dat": tmp_path / "other"}) == ["swapped"]

    before = (folder / "7.dat").stat()
    (folder / "7.dat").write_text("8")
    os.utime(folder / "7.dat", ns=(before.st_atime_ns, before.st_mtime_ns))
    build_view(analysis, "blinded")
    assert shown("cat 7.dat") == ["8"]


def test_a_worker_has_few_mounts_for_many_folders(tmp_path):
    given = Inputs()
    folders = [tmp_path / top / str(number) for top in "ab" for number in range(2 * MAX_SINGLE)]
    places = {folder: Path(ROOT, given.folder(folder)) for folder in folders}
    mounts = given.mounts()
    assert len(mounts) == MAX_SINGLE + 2
    for folder, place in places.items():
        (mount,) = (m for m in mounts if place.is_relative_to(m.target))
        assert mount.source / place.relative_to(mount.target) == folder


def test_the_note_names_only_some_of_many_changed_files():
    told = list(inputs.changes({"mc": {}}, {"mc": {f"mc/{n}.root": "0" for n in range(10_000)}}))
    assert len(told) == 21 and told[-1].startswith("9980 more of the simulation files were")


EACH = """
import gzip, os, sys, time, barn, numpy.random, helper
(path,) = barn.files(barn.sample)
assert os.listdir(path.parent) == [path.name] and os.listdir("code") == ["each"]
assert __name__ == "__main__" and not helper.seen and not os.path.exists("/tmp/left")
helper.seen.append(open("/tmp/left", "w"))
os.remove("code/each/helper.py")
number = int(path.read_text())
never_closed = open(barn.output / "drawn", "w")
never_closed.write(str(numpy.random.random()))
helper.packed = gzip.open(barn.output / "packed", "wt")
helper.packed.write("whole")
print("said")
if number == 1:
    raise ValueError("a bad file")
if number == 2:
    time.sleep(60)
if number == 3:
    (barn.output / "link").symlink_to("/etc/passwd")
if number == 4:
    os.environ["BARN_CORES"] = "2"
    slices = barn.spread(lambda start, stop: (start, stop, os.getpid()), 5, step=2)
    assert [each[:2] for each in slices] == [(0, 2), (2, 4), (4, 5)] and slices[0][2] != os.getpid()
"""


def test_files_that_share_a_container_share_nothing_else(containers, tmp_path, monkeypatch):
    analysis = of_texts(tmp_path / "analysis", tmp_path / "in", 7)
    analysis.config.compute_timeout = 2
    code = Round(analysis, analysis.phases[0], 1).code
    files = {"each/run.sh": "set -e\npython code/each/a.py\n", "each/a.py": EACH}
    for name, text in (files | {"each/helper.py": "seen = []", "merge/run.sh": ""}).items():
        write_atomic(code / name, text)
    parts = Parts(analysis, analysis.phases[0], code)
    monkeypatch.setattr(parts, "run", None)
    raised, late, linked = parts.merge().problems
    assert "1.dat" in raised and "ValueError: a bad file" in raised
    assert "2.dat" in late and "more than the limit of 2 s" in late
    assert "3.dat" in linked and "not a readable plain file" in linked
    drawn = [path.read_text() for path in parts.store.glob("*/drawn")]
    assert len(set(drawn)) == 4
    assert {gzip.decompress(p.read_bytes()) for p in parts.store.glob("*/packed")} == {b"whole"}
    assert {path.read_text() for path in parts.store.glob("*/run.log")} == {"said\n"}

    write_atomic(parts.store / ("0" * 32) / "old", "x" * 1000)
    with controller_lock(analysis), pytest.raises(UsageError, match="being run"):
        clean(analysis)
    assert clean(analysis, dry_run=True).runs == clean(analysis).runs == 1000
    assert clean(analysis).runs == 0 and len(parts.pending) == 3


@pytest.mark.parametrize(
    ("text", "call"),
    [
        (
            "#!/bin/bash\nset -euo pipefail\n\nexec python3 code/each/a.py\n",
            "python3 code/each/a.py",
        ),
        ("python code/each/a.py --fast", None),
        ("export A=1\npython code/each/a.py", None),
        ("python code/each/a.py\npython code/each/b.py", None),
        ("python code/each/a.py > out/log", None),
        ("", None),
    ],
)
def test_only_a_plain_call_is_forked(tmp_path, text, call):
    (tmp_path / "run.sh").write_text(text)
    assert batches.plain_script(tmp_path / "run.sh") == call


def fetched(analysis):
    for mark in fetching.due(analysis, fetching.remote(analysis)):
        fetching.fetch_share(analysis, Path(mark).stem)
    build_view(analysis, "blinded")
    return analysis


def view_of(analysis):
    def content(path):
        if path.suffix == ".csv":
            return path.read_text()
        return uproot.open(path)["Events"].arrays().to_list()

    return {path.name: content(path) for path in analysis.root.glob("views/blinded/*/*")}


def test_skims_give_the_views_and_books_of_their_originals(containers, tmp_path):
    build_image("fetch")
    served = tmp_path / "served"
    names = many.write_files(served, 2, 100)
    # Event 7 is hidden by a row that fails the cut, lies in another file, and shows no mass.
    (served / "a.csv").write_text("event,m,pt,eta,more\n7,90.5,50,1,0\n19,91.5,60,2,0\n")
    (served / "b.csv").write_text("event,m,pt,eta,more\n7,125.5,5,3,0\n45,92.5,70,4,0\n")
    observed = {"kind": "data", "blind": "120 < m < 130", "columns": ["eta"], "trust_blind": True}
    observed |= {"preselect": "pt > 20", "event_id": ["event", "as given"]}

    def analysis(name, top, **changed):
        samples = {
            "data": {**observed, "files": [f"{top}/a.csv", f"{top}/b.csv"]},
            "mc": many.SETTINGS
            | many.NARROWED
            | {"files": [f"{top}/{n}" for n in names]}
            | changed,
        }
        return declared(tmp_path / name, samples, file_jobs=1)

    whole = {"sum_of_weights": "whole"}
    with serve({path.name: path.read_bytes() for path in served.iterdir()}) as server:
        local = fetched(analysis("local", served, **whole))
        remote = fetched(analysis("remote", f"{server.url}/open", **whole))
    assert view_of(remote) == view_of(local) and view_of(remote)["a.csv"].split() == ["eta", "2"]
    total = sum(many.events_of(number)["genWeight"].sum() for number in range(2))
    assert accounts(remote) == accounts(local) and accounts(remote)["mc"].sum_of_weights == total
    assert remote.views("blinded").checksums["mc/1.root"] == sha256(served / "1.root")
    kept = [path for path in (remote.root / "resources").rglob("*") if path.is_file()]
    assert sum(path.stat().st_size for path in kept) < (served / "1.root").stat().st_size / 2
    assert not any(b"more" in path.read_bytes() for path in kept if path.suffix == ".csv")

    def due(**changed):
        other = analysis("remote", f"{server.url}/open", **whole, **changed)
        return fetching.due(other, fetching.remote(other))

    assert due(preselect="m > 130") and due(columns=["m"]) and not due(cross_section="3 pb")
    skim = remote.config.samples["mc"].resolve(remote.root)["1.root"]
    shutil.copytree(skim.parents[1], skim.parents[2] / ("0" * 16))
    assert not due() and clean(remote).fetched > 0 and skim.exists()
    skim.write_bytes(b"damaged")
    with pytest.raises(UsageError, match="not as it was fetched"):
        inputs.files(remote)


def test_a_view_in_shares_equals_one_made_at_once(containers, tmp_path, monkeypatch):
    monkeypatch.setattr(shares, "FEWEST_FILES", 2)
    for number in range(4):
        # Each file has a row of an event that the next one hides.
        rows = [
            f"{(number + 1) % 4 * 37},90.{number}",
            f"{number * 37},125",
            f"{7 ** (number + 3)},80",
        ]
        write_atomic(tmp_path / f"in/{number}.csv", "\n".join(["event,m", *rows]))
    sample = {"kind": "data", "files": [str(tmp_path / "in")], "blind": "120 < m < 130"}
    sample |= {"trust_blind": True, "event_id": ["event", "as given"]}
    once, spread = (declared(tmp_path / name, {"data": sample}) for name in ("once", "spread"))
    build_view(once, "blinded")
    assert len(shares.dealt(spread, "blinded")) == 2 and secret_of(spread)
    shares.write_share(spread, "blinded", "1")
    files = spread.config.samples["data"].resolve(spread.root)
    made = shares.made_ahead(spread, "blinded", "data", files)
    inode = made["1.csv"][0].stat().st_ino
    assert list(made) == ["1.csv", "3.csv"]
    assert not shares.made_ahead(spread, "blinded", "data", {"1.csv": files["1.csv"]})
    build_view(spread, "blinded")
    assert (spread.root / "views/blinded/data/1.csv").stat().st_ino == inode
    assert view_of(spread) == view_of(once) and "90." not in json.dumps(view_of(spread))
    assert spread.views("blinded") == once.views("blinded")
