"""How often the board paints what no key asked for."""

import pytest
from agent_board.ui.kit.paced_loop import Pace


def test_a_few_paints_follow_each_other_at_once_and_a_steady_stream_is_slowed():
    pace = Pace()
    assert [pace.wait_at(100) for _ in range(5)] == [0, 0, 0, 0, pytest.approx(0.06)]
    assert sum(not pace.wait_at(100 + step / 1000) for step in range(1, 3030)) == 50
    assert [pace.wait_at(200) for _ in range(4)] == [0] * 4
