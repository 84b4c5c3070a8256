"""Which of a provider's errors are waited out, and for how long."""

import pytest
from agent_board.domain.session.parts.models import Setback
from agent_board.pi.provider_errors import FailedRequest, setback_of

QUOTA = "You exceeded your current quota, please check your plan and billing details."


@pytest.mark.parametrize(
    ("error", "setback"),
    [
        ("429 Too many requests", Setback()),
        ('529 {"type":"error","error":{"type":"overloaded_error","message":"Overloaded"}}', Setback()),
        ("529 status code (no body)", Setback()),
        ("503: <html>" + "x" * 1_000_000, Setback()),
        ("OpenAI API error (500): oops", Setback()),
        ("Overloaded", Setback()),
        ("terminated", Setback()),
        ("You have hit your ChatGPT usage limit (plus plan).", Setback()),
        (
            "You have hit your ChatGPT usage limit (plus plan). Try again in ~287 min.",
            Setback(retry_in=17220),
        ),
        ("429 Rate limit reached. Please try again in 1m30.5s. See /account/billing", Setback(retry_in=90.5)),
        ("429 Rate limit reached. Please try again in 250ms.", Setback(retry_in=0.25)),
        ("429 Your quota will reset after 3h2m.", Setback(retry_in=10920)),
        ("429 Usage limit reached. Resets in 2 hours, 5 minutes", Setback(retry_in=7500)),
        (f'{{"error":{{"code":429,"message":"{QUOTA}","retryDelay": "34s"}}}}', Setback(retry_in=34)),
        ("Server requested 300s retry delay (max: 60s). 429 slow down", Setback(retry_in=300)),
        ('429 {"type":"usage_limit_reached","resets_at":1900000000}', Setback(retry_at=1900000000)),
        (
            "400 You have reached your API usage limits. You will regain access on 2030-01-01 at 00:00 UTC.",
            Setback(retry_at=1893456000),
        ),
        (
            '429: {"code":"1308","message":"Your limit will reset at 2030-01-01 08:00:00"}',
            Setback(retry_at=1893456000),
        ),
        ('429 {"code":"1316","message":"Insufficient balance for extra usage"}', Setback()),
        ("429 usage limit exceeded, resets at 2030-01-01T00:00:00Z (2056)", Setback(retry_at=1893456000)),
        ("429 Please wait 5 hours 52 minutes before trying again", Setback(retry_in=21120)),
        ("429 Monthly Google AI Ultra allowance reached (resets in 1d 4h)", Setback(retry_in=100800)),
        (f'429: {{"code":"insufficient_quota","message":"{QUOTA} See error-code#token-limit"}}', Setback()),
        ("403 Key limit exceeded (daily limit)", Setback()),
        ("403 Key limit exceeded", None),
        ("429 limit reached (0/0 used), resets at 2030-01-01T00:00:00Z", None),
        ('429 {"status":"RESOURCE_EXHAUSTED","message":"Your prepayment credits are depleted"}', None),
        ('429 {"type":"exceeded_current_quota_error"}', None),
        ("429 x is not available on the Google AI Ultra plan", None),
        ("500 insufficient balance (1008)", None),
        ("Provider finish_reason: content_filter", None),
        ("402 Insufficient credits. Retry after 60 s", None),
        ("Validation error: The model is unavailable in this region", None),
        ('Provider returned error\n{"error":{"type":"invalid_request_error"}}', None),
        ("498 capacity_exceeded", Setback()),
        ("401 Invalid API key. Try again in 5 minutes", None),
        ("402 Payment required", None),
        ("403 Forbidden", None),
        ("404 No such model", None),
        ("400 The prompt has 429 parts, and 500 is the most", None),
        ("400 Your credit balance is too low", None),
        (f"429 {QUOTA}", None),
        ('429 {"error":{"code":"insufficient_quota"}}', None),
        ("429 Request too large for this model on tokens per min", None),
        ("501 Not implemented", None),
        ("An extension threw", None),
    ],
    ids=lambda value: str(value)[:50],
)
def test_the_text_tells_what_time_will_cure(error, setback):
    assert setback_of(FailedRequest(error)) == setback


@pytest.mark.parametrize(
    ("status", "headers", "setback"),
    [
        (429, {"retry-after": "120"}, Setback(retry_in=120)),
        (429, {"retry-after-ms": "1500", "retry-after": "2"}, Setback(retry_in=1.5)),
        (503, {"retry-after": "Tue, 01 Jan 2030 00:00:00 GMT"}, Setback(retry_at=1893456000)),
        (429, {"anthropic-ratelimit-unified-reset": "1900000000"}, Setback(retry_at=1900000000)),
        (529, {"anthropic-ratelimit-unified-reset": "1900000000"}, Setback()),
        *[(429, {"retry-after": odd}, Setback()) for odd in ("", "soon", "-5", "nan", "inf", "0")],
        (401, {"retry-after": "120"}, None),
    ],
)
def test_the_headers_name_the_time(status, headers, setback):
    assert setback_of(FailedRequest("No", status=status, headers=headers)) == setback


def test_any_other_error_that_pi_would_retry_may_be_a_server_that_was_never_there():
    assert setback_of(FailedRequest("Connection error.", True)) == Setback(may_be_unreachable=True)
