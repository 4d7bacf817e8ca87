"""Keeping secrets off the page. Nothing puts one there, but a person may paste one in a prompt."""

import json
import re
from collections.abc import Iterator
from typing import Any

from markupsafe import escape

from attobarn.agent.output import shorten
from attobarn.analysis.blinding.inputs import SECRET
from attobarn.analysis.blinding.views import secret_of
from attobarn.analysis.data.building import secret_factor
from attobarn.analysis.data.samples import Scale
from attobarn.analysis.state import history
from attobarn.analysis.state.folder import Analysis
from attobarn.models import settings

HIDDEN = "[hidden]"
MAX_TEXT = 20_000
# Anything shorter could be a word. And were a short guess at the factor hidden, a list of guesses
# would show which one is right.
MIN_LENGTH, FACTOR_DECIMALS = 12, 8


def _patterns(analysis: Analysis) -> Iterator[str]:
    texts = [*settings.key_values(shortest=MIN_LENGTH).values()]
    # secret_of() would make a secret where there is none yet.
    if (
        analysis.config.secret
        or history.seen(analysis, "full")
        or (analysis.root / SECRET).exists()
    ):
        texts.append(secret := secret_of(analysis))
        for name, sample in analysis.config.samples.items():
            if isinstance(sample.blind, Scale):
                factor = secret_factor(secret, name, sample.blind)
                cut = f"{factor:.16f}"[: FACTOR_DECIMALS + 2]
                yield from (re.escape(d) + r"\d*" for d in (cut, f"{factor:.{FACTOR_DECIMALS}f}"))
    for text in sorted(texts, key=len, reverse=True):
        if len(text) >= MIN_LENGTH:
            yield from map(re.escape, (text, str(escape(text))))
    yield r"sk-(?<!\wsk-)[\w-]{20,}"


class Censor:
    def __init__(self, analysis: Analysis) -> None:
        self._patterns = [re.compile(pattern) for pattern in _patterns(analysis)]

    def __call__(self, text: str) -> str:
        for pattern in self._patterns:
            text = pattern.sub(HIDDEN, text)
        return text

    def clip(self, value: Any) -> str:
        """Text of bounded length. Secrets go first, or a cut could leave half of one."""
        text = value if isinstance(value, str) else json.dumps(value, indent=1, ensure_ascii=False)
        return shorten(self(text), MAX_TEXT)
