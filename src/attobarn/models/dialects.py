"""Which API a model is spoken to in, and the request in that API's form."""

import re
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from attobarn.models import catalog, gemini, messages, ollama, responses
from attobarn.models.learned import Api, Learned
from attobarn.models.settings import Endpoint

# From GPT-5.4 on, Chat Completions takes no tools while the model reasons.
FIRST_NEEDING_RESPONSES = (5, 4)
# Parameters that the Responses API does not have, or has in another form.
CHAT_ONLY = {"seed", "stop", "frequency_penalty", "presence_penalty", "logit_bias", "n"}
CHAT_ONLY |= {"logprobs", "response_format"}
# Without a cap Bedrock cuts at 4,096 tokens, and it counts the whole cap against the quota.
LONGEST_REPLY = 64_000
UNLISTED_REPLY = 32_000


@dataclass
class Dialect:
    endpoint: Endpoint
    learned: Learned

    @property
    def real_name(self) -> str:
        return (self.learned.model or self.endpoint.model).lower()

    @cached_property
    def listed(self) -> dict[str, Any]:
        behind = self.learned.model
        known = catalog.entry(*behind.partition("/")[::2]) or catalog.entry("", behind)
        return known or catalog.entry(self.endpoint.provider, self.endpoint.model)

    @property
    def window(self) -> int | None:
        """The user's figure stands for the table's; a server that takes less is believed."""
        given, found = self.endpoint.options.context_tokens, self.learned.context_tokens
        return min(filter(None, (given, found)), default=self.listed.get("max_input_tokens"))

    @property
    def _needs_responses(self) -> bool:
        version = re.search(r"(?<![a-z])gpt-(\d)(?:\.(\d+))?(?![\d])", self.real_name)
        recent = version and (int(version[1]), int(version[2] or 0)) >= FIRST_NEEDING_RESPONSES
        return bool(recent) or self.listed.get("mode") == "responses"

    @property
    def api(self) -> Api:
        endpoint = self.endpoint
        if endpoint.litellm:
            return "chat"
        if chosen := endpoint.options.api or self.learned.api:
            return chosen
        # OpenAI serves all its models so, and the name of a deployment on Azure may hide any.
        at_openai = endpoint.is_vendor and "gemini" not in f"{endpoint.provider} {self.real_name}"
        suits = at_openai and CHAT_ONLY.isdisjoint(endpoint.options.parameters)
        return "responses" if suits or self._needs_responses else "chat"

    @property
    def _may_be_stored(self) -> bool:
        """litellm, here or as a proxy, turns a chat with a recent GPT into a call of the Responses
        API, which OpenAI stores by default. A proxy's alias may hide such a model."""
        endpoint = self.endpoint
        if endpoint.litellm:
            return endpoint.provider in ("openai", "azure") and self._needs_responses
        if endpoint.is_vendor or self.api != "chat" or not self.learned.takes_store:
            return False
        is_other = re.search("claude|gemini|ollama", f"{endpoint.provider} {self.real_name}")
        return self._needs_responses or not (self.learned.model or is_other)

    def _cap(self) -> dict[str, int]:
        on_bedrock = "bedrock" in self.endpoint.provider or self.real_name.startswith("bedrock")
        own = self.endpoint.options.parameters.keys() & set(responses.CAPS)
        if own or not (on_bedrock or "claude" in self.real_name):
            return {}
        limits = (
            self.learned.max_tokens,
            self.listed.get("max_output_tokens") or UNLISTED_REPLY,
            LONGEST_REPLY,
            # Some servers count the cap as part of the window.
            (self.listed.get("max_input_tokens") or 0) // 5,
        )
        return {"max_tokens": min(filter(None, limits))}

    def body(self, history: list[dict[str, Any]], tools: list[dict[str, Any]]) -> dict[str, Any]:
        endpoint, api = self.endpoint, self.api
        if api == "chat":
            history = [{k: v for k, v in m.items() if k != responses.ITEMS} for m in history]
            if "claude" in self.real_name:
                history = messages.with_cache_marks(history)
            if endpoint.provider == "gemini" and not endpoint.litellm:
                history, tools = gemini.history(history), list(map(gemini.tool, tools))
        body = {"model": endpoint.model} | self._cap() | endpoint.options.parameters
        body |= ({"tools": tools} if tools else {}) | {"messages": history}
        if self._may_be_stored:
            return {"store": False} | body
        if api == "ollama":
            return ollama.request(body, endpoint.options.context_tokens)
        if api == "responses":
            reasons = self.learned.reasons and (
                not self.listed or bool(self.listed.get("supports_reasoning"))
            )
            # GPT-5.4 does not reason unless told to. A model for this API alone has its own level.
            effort = None if self.listed.get("mode") == "responses" else self.learned.effort
            return responses.request(body, effort=effort, reasons=reasons)
        return body
