"""What has become of a session's work on a remote: its latest push, and its pull request."""

from typing import Literal

from attrs import frozen

from ...worktree import Target

RequestState = Literal["open", "draft", "merged", "closed"]
ChecksState = Literal["pending", "passed", "failed"]
ReviewState = Literal["required", "approved", "changes_requested"]


@frozen
class Pushed:
    remote: str
    branch: str
    commit: str


@frozen
class HostedRepository:
    host: str
    owner: str
    name: str

    def __str__(self) -> str:
        return f"{self.owner}/{self.name}"


@frozen
class FailedCheck:
    # It is another for each commit, and each time that the check is run again.
    key: str
    name: str
    # The job of GitHub Actions that has its log. For another service there is only what that says, and a
    # link.
    job: int | None = None
    text: str = ""


@frozen
class PullRequest:
    repository: HostedRepository
    number: int
    url: str
    state: RequestState
    # The commit that it is at, and the branch that it is to be merged into.
    head: str
    base: str
    # None if there is no CI, or no review.
    checks: ChecksState | None = None
    review: ReviewState | None = None
    failures: tuple[FailedCheck, ...] = ()
    # It stays the same for as long as its comments and checks do.
    stamp: str = ""

    @property
    def is_open(self) -> bool:
        return self.state in ("open", "draft")


@frozen
class Silence:
    """The remote, or GitHub, can't be asked just now."""

    # When it last could be, if ever.
    since: float | None
    cause: str


@frozen
class Publication:
    pushed: Pushed | None = None
    # Where the branch that it pushes to was last seen. A forge deletes that once it is merged.
    last_tip: str | None = None
    # The remote branch in which pushed work counts as landed.
    into: Target | None = None
    # How often it has landed there. Work after that is pushed under a new name.
    arrivals: int = 0
    pull_request: PullRequest | None = None
    # The keys of the comments that have been taken from the pull request, and of the logs that were sent.
    taken: tuple[str, ...] = ()
    # How many runs had ended when CI failed. After a further one, the user is taken to have seen to it.
    failed_after: int | None = None
    # What a push, a pull request or a sync is busy with.
    activity: str | None = None
    silence: Silence | None = None

    @property
    def unsent_failures(self) -> tuple[FailedCheck, ...]:
        request = self.pull_request
        failures = request.failures if request and request.is_open else ()
        return tuple(each for each in failures if each.key not in self.taken)
