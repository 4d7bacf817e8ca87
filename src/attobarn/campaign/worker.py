"""Runs one job: `python worker.py FOLDER`, where FOLDER holds request.json.

This file is copied to the job's folder, and needs only the standard library of Python 3.7.
"""

from __future__ import annotations
import __future__

import contextlib
import json
import math
import os
import runpy
import signal
import subprocess
import sys
import threading
import time
import traceback
from pathlib import Path
from typing import IO, Any

MAX_RESULT_BYTES = 2**20
MAX_DEPTH = 50
LOG_BYTES = 8000
SHORTEST_SECRET = 8  # A shorter one may be part of a result by chance.
SECRETS: dict[str, str] = {}


class Unstorable(Exception):
    pass


def hidden(text: str) -> str:
    for name, secret in SECRETS.items():
        for part in secret.splitlines():
            if len(part) >= SHORTEST_SECRET:
                text = text.replace(part, f"[{name}]")
    return text


def reports_failure(error: Any) -> bool:
    """Words or True under `error` do. Numbers there, however nested, are an uncertainty."""
    if isinstance(error, dict):
        error = [item for name, item in error.items() if name not in ("unit", "units")]
    if isinstance(error, list):
        return any(map(reports_failure, error))
    if isinstance(error, str):
        try:
            float(error.strip("% ") or 0)
        except ValueError:
            return True
    return error is True


def storable(value: Any, where: str = "result", depth: int = 0) -> Any:
    """Plain JSON. Arrays become lists, and NaN and the infinities become text."""
    if depth > MAX_DEPTH:
        raise Unstorable(f"it is nested more than {MAX_DEPTH} deep")
    if hasattr(value, "tolist"):
        value = value.tolist()
    if isinstance(value, float):
        return value if math.isfinite(value) else str(value)
    if isinstance(value, str):
        return hidden(value.encode(errors="replace").decode())
    if value is None or isinstance(value, int):
        return value
    if isinstance(value, (list, tuple)):
        return [storable(item, f"{where}[{n}]", depth + 1) for n, item in enumerate(value)]
    if isinstance(value, dict):
        return {
            storable(str(key)): storable(item, f"{where}[{key!r}]", depth + 1)
            for key, item in value.items()
        }
    raise Unstorable(f"{where} is of type {type(value).__name__}, which JSON cannot hold")


def evaluate(request: dict[str, Any]) -> dict[str, Any]:
    try:
        if "task" in request:
            sys.path.append(str(Path(request["task"]).parent))
            value = runpy.run_path(request["task"])["local_fn"](request["args"])
        else:
            names: dict[str, Any] = {"__name__": "__main__"}
            flags = __future__.annotations.compiler_flag
            exec(compile(request["source"], "remote_fn", "exec", flags), names)
            value = names[request["function"]](request["args"], request["target"])
    except BaseException as error:
        traceback.print_exc()
        return {"error": storable(f"{type(error).__name__}: {error}")[:2000]}
    try:
        stored = storable(value if isinstance(value, dict) else {"result": value})
        if len(json.dumps(stored)) > MAX_RESULT_BYTES:
            raise Unstorable("it is over 1 MiB; write large data to a file and return its path")
    except Unstorable as error:
        print(f"The function returned: {value!r}"[: 16 * MAX_RESULT_BYTES])  # so it is not lost
        return {"error": f"The result cannot be stored: {error}."}
    failure = stored.get("error")
    return {"value": stored, "error": str(failure)[:2000] if reports_failure(failure) else ""}


def write(path: Path, text: str) -> None:
    partial = path.with_name(f".{path.name}.partial")
    with partial.open("w") as stream:
        stream.write(text)
        stream.flush()
        os.fsync(stream.fileno())
    partial.replace(path)


