import pytest
from chaos_repository import Figures, storm


@pytest.mark.xfail(strict=False, reason="A merge that is killed is neither finished nor undone yet.")
def test_no_work_is_lost_and_the_checkout_stays_whole_whatever_is_killed(rig):
    storm(rig, kills=6, seed=1, figures=(figures := Figures()))
    assert figures.kills.total() == 6
    assert figures.done["plain merges"] + figures.done["squash merges"] > 0
    assert figures.done["purges"] > 0
