"""The requests for work that is shared with others on a remote."""

from typing import TypedDict

from ..domain.text import one_line, plural
from .landing import PushJson
from .request import Request
from .rows import PullRequestJson


class ProposalJson(PushJson):
    # The branch that it is to go into, and the commands of the checks that it has passed together with that.
    upstream: str
    passed: list[str]
    # The files in which an existing branch conflicts with that. It was then checked by itself.
    conflicts: list[str]
    pull_request: PullRequestJson | None
    # The pull request was opened just now.
    opened: bool
    # Without a pull request: a sentence on how to open it by hand, and the link if one is known.
    by_hand: str | None
    link: str | None


class TakenInJson(TypedDict):
    branch: str
    commits: int
    # The files that the session was asked to resolve.
    conflicts: list[str]
    # The commits that the remote has dropped, and that its work was moved off.
    dropped: list[str]


class SyncJson(TypedDict):
    # As it was asked for.
    session: str
    taken: list[TakenInJson]
    # Its work turned out to have arrived upstream.
    landed: bool
    # The `error`, `code` and `details` of what kept it from ending well, a failed check included.
    refusal: dict[str, object] | None


class FailedCheckJson(TypedDict):
    # It is another for each commit, and each time that the check is run again.
    key: str
    name: str
    log: str


class RequestTextsJson(TypedDict):
    title: str
    body: str


class Propose(Request[ProposalJson], reach="home"):
    """Checks a session's work with its upstream, pushes it, and opens or updates its pull request."""

    session: str
    # What is None stays as it is, or for a new pull request comes from the message of the commit.
    title: str | None = None
    body: str | None = None
    draft: bool | None = None
    force: bool = False
    message: str | None = None


class Sync(Request[list[SyncJson]], reach="home"):
    """Brings in what is new for each session. It answers once conflicts are resolved and checks are over."""

    sessions: tuple[str, ...]


class ReadFailedChecks(Request[list[FailedCheckJson]], reach="home"):
    """Answers with the checks that the newest commit of a session's pull request has failed."""

    session: str


class SendFailedChecks(Request[list[str]], reach="home"):
    """Sends the session the logs that it has not had, and answers with the names of their checks."""

    session: str
    key: str
    # The keys of the checks whose logs the user has read. A stranger's are sent only then.
    read: tuple[str, ...] = ()


class ReadRequestTexts(Request[RequestTextsJson], reach="home"):
    """Answers with the title and body that a session's pull request has now."""

    session: str


class DeliverByRequest(Request[None], reach="hub"):
    """Sets agent-board.deliver to pr, and gives the repository's open work the upstream as its target."""

    session: str


def words_for_sync(outcome: SyncJson) -> str:
    sentences = []
    for each in outcome["taken"]:
        if each["dropped"]:
            sentences.append(
                f"The remote has dropped {one_line(', '.join(each['dropped']))}, and so does its branch."
            )
        if each["commits"]:
            sentences.append(f"Took in {plural(each['commits'], 'commit')} of {each['branch']}.")
        if each["conflicts"]:
            sentences.append(
                f"The session was given the conflict in {one_line(', '.join(each['conflicts']))}."
            )
    return " ".join(dict.fromkeys(sentences)) or (
        "Its work has landed." if outcome["landed"] else "It is up to date."
    )
