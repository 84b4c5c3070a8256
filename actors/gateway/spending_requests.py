"""Answers what has been spent and what came of it, and keeps the boards told of today's cost."""

import time
from typing import cast

from attrs import asdict

from ...domain.rows.recap import outcome_counts, seconds_limited
from ...protocol.messages.reports import Recap, Usage
from ...protocol.results import RecapJson, SpendingJson
from ..roster.directory import Directory
from ..roster.ledger import Ledger
from .feed import Feed
from .request_table import ConnectedClient, RequestTable


def add_spending_requests(table: RequestTable, ledger: Ledger, directory: Directory, feed: Feed) -> None:
    async def usage(request: Usage, _: ConnectedClient) -> list[SpendingJson]:
        groups = await ledger.grouped(request.by, request.since)
        if request.by == "day":
            keys = sorted(groups, key=str)
        else:
            keys = sorted(groups, key=lambda key: (-groups[key].cost, key or ""))
        return [cast(SpendingJson, {"key": key, **asdict(groups[key])}) for key in keys]

    async def recap(request: Recap, _: ConnectedClient) -> RecapJson:
        since = min(max(request.since, 0), time.time())
        spent = await ledger.grouped("model", since)
        return {
            "sessions": outcome_counts(feed.rows.values(), since),
            "seconds_limited": seconds_limited(directory.sessions.values(), since, time.time()),
            "cost": sum(usage.cost for usage in spent.values()),
        }

    def publish_today() -> None:
        cost, until = ledger.today()
        feed.publish_today({"cost": cost, "until": until})

    table.add(Usage, usage)
    table.add(Recap, recap)
    ledger.observers.append(publish_today)
    publish_today()
