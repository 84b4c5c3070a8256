"""The header's lines about the models that are limited: until when, and how many sessions that holds up."""

import time
from collections import defaultdict
from collections.abc import Iterable
from datetime import datetime

from ...domain.rows.row import Row
from ...domain.text import clock_time
from .lines import Line, joined

_MODELS_SHOWN = 3


def limit_lines(limited: Iterable[Row]) -> list[Line]:
    by_model: dict[str, list[Row]] = defaultdict(list)
    for row in limited:
        if row.limit:
            by_model[row.limit.model].append(row)
    lines = (_line(model, rows, time.time()) for model, rows in sorted(by_model.items()))
    return [[("", " "), *line] for line in lines if line][:_MODELS_SHOWN]


def _line(model: str, rows: list[Row], now: float) -> Line:
    until = max(datetime.fromisoformat(row.limit.until).timestamp() for row in rows if row.limit)
    waiting = sum(row.retry_at is not None for row in rows)
    on_fallback = sum(bool(row.limit and row.limit.fallback) for row in rows if row.retry_at is None)
    if until <= now and not waiting:
        return []
    state = f"is limited until {clock_time(until, now)}" if until > now else "is being tried again"
    return joined(
        [
            ("warn", f"{model} {state}"),
            ("dim", f"{waiting} waiting") if waiting else None,
            ("dim", f"{on_fallback} on a fallback") if on_fallback else None,
        ]
    )
