"""A client of the IRI Facility API, versions 1 and 2: resources, jobs and reading files."""

import os
import re
from collections.abc import Iterator, Mapping
from typing import Annotated, Any
from urllib.parse import quote

import httpx2
from pydantic import BaseModel, Field, ValidationError

from attobarn.errors import UsageError
from attobarn.files import Strict, explain
from attobarn.hpc.errors import LoginNeeded, NotFound, ServiceError, Unsure
from attobarn.hpc.iri_tokens import RENEWAL, TOKEN, Tokens
from attobarn.stopping import pause

DEFAULT_URL = "https://api.iri.nersc.gov/api/v2"
ATTEMPTS = 5
MAX_PAUSE = 30
PAGE = 100
MAX_ITEMS = 20000
MAX_READ_BYTES = 5 * 2**20
READ_POLLS = 60
ENDED = ("completed", "failed", "canceled")

Text = Annotated[str, Field(min_length=1)]
Count = Annotated[int, Field(ge=1)]


class Resources(Strict):
    node_count: Count | None = None
    process_count: Count | None = None
    processes_per_node: Count | None = None
    cpu_cores_per_process: Count | None = None
    gpu_cores_per_process: Count | None = None
    exclusive_node_use: bool | None = Field(None, description="True unless given.")
    memory: Count | None = Field(None, description="Bytes.")


class Attributes(Strict):
    duration: Count | None = Field(None, description="Seconds.")
    queue_name: Text | None = None
    account: Text | None = None
    reservation_id: Text | None = None
    custom_attributes: dict[str, str] | None = Field(
        None, description='For the scheduler, such as {"constraint": "cpu"} at NERSC.'
    )


class JobSpec(Strict):
    executable: Text
    arguments: list[str] | None = None
    directory: Text | None = None
    name: Text | None = None
    environment: dict[str, str] | None = None
    inherit_environment: bool | None = None
    stdin_path: Text | None = None
    stdout_path: Text | None = None
    stderr_path: Text | None = None
    pre_launch: Text | None = None
    post_launch: Text | None = None
    launcher: Text | None = Field(None, description="Such as srun.")
    resources: Resources | None = None
    attributes: Attributes | None = None


class Resource(BaseModel):
    id: str
    name: str | None = None
    group: str | None = None
    resource_type: str = ""
    current_status: str | None = None

    @property
    def kind(self) -> str:
        """`compute`, `storage`, ...: version 2 puts a URN before it."""
        return self.resource_type.removeprefix("urn:doe-iri:resource:")


class JobStatus(BaseModel):
    state: str = "unknown"
    exit_code: int | None = None
    message: str | None = None


class Job(BaseModel):
    id: str
    status: JobStatus | None = None
    job_spec: dict[str, Any] | None = None

    @property
    def state(self) -> str:
        return self.status.state.lower() if self.status else "unknown"

    @property
    def ended(self) -> bool:
        return self.state in ENDED


class _Started(BaseModel):
    task_id: str


class _Task(BaseModel):
    status: str = "pending"
    result: dict[str, Any] | None = None


