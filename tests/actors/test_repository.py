"""Merges and purges take effect exactly once, whatever interrupts them or arrives meanwhile."""

import itertools
from contextlib import suppress
from pathlib import Path

import pytest
from agent_board.actors.repository.actor import RepositoryActor
from agent_board.domain.errors import Refusal
from agent_board.domain.session import commands
from agent_board.protocol.sessions import Act, Purge
from support.landing import at_rest, work, worktree_of
from support.scripted_pi import writes
from support.thorough import STRIDE


async def held_at_write(tree, request, number):
    """Sends a request and holds up one of its writes once stored. False if it makes fewer than that."""
    tree.store.block(skip=number, written=True)
    pending = tree.begin(request)
    await tree.clock.until(lambda: tree.store.blocked or pending.done, "a write or an answer")
    if not tree.store.blocked:
        tree.store.release()
    return tree.store.blocked


async def kill(tree):
    await tree.kill_and_restart()


async def fill_the_disk_for_a_while(tree):
    tree.store.full = True
    tree.store.release()
    await tree.clock.advance(1)
    tree.store.full = False


def assert_no_worktree_is_left(tree, folder):
    assert tree.git("branch", "--format=%(refname:short)") == "main"
    assert tree.git("status", "--porcelain") == ""
    assert not list(folder.parent.glob(f"{folder.name}*"))


def slow_hook(tree, name, only_if="true"):
    gate, hook = tree.shell_gate(), tree.project / ".git/hooks" / name
    hook.write_text(f"#!/bin/sh\n{only_if} || exit 0\n{gate.command}\n")
    hook.chmod(0o755)
    return gate


@pytest.mark.parametrize("mishap", [kill, fill_the_disk_for_a_while])
async def test_a_merge_lands_once_whichever_write_a_mishap_follows(tree, repo, mishap):
    for earlier, number in enumerate(itertools.count(0, STRIDE)):
        session = await work(tree, name := f"file-{number}.txt")
        folder, merge = worktree_of(tree, session), commands.Merge(squash=number % 2 == 1, key=name)
        if not await held_at_write(tree, Act(session, merge), number):
            break
        await mishap(tree)
        await at_rest(tree)
        if mishap is kill:
            assert (repo / name).exists(), number
        await tree.act(session, merge)
        assert tree.row(session)["landing"]["status"] == "landed", number
        assert len(tree.git("log", "--oneline").splitlines()) == earlier + 2
        assert_no_worktree_is_left(tree, folder)
    assert number > 8


async def test_a_purge_is_finished_whichever_write_a_kill_follows(tree, repo):
    for number in itertools.count():
        session = await work(tree, f"file-{number}.txt")
        folder, file = worktree_of(tree, session), Path(tree.row(session)["session_file"])
        if not await held_at_write(tree, Purge(session, force=True), number):
            break
        await kill(tree)
        await at_rest(tree)
        assert session not in tree.parts.directory.sessions and not file.exists(), number
        assert_no_worktree_is_left(tree, folder)
    assert number > 5


async def test_two_merges_and_a_commit_of_the_users_all_reach_the_target(tree, repo):
    sessions = [await work(tree, name) for name in ("first.txt", "second.txt")]
    gate = slow_hook(tree, "pre-commit")
    merges = [tree.begin(Act(session, commands.Merge())) for session in sessions]
    await tree.reached(gate, 2)
    (repo / "mine.txt").write_text("mine\n")
    tree.git("add", "mine.txt")
    tree.git("commit", "--no-verify", "-m", "Mine")
    gate.open()
    for merge in merges:
        await merge.result()
    assert {"first.txt", "second.txt", "mine.txt"} <= set(tree.git("ls-files").split())
    assert tree.git("status", "--porcelain") == ""


async def test_a_slow_hook_holds_up_nobody_else_and_a_stop_ends_it(tree, repo):
    session, gate = await work(tree, "slow.txt"), slow_hook(tree, "pre-commit")
    merge = tree.begin(Act(session, commands.Merge()))
    await tree.reached(gate)
    await tree.ask(Purge(await work(tree, "other.txt"), force=True))
    await tree.act(session, commands.Stop())
    with pytest.raises(Refusal, match="Nothing was merged"):
        await merge.result()
    assert (worktree_of(tree, session) / "slow.txt").exists() and not (repo / "slow.txt").exists()


async def test_a_stop_during_a_merge_leaves_the_work_merged_or_in_its_worktree(tree, repo):
    for number in itertools.count(0, STRIDE):
        session = await work(tree, name := f"file-{number}.txt")
        folder = worktree_of(tree, session)
        if not await held_at_write(tree, Act(session, commands.Merge()), number):
            break
        stop = tree.begin(Act(session, commands.Stop()))
        tree.store.release()
        with suppress(Refusal):
            await stop.result()
        await at_rest(tree)
        has_landed = tree.row(session)["landing"]["status"] == "landed"
        assert ((repo / name).exists(), (folder / name).exists()) == (has_landed, not has_landed), number
        assert tree.git("status", "--porcelain") == ""
    assert number > 8


