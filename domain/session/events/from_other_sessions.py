"""What reaches a session from its chain, its parent, its children and its team."""

from attrs import frozen

from ..parts.budget import Cost
from ..record import Session


@frozen
class Released:
    """The turn of a chain's step has come.

    `previous` is the last text of the steps before it. `placed` is the session with where it works
    filled in.
    """

    previous: str
    placed: Session


@frozen
class Delegated:
    """The session has started these children. `batch` is the id of the delegation."""

    batch: str
    children: tuple[str, ...]


@frozen
class Waiting:
    """One of the session's tool calls begins or ceases to wait for other sessions."""

    begins: bool
    # The id of the member whose answer it waits for. None means that it waits for children.
    answer_from: str | None = None


@frozen
class NewsReturned:
    """The tool call `call` is returning news from the session's children, which `tokens` identify."""

    call: str
    tokens: tuple[str, ...]


@frozen
class NewsArrived:
    """There is news from the session's children, to be given to it as a reply. `tokens` identify it."""

    text: str
    tokens: tuple[str, ...]
    # It is a person's doing, and so revives even a session that failed or is done.
    urgent: bool = False


@frozen
class MailArrived:
    """There is mail from the session's team. Only a `listening` session is woken by it."""

    key: str
    text: str
    listening: bool
    from_user: bool
    is_question: bool = False


@frozen
class MailWithdrawn:
    """Mail that the session has taken is no longer worth reading, if it has yet to reach the model."""

    key: str


@frozen
class Progressed:
    """The session, a child, has told its parent how its run is going."""

    text: str


@frozen
class Briefed:
    """The session's team says what it needs of the session now."""

    member: bool
    # Says which signature of the user's its card waits for.
    awaiting: str | None
    # A command that becomes the session's check.
    check: str | None
    # It holds a card whose plan is not approved yet.
    planning: bool = False


@frozen
class Sweep:
    """The session's parent was stopped, so all that the session started is to be ended."""


@frozen
class ChildSpent:
    """A child or reviewer has now cost this much, with its own children. One of them may be at work."""

    child: str
    total: Cost
    is_at_work: bool


@frozen
class ParentOverBudget:
    """A session whose budget this one spends from has been over that since this time."""

    parent: str
    since: float


OtherSessionEvent = (
    Released | Delegated | Waiting | NewsReturned | NewsArrived | MailArrived | MailWithdrawn
    | Progressed | Briefed | Sweep | ChildSpent | ParentOverBudget
)  # fmt: skip
