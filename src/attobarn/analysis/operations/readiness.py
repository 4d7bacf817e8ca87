"""Trying each role's model, and new packages, before anything is saved."""

import shutil
from collections.abc import Callable
from pathlib import Path

from attobarn.agent.events import Replied
from attobarn.analysis.scheduling import batch
from attobarn.analysis.state.config import Config
from attobarn.analysis.state.folder import FIRST_CALLS, LEARNED
from attobarn.analysis.state.phases import REVIEWERS
from attobarn.errors import AttobarnError, UsageError
from attobarn.files import read_text, write_atomic
from attobarn.models.hosted import HostedModel, memory_of
from attobarn.models.probe import proven
from attobarn.models.types import Reply
from attobarn.sandbox.images import build_image, image_path

# The first brief with its tools takes about the first; a reviewer's with the note, half the second.
SMALLEST_WINDOW = 5000
USUAL_WINDOW = 32_000
CURE = "Give the server a larger one; for Ollama, set context_tokens in providers.toml."


def try_models(config: Config, notify: Callable[[str], None]) -> list[HostedModel]:
    """The models that are called directly. UsageError if one cannot carry an analysis."""
    models: list[HostedModel] = []
    if batch.restarts():
        return models  # They were tried when the job first ran, and an outage is now waited out.
    for spec in sorted(s for s in config.all_models if not s.startswith(("replay:", "relay:"))):
        model = proven(spec, notify)
        assert isinstance(model, HostedModel)
        if (window := model.context_tokens or USUAL_WINDOW) < USUAL_WINDOW:
            small = f"{model.name} has a window of {window:,} tokens"
            if window < SMALLEST_WINDOW:
                raise UsageError(f"{small}, which cannot hold an agent's brief. {CURE}")
            notify(f"warning: {small}, which a long note may not fit. {CURE}")
        if not model.takes_images and spec in map(config.model_of, REVIEWERS):
            notify(f"warning: {model.name} reviews without figures, and the note will say so.")
        models.append(model)
    return models


def try_packages(config: Config, saved: Config | None, notify: Callable[[str], None]) -> None:
    """Only a build shows that packages exist and fit together, so it precedes their saving."""
    packages = config.packages
    if packages and packages != (saved and saved.packages):
        if not image_path("analysis", packages).exists():
            notify(f"Building the image with {', '.join(packages)}, before anything is changed.")
        try:
            build_image("analysis", packages)
        except AttobarnError as error:
            raise UsageError(f"{error}\nNothing is saved. Check each --package.") from None


def remember(root: Path, models: list[HostedModel]) -> None:
    """Tell the steps what was found, and at what cost. What earlier runs learnt is void."""
    shutil.rmtree(root / LEARNED, ignore_errors=True)
    for model in models:
        memory_of(model.endpoint, root / LEARNED).keep(model.learned)
    # A model with no price must not make the whole cost unknown before any agent has used it.
    priced = (r for model in models for r in model.first_replies if r.usage.cost is not None)
    bills = (Reply(message={}, usage=reply.usage, model=reply.model) for reply in priced)
    if lines := "".join(f"{Replied(reply=bill).model_dump_json()}\n" for bill in bills):
        path = root / FIRST_CALLS
        write_atomic(path, (read_text(path) if path.exists() else "") + lines)
