"""The topics of the standing remarks on a row. A row has one note at most on each."""

from enum import StrEnum


class Topic(StrEnum):
    """The values are stored."""

    TRUST = "trust"
    ENVIRONMENT = "environment"
    MODEL = "model"
    FALLBACK = "fallback"
    SUMMARY = "summary"
    LEFTOVERS = "leftovers"

    WORKTREE = "worktree"
    LEFT_BEHIND = "left behind"
    CHECKOUTS_CODE = "checkout's code"
    PUT_BACK = "put back"
    POWER_CUT = "power cut"
    NOT_EXAMINED = "not examined"

    COMMIT = "commit"
    PUBLISHING = "publishing"
    PUSHED = "pushed"
    REMOTE = "remote"
    LOST = "lost"
    PURGE = "purge"
    MOVE = "move"

    # With a note on one of these two, a session's records may hold the only copy of some of the user's work.
    DISCARDED_IN_CHECKOUT = "discarded in checkout"
    CHANGED_CHECKOUT = "changed checkout"
    DELETED_IN_CHECKOUT = "deleted in checkout"
