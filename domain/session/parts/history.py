"""A session's history: what each of its runs was asked, and the files and conversation that it left."""

from typing import Literal

from attrs import frozen

from ...worktree import Changes
from ..state import State


@frozen
class Snapshot:
    """The files of a worktree or a checkout at one moment, without those that git ignores."""

    # The commit that the worktree was at, and the one from which the session's changes were counted.
    head: str
    base: str
    # A commit with exactly those files.
    commit: str
    # It stays the same for as long as the files do, and is far cheaper to work out. None if it can't be.
    fingerprint: str | None = None
    # The commit that was being merged into the files.
    merging: str | None = None


@frozen
class Recording:
    """What a run left behind."""

    # How many responses the model had given. After another, this no longer shows how the run ends.
    turns: int
    # The conversation is the first `position` bytes of this session file.
    session_file: str
    position: int
    # The files when the run began and when it ended, and how they differ. Or else why git could not say.
    before: Snapshot | None = None
    after: Snapshot | None = None
    changes: Changes | None = None
    failure: str | None = None
    # What its changes are counted from, if it has added others' commits to `before`.
    start: Snapshot | None = None


@frozen
class PastRun:
    # The start of its first prompt or reply.
    asked: str
    outcome: State
    began_at: float
    ended_at: float
    # Its time at work, without that in the queue or at a question.
    seconds: float
    # What the session had cost before it, and what it added to that.
    cost_before: float
    cost: float
    model: str | None
    check: Literal["passed", "failed"] | None
    # None if the session's files are not recorded, or are still to be.
    recording: Recording | None = None


@frozen
class OpenRun:
    """What is known so far of the run that is next to join the history."""

    asked: str = ""
    check: Literal["passed", "failed"] | None = None
    # Its files at the start, unless those are the ones that the worktree was made with.
    before: Snapshot | None = None
    has_looked: bool = False
    # The files in the user's checkout at its start, if it works in a worktree with no fence.
    checkout: Snapshot | None = None
    # This is made before the run settles, so that nothing which a person does after that is in it.
    recording: Recording | None = None


@frozen
class History:
    runs: tuple[PastRun, ...] = ()
    open_run: OpenRun = OpenRun()
    # What was known of the last of `runs`, for as long as its files are still to be recorded.
    unrecorded: OpenRun | None = None
    is_recording: bool = False

    @property
    def latest_files(self) -> Snapshot | None:
        recordings = (run.recording for run in reversed(self.runs) if run.recording)
        return next((recording.after for recording in recordings if recording.after), None)
