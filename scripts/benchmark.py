"""Run the benchmarks in turn, after fetching the peer and the source trees that they need.

Each part is a script beside this one, with options of its own. docs/benchmarks.md has the figures.
"""

import argparse
import json
import os
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path

from attobarn.resources import cache_folder

SCRIPTS = Path(__file__).resolve().parent
SOURCES = {
    "pythia8": ("--no-binary", "pythia8mc==8.317.2"),
    "smodels": ("--no-binary", "smodels==3.2.1"),
    "bsmart": ("--only-binary", "bsmart==2.0.2"),
    "mathics": ("--only-binary", "mathics3==10.0.1"),
}
MADGRAPH = "mg5amcnlo=3.5.7=py311h9c4fafa_6"


def call(*command: str | Path, **environment: str) -> str:
    env = os.environ | environment
    return subprocess.run(command, env=env, check=True, stdout=subprocess.PIPE, text=True).stdout


def fetch_peer(folder: Path) -> None:
    call("uv", "venv", "--quiet", "--python", sys.executable, folder)
    packages = ("hepagent==0.4.0", "distro")
    call("uv", "pip", "install", "--quiet", "--compile-bytecode", "--python", folder, *packages)


def fetch_corpora(folder: Path) -> None:
    """Nothing is built or installed: pip would run the build of a source distribution."""
    with tempfile.TemporaryDirectory() as name:
        for corpus, wanted in SOURCES.items():
            unearth = ("uvx", "--python", sys.executable, "unearth==0.19.0")
            call(*unearth, "--download", download := Path(name, corpus), *wanted)
            (archive,) = download.iterdir()
            if archive.suffix == ".whl":
                shutil.unpack_archive(archive, folder / corpus, "zip")
            else:
                shutil.unpack_archive(archive, download / "whole", filter="data")
                shutil.move(*(download / "whole").iterdir(), folder / corpus)
        mamba = (SCRIPTS / "pixi", "exec", "micromamba")
        found = call(*mamba, "search", "--json", "-c", "conda-forge", MADGRAPH)
        address = json.loads(found)["result"]["pkgs"][0]["url"]
        create = ("create", "-qy", "--prefix", f"{name}/unused", "--download-only", address)
        call(*mamba, *create, CONDA_PKGS_DIRS=f"{name}/packages")
        shutil.move(next(Path(name).glob("packages/**/MG5_aMC")), folder / "madgraph")


def kept(name: str, fetch: Callable[[Path], None]) -> Path:
    folder = cache_folder() / "benchmarks" / name
    if not (complete := folder / ".complete").exists():
        shutil.rmtree(folder, ignore_errors=True)
        folder.mkdir(parents=True)
        fetch(folder)
        complete.touch()
    return folder


PARTS: dict[str, Callable[[], list[str | Path]]] = {
    "workflow": lambda: ["benchmark_workflow.py"],
    "views": lambda: ["benchmark_views.py"],
    "size": lambda: ["benchmark_size.py"],
    "agent": lambda: ["benchmark_agent.py", kept("peer", fetch_peer) / "bin/hepagent"],
    "index": lambda: ["benchmark_index.py", kept("corpora", fetch_corpora)],
    "claims": lambda: ["benchmark_campaign.py"],
    "stress": lambda: ["stress_campaign.py"],
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", nargs="?", choices=PARTS, help="[default: all]")
    parser.add_argument("options", nargs=argparse.REMAINDER, help="for that part's script")
    given = parser.parse_args()
    failed = []
    for part in [given.part] if given.part else PARTS:
        print(f"\n# {part}\n", flush=True)
        script, *arguments = PARTS[part]()
        if subprocess.call([sys.executable, SCRIPTS / script, *arguments, *given.options]):
            failed.append(part)
    sys.exit(f"Failed, or missed a target: {', '.join(failed)}." if failed else 0)


if __name__ == "__main__":
    main()
