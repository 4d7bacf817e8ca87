"""Pictures for a model: checking them, shrinking them, and leaving out the oldest."""

import base64
import hashlib
import io
import math
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import lru_cache
from typing import Any

from PIL import Image, ImageChops, ImageOps, ImageStat, UnidentifiedImageError

from attobarn.errors import UsageError

type Message = dict[str, Any]

MAX_FILE_BYTES = 32 * 2**20
MAX_PIXELS = 80_000_000
# What every provider takes. Bedrock allows 20 images a message and about 25 MB a request, and
# Anthropic no side over 2,000 pixels once there are many.
MAX_IMAGES = 20
MAX_SIDE = 2000
MAX_BYTES = 750_000
# Vendors count tokens by area, and most scale a larger picture down to about this.
MAX_AREA = 1_200_000
MARGIN = 6
# A palette is good enough if no colour is further off than the first, nor the mean than the second.
MAX_ERROR, MEAN_ERROR = 32, 1
MAX_COLOURS = 2**16
LEFT_OUT = "[An older image was left out, as the server takes no more. You can view it again.]"
BLIND = "[An image was left out: you cannot see images. Do not describe it.]"


@contextmanager
def _opened(data: bytes) -> Iterator[Image.Image]:
    too_large = UsageError(f"The image has over {MAX_PIXELS:,} pixels. Scale it down.")
    try:
        with warnings.catch_warnings(action="ignore"):
            image = Image.open(io.BytesIO(data), formats=("PNG", "JPEG"))
        with image:
            if image.width * image.height > MAX_PIXELS:
                raise too_large
            yield image
    except Image.DecompressionBombError:
        raise too_large from None
    except UnidentifiedImageError:
        raise UsageError("The image is damaged, or neither PNG nor JPEG. Write a PNG.") from None
    except (OSError, SyntaxError, ValueError):
        raise UsageError("The image is damaged or incomplete. Write it again.") from None


def image_kind(data: bytes) -> str:
    with _opened(data) as image:
        return "png" if image.format == "PNG" else "jpeg"


def check_image(data: bytes) -> tuple[int, int]:
    """The width and height of a whole PNG or JPEG. A damaged one would fail every later request."""
    if len(data) > MAX_FILE_BYTES:
        raise UsageError(f"The image is over {MAX_FILE_BYTES >> 20} MiB. Scale it down.")
    with _opened(data) as image:
        image.verify()
    with _opened(data) as image:
        image.load()
        return image.size


def _on_white(image: Image.Image) -> Image.Image:
    white = Image.new("RGBA", image.size, "white")
    return Image.alpha_composite(white, image.convert("RGBA")).convert("RGB")


def shrunk(data: bytes, side: int = MAX_SIDE) -> bytes:
    """The image within `side` pixels and its share of MAX_BYTES; the same bytes if it is so."""
    most = MAX_BYTES * side // MAX_SIDE
    with _opened(data) as image:
        if max(image.size) <= side and len(data) <= most:
            return data
        # A palette's indices cannot be averaged.
        small = image if image.mode in ("RGB", "L") else image.convert("RGBA")
        small.thumbnail((side, side))
        small = _on_white(small)
    side = min(side, max(small.size))
    while True:
        small.thumbnail((side, side))
        for kind in ("PNG", "JPEG"):
            small.save(file := io.BytesIO(), kind, quality=85)
            if file.tell() <= most:
                return file.getvalue()
        side = side * 3 // 4


def _trimmed(image: Image.Image) -> Image.Image:
    if (box := ImageOps.invert(image).getbbox()) is None:
        return image
    left, top = (max(edge - MARGIN, 0) for edge in box[:2])
    right, bottom = min(box[2] + MARGIN, image.width), min(box[3] + MARGIN, image.height)
    return image.crop((left, top, right, bottom))


def _in_few_colours(image: Image.Image) -> Image.Image:
    if image.getcolors(MAX_COLOURS) is None:
        return image
    for count in (16, 32, 64, 256):
        # Other methods favour the common colours, and can lose that of a thin line.
        few = image.quantize(count, Image.Quantize.MAXCOVERAGE)
        error = ImageStat.Stat(ImageChops.difference(image, few.convert("RGB")))
        if max(most for _, most in error.extrema) <= MAX_ERROR and max(error.mean) <= MEAN_ERROR:
            return few
    return image


def compact(data: bytes) -> bytes:
    """The image as it enters a conversation, which sends it again with every later turn.

    A PNG loses its white margins, and all but the colours that it needs.
    """
    data = shrunk(data)
    with _opened(data) as image:
        if image.format != "PNG" or image.mode.startswith("I"):  # 16 bits would be clipped.
            return data
        size, small = image.size, _trimmed(_on_white(image))
    if (scale := math.sqrt(MAX_AREA / (small.width * small.height))) < 1:
        small.thumbnail((int(small.width * scale), int(small.height * scale)))
    _in_few_colours(small).save(file := io.BytesIO(), "PNG", optimize=True)
    return data if small.size == size and file.tell() >= len(data) else shrunk(file.getvalue())


def name_of(data: bytes) -> str:
    """What a journal calls the image, given as it was before `compact`."""
    data = shrunk(data)
    return f"{hashlib.sha256(data).hexdigest()}.{image_kind(data)}"


def data_url(data: bytes) -> str:
    return f"data:image/{image_kind(data)};base64,{base64.b64encode(data).decode()}"


@lru_cache(2 * MAX_IMAGES)
def _shrunk_url(url: str, side: int) -> str:
    with suppress(UsageError, ValueError):
        return data_url(shrunk(base64.b64decode(url.partition(";base64,")[2]), side))
    return url


def images_in(message: Message) -> list[str]:
    content = message.get("content")
    parts = content if message["role"] == "user" and isinstance(content, list) else []
    return [part["image_url"]["url"] for part in parts if part.get("type") == "image_url"]


def _excess(messages: list[Message], most: int) -> int:
    """How many of the oldest go. They go in batches, since each change empties the prompt cache."""
    total = excess = 0
    for count in map(len, map(images_in, messages)):
        total += count
        if total - excess > most:
            excess = total - min(most, max(count, most // 2))
    return excess


def within_limits(messages: list[Message], most: int, side: int) -> tuple[list[Message], int]:
    """The messages with at most so many images, none over `side`, and how many were left out."""
    excess, number = _excess(messages, most), 0
    kept = []
    for message in messages:
        if images_in(message):
            parts = []
            for part in message["content"]:
                if part.get("type") != "image_url":
                    parts.append(part)
                elif (number := number + 1) <= excess:
                    parts.append({"type": "text", "text": LEFT_OUT if most else BLIND})
                else:
                    url = _shrunk_url(part["image_url"]["url"], side)
                    parts.append(part | {"image_url": part["image_url"] | {"url": url}})
            # A server for text alone may take no list of parts.
            content = parts if most else "\n".join(part.get("text", "") for part in parts)
            message = message | {"content": content}
        kept.append(message)
    return kept, excess
