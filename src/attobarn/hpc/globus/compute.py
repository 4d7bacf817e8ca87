"""Globus Compute: running a function on an endpoint, at most once, over HTTP alone.

Code travels as source and data as JSON, so the two ends need not run the same Python, and nothing
that an endpoint sends is unpickled.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import batched
from pathlib import Path
from typing import Any, Literal

import globus_sdk
from globus_compute_common.sdk_version_sharing import user_agent_substring
from globus_compute_sdk import __version__
from globus_compute_sdk.errors import SerializationError
from globus_compute_sdk.sdk.batch import Batch, create_user_runtime
from globus_compute_sdk.sdk.client import FunctionRegistrationData
from globus_compute_sdk.serialize import ComputeSerializer, JSONData, PureSourceTextInspect
from globus_sdk.transport import RetryConfig
from globus_sdk.transport.default_retry_checks import check_retry_after_header

from attobarn.errors import UsageError
from attobarn.hpc.errors import NotFound
from attobarn.hpc.globus.auth import authorizer, explained, set_retries
from attobarn.hpc.globus.transfer import checked_id

# A folder for each of `slurm` and `pbs`, whose files go into ~/.globus_compute/<endpoint>/.
TEMPLATES = Path(__file__).with_name("endpoints")
BATCH = 128  # As many tasks as the SDK's own Executor asks about at once.
AS_JSON = f"{JSONData.__module__}.{JSONData.__name__}"


@dataclass(frozen=True)
class Outcome:
    """`detail` is the service's word for a pending task, or the traceback of a failed one."""

    state: Literal["pending", "success", "failed", "unknown"]
    result: Any = None
    detail: str = ""


class Compute:
    """One endpoint. The service cannot cancel a task, and drops a result after 30 minutes."""

    def __init__(self, endpoint: str, retries: int = 5) -> None:
        self.endpoint = checked_id(endpoint, "endpoint")
        self._serializer = ComputeSerializer(PureSourceTextInspect(), JSONData())
        options: dict[str, Any] = {"authorizer": authorizer("compute")}
        options["app_name"] = user_agent_substring(__version__)
        self._v2 = globus_sdk.ComputeClientV2(**options)
        self._v3 = globus_sdk.ComputeClientV3(**options)
        # A submission has no idempotence key: it is resent only after a 401 or a 429.
        self._once = globus_sdk.ComputeClientV3(**options)
        self._once.retry_config = RetryConfig(retry_after_status_codes=(429,))
        self._once.retry_config.checks.register_check(check_retry_after_header)
        for client in (self._v2, self._v3, self._once):
            set_retries(client, retries)

    def online(self) -> bool:
        with explained("Compute"):
            return bool(self._v2.get_endpoint_status(self.endpoint)["status"] == "online")

    def register(self, function: Callable[..., Any]) -> str:
        """The id of a top-level function. Only its own source is sent: imports go inside it."""
        try:
            data = FunctionRegistrationData(function=function, serializer=self._serializer)
        except SerializationError as error:
            raise UsageError(f"Cannot read the function's source: {error.__cause__}") from None
        with explained("Compute"):
            return str(self._v3.register_function(data.to_dict())["function_uuid"])

    def submit(
        self,
        function_id: str,
        args: Sequence[Any],
        *,
        group: str,
        user_config: dict[str, Any] | None = None,
    ) -> str:
        """The task's id. Store `group`, a fresh UUID, first: after Unsure, `find` needs it."""
        batch = Batch(
            group,
            user_endpoint_config=user_config,
            serializer=self._serializer,
            user_runtime=create_user_runtime(),
            result_serializers=[AS_JSON],
        )
        try:
            batch.add(function_id, tuple(args))
        except SerializationError as error:
            raise UsageError(f"A task's arguments must be JSON: {error.__cause__}") from None
        with explained("Compute", submission=True):
            return str(self._once.submit(self.endpoint, batch.prepare())["tasks"][function_id][0])

    def find(self, group: str) -> str | None:
        """The id of the task that was submitted with this group, if it arrived."""
        try:
            with explained("Compute"):
                tasks = self._v2.get_task_group(group)["tasks"]
        except NotFound:
            return None
        return str(tasks[0]["id"]) if tasks else None

    def outcome(self, task_id: str) -> Outcome:
        """What became of a task, even one that failed or that the service has forgotten."""
        return self.outcomes([task_id])[task_id]

    def outcomes(self, task_ids: Sequence[str]) -> dict[str, Outcome]:
        found: dict[str, Any] = {}
        for batch in batched(task_ids, BATCH):
            with explained("Compute"):
                found |= self._v2.get_task_batch(list(batch))["results"]
        return {task: _outcome(found.get(task) or {}) for task in task_ids}


def _outcome(task: dict[str, Any]) -> Outcome:
    status = str(task.get("status", "")).lower()
    if status and status not in ("success", "failed"):
        return Outcome("pending", detail=status)
    if task.get("exception"):
        return Outcome("failed", detail=str(task["exception"]))
    if (result := task.get("result")) is None:
        return Outcome("unknown", detail=str(task.get("reason", "The service has no such task.")))
    if not result.startswith(JSONData.identifier):
        return Outcome("failed", detail="The endpoint sent a result that is not JSON. Update it.")
    return Outcome("success", JSONData().deserialize(result))
