"""Reading, merging and purging a session's work: the requests that concern more than its own row."""

import shutil
from functools import partial
from pathlib import Path

import trio

from ...domain.environment import Environment
from ...domain.errors import Refusal
from ...domain.session import commands, events
from ...domain.session.record import Session
from ...domain.session.work import check_mergeable
from ...persistence import search_index
from ...workspace import checkouts, landing, worktrees
from ...workspace.runner import Git, GitFailed
from ..delegation.tools import stop_children
from ..roster.registry import Roster

in_thread = trio.to_thread.run_sync
# Keeps a response within one frame.
_LONGEST_DIFF = 5_000_000


async def diff(session: Session, environment: Environment) -> str:
    worktree = session.work.worktree
    if session.work.checkout is None:
        raise Refusal(
            f"{session.work.cwd} is not in a git repository, so there is no diff. See `agent-board logs`."
        )
    if worktree and worktree.status == "merged":
        raise Refusal(f"{session.id} is merged into {worktree.target}. See `git log` there.")
    if worktree and worktree.status == "planned":
        return ""
    git = Git(session.work.project, environment.variables)
    worktrees.require_repository(git)
    try:
        if worktree:
            await in_thread(worktrees.mend, git, worktree)
        text = await in_thread(checkouts.diff, git.at(session.work.checkout), session)
    except GitFailed as error:
        raise Refusal(
            f"Its changes can't be read: {error}. Restore {session.work.checkout}, or delete the row."
        ) from None
    if len(text) > _LONGEST_DIFF:
        return (
            f"{text[:_LONGEST_DIFF]}\n… cut off here. Run `git diff` in {session.work.checkout} for the rest."
        )
    return text


async def merge(roster: Roster, session: Session, command: commands.Merge, environment: Environment) -> None:
    check_mergeable(session, command)
    worktree, git = (
        session.work.worktree,
        Git(session.work.project, roster.services.variables(session, environment)),
    )
    assert worktree
    _require_quiet(roster, session, await in_thread(landing.target_checkout, git, worktree))
    # Hooks can be slow. Outside the actor and under the session's mark, a stop ends them.
    with roster.reserving([worktree.path]):
        try:
            await in_thread(landing.commit_pending, git, worktree, session.name, abandon_on_cancel=True)
        except GitFailed as error:
            raise Refusal(
                f"Its work could not be committed: {error}. Put that right, then merge again."
            ) from None
    async with roster.services.repo_locks[session.work.project]:
        target = await in_thread(landing.target_checkout, git, worktree)
        _require_quiet(roster, session, target)
        with roster.reserving([worktree.path, target or worktree.path]):
            await roster.ask(session, command, environment)
            after = roster.sessions[session.id].work.worktree
            if after is None or after.status != "merged":
                return
            for other in _sharers(roster, session):
                await roster.ask(other, events.Landed(None))
            for other in list(roster.sessions.values()):
                if other.work.worktree and other.work.worktree.target == worktree.branch:
                    await roster.ask(other, events.Retargeted(worktree.source, worktree.target))


def _require_quiet(roster: Roster, session: Session, target: str | None) -> None:
    for other in roster.active.values():
        if other.run and other.id != session.id and other.work.checkout == session.work.checkout:
            raise Refusal(
                f"{other.id} ({other.name}) is running in the same worktree. Wait for it, then merge."
            )
        if other.is_writing and other.work.checkout == target:
            raise Refusal(
                f"{other.id} ({other.name}) is writing in {target}. Wait for it or stop it, then merge."
            )


async def purge(roster: Roster, session: Session, environment: Environment, *, force: bool) -> None:
    services, git = roster.services, Git(session.work.project, environment.variables)

    async def refuse_to_destroy() -> None:
        worktree = roster.sessions.get(session.id, session).work.worktree
        for other in roster.active.values() if worktree and not shared else ():
            outsider = other.id != session.id and not other.family.lineage
            if outsider and other.run and other.work.checkout == session.work.checkout:
                raise Refusal(
                    f"{other.id} ({other.name}) is running in its worktree. Wait for it or stop it."
                )
        if (
            worktree
            and not force
            and not shared
            and (lost := await in_thread(worktrees.unmerged_work, git, worktree))
        ):
            raise Refusal(
                f"Purging {session.id} would destroy {' and '.join(lost)}. Merge it, or add --force."
            )

    # A worktree goes with the last row that has it ready.
    shared = any(
        other.work.worktree and other.work.worktree.status == "ready" for other in _sharers(roster, session)
    )
    # Before, so that a refusal changes nothing; and after, as it may have written until it was stopped.
    await refuse_to_destroy()
    await roster.ask(session, commands.Archive())
    await stop_children(roster, session.id)
    await refuse_to_destroy()
    await roster.until(lambda: session.id not in roster.active)
    await services.persister.delete(session.id)
    if session.id not in roster.sessions:
        return
    roster.forget(session.id)
    if session.work.worktree and not shared:
        await in_thread(partial(worktrees.remove, git, session.work.worktree, branch=True))
    await in_thread(partial(shutil.rmtree, services.address.root / "kept" / session.id, ignore_errors=True))
    if session.conversation.owns_file:
        Path(session.conversation.file).unlink(missing_ok=True)
    services.workshop.locks.forget(session.conversation.file)
    services.environments.forget(session.id)
    async with services.searching:
        await in_thread(search_index.forget, services.address.root, session.id)


def _sharers(roster: Roster, session: Session) -> list[Session]:
    """The other rows that have the same worktree, as the steps of a chain do."""
    others = (other for other in roster.sessions.values() if other.id != session.id)
    return [other for other in others if other.work.worktree and other.work.checkout == session.work.checkout]
