"""Laying out an image from a pixi manifest and a definition file, with no registry and no root."""

import json
import os
import re
import shlex
import shutil
import subprocess
import tempfile
import textwrap
from collections.abc import Callable, Sequence
from pathlib import Path

from attobarn.sandbox.cache import ENVIRONMENT, plain_temp
from attobarn.sandbox.programs import call, find_pixi, pixi_environment, pixi_project

PREFIX = "opt/env"
SYSROOT = "x86_64-conda-linux-gnu/sysroot"
FOLDERS = ("bin", "dev", "etc", "job", "opt", "proc", "sys", "tmp", "usr/bin", "var/tmp")
# Unlike `python -m compileall`, this does not fail if a package holds a file of invalid Python.
# It takes most of a build's time, so tests, notebooks' tools and the like are left as source.
COMPILE = """python -I -c '
import compileall, os, re, sysconfig
unused = re.compile(
    "/(site-packages/.*/tests|idlelib|lib2to3|IPython|jedi|parso|prompt_toolkit|wcwidth"
    "|pygments/lexers|numba/cuda|onnxruntime/(transformers|tools|quantization))/"
)
cores = min(8, len(os.sched_getaffinity(0)))
compileall.compile_dir(sysconfig.get_path("stdlib"), quiet=2, rx=unused, workers=cores)'
"""
FILES = {
    "etc/passwd": "root:x:0:0::/tmp:/bin/bash\n",
    "etc/group": "root:x:0:\n",
    "etc/hosts": "127.0.0.1 localhost\n",
    "etc/nsswitch.conf": "passwd: files\ngroup: files\nhosts: files dns\n",
    "etc/resolv.conf": "",
    "etc/localtime": "",
}
SHELLS_OWN = re.compile(r"_|PATH|HOME|(OLD)?PWD|SHLVL|CONDA_BACKUP_\w+")
NAMES = "pypi-names.json"
UNMAPPED = "conda-pypi-map = {}"
MAPPED = f'conda-pypi-map = {{ conda-forge = "{NAMES}" }}'
STAGES = ("installing", "laying out", "compiling", "testing")


def build(
    folder: Path,
    manifest: str,
    definition: str,
    packages: Sequence[str],
    begin: Callable[[str], None],
) -> None:
    """Fill `folder` with rootfs/, and with the files that say what went into it.

    `begin` is told each of the STAGES.
    """
    begin("installing")
    prefix = _install(folder, manifest, packages)
    if packages:
        activated = f"%environment\n{textwrap.indent(activation(prefix), '    ')}"
        definition = definition.replace("%environment\n", activated, 1)
    begin("laying out")
    root = folder / "rootfs"
    _lay_out(root, prefix, extended=bool(packages))
    shutil.rmtree(folder / ".pixi")

    parts = sections(definition)
    (root / ENVIRONMENT).parent.mkdir(parents=True)
    (root / ENVIRONMENT).write_text(parts["environment"])
    with tempfile.TemporaryDirectory(prefix="attobarn-", dir=plain_temp()) as scratch:
        # PATH cannot hold a path with a colon, as the cache's may be.
        link = Path(scratch, "image")
        link.symlink_to(root)
        bash = [str(link / "bin/bash"), "--norc", "-ec"]
        env = {"HOME": scratch, "TMPDIR": scratch, "PATH": str(link / PREFIX / "bin")}
        begin("compiling")
        setup = COMPILE + parts.get("setup", "")
        call("Setting up the image", [*bash, setup], env | {"APPTAINER_ROOTFS": str(link)})
        begin("testing")
        test = parts["environment"] + parts["test"]
        call("The image's self-test", [*bash, test], env | {"IMAGE_ROOT": str(link)})

    listing = package_list(root / PREFIX)
    (folder / "packages.txt").write_text(listing)
    (root / "opt/packages.txt").write_text(listing)
    (folder / "image.def").write_text(definition)


