"""What a replay's requests would have cost, beside the estimate."""

import json

from attobarn.analysis.agents.estimate import estimate
from attobarn.analysis.state.folder import Analysis
from attobarn.models import catalog
from attobarn.models.messages import CHARACTERS_PER_TOKEN
from attobarn.models.usage import price


def calls_of(analysis):
    """The tokens of each call, where a turn finds the last one's prompt in the cache."""
    for journal in analysis.journals():
        sent = 0
        for event in map(json.loads, journal.read_text().split("\n")[:-1]):
            if "reply" in event:
                prompt = event["estimate"]
                reply = json.dumps(event["reply"]["message"], ensure_ascii=False)
                completion = len(reply) // CHARACTERS_PER_TOKEN
                yield dict(prompt=prompt, completion=completion, cached=sent, written=prompt - sent)
                sent = prompt


def assert_within_estimate(root):
    analysis = Analysis(root)
    calls = list(calls_of(analysis))
    for model in ("openai", "gemini", f"anthropic:{catalog.chat_models('anthropic')[0]}"):
        expected = estimate(analysis.config.model_copy(update={"model": model}))
        assert expected.calls[0] <= len(calls) <= expected.calls[1]
        assert expected.cost[0] <= sum(price(model, **call) for call in calls) <= expected.cost[1]
