"""Both clients are told the cause of a refusal as a code."""

import pytest
from agent_board.domain.errors import Code, Refusal
from agent_board.domain.task import Launch, Task
from agent_board.protocol.sessions import Purge
from agent_board.protocol.starting import Dispatch
from agent_board.protocol.transport.async_client import LiveClient
from agent_board.protocol.transport.routes import LocalRoute
from agent_board.protocol.watching import Show


async def test_both_clients_raise_the_supervisors_code_and_details(rig, nursery):
    twins = [rig.run("true", "--shell", "--name", "twin") for _ in range(2)]
    (agent := rig.project / ".pi/agents/poet.md").parent.mkdir(parents=True)
    agent.write_text("---\nname: poet\ndescription: Rhymes\n---\nBe brief.\n")
    task = Task("0000abcd", "task", str(rig.project), launch=Launch(agent="poet"))
    for request, code, details in (
        (Show("nobody"), Code.NOT_FOUND, {}),
        (Show("twin"), Code.AMBIGUOUS, {"matches": twins}),
        (Show(None), Code.MALFORMED, {}),
        (Purge(twins[0], force="false"), Code.MALFORMED, {}),
        (Dispatch(task), Code.UNTRUSTED, {"agent": "poet", "source": str(agent)}),
    ):
        with pytest.raises(Refusal) as refused:
            rig.ask(request)
        assert (refused.value.code, refused.value.details) == (code, details)

    async def drain():
        async for _ in client.updates:
            pass

    client = LiveClient(LocalRoute(rig.address))
    nursery.start_soon(client.run)
    nursery.start_soon(drain)
    with pytest.raises(Refusal) as refused:
        await client.ask(Show("twin"))
    assert (refused.value.code, refused.value.details) == (Code.AMBIGUOUS, {"matches": twins})
