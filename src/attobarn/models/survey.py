"""Asking a server about a model: its window, its sight, and what stands behind an alias."""

from collections.abc import Callable
from typing import Any

from attobarn.models.learned import Learned
from attobarn.models.usage import count

# Gives the JSON object at an address, or an empty one. With a second argument it posts that.
type Get = Callable[..., dict[str, Any]]

# In /models, as vLLM and SGLang, OpenRouter, Groq and LiteLLM name the window.
WINDOW_FIELDS = ("max_model_len", "context_length", "context_window", "max_input_tokens")


def _at(value: Any, *keys: str) -> Any:
    for key in keys:
        value = value.get(key) if isinstance(value, dict) else None
    return value


def _listed(answer: dict[str, Any], key: str) -> list[dict[str, Any]]:
    items = answer.get(key)
    return [item for item in items if isinstance(item, dict)] if isinstance(items, list) else []


def _flag(value: Any) -> bool | None:
    return value if isinstance(value, bool) else None


def root_of(base_url: str) -> str:
    return base_url.removesuffix("/v1")


def survey(get: Get, base_url: str, model: str) -> Learned:
    root, learned = root_of(base_url), Learned(surveyed=True)
    offered = _listed(get(f"{base_url}/models"), "data")
    # llama.cpp serves its one model under any name.
    own = next(
        (m for m in offered if m.get("id") == model), offered[0] if len(offered) == 1 else {}
    )
    window = next(filter(None, map(own.get, WINDOW_FIELDS)), None)
    if own.get("owned_by") == "llamacpp":
        props = get(f"{root}/props")
        window = _at(props, "default_generation_settings", "n_ctx")
        learned.sees = _flag(_at(props, "modalities", "vision"))
    elif aliases := [
        m for m in _listed(get(f"{base_url}/model/info"), "data") if m.get("model_name") == model
    ]:
        # An alias may stand for several deployments, and the smallest binds.
        windows = (count(_at(alias, "model_info", "max_input_tokens")) for alias in aliases)
        window = min(filter(None, windows), default=window)
        about = aliases[0]
        behind = _at(about, "model_info", "base_model") or _at(about, "litellm_params", "model")
        learned.model = str(behind or "")
        learned.sees = _flag(_at(about, "model_info", "supports_vision")) or None
    elif not window and isinstance(get(f"{root}/api/ps").get("models"), list):
        learned.api = "ollama"
        # It drops the images for a blind model, and says nothing.
        abilities = get(f"{root}/api/show", {"model": model}).get("capabilities")
        learned.sees = "vision" in abilities if isinstance(abilities, list) else None
    if learned.sees is False:
        learned.max_images = 0
    learned.context_tokens = count(window) or None
    return learned


def ollama_window(get: Get, base_url: str, model: str) -> int | None:
    """Ollama chooses the window when it loads a model, and tells it only while that is loaded."""
    loaded = _listed(get(f"{root_of(base_url)}/api/ps"), "models")
    own = (m for m in loaded if m.get("name") in (model, f"{model}:latest"))
    return count(next(own, {}).get("context_length")) or None
