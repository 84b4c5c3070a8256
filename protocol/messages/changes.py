"""The requests for a session's changes, as a patch or as counts."""

from attrs import frozen

from ..results import (
    ChangesJson,
)
from .base import Request


@frozen
class Diff(Request[str]):
    """Answers with all that a session has changed, as a patch. With `run`, what that run alone did."""

    session: str
    run: int | None = None


@frozen
class ExportDiff(Request[str]):
    """Answers with the path of a file that has all of that patch, and lasts until the client hangs up."""

    session: str
    # It is for `git apply`. Otherwise it is for a person, and has no binary files.
    exact: bool = True
    run: int | None = None
    # Only what is new since the person last looked.
    unseen: bool = False


@frozen
class CountChanges(Request[ChangesJson]):
    """Answers with the counts of that patch, for every file in it."""

    session: str
    run: int | None = None
    unseen: bool = False
