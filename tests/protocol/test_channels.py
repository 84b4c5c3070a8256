"""The channels of a link: each is whole and in order, none holds up another, and silence is noticed."""

import random

import pytest
import trio
from agent_board.protocol.transport.channels import Channels
from trio.testing import memory_stream_pair, wait_all_tasks_blocked


@pytest.fixture
async def link(nursery):
    """The hub's end, and the channels as the machine's end has been told of them."""
    near, far = memory_stream_pair()
    hub, opened = Channels(near), []
    nursery.start_soon(hub.run)
    nursery.start_soon(Channels(far, opened.append).run)
    return hub, opened


@pytest.mark.parametrize("seed", range(3))
async def test_bytes_arrive_whole_and_in_order_on_each_channel(link, seed):
    (hub, opened), chance = link, random.Random(seed)
    pieces = [[chance.randbytes(chance.choice([1, 9, 70_000, 600_000])) for _ in range(8)] for _ in range(3)]
    channels, received = [hub.open() for _ in pieces], [bytearray() for _ in pieces]
    await wait_all_tasks_blocked()

    async def send(number):
        async with channels[number]:
            for piece in pieces[number]:
                await channels[number].send_all(piece)

    async def receive(number):
        while data := await opened[number].receive_some(chance.choice([100, 1 << 20])):
            received[number] += data

    async with trio.open_nursery() as nursery:
        for number in range(len(pieces)):
            nursery.start_soon(send, number)
            nursery.start_soon(receive, number)
    assert received == [b"".join(each) for each in pieces]


async def test_a_channel_that_is_not_read_holds_up_only_its_own_sender(link, autojump_clock):
    hub, opened = link
    stuck, free = hub.open(), hub.open()
    with trio.move_on_after(100) as wait:
        await stuck.send_all(bytes(10_000_000))
    assert wait.cancelled_caught
    await free.send_all(b"a line\nand")
    assert await opened[1].receive_line() == b"a line\n"
    assert len(await opened[0].receive_some()) < 1_000_000


async def test_a_quiet_link_lasts_and_a_silent_one_ends_within_fifteen_seconds(link, autojump_clock):
    hub, opened = link
    await trio.sleep(3600)
    await hub.open().send_all(b"still here\n")
    await wait_all_tasks_blocked()
    assert await opened[0].receive_line() == b"still here\n"

    frozen, began = Channels(memory_stream_pair()[0]), trio.current_time()
    channel = frozen.open()
    assert await frozen.run() is True
    assert trio.current_time() - began < 15
    with pytest.raises(trio.BrokenResourceError):
        await channel.send_all(b"too late")


async def test_what_something_else_prints_into_the_pipe_ends_the_link(autojump_clock):
    assert await Channels(memory_stream_pair()[0]).run(b"You have new mail.\n") is False
