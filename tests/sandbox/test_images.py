import hashlib
import json
import shutil
import subprocess
import tomllib
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import pytest

from attobarn.errors import AttobarnError, UsageError
from attobarn.files import write_atomic
from attobarn.resources import shipped
from attobarn.sandbox import Sandbox, images
from attobarn.sandbox.build import activation, pypi_names
from attobarn.sandbox.images import build_image, image_digest, image_path


@pytest.fixture
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("ATTOBARN_CACHE", str(tmp_path / "cache"))
    return tmp_path / "cache"


def test_path_depends_on_the_set_of_packages_and_writes_nothing(cache):
    assert image_path("tools", ["a", "b"]) == image_path("tools", ["b", "a"]) != image_path("tools")
    assert image_path("tools").is_relative_to(cache)
    assert not cache.exists()


@pytest.mark.parametrize("name", ["analysis", "tools"])
def test_pyarrow_can_be_the_first_import(containers, name):
    outcome, said = Sandbox(image_path(name)).capture("python -c 'import pyarrow.parquet'")
    assert outcome.status == 0, said


def test_bad_names():
    with pytest.raises(UsageError, match="did you mean 'analysis'"):
        image_path("analyis")
    for spec in ("", "--help", "pypi:"):
        with pytest.raises(UsageError, match="not a package"):
            image_path("tools", [spec])


@pytest.mark.parametrize("name", ["analysis", "pythia", "tools"])
def test_every_version_is_pinned(name):
    manifest = tomllib.loads((shipped("containers") / f"{name}.toml").read_text())
    versions = manifest["dependencies"] | manifest["pypi-dependencies"]
    assert all(version.startswith("==") for version in versions.values())


def test_built_once_even_by_many_and_after_its_file_is_deleted(cache, monkeypatch):
    builds = []

    def build(folder, *_):
        builds.append(folder)
        (folder / "packages.txt").write_text("a==1\n")

    monkeypatch.setattr(images, "build", build)
    with ThreadPoolExecutor(4) as pool:
        (image,) = set(pool.map(build_image, ["tools"] * 4))
    image.unlink()
    assert build_image("tools").read_text() == "a==1\n"
    assert len(builds) == 1


def test_without_pixi_the_cure_is_named_and_nothing_is_left(cache, monkeypatch):
    monkeypatch.delenv("PIXI_EXE", raising=False)
    monkeypatch.setenv("PATH", str(cache))
    with pytest.raises(AttobarnError, match="conda install -c conda-forge pixi"):
        build_image("tools")
    assert not list((cache / "images").iterdir())


def test_digests(image, tmp_path):
    own = tmp_path / "own.sif"
    own.write_bytes(b"image")
    assert image_digest(own) == hashlib.sha256(b"image").hexdigest()
    before = image_digest(tmp_path)
    own.write_bytes(b"another")
    assert len({before, image_digest(tmp_path), image_digest(image)}) == 3


def test_the_package_list_is_beside_and_inside(closed):
    assert closed.capture("cat /opt/packages.txt")[1] == closed.image.read_bytes()
    assert "\npypi:uproot==" in closed.image.read_text()


def test_plotting_is_silent_and_scripts_start(sandbox):
    code = "import matplotlib.pyplot as p, mplhep; mplhep.style.use('CMS'); p.savefig('a')"
    outcome, out = replace(sandbox, image=build_image("analysis")).capture(
        f'python -c "{code}" && test -s a.png && pyhf --version'
    )
    assert (outcome.status, out) == (0, b"pyhf, version 0.7.6\n")


@pytest.mark.parametrize("python", ["python", "/bin/python", "/usr/bin/python3"])
def test_python_starts_by_any_name_and_has_its_bytecode(closed, python):
    code = "import os, yaml; print(os.path.exists(yaml.__cached__))"
    assert closed.capture(f"{python} -c '{code}'")[1] == b"True\n"


def test_what_activation_scripts_set_holds_wherever_the_image_lies(tmp_path):
    prefix = tmp_path / "a b:c"
    script = f'echo hello; export ROOTSYS=$CONDA_PREFIX FLAGS="-I{prefix}/include \\$x" PATH+=:/x'
    write_atomic(prefix / "etc/conda/activate.d/root.sh", script)
    write_atomic(prefix / "etc/conda/env_vars.d/more.json", '{"MORE": "it\'s"}')
    (prefix / "bin").mkdir()
    for name in ("bash", "env"):
        (prefix / "bin" / name).symlink_to(shutil.which(name))
    command = f'{activation(prefix)}echo "$ROOTSYS|$FLAGS|$MORE|$PATH"'
    env = {"IMAGE_ROOT": "/new", "PATH": "/bin"}
    said = subprocess.check_output(["bash", "-c", command], env=env, text=True)
    assert said == "/new/opt/env|-I/new/opt/env/include $x|it's|/bin\n"


def test_a_conda_package_stands_for_one_of_pypi_only_if_it_holds_it(tmp_path):
    files = {
        "graphviz-14.0-h1_0": ["bin/dot"],
        "matplotlib-base-3.9-h1_0": [
            "lib/python3.12/site-packages/matplotlib-3.9.dist-info/RECORD"
        ],
        "pyyaml-6.0-h1_0": ["lib/python3.12/site-packages/PyYAML-6.0-py3.12.egg-info"],
    }
    for name, held in files.items():
        write_atomic(tmp_path / f"conda-meta/{name}.json", json.dumps({"files": held}))
    expected = {"graphviz": None, "matplotlib-base": "matplotlib", "pyyaml": "pyyaml"}
    assert pypi_names(tmp_path) == expected
