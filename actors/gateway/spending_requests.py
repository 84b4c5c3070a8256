"""Answers what has been spent, and keeps the boards told of today's cost."""

from typing import cast

from attrs import asdict

from ...protocol import messages
from ...protocol.results import SpendingJson
from ..roster.ledger import Ledger
from .feed import Feed
from .request_table import ConnectedClient, RequestTable


def add_spending_requests(table: RequestTable, ledger: Ledger, feed: Feed) -> None:
    async def usage(request: messages.Usage, _: ConnectedClient) -> list[SpendingJson]:
        groups = await ledger.grouped(request.by, request.since)
        if request.by == "day":
            keys = sorted(groups, key=str)
        else:
            keys = sorted(groups, key=lambda key: (-groups[key].cost, key or ""))
        return [cast(SpendingJson, {"key": key, **asdict(groups[key])}) for key in keys]

    def publish_today() -> None:
        cost, until = ledger.today()
        feed.publish_today({"cost": cost, "until": until})

    table.add(messages.Usage, usage)
    ledger.observers.append(publish_today)
    publish_today()
