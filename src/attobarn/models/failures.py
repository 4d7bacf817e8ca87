"""What a failed call means, from the status, headers and words of its response."""

import re
import time
from collections.abc import Iterable, Mapping
from email.utils import parsedate_to_datetime

OVERFLOW = re.compile(
    "context_length_exceeded|maximum context length|exceeds the context window"
    "|input tokens exceed the configured limit|ContextWindowExceeded|prompt is too long"
    "|exceed context limit|input is too long|exceeds the maximum number of tokens allowed"
    "|exceed_context_size_error",
    re.IGNORECASE,
)
# Not "exceeded your current quota": Gemini says that of a per-minute limit.
SPENT = re.compile(
    "budget_exceeded|budget has been exceeded|ExceededBudget|insufficient_quota", re.IGNORECASE
)
ABOUT_IMAGES = re.compile(r"image|\bvision|multi-?modal", re.IGNORECASE)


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
        return self.status == 413 or bool(OVERFLOW.search(self.text))

    @property
    def spent(self) -> bool:
        return self.status == 402 or bool(SPENT.search(self.text))

    @property
    def may_refuse_images(self) -> bool:
        if self.status in (400, 415, 422):
            return True
        return self.status in (404, 500) and bool(ABOUT_IMAGES.search(self.text))

    @property
    def transient(self) -> bool:
        if (advice := self.headers.get("x-should-retry")) in ("true", "false"):
            return advice == "true"
        return self.status is None or self.status in (408, 409, 429) or self.status >= 500

    @property
    def retry_after(self) -> float:
        """The seconds that the server asks for, or 0."""
        number = r"\d+(?:\.\d+)?"
        if re.fullmatch(number, value := self.headers.get("retry-after-ms", "")):
            return float(value) / 1000
        if re.fullmatch(number, value := self.headers.get("retry-after", "")):
            return float(value)
        if match := re.search(rf"retryDelay\W+({number})s", self.text):
            return float(match[1])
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
