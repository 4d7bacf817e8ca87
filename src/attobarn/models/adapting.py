"""What to try next when a server refuses a request for its form: another API, or fewer images."""

import re
from typing import NamedTuple

from attobarn.models.failures import Failure
from attobarn.models.learned import Api, Learned

SMALLEST_SIDE = 500
IMAGE_LIMIT = re.compile(
    r"at most (\d+) image|too many (?:images|total).*?> (\d+)"
    r"|(?:max(?:imum)?(?: of| is)?:?|up to|more than) (\d+) image",
    re.IGNORECASE,
)
TOO_MANY = re.compile("too many|too much media|number of images", re.IGNORECASE)
TOO_LARGE = re.compile(r"too.large|dimension|pixel|\bsize\b|\d ?MB", re.IGNORECASE)
BLIND = re.compile(r"not (?:a )?(?:support|multi-?modal)|only supported by|missing data", re.I)
NO_REASONING = re.compile(r"reasoning\.effort|encrypted.content is not supported", re.IGNORECASE)
NO_STORE = re.compile(r"""['"`]store\\?['"`]|\bstore:|: store\b""")
NO_RESPONSES = re.compile(
    r"responses api is (?:not|enabled only)|not support\w* (?:\w+ ){0,2}responses api"
    "|operation ?(?:is )?(?:not|un) ?supported",
    re.IGNORECASE,
)
OUTPUT_LIMIT = re.compile(r"exceeds the model limit of (\d+)|max_tokens: \d+ > (\d+)")


class Change(NamedTuple):
    """New values for `Learned`. A guess holds for one call only, as the cause may pass."""

    facts: dict[str, object]
    words: str
    is_guess: bool = False


def _number(match: re.Match[str]) -> int:
    return int(next(filter(None, match.groups())))


def another_form(tried: Learned, failure: Failure, api: Api, untried: set[Api]) -> Change | None:
    """What to change for one more attempt; None if nothing would help."""
    text = failure.text
    if api == "chat" and "responses" in untried and "v1/responses" in text:
        return Change({"api": "responses"}, "the Responses API")
    if api == "chat" and tried.takes_store and NO_STORE.search(text):
        return Change({"takes_store": False}, "no `store`, which this server does not know")
    if api == "responses" and NO_REASONING.search(text):
        if "unsupported value" in text.lower():
            return Change({"effort": None}, "its own level of reasoning") if tried.effort else None
        if tried.reasons:
            return Change({"reasons": False}, "no reasoning, which this model lacks")
    no_route = failure.status in (404, 405, 501) and not re.search("model|deployment", text, re.I)
    if api == "responses" and "chat" in untried and (no_route or NO_RESPONSES.search(text)):
        return Change({"api": "chat"}, "Chat Completions")
    if (limit := OUTPUT_LIMIT.search(text)) and 0 < (cap := _number(limit) - 1) != tried.max_tokens:
        return Change({"max_tokens": cap}, f"replies of at most {cap} tokens")
    return None


def fewer_images(tried: Learned, failure: Failure, sent: int) -> Change | None:
    """Many servers do not say what they dislike in a request, so its images are halved in turn."""
    text, named = failure.text, failure.about_images
    if not sent or failure.overflow or not (named or failure.status in (400, 413, 415, 422)):
        return None

    def at_most(count: int, *, is_guess: bool = False) -> Change:
        words = f"the latest {count} image(s)" if count else "no images"
        return Change({"max_images": count}, words, is_guess)

    side = max(tried.image_side // 2, SMALLEST_SIDE)
    if (limit := IMAGE_LIMIT.search(text)) and _number(limit) < sent:
        return at_most(_number(limit))
    if named and TOO_MANY.search(text):
        return at_most(sent // 2)
    if (failure.status == 413 or (named and TOO_LARGE.search(text))) and side < tried.image_side:
        return Change({"image_side": side}, f"images of at most {side} pixels")
    if named and BLIND.search(text):
        return at_most(0, is_guess=bool(tried.sees))
    return None if failure.status == 413 and sent == 1 else at_most(sent // 2, is_guess=True)
