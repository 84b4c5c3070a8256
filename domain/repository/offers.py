"""What a queued merge offers its target, fixed at the moment that it was queued, and what becomes of that."""

from collections.abc import Mapping
from pathlib import PurePath
from typing import Self

from attrs import field, frozen

from ..failure import Failure
from ..items import item_used_by
from ..session.record import Session
from .occupancy import sharers


@frozen
class CheckCommand:
    """A check. Two with the same command, folder and item are the same check, whoever they belong to."""

    command: str
    # Where it runs, relative to the root of the worktree.
    folder: str = "."
    # The session whose own check it is. None for the repository's.
    owner: str | None = field(default=None, eq=False)
    # What {item} stands for in it.
    item: str | None = None

    @classmethod
    def of(cls, session: Session, command: str) -> Self:
        """Returns a command as the session's own check."""
        return cls(
            command, folder_in_checkout(session), session.id, item_used_by(command, session.launch.item)
        )


@frozen
class Offer:
    # The change is that from `base` to `tip`. For an unmerge, `tip` is the older of the two.
    tip: str
    base: str | None
    # The session's name, for the messages of commits.
    title: str
    checks: tuple[CheckCommand, ...]
    # These tell whether the session has run, or its worktree has changed, since.
    runs_ended: int
    fingerprint: str | None
    # For the commits that are made.
    message: str | None = None
    # A confined session had a hand in the work, so whatever runs it before it lands is confined too.
    is_confined: bool = False
    # The same for a fence.
    is_fenced: bool = False
    # The commit with which the user was seen to have landed the work by hand.
    arrived_in: str | None = None
    # It is the work of a shell job, which can't be asked to put anything right.
    is_shell_job: bool = False
    # Its commits have something that was discarded, or copied from the user's checkout.
    has_unfit_history: bool = False
    # If it passed its check in its own worktree, some of the files there that git does not show.
    unseen: tuple[str, ...] | None = None


@frozen
class Link:
    """One merge's stretch of the target's new history. Its two ends are equal if it adds nothing."""

    merge: str
    before: str
    after: str
    # The work's branch has more than the work, which was landed without the rest.
    is_transplanted: bool = False


@frozen
class TurnedBack:
    merge: str
    failure: Failure
    # The session could put it right, if it were asked to.
    is_resolvable: bool = False


def offer_of(session: Session, sessions: Mapping[str, Session], tip: str, *, was_confined: bool) -> Offer:
    """Returns what the rows know of the offer of a session's work, which the commit `tip` has.

    Its worktree still tells that it `was_confined`, after a confined session that shared it has been purged.
    """
    return Offer(
        tip,
        session.work.base,
        session.name,
        own_checks(session, sessions),
        session.family.endings,
        fingerprint=None,
        is_confined=was_confined or has_confined_work(session, sessions),
        is_fenced=has_fenced_work(session, sessions),
        arrived_in=session.comparison.arrived_in,
        is_shell_job=bool(session.launch.shell),
    )


def own_checks(session: Session, sessions: Mapping[str, Session]) -> tuple[CheckCommand, ...]:
    """Returns a session's own check, and those of later steps of its chain, whose work lands with its own."""
    later = [each for each in sharers(session, sessions) if each.created_at > session.created_at]
    return tuple(CheckCommand.of(each, each.launch.check) for each in (session, *later) if each.launch.check)


def has_confined_work(session: Session, sessions: Mapping[str, Session]) -> bool:
    """True if the session is confined, or another that has worked in the same worktree is."""
    return any(each.sandbox for each in (session, *sharers(session, sessions)))


def has_fenced_work(session: Session, sessions: Mapping[str, Session]) -> bool:
    """True if the session is fenced, or another that has worked in the same worktree is."""
    return any(each.is_behind_fence for each in (session, *sharers(session, sessions)))


def folder_in_checkout(session: Session) -> str:
    return str(PurePath(session.work.cwd).relative_to(session.work.checkout or session.work.cwd))
