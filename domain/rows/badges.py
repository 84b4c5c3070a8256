"""How a row's work stands with its target and its check, and the word or two that the list shows for that."""

from collections.abc import Iterator
from datetime import datetime
from typing import Literal, NamedTuple

from ..text import plural
from .row import Row, StaleView


def is_queued(row: Row) -> bool:
    """True while a row waits in a landing queue, or is being checked there."""
    return row.landing is not None and row.landing.status in ("queued", "checking")


def was_sent_back(row: Row) -> bool:
    """True if the session has been asked to put right what kept its work from landing."""
    return row.landing is not None and row.landing.resolution == "sent_back"


def is_turned_back(row: Row) -> bool:
    return row.landing is not None and row.landing.status in ("conflict", "failed")


def is_merged(row: Row) -> bool:
    return row.worktree is not None and row.worktree.status == "merged"


def awaits_remedy(row: Row) -> bool:
    """True if the row's work was turned back, and nobody has done anything about that yet."""
    return is_turned_back(row) and not was_sent_back(row) and not row.mid_run


def is_about_to_begin(row: Row) -> bool:
    """True if all that is pending is a new session's own prompt, which is no cause for concern."""
    return row.pending == 1 and row.mid_run and not (row.usage.turns or row.last_text)


def has_landed(row: Row) -> bool:
    return (is_merged(row) or bool(row.landing and row.landing.by_hand)) and not row.mid_run


def cause_of(row: Row) -> str:
    """Returns how the row's latest merge went, without advice on a verb's flags."""
    return (row.landing and (row.landing.cause or row.landing.reason)) or ""


class Badge(NamedTuple):
    tone: Literal["good", "accent", "warn", "bad"]
    text: str


_CHECK_BADGES = {"passed": Badge("good", "check ✓"), "failed": Badge("bad", "check ✗")}
_FORECAST_BADGES = {
    "passes": Badge("good", "would land"),
    "fails": Badge("bad", "would fail"),
    "conflict": Badge("warn", "would conflict"),
}
REVIEW_BADGES = {
    "passed": Badge("good", "review ✓"),
    "needs_fix": Badge("bad", "needs fix"),
    "failed": Badge("bad", "no verdict"),
}


def badges_of(row: Row) -> list[Badge]:
    """Returns what stands before the row's summary, in the board and in `list`."""
    # The queue is about to run the check again, or has a later word on it.
    is_check_outdated = is_queued(row) or is_merged(row) or (is_turned_back(row) and not was_sent_back(row))
    is_check_outdated |= bool(row.pushed and row.pull_request and row.pull_request.checks)
    badges = (
        _number_badge(row),
        landing_badge(row),
        *_remote_badges(row),
        Badge("warn", f"{row.pending} unsent") if row.pending and not is_about_to_begin(row) else None,
        Badge("warn", "overlap") if row.overlaps and not is_queued(row) else None,
        _CHECK_BADGES.get(row.check.status) if row.check and not is_check_outdated else None,
        REVIEW_BADGES.get(row.review.status) if row.review and not is_merged(row) else None,
    )
    return [badge for badge in badges if badge]


_CI_BADGES = {
    "pending": Badge("accent", "CI …"),
    "passed": Badge("good", "CI ✓"),
    "failed": Badge("bad", "CI ✗"),
}
_APPROVAL_BADGES = {
    "required": Badge("accent", "in review"),
    "approved": Badge("good", "approved"),
    "changes_requested": Badge("bad", "changes requested"),
}


def _number_badge(row: Row) -> Badge | None:
    if (request := row.pull_request) is None:
        return Badge("accent", "pushed") if row.published and row.pushed else None
    if request.state in ("merged", "closed"):
        return Badge("good" if request.state == "merged" else "bad", f"#{request.number} {request.state}")
    return Badge("accent", f"#{request.number}" + " draft" * (request.state == "draft"))


def _remote_badges(row: Row) -> Iterator[Badge | None]:
    """Yields first what a narrow list must have room for."""
    if row.stale and row.stale.machine:
        yield Badge("warn", f"last seen {last_heard(row.stale)}" if row.stale.since else "away")
    elif row.stale:
        yield Badge("warn", f"as of {last_heard(row.stale)}" if row.stale.since else "offline")
    if row.incoming:
        yield Badge("warn", "others pushed")
    if (request := row.pull_request) and request.state in ("open", "draft"):
        yield Badge("warn", plural(request.comments, "comment")) if request.comments else None
        yield _CI_BADGES.get(request.checks or "")
        yield _APPROVAL_BADGES.get(request.review or "")
    # Nearly all rows are behind a local target, and its queue sees to that.
    is_shared = row.published or (row.worktree and row.worktree.remote)
    if row.behind and is_shared and not (row.incoming or row.conflicts):
        yield Badge("warn", f"{row.behind} behind")


def last_heard(stale: StaleView) -> str:
    moment = datetime.fromisoformat(stale.since or "").astimezone()
    return (
        f"{moment:%H:%M}" if moment.date() == datetime.now().astimezone().date() else f"{moment:%b %d %H:%M}"
    )


def landing_badge(row: Row) -> Badge | None:
    """Returns the row's place in the queue, what keeps its work from landing, or where that has gone."""
    landing = row.landing
    if landing and is_queued(row):
        place = f" #{landing.position}" if landing.position else ""
        return Badge("accent", ("checking" if landing.status == "checking" else "to land") + place)
    if was_sent_back(row) and row.mid_run:
        return Badge("accent", "resolving")
    if awaits_remedy(row):
        return Badge("bad", "turned back")
    if row.conflicts:
        return Badge("warn", "conflicts")
    if was_sent_back(row) and not row.task:
        return Badge("warn", "review the fix")
    if landing and landing.status == "reverted":
        return Badge("warn", "reverted")
    if row.forecast:
        return _FORECAST_BADGES[row.forecast.status]
    return Badge("good", "landed") if has_landed(row) else None
