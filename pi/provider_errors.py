"""Tells the errors of a model's provider that time will cure from those that it will not.

All that is known about providers is in `_RULES`, of which the first that fits decides, and in `_TIMES`. Both
are matched against Pi's text of the error together with what extension/requests.ts saw of the response, as Pi
rewords some errors and drops their codes.

Each rule names its source: a file of pi-ai, the provider's own list of errors, or a public report, which is
given as a repository on GitHub with the number of an issue there.
"""

import json
import re
from collections.abc import Callable, Container, Mapping
from contextlib import suppress
from datetime import datetime
from email.utils import parsedate_to_datetime

from attrs import Factory, frozen

from ..domain.session.parts.models import Setback

# Only this much of an error is read. A proxy may answer with a whole web page.
_LONGEST_ERROR = 4000
_ANY_STATUS = range(1000)
_STATED_STATUS = re.compile(
    r'^(?:[\w -]{1,40}(?:: | \())*?([45]\d\d)\b|"(?:code|status|status_code)": ?"?([45]\d\d)\b'
)
_CODE = re.compile(r'"(?:code|type|status|reason|error_code|x-amzn-errortype)": ?"?([\w.]+)|(\w+): ')


@frozen
class FailedRequest:
    """A request to a model that has failed."""

    # Pi's text, and whether Pi would itself try again.
    error: str
    is_retryable: bool = False
    # The response, if one was seen. With a status of 200, `body` is the stream's event that had the error.
    status: int | None = None
    headers: Mapping[str, str] = Factory(dict)
    body: str = ""


@frozen
class _Rule:
    """Fits an error that has all that it names. `codes` are lower case, with spaces between them."""

    waits: bool
    source: str
    statuses: Container[int] = _ANY_STATUS
    codes: str = ""
    wording: str = ""
    needs_time: bool = False

    def fits(self, status: int, codes: set[str], text: str, *, has_time: bool) -> bool:
        return (
            status in self.statuses
            and (not self.codes or not codes.isdisjoint(self.codes.split()))
            and (has_time or not self.needs_time)
            and re.search(self.wording, text, re.I) is not None
        )


_WAIT, _FAIL = True, False
# fmt: off
_RULES = (
    # Codes. Alibaba borrows OpenAI's code for no credit to say that a minute's tokens are used up.
    _Rule(_WAIT, "Alibaba: can1357/oh-my-pi 8476", codes="insufficient_quota", wording="#token-limit"),
    _Rule(_FAIL, "OpenAI: pi-ai utils/retry", codes="insufficient_quota"),
    _Rule(_FAIL, "ChatGPT Business: pi-ai utils/retry",
          codes="subscription_sharing_workplace_individual_usage_limit_exceeded"),
    _Rule(_WAIT, "ChatGPT: pi-ai utils/retry",
          codes="subscription_sharing_usage_limit_exceeded subscription_sharing_usage_unavailable"),
    _Rule(_FAIL, "Codex: pi-ai api/openai-codex-responses", codes="usage_not_included"),
    _Rule(_WAIT, "Codex: pi-ai api/openai-codex-responses", codes="usage_limit_reached"),
    _Rule(_WAIT, "OpenCode: pi-ai utils/retry", codes="gousagelimiterror freeusagelimiterror"),
    _Rule(_WAIT, "OpenRouter: NousResearch/hermes-agent 102517", wording="in_flight_budget_exhausted"),
    _Rule(_FAIL, "Moonshot: its list of errors", codes="exceeded_current_quota_error"),
    _Rule(_FAIL, "z.ai: its list of errors", codes="1113 1309 1311 1313 1314 1315"),
    _Rule(_WAIT, "z.ai: its list of errors", [429], "1308 1310 1316 1317 1318 1319 1320 1321"),
    _Rule(_WAIT, "Bedrock: its list of errors",
          codes="modelstreamerrorexception modelerrorexception servicequotaexceededexception"),

    # What no time cures, even if the response names one.
    _Rule(_FAIL, "a bad key or login", [401]),
    _Rule(_FAIL, "Gemini: pi-ai api/google-interactions-errors",
          wording=r"\blimit: 0\b|is not available on the Google AI Ultra plan"),
    _Rule(_FAIL, "MiniMax: MiniMax-AI/MiniMax-M2.7 36", wording=r"\(0/0 used\)"),
    _Rule(_FAIL, "Anthropic: anthropics/claude-code 42616", wording="(extra usage is|credits are) required"),
    _Rule(_FAIL, "OpenAI and Groq: TheR1D/shell_gpt 653", wording="request too large"),
    _Rule(_FAIL, "xAI: continuedev/continue 10373", wording="used all available credits"),
    _Rule(_FAIL, "Gemini: public reports", wording="credits are depleted|spending cap"),
    _Rule(_FAIL, "gateways: pi-ai utils/retry, and MiniMax: MiniMax-AI/MiniMax-M2 62",
          wording="insufficient.(quota|balance|credit|funds)|credit balance|(no|out of) (budget|credits)"),

    _Rule(_WAIT, "the provider has said when to come back", needs_time=True),

    # Statuses that mislead.
    _Rule(_WAIT, "Gemini, which speaks of billing in every limit", [429], "resource_exhausted"),
    _Rule(_FAIL, "Xiaomi: public reports", [429], "limitation", "quota exhausted"),
    _Rule(_WAIT, "Kimi Code: NanmiCoder/cc-haha 1208", [403], wording="usage limit"),
    _Rule(_WAIT, "OpenRouter: a key's limit for a period", [403], wording=r"\((dai|week|month)ly limit\)"),
    _Rule(_WAIT, "NVIDIA: public reports", [400], wording="DEGRADED function"),
    _Rule(_FAIL, "Ollama: yuntianhe2014/Easy-RAG 9", wording="requires more (system|gpu) memory"),
    _Rule(_FAIL, "gateways: pi-ai utils/retry", wording="billing details|workspace.{0,20}usage.limit"),
    _Rule(_WAIT, "Groq: its list of errors", [498]),

    # Statuses that mean what HTTP says.
    _Rule(_WAIT, "HTTP", [408, 429, 500, *range(502, 600)]),
    _Rule(_FAIL, "HTTP", range(400, 600)),

    # An error inside a stream has no status.
    _Rule(_FAIL, "a bad request: pi-ai api/bedrock-converse-stream",
          wording="validation ?(error|exception)|invalid_request_error|invalid_argument"),
    _Rule(_WAIT, "pi-ai utils/retry and api/bedrock-converse-stream",
          wording="(usage|rate).?limit|too.many.requests|allowance|throttl|resource.?exhausted|overloaded"
                  "|at capacity|high demand|unavailable|(server|internal|api|model stream).?error"
                  "|provider returned (an )?error|terminated|stream (ended|was|disconnected)|ended without"),
)
# fmt: on

