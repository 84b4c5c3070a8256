"""The requests that are written out as JSON mean the same as their classes."""

import json

import pytest
from agent_board.domain.environment import Environment
from agent_board.domain.scheduling.tasks import Task
from agent_board.protocol import everyday, frames, messages
from agent_board.protocol.parsing import request_from

ENVIRONMENT = Environment({"A": "b"}, "/here", 0o077)


@pytest.mark.parametrize(
    ("written", "meant"),
    [
        (everyday.hello(ENVIRONMENT), messages.Hello(ENVIRONMENT)),
        (everyday.show("a"), messages.Show("a")),
        (everyday.watch(), messages.Watch()),
        (everyday.watch(["a"], archived=True), messages.Watch(("a",), archived=True)),
        (everyday.dispatch({"id": "a", "prompt": "p", "cwd": "/"}), messages.Dispatch(Task("a", "p", "/"))),
        (
            everyday.dispatch_each({"id": "a", "prompt": "p", "cwd": "/"}, {"b": "c"}),
            messages.DispatchEach(Task("a", "p", "/"), {"b": "c"}),
        ),
        (everyday.offer_set_up("/"), messages.OfferSetUp("/")),
    ],
)
def test_both_forms_are_read_as_the_same_request(written, meant):
    for request in (written, meant):
        assert request_from(json.loads(frames.encode(1, request))["request"]) == meant
