"""Reading, merging and purging a session's work: the requests that concern more than its own row."""

from functools import partial
from pathlib import Path

import trio

from ..domain import commands, events
from ..domain.environment import Environment
from ..domain.errors import Refusal
from ..domain.session import Session
from ..persistence import search_index
from ..workspace import checkouts, landing, worktrees
from ..workspace.runner import Git, GitFailed
from .children import stop_children
from .roster import Roster

in_thread = trio.to_thread.run_sync
# Keeps a response within one frame.
_LONGEST_DIFF = 5_000_000


async def diff(session: Session, environment: Environment) -> str:
    worktree = session.worktree
    if session.checkout is None:
        raise Refusal(
            f"{session.cwd} is not in a git repository, so there is no diff. See `agent-board logs`."
        )
    if worktree and worktree.status == "merged":
        raise Refusal(f"{session.id} is merged into {worktree.target}. See `git log` there.")
    if worktree and worktree.status == "planned":
        return ""
    git = Git(session.project, environment.variables)
    try:
        if worktree:
            await in_thread(worktrees.mend, git, worktree)
        text = await in_thread(checkouts.diff, git.at(session.checkout), session)
    except GitFailed as error:
        raise Refusal(
            f"Its changes can't be read: {error}. Restore {session.checkout}, or delete the row."
        ) from None
    if len(text) > _LONGEST_DIFF:
        return f"{text[:_LONGEST_DIFF]}\n… cut off here. Run `git diff` in {session.checkout} for the rest."
    return text


async def merge(roster: Roster, session: Session, command: commands.Merge, environment: Environment) -> None:
    worktree = session.worktree
    if worktree is None or worktree.status != "ready" or session.run:
        # The session's own rules have the reason.
        await roster.ask(session, command, environment)
        return
    async with roster.services.repo_locks[session.project]:
        target = await in_thread(
            landing.target_checkout, Git(session.project, environment.variables), worktree
        )
        for other in roster.active.values():
            if other.run and other.id != session.id and other.checkout == worktree.path:
                raise Refusal(
                    f"{other.id} ({other.name}) is running in the same worktree. Wait for it, then merge."
                )
            if other.is_writing and other.checkout == target:
                raise Refusal(
                    f"{other.id} ({other.name}) is writing in {target}. Wait for it or stop it, then merge."
                )
        with roster.reserving({worktree.path, target or worktree.path}):
            await roster.ask(session, command, environment)
            after = roster.sessions[session.id].worktree
            for other in _sharers(roster, session) if after and after.status == "merged" else ():
                await roster.ask(other, events.Landed(remove=False))


async def purge(roster: Roster, session: Session, environment: Environment, *, force: bool) -> None:
    services, git = roster.services, Git(session.project, environment.variables)

    async def refuse_to_destroy() -> None:
        worktree = roster.sessions[session.id].worktree
        if (
            worktree
            and not force
            and not shared
            and (lost := await in_thread(worktrees.unmerged_work, git, worktree))
        ):
            raise Refusal(
                f"Purging {session.id} would destroy {' and '.join(lost)}. Merge it, or add --force."
            )

    shared = _sharers(roster, session)
    # Before, so that a refusal changes nothing; and after, as it may have written until it was stopped.
    await refuse_to_destroy()
    await roster.ask(session, commands.Archive())
    await stop_children(roster, session.id)
    await refuse_to_destroy()
    await roster.until(lambda: session.id not in roster.active)
    await services.persister.delete(session.id)
    roster.forget(session.id)
    if session.worktree and not shared:
        await in_thread(partial(worktrees.remove, git, session.worktree, branch=True))
    if session.owns_file:
        Path(session.session_file).unlink(missing_ok=True)
    services.workshop.locks.forget(session.session_file)
    services.environments.forget(session.id)
    async with services.searching:
        search_index.forget(services.address.root)


def _sharers(roster: Roster, session: Session) -> list[Session]:
    """The other rows that have the same worktree, as the steps of a chain do."""
    others = (other for other in roster.sessions.values() if other.id != session.id)
    return [other for other in others if other.worktree and other.checkout == session.checkout]
