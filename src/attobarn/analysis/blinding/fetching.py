"""Fetching the samples' addresses, a share of them in each job, and keeping only their skims."""

import os
import tempfile
from contextlib import closing
from dataclasses import dataclass, field
from pathlib import Path

from attobarn.analysis.blinding.mounts import tools_sandbox
from attobarn.analysis.data import addresses
from attobarn.analysis.data.building import build_views
from attobarn.analysis.data.messages import ViewReport
from attobarn.analysis.data.remote import skims
from attobarn.analysis.data.remote.fetch import Fetcher, place
from attobarn.analysis.data.samples import Sample
from attobarn.analysis.state.folder import Analysis
from attobarn.analysis.state.progress import report
from attobarn.analysis.state.progress.events import Count
from attobarn.files import save, sha256
from attobarn.sandbox import Sandbox
from attobarn.sandbox.images import image_path

ARRIVING = f"{addresses.FOLDER}/arriving"
MARKS = "logs/fetch"


def remote(analysis: Analysis) -> list[tuple[str, str]]:
    """Each address, with where a sample looks for its copy."""
    samples = analysis.config.samples.values()
    return [(a, path) for sample in samples for path, a in sample.remote(analysis.root).items()]


def _shares(analysis: Analysis, files: list[tuple[str, str]]) -> dict[str, int]:
    """The job of each address, whatever has been fetched so far."""
    every = dict.fromkeys(address for address, _ in files)
    return {address: place % analysis.config.file_jobs for place, address in enumerate(every)}


def due(analysis: Analysis, files: list[tuple[str, str]]) -> list[str]:
    """The marks of the jobs that have something to fetch."""
    shares, root = _shares(analysis, files), str(analysis.root)
    lacking = {shares[a] for a, path in files if not os.path.exists(f"{root}/{path}")}  # noqa: PTH110
    return [f"{MARKS}/{number}.done" for number in sorted(lacking)]


def skim(analysis: Analysis, name: str, files: dict[str, Path], work: Path) -> ViewReport:
    """Write `work/skims/FILE` for each file that has events to narrow.

    An observed file keeps all its rows, since any row of any file may hide an event.
    """
    sample = narrow = analysis.config.samples[name].model_copy(update={"files": list(files)})
    if sample.kind == "data":
        narrow = Sample(kind="aux", files=sample.files, columns=sample.columns, tree=sample.tree)
    return build_views(
        name,
        narrow,
        files,
        work / "skims",
        "blinded",
        secret="",
        base=analysis.root,
        sandbox=tools_sandbox(analysis),
        final=True,
        only=list(files),
        skim=sample,
    )


@dataclass
class _Share:
    analysis: Analysis
    own: set[str]
    # The name in a view of each file that is being fetched, by its path.
    names: dict[str, str] = field(default_factory=dict)
    waited_for: str = ""

    def tell(self, address: str, done: int, total: int, waiting: str) -> None:
        about = addresses.shown(address)
        if waiting and self.waited_for != address:
            self.waited_for = address
            report(self.analysis, "data", f"waiting for {about}: {waiting}", "warning")
        count = Count(done=done, total=total if total >= max(done, 1) else None, unit="bytes")
        report(self.analysis, "data", about.rpartition("/")[2], "count", count)

    def _keep_skims(self, name: str, originals: dict[Path, Path]) -> None:
        """`originals` are by the places of their skims. Each that gives a skim is removed."""
        files = {self.names[str(target)]: target for target in originals}
        with tempfile.TemporaryDirectory(prefix=".new-", dir=self.analysis.root / ARRIVING) as work:
            sources = {file: originals[target] for file, target in files.items()}
            made = skim(self.analysis, name, sources, Path(work))
            for file in made.kept:
                original, narrow = sources[file], Path(work, "skims", file)
                receipt = skims.Receipt(
                    original=sha256(original),
                    size=original.stat().st_size,
                    skim=sha256(narrow),
                    report=skims.of_file(made, file),
                )
                save(skims.beside(files[file]), receipt)
                place(narrow, files[file])
                original.unlink()

    def fetch(self, name: str, fetcher: Fetcher) -> None:
        root, sample = self.analysis.root, self.analysis.config.samples[name]
        wanted = {
            path.split("/")[2]: (address, root / path)
            for path, address in sample.remote(root).items()
            if address in self.own and not (root / path).exists()
        }
        if not wanted:
            return
        known = {path: file for file, path in sample.resolve(root, fetched=False).items()}
        self.names = {str(path): known[path.resolve()] for _, path in wanted.values()}
        done = 0
        with closing(fetcher.batches({key: a for key, (a, _) in wanted.items()})) as batches:
            for arrived in batches:
                if sample.narrowing:
                    self._keep_skims(name, {wanted[key][1]: path for key, path in arrived.items()})
                for key, path in arrived.items():
                    if path.exists():
                        place(path, root / addresses.local_path(wanted[key][0]))
                done += len(arrived)
                report(self.analysis, "data", f"fetched {done} of this job's {len(wanted)}: {name}")


def fetch_share(analysis: Analysis, number: str) -> None:
    """A file that cannot be had keeps no other from being fetched."""
    shares = _shares(analysis, remote(analysis))
    share = _Share(analysis, {address for address, job in shares.items() if job == int(number)})
    sandbox = Sandbox(image_path("fetch"), engine=analysis.config.sandbox)
    fetcher = Fetcher(analysis.root / ARRIVING, sandbox, share.tell)
    samples = analysis.config.samples
    # A whole copy serves the narrowed samples too, so those come last.
    for name in sorted(samples, key=lambda name: samples[name].narrowing):
        share.fetch(name, fetcher)
    fetcher.finish()
    (analysis.root / MARKS).mkdir(parents=True, exist_ok=True)
    (analysis.root / MARKS / f"{number}.done").touch()
