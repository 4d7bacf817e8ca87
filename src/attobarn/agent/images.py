"""Telling whether bytes are an image that providers accept.

A refused image would stay in the history and fail every later request, so it is caught first.
"""

import struct
import zlib

from attobarn.errors import UsageError

# Anthropic's limits, the tightest: 5 MB once in base64, and 8000 pixels a side.
MAX_IMAGE_BYTES = 3_500_000
MAX_IMAGE_SIDE = 8000

_PNG = b"\x89PNG\r\n\x1a\n"
_JPEG = b"\xff\xd8\xff"
_JPEG_FRAMES = set(range(0xC0, 0xD0)) - {0xC4, 0xC8, 0xCC}


def image_kind(data: bytes) -> str:
    """Either "png" or "jpeg", by the first bytes."""
    if not data.startswith((_PNG, _JPEG)):
        raise UsageError("The image is neither PNG nor JPEG. Convert it to PNG.")
    return "png" if data.startswith(_PNG) else "jpeg"


def check_image(data: bytes) -> tuple[int, int]:
    """The width and height of a whole PNG or JPEG image within the limits."""
    kind = image_kind(data)
    if len(data) > MAX_IMAGE_BYTES:
        raise UsageError(f"The image is over the limit of {MAX_IMAGE_BYTES} bytes. Scale it down.")
    try:
        width, height = _png_size(data) if kind == "png" else _jpeg_size(data)
    except (struct.error, ValueError):
        raise UsageError("The image is damaged or incomplete. Write it again.") from None
    if not (0 < width <= MAX_IMAGE_SIDE and 0 < height <= MAX_IMAGE_SIDE):
        raise UsageError(
            f"The image is {width} x {height} pixels; a side must be 1 to {MAX_IMAGE_SIDE}. "
            "Resize it."
        )
    return width, height


def _png_size(data: bytes) -> tuple[int, int]:
    position, chunk = len(_PNG), b""
    while chunk != b"IEND":
        length, chunk = struct.unpack_from(">I4s", data, position)
        end = position + 8 + length
        if struct.unpack_from(">I", data, end)[0] != zlib.crc32(data[position + 4 : end]):
            raise ValueError("wrong checksum")
        position = end + 4
    width, height = struct.unpack_from(">II", data, 16)
    return width, height


def _jpeg_size(data: bytes) -> tuple[int, int]:
    position = 2
    while True:
        lead, marker, length = struct.unpack_from(">BBH", data, position)
        if lead != 0xFF:
            raise ValueError("no marker")
        if marker in _JPEG_FRAMES:
            data.index(b"\xff\xd9", position)
            height, width = struct.unpack_from(">HH", data, position + 5)
            return width, height
        position += 1 if marker == 0xFF else 2 + length
