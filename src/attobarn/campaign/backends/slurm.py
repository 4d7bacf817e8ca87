"""Jobs submitted with sbatch. The compute nodes must see the shared folder."""

import math
import sys
import time
from typing import Any

from attobarn.agent.tools.environment import agent_environment
from attobarn.campaign.backends.base import Backend, Sighting, job_folder, lay_out
from attobarn.campaign.claims import Job
from attobarn.hpc import slurm


class Slurm(Backend):
    settle_seconds = 60  # NFS may hide a new file for that long.
    QUEUE_SECONDS = 30

    _queue: dict[str, str] = {}
    _gone: frozenset[str] = frozenset()
    _clusters: frozenset[str] = frozenset()
    _listed = -math.inf

    def check(self) -> None:
        self._list()

    def _list(self) -> None:
        # With no handle, as after a crash, only the buckets say where a job may be.
        offered = (slurm.clusters_in(bucket.options) for bucket in self.system.buckets.values())
        self._queue = {job.name: job.id for job in slurm.live_jobs(self._clusters.union(*offered))}
        self._listed = time.monotonic()

    def start(self, job: Job, request: dict[str, Any]) -> str:
        bucket, folder = self.system.buckets[job.bucket], job_folder(self.campaign, job)
        chosen = {
            "job-name": job.name,
            "chdir": folder,
            "nodes": job.nodes,
            "ntasks-per-node": request["target"]["ppn"],
            "time": job.limit and math.ceil(job.limit / 60),
            "account": bucket.account,
            "partition": bucket.queue,
        }
        options = [f"--{name}={value}" for name, value in chosen.items() if value]
        handle = slurm.submit(
            [self.system.python or sys.executable, *lay_out(folder, request)],
            [*bucket.options, *options, "--no-requeue"],
            log=folder / "log",
            env=agent_environment(),
        )
        self._queue = self._queue | {job.name: handle}
        self._clusters |= {slurm.cluster_of(handle)}
        return handle

    def look(self, job: Job, handle: str) -> Sighting:
        """One squeue serves all jobs. A job that ends well is seen sooner, by its outcome."""
        self._clusters |= {slurm.cluster_of(handle)}
        name, stale = job.name, time.monotonic() - self._listed > self.QUEUE_SECONDS
        # The last list may be older than a job that another run submitted.
        if stale or (name not in self._queue and not (handle and name in self._gone)):
            self._list()
        if name in self._queue:
            return "live"
        self._gone |= {name}
        return "absent"

    def cancel(self, job: Job, handle: str) -> None:
        self._clusters |= {slurm.cluster_of(handle)}
        self._list()
        slurm.cancel([self._queue[job.name]] if job.name in self._queue else [])
