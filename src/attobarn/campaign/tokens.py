"""Tokens for jobs. They go in a private file, since a scheduler keeps a job's environment."""

import json
import re
from contextlib import suppress
from pathlib import Path
from typing import Any

from attobarn.agent.tools.environment import agent_environment, secret_names
from attobarn.campaign.config import System
from attobarn.errors import UsageError
from attobarn.files import write_atomic
from attobarn.models import keys, settings

# Variables that attobarn itself reads, and that no job is expected to need.
OWN = re.compile(r"(ATTOBARN|SLACK|IRI|GLOBUS)_")
EVERYWHERE = {"HOME", "PATH", "USER", "TMPDIR", "SCRATCH", "PYTHONPATH", "LD_LIBRARY_PATH"}


def _model_keys() -> set[str]:
    """The variables that hold a model's key, under its usual name or another."""
    given, names = settings.variables(), settings.key_names() | {keys.VARIABLE}
    values = settings.key_values(names).values()
    return names | {name for name, text in given.items() if any(key in text for key in values)}


def _handed(system: System) -> dict[str, str]:
    given, barred = settings.variables(), _model_keys()
    return {name: given[name] for name in system.secrets if name in given and name not in barred}


def _file(job: str) -> Path:
    return settings.config_folder() / "keys" / f"job-{job}.json"


def hand_over(system: System, job: str) -> dict[str, Any]:
    """What a request needs, for the worker to find the secrets. It holds none of them."""
    if not (values := _handed(system)):
        return {}
    write_atomic(_file(job), json.dumps(values), mode=0o600)
    return {"secrets": {"file": str(_file(job)), "names": list(values)}}


def take_back(job: str) -> None:
    with suppress(OSError):
        _file(job).unlink()


def check(system: System, *, remote: bool) -> None:
    """Refuse a list of `secrets` that cannot be honoured."""
    if "secrets" not in system.model_fields_set or not system.secrets:
        return
    if remote:
        raise UsageError(
            f'"secrets" cannot be sent through {system.backend}, whose service would store them. '
            "Keep them in a file on that system, and read it in remote_fn."
        )
    if barred := sorted(_model_keys().intersection(system.secrets)):
        raise UsageError(f'Remove {", ".join(barred)} from "secrets": no job gets a model\'s key.')
    if unset := [name for name in system.secrets if name not in settings.variables()]:
        raise UsageError(f'Set {", ".join(unset)}, or remove it from "secrets".')


def notices(system: System, code: str, *, remote: bool) -> list[str]:
    """Which of the user's variables a job will lack, if it might want them."""
    given, barred = set(settings.variables()), _model_keys()
    named = given & set(re.findall(r"""["']([A-Z][A-Z0-9_]*)["']""", code)) - EVERYWHERE
    lacking = {name for name in secret_names() & given - barred if not OWN.match(name)} | named
    if not remote:
        lacking -= {*agent_environment(), *_handed(system)}
    cures = {
        "No job gets a model's key.": lacking & barred,
        "A job there has only that system's variables. Keep a token in a file there."
        if remote
        else 'To pass one on, list it under the system\'s "secrets".': lacking - barred,
    }
    return [f"Jobs will not get {', '.join(sorted(n))}. {cure}" for cure, n in cures.items() if n]
