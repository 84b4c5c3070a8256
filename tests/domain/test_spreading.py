"""The choice of a machine for a task that may run on any."""

from agent_board.domain.scheduling.spreading import Room, slots_for, take_room

GIB = 1024**3


def room(name, slots, busy=0, memory=GIB, is_ready=True, can_confine=True):
    return Room(name, slots, busy, memory, is_ready, can_confine)


def places(rooms, count, must_confine=False):
    return "".join(take_room(rooms, must_confine=must_confine)[0] for _ in range(count))


def test_queues_grow_in_proportion_to_the_slots():
    assert sorted(places([room("here", 2), room("big", 6)], 16)) == [*"b" * 12, *"h" * 4]


def test_among_equals_most_memory_wins_and_the_users_own_computer_is_last():
    assert places([room("here", 1, memory=9 * GIB), room("a", 1), room("b", 1, memory=2 * GIB)], 3) == "bah"


def test_memory_bounds_the_slots():
    assert [slots_for(8, 2, spare) for spare in (-GIB, 0, GIB, 64 * GIB)] == [2, 2, 4, 8]
    assert places([room("short", 0), room("ample", 2)], 3) == "aaa"


def test_a_cluster_that_has_given_nothing_yet_gets_one_wave_after_the_free_slots():
    assert places([room("cluster", 2, is_ready=False), room("here", 1)], 6) == "hcchhh"


def test_a_task_that_must_be_confined_waits_for_a_machine_that_can():
    assert places([room("pod", 8, can_confine=False), room("here", 1, busy=5)], 2, must_confine=True) == "hh"
