"""Analyse many small files from a real XRootD on a real Slurm, on a disk a tenth of their size.

    scripts/pixi run python scripts/size_run.py

The analysis lies on a file system of that size. The server is killed once, while files are being
fetched. The results must equal those of the same events in one local file. The events are
simulated, the model is the tests' scripted one, and the network has only loopback. The
audits do not resample the events.
"""

import argparse
import atexit
import json
import os
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

PROJECT = Path(__file__).resolve().parents[1]
sys.path.insert(0, str(PROJECT / "tests"))

import psutil  # noqa: E402
import yaml  # noqa: E402
from support import many, xrootd  # noqa: E402
from support.analyst import KEY, MODEL, Analyst, User  # noqa: E402
from support.cluster import ClusterUser  # noqa: E402
from support.model_server import ModelServer  # noqa: E402

from attobarn.analysis.blinding.fetching import ARRIVING  # noqa: E402
from attobarn.analysis.data.addresses import FOLDER  # noqa: E402
from attobarn.analysis.data.remote.fetch import PROXIES  # noqa: E402
from attobarn.sandbox.cache import built_root  # noqa: E402
from attobarn.sandbox.images import build_image  # noqa: E402

AWAY_SECONDS = 5
MAX_MEMORY = 2**30


class Watched:
    """A run of an analysis, with the peaks of its disk and of its controller's memory."""

    def __init__(self, user: User, sample: dict[str, object], options: argparse.Namespace) -> None:
        self.user, self.disk, self.memory = user, 0, 0
        settings = {"samples": {"mc": many.SETTINGS | many.NARROWED | sample}, "resamples": 0}
        settings |= {"luminosity": "10 fb^-1", "file_jobs": options.jobs, "secret": "size"}
        more = [*user.settings(yaml.safe_dump(settings)), "--model", MODEL]
        more += ["--until", options.until] if options.until else ["--approve-unblinding"]
        if isinstance(user, ClusterUser):
            more += ["--profile", user.profile(("config: [", "config: [fetch_in_jobs=True, "))]
        self.log, self.began = user.folder / "run.log", time.monotonic()
        with self.log.open("w") as log:
            self.process = user.launch(*user.start_arguments(*more), stdout=log, stderr=log)
        atexit.register(self.process.kill)

    def goes_on(self, pause: float = 0.2) -> bool:
        self.disk = max(self.disk, shutil.disk_usage(self.user.folder / "analyses").used)
        try:
            family = [top := psutil.Process(self.process.pid), *top.children(recursive=True)]
            # The command, Snakemake and the server of forks. A step's own processes come after.
            own = (each for each in family if len(each.parents()) <= len(top.parents()) + 2)
            self.memory = max(self.memory, sum(each.memory_info().rss for each in own))
        except psutil.Error:
            pass  # One has just ended.
        time.sleep(pause)
        self.seconds = time.monotonic() - self.began
        return self.process.poll() is None

    def results(self) -> dict[str, object]:
        while self.goes_on(1):
            pass
        if self.process.returncode:
            sys.exit(f"The analysis failed:\n{self.log.read_text()[-4000:]}")
        made = sorted(self.user.root.glob("phase*/outputs/results.json"))
        return {path.parts[-3]: json.loads(path.read_text()) for path in made}


def local(folder: Path, files: Path, options: argparse.Namespace) -> tuple[Watched, object]:
    (folder / "analyses").mkdir(parents=True)
    with ModelServer(Analyst(many.script()), KEY) as server:
        run = Watched(User(folder, server.url), {"files": [str(files)]}, options)
        return run, run.results()


def _prove(options: argparse.Namespace) -> None:
    folder, served = options.folder, options.folder / "served"
    names = many.write_files(served, options.files, options.kilobytes)
    size = sum((served / name).stat().st_size for name in names)
    budget = int(options.budget * size)
    (listed := folder / "mc.list").write_text("".join(f"{xrootd.ADDRESS}//{n}\n" for n in names))
    (disk := folder / "cluster/analyses").mkdir(parents=True)
    subprocess.run(["mount", "-t", "tmpfs", "-o", f"size={budget}", "budget", disk], check=True)
    program = built_root(build_image("fetch")) / "opt/env/bin/xrootd"
    with ModelServer(Analyst(many.script()), KEY) as model:
        user = ClusterUser(disk.parent, model.url)
        with xrootd.serving(program, served):
            run = Watched(user, {"files": [str(listed)]}, options)
            # With few files, the server must go before a job has begun to ask for them.
            sign = f"{FOLDER}/*-*/.*.json" if options.files > 1000 else ARRIVING
            while run.goes_on(0.05) and not any(user.root.glob(sign)):
                pass
        (progress := user.root / "logs/progress.log").touch()
        while run.goes_on() and "waiting for root://" not in progress.read_text():
            pass
        if run.process.poll() == 0:
            sys.exit("All files were fetched before the server was killed. Take more.")
        had = len(list(user.root.glob(f"{FOLDER}/*-*")))
        time.sleep(AWAY_SECONDS if options.files > 1000 else 0)
        with xrootd.serving(program, served):
            spread = run.results()
    log = (user.root / "logs/snakemake.log").read_text()
    counts = {rule: log.count(f"slurm_logs/rule_{rule}/") for rule in ("fetch", "each_file")}
    jobs = " and ".join(f"{count} {rule}" for rule, count in counts.items())
    many.write_as_one(folder / "one.root", options.files)
    same = local(folder / "one", folder / "one.root", options)[1] == spread
    print(
        f"{options.files} files of {size / 1e6:,.0f} MB in all took {run.seconds:.0f} s. Slurm "
        f"ran {jobs} jobs.\nThe server was killed with {had} files fetched."
        f"\nThe disk held at most {run.disk / 1e6:,.1f} of its {budget / 1e6:,.1f} MB, and the "
        f"controller {run.memory / 2**20:.0f} MiB.\nThe results of {len(spread)} phases "
        f"{'equal' if same else 'DIFFER from'} those of one file."
    )
    sys.exit(not (same and spread and had < options.files and run.memory < MAX_MEMORY))


def parser(description: str | None) -> argparse.ArgumentParser:
    made = argparse.ArgumentParser(description=description)
    made.add_argument("--jobs", type=int, default=4, help="file_jobs")
    made.add_argument("--until", help="the last phase [default: all]")
    return made


def main() -> None:
    own = parser(__doc__)
    own.add_argument("--files", type=int, default=10_000)
    own.add_argument("--kilobytes", type=int, default=1000, help="of each file")
    own.add_argument("--budget", type=float, default=0.1, help="as a share of the files' size")
    own.add_argument("--folder", type=Path, help=argparse.SUPPRESS)
    options = own.parse_args()
    if options.folder:
        _prove(options)
    for image in ("tools", "analysis", "fetch"):
        build_image(image)
    # Slurm's daemons must see the small file system, and its jobs must reach both servers.
    apart = ["unshare", "--mount", *(["--map-current-user", "--keep-caps"] if os.geteuid() else [])]
    inside = ["sh", "-c", 'exec "${SLURM_CONF%/*}/enter" "$@"', "sh"]
    env = {name: value for name, value in os.environ.items() if name.lower() not in PROXIES}
    with tempfile.TemporaryDirectory(prefix="size-") as folder:
        again = [sys.executable, __file__, *sys.argv[1:], "--folder", folder]
        sys.exit(
            subprocess.call([*apart, PROJECT / "scripts/with-slurm", *inside, *again], env=env)
        )


if __name__ == "__main__":
    main()
