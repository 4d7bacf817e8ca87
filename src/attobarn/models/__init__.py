"""Language models behind one interface: providers, recordings and relays."""

from collections.abc import Callable
from pathlib import Path

from attobarn.errors import UsageError
from attobarn.models.hosted import HostedModel
from attobarn.models.relay import RelayModel
from attobarn.models.relay_callers import Caller, enrol
from attobarn.models.replay import ReplayModel
from attobarn.models.settings import resolve
from attobarn.models.types import ContextOverflow, Model, ModelError, Reply, Request, Usage

__all__ = [
    "DEFAULT_MODEL",
    "ContextOverflow",
    "Model",
    "ModelError",
    "Reply",
    "Request",
    "Usage",
    "connect",
]

DEFAULT_MODEL = "cborg:lbl/cborg-coder"


def connect(
    spec: str,
    *,
    base: Path = Path(),
    channel: str = "",
    notify: Callable[[str], None] = lambda line: None,
    memory: Path | None = None,
) -> Model:
    """Return the model that `spec` names, without using the network or importing an SDK.

    Raises UsageError for an unknown provider, a missing key or a missing recording. `base`
    resolves relative replay: and relay: paths, `channel` keeps analyses apart in one relay, and
    `notify` is told of retries. What is learnt of the model is kept in the folder `memory`.
    """
    kind, _, rest = spec.partition(":")
    if kind in ("replay", "relay") and not rest:
        raise UsageError(f"Name a folder after '{kind}:', as in {kind}:path/to/folder.")
    if kind == "replay":
        return ReplayModel(base / Path(rest).expanduser())
    if kind == "relay":
        model = RelayModel(base / Path(rest).expanduser(), channel, notify, memory)
        enrol(model.spool.folder, Caller(folder=base.resolve(), channel=channel or base.name))
        return model
    return HostedModel(resolve(spec), notify, memory)
