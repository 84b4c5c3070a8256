"""Decides which session works in a checkout, which gets a worktree, and where each may write."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import replace
from pathlib import PurePath

from ..errors import Code, OptionRefusal, Refusal
from ..machines import replica_around
from ..policy import Settings
from ..session.record import Session
from ..task import Task
from ..worktree import Aim, Checkout, Target, Worktree, branch_name, slug


def holder_of(root: str, sessions: Iterable[Session]) -> Session | None:
    """Returns the session that keeps other writers out of the checkout at `root`, if one does.

    A session whose place a later step has taken holds the checkout only while it has a run.
    """
    occupants = [session for session in sessions if session.work.checkout == root]
    succeeded = {session.family.succeeds for session in occupants}
    for session in occupants:
        if session.holds_checkout and (session.id not in succeeded or session.run):
            return session
    return None


def with_preference_settled(task: Task, session: Session, checkout: Checkout | None) -> Task:
    """Returns the task asking for a worktree outright, if it prefers one and its session can use one."""
    can_use_one = session.writer and checkout is not None and checkout.head is not None
    if task.prefer_worktree and task.worktree is None and can_use_one:
        return replace(task, worktree=True)
    return task


def with_worktree_wanted(task: Task) -> Task:
    """For a task on another branch than the checked-out one. A step still goes on where it would."""
    if task.names_branch:
        return replace(task, worktree=True)
    return task if task.inherit else replace(task, prefer_worktree=True)


def require_own_branches(checkouts: Iterable[Checkout | None], sessions: Iterable[Session]) -> None:
    """Refuses new sessions that would share a new branch, with each other or with an earlier one."""
    names = Counter(
        (each.repo, each.aim.branch) for each in checkouts if each and each.aim and each.aim.branch
    )
    for session in sessions if names else ():
        deferred = session.family.deferred
        aim = deferred.checkout.aim if deferred and deferred.checkout else None
        name = session.work.worktree.branch if session.work.worktree else aim.branch if aim else None
        if name and (session.work.project, name) in names:
            raise Refusal(f"The branch {name} is that of {session.id}. Choose another name.", Code.IN_USE)
    for (_, name), count in names.items():
        if count > 1:
            raise Refusal(f"{name} would be a new branch, which only one session can have.", Code.INVALID)


def place(
    session: Session,
    checkout: Checkout | None,
    holder: Session | None,
    *,
    isolate: bool | None,
    settings: Settings,
    trees: PurePath,
) -> None:
    """Settles where a new session works, and fills that in on `session.work`.

    `checkout` is the one that it was dispatched in, and `holder` the session that holds that. `isolate`
    says whether the dispatcher asked for a worktree or for none, and is None if it asked for neither.
    """
    work = session.work
    if session.writer and not session.may_change(checkout.repo if checkout else work.cwd):
        isolate = True
    if session.journey.place or (checkout and replica_around(checkout.root)):
        _require_worktree_for_machine(session, checkout, isolate)
        isolate = True
    if session.launch.fence and not session.fence.imposed and (session.writer or session.launch.shell):
        if checkout is None or isolate is False:
            raise Refusal("Only a session in a git worktree can be fenced. Drop --fence.", Code.INVALID)
        isolate = True
    if checkout is None:
        if session.launch.review:
            raise OptionRefusal(
                f"{work.cwd} is not in a git repository, so there is no diff to review.",
                "Drop --review.",
                "cwd",
            )
        if isolate:
            raise OptionRefusal(
                f"{work.cwd} is not in a git repository, so it can have no worktree.",
                "Drop --worktree.",
                "cwd",
            )
        return
    work.project = checkout.repo
    work.checkout = checkout.root
    work.base = checkout.head
    # Only a writer has to keep out of the holder's way.
    rival = holder if session.writer else None
    if isolate is False and rival:
        raise OptionRefusal(
            f"{rival.id} ({rival.name}) holds {checkout.root}.",
            "Mark it done or delete it, or drop --no-worktree.",
            "worktree",
            Code.IN_USE,
        )
    if isolate is None and checkout.head is None:
        # There is no commit to make a worktree from, so it takes its turn in the checkout.
        work.waits_for_checkout = rival is not None
        return
    if isolate is None:
        isolate = rival is not None or (session.writer and settings.isolation == "always")
    if isolate:
        plan_worktree(session, checkout, trees)


def _require_worktree_for_machine(session: Session, checkout: Checkout | None, isolate: bool | None) -> None:
    """Nothing works in a replica itself, which follows the user's checkout."""
    if checkout is None or checkout.head is None:
        raise OptionRefusal(
            f"Git carries the files there, and {session.work.cwd} is in no repository with a commit.",
            "Commit first, or drop --on.",
            "cwd",
        )
    if isolate is False:
        raise OptionRefusal(
            "A session on another machine needs a worktree.", "Drop --no-worktree.", "worktree"
        )


def plan_worktree(session: Session, source: Checkout, trees: PurePath) -> None:
    """Moves the session to the same directory in a worktree under `trees`, which is made later."""
    work = session.work
    path = str(trees / f"{slug(PurePath(source.repo).name)}-{session.id}")
    aim = source.aim or Aim(Target(source.branch or ""), source.head)
    work.worktree = Worktree(
        path,
        aim.branch or branch_name(session.name, session.id),
        aim.base or source.head,
        source.root,
        aim.target,
        pushes_to=aim.pushes_to,
        is_strangers=work.is_strangers,
    )
    work.trust_as = work.trust_as or work.cwd
    work.cwd = str(path / PurePath(work.cwd).relative_to(source.root))
    work.checkout = path


def misplaced_write(session: Session, path: PurePath, all_trees: Iterable[PurePath]) -> str | None:
    """Returns why the session may not write to a resolved path and which to use, or None if it may.

    `all_trees` are the folders that have the board's worktrees.
    """
    work = session.work
    own = PurePath(work.checkout or work.cwd)
    if trees := next(filter(path.is_relative_to, all_trees), None):
        worktree_of_path = trees.joinpath(*path.relative_to(trees).parts[:1])
        off_limits = [] if own.is_relative_to(worktree_of_path) else [worktree_of_path]
    elif work.worktree:
        off_limits = [PurePath(work.worktree.source), PurePath(work.project)]
    else:
        off_limits = []
    for checkout in off_limits:
        if path.is_relative_to(checkout):
            instead = own / path.relative_to(checkout)
            return f"{path} is in a checkout that is not yours. You work in {own}: use {instead}"
    return None
