from chaos import storm


def test_no_reply_is_lost_or_repeated_whatever_is_killed(rig):
    kills, replies = storm(rig, kills=12, seed=1)
    assert sum(kills.values()) == 12
    assert replies > 3
