"""Proving, with one tiny call, that a model exists, calls a tool and sees a picture."""

import io
import random
import re
from collections.abc import Callable
from dataclasses import replace
from difflib import get_close_matches
from pathlib import Path
from typing import Any

from PIL import Image

from attobarn.errors import AttobarnError, UsageError
from attobarn.models import catalog, connect, images, settings
from attobarn.models.endings import explained, flaw_of
from attobarn.models.hosted import HostedModel
from attobarn.models.relay import RelayModel, is_served
from attobarn.models.types import Model, Reply, Request

COLOURS = ("red", "green", "blue", "yellow", "orange", "purple")
RETRY_SECONDS = 10
SILENCE_SECONDS = 300  # A local server may first have to load the model.
TRIES = 2
MAX_LISTED = 40
TOOL = {
    "type": "function",
    "function": {
        "name": "report",
        "description": "Report the colour of the picture.",
        "parameters": {
            "type": "object",
            "properties": {"colour": {"type": "string"}},
            "required": ["colour"],
        },
    },
}
QUESTION = (
    "This is a test of the connection. Call the tool `report` once, with the colour of the "
    'attached picture in one word. If you see no picture, give the colour "none".'
)

type Notify = Callable[[str], None]


def configured_providers() -> list[str]:
    """Those that the user has given a key, an address or any setting."""
    known, given = settings.providers(), settings.variables()
    packaged = settings.packaged_providers()
    return [
        name
        for name, provider in known.items()
        if provider != packaged.get(name)
        or {provider.api_key_env, settings.variable(name, "BASE_URL")} & given.keys()
    ]


def _request(colour: str) -> Request:
    Image.new("RGB", (96, 96), colour).save(file := io.BytesIO(), "PNG")
    picture = {"type": "image_url", "image_url": {"url": images.data_url(file.getvalue())}}
    parts: list[dict[str, Any]] = [{"type": "text", "text": QUESTION}, picture]
    return Request(messages=[{"role": "user", "content": parts}], tools=[TOOL], step="probe")


def _ask(model: HostedModel) -> bool | None:
    """Whether it saw the picture; None if its answer does not tell. A model may slip once."""
    for tries_left in reversed(range(TRIES)):
        colour = random.choice(COLOURS)
        reply = model.complete(_request(colour))
        model.first_replies.append(reply)
        if calls := reply.message.get("tool_calls"):
            said = calls[0]["function"]["arguments"].lower()
            named = set(re.findall("|".join((*COLOURS, "none", "black", "white", "gr[ae]y")), said))
            if reply.images_left_out or named == {colour}:
                return not reply.images_left_out
            if not tries_left:
                return False if named else None
    raise UsageError(_no_call(reply))


def _no_call(reply: Reply) -> str:
    flaw = flaw_of(reply, has_tools=True)
    why = explained(reply, flaw) if flaw else f"{reply.model} did not call the tool it was given."
    return (
        f"{why} Agents work through tools. A server of your own may need them switched on: vLLM "
        "by --enable-auto-tool-choice and --tool-call-parser, llama.cpp by --jinja."
    )


def _alternatives(model: HostedModel) -> str:
    provider = model.endpoint.provider
    try:
        names = model.offered()
    except AttobarnError:
        return ""
    records = {name: catalog.entry(provider, name) for name in names}
    fit = [
        name
        for name, record in records.items()
        if record.get("mode", "chat") in ("chat", "responses") and not catalog.retired(record)
    ]
    nearest = sorted(get_close_matches(model.endpoint.model, fit, MAX_LISTED, 0))
    more = f", and more: attobarn list-models -p {provider}" if len(fit) > MAX_LISTED else "."
    return f"\n{provider} offers {', '.join(nearest)}{more}" if nearest else ""


def proven(spec: str, notify: Notify, base: Path = Path()) -> Model:
    """The model, with what has been learnt of it. UsageError, with the cure, if it cannot work."""
    model = connect(spec, base=base, notify=notify)
    return _prove(model.endpoint, notify) if isinstance(model, HostedModel) else model


def _prove(endpoint: settings.Endpoint, notify: Notify) -> HostedModel:
    options = endpoint.options
    patience = {
        "retry_seconds": min(options.retry_seconds, RETRY_SECONDS),
        "timeout": min(options.timeout, SILENCE_SECONDS),
    }
    heard: list[str] = []
    model = HostedModel(
        replace(endpoint, options=options.model_copy(update=patience)), heard.append
    )
    try:
        saw = _ask(model)
        said = (options.images, model.learned.sees, model.dialect.listed.get("supports_vision"))
        if saw is False and next((claim for claim in said if claim is not None), False):
            raise UsageError(
                f"{model.name} is said to see pictures, but did not see the one in a test"
                f"{''.join(f' ({line})' for line in heard[-1:])}. To go on with no figures in "
                f"reviews, set `images = false` under [providers.{endpoint.provider}] in "
                f"{settings.config_folder() / 'providers.toml'}."
            )
    except AttobarnError as error:
        cause = str(error).replace("Resume when", "Try again when")
        raise UsageError(cause + _alternatives(model)) from None
    if saw is None:
        notify(f"warning: {model.name} took a picture, but did not show that it saw it.")
    else:
        model.learn(sees=saw, max_images=model.learned.max_images if saw else 0)
    if day := model.dialect.listed.get("deprecation_date"):
        notify(f"warning: the shutdown of {model.name} is set for {day}.")
    model.endpoint, model.notify = endpoint, notify
    return model


def _described(model: HostedModel) -> str:
    sight = "sees pictures" if model.learned.sees else "was not shown to see pictures"
    window = f"{model.context_tokens:,} tokens" if model.context_tokens else "not known"
    return f"answers, calls tools and {sight}; its window is {window}"


def _has_own_default(name: str) -> bool:
    """A server that stands in for a provider need not have that provider's default model."""
    default, usual = (
        settings.providers()[name].default_model,
        settings.packaged_providers().get(name),
    )
    if usual is None or default != usual.default_model:
        return bool(default)
    return settings.resolve(name).base_url == usual.base_url


def probe(spec: str) -> str:
    """What was found to work. UsageError, with the cure, for what does not."""
    if spec.startswith(("replay:", "relay:")):
        model = connect(spec, base=Path())
        if isinstance(model, RelayModel) and not is_served(model.spool):
            raise UsageError(
                f"Nobody serves it. On a machine with a network, run: attobarn relay serve "
                f"{model.spool.folder} --model PROVIDER:MODEL"
            )
        return "is there"
    if spec in settings.providers() and not _has_own_default(spec):
        offered = HostedModel(settings.resolve(f"{spec}:MODEL"), lambda line: None).offered()
        return f"lists {len(offered)} models. To try one, give --model {spec}:MODEL"
    warnings: list[str] = []
    model = _prove(settings.resolve(spec), warnings.append)
    return "; ".join([f"{model.name} {_described(model)}", *warnings])
