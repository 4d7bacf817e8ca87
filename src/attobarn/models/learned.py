"""What a server has shown of a model, kept so that the next process need not find it out again."""

import hashlib
from contextlib import suppress
from pathlib import Path
from typing import Literal

from pydantic import PositiveInt

from attobarn.errors import UsageError
from attobarn.files import Strict, load, save
from attobarn.models.images import MAX_IMAGES, MAX_SIDE

type Api = Literal["chat", "responses", "ollama"]


class Learned(Strict):
    """None means unknown. `model` is the one behind a proxy's alias."""

    surveyed: bool = False
    model: str = ""
    api: Api | None = None
    reasons: bool = True
    takes_store: bool = True
    effort: str | None = "medium"
    context_tokens: PositiveInt | None = None
    max_tokens: PositiveInt | None = None
    sees: bool | None = None
    max_images: int = MAX_IMAGES
    image_side: int = MAX_SIDE


class Memory:
    """One model's file in a folder. With no folder, nothing outlives the process."""

    def __init__(self, folder: Path | None, model: str) -> None:
        self._path = folder and folder / f"{hashlib.sha256(model.encode()).hexdigest()[:16]}.json"

    def recall(self) -> Learned:
        with suppress(UsageError):
            return load(self._path, Learned) if self._path else Learned()
        return Learned()

    def keep(self, learned: Learned) -> None:
        # A full disk must not cost the reply that has just been paid for.
        with suppress(OSError):
            if self._path:
                save(self._path, learned)
