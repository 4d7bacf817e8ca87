"""Records as short text, for models and for people."""

import json
import time
from pathlib import Path
from typing import Any

from jinja2 import Environment, FileSystemLoader, StrictUndefined

from attobarn.campaign.claims import Slot


def line(text: object, limit: int = 600) -> str:
    """One line of printable text, so that it cannot pose as anything else or drive a terminal."""
    flat = "".join(c if c.isprintable() else " " for c in " ".join(str(text).split())[: limit + 1])
    return flat if len(flat) <= limit else f"{flat[: limit - 1]}…"


def brief(value: Any) -> str:
    if isinstance(value, float):
        return f"{value:.6g}"
    if isinstance(value, dict):
        parts = (
            f"{k}={f'({brief(v)})' if isinstance(v, dict) else brief(v)}" for k, v in value.items()
        )
        return ", ".join(parts)
    return json.dumps(value, ensure_ascii=False)


def mark(slot: Slot) -> str:
    if slot.withdrawn:
        return f"[WITHDRAWN {line(slot.withdrawn, 100)}] "
    return "[OUTDATED] " if slot.outdated else ""


def outcome(slot: Slot, limit: int = 600) -> str:
    if slot.kind == "result":
        return line(f"{mark(slot)}{brief(slot.value)}", limit)
    return "running" if slot.held else line(f"{slot.kind.upper()}: {slot.error}", limit)


def prediction(slot: Slot, limit: int = 1100) -> str:
    if not slot.job:
        return ""
    figure = "" if slot.job.expected is None else f"[{slot.job.expected:g}] "
    return line(figure + slot.job.prediction, limit)


def when(seconds: float) -> str:
    return time.strftime("%Y-%m-%d %H:%M:%S", time.gmtime(seconds))


def iso(seconds: float) -> str:
    return time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(seconds))


_TEMPLATES = Environment(
    loader=FileSystemLoader(Path(__file__).with_name("prompts")),
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
_TEMPLATES.filters |= {"line": line, "outcome": outcome, "prediction": prediction}


def prompt(name: str, **facts: Any) -> str:
    return _TEMPLATES.get_template(f"{name}.md").render(facts).strip()
