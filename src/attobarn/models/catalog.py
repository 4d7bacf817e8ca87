"""Prices, context sizes and provider names from litellm's bundled table, without importing it."""

import importlib.util
import json
import re
from pathlib import Path
from typing import Any

# Servers that litellm can call but, having no prices, leaves out of the table.
UNPRICED = {"hosted_vllm", "huggingface", "litellm_proxy", "lm_studio", "ollama_chat"}


def _table() -> bytes:
    spec = importlib.util.find_spec("litellm")
    if spec is None or spec.origin is None:
        return b""
    path = Path(spec.origin).with_name("model_prices_and_context_window_backup.json")
    return path.read_bytes() if path.is_file() else b""


def provider_names() -> list[str]:
    found = re.findall(rb'"litellm_provider": "(\w+)"', _table())
    return sorted({name.decode() for name in found} | UNPRICED)


def chat_models(provider: str) -> list[str]:
    return [
        name.removeprefix(f"{provider}/")
        for name, record in json.loads(_table() or b"{}").items()
        if (record.get("litellm_provider"), record.get("mode")) == (provider, "chat")
    ]


def entry(provider: str, model: str) -> dict[str, Any]:
    """A model's record, or an empty one. Only that record is parsed: the table is megabytes."""
    table = _table()
    model = model.removeprefix("models/")
    for name in (f"{provider}/{model}", model):
        opening = f"\n    {json.dumps(name)}: {{".encode()
        if (start := table.find(opening)) >= 0:
            end = table.index(b"\n    }", start)
            return dict(json.loads(table[start + len(opening) - 1 : end] + b"}"))
    return {}
