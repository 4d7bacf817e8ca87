"""Small pieces of the program's own prose."""

from collections.abc import Sequence

from attobarn.analysis.note.format import escape

MAX_WORDS = 45
MAX_ITEMS = 60


def shortened(text: str) -> str:
    words = text.split()
    return escape(" ".join(words if len(words) <= MAX_WORDS else [*words[:MAX_WORDS], "…"]))


def joined(words: Sequence[str]) -> str:
    return " and ".join(filter(None, [", ".join(words[:-1]), words[-1]]))


def in_phases(ids: Sequence[str]) -> str:
    return f"{'phase' if len(ids) == 1 else 'phases'} {joined(ids)}"


def listed(items: list[str]) -> str:
    if len(items) > MAX_ITEMS:
        items = [*items[:MAX_ITEMS], f"And {len(items) - MAX_ITEMS} more."]
    return "\n".join(f"- {escape(item)}" for item in items)


def counted(**counts: int) -> str:
    named = ((name.replace("_", " "), count) for name, count in counts.items() if count)
    return ", ".join(f"{count} {name}{'' if count == 1 else 's'}" for name, count in named)
