"""A stand-in for Globus Auth, Transfer and Compute's web service, for the real SDKs to call.

Transfers really copy between local folders, and tasks run in a real Globus Compute engine.
"""

import filecmp
import json
import shutil
import subprocess
import sys
import threading
import uuid
from fnmatch import fnmatch
from pathlib import Path

from support.service import Service, route

TRANSFER, COMPUTE = "transfer.api.globus.org", "funcx_service"
TRANSFER_SCOPE = "urn:globus:auth:scope:transfer.api.globus.org:all"
SCOPES = {TRANSFER: TRANSFER_SCOPE}
SCOPES[COMPUTE] = "https://auth.globus.org/scopes/facd7ccc-c5f4-42aa-916b-a0e270e2c2a9/all"
ENDPOINT = "11111111-2222-4333-8444-555555555555"
CODE = "the-code"
PAGE = 2


def fresh():
    return str(uuid.uuid4())


class Globus(Service):
    """`env` leads the SDKs here, with its own folder for tokens; `sign_in()` fills that.

    While `paused` is set, transfers stay ACTIVE. The engine starts with the first task.
    """

    def __init__(self, folder):
        super().__init__()
        self.folder = Path(folder)
        self.env = {
            f"GLOBUS_SDK_SERVICE_URL_{name}": self.address
            for name in ("AUTH", "TRANSFER", "COMPUTE")
        }
        self.env["XDG_STATE_HOME"] = str(self.folder / "state")
        self.access, self.refresh = {}, {}
        self.collections, self.unconsented, self.transfers, self.submissions = {}, set(), {}, {}
        self.copied, self.functions, self.tasks, self.groups = {}, {}, {}, {}
        self.paused, self.online, self.engine = False, True, None
        self.engine_command = [sys.executable, Path(__file__).with_name("compute_engine.py")]
        self.engine_command.append(self.folder / "engine")

    def __exit__(self, *error):
        super().__exit__(*error)
        if self.engine:
            self.engine.stdin.close()
            self.engine.wait(120)
            self.engine.stdout.close()

    def problem(self, status, message):
        return {"code": f"Error{status}", "message": message, "request_id": "r"}

    # Auth

    def sign_in(self, state_home=None):
        """Store tokens as `attobarn login globus` does, below this XDG_STATE_HOME."""
        folder = Path(state_home or self.env["XDG_STATE_HOME"], "attobarn/globus")
        folder.mkdir(parents=True, exist_ok=True)
        for name, server in (("transfer", TRANSFER), ("compute", COMPUTE)):
            grant = self.grant(server)
            tokens = {key: grant[key] for key in ("access_token", "refresh_token")}
            tokens |= {"client_id": fresh(), "expires_at": 2**32}
            (folder / f"{name}.json").write_text(json.dumps(tokens))

    def expire_tokens(self, *, refresh_too=False):
        self.access.clear()
        if refresh_too:
            self.refresh.clear()

    def grant(self, server, refresh=None):
        access, refresh = f"access-{fresh()}", refresh or f"refresh-{fresh()}"
        self.access[access] = self.refresh[refresh] = server
        tokens = {"access_token": access, "refresh_token": refresh, "expires_in": 172800}
        return tokens | {"resource_server": server, "scope": SCOPES[server], "token_type": "Bearer"}

    def admit(self, request, server):
        token = request.headers.get("Authorization", "").removeprefix("Bearer ")
        if self.access.get(token) != server:
            self.refuse(401, "Token is not active", code="AuthenticationFailed")

    @route("POST", "/v2/oauth2/token")
    def token(self, request):
        form = request.body
        if form["grant_type"] == "client_credentials" and "Authorization" in request.headers:
            server = next(server for server, scope in SCOPES.items() if scope == form["scope"])
            return self.grant(server) | {"other_tokens": []}
        if form.get("code") == CODE and form.get("code_verifier"):
            return self.grant(TRANSFER) | {"other_tokens": [self.grant(COMPUTE)]}
        if (refresh := form.get("refresh_token")) in self.refresh:
            return self.grant(self.refresh[refresh], refresh) | {"other_tokens": []}
        return 400, {"error": "invalid_grant"}

    @route("POST", "/v2/oauth2/token/revoke")
    def revoke(self, request):
        for tokens in (self.access, self.refresh):
            tokens.pop(request.body["token"], None)
        return {"active": False}

    # Transfer

    def collection(self, root, *, consent=True):
        """The id of a new collection whose / is `root`. Without `consent` it is refused."""
        name = fresh()
        self.collections[name] = Path(root)
        if not consent:
            self.unconsented.add(name)
        return name

    def place(self, collection, path):
        if collection not in self.collections:
            self.refuse(404, f"No such endpoint '{collection}'", code="EndpointNotFound")
        if collection in self.unconsented:
            scope = f"{TRANSFER_SCOPE}[*https://auth.globus.org/scopes/{collection}/data_access]"
            message = "Missing required data_access consent"
            self.refuse(403, message, code="ConsentRequired", required_scopes=[scope])
        return self.collections[collection] / path.removeprefix("/~").lstrip("/")

    def page(self, request, items, most=PAGE):
        start = int(request.query.get("offset", 0))
        end = start + min(most, int(request.query.get("limit", most)))
        return {"DATA": items[start:end], "total": len(items), "has_next_page": end < len(items)}

    @route("GET", "/v0.10/endpoint_search")
    def search(self, request):
        self.admit(request, TRANSFER)
        found = [
            {"id": name, "display_name": root.name, "owner_string": "site@example.org"}
            for name, root in self.collections.items()
            if request.query["filter_fulltext"] in root.name
        ]
        return self.page(request, found)

    @route("GET", "/v0.10/operation/endpoint/([^/]+)/ls")
    def ls(self, request, collection):
        self.admit(request, TRANSFER)
        path = request.query.get("path", "/")
        if not (folder := self.place(collection, path)).is_dir():
            self.refuse(404, f"Directory '{path}' not found", code="ClientError.NotFound")
        entries = [
            {"name": p.name, "type": "dir" if p.is_dir() else "file", "size": p.stat().st_size}
            for p in sorted(folder.iterdir())
        ]
        return self.page(request, entries, 100000)

    @route("GET", "/v0.10/submission_id")
    def submission_id(self, request):
        self.admit(request, TRANSFER)
        return {"value": fresh()}

    @route("POST", "/v0.10/transfer")
    def transfer(self, request):
        self.admit(request, TRANSFER)
        order = request.body
        if task := self.submissions.get(order["submission_id"]):
            return {"code": "Duplicate", "task_id": task}
        if len(order["label"]) > 128 or "\n" in order["label"] or not order["DATA"]:
            self.refuse(400, "Invalid label, or no items", code="BadRequest")
        for end in ("source_endpoint", "destination_endpoint"):
            self.place(order[end], "/")
        same = ("source_endpoint", "destination_endpoint", "DATA")
        for other, state in self.transfers.values():
            ended = state["status"] in ("SUCCEEDED", "FAILED")
            if not ended and all(other[name] == order[name] for name in same):
                message = "A transfer with identical paths has not yet completed"
                self.refuse(409, message, code="Conflict")
        task = self.submissions[order["submission_id"]] = fresh()
        state = {"task_id": task, "status": "ACTIVE", "nice_status": "Queued"}
        self.transfers[task] = (order, state | {"label": order["label"], "fatal_error": None})
        self.advance(task)
        return 202, {"code": "Accepted", "task_id": task}

    def pairs(self, order):
        excluded = [rule["name"] for rule in order.get("filter_rules", [])]
        for item in order["DATA"]:
            source = self.place(order["source_endpoint"], item["source_path"])
            target = self.place(order["destination_endpoint"], item["destination_path"])
            if not (item.get("recursive") and source.is_dir()):
                yield source, target
                continue
            for path in filter(Path.is_file, list(source.rglob("*"))):
                below = path.relative_to(source)
                if not any(fnmatch(part, rule) for part in below.parts for rule in excluded):
                    yield path, target / below

    def advance(self, task):
        """Copy what a task asks for. As in Globus, a missing source leaves it ACTIVE."""
        if task not in self.transfers:
            self.refuse(404, f"Task ID '{task}' not found", code="TaskNotFound")
        order, state = self.transfers[task]
        if state["status"] != "ACTIVE" or self.paused:
            return state
        try:
            pairs = list(self.pairs(order))
            copied = [pair for pair in pairs if differs(*pair, order.get("sync_level"))]
            for source, target in copied:
                target.parent.mkdir(parents=True, exist_ok=True)
                shutil.copy2(source, target)
        except (FileNotFoundError, IsADirectoryError):
            state["nice_status"] = "FILE_NOT_FOUND"
            return state
        state |= {"status": "SUCCEEDED", "nice_status": None, "files": len(pairs)}
        state |= {"files_transferred": len(copied), "files_skipped": len(pairs) - len(copied)}
        self.copied[task] = [(self.named(order, 0, a), self.named(order, 1, b)) for a, b in copied]
        state["bytes_transferred"] = sum(target.stat().st_size for _, target in copied)
        return state

    @route("GET", "/v0.10/task/([^/]+)")
    def transfer_task(self, request, task):
        self.admit(request, TRANSFER)
        return self.advance(task)

    def named(self, order, end, path):
        root = self.collections[order[("source_endpoint", "destination_endpoint")[end]]]
        return f"/{path.relative_to(root)}"

    @route("GET", "/v0.10/task_list")
    def task_list(self, request):
        self.admit(request, TRANSFER)
        return self.page(request, [state for _, state in reversed(self.transfers.values())])

    @route("POST", "/v0.10/task/([^/]+)/cancel")
    def cancel(self, request, task):
        state = self.transfer_task(request, task)
        if state["status"] in ("SUCCEEDED", "FAILED"):
            return {"code": "TaskComplete", "message": "The task completed before the cancel."}
        state["status"] = "FAILED"
        state["fatal_error"] = {"code": "CANCELED", "description": "canceled by the user"}
        return {"code": "Canceled", "message": "The task has been cancelled successfully."}

    # Compute

    def run(self, task):
        if not self.engine:
            (self.folder / "engine").mkdir(parents=True, exist_ok=True)
            with (self.folder / "engine.log").open("w") as log:
                pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": log}
                self.engine = subprocess.Popen(
                    self.engine_command, text=True, cwd=self.folder, **pipes
                )
            threading.Thread(target=self.collect, daemon=True).start()
        print(json.dumps(task), file=self.engine.stdin, flush=True)

    def collect(self):
        for record in map(json.loads, self.engine.stdout):
            self.tasks[record["task_id"]] = record

    def endpoint(self, request, endpoint):
        self.admit(request, COMPUTE)
        if endpoint != ENDPOINT:
            self.refuse(404, f"Endpoint {endpoint} could not be resolved")

    @route("GET", "/v2/endpoints/([^/]+)/status")
    def endpoint_status(self, request, endpoint):
        self.endpoint(request, endpoint)
        return {"status": "online" if self.online else "offline"}

    @route("POST", "/v3/functions")
    def register(self, request):
        self.admit(request, COMPUTE)
        self.functions[function := fresh()] = request.body["function_code"]
        return {"function_uuid": function}

    @route("POST", "/v3/endpoints/([^/]+)/submit")
    def submit(self, request, endpoint):
        self.endpoint(request, endpoint)
        batch, started = request.body, {}
        group = batch.get("task_group_id") or fresh()
        for function, payloads in batch["tasks"].items():
            for payload in payloads:
                task = fresh()
                self.tasks[task] = {"task_id": task, "status": "waiting-for-ep"}
                self.groups.setdefault(group, []).append(task)
                started.setdefault(function, []).append(task)
                work = {"id": task, "buffer": self.functions[function] + payload}
                work["resources"] = batch.get("resource_specification", {})
                if self.online:
                    self.run(work | {"serializers": batch.get("result_serializers")})
        return {"task_group_id": group, "endpoint_id": endpoint, "tasks": started}

    @route("POST", "/v2/batch_status")
    def batch_status(self, request):
        self.admit(request, COMPUTE)
        unknown = {"status": "failed", "reason": "Unknown task id"}
        ids = request.body["task_ids"]
        return {
            "results": {task: self.tasks.get(task, unknown | {"task_id": task}) for task in ids}
        }

    @route("GET", "/v2/taskgroup/([^/]+)")
    def task_group(self, request, group):
        self.admit(request, COMPUTE)
        if group not in self.groups:
            self.refuse(404, f"Task group {group} not found")
        return {"taskgroup_id": group, "tasks": [{"id": task} for task in self.groups[group]]}


def differs(source, target, level):
    """Whether Globus copies a file at this `sync_level`."""
    if level is None or not target.exists():
        return True
    old, new = target.stat(), source.stat()
    if level >= 1 and old.st_size != new.st_size:
        return True
    if level == 2:
        return int(new.st_mtime) > int(old.st_mtime)
    return level == 3 and not filecmp.cmp(source, target, shallow=False)
