"""Rows stay true to their target branch, whoever moves it, and that costs little."""

import math
from pathlib import Path

import pytest
import trio
from agent_board.domain.session import commands
from agent_board.protocol.landing import Push
from agent_board.protocol.sessions import Act, Purge
from agent_board.protocol.watching import Show, Watch
from agent_board.workspace.comparison import comparing
from agent_board.workspace.runner import Git
from support.landing import a_round_later
from support.scripted_pi import Gate, writes


async def worked(tree, files, **options):
    tree.pi.on(prompt := f"write {files}", writes(files))
    return (await tree.finish(prompt, worktree=True, **options))["id"]


def folder_of(tree, session):
    return Path(tree.row(session)["worktree"]["path"])


async def shown(tree, session):
    return await tree.ask(Show(session))


async def open_board(tree):
    await tree.ask(Watch(cards=True))


def squash_by_hand(tree, session):
    tree.commit({}, cwd=folder_of(tree, session), message="Work")
    tree.git("merge", "--squash", tree.row(session)["worktree"]["branch"])
    tree.commit({}, message="By hand")
    return tree.git("rev-parse", "HEAD")


def calls_of(monkeypatch, owner, name):
    calls, real = [], getattr(owner, name)

    def counted(*arguments, **options):
        calls.append(arguments)
        return real(*arguments, **options)

    monkeypatch.setattr(owner, name, counted)
    return calls


async def test_conflicts_follow_the_target_and_the_work(tree, repo):
    session = await worked(tree, {"app.txt": "work\n"})
    tree.commit({"app.txt": "main\n"})
    assert (await shown(tree, session))["conflicts"] == ["app.txt"]

    await tree.leave()
    tree.git("reset", "--hard", "HEAD~")
    tree.git("pack-refs", "--all")
    await tree.start()
    await tree.ask(Watch())
    assert tree.row(session)["conflicts"] == []

    tree.commit({"src/lib.txt": "main\n"})
    tree.pi.on("more", writes({"src/lib.txt": "work\n"}), gate := Gate())
    await tree.send(session, "more")
    await tree.until(session, conflicts=["src/lib.txt"], state="working")
    gate.open()
    await tree.settled(session)
    tree.commit({"app.txt": "main\n"})
    await tree.until(session, conflicts=["app.txt", "src/lib.txt"], within=3)


async def test_an_idle_supervisor_runs_no_git_and_leaves(tree, repo, monkeypatch):
    session = await worked(tree, {"app.txt": "work\n"})
    tree.commit({"app.txt": "main\n"})
    await shown(tree, session)
    await tree.leave()
    await tree.start()
    compared = calls_of(monkeypatch, comparing, "compare")
    assert (await shown(tree, session))["conflicts"] == ["app.txt"]
    await tree.clock.advance(5)
    assert trio.lowlevel.current_statistics().seconds_to_next_deadline == math.inf

    ran = calls_of(monkeypatch, Git, "attempt")
    await open_board(tree)
    await tree.clock.advance(30)
    assert (ran, compared) == ([], [])
    tree.client.close()
    tree.supervisor.leave_when_idle()
    await tree.clock.advance(601)
    assert tree.farewell == "stop"


async def test_a_run_of_landings_costs_each_other_row_one_comparison(tree, repo, monkeypatch):
    rivals = [await worked(tree, {"0.txt": f"rival {n}\n"}) for n in range(2)]
    sessions = [await worked(tree, {f"{n}.txt": "work\n"}) for n in range(5)]
    await open_board(tree)
    compared = calls_of(monkeypatch, comparing, "compare")
    for session in sessions:
        await tree.act(session, commands.Merge())
        await tree.clock.advance(0.6)
    for rival in rivals:
        await tree.until(rival, conflicts=["0.txt"])
    await tree.clock.advance(5)
    assert len(compared) == len(rivals)


async def test_a_slow_repository_holds_up_no_other_and_no_listing_for_long(tree, repo):
    tree.git("clone", repo, other := tree.home / "other")
    slow = await worked(tree, {"app.txt": "slow\n"})
    quick = await worked(tree, {"app.txt": "quick\n"}, cwd=str(other))
    for folder in (repo, other):
        tree.commit({"app.txt": "main\n"}, cwd=folder)
    gate = tree.shell_gate()
    tree.git("config", "core.fsmonitor", f"{gate.command}; false")
    await tree.begin(Watch()).result(within=2.1)
    assert (tree.row(slow)["conflicts"], tree.row(quick)["conflicts"]) == ([], ["app.txt"])
    await tree.begin(Watch()).result(within=0)
    await tree.leave()
    assert gate.reached and not gate.holding()


