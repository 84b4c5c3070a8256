"""The requests about a repository's team: its cards, mail and claims.

On the socket nearly all are one request, `Teamwork`. A client builds that from an action, to learn which
result it gets: `client.ask(ADD.request(cwd, text="A title"))` is a `CardJson`.
"""

from typing import Generic, Literal, TypedDict, cast

from attrs import frozen

from ..domain.team.vocabulary import Lane, TeamRequest
from .request import Request, Result, new_id
from .rows import StateName


class BriefCardJson(TypedDict):
    """A card without its long texts, as it is in a list."""

    number: int
    title: str
    lane: Lane
    holder: str | None
    offered_to: str | None
    plan_file: str
    reviewer: str | None
    verdict: Literal["PASS", "NEEDS_FIX", "none"] | None
    awaits: Literal["approve", "review"] | None
    signer: str
    repo: str


class CardJson(BriefCardJson):
    plan: str | None
    note: str | None


class StartedCardJson(CardJson):
    # The command that its work is checked with.
    check: str | None


class MemberJson(TypedDict):
    id: str
    name: str
    state: StateName
    cards: list[int]
    claims: list[str]
    lead: bool


# Written as a call, since `from` is a keyword.
MailJson = TypedDict("MailJson", {"from": str, "text": str, "sent_at": str})
# What a team request answers depends on its action.
TeamResult = CardJson | list[BriefCardJson] | list[MemberJson] | list[MailJson] | list[str] | str


class Teamwork(Request[TeamResult], confined="acts", reach="hub"):
    """Acts on the team of the repository that `cwd` is in."""

    cwd: str
    request: TeamRequest


class StartCard(Request[StartedCardJson], confined="acts", reach="hub"):
    """Dispatches a session with this `id` to hold a card and carry it through its phases."""

    cwd: str
    card: int
    id: str
    check: str | None = None
    model: str | None = None
    thinking: str | None = None
    trust: bool = False


@frozen
class TeamAction(Generic[Result]):
    name: str

    def request(
        self,
        cwd: str,
        card: int | None = None,
        member: str | None = None,
        *,
        text: str | None = None,
        paths: tuple[str, ...] = (),
        force: bool = False,
        timeout: float | None = None,
    ) -> Request[Result]:
        """Returns the request for the team of the repository that `cwd` is in, with a new key."""
        fields = TeamRequest(self.name, card, member, text, paths, force, key=new_id(), timeout=timeout)
        return cast(Request[Result], Teamwork(cwd, fields))


# These answer with the card as it is afterwards.
ADD: TeamAction[CardJson] = TeamAction("add")
SHOW: TeamAction[CardJson] = TeamAction("show")
ASSIGN: TeamAction[CardJson] = TeamAction("assign")
OFFER: TeamAction[CardJson] = TeamAction("offer")
CLAIM: TeamAction[CardJson] = TeamAction("claim")
HANDOFF: TeamAction[CardJson] = TeamAction("handoff")
RELEASE: TeamAction[CardJson] = TeamAction("release")
RECLAIM: TeamAction[CardJson] = TeamAction("reclaim")
PLAN: TeamAction[CardJson] = TeamAction("plan")
SUBMIT: TeamAction[CardJson] = TeamAction("submit")
APPROVE: TeamAction[CardJson] = TeamAction("approve")
REVIEW: TeamAction[CardJson] = TeamAction("review")
REJECT: TeamAction[CardJson] = TeamAction("reject")

CARDS: TeamAction[list[BriefCardJson]] = TeamAction("cards")
MEMBERS: TeamAction[list[MemberJson]] = TeamAction("members")
INBOX: TeamAction[list[MailJson]] = TeamAction("inbox")

# These answer with the paths that the member then holds.
CLAIM_PATHS: TeamAction[list[str]] = TeamAction("claim_paths")
RELEASE_PATHS: TeamAction[list[str]] = TeamAction("release_paths")

# This waits for the member, and answers with what it said.
ASK: TeamAction[str] = TeamAction("ask")

# These answer with a line for the user.
MAIL: TeamAction[str] = TeamAction("mail")
LEAD: TeamAction[str] = TeamAction("lead")
# `text` is the lane, and `card` is the most cards that it may hold.
LIMIT: TeamAction[str] = TeamAction("limit")
