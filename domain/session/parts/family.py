"""A session's ties to others: the steps that it follows, its parent, its children and its team."""

from attrs import Factory, define, frozen

from ...worktree import Checkout, Seed

# The id of one of the user's own Pis begins with this, and a row's never does.
USERS_PI_PREFIX = "pi-"


@frozen
class Lineage:
    """Whose child a session is."""

    # The id of a row, or of the user's own Pi.
    parent: str
    # The delegation that it is part of, and how many children of that may run at once.
    delegation_id: str | None = None
    concurrency: int = 1
    depth: int = 1


@frozen
class PlanTask:
    name: str
    # The plan's branch, on which its work lands with nobody asking.
    branch: str
    # Its closing words, each time that it ended its work.
    said: tuple[str, ...] = ()
    # Its plan is spread, so it goes to other machines without that.
    travels: bool = False
    # While it is there: the total cost at which it waits to come home, as the plan's budget may be spent.
    allowance: float | None = None


@frozen
class Deferred:
    """What a step of a chain needs to find its place, once its turn comes."""

    checkout: Checkout | None
    isolate: bool | None
    inherit: bool
    seed: Seed | None = None


@define
class Family:
    # The sessions that must finish before it starts. `deferred` is set until they have.
    after: tuple[str, ...] = ()
    deferred: Deferred | None = None
    # The step whose place it took, and whether that one held its checkout.
    succeeds: str | None = None
    inherited_hold: bool = False
    # The sessions whose work it went on with, at any remove.
    builds_on: tuple[str, ...] = ()
    # Its prompt is yet to be given what it must know of their work.
    awaits_briefing: bool = False

    lineage: Lineage | None = None
    # Its parent is a plan, of which it is this task.
    task: PlanTask | None = None
    # How many of its runs have settled. Each is one piece of news for a parent.
    endings: int = 0
    # What it last reported to its parent about the run under way.
    progress: str | None = None

    # Its children's ids, by delegation. Replace the dictionary to change it: drafts share it.
    delegations: dict[str, tuple[str, ...]] = Factory(dict)
    # Each result, letter and mail has a token. These are the tokens of what it has been given.
    delivered_news: tuple[str, ...] = ()
    # A tool call's id and a token, for news that is in a tool result which Pi has yet to record.
    unrecorded_news: tuple[tuple[str, str], ...] = ()


@define
class Membership:
    # Says which signature of the user's its card waits for.
    awaited_signature: str | None = None
    # It holds a card whose plan is not approved yet.
    planning: bool = False
    # The plan of a card of its own that was begun with `card start`, against which its work is reviewed.
    approved_plan: str | None = None
    # Since a person last replied: how much mail it took from other sessions, and how often that woke it.
    mail_taken: int = 0
    mail_wakes: int = 0
    # The key of the last question that a member put to it, and the words that next ended its turn.
    question: str | None = None
    spoken_answer: str | None = None

    @property
    def is_reviewed(self) -> bool:
        return self.approved_plan is not None
