"""A stand-in for an IRI facility, after its OpenAPI spec. Jobs really run, as local processes."""

import os
import signal
import subprocess
import uuid
from contextlib import ExitStack, suppress
from pathlib import Path

import jwt
from support.service import Service, route

SPEC_KEYS = {"executable", "arguments", "directory", "name", "environment", "container"}
SPEC_KEYS |= {"inherit_environment", "stdin_path", "stdout_path", "stderr_path", "launcher"}
SPEC_KEYS |= {"pre_launch", "post_launch", "resources", "attributes"}
ATTRIBUTES = {"duration", "queue_name", "account", "reservation_id", "custom_attributes"}
CLIENT = "abcdefghijklm"
RESOURCE = "cluster-1"
PAGE = 2


class Iri(Service):
    """`env` leads a client here. Change `token` to make the client's expire."""

    def __init__(self, version=2, idempotent=True):
        super().__init__()
        self.version, self.idempotent = version, idempotent
        self.url = f"{self.address}/api/v{version}"
        self.token = "iri-secret-token"
        self.env = {"IRI_BASE_URL": self.url, "IRI_ACCESS_TOKEN": self.token}
        self.env["IRI_RESOURCE_ID"] = RESOURCE
        self.jobs, self.keys, self.tasks = {}, {}, []
        self.public_key, self.lifetime, self.assertions = None, 600, set()
        self.issuer = f"{self.address}/c2id/token"

    def __exit__(self, *error):
        super().__exit__(*error)
        for job in self.jobs:
            self.kill(job)

    def problem(self, status, message):
        return {"type": "about:blank", "status": status, "title": "Error", "detail": message}

    def admit(self, request, resource, *query):
        if request.headers.get("Authorization") != f"Bearer {self.token}":
            self.refuse(401, "The token is expired or not valid.")
        if unknown := set(request.query) - set(query):
            self.refuse(422, f"Unexpected query parameter: {unknown.pop()}")
        if resource != RESOURCE:
            self.refuse(404, "Resource not found")

    @route("POST", "/c2id/token")
    def grant(self, request):
        """A token for a client that signs an assertion, as in RFC 7523. The last one expires."""
        form = request.body
        try:
            claims = jwt.decode(
                form["client_assertion"],
                self.public_key,
                ["RS256"],
                {"require": ["exp", "jti"]},
                audience=self.issuer,
                issuer=CLIENT,
                subject=CLIENT,
            )
        except jwt.PyJWTError:
            return 401, {"error": "invalid_client"}
        kind = form["grant_type"], form["client_assertion_type"].rpartition(":")[2]
        if kind != ("client_credentials", "jwt-bearer") or claims["jti"] in self.assertions:
            return 400, {"error": "invalid_request"}
        self.assertions.add(claims["jti"])
        self.token = uuid.uuid4().hex
        return {"access_token": self.token, "token_type": "Bearer", "expires_in": self.lifetime}

    def kill(self, job):
        process = self.jobs[job][1]
        if process.poll() is None:
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
        process.wait()

    def describe(self, job, request):
        if job not in self.jobs:
            self.refuse(404, f"Job {job} not found")
        spec, process = self.jobs[job]
        code = process.poll()
        state = {None: "active", 0: "completed", -signal.SIGKILL: "canceled"}.get(code, "failed")
        found = {"id": job, "status": {"state": state, "exit_code": code}}
        return found | ({"job_spec": spec} if request.query.get("include_spec") == "true" else {})

    def page(self, request, items):
        start = int(request.query.get("offset", 0))
        return items[start : start + min(PAGE, int(request.query.get("limit", 100)))]

    @route("GET", r"/api/v\d/status/resources")
    def resources(self, request):
        prefix = "urn:doe-iri:resource:" if self.version == 2 else ""
        rows = [("scratch", "storage", "up"), ("tape", "storage", "down")]
        rows += [(RESOURCE, "compute", "degraded")]
        items = [
            {"id": name, "name": name.title(), "resource_type": prefix + kind, "current_status": up}
            for name, kind, up in rows
        ]
        return self.page(request, items)

    @route("POST", r"/api/v\d/compute/job/([^/]+)")
    def submit(self, request, resource):
        self.admit(request, resource)
        spec = request.body
        if wrong := [key for key, value in spec.items() if key not in SPEC_KEYS or value == ""]:
            invalid = [{"name": key, "reason": "not permitted"} for key in wrong]
            self.refuse(400, "Invalid request body", invalid_params=invalid)
        attributes = spec.get("attributes", {})
        custom = attributes.get("custom_attributes", {}).values()
        if attributes.keys() - ATTRIBUTES or not all(isinstance(each, str) for each in custom):
            self.refuse(400, "Invalid attributes")
        key = request.headers.get("Idempotency-Key") if self.version == 2 else None
        if key and not self.idempotent:
            self.refuse(501, "Idempotency-Key is not supported")
        if key in self.keys:
            if self.jobs[self.keys[key]][0] != spec:
                self.refuse(422, "Idempotency-Key reused with a different request body")
            return {"id": self.keys[key]}
        job = str(7000 + len(self.jobs))
        self.jobs[job] = (spec, self.start(spec))
        if key:
            self.keys[key] = job
        return {"id": job, "status": {"state": "queued"}}

    def start(self, spec):
        folder = Path(spec.get("directory", "/"))
        script = f'{spec.get("pre_launch", "")}\n"$@"\ncode=$?\n{spec.get("post_launch", "")}\n'
        argv = ["bash", "-c", script + "exit $code", "job", spec["executable"]]
        with ExitStack() as stack:
            streams = {
                name: stack.enter_context((folder / spec.get(f"{name}_path", os.devnull)).open(how))
                for name, how in (("stdin", "r"), ("stdout", "a"), ("stderr", "a"))
            }
            return subprocess.Popen(
                [*argv, *spec.get("arguments", [])],
                cwd=folder,
                env={"PATH": os.environ["PATH"]} | spec.get("environment", {}),
                start_new_session=True,
                **streams,
            )

    @route("GET", r"/api/v\d/compute/status/([^/]+)/([^/]+)")
    def status(self, request, resource, job):
        self.admit(request, resource, "historical", "include_spec")
        return self.describe(job, request)

    @route("POST", r"/api/v\d/compute/status/([^/]+)")
    def listing(self, request, resource):
        self.admit(request, resource, "offset", "limit", "historical", "include_spec")
        jobs = [self.describe(job, request) for job in self.jobs]
        if request.query.get("historical") != "true":
            jobs = [job for job in jobs if job["status"]["state"] == "active"]
        return self.page(request, jobs)

    @route("GET", r"/api/v1/filesystem/view/([^/]+)")
    def view_v1(self, request, resource):
        self.admit(request, resource, "path", "size", "offset")
        return self.view(**request.query)

    @route("POST", r"/api/v2/filesystem/view/([^/]+)")
    def view_v2(self, request, resource):
        self.admit(request, resource)
        return self.view(**request.body)

    def view(self, path, size, offset):
        if int(size) > 5 * 2**20:
            self.refuse(400, "Requested size exceeds the limit")
        try:
            content = Path(path).read_bytes()[int(offset) :][: int(size)].decode(errors="replace")
            ended = {"status": "completed", "result": {"output": {"content": content}}}
        except OSError as error:
            ended = {"status": "failed", "result": {"output": f"Error: {error}"}}
        self.tasks.append([{"status": "active"}, ended])
        return {"task_id": str(len(self.tasks) - 1)}

    @route("GET", r"/api/v\d/task/(\d+)")
    def task(self, request, task):
        self.admit(request, RESOURCE)
        stages = self.tasks[int(task)]
        return {"id": task} | (stages.pop(0) if len(stages) > 1 else stages[0])

    @route("DELETE", r"/api/v\d/compute/cancel/([^/]+)/([^/]+)")
    def cancel(self, request, resource, job):
        self.admit(request, resource)
        self.describe(job, request)
        self.kill(job)
        return 204, None
