"""The requests that are written out as JSON mean the same as their classes."""

import json

import pytest
from agent_board.domain.environment import Environment
from agent_board.domain.scheduling.tasks import Task
from agent_board.protocol import everyday, frames
from agent_board.protocol.messages.connection import Hello, Watch
from agent_board.protocol.messages.sessions import Show
from agent_board.protocol.messages.starting import Dispatch, DispatchEach, OfferSetUp
from agent_board.protocol.parsing import request_from

ENVIRONMENT = Environment({"A": "b"}, "/here", 0o077)


@pytest.mark.parametrize(
    ("written", "meant"),
    [
        (everyday.hello(ENVIRONMENT), Hello(ENVIRONMENT)),
        (everyday.show("a"), Show("a")),
        (everyday.watch(), Watch()),
        (everyday.watch(["a"], archived=True), Watch(("a",), archived=True)),
        (everyday.dispatch({"id": "a", "prompt": "p", "cwd": "/"}), Dispatch(Task("a", "p", "/"))),
        (
            everyday.dispatch_each({"id": "a", "prompt": "p", "cwd": "/"}, {"b": "c"}),
            DispatchEach(Task("a", "p", "/"), {"b": "c"}),
        ),
        (everyday.offer_set_up("/"), OfferSetUp("/")),
    ],
)
def test_both_forms_are_read_as_the_same_request(written, meant):
    for request in (written, meant):
        assert request_from(json.loads(frames.encode(1, request))["request"]) == meant
