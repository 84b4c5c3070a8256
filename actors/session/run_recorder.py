"""Looks at a session's worktree at the start and at the end of each run, for its history."""

from attrs import evolve

from ...domain.errors import Refusal
from ...domain.session import events
from ...domain.session.effects import RecordRun
from ...domain.session.parts.history import Recording, Snapshot
from ...domain.session.record import Session
from ...domain.worktree import Worktree
from ...pi import session_file
from ...workspace.making import worktrees
from ...workspace.runner import Git
from ...workspace.runs import snapshots
from ..git_threads import run_git
from ..repository.repositories import Repositories


async def files_at_start(session: Session, worktree: Worktree, git: Git) -> Snapshot | None:
    """Returns a ready worktree's files, which the user may have edited since the last run left them."""
    history = session.history
    message = f"Before run {len(history.runs) + 1}"
    try:
        return await run_git(snapshots.take, git, worktree, session.id, history.latest_files, message)
    except (Refusal, OSError):
        return history.latest_files


async def record(
    session: Session, effect: RecordRun, git: Git, repositories: Repositories
) -> events.RunRecorded:
    """Records the files and the conversation as they are now. Whatever goes wrong is part of the record."""
    conversation, worktree = session.conversation, session.work.worktree
    assert worktree
    recording = Recording(conversation.usage.turns, conversation.file, session_file.size(conversation.file))
    await repositories.until_worktree_is_free(session)
    try:
        if worktrees.needs_mending(worktree):
            await repositories.mend(session)
        if not worktrees.is_intact(worktree):
            raise Refusal("its worktree was gone")
        recording = await run_git(_with_files, git, recording, session, effect)
    except (Refusal, OSError) as error:
        recording = evolve(recording, failure=str(error).rstrip("."))
    return events.RunRecorded(effect.number, recording)


def _with_files(git: Git, recording: Recording, session: Session, effect: RecordRun) -> Recording:
    worktree = session.work.worktree
    assert worktree
    before = effect.before or snapshots.as_made(git, worktree, session.id)
    message = f"After run {effect.number}\n\nSession: {session.id}\nPosition: {recording.position}"
    after = snapshots.take(git, worktree, session.id, before, message)
    return evolve(recording, before=before, after=after, changes=snapshots.count(git, before, after))
