"""What the steps' jobs and the controller's share: their options, and where they have gone."""

import shlex
import socket
import threading
from collections.abc import Iterable, Sequence
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

from attobarn.analysis.state.folder import load_if_there
from attobarn.analysis.state.records import Stored
from attobarn.files import save
from attobarn.hpc import slurm

SITE = "logs/slurm.json"
_noting = threading.Lock()


class Site(Stored):
    """The Slurm to which an analysis' jobs went, and the SLURM_CONF that led `host` to it."""

    clusters: set[str] = set()
    host: str = ""
    configuration: str = ""

    @property
    def is_gone(self) -> bool:
        """Other machines may keep the configuration elsewhere, so only that one can tell."""
        is_here = self.host == socket.gethostname()
        return is_here and bool(self.configuration) and not Path(self.configuration).exists()


def _note_clusters(root: Path, clusters: Iterable[str], configuration: str) -> None:
    with _noting:
        known = load_if_there(root / SITE, Site) or Site()
        site = Site(
            clusters={*clusters, *(() if known.is_gone else known.clusters)},
            host=socket.gethostname(),
            configuration=configuration and str(Path(configuration).absolute()),
        )
        if site != known:
            save(root / SITE, site)


@cache
def _ask_once(cluster: str) -> None:
    slurm.queue([cluster])


def note_destinations(root: Path, options: Sequence[str], configuration: str) -> None:
    """Where sbatch may send a job. A misspelt cluster is left out, or it would be waited for."""
    answering = []
    for cluster in slurm.clusters_in(options):
        with suppress(slurm.SlurmError):
            _ask_once(cluster)
            answering.append(cluster)
    _note_clusters(root, answering, configuration)


def note_job(root: Path, job: str, configuration: str) -> str:
    """Return its id with its cluster, by which every machine knows it."""
    cluster = slurm.cluster_of(job)
    with suppress(slurm.SlurmError):  # The job is queued, and must be noted in any case.
        cluster = cluster or slurm.home()
    _note_clusters(root, [cluster], configuration)
    return f"{job.partition('@')[0]}@{cluster}".removesuffix("@")


def sbatch_options(
    job: Any, settings: Any, failed_nodes: Iterable[str] = (), **given: Any
) -> list[str]:
    """The plugin's own reading of a job's resources. `given` is what it asks for beside them."""
    from snakemake_executor_plugin_slurm import submit_string, utils  # noqa: PLC0415

    command = submit_string.get_submit_command(job, given, settings, set(failed_nodes))
    return shlex.split(command + utils.set_gres_string(job))[1:]
