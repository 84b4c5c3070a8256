"""Where a session works, and what it has done to the files there."""

from attrs import Factory, define

from ...machines import replica_around
from ...ports import PortBlock
from ...worktree import Changes, CheckResult, Worktree
from .landing import Landing, MergeRecord
from .run import Awake


@define
class Work:
    cwd: str
    # The main checkout of its repository, or its directory if it is outside git.
    project: str
    # The root of the git working tree that it runs in, and the commit that its changes are counted from.
    checkout: str | None = None
    base: str | None = None
    worktree: Worktree | None = None
    # The directory whose Pi trust decision applies, if not its own.
    trust_as: str | None = None
    # The user's word on running the project's own files, where Pi has no saved decision.
    approved: bool | None = None
    # Its files come from a stranger's pull request. Nothing of them is run unasked, and they get no secret.
    is_strangers: bool = False
    # The digest of the set-up script that the user said yes to on this row.
    approved_script: str | None = None
    # It needed a worktree before the repository had a commit.
    waits_for_checkout: bool = False
    # Its own while it is open. After that, the ones that it last had.
    ports: PortBlock | None = None

    changes: Changes | None = None
    # The names that its renamed files had before. `changes` has only their new ones.
    renamed_from: tuple[str, ...] = ()
    # Files may have changed since `changes` was counted; a count is under way; the next may begin then.
    unmeasured: bool = False
    measuring: bool = False
    measure_after: Awake = 0.0
    check: CheckResult | None = None
    # The command of `check` if that is the repository's, as git's config had it when it began.
    repository_check: str | None = None
    # The check is running outside any run, because a person asked for it.
    check_asked: bool = False
    landing: Landing | None = None
    merge: MergeRecord = Factory(MergeRecord)

    @property
    def has_ready_worktree(self) -> bool:
        """True if it has a worktree that has been made, and has not been merged since."""
        return self.worktree is not None and self.worktree.status == "ready"

    @property
    def is_in_worktree(self) -> bool:
        """True if it works in one of the board's worktrees: its own, or as a guest in another session's."""
        return bool(self.worktree or (self.checkout and self.trust_as))

    @property
    def is_in_replica(self) -> bool:
        """True if a hub has sent it here, or what it comes from. The user's repository is at that hub."""
        return replica_around(self.project) is not None

    @property
    def live_cwd(self) -> str:
        """Its directory, or the same one in the source checkout while its worktree does not exist."""
        return self.cwd if self.has_ready_worktree else self.source_cwd

    @property
    def source_cwd(self) -> str:
        """Its directory in the checkout that its worktree came from."""
        return self.worktree.source + self.cwd.removeprefix(self.worktree.path) if self.worktree else self.cwd
