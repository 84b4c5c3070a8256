"""A comment on some lines of a session's work, and the reply that several of them make."""

import json
import posixpath
import re
from collections.abc import Sequence

from attrs import frozen

from ..errors import Code, Refusal
from ..text import one_line, plural

MOST_UNSENT = 500
COMMENT_CHARACTERS = 20_000
# A comment quotes at most this many lines, and this many characters of each. Its range is not limited.
_LINES_QUOTED, _CHARACTERS_QUOTED = 30, 300
_WHOLE_WORK = "The work as a whole"


@frozen
class Place:
    """Some lines of a file, counted from 1. With both at 0 it is the file as a whole."""

    path: str
    line: int = 0
    end_line: int = 0

    def __str__(self) -> str:
        # A name with a line break in it must not pass for more of the text around it.
        path = self.path if self.path.isprintable() else json.dumps(self.path)
        if not self.line:
            return _WHOLE_WORK if path == "." else path
        return f"{path}:{self.line}" + (f"-{self.end_line}" if self.end_line > self.line else "")


@frozen
class Comment:
    # It is counted from 1 within its session, and is never given to another comment.
    number: int
    # The key of the request that added it.
    key: str
    text: str
    # The git tree in which it was made, where in that, and what stood there.
    tree: str
    place: Place
    quote: str
    # It is about lines that the session removed, so `tree` has the files from before its work.
    on_removed: bool = False
    is_sent: bool = False
    # The id of the reviewer whose finding it is. None for a person's comment.
    reviewer: str | None = None
    # Who wrote it on the pull request. It is not sent for as long as the user has not been shown it.
    author: str | None = None
    is_unseen: bool = False


@frozen
class PlacedComment:
    """A comment, and where its lines are in the files as they are now."""

    comment: Comment
    place: Place
    # Its lines were rewritten or deleted since, and `place` is what stands where they stood.
    is_outdated: bool = False
    # `place` counts the lines from before the session's work.
    on_removed: bool = False


def checked_comment(text: str) -> str:
    if not text.strip():
        raise Refusal("The comment is empty. Say what should change.", Code.INVALID)
    if len(text) > COMMENT_CHARACTERS:
        raise Refusal(
            f"The comment is over {COMMENT_CHARACTERS:,} characters. Send it as a reply instead.",
            Code.TOO_LARGE,
        )
    return text.strip("\n")


def path_within(checkout: str, path: str) -> str:
    """Returns a path as git names it, given from the checkout's root or in full. One outside is refused."""
    relative = posixpath.relpath(posixpath.join(checkout, path), checkout) if "\0" not in path else ".."
    if not path or relative.split("/")[0] in ("..", ".git"):
        raise Refusal(
            f"“{one_line(path)}” is outside the files of {checkout}. Give the path as `diff` shows it.",
            Code.INVALID,
        )
    return relative


def quote_of(content: str, place: Place) -> str:
    """Returns the lines of a file that a comment is about, or refuses if they are not there."""
    lines = content.split("\n") if content else []
    if not 1 <= place.line <= place.end_line:
        raise Refusal("Lines count from 1, and a range goes upwards, as in 10-12.", Code.INVALID)
    if place.end_line > len(lines):
        raise Refusal(
            f"{Place(place.path)} has {plural(len(lines), 'line')}, so there is no line {place.end_line}.",
            Code.INVALID,
        )
    wanted = lines[place.line - 1 : place.end_line]
    quoted = [_shortened(line.removesuffix("\r")) for line in wanted[:_LINES_QUOTED]]
    if len(wanted) > _LINES_QUOTED:
        quoted.append(f"… {plural(len(wanted) - _LINES_QUOTED, 'more line')}")
    # The bytes of a file that is not UTF-8 can be neither stored nor sent as they are.
    return "\n".join(quoted).encode(errors="replace").decode()


def _shortened(line: str) -> str:
    return line if len(line) <= _CHARACTERS_QUOTED else f"{line[:_CHARACTERS_QUOTED]}…"


def in_reading_order(comments: Sequence[PlacedComment]) -> list[PlacedComment]:
    return sorted(comments, key=lambda each: (each.place.path, each.place.line, each.comment.number))


def reply_of(comments: Sequence[PlacedComment], root: str | None) -> str:
    """Returns the one reply that carries comments. `root` is named if the session runs in a subfolder."""
    opening = f"I reviewed your changes and left {plural(len(comments), 'comment')}. Please deal with each."
    return with_comments(opening, comments, root)


def with_comments(opening: str, comments: Sequence[PlacedComment], root: str | None) -> str:
    if root:
        opening += f" The paths are relative to {root}."
    return "\n\n".join([opening, *map(_section, in_reading_order(comments))])


def _section(placed: PlacedComment) -> str:
    comment, heading = placed.comment, str(placed.place)
    if comment.author:
        heading += f" (by {comment.author}, on the pull request)"
    if comment.on_removed:
        heading += " (lines that you removed)"
    elif placed.is_outdated:
        heading += " (these lines have changed since I commented)"
    if not comment.place.line:
        return f"{heading}\n{comment.text}"
    quoted = re.sub(r"(?m)^", "> ", comment.quote)
    return f"{heading}\n{quoted}\n{comment.text}"