def sections(definition: str) -> dict[str, str]:
    """The `%name` sections of an Apptainer definition file."""
    _header, *rest = re.split(r"^%(\w+).*\n", definition, flags=re.MULTILINE)
    return {name: textwrap.dedent(text) for name, text in zip(rest[::2], rest[1::2], strict=True)}


def package_list(prefix: Path) -> str:
    """Every installed package with its version, one a line."""
    conda = {
        "{}=={}={}".format(*path.stem.rsplit("-", 2)) for path in prefix.glob("conda-meta/*.json")
    }
    pypi = {
        "pypi:{}=={}".format(*path.parent.stem.rsplit("-", 1))
        for path in prefix.glob("lib/python3*/site-packages/*.dist-info/INSTALLER")
        if path.read_text().startswith("uv")
    }
    return "".join(f"{line}\n" for line in [*sorted(conda), *sorted(pypi)])


def activation(prefix: Path) -> str:
    """Shell lines that set what the packages' activation scripts set, wherever the image lies.

    The scripts run once, here, since a compiler's would slow down every command.
    """
    script = """
        for each in "$CONDA_PREFIX"/etc/conda/activate.d/*.sh; do . "$each"; done &>/dev/null
        env -0
    """
    with tempfile.TemporaryDirectory(prefix="attobarn-", dir=plain_temp()) as scratch:
        link = Path(scratch, "env")  # PATH cannot hold a path with a colon.
        link.symlink_to(prefix)
        env = {"CONDA_PREFIX": str(link), "PATH": str(link / "bin"), "HOME": scratch}
        for file in sorted(prefix.glob("etc/conda/env_vars.d/*.json")):
            env |= json.loads(file.read_bytes())
        argv = [str(link / "bin/bash"), "--norc", "-c", script]
        printed = subprocess.check_output(argv, env=env, stdin=subprocess.DEVNULL, cwd=scratch)
    places = f"{re.escape(str(link))}|{re.escape(str(prefix))}"
    lines = []
    for name, _, value in (each.partition("=") for each in os.fsdecode(printed).split("\0")):
        if name.isidentifier() and not SHELLS_OWN.fullmatch(name):
            pieces = (shlex.quote(piece) if piece else "" for piece in re.split(places, value))
            lines.append(f"export {name}={f'"${{IMAGE_ROOT:-}}"/{PREFIX}'.join(pieces)}\n")
    return "".join(sorted(lines))


def _with_system_apart(manifest: str) -> str:
    """The C library that programs run with, in an environment of its own.

    ROOT and the compilers may then have an older one to compile against.
    """
    pin = re.search(r'(?m)^sysroot_linux-64 = "==.*', manifest)
    assert pin
    return (
        f"{manifest.replace(pin[0], pin[0].replace('==', '<='))}\n"
        f"[feature.system.dependencies]\n{pin[0]}\n\n"
        '[environments]\nsystem = { features = ["system"], no-default-feature = true }\n'
    )


def _normal(spec: str) -> str:
    return re.sub(r"[-_.]+", "-", re.split(r"[^\w.-]", spec)[0]).lower()


def _stem(spec: str) -> str:
    """A package's name, alike for its builds for CPUs and GPUs."""
    return re.sub(r"-[cg]pu$", "", _normal(spec))


def pypi_names(prefix: Path) -> dict[str, str | None]:
    """What each conda package is on PyPI. Its graphviz and xxhash are not those of that name."""
    names = {}
    for path in sorted(prefix.glob("conda-meta/*.json")):
        files = "\n".join(json.loads(path.read_bytes())["files"])
        found = re.search(r"site-packages/([\w.]+)-[^/\n]*\.(dist|egg)-info", files)
        names[path.stem.rsplit("-", 2)[0]] = _normal(found[1]) if found else None
    return names


