"""Answers the requests that act on a session which is on the board already."""

from ...domain.errors import Refusal
from ...domain.session import commands, pi_commands
from ...protocol import frames
from ...protocol.messages.landing import MergeMany
from ...protocol.messages.sessions import Act, Purge
from ...protocol.results import MergeOutcomeJson, RowJson
from ..dispatch.reconfigurer import Reconfigurer
from ..repository.repositories import Repositories
from ..repository.watching.watchers import Watchers
from ..roster.directory import Directory
from ..roster.router import Router
from ..team.teams import Teams
from .feed import Feed
from .request_table import ConnectedClient, RequestTable


def add_session_requests(
    table: RequestTable,
    directory: Directory,
    router: Router,
    repositories: Repositories,
    watchers: Watchers,
    teams: Teams,
    reconfigurer: Reconfigurer,
    feed: Feed,
) -> None:
    async def act(request: Act, client: ConnectedClient) -> RowJson:
        session = directory.find(request.session)
        command = pi_commands.as_meant(request.command, session)
        if isinstance(command, commands.Restore):
            repositories.require_restorable(session)
        if isinstance(command, commands.Set):
            command = await reconfigurer.vet(session, command, client.sender)
            if command.check is not None:
                repositories.queues.require_not_queued(session)
        if isinstance(command, commands.Merge):
            teams.require_signed(session)
            session = await watchers.verify_merged(session)
            if refusals := await repositories.queues.merge([session], command, client.sender):
                raise refusals[session.id]
        elif isinstance(command, commands.Unmerge):
            await repositories.queues.unmerge(await watchers.verify_merged(session), command, client.sender)
        else:
            await router.ask(session.id, command, client.environment)
        if isinstance(command, commands.Stop | commands.Archive):
            await router.stop_children(session.id)
            await repositories.stop(session)
        return feed.json_of(session.id)

    async def merge_many(request: MergeMany, client: ConnectedClient) -> list[MergeOutcomeJson]:
        ids, refusals, accepted = {}, {}, {}
        for wanted in request.sessions:
            try:
                session = directory.find(wanted)
                ids[wanted] = session.id
                teams.require_signed(session)
                accepted[session.id] = await watchers.verify_merged(session)
            except Refusal as refusal:
                refusals[ids.get(wanted, wanted)] = refusal
        refusals |= await repositories.queues.merge(list(accepted.values()), request.merge, client.sender)
        return [_outcome(wanted, ids.get(wanted), refusals, feed) for wanted in request.sessions]

    async def purge(request: Purge, client: ConnectedClient) -> None:
        session = await watchers.verify_merged(directory.find(request.session))
        await repositories.purge(session, client.sender, force=request.force)

    table.add(Act, act)
    table.add(MergeMany, merge_many)
    table.add(Purge, purge)


def _outcome(
    wanted: str, session_id: str | None, refusals: dict[str, Refusal], feed: Feed
) -> MergeOutcomeJson:
    refusal = refusals.get(session_id or wanted)
    return {
        "session": wanted,
        "row": feed.json_of(session_id) if session_id and session_id in feed.rows else None,
        "refusal": frames.refusal_fields(refusal) if refusal else None,
    }
