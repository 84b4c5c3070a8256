"""The requests for a session's changes, as a patch or as counts."""

from typing import TypedDict

from .request import Request
from .rows import ChangesJson


class Diff(Request[str], confined="reads"):
    """Answers with all that a session has changed, as a patch. With `run`, what that run alone did."""

    session: str
    run: int | None = None


class PatchPageJson(TypedDict):
    # The bytes, in base64.
    data: str
    # The `start` of the next page, or None after the last.
    next: int | None


class ExportDiff(Request[PatchPageJson], confined="reads"):
    """Answers with a page of that whole patch. A `start` of 0 makes the patch, and others read on in it."""

    session: str
    # It is for `git apply`. Otherwise it is for a person, and has no binary files.
    exact: bool = True
    run: int | None = None
    # Only what is new since the person last looked.
    unseen: bool = False
    start: int = 0


class CountChanges(Request[ChangesJson], confined="reads"):
    """Answers with the counts of that patch, for every file in it."""

    session: str
    run: int | None = None
    unseen: bool = False
