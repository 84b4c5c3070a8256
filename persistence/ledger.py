"""The ledger's two tables in board.db: what was spent in each minute, and by whom."""

import json
import sqlite3
import time
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator
from typing import Any

from attrs import astuple

from ..domain.session.parts.usage import Usage
from ..domain.spending import Expense, LedgerLine, Purpose, Spender

# Its texts are JSON, which can hold a path that is not UTF-8.
SCHEMA = """
CREATE TABLE spenders (key TEXT PRIMARY KEY, project TEXT NOT NULL, tags TEXT NOT NULL);
CREATE TABLE expenses (
    minute INTEGER, spender TEXT, purpose TEXT, model TEXT,
    input INTEGER, output INTEGER, cache_read INTEGER, cache_write INTEGER, cost REAL, turns INTEGER,
    PRIMARY KEY (minute, spender, purpose, model)
) WITHOUT ROWID;
"""
# In the order of the fields of `Usage`.
_AMOUNTS = ("input", "output", "cache_read", "cache_write", "cost", "turns")
_SUMS = ", ".join(f"sum({name})" for name in _AMOUNTS)
_ADD_EXPENSE = (
    "INSERT INTO expenses VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?) ON CONFLICT DO UPDATE SET "
    + ", ".join(f"{name} = {name} + excluded.{name}" for name in _AMOUNTS)
)
# Every time zone's day begins on a quarter of an hour.
_GROUPS = {"day": "minute / 900 * 900", "model": "model", "project": "project", "tag": "tags"}


def write(db: sqlite3.Connection, lines: Iterable[LedgerLine]) -> None:
    for line in lines:
        if isinstance(line, Expense):
            where = (line.minute, line.spender, line.purpose, json.dumps(line.model))
            db.execute(_ADD_EXPENSE, (*where, *astuple(line.usage)))
        else:
            values = (line.key, json.dumps(line.project), json.dumps(line.tags))
            db.execute("REPLACE INTO spenders VALUES (?, ?, ?)", values)


def spenders(db: sqlite3.Connection) -> Iterator[Spender]:
    for key, project, tags in db.execute("SELECT key, project, tags FROM spenders"):
        yield Spender(key, json.loads(project), tuple(json.loads(tags)))


def totals(db: sqlite3.Connection) -> Iterator[tuple[str, Purpose, Usage]]:
    """Yields all that each spender has spent on each purpose."""
    for key, purpose, *sums in db.execute(f"SELECT spender, purpose, {_SUMS} FROM expenses GROUP BY 1, 2"):
        yield key, purpose, Usage(*sums)


def cost_by_minute(db: sqlite3.Connection, since: float) -> dict[int, float]:
    return dict(db.execute("SELECT minute, sum(cost) FROM expenses WHERE minute >= ? GROUP BY 1", (since,)))


def grouped(db: sqlite3.Connection, by: str, since: float) -> dict[str | None, Usage]:
    """Returns the usage by local "day", "model", "project" or "tag". None is the key of what has no tag."""
    query = (
        f"SELECT {_GROUPS[by]}, {_SUMS} FROM expenses JOIN spenders ON key = spender "
        "WHERE minute >= ? GROUP BY 1"
    )
    groups: dict[str | None, Usage] = defaultdict(Usage)
    for value, *sums in db.execute(query, (since // 60 * 60,)):
        for key in _keys_of(by, value):
            groups[key] += Usage(*sums)
    return groups


def _keys_of(by: str, value: Any) -> list[str | None]:
    if by == "day":
        return [time.strftime("%Y-%m-%d", time.localtime(value))]
    return json.loads(value) or [None] if by == "tag" else [json.loads(value)]


def expenses(db: sqlite3.Connection, keys: Collection[str] | None) -> list[Expense]:
    """Returns the lines of these spenders, or of all."""
    query = f"SELECT spender, purpose, model, minute, {', '.join(_AMOUNTS)} FROM expenses"
    chosen = "WHERE ?1 = 'null' OR spender IN (SELECT value FROM json_each(?1))"
    found = db.execute(f"{query} {chosen}", (json.dumps(keys if keys is None else list(keys)),))
    return [
        Expense(key, purpose, json.loads(model), at, Usage(*sums)) for key, purpose, model, at, *sums in found
    ]
