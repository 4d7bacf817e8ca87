"""Handing keys to batch jobs in a private file, since Slurm keeps a copy of their environment."""

import hashlib
import json
import os
from collections.abc import Iterable
from pathlib import Path

from attobarn.files import write_atomic
from attobarn.models import settings

VARIABLE = "ATTOBARN_KEYS"


def _file(owner: Path) -> Path:
    name = hashlib.sha256(os.fsencode(owner.resolve())).hexdigest()[:16]
    return settings.config_folder() / "keys" / f"{name}.json"


def keyless_environment(models: Iterable[str], owner: Path) -> dict[str, str]:
    """This process' environment with no key, but the path of a file with those of `models`."""
    needed: set[str] = set()
    for spec in models:
        if not spec.startswith(("replay:", "relay:")):
            endpoint = settings.resolve(spec, need_key=False)
            needed |= {endpoint.key_name, *(settings.CLOUD_KEYS if endpoint.litellm else ())}
    secret = settings.key_names() | needed
    env = {name: value for name, value in os.environ.items() if name not in secret}
    if handed := {name: os.environ[name] for name in needed if name in os.environ}:
        write_atomic(_file(owner), json.dumps(handed), mode=0o600)
        env[VARIABLE] = str(_file(owner))
    return env


def take_handed_keys() -> None:
    """Put the keys that were handed on into this process' environment."""
    if (path := os.environ.get(VARIABLE)) and Path(path).is_file():
        os.environ.update(json.loads(Path(path).read_text()))


def withdraw_keys(owner: Path) -> None:
    _file(owner).unlink(missing_ok=True)