_SECONDS_IN = {"ms": 0.001, "s": 1, "m": 60, "h": 3600, "d": 86400}
_UNIT = r"ms|milliseconds?|s(?:ec(?:ond)?s?)?|m(?:in(?:ute)?s?)?|h(?:ours?|rs?)?|d(?:ays?)?"
_NUMBER = r"\d+(?:\.\d+)?"
_AMOUNT = rf"({_NUMBER}) ?({_UNIT})(?![a-z])"
_STAMP = r"(\d{4}-\d\d-\d\d)(?: at |[ T])(\d\d:\d\d(?::\d\d)?)"


def _duration(text: str, *_: str) -> Setback:
    seconds = 0.0
    for amount, unit in re.findall(_AMOUNT, text.lower()):
        seconds += float(amount) * _SECONDS_IN["ms" if unit.startswith(("ms", "milli")) else unit[0]]
    return Setback(retry_in=seconds)


def _stamp(day: str, time: str, zone: str) -> Setback:
    return Setback(retry_at=datetime.fromisoformat(f"{day}T{time}{zone}").timestamp())


# The ways in which a time is named, the most exact first, each with the statuses under which it counts and
# how its groups are read. A header is matched as a field of JSON, which is how some bodies repeat it.
_TIMES: tuple[tuple[str, Container[int], Callable[..., Setback]], ...] = (
    (r'"resets_at": ?(\d{10})\b', _ANY_STATUS, lambda epoch: Setback(retry_at=float(epoch))),
    (rf'"retry-after-ms": ?"({_NUMBER})"', _ANY_STATUS, lambda ms: Setback(retry_in=float(ms) / 1000)),
    (
        rf'(?:retry-after|resets_in_seconds)": ?"?({_NUMBER})["\s,}}]',
        _ANY_STATUS,
        lambda seconds: Setback(retry_in=float(seconds)),
    ),
    (
        r'"retry-after": ?"(\w{3},[^"]+)"',
        _ANY_STATUS,
        lambda date: Setback(retry_at=parsedate_to_datetime(date).timestamp()),
    ),
    # OpenRouter's is in milliseconds. These come with any response, as the end of the current period.
    (
        r'"(?:x-ratelimit|anthropic-ratelimit-unified)-reset": ?"?(\d{10})(?:\d{3})?\b',
        [429],
        lambda epoch: Setback(retry_at=float(epoch)),
    ),
    (
        rf"(?:(?:again|retry|resets?) (?:in|after)|retryDelay\W+|requested|wait) ?~?((?:{_AMOUNT}[, ]*)+)",
        _ANY_STATUS,
        _duration,
    ),
    (
        rf"(?:resets?|access|again|until)(?: on| at)? {_STAMP}(?:\.\d+)? ?(?:UTC|Z)",
        _ANY_STATUS,
        lambda day, time: _stamp(day, time, "Z"),
    ),
    # z.ai names no zone, and means China's.
    (
        rf'^(?=.*"code": ?"13\d\d").*?{_STAMP}',
        _ANY_STATUS,
        lambda day, time: _stamp(day, time, "+08:00"),
    ),
)


def setback_of(request: FailedRequest) -> Setback | None:
    """Returns None for an error that time will not cure, such as a bad key, no credit or a bad request."""
    parts = (request.error, json.dumps(dict(request.headers)), request.body)
    # Some errors are JSON inside a string of JSON.
    text = " ".join(part[:_LONGEST_ERROR] for part in parts).replace("\\n", " ").replace("\\", "")
    status = request.status or 0
    if status < 400 and (stated := _STATED_STATUS.search(text)):
        status = int(stated[1] or stated[2])
    codes = {(quoted or leading).lower() for quoted, leading in _CODE.findall(text)}
    named = _named_time(text, status)
    for rule in _RULES:
        if rule.fits(status, codes, text, has_time=named is not None):
            return (named or Setback()) if rule.waits else None
    return Setback(may_be_unreachable=request.status is None) if request.is_retryable else None


def _named_time(text: str, status: int) -> Setback | None:
    for pattern, statuses, read in _TIMES:
        if status in statuses and (found := re.search(pattern, text, re.I | re.S)):
            with suppress(ValueError, OverflowError):
                if (named := read(*found.groups())).retry_at or named.retry_in:
                    return named
    return None
