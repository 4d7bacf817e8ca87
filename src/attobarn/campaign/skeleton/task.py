"""What one job is. Replace this with your own, then run `attobarn campaign check`."""

from typing import Any

JOB_DESC = "Evaluate Rosenbrock's function at (x, y). Returns its `value`."
JOB_SCHEMA = {"x": float, "y": float}

# `attobarn campaign check` runs one job with these. Leave them out if a job is costly.
CHECK_ARGS = {"x": 0, "y": 0}


def job_key(args: dict[str, Any]) -> str:
    """Two jobs with the same key are the same work, and only one of them runs."""
    return f"x={args['x']:.6g},y={args['y']:.6g}"


def remote_fn(args: dict[str, Any], target: dict[str, Any]) -> dict[str, Any]:
    """Only this function's source reaches the worker: put imports and helpers inside it."""
    x, y = args["x"], args["y"]
    return {"value": (1 - x) ** 2 + 100 * (y - x * x) ** 2}
