"""Providers and keys: the packaged table, then hepagent's files, ours, and the environment."""

import os
import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal
from urllib.parse import urlsplit

from pydantic import Field, NonNegativeFloat, PositiveFloat, PositiveInt, ValidationError

from attobarn.errors import UsageError
from attobarn.files import Strict, explain, read_data, suggest
from attobarn.models import catalog

PACKAGED = Path(__file__).with_name("providers.toml")
# A shorter value, such as a local server's "none", may be part of another by chance.
SHORTEST_KEY = 16
# A key that is not set here is known by its maker's prefix, or as one long word.
KEY_SHAPE = re.compile(r"(^|[:=\s])((sk-|AIza)[\w-]{20,}|(gsk_|hf_|xai-)?[^\W_]{32,}\s*$)")
# litellm providers that use cloud credentials, or none, in place of NAME_API_KEY.
KEYLESS = ("bedrock", "sagemaker", "vertex_ai", "hosted_vllm", "lm_studio", "ollama_chat")
# litellm providers that speak OpenAI's protocol, and the path that it has on their servers.
DIRECT = {
    "azure": "/openai/v1",
    "hosted_vllm": "",
    "litellm_proxy": "",
    "lm_studio": "",
    "ollama_chat": "/v1",
}
# Their lists of models tell nothing that litellm's table does not.
VENDOR_HOSTS = ("api.openai.com", "generativelanguage.googleapis.com")
# What a provider's own guide calls its key.
OTHER_KEY_NAMES = {"AMSC_API_KEY": "AMSC_I2_API_KEY", "AZURE_API_KEY": "AZURE_OPENAI_API_KEY"}
# The channels of `notify:` whose address is a secret.
WEBHOOKS = {"slack": "SLACK_WEBHOOK_URL", "webhook": "ATTOBARN_WEBHOOK_URL"}
CLOUD_KEYS = {"AWS_SECRET_ACCESS_KEY", "AWS_SESSION_TOKEN", "AWS_BEARER_TOKEN_BEDROCK", "HF_TOKEN"}


class Options(Strict):
    """What may be set for a provider or for one of its models. Prices are US$ a million tokens."""

    api: Literal["chat", "responses"] | None = None
    images: bool | None = None
    context_tokens: PositiveInt | None = None
    input_price: NonNegativeFloat | None = None
    output_price: NonNegativeFloat | None = None
    cached_price: NonNegativeFloat | None = None
    stream: bool = True
    timeout: PositiveFloat = 600
    retry_seconds: NonNegativeFloat = 600
    parameters: dict[str, Any] = {}


class Provider(Options):
    base_url: str = ""
    api_key_env: str | None = None
    api_key_default: str = Field("", repr=False)
    default_model: str = ""
    litellm: bool = False
    models: dict[str, Options] = {}


@dataclass(frozen=True)
class Endpoint:
    """One model at one provider, with all that is needed to call it."""

    provider: str
    model: str
    base_url: str
    key_name: str
    key: str = field(repr=False)
    litellm: bool
    options: Options

    @property
    def is_vendor(self) -> bool:
        return self.provider == "azure" or urlsplit(self.base_url).hostname in VENDOR_HOSTS


def config_folder() -> Path:
    return Path(os.environ.get("XDG_CONFIG_HOME") or Path.home() / ".config") / "attobarn"


def _hepagent_folder() -> Path:
    return Path.home() / ".hepagent" / "config"


def _table(path: Path, name: str) -> dict[str, Any]:
    if not path.is_file():
        return {}
    document = read_data(path)
    table = document.get(name, None if document else {})
    if not isinstance(table, dict):
        raise UsageError(f"{path} must have its settings under [{name}].")
    return table


def variables() -> dict[str, str]:
    """The environment, over the [config] tables of env_vars.toml. Empty values count as unset."""
    files = [_table(f / "env_vars.toml", "config") for f in (_hepagent_folder(), config_folder())]
    return {
        name: text
        for layer in (*files, os.environ)
        for name, value in layer.items()
        if (text := str(value).strip())
    }


def _merge(old: dict[str, Any], new: dict[str, Any]) -> dict[str, Any]:
    return old | {
        key: _merge(old[key], value)
        if isinstance(value, dict) and isinstance(old.get(key), dict)
        else value
        for key, value in new.items()
    }


def providers() -> dict[str, Provider]:
    tables: dict[str, Any] = {}
    result = {}
    for folder in (PACKAGED.parent, _hepagent_folder(), config_folder()):
        path = folder / "providers.toml"
        layer = _table(path, "providers")
        tables = _merge(tables, layer)
        for name in layer:
            try:
                result[name] = Provider.model_validate(tables[name])
            except ValidationError as error:
                raise UsageError(f"{path}: [providers.{name}] {explain(error)}") from None
    return result


def packaged_providers() -> dict[str, Provider]:
    return {name: Provider(**table) for name, table in _table(PACKAGED, "providers").items()}


