"""Answers the requests of those who go by pull request: to check, commit and push a session's work."""

from ...domain import limits
from ...domain.repository.operations import Publishing
from ...domain.session.record import Session
from ...protocol.messages.landing import Check, Commit, Push
from ...protocol.results import CheckResultJson, CommitJson, PushJson
from ..repository.repositories import Repositories
from ..repository.watching.watchers import Watchers
from ..roster.directory import Directory
from ..session.asked_checks import AskedChecks
from .request_table import ConnectedClient, RequestTable


def add_pull_request_requests(
    table: RequestTable,
    directory: Directory,
    checks: AskedChecks,
    repositories: Repositories,
    watchers: Watchers,
) -> None:
    async def find(name: str) -> Session:
        return await watchers.verify_merged(directory.find(name))

    async def check(request: Check, client: ConnectedClient) -> CheckResultJson:
        return await checks.check(await find(request.session), client.sender)

    async def commit(request: Commit, client: ConnectedClient) -> CommitJson:
        session = await find(request.session)
        message = None if request.message is None else limits.checked_commit_message(request.message)
        return _commit_json(await repositories.publish(session, client.sender, pushes=False, message=message))

    async def push(request: Push, client: ConnectedClient) -> PushJson:
        session = await find(request.session)
        done = await repositories.publish(
            session, client.sender, pushes=True, remote=request.remote, as_is=request.as_is
        )
        assert done.remote
        return {
            **_commit_json(done),
            "remote": done.remote,
            "pushed": done.has_pushed,
            "folded": done.has_folded,
            "remote_said": done.remote_said,
        }

    table.add(Check, check)
    table.add(Commit, commit)
    table.add(Push, push)


def _commit_json(done: Publishing) -> CommitJson:
    assert done.tip
    return {
        "id": done.session,
        "branch": done.worktree.branch,
        "commit": done.tip,
        "committed": done.has_committed,
        "files": list(done.files),
    }
