"""Handing keys to batch jobs in a private file, since a scheduler copies their environment."""

import hashlib
import json
import os
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from attobarn.errors import AttobarnError, UsageError
from attobarn.files import write_atomic
from attobarn.models import settings

VARIABLE = "ATTOBARN_KEYS"
MAX_SCRIPT_BYTES = 2**18


def _file(owner: Path) -> Path:
    name = hashlib.sha256(os.fsencode(owner.resolve())).hexdigest()[:16]
    return settings.config_folder() / "keys" / f"{name}.json"


def without_keys(more: Iterable[str] = ()) -> dict[str, str]:
    """This process' environment, less every key and the variables that `more` names."""
    secret = {*settings.key_names(), *more}
    # People keep a key under a name of their own too, and set the usual variable from that.
    values = settings.key_values(secret).values()
    return {
        name: value
        for name, value in os.environ.items()
        if name not in secret and not any(key in value for key in values)
    }


def refuse_in(text: str, what: str) -> None:
    """UsageError if a text for agents holds a key, as a pasted command line may."""
    if name := settings.key_in(text):
        raise UsageError(
            f"The value of {name} stands in {what}, which agents read and the analysis keeps. "
            "Take it out."
        )


def refuse_in_files(paths: Iterable[Path]) -> None:
    """UsageError if a small file for agents holds a key, as a script that sets up a shell may."""
    keys = [os.fsencode(key) for key in settings.key_values().values()]
    for path in paths if keys else ():
        with suppress(OSError):  # Nor can agents read it.
            if path.is_file() and path.stat().st_size <= MAX_SCRIPT_BYTES:
                content = path.read_bytes()
                if any(key in content for key in keys):
                    refuse_in(content.decode(errors="replace"), str(path))


def keyless_environment(models: Iterable[str], owner: Path) -> dict[str, str]:
    """This process' environment with no key, but the path of a file with those of `models`."""
    needed = set(settings.WEBHOOKS.values())
    for spec in models:
        if not spec.startswith(("replay:", "relay:")):
            endpoint = settings.resolve(spec, need_key=False)
            needed |= {endpoint.key_name, *(settings.CLOUD_KEYS if endpoint.litellm else ())}
    env = without_keys(needed)
    if handed := {name: os.environ[name] for name in needed if name in os.environ}:
        try:
            write_atomic(_file(owner), json.dumps(handed), mode=0o600)
        except OSError as error:
            raise AttobarnError(
                f"Cannot keep the jobs' keys in {_file(owner).parent}: {error.strerror}. "
                "Set XDG_CONFIG_HOME to a folder that you can write and all nodes share."
            ) from None
        env[VARIABLE] = str(_file(owner))
    return env


def take_handed_keys() -> None:
    """Put the keys that were handed on into this process' environment."""
    if (path := os.environ.get(VARIABLE)) and Path(path).is_file():
        os.environ.update(json.loads(Path(path).read_text()))


def withdraw_keys(owner: Path) -> None:
    # On a read-only disk, even removing a file that is not there fails.
    if os.access(_file(owner), os.F_OK):
        _file(owner).unlink(missing_ok=True)
