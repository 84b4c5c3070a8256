"""The JSON that answers the requests of a review. results.py says why these are TypedDicts."""

from typing import TypedDict


class CommentJson(TypedDict):
    number: int
    # Where its lines are now. Both numbers are 0 if it is about the file as a whole, or that has gone.
    path: str
    line: int
    end_line: int
    text: str
    # The lines as they were when it was made.
    quote: str
    # They have been rewritten or deleted since.
    outdated: bool
    # It is about lines that the session removed, and the numbers are those of the old file.
    removed: bool
    sent: bool


class DiscardJson(TypedDict):
    id: str
    paths: list[str]
    # The commit at this ref has what was discarded as its diff. An undo removes the ref.
    ref: str
    # The repository in the store that has the ref.
    git_dir: str
    # A remote already has commits of the session's that change one of the paths.
    was_pushed: bool


class ReviewFileJson(TypedDict):
    path: str
    old_path: str
    # These are git's, such as "100644". A side that has no file has "000000".
    old_mode: str
    mode: str
    added: int
    removed: int
    binary: bool
    generated: bool
    read: bool
    # Its hunks are between these two offsets in the review's text.
    start: int
    end: int


class ReviewJson(TypedDict):
    # The start of the session's first prompt.
    task: str
    # The folder that its paths start from.
    checkout: str
    # The ids of the session's base, and of the two trees that are compared.
    base: str
    before: str
    after: str
    # It has only what is new since the person last looked.
    unseen: bool
    files: list[ReviewFileJson]
    # How many further files there are, which are too many to list.
    unlisted: int
    # The start of the text, which is all the files' hunks. `ReadHunks` gives the rest.
    text: str
    comments: list[CommentJson]
