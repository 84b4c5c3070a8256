"""What a person who has been away is told."""

import time

import pytest
from agent_board.demo.model import Turn
from agent_board.protocol.reports import Recap
from support.landing import merge_all, work
from support.limits import HOUR, all_settled, limit, readers, retry_after


async def test_each_session_counts_once_under_what_became_of_it_since(tree, repo):
    await work(tree, "before")
    await tree.clock.advance(120)
    since = time.time()
    await work(tree, "ready")
    lands, clashes = [await work(tree, name, {"same": name}) for name in ("lands", "clashes")]
    await merge_all(tree, lands, clashes)
    tree.pi.on("asks", "Which one should I use?")
    tree.pi.on("fails", Turn("400 No", status=400))
    for prompt in ("asks", "fails", "reads"):
        await tree.finish(prompt, read_only=True)
    recap = await tree.ask(Recap(since))
    assert set(recap["sessions"].values()) == {1} and recap["seconds_limited"] == 0
    assert recap["cost"] == pytest.approx(sum(row["usage"]["cost"] for row in tree.rows()[1:]))


async def test_the_time_lost_to_a_limit_counts_once_however_many_waited(tree):
    since = time.time()
    limit(tree, 2 * HOUR, error=retry_after(2 * HOUR))
    await readers(tree, 3)
    await tree.clock.advance(HOUR)
    assert (await tree.ask(Recap(since)))["seconds_limited"] == pytest.approx(HOUR, abs=5)
    await all_settled(tree, within=2 * HOUR)
    await tree.kill_and_restart()
    assert (await tree.ask(Recap(since)))["seconds_limited"] == pytest.approx(2 * HOUR, abs=5)
    assert (await tree.ask(Recap(since + HOUR)))["seconds_limited"] == pytest.approx(HOUR, abs=5)
