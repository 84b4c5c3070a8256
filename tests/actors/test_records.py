"""What the board records of files: that it is not in the user's repository, and when it goes."""

import os

from agent_board.domain.session import commands
from agent_board.protocol.frames import new_id
from agent_board.protocol.messages.changes import Diff
from agent_board.protocol.messages.sessions import ListRuns, Purge
from agent_board.protocol.messages.starting import Fork
from support.landing import work, worktree_of
from support.scripted_pi import Gate, writes

SIZE = 300_000


def bytes_in(folder):
    return sum(
        {file.stat().st_ino: file.stat().st_size for file in folder.rglob("*") if file.is_file()}.values()
    )


def noise():
    """Returns a text that git stores in a little over `SIZE` bytes."""
    return os.urandom(SIZE).hex()


async def go_on(tree, session, files):
    tree.pi.on(prompt := new_id(), writes(files))
    await tree.send(session, prompt)
    await tree.settled(session)


def forget_all_that_main_lacks(tree):
    for command in ("reflog expire --expire=now --all", "gc --prune=now"):
        tree.git(*command.split())


async def test_a_scratch_file_is_in_no_ref_or_object_of_the_users_and_goes_with_its_session(tree, repo):
    tree.git("config", "agent-board.check", "true")
    other, session = await work(tree, "other"), await work(tree, "scratch", {"scratch": noise()})
    for _ in range(2):
        await go_on(tree, session, {"scratch": noise()})
    (worktree_of(tree, session) / "scratch").unlink()
    await go_on(tree, session, {"kept": "kept\n"})
    await tree.act(session, commands.Merge())
    tree.git("init", "--bare", mirror := tree.home / "mirror.git")
    tree.git("push", "--mirror", mirror)
    assert max(bytes_in(repo / ".git"), bytes_in(mirror)) < SIZE
    assert 3 * SIZE < bytes_in(tree.root / "records") < 4.5 * SIZE
    await tree.ask(Purge(session))
    assert bytes_in(tree.root / "records") < SIZE
    assert "+work" in await tree.ask(Diff(other, 1))


async def test_a_file_that_several_sessions_record_is_kept_once_until_the_last_has_gone(tree, repo):
    (repo / "data").write_text(noise())
    first, second = [(await tree.finish("echo job >> log", shell="echo job >> log"))["id"] for _ in range(2)]
    await work(tree, "other")
    assert bytes_in(tree.root / "records") < 2 * SIZE
    await tree.ask(Purge(first))
    (run,) = await tree.ask(ListRuns(second))
    assert (
        tree.git("--git-dir", run["git_dir"], "show", f"{run['commit']}:data") == (repo / "data").read_text()
    )
    await tree.ask(Purge(second))
    assert bytes_in(tree.root / "records") < SIZE


async def test_a_run_can_be_read_and_forked_after_the_user_has_lost_every_commit_that_it_stood_on(tree, repo):
    tree.commit({"dropped": "dropped\n"})
    session = await work(tree, "first")
    await tree.act(session, commands.Merge(squash=True))
    tree.git("checkout", "--orphan", "rewritten")
    tree.git("rm", "-r", "--force", ".")
    tree.commit({"new": ""})
    tree.git("branch", "--move", "--force", "main")
    forget_all_that_main_lacks(tree)
    assert "+work" in await tree.ask(Diff(session, 1))
    fork = (await tree.ask(Fork(session, new_id(), at=1)))["id"]
    assert [(worktree_of(tree, fork) / name).read_text() for name in ("first", "dropped")] == [
        "work\n",
        "dropped\n",
    ]
    tree.git("fsck", "--strict")


async def test_a_queued_fork_starts_after_a_gc_and_the_purge_of_its_origin(tree, repo):
    session = await work(tree, "first")
    tree.configure("max_running = 1")
    tree.pi.on("busy", gate := Gate())
    await tree.run("busy", read_only=True)
    await tree.reached(gate)
    forks = [(await tree.ask(Fork(session, new_id(), prompt="go", at=at)))["id"] for at in (None, 1)]
    await tree.ask(Purge(session, force=True))
    forget_all_that_main_lacks(tree)
    gate.open()
    for fork in forks:
        assert (await tree.settled(fork))["state"] == "idle"
        assert (worktree_of(tree, fork) / "first").read_text() == "work\n"


async def test_a_run_in_place_before_the_first_commit_has_its_files(tree):
    tree.git("init", "-b", "main")
    (tree.project / "notes").write_text("mine\n")
    tree.pi.on("overwrite", writes({"notes": "its\n"}))
    session = (await tree.finish("overwrite"))["id"]
    assert (await tree.ask(Diff(session, 1))).endswith("-mine\n+its")
    assert "no commit" in str(await tree.refused(Fork(session, new_id(), at=0)))
