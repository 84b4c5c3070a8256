"""Answers the requests of those who go by pull request: to check, commit and push a session's work."""

from ...protocol import messages
from ...protocol.results import CheckResultJson
from ..roster.directory import Directory
from ..session.asked_checks import AskedChecks
from .request_table import ConnectedClient, RequestTable


def add_pull_request_requests(table: RequestTable, directory: Directory, checks: AskedChecks) -> None:
    async def check(request: messages.Check, client: ConnectedClient) -> CheckResultJson:
        return await checks.check(directory.find(request.session), client.sender)

    table.add(messages.Check, check)
