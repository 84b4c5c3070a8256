"""Answers the requests about cards, mail and claims, after working out who is asking."""

from pathlib import Path

import trio

from ...domain.environment import MARK
from ...domain.errors import Code, Refusal
from ...domain.team.vocabulary import USER
from ...protocol.teams import StartCard, StartedCardJson, TeamResult, Teamwork
from ...workspace.checkouts import find_checkout
from ...workspace.runner import Git
from ..kernel.git_threads import run_git
from ..parts import Parts
from ..roster.caller import Caller
from ..roster.participants import participant_id
from .table import answers


@answers(Teamwork)
async def teamwork(parts: Parts, request: Teamwork, caller: Caller) -> TeamResult:
    repo, actor = await _team_and_actor(parts, request.cwd, caller)
    if request.request.action != "ask":
        return await parts.teams.handle(repo, actor, request.request)
    # A request outlives its client, but a session whose verb was killed must not go on counting as waiting.
    hung_up = trio.CancelScope()
    caller.on_close.add(lambda _: hung_up.cancel())
    if caller.is_closed:
        hung_up.cancel()
    ask = await parts.teams.ask(repo, actor, request.request, hung_up=hung_up)
    if ask.answer is None:
        raise Refusal(ask.failure or "", Code.TIMED_OUT if ask.is_overdue else Code.WRONG_STATE)
    return ask.answer


@answers(StartCard)
async def start_card(parts: Parts, request: StartCard, caller: Caller) -> StartedCardJson:
    repo, actor = await _team_and_actor(parts, request.cwd, caller)
    return await parts.teams.start_card(repo, actor, request, caller.sender)


async def _team_and_actor(parts: Parts, cwd: str, caller: Caller) -> tuple[str, str]:
    """Returns the repository whose team is meant, and the id of whoever is acting."""
    variables = caller.sender.variables
    # A verb that a session's tool runs has that session's mark, and acts as that session.
    if member := caller.participant or parts.participants.get(variables.get(MARK, "").partition("@")[0]):
        return member.project, member.id
    checkout = await run_git(find_checkout, Git(cwd, variables))
    # The user's own Pi tells its tools which session they belong to.
    users_pi = parts.participants.get(participant_id(variables.get("PI_SESSION_ID")))
    actor = users_pi.id if users_pi and users_pi.in_team else USER
    return checkout.repo if checkout else str(Path(cwd).resolve()), actor
