"""A real Globus Compute engine in a process of its own: tasks in, results out, as JSON lines.

Arguments: the folder to run in, and optionally an endpoint's rendered configuration.
"""

import json
import os
import sys
import threading
import uuid

from globus_compute_common import messagepack
from globus_compute_common.messagepack.message_types import Task
from globus_compute_endpoint.endpoint.config.utils import load_config_yaml
from globus_compute_endpoint.engines.base import GCFuture

LOCAL = """
engine:
  type: GlobusComputeEngine
  address: 127.0.0.1
  encrypted: false
  max_workers_per_node: 2
  cores_per_worker: 0.1
  provider: {type: LocalProvider, init_blocks: 1, min_blocks: 1, max_blocks: 1}
"""


def main(folder, config=LOCAL):
    answers, lock = os.fdopen(os.dup(1), "w"), threading.Lock()
    os.dup2(2, 1)

    def answer(future):
        result = messagepack.unpack(future.result())
        status, key = ("failed", "exception") if result.is_error else ("success", "result")
        with lock:
            record = {"task_id": str(result.task_id), "status": status, key: result.data}
            print(json.dumps(record), file=answers, flush=True)

    engine = load_config_yaml(config).engine
    engine.start(endpoint_id=uuid.uuid4(), run_dir=folder)
    try:
        for line in sys.stdin:
            task = json.loads(line)
            future = GCFuture(task["id"])
            future.add_done_callback(answer)
            packed = messagepack.pack(Task(task_id=task["id"], task_buffer=task["buffer"]))
            engine.submit(future, packed, task["resources"], task["serializers"])
    finally:
        engine.shutdown(block=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