class Facility:
    """The one at IRI_BASE_URL, which ends in /api/v1 or /api/v2, or else NERSC."""

    def __init__(self, variables: Mapping[str, str] = os.environ) -> None:
        self.url = (variables.get("IRI_BASE_URL") or DEFAULT_URL).strip().rstrip("/")
        if not re.fullmatch(r"https?://\S+/api/v[12]", self.url):
            raise UsageError(f"IRI_BASE_URL looks like {DEFAULT_URL}, not {self.url!r}.")
        self.tokens = Tokens(self.url, variables)

    def resources(self) -> list[Resource]:
        return [_parse(Resource, item) for item in self._pages("GET", "/status/resources")]

    def submit(self, resource: str, spec: JobSpec, key: str | None = None) -> Job:
        """Version 2 runs one job however often a `key` is sent. After Unsure, use `find`."""
        path, body = _path("/compute/job", resource), spec.model_dump(exclude_none=True)
        if key and self.url.endswith("v2"):
            reply = self._send("POST", path, json=body, headers={"Idempotency-Key": key})
            if reply.status_code != 501:
                return _parse(Job, _content(reply, submission=True), Unsure)
        reply = self._send("POST", path, json=body, repeatable=False)
        return _parse(Job, _content(reply, submission=True), Unsure)

    def status(self, resource: str, job: str) -> Job:
        reply = self._send(
            "GET", _path("/compute/status", resource, job), params={"historical": True}
        )
        return _parse(Job, _content(reply))

    def jobs(self, resource: str, *, ended: bool = False) -> list[Job]:
        pages = self._pages(
            "POST", _path("/compute/status", resource), historical=ended, include_spec=True
        )
        return [_parse(Job, item) for item in pages]

    def find(self, resource: str, name: str) -> Job | None:
        """The job of this name, to recover a submission whose answer was lost."""
        for ended in (False, True):
            for job in self.jobs(resource, ended=ended):
                if (job.job_spec or {}).get("name") == name:
                    return job
        return None

    def cancel(self, resource: str, job: str) -> None:
        _content(self._send("DELETE", _path("/compute/cancel", resource, job)))

    def read(self, resource: str, path: str, *, offset: int = 0, size: int = MAX_READ_BYTES) -> str:
        """Up to `size` bytes of a text file. `resource` is one that has its file system."""
        route, wanted = (
            _path("/filesystem/view", resource),
            {"path": path, "offset": offset, "size": size},
        )
        if self.url.endswith("v1"):
            reply = self._send("GET", route, params=wanted)
        else:
            reply = self._send("POST", route, json=wanted)
        route = _path("/task", _parse(_Started, _content(reply)).task_id)
        for poll in range(READ_POLLS):
            task = _parse(_Task, _content(self._send("GET", route)))
            output = (task.result or {}).get("output")
            if task.status == "completed" and isinstance(output, dict) and "content" in output:
                return str(output["content"])
            if task.status in ENDED:
                said = str(task.result)[:500]
                kind = NotFound if re.search("no such file|not found", said, re.I) else ServiceError
                raise kind(f"IRI could not read {path}: {said}")
            pause(min(0.1 * 2**poll, 2))
        raise ServiceError(f"IRI took too long to read {path}.")

    def _pages(self, method: str, path: str, **query: bool) -> Iterator[Any]:
        offset = 0
        # A facility may send fewer than were asked for, so only an empty page is the end.
        while page := _content(
            self._send(method, path, params={"offset": offset, "limit": PAGE, **query})
        ):
            yield from page
            if (offset := offset + len(page)) > MAX_ITEMS:
                raise ServiceError(f"IRI lists more than the limit of {MAX_ITEMS} items.")

    def _request(self, method: str, path: str, headers: dict[str, str], **request: Any) -> Any:
        """A 401 did nothing, so it is sent once more if a new token can be had."""
        for fresh in (False, True):
            if not path.startswith("/status"):
                headers = headers | {"Authorization": f"Bearer {self.tokens.get(fresh=fresh)}"}
            reply = httpx2.request(method, self.url + path, headers=headers, timeout=60, **request)
            if reply.status_code != 401 or not self.tokens.renewable:
                break
        return reply

    def _send(
        self,
        method: str,
        path: str,
        *,
        repeatable: bool = True,
        headers: dict[str, str] | None = None,
        **request: Any,
    ) -> httpx2.Response:
        """A 429 did nothing, so it is always sent again; other faults only if `repeatable`."""
        again = (409, 429, 500, 502, 503, 504) if repeatable else (429,)
        submission, maybe_sent = path.startswith("/compute/job"), False
        for attempt in range(1, ATTEMPTS + 1):
            seconds = 0.1 * 2**attempt
            try:
                reply: httpx2.Response = self._request(method, path, headers or {}, **request)
            except ServiceError as error:
                raise (Unsure(str(error)) if maybe_sent and submission else error) from None
            except httpx2.HTTPError as error:
                maybe_sent |= not isinstance(error, httpx2.ConnectError | httpx2.ConnectTimeout)
                if attempt == ATTEMPTS or not repeatable:
                    kind = Unsure if maybe_sent and submission else ServiceError
                    raise kind(f"IRI at {self.url} did not answer: {error}") from None
            else:
                last = attempt == ATTEMPTS or reply.status_code == 401
                if submission and maybe_sent and reply.is_error and last:
                    raise Unsure(f"IRI answered {reply.status_code} after a lost answer.")
                if attempt == ATTEMPTS or reply.status_code not in again:
                    break
                maybe_sent |= reply.status_code != 429
                if (asked := reply.headers.get("Retry-After", "")).isdecimal():
                    seconds = int(asked)
            pause(min(seconds, MAX_PAUSE))
        return reply


def _path(route: str, *ids: str) -> str:
    if not all(each.strip(". ") for each in ids):
        raise UsageError("An IRI resource or job needs an id.")
    return "/".join([route, *(quote(each, safe="") for each in ids)])


def _content(reply: httpx2.Response, *, submission: bool = False) -> Any:
    status = reply.status_code
    try:
        body = reply.json() if reply.content else None
    except ValueError:
        body = None
    if reply.is_success and (body is not None or status == 204):
        return body
    problem = body if isinstance(body, dict) else {}
    detail = problem.get("detail") or problem.get("title") or reply.text[:300]
    message = f"IRI answered {status}: {detail} {problem.get('invalid_params') or ''}".strip()
    if status == 401:
        raise LoginNeeded(f"{message} Put a fresh token in {TOKEN}, and start again. {RENEWAL}")
    if submission and (status >= 500 or status == 409 or reply.is_success):
        raise Unsure(message)
    raise (NotFound if status == 404 else ServiceError)(message)


def _parse[Record: BaseModel](
    kind: type[Record], content: Any, failure: type[ServiceError] = ServiceError
) -> Record:
    try:
        return kind.model_validate(content)
    except ValidationError as error:
        raise failure(f"IRI's answer is not a {kind.__name__}: {explain(error)}") from None
