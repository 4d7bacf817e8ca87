"""Refusals, with the exit statuses that hep-index gives them."""

from collections.abc import Iterable
from difflib import get_close_matches

from attobarn.errors import AttobarnError


class NotFound(AttobarnError):
    """No codebase or definition has the name."""

    exit_status = 2


def nearest(word: str, choices: Iterable[str], prefix: str = "") -> str:
    """The end of an error message: up to three choices that look like the word."""
    by_lower: dict[str, list[str]] = {}
    for choice in sorted(choices):
        by_lower.setdefault(choice.lower(), []).append(choice)
    matches = get_close_matches(word.lower(), by_lower)
    near = [repr(prefix + choice) for match in matches for choice in by_lower[match]][:3]
    return f"; did you mean {' or '.join(near)}?" if near else ""


def unknown(what: str, word: str, choices: Iterable[str]) -> AttobarnError:
    """The refusal of a word that should have been one of a few."""
    known = list(choices)
    hint = nearest(word, known) or f" (available: {', '.join(known) or 'none'})"
    return AttobarnError(f"unknown {what}: {word!r}{hint}")
