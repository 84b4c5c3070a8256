"""Records a session's files at the start and at the end of each run, for its history.

Where no fence keeps a session in a worktree out of the user's checkout, that is recorded and watched too.
"""

from contextlib import suppress
from pathlib import Path

from attrs import evolve, frozen

from ...domain.errors import Refusal
from ...domain.session.effects import RecordRun
from ...domain.session.parts.history import Recording
from ...domain.session.progress import Noted
from ...domain.session.record import Session
from ...domain.session.run_history import RunRecorded
from ...domain.session.work import Prepared
from ...domain.worktree import Worktree
from ...persistence.folders import StoreFolders
from ...pi import session_file
from ...workspace.comparison.runs import start_of_run
from ...workspace.durability import flush
from ...workspace.hooks import without_hooks
from ...workspace.making import mending, worktrees
from ...workspace.own_git.folder import OwnGit
from ...workspace.own_git.private_work import keep_objects
from ...workspace.records import checkout_watch, loose_copies, snapshots
from ...workspace.records.repository import Records
from ...workspace.runner import Git
from ...workspace.unseen_files import flush_ignored_files
from ..kernel.git_threads import open_records, run_git, run_in_records
from ..repository.repositories import Repositories


@frozen
class RunRecorder:
    """In each method, `git` is at the repository's main checkout."""

    _folders: StoreFolders
    _repositories: Repositories

    async def at_start(
        self, session: Session, worktree: Worktree | None, git: Git, *, is_new: bool = False
    ) -> Prepared:
        """Records the files, which the user may have edited since the last run, unless they are new."""
        history, message = session.history, f"Before run {len(session.history.runs) + 1}"
        # In place, the last run's files would pass off what the user has done since as this run's work.
        files, checkout = history.latest_files if worktree and not is_new else None, None
        with suppress(Refusal, OSError):
            if not is_new:
                records, folder = await open_records(git, self._folders, session), session.work.checkout
                assert folder
                files = await run_in_records(
                    snapshots.take, records, folder, history.latest_files, message, worktree
                )
        with suppress(Refusal, OSError):
            if checkout_watch.watched_by(session):
                records = await open_records(git, self._folders, session)
                checkout = await run_in_records(checkout_watch.record, records, session, None)
        with suppress(Refusal, OSError):
            if exposed := checkout_watch.exposed_to(session):
                copies = self._copies(session, len(history.runs) + 1)
                await run_git(loose_copies.take, without_hooks(git.at(exposed)), copies)
        return Prepared(files=files, checkout=checkout)

    async def at_end(self, session: Session, effect: RecordRun, git: Git) -> RunRecorded:
        """Records the files and the conversation as they are. Whatever goes wrong is part of the record."""
        conversation, worktree = session.conversation, session.work.worktree
        file = conversation.file
        recording = Recording(conversation.usage.turns, file, session_file.size(file))
        await self._repositories.until_worktree_is_free(session)
        try:
            if worktree and mending.needs_mending(worktree):
                await self._repositories.mend(session)
            if worktree and not mending.is_intact(worktree):
                raise Refusal("its worktree was gone")
            records = await open_records(git, self._folders, session)
            recording = await run_in_records(_with_files, records, recording, session, effect)
        except (Refusal, OSError) as error:
            recording = evolve(recording, failure=str(error).rstrip("."))
        return RunRecorded(effect.number, recording)

    async def look_at_checkout(self, session: Session, effect: RecordRun, git: Git) -> list[Noted]:
        """Returns notes if uncommitted work in the user's checkout has been thrown away during a run."""
        before = effect.checkout if session.work.is_in_worktree else effect.before
        with suppress(Refusal, OSError):
            if before:
                records, copies = (
                    await open_records(git, self._folders, session),
                    self._copies(session, effect.number),
                )
                return await run_in_records(checkout_watch.notes_on_run, records, session, before, copies)
        return []

    def _copies(self, session: Session, number: int) -> Path:
        return self._folders.loose_copies(session.id) / f"before-run-{number}"


def _with_files(records: Records, recording: Recording, session: Session, effect: RecordRun) -> Recording:
    worktree, folder = session.work.worktree, session.work.checkout
    assert folder
    before = effect.before or (snapshots.as_made(records, worktree) if worktree else None)
    message = f"After run {effect.number}\n\nSession: {session.id}\nPosition: {recording.position}"
    if worktree:
        worktrees.settle_index(records.git, worktree)
    after = snapshots.take(records, folder, before, message, worktree)
    if worktree:
        with suppress(Refusal, OSError):
            keep_objects(OwnGit.beside(worktree.path), records.git.variables)
            flush_ignored_files(records.git.at(folder))
    flush([Path(recording.session_file)])
    if before is None:
        return evolve(recording, after=after, failure="git could not read them when the run began")
    start = start_of_run(records, worktree, before, after) if worktree else before
    changes = snapshots.count(records.git, start, after)
    return evolve(
        recording, before=before, after=after, changes=changes, start=None if start == before else start
    )
