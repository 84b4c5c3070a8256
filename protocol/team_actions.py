"""Each action on a team, with the type of its result.

On the socket all are one request, `Teamwork`. A client builds it here to learn which result it gets:
`client.ask(ADD.request(cwd, text="A title"))` is a `CardJson`.
"""

from typing import Generic, cast

from attrs import frozen

from ..domain.team.record import TeamRequest
from .frames import Result, new_id
from .messages.base import Request
from .messages.teams import Teamwork
from .results import BriefCardJson, CardJson, MailJson, MemberJson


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
