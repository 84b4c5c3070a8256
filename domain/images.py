"""The images that go with a prompt or a reply. Each is held as the base64 of its file, as Pi takes it."""

import base64
import re
from collections.abc import Sequence
from contextlib import suppress

from .errors import Code, Refusal

MOST_BYTES = 20 * 1024 * 1024
SUFFIXES = (".png", ".jpg", ".jpeg", ".gif", ".webp")
# How a file of each type begins. Every provider that takes images takes these.
_BEGINNINGS = {
    "image/png": rb"\x89PNG\r\n\x1a\n",
    "image/jpeg": rb"\xff\xd8\xff",
    "image/gif": rb"GIF8[79]a",
    "image/webp": rb"RIFF....WEBP",
}


def type_of(image: str) -> str | None:
    """Returns an image's media type, or None if it is no image."""
    with suppress(ValueError):
        start = base64.b64decode(image[:16])
        return next((name for name, each in _BEGINNINGS.items() if re.match(each, start, re.S)), None)
    return None


def check(image: str, name: str = "An image") -> None:
    if type_of(image) is None:
        raise Refusal(f"{name} is not a PNG, JPEG, GIF or WebP file. Save it as one of those.", Code.INVALID)
    if len(image) // 4 * 3 - image[-2:].count("=") > MOST_BYTES:
        raise Refusal(
            f"{name} is over 20 MiB. Send a smaller one, or only name it, with no @.", Code.TOO_LARGE
        )


def check_all(images: Sequence[str]) -> None:
    for image in images:
        check(image)