def variable(provider: str, suffix: str) -> str:
    return f"{re.sub(r'[^A-Z0-9]', '_', provider.upper())}_{suffix}"


def key_variable(name: str, provider: Provider, env: dict[str, str]) -> str:
    usual = provider.api_key_env or variable(name, "API_KEY")
    other = OTHER_KEY_NAMES.get(usual, usual)
    return other if usual not in env and other in env else usual


def key_names() -> set[str]:
    """Every environment variable that may hold a provider's key, or a webhook's URL."""
    named = {p.api_key_env or variable(name, "API_KEY") for name, p in providers().items()}
    named |= set(WEBHOOKS.values())
    return named | CLOUD_KEYS | {name for name in variables() if name.endswith("_API_KEY")}


def key_values(more: Iterable[str] = (), shortest: int = SHORTEST_KEY) -> dict[str, str]:
    """Every key that is set, and the values of the variables that `more` names, by variable."""
    given, names = variables(), sorted({*key_names(), *more})
    return {name: given[name] for name in names if len(given.get(name, "")) >= shortest}


def key_in(text: str) -> str | None:
    """The variable whose key stands in the text."""
    return next((name for name, key in key_values().items() if key in text), None)


def _provider(name: str, known: dict[str, Provider]) -> Provider:
    provider = known.get(name, Provider())
    if provider.base_url and not provider.litellm:
        return provider
    others = catalog.provider_names()
    if name in others:
        return provider.model_copy(update={"litellm": True})
    if name in known:
        raise UsageError(f"[providers.{name}] in providers.toml needs a base_url, and no litellm.")
    hint = suggest(name, [*known, *others])
    raise UsageError(
        f"Unknown provider {name!r}{hint if hint.endswith('?') else '.'} Write PROVIDER:MODEL with "
        f"one of {', '.join(known)}, a litellm provider such as anthropic, replay or relay; "
        f"or add it to {config_folder() / 'providers.toml'}."
    )


def _address(name: str, provider: Provider, env: dict[str, str]) -> str:
    usual = variable(name, "BASE_URL")
    others = [variable(name, "API_BASE"), variable(name, "OPENAI_ENDPOINT")]
    names = [usual, *others] if name in DIRECT else [usual]
    url_name = next(filter(env.__contains__, names), usual)
    base_url = env.get(url_name, provider.base_url).rstrip("/")
    if base_url and not re.match(r"https?://[^\s/]", base_url):
        raise UsageError(f"{name}'s base_url or {url_name} must begin with http:// or https://.")
    if name == "ollama_chat":
        return base_url or env.get("OLLAMA_API_BASE", "http://localhost:11434").rstrip("/")
    return base_url


def resolve(spec: str, *, need_key: bool = True) -> Endpoint:
    """Look up `provider:model`, a provider alone (its default model) or a CBorg model alone."""
    if pasted := key_in(spec):
        raise UsageError(f"The value of {pasted} was given as the model. Write PROVIDER:MODEL.")
    if KEY_SHAPE.search(spec):
        raise UsageError(
            "What looks like a key was given as the model. Write PROVIDER:MODEL, and put the key "
            "in a variable such as OPENAI_API_KEY."
        )
    known, env = providers(), variables()
    name, colon, model = spec.strip().partition(":")
    if not colon and name not in known:
        name, model = "cborg", name
    if name not in known and name.lower() in known:
        name = name.lower()
    provider = _provider(name, known)
    model = model or provider.default_model
    if not model:
        raise UsageError(f"{name} has no default model. Write {name}:MODEL.")

    base_url = _address(name, provider, env)
    direct = name in DIRECT and base_url and not known.get(name, Provider()).litellm

    key_name = key_variable(name, provider, env)
    key = env.get(key_name, provider.api_key_default)
    if not (key.isascii() and key.isprintable()):
        raise UsageError(f"{key_name} holds a line break or a non-ASCII character. Set it again.")
    if usual := _table(PACKAGED, "providers").get(name):
        needs_key = base_url == usual["base_url"]
    elif provider.api_key_env is None:
        needs_key = not base_url and name not in KEYLESS
    else:
        needs_key = bool(provider.api_key_env)
    if need_key and needs_key and not key:
        batch = " sbatch does not pass on your shell's." if "ATTOBARN_BATCH" in os.environ else ""
        raise UsageError(
            f"{name}:{model} needs a key. Set {key_name} in the environment, or under [config] in "
            f"{config_folder() / 'env_vars.toml'}; or choose another --model.{batch}"
        )

    options = provider.model_dump(include=set(Options.model_fields))
    if model in provider.models:
        options = _merge(options, provider.models[model].model_dump(exclude_unset=True))
    # Azure's own tokens, in place of a key, are litellm's to get.
    litellm = provider.litellm and not (direct and (key or name != "azure"))
    if direct and not litellm and not base_url.endswith(DIRECT[name]):
        base_url += DIRECT[name]
        options["parameters"].pop("api_version", None)  # That path has no versions.
    return Endpoint(name, model, base_url, key_name, key, litellm, Options(**options))
