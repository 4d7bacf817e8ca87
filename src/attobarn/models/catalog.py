"""Prices, context sizes and provider names from litellm's bundled table, without importing it."""

import importlib.util
import json
from datetime import date
from functools import cache
from pathlib import Path
from typing import Any

# Servers that litellm can call but, having no prices, leaves out of the table.
UNPRICED = {"hosted_vllm", "huggingface", "litellm_proxy", "lm_studio", "ollama_chat"}
# A proxy puts the vendor before a name that the table has bare.
VENDORS = ("openai/", "anthropic/", "models/")


@cache
def _table() -> dict[str, dict[str, Any]]:
    spec = importlib.util.find_spec("litellm")
    assert spec and spec.origin
    path = Path(spec.origin).with_name("model_prices_and_context_window_backup.json")
    return dict(json.loads(path.read_bytes()))


def provider_names() -> list[str]:
    found = {str(record.get("litellm_provider", "")) for record in _table().values()}
    return sorted(filter(str.isidentifier, found | UNPRICED))


def retired(record: dict[str, Any]) -> str | None:
    """The day on which the model was shut down, if that has passed."""
    day = str(record.get("deprecation_date", ""))
    return day if day and day <= date.today().isoformat() else None


def chat_models(provider: str) -> list[str]:
    """Those that are still served. The table splits a provider, as in `bedrock_converse`."""
    return [
        name.removeprefix(f"{provider}/")
        for name, record in _table().items()
        if record.get("litellm_provider") in (provider, f"{provider}_converse")
        and record.get("mode") == "chat"
        and not retired(record)
    ]


def entry(provider: str, model: str) -> dict[str, Any]:
    """A model's record, or an empty one."""
    bare = next((model.removeprefix(v) for v in VENDORS if model.startswith(v)), model)
    names = (f"{provider}/{model}", f"{provider}/{bare}", model, bare)
    return next((_table()[name] for name in names if name in _table()), {})
