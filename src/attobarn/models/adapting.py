"""What to try next when a server refuses a request for its form: another API, or fewer images."""

import re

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
NO_RESPONSES = re.compile("responses api|operation ?(?:is )?(?:not|un) ?supported", re.IGNORECASE)
OUTPUT_LIMIT = re.compile(r"exceeds the model limit of (\d+)|max_tokens: \d+ > (\d+)")

type Change = tuple[Learned, str]


def _number(match: re.Match[str]) -> int:
    return int(next(filter(None, match.groups())))


def another_form(tried: Learned, failure: Failure, api: Api, untried: set[Api]) -> Change | None:
    """The settings for one more attempt, and what has changed in them; None if none would help."""
    text = failure.text
    if api == "chat" and "responses" in untried and "v1/responses" in text:
        return tried.model_copy(update={"api": "responses"}), "the Responses API"
    if api == "responses" and tried.reasons and NO_REASONING.search(text):
        return tried.model_copy(update={"reasons": False}), "no reasoning, which this model lacks"
    no_route = failure.status in (404, 405, 501) and not re.search("model|deployment", text, re.I)
    if api == "responses" and "chat" in untried and (no_route or NO_RESPONSES.search(text)):
        return tried.model_copy(update={"api": "chat"}), "Chat Completions"
    if (limit := OUTPUT_LIMIT.search(text)) and 0 < (cap := _number(limit) - 1) != tried.max_tokens:
        return tried.model_copy(update={"max_tokens": cap}), f"replies of at most {cap} tokens"
    return None


def fewer_images(tried: Learned, failure: Failure, sent: int) -> Change | None:
    """Many servers do not say what they dislike in a request, so its images are halved in turn."""
    text, named = failure.text, failure.about_images
    if not sent or failure.overflow or not (named or failure.status in (400, 413, 415, 422)):
        return None
    most, side = tried.max_images, tried.image_side
    smaller = max(side // 2, SMALLEST_SIDE)
    if (limit := IMAGE_LIMIT.search(text)) and _number(limit) < sent:
        most = _number(limit)
    elif named and TOO_MANY.search(text):
        most = sent // 2
    elif (failure.status == 413 or (named and TOO_LARGE.search(text))) and smaller < side:
        side = smaller
    elif failure.status == 413 and sent == 1:
        return None
    elif named and BLIND.search(text):
        most = 0
    else:
        most = sent // 2
    words = f"the latest {most} image(s), of at most {side} pixels" if most else "no images"
    return tried.model_copy(update={"max_images": most, "image_side": side}), words
