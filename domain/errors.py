"""The one error that reaches users, and the codes by which programs tell its causes apart."""

from enum import StrEnum
from typing import Any, Literal


class Code(StrEnum):
    """Why a request was refused. A refusal's text may be reworded, but its code never changes."""

    # Any cause that has no code of its own.
    REFUSED = "refused"
    MALFORMED = "malformed"
    INVALID = "invalid"
    TOO_LARGE = "too_large"
    NOT_FOUND = "not_found"
    AMBIGUOUS = "ambiguous"
    WRONG_STATE = "wrong_state"
    NOT_ALLOWED = "not_allowed"
    UNTRUSTED = "untrusted"
    IN_USE = "in_use"
    CHECK_NOT_PASSED = "check_not_passed"
    CONFLICT = "conflict"
    IN_THE_WAY = "in_the_way"
    WOULD_DESTROY = "would_destroy"
    INTERRUPTED = "interrupted"
    TIMED_OUT = "timed_out"
    GIT_FAILED = "git_failed"
    STORE_FAILED = "store_failed"
    NOT_SET_UP = "not_set_up"
    UNREACHABLE = "unreachable"
    VERSION_MISMATCH = "version_mismatch"
    INTERNAL = "internal"


class Refusal(Exception):
    """A request that can't be met.

    Its text is one line for a person: the cause, then the remedy. A program reads `code` instead,
    and finds the particulars in `details`, whose values must be fit for JSON.
    """

    def __init__(self, text: str, code: Code = Code.REFUSED, /, **details: Any) -> None:
        super().__init__(text)
        self.code = code
        self.details = details


class OptionRefusal(Refusal):
    """A task that can't start with one of its options.

    `remedy` names a verb's flags. A client that has other controls words its own from the details.
    """

    def __init__(
        self,
        cause: str,
        remedy: str,
        option: Literal["cwd", "worktree", "read_only", "sandbox", "base"],
        code: Code = Code.INVALID,
    ) -> None:
        super().__init__(f"{cause} {remedy}", code, cause=cause, option=option)


def first_leaf(error: BaseException) -> BaseException:
    """Returns the first real exception inside the groups that nurseries wrap it in."""
    return first_leaf(error.exceptions[0]) if isinstance(error, BaseExceptionGroup) else error


def as_refusal(error: Exception) -> Refusal:
    """Returns a refusal as it is, and a fault of the disk as one."""
    return error if isinstance(error, Refusal) else Refusal(f"{error}.", Code.STORE_FAILED)
