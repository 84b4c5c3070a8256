"""Answers a client's requests about cards, mail and claims, after working out who is asking."""

from pathlib import Path

import trio

from ...domain.environment import MARK, Environment
from ...domain.errors import Code, Refusal
from ...domain.team.record import TeamRequest
from ...domain.team.vocabulary import USER
from ...protocol.messages.teams import StartCard, Teamwork
from ...protocol.results import StartedCardJson, TeamResult
from ...workspace.checkouts import find_checkout
from ...workspace.runner import Git
from ..git_threads import run_git
from ..roster.participants import Participants
from ..team.teams import Teams
from .request_table import ConnectedClient, RequestTable
from .users_pi import participant_id


def add_team_requests(table: RequestTable, participants: Participants, teams: Teams) -> None:
    async def teamwork(request: Teamwork, client: ConnectedClient) -> TeamResult:
        repo, actor = await _team_and_actor(participants, request.cwd, client.sender)
        if request.request.action == "ask":
            return await _answer_to(teams, repo, actor, request.request, client)
        return await teams.handle(repo, actor, request.request)

    async def start_card(request: StartCard, client: ConnectedClient) -> StartedCardJson:
        repo, actor = await _team_and_actor(participants, request.cwd, client.sender)
        return await teams.start_card(repo, actor, request, client.sender)

    table.add(Teamwork, teamwork)
    table.add(StartCard, start_card)


async def _answer_to(
    teams: Teams, repo: str, actor: str, question: TeamRequest, client: ConnectedClient
) -> str:
    """Returns a member's answer, or refuses with the reason why there is none."""
    # A request outlives its client, but a session whose verb was killed must not go on counting as waiting.
    hung_up = trio.CancelScope()
    client.on_close.add(lambda _: hung_up.cancel())
    if client.is_closed:
        hung_up.cancel()
    ask = await teams.ask(repo, actor, question, hung_up=hung_up)
    if ask.answer is None:
        raise Refusal(ask.failure or "", Code.TIMED_OUT if ask.is_overdue else Code.WRONG_STATE)
    return ask.answer


async def _team_and_actor(participants: Participants, cwd: str, sender: Environment) -> tuple[str, str]:
    """Returns the repository whose team is meant, and the id of whoever is acting."""
    # A verb that a session's tool runs has that session's mark, and acts as that session.
    if marked := participants.get(sender.variables.get(MARK, "").partition("@")[0]):
        return marked.project, marked.id
    checkout = await run_git(find_checkout, Git(cwd, sender.variables))
    # The user's own Pi tells its tools which session they belong to.
    users_pi = participants.get(participant_id(sender.variables.get("PI_SESSION_ID")))
    actor = users_pi.id if users_pi and users_pi.in_team else USER
    return checkout.repo if checkout else str(Path(cwd).resolve()), actor
