"""What a long operation is doing, for whoever asked for it."""

from collections.abc import Callable
from contextvars import ContextVar

LISTENER: ContextVar[Callable[[str], object]] = ContextVar("listener", default=lambda text: None)