def take_secrets(request: dict[str, Any]) -> str:
    """Read and delete the file that holds them. Returns what went wrong, if anything did."""
    if "secrets" in request:
        path, names = Path(request["secrets"]["file"]), ", ".join(request["secrets"]["names"])
        try:
            SECRETS.update(json.loads(path.read_text()))
        except OSError as error:
            return f"The job lacks {names}, as its node cannot read {path}: {error.strerror}.\n"
        with contextlib.suppress(OSError):
            path.unlink()
    return ""


def copy_hiding(stream: IO[bytes], path: Path) -> None:
    with path.open("ab", buffering=0) as log:
        for line in stream:
            log.write(
                hidden(line.decode(errors="surrogateescape")).encode(errors="surrogateescape")
            )


def ends_within(child: subprocess.Popen[bytes], seconds: float) -> bool:
    """A signal can leave Popen's `poll` or timed `wait` with its lock held, and the next hangs."""
    deadline, pause = time.monotonic() + seconds, 0.0005
    with contextlib.suppress(ChildProcessError):
        while not os.waitid(os.P_PID, child.pid, os.WEXITED | os.WNOHANG | os.WNOWAIT):
            if time.monotonic() >= deadline:
                return False
            pause = min(2 * pause, 0.05)
            time.sleep(pause)
    return True


def supervise(folder: Path, request: dict[str, Any]) -> dict[str, Any]:
    """Run the function in a child, so that a crash or a time-out still leaves an outcome."""
    start, limit = time.monotonic(), request.get("limit") or math.inf
    command = [sys.executable, "-u", str(folder / "worker.py"), str(folder), "evaluate"]
    (folder / "work").mkdir(exist_ok=True)
    lack = take_secrets(request)
    with (folder / "log").open("ab", buffering=0) as log:
        log.write(lack.encode())
        child = subprocess.Popen(
            command,
            cwd=folder / "work",
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE if SECRETS else log,
            stderr=subprocess.STDOUT,
            env={**os.environ, **SECRETS},
            start_new_session=True,
        )
    copier = threading.Thread(
        target=copy_hiding, args=(child.stdout or (), folder / "log"), daemon=True
    )
    copier.start()
    failure = ""
    try:
        while not failure:
            with contextlib.suppress(OSError):
                (folder / "pulse").write_text(str(time.monotonic()))
            if ends_within(child, min(request["pulse"], start + limit - time.monotonic())):
                break
            if time.monotonic() - start > limit:
                failure = f"The job ran past its walltime of {limit} s."
    except KeyboardInterrupt:
        failure = "The job was cancelled, or ended by the scheduler."
    signal.signal(signal.SIGTERM, signal.SIG_IGN)
    with contextlib.suppress(OSError):
        os.killpg(child.pid, signal.SIGKILL)
    failure = failure or f"The job's process ended with status {child.wait()} and no result."
    returned = folder / "returned.json"
    outcome = json.loads(returned.read_text()) if returned.exists() else {"error": failure}
    if outcome["error"] and lack:
        outcome["error"] += f" {lack.strip()}"
    copier.join(5)  # A process that left the job's group may keep the pipe open.
    with (folder / "log").open("rb") as stream:
        stream.seek(max(stream.seek(0, os.SEEK_END) - LOG_BYTES, 0))
        tail = stream.read(LOG_BYTES).decode(errors="replace")
    return {"format": 1, "seconds": time.monotonic() - start, "log": tail, **outcome}


def main(folder: Path, evaluating: bool) -> None:
    request = json.loads((folder / "request.json").read_text())
    if evaluating:
        names = request.get("secrets", {}).get("names", ())
        SECRETS.update({name: os.environ.get(name, "") for name in names})
        write(folder / "returned.json", json.dumps(evaluate(request)))
        return
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        # However often a job is submitted, only the first copy to get here runs it.
        (folder / "started").mkdir()
    except FileExistsError:
        return
    write(folder / "outcome.json", json.dumps(supervise(folder, request)))


if __name__ == "__main__":
    main(Path(sys.argv[1]).resolve(), sys.argv[2:] == ["evaluate"])