async def test_a_reply_during_a_merge_is_heard_once_and_its_work_is_kept(tree, repo):
    for number in itertools.count(0, STRIDE):
        session = await work(tree, name := f"file-{number}.txt")
        tree.pi.on(reply := f"reply-{number}.txt", writes({reply: "more\n"}))
        if not await held_at_write(tree, Act(session, commands.Merge()), number):
            break
        sent = tree.begin(Act(session, commands.Send(reply, reply, False)))
        tree.store.release()
        await sent.result()
        await tree.clock.until(lambda session=session: len(tree.said(session)) == 2, "the reply", within=60)
        await tree.settled(session)
        await at_rest(tree)
        assert len(tree.said(session)) == 2
        assert all((worktree_of(tree, session) / each).exists() for each in (name, reply)), number
    assert number > 8


async def test_a_conflict_is_sent_back_once_whichever_write_a_kill_follows(tree, repo):
    for number in itertools.count(0, STRIDE):
        session = await work(tree, name := f"file-{number}.txt")
        tree.commit({name: "mine\n"})
        merge = commands.Merge(resolve=True, key=name)
        if not await held_at_write(tree, Act(session, merge), number):
            break
        await kill(tree)
        await at_rest(tree)
        await tree.act(session, merge)
        row = await tree.settled(session, within=60)
        assert row["landing"]["status"] == "conflict", number
        assert sum(name in text for text in tree.said(session)[1:]) == 1, number
        assert (worktree_of(tree, session) / name).read_text().count("<<<<<<<") == 1
        assert (repo / name).read_text() == "mine\n"
    assert number > 3


async def test_a_restore_at_any_write_of_a_purge_leaves_nothing_half_removed(tree, repo):
    for number in itertools.count():
        session = await work(tree, name := f"file-{number}.txt")
        folder, file = worktree_of(tree, session), Path(tree.row(session)["session_file"])
        if not await held_at_write(tree, Purge(session, force=True), number):
            break
        restore = tree.begin(Act(session, commands.Restore()))
        tree.store.release()
        with suppress(Refusal):
            await restore.result()
        await at_rest(tree)
        has_row = session in tree.parts.directory.sessions
        assert (file.exists(), (folder / name).exists(), session in tree.git("branch")) == (has_row,) * 3, (
            number
        )
        assert not list(folder.parent.glob("*.removing"))
    assert number > 5


async def test_a_worktree_is_made_once_whichever_write_a_kill_follows(tree, repo):
    for number in range(8):
        name = f"file-{number}.txt"
        tree.store.block(skip=number, written=True)
        tree.begin(request := tree.dispatch(name, worktree=True))
        await tree.clock.until(lambda: tree.store.blocked, "a write")
        await kill(tree)
        await at_rest(tree)
        session = request.task.id
        if (await tree.settled(session, within=60))["state"] != "idle":
            await tree.act(session, commands.Resume())
        await tree.until(session, state="idle")
        assert tree.said(session).count(name) == 1, number
        assert tree.git("status", "--porcelain", cwd=worktree_of(tree, session)) == ""
        assert len(tree.git("worktree", "list").splitlines()) == number + 2


async def test_a_merge_can_land_in_another_sessions_worktree(tree, repo):
    first = await work(tree, "first.txt")
    tree.pi.on("second", writes({"second.txt": "work\n"}))
    second = await tree.finish("second", worktree=True, cwd=str(worktree_of(tree, first)))
    await tree.act(second["id"], commands.Merge())
    assert (worktree_of(tree, first) / "second.txt").exists() and not (repo / "second.txt").exists()
    await tree.act(first, commands.Merge())
    assert {"first.txt", "second.txt"} <= set(tree.git("ls-files").split())


async def test_a_shutdown_during_a_swap_leaves_the_checkout_whole(tree, repo):
    session = await work(tree, "work.txt")
    gate = slow_hook(tree, "reference-transaction", only_if="grep -q refs/heads/main")
    tree.begin(Act(session, commands.Merge()))
    await tree.reached(gate)
    tree.supervisor.leave("stop")
    await tree.clock.advance(0.5)
    gate.open()
    await tree.gone()
    assert tree.git("status", "--porcelain") == "" and not (repo / ".git/index.lock").exists()
    await tree.start()
    await at_rest(tree)
    assert tree.row(session)["landing"]["status"] == "landed"


@pytest.mark.crashes
async def test_a_merge_goes_on_after_its_actor_has_crashed(tree, repo, monkeypatch):
    session, proceed, calls = await work(tree, "work.txt"), RepositoryActor.catch_up, itertools.count()

    async def crash_once(actor):
        if next(calls) == 5:
            raise RuntimeError("A bug")
        await proceed(actor)

    monkeypatch.setattr(RepositoryActor, "catch_up", crash_once)
    await tree.refused(Act(session, commands.Merge()))
    await at_rest(tree)
    assert tree.row(session)["landing"]["status"] == "landed"
    assert tree.git("status", "--porcelain") == "" and (repo / "work.txt").exists()
