"""Particle-physics analyses by LLM agents, with blinding, numbers and reproduction enforced."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from attobarn.errors import AttobarnError, UsageError

if TYPE_CHECKING:
    from attobarn.api import (
        analysis_status,
        ask,
        preview_analysis,
        resume_analysis,
        revise_analysis,
        run_agent,
        run_analysis,
    )

__version__ = "0.1.0"
__all__ = [
    "AttobarnError",
    "UsageError",
    "analysis_status",
    "ask",
    "preview_analysis",
    "resume_analysis",
    "revise_analysis",
    "run_agent",
    "run_analysis",
]


def __getattr__(name: str) -> Any:
    # Every step of a workflow imports this package, and few need all that the API imports.
    if name in __all__:
        return getattr(import_module("attobarn.api"), name)
    raise AttributeError(f"module 'attobarn' has no attribute {name!r}")