def _add(folder: Path, specs: list[str], *flags: str) -> None:
    if specs:
        project = ["--manifest-path", str(folder / "pixi.toml")]
        argv = [find_pixi(), "add", "--no-install", *project, *flags, "--", *specs]
        call(f"Adding {', '.join(specs)}", argv, pixi_environment())


def _install_all(folder: Path) -> Path:
    argv = [find_pixi(), "install", "--all", "--manifest-path", str(folder / "pixi.toml")]
    call("Installing the image's packages, which needs the network,", argv, pixi_environment())
    return (folder / ".pixi/envs/default").resolve()


def _install(folder: Path, manifest: str, packages: Sequence[str]) -> Path:
    """A pin on PyPI gives way to a package that is asked for, or that conda brings."""
    if not packages:
        pixi_project(folder, manifest)
        return _install_all(folder)
    first, table, pins = manifest.partition("[pypi-dependencies]\n")
    pixi_project(folder, _with_system_apart(first))
    pypi = [spec.removeprefix("pypi:") for spec in packages if spec.startswith("pypi:")]
    _add(folder, [spec for spec in packages if not spec.startswith("pypi:")])
    names = pypi_names(_install_all(folder))
    (folder / NAMES).write_text(json.dumps(names, indent=1))
    first = (folder / "pixi.toml").read_text().replace(UNMAPPED, MAPPED)
    replaced = set(map(_stem, [*pypi, *filter(None, names.values())]))
    kept = (pin for pin in pins.splitlines(True) if _stem(pin) not in replaced)
    pixi_project(folder, f"{first}\n{table}{''.join(kept)}")
    _add(folder, pypi, "--pypi")
    return _install_all(folder)


def _lay_out(root: Path, prefix: Path, *, extended: bool) -> None:
    """Turn the environment at `prefix` into a root file system that can lie anywhere."""
    for name in FOLDERS:
        (root / name).mkdir(parents=True)
    env = prefix.rename(root / PREFIX)
    system = prefix.with_name("system") if extended else env
    shutil.copytree(system / SYSROOT / "lib64", root / "lib64", symlinks=True)
    if extended and not (env / "bin/ldd").exists():  # ROOT calls it when it starts.
        shutil.copy(system / SYSROOT / "usr/bin/ldd", env / "bin")
    # PyPI's wheels expect the system to have these, and some look nowhere else.
    for name in ("libstdc++.so.6", "libgcc_s.so.1"):
        if (env / "lib" / name).exists() and not (root / "lib64" / name).exists():
            (root / "lib64" / name).symlink_to(f"../{PREFIX}/lib/{name}")
    for name, text in FILES.items():
        (root / name).write_text(text)
    (env / "bin/sh").unlink(missing_ok=True)
    (env / "bin/sh").symlink_to("bash")
    for program in (env / "bin").iterdir():
        _relocate(program, prefix)
        # One link for each: through a linked folder, Python would not find its library.
        for folder in (root / "bin", root / "usr/bin"):
            (folder / program.name).symlink_to(program.relative_to(folder, walk_up=True))
    if extended:
        # Other packages may have the place of their installation compiled in.
        original = root / prefix.relative_to("/")
        original.parent.mkdir(parents=True, exist_ok=True)
        original.symlink_to(f"/{PREFIX}")
    else:
        shutil.rmtree(env / SYSROOT)


def _relocate(script: Path, prefix: Path) -> None:
    """Make a script find its interpreter on PATH."""
    if script.is_symlink() or not script.is_file():
        return
    with script.open("rb") as stream:
        if stream.read(2) != b"#!":
            return
    old, folder = script.read_bytes(), os.fsencode(prefix / "bin") + b"/"
    new = old.replace(b"#!" + folder, b"#!/usr/bin/env ", 1).replace(folder, b"")
    if new != old:
        script.unlink()  # It may be a hard link into pixi's cache.
        script.write_bytes(new)
        script.chmod(0o755)