@pytest.mark.parametrize("tidy_up", ["merge", "purge"])
async def test_work_that_was_landed_by_hand_is_landed_and_can_be_tidied_up(tree, repo, tidy_up):
    session, rival = [await worked(tree, {"app.txt": f"{name}\n"}) for name in ("work", "rival")]
    assert tree.row(rival)["overlaps"] == [session]
    commit = squash_by_hand(tree, session)
    tree.commit({"app.txt": "later\n"})
    tip, folder = tree.git("rev-parse", "HEAD"), folder_of(tree, session)

    row = await shown(tree, session)
    assert (row["landing"]["status"], row["landing"]["commit"], row["conflicts"]) == ("landed", commit, [])
    assert "Its work is in main already" in row["notes"][0]
    assert (row["overlaps"], tree.row(rival)["overlaps"]) == ([], [])
    assert folder.exists()

    if tidy_up == "purge":
        await tree.ask(Purge(session))
    else:
        assert (await tree.act(session, commands.Merge()))["landing"]["status"] == "landed"
    assert not folder.exists()
    assert tree.git("rev-parse", "HEAD") == tip
    if tidy_up == "merge":
        tree.git("reset", "--hard", "HEAD~2")
        await tree.act(session, commands.Merge())
        assert (repo / "app.txt").read_text() == "work\n"


async def test_a_session_is_not_landed_while_it_runs_nor_with_more_work_or_none(tree, repo):
    idle, session = await worked(tree, {}), await worked(tree, {"a.txt": "work\n"})
    squash_by_hand(tree, session)
    tree.git("merge", "main", cwd=folder_of(tree, idle))
    assert (await shown(tree, idle))["landing"] is None

    for files, status in (({}, "landed"), ({"b.txt": "more\n"}, None)):
        assert (await shown(tree, session))["landing"]["status"] == "landed"
        tree.pi.on(prompt := f"go on with {files}", gate := Gate(), writes(files))
        await tree.send(session, prompt)
        await tree.reached(gate)
        assert (await shown(tree, session))["landing"] is None
        gate.open()
        await tree.settled(session)
        assert ((await shown(tree, session))["landing"] or {}).get("status") == status


async def merged(tree, files, **options):
    session = await worked(tree, files)
    await tree.act(session, commands.Merge(**options))
    return session


async def test_a_merge_that_the_user_resets_goes_back_to_its_row_and_can_be_merged_again(tree, repo):
    kept = await merged(tree, {"kept.txt": "work\n"})
    before = tree.git("rev-parse", "HEAD")
    first, second = [await worked(tree, {name: "work\n"}) for name in ("first.txt", "second.txt")]
    for session in (first, second):
        await tree.act(session, commands.Merge())
    await tree.leave()
    tree.git("reset", "--hard", before)
    tree.git("reflog", "expire", "--expire=now", "--all")
    tree.git("gc", "--prune=now")
    await tree.start()

    assert "1 unmerged commit" in str(await tree.refused(Purge(first)))
    await tree.act(second, commands.Merge())
    assert sorted(file.name for file in repo.glob("*.txt")) == ["app.txt", "kept.txt", "second.txt"]
    row = await shown(tree, first)
    assert (row["state"], row["landing"]["status"], row["worktree"]["status"]) == (
        "idle",
        "reverted",
        "ready",
    )
    assert "main was reset" in row["notes"][0]
    assert (await shown(tree, kept))["landing"]["status"] == "landed"

    await tree.send(first, "Look at it again")
    row = await tree.settled(first)
    assert ([file["path"] for file in row["changes"]["paths"]], row["notes"]) == (["first.txt"], [])
    await tree.act(first, commands.Merge())
    assert (repo / "first.txt").exists()


