"""No answer is too long for its row to reach the board."""

from contextlib import closing

import trio
from agent_board.domain.session.state import State
from agent_board.persistence.store import Store
from agent_board.protocol.transport.async_client import Disconnected, LiveClient
from agent_board.protocol.transport.routes import LocalRoute
from support.rig import PATIENCE
from support.simulation import blank


async def test_a_row_of_tens_of_megabytes_arrives_whole(rig, nursery):
    # Each takes twelve bytes in JSON.
    answer = "😀" * 3_000_000
    with closing(Store.open(rig.store)) as store:
        store.write({"s": blank("s", state=State.IDLE, last_text=answer)}, {})
    rig.cli("supervisor", "start")
    nursery.start_soon((client := LiveClient(LocalRoute(rig.address))).run)
    with trio.fail_after(PATIENCE):
        async for update in client.updates:
            assert not isinstance(update, Disconnected)
            if rows := getattr(update, "rows", None):
                break
    assert [row.last_text == answer for row in rows] == [True]
