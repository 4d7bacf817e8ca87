"""Tokens and cost of one call."""

import math
from typing import Any

from attobarn.models.settings import Options
from attobarn.models.types import Usage


def _amount(value: Any) -> float | None:
    try:
        number = float(value)
    except (TypeError, ValueError):
        return None
    return number if math.isfinite(number) and number >= 0 else None


def _count(value: Any) -> int | None:
    number = _amount(value)
    return None if number is None else int(number)


def _prices(options: Options, listed: dict[str, Any]) -> tuple[float, float, float, float] | None:
    """Dollars a token for fresh input, cache reads, cache writes and output."""
    if options.input_price is not None and options.output_price is not None:
        fresh = options.input_price / 1e6
        read = fresh if options.cached_price is None else options.cached_price / 1e6
        return fresh, read, fresh, options.output_price / 1e6
    if "input_cost_per_token" in listed and "output_cost_per_token" in listed:
        fresh = listed["input_cost_per_token"]
        read = listed.get("cache_read_input_token_cost", fresh)
        write = listed.get("cache_creation_input_token_cost", fresh)
        return fresh, read, write, listed["output_cost_per_token"]
    return None


def measure(
    reported: dict[str, Any], billed: str | None, options: Options, listed: dict[str, Any]
) -> Usage:
    """The cost is the server's figure, else the user's prices, else the listed ones, else None."""
    details = reported.get("prompt_tokens_details")
    prompt = _count(reported.get("prompt_tokens"))
    completion = _count(reported.get("completion_tokens"))
    cached = _count(details.get("cached_tokens")) if isinstance(details, dict) else None
    cost = _amount(billed)
    if cost is None:
        cost = _amount(reported.get("cost"))
    prices = _prices(options, listed)
    if cost is None and prices and prompt is not None and completion is not None:
        read, written = cached or 0, _count(reported.get("cache_creation_input_tokens")) or 0
        cost = math.sumprod(prices, (max(prompt - read - written, 0), read, written, completion))
    return Usage(
        prompt_tokens=prompt, completion_tokens=completion, cached_tokens=cached, cost=cost
    )
