"""Running jobs at a facility through its IRI API."""

import uuid
from typing import Annotated

from pydantic import Field

from attobarn.agent.tools.base import Tool, ToolError, tool
from attobarn.agent.tools.waiting import Minutes, wait
from attobarn.hpc.errors import Unsure
from attobarn.hpc.iri import Facility, Job, JobSpec
from attobarn.models import settings

READ_BYTES = 16000

Resource = Annotated[str, Field(description="An id from iri_resources; else the user's default.")]


def _facility() -> Facility:
    return Facility(settings.variables())


def _resource(given: str) -> str:
    if not (resource := given or settings.variables().get("IRI_RESOURCE_ID")):
        raise ToolError("Give `resource`, an id from iri_resources: IRI_RESOURCE_ID is not set.")
    return resource


def _line(job: Job) -> str:
    words = [f"Job {job.id}: {job.state}."]
    if job.status:
        if job.status.exit_code is not None:
            words.append(f"Exit code {job.status.exit_code}.")
        words.append(job.status.message or "")
    return " ".join(words).strip()


def iri_resources() -> str:
    """The machines and file systems of the IRI facility, and whether each is up."""
    lines = [
        f"{each.id} {each.kind} {each.name} ({each.group or 'no group'}): {each.current_status}"
        for each in _facility().resources()
    ]
    return "\n".join(lines) or "The facility lists no resources."


def _preview_submit(job: JobSpec, resource: str) -> str:
    spec = job.model_dump_json(indent=1, exclude_none=True)
    return f"Submit to {_resource(resource)} at {_facility().url}:\n{spec}"


def iri_submit(job: JobSpec, resource: Resource = "") -> str:
    """Submit a job through IRI. Its paths are the facility's, not this machine's."""
    facility, resource, key = _facility(), _resource(resource), str(uuid.uuid4())
    # By this name the job is found again if the answer is lost.
    name = f"{job.name or 'attobarn'}-{key[:8]}"
    try:
        return _line(facility.submit(resource, job.model_copy(update={"name": name}), key))
    except Unsure as error:
        if found := facility.find(resource, name):
            return _line(found)
        raise ToolError(f"{error} No job {name} is listed yet, but it may still appear.") from None


def iri_status(job_id: str, resource: Resource = "", minutes: Minutes = 0) -> str:
    """The state of an IRI job. With `minutes`, wait for its end."""
    facility, resource = _facility(), _resource(resource)
    return _line(wait(lambda: facility.status(resource, job_id), lambda job: job.ended, minutes))


def iri_read(path: str, resource: Resource = "", offset: Annotated[int, Field(ge=0)] = 0) -> str:
    """Read 16,000 bytes of a text file at the IRI facility, such as a job's output. `resource` may
    have to be the file system's."""
    text = _facility().read(_resource(resource), path, offset=offset, size=READ_BYTES)
    return text or "[End of the file.]"


def iri_cancel(job_id: str, resource: Resource = "") -> str:
    """Cancel an IRI job."""
    _facility().cancel(_resource(resource), job_id)
    return f"Cancelled {job_id}."


def iri_tools() -> list[Tool]:
    reading = [tool(each, read_only=True) for each in (iri_resources, iri_status, iri_read)]
    return [*reading, tool(iri_submit, preview=_preview_submit), tool(iri_cancel)]
