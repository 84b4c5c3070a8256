"""Answers the requests by which a client offers a repository a set-up, and saves the user's answer."""

from pathlib import Path

from ...domain import limits
from ...protocol.messages.starting import OfferSetUp, SaveSetUp
from ...protocol.results import SetUpOfferJson
from ...workspace.project.git_config import save_set_up
from ...workspace.project.set_up import find_offer
from ...workspace.runner import Git
from ..git_threads import run_git
from .request_table import ConnectedClient, RequestTable


def add_set_up_requests(table: RequestTable) -> None:
    def git_in(cwd: str, client: ConnectedClient) -> Git:
        return Git(Path(client.sender.cwd, cwd), client.sender.variables)

    async def offer(request: OfferSetUp, client: ConnectedClient) -> SetUpOfferJson | None:
        found = await run_git(find_offer, git_in(request.cwd, client))
        return {"command": found.command, "lock_files": list(found.lock_files)} if found else None

    async def save(request: SaveSetUp, client: ConnectedClient) -> None:
        command = limits.checked_command(request.command, "set-up command")
        await run_git(save_set_up, git_in(request.cwd, client), command)

    table.add(OfferSetUp, offer)
    table.add(SaveSetUp, save)
