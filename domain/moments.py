"""Reads a moment in the past as a person gives it, such as `yesterday`, `7d` or a date."""

import re
from contextlib import suppress
from datetime import datetime, timedelta

from .errors import Code, Refusal
from .text import one_line

_UNITS = {"m": "minutes", "h": "hours", "d": "days", "w": "weeks"}
_DAYS_AGO = {"today": 0, "yesterday": 1}


def moment_of(when: str, now: datetime, what: str) -> float:
    """Returns it in seconds since the epoch. Dates and times are local. A refusal begins with `what`."""
    text = when.strip()
    with suppress(ValueError, OverflowError):
        if text.lower() in _DAYS_AGO:
            midnight = now.replace(hour=0, minute=0, second=0, microsecond=0)
            return (midnight - timedelta(days=_DAYS_AGO[text.lower()])).timestamp()
        if span := re.fullmatch(r"(\d+(?:\.\d+)?) ?([mhdw])", text.lower()):
            return now.timestamp() - timedelta(**{_UNITS[span[2]]: float(span[1])}).total_seconds()
        return datetime.fromisoformat(text).timestamp()
    raise Refusal(
        f"{what} can't be “{one_line(when, 60)}”. Give today, yesterday, a span such as 90m, 12h, 7d or 2w, "
        "or a date such as 2030-01-31 or 2030-01-31T22:00.",
        Code.INVALID,
    )
