"""Jobs through Globus Compute. A job's id is its task group, by which it can be found again."""

import json
from functools import cached_property
from typing import TYPE_CHECKING, Any

from attobarn.campaign.backends.base import WORKER, Backend, Outcome, Sighting
from attobarn.campaign.backends.remote import launch
from attobarn.campaign.claims import Job
from attobarn.errors import AttobarnError

if TYPE_CHECKING:
    from attobarn.hpc.globus.compute import Compute
    from attobarn.hpc.globus.compute import Outcome as State


class GlobusCompute(Backend):
    remote = True
    ask_seconds = 10
    patience = 10

    _surveyed: "dict[str, State]" = {}

    @cached_property
    def _service(self) -> "Compute":
        from attobarn.hpc.globus.compute import Compute  # noqa: PLC0415

        return Compute(self.system.endpoint, retries=1)

    @cached_property
    def _function(self) -> str:
        return self._service.register(launch)

    def check(self) -> None:
        if not self._service.online():
            raise AttobarnError(
                f"The endpoint {self.system.endpoint} is offline. "
                "Start it there with `globus-compute-endpoint start NAME`."
            )

    def start(self, job: Job, request: dict[str, Any]) -> str:
        folder = f"{self.system.work_dir or '~/attobarn-jobs'}/{job.id}"
        return self._service.submit(
            self._function,
            [WORKER.read_text(), json.dumps(request), folder],
            group=job.id,
            user_config=self.system.buckets[job.bucket].user_config,
        )

    def survey(self, handles: list[str]) -> None:
        self._surveyed = self._service.outcomes(handles)

    def look(self, job: Job, handle: str) -> Sighting:
        if not (task := handle or self._service.find(job.id)):
            return "absent"
        found = self._surveyed.pop(task, None) or self._service.outcome(task)
        if found.state == "success":
            return Outcome.parse(found.result)
        if found.state == "failed":
            return Outcome(error=f"The task failed: {found.detail.strip()[-1000:]}")
        return "live" if found.state == "pending" else "absent"

    def cancel(self, job: Job, handle: str) -> None:
        raise AttobarnError("Globus Compute cannot cancel a task.")
