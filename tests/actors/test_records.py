"""What the board records of files: that it is not in the user's repository, and when it goes."""

import os
import shutil

import pytest
from agent_board.domain.session import commands
from agent_board.protocol.changes import Diff
from agent_board.protocol.request import new_id
from agent_board.protocol.sessions import ListRuns, Purge
from agent_board.protocol.starting import Fork
from support.landing import at_rest, go_on, work, worktree_of
from support.scripted_pi import Gate, writes

SIZE = 300_000


def bytes_in(folder):
    return sum(
        {file.stat().st_ino: file.stat().st_size for file in folder.rglob("*") if file.is_file()}.values()
    )


def noise():
    """Returns a text that git stores in a little over `SIZE` bytes."""
    return os.urandom(SIZE).hex()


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


@pytest.mark.fenced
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


async def test_what_a_job_discards_in_place_is_named_and_kept_though_git_does_not_show_it(tree, repo):
    tree.commit({".gitignore": ".env\ndata/\n*.log\n", "local.cfg": "default\n"})
    tree.git("init", library := tree.home / "library")
    (library / "lib").write_text("lib\n")
    for command in ("add .", "-c user.name=A -c user.email=a@example.invalid commit -m Lib"):
        tree.git("-C", library, *command.split())
    tree.git("-c", "protocol.file.allow=always", "submodule", "add", library)
    tree.git("commit", "-m", "Add the library")
    tree.git("update-index", "--skip-worktree", "local.cfg")
    (repo / "data").mkdir()
    for name in (".env", "local.cfg", "library/lib", "notes", "data/rows", "server.log"):
        (repo / name).write_text(f"my {name}")
    job = (
        "git clean -fdx -e '*.log'; git -C library checkout .; echo new > local.cfg; echo more >> server.log"
    )
    row = await tree.finish(job, shell=job)
    note, other = (await tree.until(row["id"], flags=["edits discarded"]))["notes"]
    copies = tree.root / "copies" / row["id"] / "before-run-1"
    assert "checkout: notes. `git" in note
    assert f".env, library/lib, local.cfg, of which {copies} has copies." in note
    assert other.endswith("not recorded: data.")
    assert [(copies / name).read_text() for name in (".env", "library/lib")] == ["my .env", "my library/lib"]
    assert "only copy" in str(await tree.refused(Purge(row["id"])))
    await tree.ask(Purge(row["id"], force=True))
    assert not copies.exists()


async def test_a_session_in_place_that_undoes_its_own_work_leaves_no_note_and_no_copy(tree, repo):
    tree.commit({".gitignore": ".env\n", "app": "app\n"})
    (repo / ".env").write_text("SECRET=1\n")
    tree.pi.on("edit", writes({"app": "edited\n"}))
    session = (await tree.finish("edit"))["id"]
    await go_on(tree, session, {"app": "app\n"})
    assert not tree.row(session)["notes"]
    assert bytes_in(tree.root / "copies") == 0


@pytest.mark.skipif(not shutil.which("git-lfs"), reason="Git LFS is not installed")
async def test_an_edit_to_a_large_file_outlasts_the_users_prune(tree, repo):
    tree.git("lfs", "install", "--local")
    tree.commit({".gitattributes": "*.bin filter=lfs -text\n", "art.bin": "old\n"})
    (repo / "art.bin").write_text("mine\n")
    tree.pi.on("overwrite", writes({"art.bin": "old\n"}))
    session = (await tree.finish("overwrite"))["id"]
    shutil.rmtree(repo / ".git/lfs/objects")
    fork = (await tree.ask(Fork(session, new_id(), at=0)))["id"]
    assert (worktree_of(tree, fork) / "art.bin").read_text() == "mine\n"


async def test_no_file_of_the_store_has_the_text_of_a_purged_session(tree, repo):
    await work(tree, "other")
    session = await work(tree, "a-private-thought")
    await tree.ask(Purge(session, force=True))
    await at_rest(tree)
    assert not [
        file.name for file in tree.root.glob("board.db*") if b"a-private-thought" in file.read_bytes()
    ]


async def test_a_fork_of_a_past_run_works_after_the_repository_was_cloned_afresh(tree, repo):
    tree.git("clone", ".", fresh := tree.home / "fresh")
    tree.commit({"unpushed": "unpushed\n"})
    session = await work(tree, "first")
    shutil.rmtree(repo)
    fresh.rename(repo)
    fork = (await tree.ask(Fork(session, new_id(), at=1)))["id"]
    assert (worktree_of(tree, fork) / "first").exists()
