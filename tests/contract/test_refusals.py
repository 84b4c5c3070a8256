"""A refusal's code and details, from where it is raised to where a client catches it."""

import json
import re

import pytest
import trio.testing
from agent_board.domain.errors import Code, Refusal
from agent_board.protocol.transport.attachment import Attachment
from agent_board.protocol.transport.frames import refusal_fields, result_of
from support.rig import CHECKOUT


def caught(response):
    with pytest.raises(Refusal) as refused:
        result_of(json.loads(json.dumps(response)))
    return str(refused.value), refused.value.code, refused.value.details


def test_the_documented_codes_are_the_real_ones():
    section = (CHECKOUT / "docs/reference/protocol.md").read_text().partition("## Refusals")[2]
    assert set(re.findall(r"^\| `(\w+)` \|", section, re.M)) - {"code"} == set(Code)


def test_a_refusal_crosses_the_socket_whole():
    details = {"files": ["a"], "text": 1, "code": 2, "self": 3}
    assert caught(refusal_fields(Refusal("No.", Code.CONFLICT, **details))) == ("No.", Code.CONFLICT, details)


@pytest.mark.parametrize(
    "fields", [{}, {"code": "from_the_future", "details": {}}, {"code": None, "details": None}]
)
def test_an_unknown_or_missing_code_is_a_plain_refusal(fields):
    assert caught({"error": "No."} | fields) == ("No.", Code.REFUSED, {})


async def test_a_refused_attach_keeps_its_code():
    ours, theirs = trio.testing.memory_stream_pair()
    closed = {"type": "closed", "reason": "No."} | refusal_fields(Refusal("No.", Code.IN_USE, session="a"))
    await theirs.send_all(json.dumps(closed).encode() + b"\n")
    with pytest.raises(Refusal) as refused:
        await Attachment(ours, [], mouse=True).ready()
    assert (refused.value.code, refused.value.details) == (Code.IN_USE, {"session": "a"})
