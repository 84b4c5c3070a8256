"""Who else uses a session's worktree, and what that means for changing or removing it.

A worktree belongs to its repository, whose actor alone changes it and then tells each row that has it. The
steps of a chain *share* one. A *visitor*, such as a reviewer, has none and only runs inside it.
"""

from collections.abc import Iterable, Mapping

from ..errors import Code, Refusal
from ..session.news_and_mail import forebears
from ..session.record import Session
from ..session.why_not import NOT_RUN_YET
from ..worktree import Target, Worktree


def sharers(session: Session, sessions: Mapping[str, Session]) -> list[Session]:
    """Returns the other rows that have the same worktree."""
    return [other for other in _others_there(session, sessions.values()) if other.work.worktree]


def current_worktree(session: Session, sessions: Mapping[str, Session]) -> Worktree:
    """Returns a session's worktree as it really is: a sharer may have made it again since their merge."""
    views = [each.work.worktree for each in (session, *sharers(session, sessions)) if each.work.worktree]
    return next((view for view in views if view.status == "ready"), views[0])


def takes_worktree_along(session: Session, sessions: Mapping[str, Session]) -> bool:
    """True if a purge of the row removes its worktree, which goes with the last row that has it ready.

    A reader does not keep it for another, as its row would not show the work there.
    """
    others = [each for each in sharers(session, sessions) if session.only_reads or not each.only_reads]
    if session.work.worktree is None or any(other.work.has_ready_worktree for other in others):
        return False
    return session.work.has_ready_worktree or not others


def user_of_worktree(
    session: Session, sessions: Mapping[str, Session], *, at_rest_too: bool, children_too: bool
) -> Session | None:
    """Returns another session that would have its folder removed from under it.

    A visitor that is at rest counts only with `at_rest_too`. The session's own children count only while
    they run, and then only with `children_too`, as stopping the session stops them.
    """
    for other in _others_there(session, sessions.values()):
        is_child = other.family.lineage is not None and session.id in forebears(other.id, sessions)
        is_visitor = other.work.worktree is None
        # A sharer's queued run will have the worktree made again.
        is_busy = other.terminal.attached or (other.run and (is_visitor or other.run.begun))
        if (is_busy and (children_too or not is_child)) or (
            at_rest_too and is_visitor and other.open and not is_child
        ):
            return other
    return None


def runner_in_worktree(session: Session, active: Iterable[Session]) -> Session | None:
    """Returns another session that has a run in this one's worktree."""
    return next((other for other in _others_there(session, active) if other.run), None)


def writer_in(checkout: str | None, active: Iterable[Session]) -> Session | None:
    return next((each for each in active if each.is_writing and each.work.checkout == checkout), None)


def in_use_by(writer: Session) -> Refusal:
    """Returns the refusal of a merge into the checkout where this session is at work."""
    return Refusal(
        f"{writer.id} ({writer.name}) is writing in {writer.work.checkout}. Wait for it or stop it, then "
        "merge; or queue the merge with --no-wait.",
        Code.IN_USE,
        session=writer.id,
    )


def _others_there(session: Session, sessions: Iterable[Session]) -> list[Session]:
    return [
        each for each in sessions if each.id != session.id and each.work.checkout == session.work.checkout
    ]


def require_idle_worktree(session: Session, active: Iterable[Session], verb: str) -> Worktree:
    """Returns the worktree to change, or refuses. `verb` says how, as in "commit", "push" or "discard"."""
    work, worktree = session.work, session.work.worktree
    if not session.has_run:
        raise NOT_RUN_YET.refusal(session)
    if session.mid_run:
        raise _not_now(f"{session.id} is still running. Wait for it or stop it, then {verb}.")
    if session.only_reads:
        raise _not_now(f"{session.id} only reads, so it has nothing to {verb}.")
    if worktree is None:
        raise _not_now(
            f"{session.id} worked directly in {work.cwd}, and has no branch of its own. Use git there."
        )
    if worktree.status == "merged":
        raise _not_now(f"{session.id} is already merged into {worktree.target}, so it has nothing to {verb}.")
    if worktree.status == "planned":
        raise _not_now(f"{session.id} has no worktree yet, so it has nothing to {verb}.")
    if work.check_asked:
        raise _not_now(f"{session.id} is being checked. Wait for that or stop it, then {verb}.")
    if other := runner_in_worktree(session, active):
        raise Refusal(
            f"{other.id} ({other.name}) is running in the same worktree. Wait for it, then {verb}.",
            Code.IN_USE,
            session=other.id,
        )
    return worktree


def _not_now(text: str) -> Refusal:
    return Refusal(text, Code.WRONG_STATE)


def owner_of_target(session: Session, sessions: Mapping[str, Session]) -> Session | None:
    """Returns the session on whose branch this one's work lands, if that is not one of the user's."""
    worktree = session.work.worktree
    return owner_of(worktree.target, session.work.project, sessions) if worktree else None


def owner_of(branch: Target, project: str, sessions: Mapping[str, Session]) -> Session | None:
    there = (
        each for each in sessions.values() if each.work.project == project and each.work.has_ready_worktree
    )
    return next(
        (each for each in there if each.work.worktree and Target(each.work.worktree.branch) == branch), None
    )