async def test_a_rewrite_that_keeps_the_work_is_no_loss_nor_is_a_reset_that_is_undone(tree, repo):
    session = await merged(tree, {"a.txt": "work\n"})
    await open_board(tree)
    (repo / "mine.txt").write_text("mine\n")
    tree.git("add", "-A")
    tree.git("commit", "--amend", "-m", "Amended")
    amended = tree.git("rev-parse", "HEAD")
    tree.commit({"a.txt": "later\n"})
    await tree.until(session, lambda row: row["landing"]["commit"] == amended, state="completed")

    tree.git("reset", "--hard", "HEAD~2")
    await tree.until(session, lambda row: row["landing"]["status"] == "reverted")
    tree.git("reset", "--hard", "ORIG_HEAD")
    row = await tree.until(session, lambda row: row["landing"]["status"] == "landed")
    assert row["notes"] == ["Its work is in main already. Merging it only removes its worktree."]


async def test_work_is_landed_again_when_the_user_resets_its_revert(tree, repo):
    session = await merged(tree, {"a.txt": "work\n"})
    await tree.act(session, commands.Unmerge())
    await tree.clock.advance(5)
    assert (await shown(tree, session))["landing"]["status"] == "reverted"
    tree.git("reset", "--hard", "HEAD~")
    assert (await shown(tree, session))["landing"]["status"] == "landed"


async def test_a_session_that_went_on_after_its_merge_has_the_reset_work_as_its_own_again(tree, repo):
    session = await merged(tree, {"a.txt": "work\n"})
    tree.pi.on("more", writes({"b.txt": "more\n"}))
    await tree.send(session, "more")
    await tree.settled(session)
    tree.git("reset", "--hard", "HEAD~")
    assert (await shown(tree, session))["landing"]["status"] == "reverted"
    await tree.act(session, commands.Merge())
    assert (repo / "a.txt").exists() and (repo / "b.txt").exists()


async def test_conflicts_agree_with_a_merge_after_the_user_dropped_the_sessions_base(tree, repo):
    tree.commit({"dropped.txt": "dropped\n"})
    session = await worked(tree, {"dropped.txt": "work\n"})
    tree.git("reset", "--hard", "HEAD~")
    assert (await shown(tree, session))["conflicts"] == ["dropped.txt"]
    assert (await tree.refused(Act(session, commands.Merge()))).details["files"] == ["dropped.txt"]


async def test_a_reply_straight_after_a_reset_goes_on_with_the_work(tree, repo):
    session = await merged(tree, {"a.txt": "work\n"})
    await tree.clock.advance(5)
    tree.git("reset", "--hard", "HEAD~")
    await tree.send(session, "Look at it again")
    row = await tree.settled(session)
    assert ([file["path"] for file in row["changes"]["paths"]], row["notes"]) == (["a.txt"], [])
    assert (folder_of(tree, session) / "a.txt").read_text() == "work\n"


async def test_work_is_pushed_straight_after_a_reset_and_lands_when_it_is_upstream(tree, repo):
    tree.git("clone", repo, forge := tree.home / "forge")
    tree.git("remote", "add", "origin", forge)
    session = await merged(tree, {"a.txt": "work\n"})
    await tree.clock.advance(5)
    tree.git("reset", "--hard", "HEAD~")
    branch = (await tree.ask(Push(session)))["branch"]
    tree.git("merge", "--squash", branch, cwd=forge)
    tree.commit({}, cwd=forge, message="Work (#1)")
    await a_round_later(tree)
    landing = tree.row(session)["landing"]
    assert (landing["status"], landing["commit"]) == ("landed", tree.git("rev-parse", "HEAD", cwd=forge))


async def test_a_reset_during_one_rows_set_up_holds_up_no_other_row(tree, repo):
    session = await merged(tree, {"a.txt": "work\n"})
    other = await worked(tree, {"app.txt": "work\n"})
    gate = tree.shell_gate()
    tree.git("config", "agent-board.setup", gate.command)
    await tree.send(session, "Look at it again")
    await tree.reached(gate)
    tree.git("reset", "--hard", "HEAD~")
    await shown(tree, session)
    tree.commit({"app.txt": "main\n"})
    assert (await shown(tree, other))["conflicts"] == ["app.txt"]
    gate.open()
    await tree.until(session, lambda row: row["landing"]["status"] == "reverted", state="idle")
    await tree.act(session, commands.Merge())
    assert (repo / "a.txt").exists()
