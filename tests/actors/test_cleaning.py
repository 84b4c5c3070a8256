"""`clean` frees what can be made again, and the next use of a worktree does not notice."""

import os
import shutil
import subprocess
import time

import pytest
from agent_board.domain.session import commands
from agent_board.protocol.disk import Clean
from agent_board.protocol.landing import Check
from agent_board.protocol.pull_requests import Sync
from agent_board.protocol.sessions import Act, Enter, Purge
from support.landing import at_rest, go_on, in_diff, merge_all, work, worktree_of
from support.scripted_pi import Gate

INSTALL = (
    "mkdir -p node_modules/pad; head -c 300000 /dev/zero > node_modules/pad/index.js; echo >> ~/installs"
)


@pytest.fixture
async def javascript(tree, repo):
    tree.commit({".gitignore": "node_modules/\nbuild/\n*.db\n"})
    tree.git("config", "agent-board.setup", INSTALL)


def installs(tree):
    return len((tree.home / "installs").read_text())


async def clean(tree, **options):
    disk = await tree.begin(Clean(**options)).result(within=60)
    return {each["session"] or each["kind"]: each for each in disk["places"]}


async def test_only_dependencies_and_caches_go_and_a_dry_run_says_how_much(tree, javascript):
    made = {"a": "work\n", "notes.db": "x", "build/report": "x", "build/cache/CACHEDIR.TAG": "x"}
    made |= {"env/.gitignore": "*", "env/pyvenv.cfg": "x", "env/lib/a": "x"}
    folder = worktree_of(tree, session := await work(tree, "task", made))
    foreseen = (await clean(tree, dry_run=True))[session]
    assert (folder / "node_modules").exists()
    assert (await clean(tree))[session] == foreseen
    assert 300_000 < foreseen["freed"] < foreseen["bytes"]
    left = {str(each.relative_to(folder)) for each in folder.rglob("*") if each.is_file()}
    assert left == {".git", ".gitignore", "app.txt", "src/lib.txt", "a", "notes.db", "build/report"}
    assert not list(folder.parent.glob("*.removing"))
    assert (await in_diff(tree, session), installs(tree)) == (["a"], 1)
    assert tree.has(session, state="idle", process="exited", notes=[])


@pytest.mark.parametrize("use", ["reply", "check", "exec"])
async def test_it_is_set_up_again_once_before_its_next_use(tree, javascript, use):
    folder = worktree_of(tree, session := await work(tree, "task", check="test -e node_modules/pad/index.js"))
    await clean(tree)
    await tree.kill_and_restart()
    for _ in range(2):
        if use == "reply":
            await go_on(tree, session, {"more": "x"})
        else:
            await tree.ask(Check(session) if use == "check" else Enter(session))
    assert (folder / "node_modules/pad/index.js").exists()
    assert (installs(tree), tree.row(session)["check"]["status"]) == (2, "passed")
    assert (await clean(tree))[session]["freed"] > 300_000


async def test_a_set_up_that_now_fails_does_not_keep_the_session_from_its_reply(tree, javascript):
    session = await work(tree, "task")
    await clean(tree)
    tree.git("config", "agent-board.setup", "echo No network; false")
    await go_on(tree, session, {"more": "x"})
    assert "No network" in tree.row(session)["notes"][0]
    assert await in_diff(tree, session) == ["more", "task"]


async def test_a_package_that_was_edited_or_is_tracked_stays(tree, javascript):
    edited = worktree_of(tree, first := await work(tree, "edited")) / "node_modules/pad/index.js"
    edited.write_text("patched")
    os.utime(edited, ns=(time.time_ns() + 10**9,) * 2)
    tracked = worktree_of(tree, second := await work(tree, "tracked")) / "node_modules/pad/index.js"
    tree.git("add", "--force", tracked, cwd=tracked.parents[2])
    places = await clean(tree)
    assert places[first]["reason"] == "node_modules/pad/index.js is not as it was installed."
    assert (places[first]["freed"], places[second]["freed"]) == (0, 0)
    assert edited.read_text() == "patched" and tracked.exists()


@pytest.mark.parametrize(
    ("command", "is_kept"),
    [
        (
            "echo x >> node_modules/pad/index.js; mkdir node_modules/new; touch node_modules/.package-lock.json",
            True,
        ),
        ("git init -q node_modules/mine", True),
        (
            "mkdir node_modules/new node_modules/.vite; echo x | tee node_modules/{new/a,.vite/a,.package-lock.json}",
            False,
        ),
    ],
)
async def test_even_a_row_that_is_done_with_keeps_work_among_its_packages(tree, javascript, command, is_kept):
    row = await tree.finish(command, shell=f"sleep 0.02; bash -c '{command}'", worktree=True)
    await clean(tree)
    assert worktree_of(tree, row["id"]).exists() == is_kept


async def test_the_repeated_set_up_overwrites_no_work(tree, javascript):
    tree.git("config", "agent-board.setup", f"{INSTALL}; echo made | tee app.txt src/lib.txt local.db")
    folder = worktree_of(tree, session := await work(tree, "task", {"app.txt": "mine", "local.db": "mine"}))
    (folder / "src/lib.txt").unlink()
    await clean(tree)
    await tree.ask(Enter(session))
    assert (installs(tree), (folder / "src/lib.txt").exists()) == (2, False)
    assert [(folder / name).read_text() for name in ("app.txt", "local.db")] == ["mine"] * 2
    shutil.rmtree(tree.root / "kept")
    assert "local.db" in str(await tree.refused(Purge(session)))


