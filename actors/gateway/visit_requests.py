"""Answers the request with which a person goes into a session's directory, to run a program of their own."""

from contextlib import suppress
from pathlib import Path

import trio

from ...domain.errors import Code, Refusal
from ...domain.worktree import why_no_directory
from ...protocol.messages.sessions import Enter
from ...protocol.results import SurroundingsJson
from ...workspace.making import mending
from ...workspace.own_git.exchange import exchange_around
from ..environments import SessionEnvironments
from ..repository.repositories import Repositories
from ..roster.directory import Directory
from .request_table import ConnectedClient, RequestTable


def add_visit_requests(
    table: RequestTable, directory: Directory, repositories: Repositories, environments: SessionEnvironments
) -> None:
    async def enter(request: Enter, client: ConnectedClient) -> SurroundingsJson:
        session = directory.find(request.session)
        cwd, worktree = session.work.cwd, session.work.worktree
        # A spare's folder is there before the session has it.
        if not Path(cwd).is_dir() or (worktree and worktree.status == "planned"):
            why = why_no_directory(worktree.status if worktree else None, cwd)
            raise Refusal(f"{session.id} {why}", Code.WRONG_STATE)
        # If git is broken there, the person may well be going in to see why.
        with suppress(Refusal, OSError):
            if worktree and mending.needs_mending(worktree):
                await repositories.mend(session)
            await trio.to_thread.run_sync(exchange_around, cwd, client.sender.variables)
        return {"cwd": cwd, "variables": await environments.for_visitor(session, client.sender)}

    table.add(Enter, enter)
