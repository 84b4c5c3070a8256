"""Rows stay true to their target while the user works on it, with real Pi and git."""

from support.confinement import needs_bubblewrap
from support.rig import bash
from support.work import isolated, isolated_job, snapshot


def test_a_session_conflicts_lands_by_hand_and_comes_back_after_a_reset(rig, repo):
    start = rig.git("rev-parse", "HEAD")
    session, tree = isolated(rig, bash("echo work > app.txt"))
    rig.cli("supervisor", "stop")
    rig.commit({"app.txt": "mine\n"})
    before = snapshot(rig)
    rig.until(session, conflicts=["app.txt"])
    assert "Conflicts app.txt\n" in rig.cli("show", session).stdout
    assert (snapshot(rig), rig.git("status", "--porcelain", cwd=tree)) == (before, "M app.txt")
    rig.git("reset", "--hard", start)
    branch = rig.until(session, conflicts=[])["worktree"]["branch"]

    # Somebody else takes the branch, squashes it, and changes its line again.
    rig.git("clone", repo, forge := rig.home / "forge")
    rig.git("remote", "add", "origin", forge)
    rig.cli("commit", session)
    rig.git("push", "origin", branch)
    rig.git("merge", "--squash", branch, cwd=forge)
    rig.git("commit", "-m", "Work (#1)", cwd=forge)
    rig.commit({"app.txt": "later\n"}, cwd=forge)
    rig.git("pull", "--ff-only", "origin", "main")
    row = rig.until(session, lambda row: row["landing"], conflicts=[])
    assert (row["landing"]["status"], row["landing"]["commit"]) == ("landed", rig.git("rev-parse", "HEAD~"))
    rig.cli("merge", session)
    assert not tree.exists()
    assert rig.git("rev-parse", "HEAD") == rig.git("rev-parse", "HEAD", cwd=forge)

    rig.git("reset", "--hard", start)
    assert "+work" in rig.cli("diff", session).stdout
    assert "main was reset" in rig.cli("show", session).stdout
    rig.cli("merge", session)
    assert (repo / "app.txt").read_text() == "work\n"


@needs_bubblewrap
def test_a_confined_session_is_compared_too(rig, repo):
    session, tree = isolated_job(
        rig, "echo one > one.txt; git add .; git commit -m One; echo work > app.txt", "--sandbox"
    )
    rig.commit({"app.txt": "mine\n"})
    rig.until(session, conflicts=["app.txt"])
    rig.commit({"app.txt": "work\n", "one.txt": "one\n"})
    rig.until(session, lambda row: row["landing"], conflicts=[])
    # Its stash is its own, and did not land with the rest.
    rig.git("stash", "store", "-m", "Idea", rig.git("stash", "create", "Idea", cwd=tree), cwd=tree)
    assert "Idea" in rig.refused("rm", "--purge", session)
    rig.git("stash", "drop", cwd=tree)
    rig.cli("rm", "--purge", session)
    assert not tree.exists()
