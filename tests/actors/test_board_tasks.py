"""The options of a task that the Start dialog sets: a worktree by preference, and the user's changes in it."""

from pathlib import Path

from agent_board.domain.session import commands
from support.scripted_pi import writes


async def test_a_preferred_worktree_is_given_only_to_a_writer_in_a_repository_with_a_commit(tree):
    async def gets_one(**options):
        row = await tree.finish("task", prefer_worktree=True, **options)
        assert row["state"] == "idle"
        await tree.act(row["id"], commands.MarkDone())
        return row["worktree"] is not None

    assert not await gets_one()
    tree.git("init", "-b", "main")
    assert not await gets_one()
    tree.commit({"app.txt": "app\n"})
    assert await gets_one()
    assert not await gets_one(read_only=True)
    assert not await gets_one(worktree=False)


async def test_uncommitted_changes_come_along_as_they_were_at_the_start_and_land_with_the_work(tree, repo):
    (repo / "app.txt").write_text("mine\n")
    (repo / "new.txt").write_text("untracked\n")
    (repo / "src/lib.txt").unlink()
    status = tree.git("status", "--porcelain")
    tree.pi.on("task", writes({"work.txt": "work\n"}))
    session = await tree.run("task", prefer_worktree=True, bring_changes=True)
    (repo / "later.txt").write_text("later\n")
    folder = Path((await tree.settled(session))["worktree"]["path"])
    brought = {path.name: path.read_text() for path in folder.rglob("*.txt")}
    assert brought == {"app.txt": "mine\n", "new.txt": "untracked\n", "work.txt": "work\n"}
    assert set(tree.git("status", "--porcelain").splitlines()) == {*status.splitlines(), "?? later.txt"}
    await tree.act(session, commands.Merge())
    assert (tree.git("show", "HEAD:app.txt"), tree.git("status", "--porcelain")) == ("mine", "?? later.txt")
