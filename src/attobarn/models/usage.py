"""Tokens and cost of one call."""

import math
import re
from typing import Any

from attobarn.models import catalog, settings
from attobarn.models.types import Usage

type Prices = tuple[float, float, float, float]


def _amount(value: Any) -> float | None:
    try:
        number = float(value)
    except (TypeError, ValueError):
        return None
    return number if math.isfinite(number) and number >= 0 else None


def count(value: Any) -> int | None:
    number = _amount(value)
    return None if number is None else int(number)


def _tier(listed: dict[str, Any], prompt: int) -> dict[str, Any]:
    """The record with the prices for a prompt of this length, which hold for the whole call."""
    tiers = [tier for tier in listed.get("tiered_pricing") or () if "range" in tier]
    rates = dict(listed)
    for tier in sorted(tiers, key=lambda tier: tier["range"]):
        if prompt >= tier["range"][0]:
            rates |= tier
    marks = (re.fullmatch(r"(.+)_above_(\d+)k_tokens", name) for name in listed)
    for mark in sorted(filter(None, marks), key=lambda mark: int(mark[2])):
        if prompt > 1000 * int(mark[2]) and listed[mark[0]] is not None:
            rates[mark[1]] = listed[mark[0]]
    return {name: rate for name, rate in rates.items() if rate is not None}


def _prices(options: settings.Options, listed: dict[str, Any], prompt: int) -> Prices | None:
    """Dollars a token for fresh input, cache reads, cache writes and output."""
    if options.input_price is not None and options.output_price is not None:
        fresh = options.input_price / 1e6
        read = fresh if options.cached_price is None else options.cached_price / 1e6
        return fresh, read, fresh, options.output_price / 1e6
    rates = _tier(listed, prompt)
    if "input_cost_per_token" in rates and "output_cost_per_token" in rates:
        fresh = rates["input_cost_per_token"]
        read = rates.get("cache_read_input_token_cost", fresh)
        write = rates.get("cache_creation_input_token_cost", fresh)
        return fresh, read, write, rates["output_cost_per_token"]
    return None


def _cost(
    prices: Prices | None, prompt: int, completion: int, read: int, written: int
) -> float | None:
    tokens = (max(prompt - read - written, 0), read, written, completion)
    return None if prices is None else math.sumprod(prices, tokens)


def price(
    spec: str, *, prompt: int, completion: int, cached: int = 0, written: int = 0
) -> float | None:
    """What one call would cost. Of `prompt`, the cache gives `cached` and takes `written`."""
    endpoint = settings.resolve(spec, need_key=False)
    prices = _prices(endpoint.options, catalog.entry(endpoint.provider, endpoint.model), prompt)
    return _cost(prices, prompt, completion, cached, written)


def measure(
    reported: dict[str, Any], billed: str | None, options: settings.Options, listed: dict[str, Any]
) -> Usage:
    """The cost is the server's figure, else the user's prices, else the listed ones, else None."""
    details = reported.get("prompt_tokens_details")
    details = details if isinstance(details, dict) else {}
    prompt = count(reported.get("prompt_tokens"))
    completion = count(reported.get("completion_tokens"))
    cached = count(details.get("cached_tokens"))
    cost = _amount(billed)
    if cost is None:
        cost = _amount(reported.get("cost"))
    if prompt is not None and completion is not None:
        # Gemini counts its thinking, which is billed as output, in the total alone.
        completion = max(completion, (count(reported.get("total_tokens")) or 0) - prompt)
        written = count(
            reported.get("cache_creation_input_tokens") or details.get("cache_write_tokens")
        )
        if cost is None:
            prices = _prices(options, listed, prompt)
            cost = _cost(prices, prompt, completion, cached or 0, written or 0)
    return Usage(
        prompt_tokens=prompt, completion_tokens=completion, cached_tokens=cached, cost=cost
    )
