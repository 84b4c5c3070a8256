"""What `usage --since` takes."""

from datetime import datetime

import pytest
from agent_board.domain.errors import Refusal
from agent_board.domain.moments import moment_of

NOW = datetime(2030, 1, 31, 9, 30)


@pytest.mark.parametrize(
    ("when", "moment"),
    [
        ("today", datetime(2030, 1, 31)),
        (" Yesterday ", datetime(2030, 1, 30)),
        ("90m", datetime(2030, 1, 31, 8)),
        ("1.5h", datetime(2030, 1, 31, 8)),
        ("2w", datetime(2030, 1, 17, 9, 30)),
        ("2030-01-02", datetime(2030, 1, 2)),
        ("2030-01-02 22:00", datetime(2030, 1, 2, 22)),
    ],
)
def test_a_day_a_span_or_a_date(when, moment):
    assert moment_of(when, NOW, "--since") == moment.timestamp()


@pytest.mark.parametrize("when", ["", "soon", "-1d", "7", "2030-13-01", "9" * 400 + "w", "0001-01-01"])
def test_anything_else_is_refused(when):
    with pytest.raises(Refusal, match="--since can't be"):
        moment_of(when, NOW, "--since")
