"""The lines of the ledger, which records what sessions have spent and outlives their rows."""

import hashlib
import os
from collections.abc import Iterable, Mapping
from typing import Literal

from attrs import astuple, evolve, frozen

from .session.budget import ancestors
from .session.parts.usage import Usage
from .session.record import Session

DAY = 24 * 3600
_ADOPTED = "adopted:"
# What the money went to: the session's own conversation, or its titles and summaries.
Purpose = Literal["conversation", "summaries"]


@frozen
class Spender:
    """What the ledger knows of a session, as that last stood."""

    key: str
    project: str
    tags: tuple[str, ...]


@frozen
class Expense:
    spender: str
    purpose: Purpose
    model: str
    # The start of the minute in which it was spent, in seconds since the epoch.
    minute: int
    usage: Usage


LedgerLine = Spender | Expense


def spender_key(session: Session) -> str:
    """Returns a session's key in the ledger. Its id would not do, as a purged row's can be used again."""
    key, moves = (
        session.conversation.adopted_key or f"{session.id}@{session.created_at}",
        session.journey.moves,
    )
    return f"{key}#{moves}" if moves else key


def adopted_key(file: str) -> str:
    """Returns the key that successive rows of one adopted file share, so that its past is booked once."""
    return _ADOPTED + hashlib.sha256(os.fsencode(file)).hexdigest()[:32]


def may_return(key: str) -> bool:
    """True if a new row can have this key, although its own row has been purged."""
    return key.startswith(_ADOPTED)


def spender_of(session: Session, sessions: Mapping[str, Session]) -> Spender:
    """Returns a session as the ledger knows it. A child counts under its ancestors' tags too."""
    tags = [tag for each in (session, *ancestors(session, sessions)) for tag in each.tags]
    return Spender(spender_key(session), session.work.project, tuple(dict.fromkeys(tags)))


def unbooked(session: Session, booked: Mapping[tuple[str, Purpose], Usage], at: float) -> list[Expense]:
    """Returns what a session has spent beyond the totals that the ledger has for it."""
    key, answer, summary = spender_key(session), session.models.last_answer, session.summary
    asked = answer.model if answer else session.conversation.model
    model = session.conversation.spent_on or asked or "unknown"
    totals: dict[Purpose, tuple[Usage, str]] = {
        "conversation": (session.conversation.usage, model),
        "summaries": (summary.usage, summary.model or model),
    }
    expenses = []
    for (purpose, (total, spent_on)), elsewhere in zip(totals.items(), session.journey.booked, strict=True):
        before = booked.get((key, purpose), _NOTHING) + elsewhere
        if total != before and (more := _excess(total, before)) != _NOTHING:
            expenses.append(Expense(key, purpose, spent_on, int(at // 60) * 60, more))
    return expenses


def not_yet_in(known: Iterable[Expense], reported: Iterable[Expense]) -> list[Expense]:
    """Returns what another machine's lines add to those that are known, so that none counts twice."""
    have = {evolve(line, usage=_NOTHING): line.usage for line in known}
    more = (
        evolve(line, usage=_excess(line.usage, have.get(evolve(line, usage=_NOTHING), _NOTHING)))
        for line in reported
    )
    return [line for line in more if line.usage != _NOTHING]


def share_of(budget: float, spent: float, held_away: float, held_by_others: float, at_work: int) -> float:
    """Returns how many dollars of the daily budget a linked machine with work may spend by itself.

    `at_work` counts such machines. The hub keeps a share too, as it may have work while they are all away.
    """
    free = budget - spent - held_away
    return max(min(free / (at_work + 1), free - held_by_others), 0.0)


_NOTHING = Usage()


def _excess(total: Usage, booked: Usage) -> Usage:
    """Returns what is not booked yet, and never less than nothing.

    A row's usage falls if Pi dies before it has recorded a response, but that money stays spent.
    """
    # Rounded, as sums of the same prices in another order differ in their last digits.
    return Usage(*(max(round(a - b, 9), 0) for a, b in zip(astuple(total), astuple(booked), strict=True)))


def room_again_at(cost_by_minute: Mapping[int, float], budget: float, now: float) -> float | None:
    """Returns when the last 24 hours will have cost less than the budget, or None if they have now."""
    spent = 0.0
    for minute in sorted(cost_by_minute, reverse=True):
        leaves_the_day_at = minute + 60 + DAY
        if leaves_the_day_at <= now:
            break
        spent += cost_by_minute[minute]
        if round(spent, 9) >= budget:
            return leaves_the_day_at
    return None
