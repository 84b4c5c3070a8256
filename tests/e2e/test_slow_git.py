"""A slow hook or repository delays only the work that needs it."""

from support.rig import alive, eventually
from support.work import hook, isolated_job


def test_a_slow_post_merge_hook_holds_up_nothing_and_stop_ends_it(rig, repo):
    session, _ = isolated_job(rig, "touch one")
    hook(rig, "post-merge", (gate := rig.gate()).command)
    with rig.start("merge", session) as merge:
        sleeper = gate.reached()
        rig.cli("pin", session)
        rig.cli("card", "add", "A card")
        isolated_job(rig, "touch two")
        rig.cli("stop", session)
        assert not alive(sleeper)
        assert "Merged into main" in merge.communicate()[0]
    assert (repo / "one").exists()


def test_a_merge_does_not_wait_for_what_a_hook_leaves_in_the_background(rig, repo):
    session, _ = isolated_job(rig, "touch one")
    hook(rig, "post-merge", f"sh -c '{(gate := rig.gate()).command}' &")
    assert "Merged into main" in rig.cli("merge", session).stdout
    assert alive(gate.reached())


def test_a_slow_repository_holds_up_only_itself_and_its_row_says_for_what(rig, repo):
    (other := rig.home / "other").mkdir()
    rig.git("init", cwd=other)
    rig.commit({"file": "text"}, other)
    rig.configure("max_running = 2")
    rig.git(
        "config", "core.fsmonitor", rig.script("monitor", f"({(gate := rig.gate()).command}) >&2; exit 1")
    )
    slow = [rig.run("true", "--shell", "--worktree") for _ in range(3)]
    assert rig.finish("true", "--shell", "--worktree", cwd=other)["state"] == "completed"
    rig.until(slow[0], lambda row: "Waiting for git" in row["summary"])
    gate.open()
    eventually(lambda: all(rig.show(each)["state"] == "completed" for each in slow))
