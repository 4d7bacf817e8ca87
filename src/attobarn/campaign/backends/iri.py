"""Jobs through the IRI Facility API, whose file system routes bring the outcome back."""

import inspect
import json
from functools import cached_property
from typing import Any

from attobarn.campaign.backends.base import WORKER, Backend, Outcome, Sighting
from attobarn.campaign.backends.remote import launch
from attobarn.campaign.claims import Job
from attobarn.errors import AttobarnError, UsageError
from attobarn.files import suggest
from attobarn.hpc import iri
from attobarn.hpc.errors import NotFound
from attobarn.hpc.iri_tokens import RENEWAL, TOKEN
from attobarn.models import settings


class Iri(Backend):
    remote = True
    ask_seconds = 10

    _live: frozenset[str] = frozenset()

    @cached_property
    def _facility(self) -> iri.Facility:
        if not self.system.resource or not self.system.work_dir.startswith("/"):
            raise UsageError('An IRI system needs a "resource", and an absolute "work_dir" there.')
        # The address is the user's own setting, so that no shared file can redirect a token.
        return iri.Facility(settings.variables())

    def check(self) -> None:
        states = {each.id: each.current_status for each in self._facility.resources()}
        name = self.system.resource
        if name not in states:
            raise UsageError(f"IRI has no resource {name!r}{suggest(name, list(states))}")
        if states[name] == "down":
            raise AttobarnError(f"IRI says that {name} is down.")
        self._facility.jobs(name)

    def notices(self) -> list[str]:
        lapse = f"{TOKEN} will expire, at NERSC in as little as 10 minutes. {RENEWAL}"
        return [] if self._facility.tokens.renewable else [lapse]

    def start(self, job: Job, request: dict[str, Any]) -> str:
        bucket, folder = self.system.buckets[job.bucket], self._folder(job)
        program = f"{inspect.getsource(launch)}\nimport sys; launch(*sys.argv[1:])"
        spec = iri.JobSpec(
            executable=self.system.python or "python3",
            arguments=["-c", program, WORKER.read_text(), json.dumps(request), folder],
            directory=self.system.work_dir,
            name=job.name,
            stdout_path=f"{folder}.out",
            stderr_path=f"{folder}.err",
            resources=iri.Resources(node_count=job.nodes),
            attributes=iri.Attributes(
                duration=job.limit,
                queue_name=bucket.queue,
                account=bucket.account,
                custom_attributes=bucket.custom_attributes or None,
            ),
        )
        return self._facility.submit(self.system.resource, spec, key=job.id).id

    def survey(self, handles: list[str]) -> None:
        """A list takes two requests at least."""
        listed = self._facility.jobs(self.system.resource) if len(handles) > 2 else []
        self._live = frozenset(job.id for job in listed if job.status and not job.ended)

    def look(self, job: Job, handle: str) -> Sighting:
        if handle in self._live:
            return "live"
        found = self._find(job, handle)
        if found and not found.ended:
            return "live"
        if not found and not handle:
            return "absent"
        try:
            path = f"{self._folder(job)}/outcome.json"
            storage = self.system.file_resource or self.system.resource
            return Outcome.parse(self._facility.read(storage, path))
        except NotFound:
            state = found.state if found else "forgotten"
            return Outcome(error=f"The job is {state}, with no outcome. See {job.id}.err there.")

    def cancel(self, job: Job, handle: str) -> None:
        if found := self._find(job, handle):
            self._facility.cancel(self.system.resource, found.id)

    def _find(self, job: Job, handle: str) -> iri.Job | None:
        if not handle:
            return self._facility.find(self.system.resource, job.name)
        try:
            return self._facility.status(self.system.resource, handle)
        except NotFound:
            return None

    def _folder(self, job: Job) -> str:
        return f"{self.system.work_dir.rstrip('/')}/{job.id}"
