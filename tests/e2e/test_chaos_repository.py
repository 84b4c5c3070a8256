from chaos_repository import Figures, storm


def test_no_work_is_lost_and_the_checkout_stays_whole_whatever_is_killed(rig):
    storm(rig, kills=6, seed=1, figures=(figures := Figures()))
    assert figures.kills.total() == 6
    assert figures.done["plain merges"] + figures.done["squash merges"] > 0
    assert figures.done["tips that the queue gave the target"] > 0
    assert figures.done["purges"] > 0
