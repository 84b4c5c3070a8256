"""Answers what has been spent, and what came of it."""

import time
from typing import cast

from attrs import asdict

from ...domain.rows.recap import outcome_counts, seconds_limited
from ...protocol.reports import Recap, RecapJson, SpendingJson, Usage
from ..parts import Parts
from ..roster.caller import Caller
from .table import answers


@answers(Usage)
async def usage(parts: Parts, request: Usage, _: Caller) -> list[SpendingJson]:
    await parts.machines.accounts.catch_up(parts.machines.links.by_name.values())
    groups = await parts.ledger.grouped(request.by, request.since)
    if request.by == "day":
        keys = sorted(groups, key=str)
    else:
        keys = sorted(groups, key=lambda key: (-groups[key].cost, key or ""))
    return [cast(SpendingJson, {"key": key, **asdict(groups[key])}) for key in keys]


@answers(Recap)
async def recap(parts: Parts, request: Recap, _: Caller) -> RecapJson:
    since = min(max(request.since, 0), time.time())
    spent = await parts.ledger.grouped("model", since)
    return {
        "sessions": outcome_counts(parts.feed.rows.values(), since),
        "seconds_limited": seconds_limited(parts.directory.sessions.values(), since, time.time()),
        "cost": sum(usage.cost for usage in spent.values()),
    }
