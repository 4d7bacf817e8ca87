"""Running a job on a system that does not see the shared folder."""


def launch(worker: str, request: str, place: str) -> str:
    """Sent as source. Returns the job's outcome, which also stays on the system's disk."""
    import json
    import pathlib
    import subprocess
    import sys
    import time
    import uuid

    folder = pathlib.Path(place).expanduser().resolve()
    folder.mkdir(parents=True, exist_ok=True)
    for name, text in (("worker.py", worker), ("request.json", request)):
        draft = folder / uuid.uuid4().hex
        draft.write_text(text)
        draft.replace(folder / name)
    subprocess.run([sys.executable, str(folder / "worker.py"), str(folder)], check=False)
    # If another copy of this job began first, wait for as long as that one shows life.
    outcome, pulse, seen, silent = folder / "outcome.json", folder / "pulse", "", 0
    while not outcome.exists() and silent < 10 * json.loads(request)["pulse"]:
        time.sleep(1)
        now = pulse.read_text() if pulse.exists() else ""
        seen, silent = now, silent + 1 if now == seen else 0
    if outcome.exists():
        return outcome.read_text()
    return json.dumps({"error": "The job was started, and vanished with no outcome."})
