"""Answers what the board's dialogs ask about a repository before a task starts there, or work is merged."""

from pathlib import Path

from ...domain import limits
from ...domain.errors import Code, Refusal
from ...domain.session.record import Session
from ...domain.worktree import Checkout
from ...protocol.messages.landing import ListChecks, PreviewLanding, SaveCheck
from ...protocol.messages.starting import DescribeCheckout
from ...protocol.results import CheckoutJson, ChecksJson, LandingPreviewJson
from ...protocol.wire import to_json
from ...workspace import checkouts
from ...workspace.comparison.landing_preview import preview_landing
from ...workspace.making import mending, worktrees
from ...workspace.project.checks import usual_check
from ...workspace.project.git_config import save_check, saved_check
from ...workspace.runner import Git
from ..git_threads import run_git
from ..protector import Protector
from ..repository.repositories import Repositories
from ..roster.directory import Directory
from .request_table import ConnectedClient, RequestTable


def add_preview_requests(
    table: RequestTable, directory: Directory, repositories: Repositories, protector: Protector
) -> None:
    def unmerged(name: str, client: ConnectedClient) -> tuple[Session, Git]:
        """Returns a session that has a worktree to merge, and git in its repository."""
        session = directory.find(name)
        if not session.work.has_ready_worktree:
            raise Refusal(f"{session.id} has no worktree to merge.", Code.WRONG_STATE)
        git = Git(session.work.project, client.sender.variables)
        worktrees.require_repository(git)
        return session, git

    async def preview(request: PreviewLanding, client: ConnectedClient) -> LandingPreviewJson:
        session, git = unmerged(request.session, client)
        if session.work.worktree and mending.needs_mending(session.work.worktree):
            await repositories.mend(session)
        found: LandingPreviewJson = to_json(await run_git(preview_landing, git, session))
        return found

    async def list_checks(request: ListChecks, client: ConnectedClient) -> ChecksJson:
        session, git = unmerged(request.session, client)
        return await run_git(_checks_of, git, session)

    async def save(request: SaveCheck, client: ConnectedClient) -> None:
        command = limits.checked_command(request.command, "check")
        git = Git(directory.find(request.session).work.project, client.sender.variables)
        await run_git(save_check, git, command)

    async def describe(request: DescribeCheckout, client: ConnectedClient) -> CheckoutJson:
        git = Git(Path(client.sender.cwd, request.cwd), client.sender.variables)
        checkout = await run_git(checkouts.find_checkout, git)
        is_confined = await protector.would_confine(checkout.repo if checkout else None, client.sender)
        return await run_git(_describe, git, checkout, is_confined)

    table.add(PreviewLanding, preview)
    table.add(ListChecks, list_checks)
    table.add(SaveCheck, save)
    table.add(DescribeCheckout, describe)


def _checks_of(git: Git, session: Session) -> ChecksJson:
    assert session.work.worktree
    saved = saved_check(git)
    suggested = usual_check(git.at(session.work.worktree.source)) if saved is None else None
    return {"own": session.launch.check, "repository": saved, "suggested": suggested}


def _describe(git: Git, checkout: Checkout | None, is_confined: bool) -> CheckoutJson:
    if checkout is None or checkout.head is None:
        return {"has_commit": False, "uncommitted": 0, "check": None, "sandbox": is_confined}
    # What is uncommitted inside a submodule can't be brought into a worktree.
    files = checkouts.uncommitted(git.at(checkout.root), submodules=False)
    check = saved_check(git.at(checkout.repo))
    return {"has_commit": True, "uncommitted": len(files), "check": check, "sandbox": is_confined}
