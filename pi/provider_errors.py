"""Tells the errors of a model's provider that time will cure from those that it will not.

Pi reports such an error as text. Our extension adds the response's status and headers where Pi shows them
(from 1.6.1 on), and whether Pi itself would retry it.
"""

import math
import re
from collections.abc import Mapping
from contextlib import suppress
from datetime import UTC, datetime
from email.utils import parsedate_to_datetime

from ..domain.session.parts.models import Setback

# Only this much of an error is read. A proxy may answer with a whole web page.
_LONGEST_ERROR = 4000
_BAD_KEY_OR_NO_CREDIT = (401, 402)
_TIMED_OUT, _TOO_MANY_REQUESTS, _NOT_IMPLEMENTED = 408, 429, 501
_STATUS = re.compile(r'^(?:[\w ]{1,30}(?:: | \())?([45]\d\d)\b|"(?:code|status)": ?([45]\d\d)\b')
# These need money or an administrator. Some rate limits speak of billing too, but then name a time.
_NO_CREDIT = re.compile(
    r"insufficient.(?:quota|balance|credit|funds)|credit balance|out of (?:budget|credits)|billing"
    r"|workspace.{0,20}usage.limit|is not available on the|request too large",
    re.I,
)
_LIMIT = re.compile(r"usage.?limit|rate.?limit|too many requests|allowance|throttl|resource.?exhausted", re.I)
# The server was reached, and was too busy or broke off its answer.
_OUTAGE = re.compile(
    r"overloaded|at capacity|high demand|unavailable|server.?error|internal.?error|api_error"
    r"|terminated|stream (?:ended|was|disconnected)|ended without",
    re.I,
)
_SECONDS_IN = {"ms": 0.001, "s": 1, "m": 60, "h": 3600, "d": 86400}
_UNIT = r"ms|milliseconds?|s(?:ec(?:ond)?s?)?|m(?:in(?:ute)?s?)?|h(?:ours?|rs?)?|d(?:ays?)?"
_AMOUNT = re.compile(rf"(\d+(?:\.\d+)?) ?({_UNIT})(?![a-z])", re.I)
_BEFORE_DURATION = r"(?:again|retry|resets?) (?:in|after)|retryDelay\W+|Server requested"
_DURATION = re.compile(rf"(?:{_BEFORE_DURATION}) ?~?((?:{_AMOUNT.pattern}[, ]*)+)", re.I)
_EPOCH = re.compile(r"resets_at\W+(\d{10})\b")
_UTC_TIME = re.compile(r"(?:on|at|until) (\d{4}-\d\d-\d\d)(?: at |[ T])(\d\d:\d\d(?::\d\d)?) ?(?:UTC|Z)")


def setback_of(
    error: str, status: int | None, headers: Mapping[str, str], *, retryable: bool
) -> Setback | None:
    """Returns None for an error that time will not cure, such as a bad key, no credit or a bad request."""
    error = error[:_LONGEST_ERROR]
    if status is None and (stated := _STATUS.search(error)):
        status = int(stated[1] or stated[2])
    named = _time_in_headers(headers, status) or _time_in_text(error)
    if status in _BAD_KEY_OR_NO_CREDIT or (_NO_CREDIT.search(error) and not named):
        return None
    if status in (_TIMED_OUT, _TOO_MANY_REQUESTS) or (
        status and status >= 500 and status != _NOT_IMPLEMENTED
    ):
        return named or Setback()
    if status:
        # Some providers give a usage limit as a bad request, and then say when it ends.
        return named if _LIMIT.search(error) else None
    if named or _LIMIT.search(error) or _OUTAGE.search(error):
        return named or Setback()
    return Setback(may_be_unreachable=True) if retryable else None


def _time_in_headers(headers: Mapping[str, str], status: int | None) -> Setback | None:
    if milliseconds := _number(headers.get("retry-after-ms")):
        return Setback(retry_in=milliseconds / 1000)
    if seconds := _number(headers.get("retry-after")):
        return Setback(retry_in=seconds)
    with suppress(ValueError, OverflowError):
        return Setback(retry_at=parsedate_to_datetime(headers.get("retry-after", "")).timestamp())
    # Anthropic's plans send this with any response, as the end of the current period.
    reset = _number(headers.get("anthropic-ratelimit-unified-reset"))
    return Setback(retry_at=reset) if reset and status == _TOO_MANY_REQUESTS else None


def _time_in_text(error: str) -> Setback | None:
    if duration := _DURATION.search(error):
        amounts = _AMOUNT.findall(duration[1])
        return Setback(retry_in=sum(float(amount) * _seconds_in(unit) for amount, unit in amounts))
    if epoch := _EPOCH.search(error):
        return Setback(retry_at=float(epoch[1]))
    if moment := _UTC_TIME.search(error):
        with suppress(ValueError):
            return Setback(
                retry_at=datetime.fromisoformat("T".join(moment.groups())).replace(tzinfo=UTC).timestamp()
            )
    return None


def _seconds_in(unit: str) -> float:
    unit = unit.lower()
    return _SECONDS_IN["ms" if unit.startswith(("ms", "milli")) else unit[0]]


def _number(text: str | None) -> float | None:
    with suppress(ValueError):
        value = float(text or "")
        return value if 0 < value < math.inf else None
    return None