@pytest.mark.parametrize("is_killed", [False, True])
async def test_an_edit_that_is_saved_during_the_repeated_set_up_is_kept(tree, javascript, is_killed):
    folder = worktree_of(tree, session := await work(tree, "task", {"app.txt": "the session's"}))
    await clean(tree)
    tree.git("config", "agent-board.setup", (gate := tree.shell_gate()).command)
    await tree.send(session, "Go on")
    await tree.reached(gate)
    (folder / "app.txt").write_text("by hand")
    if is_killed:
        await tree.kill_and_restart()
    gate.open()
    await tree.until(session, state="idle")
    (kept,) = tree.root.glob(f"kept/{session}/replaced/*/app.txt")
    assert (kept.read_text(), (folder / "app.txt").read_text()) == ("by hand", "the session's")
    if not is_killed:
        assert str(kept.parent) in str(tree.row(session)["notes"])
    await merge_all(tree, session)
    assert str(kept.parents[1]) in str(await tree.refused(Purge(session)))
    await tree.ask(Purge(session, force=True))
    assert not kept.exists()


async def test_files_that_first_change_during_a_repeated_set_up_are_saved(tree, javascript):
    tree.git("config", "agent-board.setup", setup := f"{INSTALL}; echo $$ > generated")
    folder = worktree_of(tree, session := await work(tree, "task"))
    await clean(tree)
    tree.git("config", "agent-board.setup", f"{setup}; {(gate := tree.shell_gate()).command}")
    await tree.send(session, "Go on")
    await tree.reached(gate)
    for name in ("app.txt", "new.js"):
        (folder / name).write_text("by hand")
    gate.open()
    await tree.until(session, state="idle")
    assert tree.row(session)["notes"][0].endswith(": app.txt, new.js.")
    await merge_all(tree, session)
    assert [each.read_text() for each in tree.root.glob("kept/*/replaced/*/*")] == ["by hand"] * 2


@pytest.mark.parametrize("verb", ["merge", "sync"])
async def test_an_edited_package_outlasts_whatever_would_remove_it(tree, javascript, verb):
    session = await work(tree, "task", check="true")
    (edited := worktree_of(tree, session) / "node_modules/pad/index.js").write_text("patched")
    assert "node_modules/pad/index.js" in str(await tree.refused(Purge(session)))
    tree.commit({"other": "x"})
    await tree.ask(Act(session, commands.Merge()) if verb == "merge" else Sync((session,)))
    await at_rest(tree)
    assert not edited.exists() or edited.read_text() != "patched"
    assert [each.read_text() for each in tree.root.glob("kept/**/index.js")] == ["patched"]
    assert "node_modules/pad/index.js" in str(tree.row(session)["notes"])


async def test_a_worktree_in_which_anything_runs_is_left_alone(tree, javascript):
    tree.pi.on("running", gate := Gate())
    running, served = await tree.run("running", worktree=True), await work(tree, "served")
    await tree.reached(gate)
    with subprocess.Popen(["cat"], stdin=subprocess.PIPE, cwd=worktree_of(tree, served) / "src"):  # noqa: ASYNC220
        places = await clean(tree)
    assert (places[running]["freed"], places[running]["reason"]) == (0, "running is at work there.")
    assert (places[served]["freed"], places[served]["reason"][:8]) == (0, "cat (pid")


async def test_a_worktree_that_is_done_with_goes_whole_unless_anything_is_only_there(tree, javascript):
    empty, edited, stashed = [(await tree.finish(each, worktree=True))["id"] for each in "abc"]
    for session in (empty, edited, stashed):
        await tree.act(session, commands.MarkDone())
    for session in (edited, stashed):
        (worktree_of(tree, session) / "app.txt").write_text("by hand")
    tree.git("stash", cwd=worktree_of(tree, stashed))
    await clean(tree)
    assert not list(tree.trees.glob(f"*{empty}*")) and empty not in tree.git("branch")
    assert (worktree_of(tree, edited) / "app.txt").read_text() == "by hand"
    assert tree.git("stash", "list", cwd=worktree_of(tree, stashed))

    assert tree.has(empty, state="completed", badges=[]) and await in_diff(tree, empty) == []
    await go_on(tree, empty, {"later": "x"})
    assert (tree.said(empty)[0], await in_diff(tree, empty)) == ("a", ["later"])
    assert (worktree_of(tree, empty) / "node_modules").exists()


async def test_the_landing_worktree_goes_unless_work_is_being_checked_there(tree, javascript):
    first, second, gate = await work(tree, "one"), await work(tree, "two"), tree.shell_gate()
    tree.git("config", "agent-board.check", gate.command)
    await merge_all(tree, first, wait=False)
    await tree.reached(gate)
    assert (await clean(tree))["landing"]["reason"] == "Work is being checked there."
    gate.open()
    await at_rest(tree)
    assert (await clean(tree))["landing"]["freed"] > 300_000
    assert not list(tree.trees.glob("landing-*"))
    assert await merge_all(tree, second) == [None]


@pytest.mark.parametrize("writes", [1, 2, 3])
async def test_a_kill_at_any_write_leaves_a_row_that_can_go_on_or_be_purged(tree, javascript, writes):
    session = (await tree.finish("nothing", worktree=True))["id"]
    await tree.act(session, commands.MarkDone())
    before = tree.store.commits
    tree.begin(Clean())
    await tree.clock.until(lambda: tree.store.commits >= before + writes)
    await tree.kill_and_restart()
    await at_rest(tree)
    assert not list(tree.trees.glob(f"*{session}*"))
    await tree.ask(Purge(session))
    assert not tree.rows()
