"""Reads the user's image files that a client is to send, and finds those that a text names."""

import base64
import os
import re
from collections.abc import Iterable, Iterator, Sequence

from ..domain import images
from ..domain.errors import Code, Refusal
from ..domain.text import one_line

# A path as a person types it, or as a terminal writes one that is dropped on it.
_PATH = r"""'[^'\n]{1,1000}'(?:\\''[^'\n]{0,1000}')*|"[^"\n]{1,1000}"|(?:\\.|[^ \t\r\n\\]){1,1000}"""
_MENTIONED = rf"(?<![^\s(\[])@({_PATH})"
_MENTIONED_OR_DROPPED = rf"""(?<![^\s(\[])(?:@|(?=['"]?(?:/|file://)))({_PATH})"""


def read_images(files: Iterable[str]) -> tuple[str, ...]:
    """Returns each file once, as a request holds an image, or refuses."""
    return tuple(dict.fromkeys(map(_read, files)))


def images_named_in(text: str, folders: Sequence[str], *, dropped_too: bool = False) -> list[str]:
    """Returns the image files that a text names as `@path`, or with `dropped_too` by an absolute path.

    A relative path is looked for in each of the folders in turn. What names no image is only text.
    """
    if not may_name_image(text):
        return []
    words = dict.fromkeys(re.findall(_MENTIONED_OR_DROPPED if dropped_too else _MENTIONED, text))
    found = (next(_image_files(_path_in(word), folders), None) for word in words)
    return list(dict.fromkeys(filter(None, found)))


def may_name_image(text: str) -> bool:
    return any(map(text.lower().__contains__, images.SUFFIXES))


def _path_in(word: str) -> str:
    if word[0] == "'":
        return word[1:-1].replace("'\\''", "'")
    path = re.sub(r"\\(.)", r"\1", word[1:-1] if word[0] == '"' else word.rstrip(".,;:!?)]"))
    if path.startswith("file://"):
        from urllib.parse import unquote

        return unquote(path.removeprefix("file://").removeprefix("localhost"), errors="surrogateescape")
    return path


def _image_files(path: str, folders: Sequence[str]) -> Iterator[str]:
    for folder in folders if path.lower().endswith(images.SUFFIXES) else ():
        file = os.path.join(folder, os.path.expanduser(path))  # noqa: PTH111, PTH118  (pathlib is slow to import)
        if os.path.isfile(file) and os.access(file, os.R_OK) and images.type_of(_start_of(file, 12)):  # noqa: PTH113
            yield file


def _read(file: str) -> str:
    image = _start_of(file, images.MOST_BYTES + 1)
    images.check(image, one_line(file))
    return image


def _start_of(file: str, size: int) -> str:
    try:
        with open(file, "rb") as stream:  # noqa: PTH123
            return base64.b64encode(stream.read(size)).decode()
    except OSError as error:
        raise Refusal(
            f"{one_line(file)} can't be read: {error.strerror}. Give an image's file.", Code.INVALID
        ) from None
