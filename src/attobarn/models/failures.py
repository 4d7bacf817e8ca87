"""What a failed call means, from the status, headers and words of its response."""

import re
import time
from collections.abc import Iterable, Mapping
from email.utils import parsedate_to_datetime

# Each server's words for a prompt that is too long. The group, where there is one, is its limit.
OVERFLOWS = [
    re.compile(pattern, re.IGNORECASE)
    for pattern in (
        r"(?:maximum context length|context length is only)(?: is| of)? \(?(\d+)",  # OpenAI, vLLM
        r"longer than the maximum model length(?: of)? \(?(\d+)",  # vLLM
        r"too long to fit into the model \(context length (\d+)",  # vLLM
        r"max_model_len=(?:max_total_tokens=)?(\d+)",  # vLLM
        r"longer than the model\W+s context length \((\d+)",  # SGLang
        r"exceeds the maximum allowed length \((\d+) tokens",  # SGLang
        r"`inputs` must have less than (\d+) tokens",  # TGI
        r"`inputs` tokens \+ `max_new_tokens` must be <= (\d+)",  # TGI
        r"available context size \((\d+)|\bn_ctx\W+(\d+)",  # llama.cpp
        r"prompt is too long: \d+ tokens > (\d+)",  # Anthropic
        r"exceed context limit: \d+ \+ \d+ > (\d+)",  # Anthropic
        r"exceeds the maximum number of tokens allowed \(?(\d+)",  # Gemini
        r"input tokens exceed the configured limit of (\d+)",  # OpenAI
        # One request is over a limit of tokens a minute, so no wait would help.
        r"request too large for .*? on (?:input )?tokens per min.*? Limit:? (\d+)",  # OpenAI, Groq
        r"Max Input Tokens=(\d+)",  # a LiteLLM proxy's own check
        "context_length_exceeded|maximum context length|exceeds the context (?:window|length)"
        "|ContextWindowExceeded|prompt is too long|exceed context limit|input is too long"
        "|exceeds the maximum number of tokens allowed|exceed_context_size_error"
        "|longer than the context length|greater than the context length"
        "|max_tokens must be at least 1, got",
    )
]
# Not "exceeded your current quota": Gemini says that of a per-minute limit too.
SPENT = re.compile(
    "budget_exceeded|budget has been exceeded|ExceededBudget|insufficient_quota"
    r"|quota_?(?:id|limit)\W+[\w-]*(?:PerDay|Daily)",
    re.IGNORECASE,
)
# Gemini answers 400 to a wrong key.
WRONG_KEY = re.compile("API_KEY_INVALID|API key not valid|API key expired")
# Not as a part of a model's name, which a proxy puts in all its errors.
ABOUT_IMAGES = re.compile(r"(?<![/-])(?:image|\bvision|multi-?modal)(?!-)", re.IGNORECASE)
NOT_TAKEN = re.compile("support|missing data|too many|at most", re.IGNORECASE)
# Signed or encrypted reasoning is void under another account, region or deployment.
ABOUT_REASONING = re.compile(
    r"signature\W+ in \W*thinking|thought.signature|encrypted.content.{0,80}(?:verif|decrypt)"
    r"|invalid_encrypted_content|thinking\W+ blocks? .{0,60}cannot be modified"
    r"|required .reasoning. item|of type .reasoning. was provided without",
    re.IGNORECASE,
)


class Failure(Exception):
    """One attempt failed. The status is None if no whole response came."""

    def __init__(
        self, text: str, status: int | None = None, headers: Mapping[str, str] | None = None
    ) -> None:
        super().__init__(text)
        self.text = text
        self.status = status
        self.headers = {name.lower(): value for name, value in (headers or {}).items()}

    @property
    def overflow(self) -> bool:
        return any(pattern.search(self.text) for pattern in OVERFLOWS)

    @property
    def token_limit(self) -> int | None:
        found = (match for pattern in OVERFLOWS if (match := pattern.search(self.text)))
        return next((int(n) for match in found for n in match.groups() if n and int(n)), None)

    @property
    def spent(self) -> bool:
        return self.status == 402 or bool(SPENT.search(self.text))

    @property
    def denied(self) -> bool:
        return self.status in (401, 403) or bool(WRONG_KEY.search(self.text))

    @property
    def about_images(self) -> bool:
        """llama.cpp and Ollama answer 500 to an image for a blind model, and OpenRouter 404."""
        refused = self.status in (400, 413, 415, 422) or (
            self.status in (404, 500) and NOT_TAKEN.search(self.text)
        )
        return bool(refused and ABOUT_IMAGES.search(self.text))

    @property
    def about_reasoning(self) -> bool:
        return bool(ABOUT_REASONING.search(self.text))

    @property
    def transient(self) -> bool:
        if self.overflow or self.spent or self.about_reasoning:
            return False
        if (advice := self.headers.get("x-should-retry")) in ("true", "false"):
            return advice == "true"
        if self.status is None:
            return True
        return self.status in (408, 409, 429) or (self.status >= 500 and self.status != 501)

    @property
    def retry_after(self) -> float:
        """The seconds that the server asks for, or 0."""
        number = r"\d+(?:\.\d+)?"
        if re.fullmatch(number, value := self.headers.get("retry-after-ms", "")):
            return float(value) / 1000
        if re.fullmatch(number, value := self.headers.get("retry-after", "")):
            return float(value)
        if match := re.search(rf"(?:retryDelay\W+|Please retry in )({number})(m?)s", self.text):
            return float(match[1]) / (1000 if match[2] else 1)
        try:
            return max(parsedate_to_datetime(value).timestamp() - time.time(), 0)
        except ValueError:
            return 0

    def summary(self, secrets: Iterable[str]) -> str:
        """One short line, with no key in it."""
        text = self.text
        # Shorter values are placeholders such as "ollama" or "none", and are also plain words.
        for secret in sorted((s for s in secrets if len(s) > 6), key=len, reverse=True):
            text = text.replace(secret, "[key]")
        text = re.sub(
            r"\bsk-[\w*.-]{4,}|(?<=Bearer )[^\s\"']+|(?<=://)[^\s/@]+(?=@)", "[key]", text
        )
        text = "".join(filter(str.isprintable, " ".join(text.split())))[:500]
        return f"HTTP {self.status}: {text}" if self.status else text
