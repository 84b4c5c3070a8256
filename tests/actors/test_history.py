"""Each run of a session in a worktree is recorded, however it ends, and can be shown or gone back to."""

import shutil
from pathlib import Path

import pytest
from agent_board.demo.model import Turn
from agent_board.domain.session import commands
from agent_board.protocol.changes import CountChanges, Diff
from agent_board.protocol.request import new_id
from agent_board.protocol.sessions import ListRuns, Purge
from agent_board.protocol.starting import Fork
from support.landing import at_rest, merge_all, work, worktree_of
from support.scripted_pi import COST, Gate, writes


async def go_on(tree, session, text, *turns):
    tree.pi.on(text, *turns)
    await tree.send(session, text)
    return await tree.settled(session)


async def files_by_run(tree, session):
    runs = await tree.ask(ListRuns(session))
    return [[file["path"] for file in run["changes"]["paths"]] for run in runs]


def private_refs(tree):
    return "".join(tree.git("--git-dir", each, "for-each-ref") for each in tree.root.glob("records/*/"))


async def test_a_run_shows_only_what_it_did_and_leaves_git_as_it_was(tree, repo):
    session = await work(tree, "first", check="test -e first")
    folder = worktree_of(tree, session)
    (folder / "mine").write_text("the user's\n")
    tree.git("add", "mine", cwd=folder)

    def standing():
        looks = ("ls-files --stage", "rev-parse HEAD", "stash list", "reflog")
        return [tree.git(*look.split(), cwd=folder) for look in looks]

    before = standing()
    await go_on(tree, session, "second", writes({"first": "worse\n"}))
    assert standing() == before
    tree.git("gc", "--prune=now")
    assert await files_by_run(tree, session) == [["first"], ["first"]]
    assert (await tree.ask(Diff(session, 2))).endswith("-work\n+worse")
    assert (await tree.ask(CountChanges(session, 1)))["added"] == 1
    runs = await tree.ask(ListRuns(session))
    assert [(run["run"], run["asked"], run["state"], run["check"], run["cost"]) for run in runs] == [
        (1, "first", "idle", "passed", 2 * COST),
        (2, "second", "idle", "passed", 2 * COST),
    ]
    assert tree.git("--git-dir", runs[1]["git_dir"], "show", f"{runs[1]['commit']}:mine") == "the user's"
    await tree.ask(Purge(session, force=True))
    assert private_refs(tree) == ""


async def test_a_run_that_changes_no_file_writes_nothing(tree, repo):
    def stored():
        return private_refs(tree), tree.git("rev-list", "--all", "--objects")

    at_first = stored()
    session = (await tree.finish("look", worktree=True))["id"]
    assert stored() == at_first
    await go_on(tree, session, "write", writes({"new": "new\n"}))
    written = stored()
    await go_on(tree, session, "look again")
    await go_on(tree, session, "the same again", writes({"new": "new\n"}))
    assert stored() == written
    assert await files_by_run(tree, session) == [[], ["new"], [], []]


@pytest.mark.parametrize("ending", ["stop", "archive", "error", "question", "follow-up", "kill"])
async def test_every_ending_is_recorded(tree, repo, ending):
    gate, last = Gate(), {"error": Turn(status=400), "question": "Shall I go on?"}.get(ending, "Done.")
    tree.pi.on("task", writes({"one": "1\n"}), gate, last)
    tree.pi.on("more", writes({"two": "2\n"}))
    session = await tree.run("task", worktree=True)
    await tree.reached(gate)
    if ending in ("stop", "archive"):
        await tree.act(session, commands.Stop() if ending == "stop" else commands.Archive())
        await tree.act(session, commands.Restore())
    elif ending == "follow-up":
        await tree.send(session, "more", follow_up=True)
    elif ending == "kill":
        await tree.kill_and_restart()
    gate.open()
    await tree.settled(session)
    if ending != "follow-up":
        await tree.send(session, "more")
        await tree.settled(session)
    assert await files_by_run(tree, session) == [["one"], ["two"]]
    states = {"stop": "stopped", "archive": "stopped", "error": "failed", "question": "needs_input"}
    runs = await tree.ask(ListRuns(session))
    assert [(run["asked"], run["state"]) for run in runs] == [
        ("task", states.get(ending, "idle")),
        ("more", "idle"),
    ]


async def test_a_recording_that_a_kill_cuts_off_is_made_before_the_next_run(tree, repo):
    gate, slow = Gate(), tree.shell_gate()
    tree.pi.on("task", writes({"one.slow": "1\n"}), gate)
    tree.pi.on("more", writes({"two": "2\n"}))
    session = await tree.run("task", worktree=True)
    await tree.reached(gate)
    (repo / ".git/info/attributes").write_text("*.slow filter=slow\n")
    tree.git("config", "filter.slow.clean", f"{slow.command}; cat")
    await tree.act(session, commands.Stop())
    await tree.reached(slow)
    await tree.send(session, "more")
    await tree.kill()
    slow.open()
    await tree.start()
    await tree.settled(session)
    assert await files_by_run(tree, session) == [["one.slow"], ["two"]]


async def test_a_fork_that_is_asked_for_again_after_a_kill_replaces_the_copy_that_was_left(tree, repo):
    session = await work(tree, "first")
    request = Fork(session, new_id(), prompt="second")
    tree.store.block()
    tree.begin(request)
    folder = Path(tree.row(session)["session_file"]).parent
    await tree.clock.until(lambda: tree.store.blocked and list(folder.glob(f"*{request.id}*")), "the copy")
    (copy,) = folder.glob(f"*{request.id}*")
    await tree.kill_and_restart()
    # A real kill leaves no time to remove it.
    copy.write_text('{"type": "sess')
    await tree.ask(request)
    await tree.settled(request.id)
    assert tree.said(request.id) == [*tree.said(session), "second"]


async def test_runs_outlast_a_merge_and_do_not_count_what_the_target_gained(tree, repo):
    session = await work(tree, "first")
    assert await merge_all(tree, session, squash=True) == [None]
    await at_rest(tree)
    tree.git("gc", "--prune=now")
    assert "+work" in await tree.ask(Diff(session, 1))
    tree.commit({"theirs": "theirs\n"})
    fork = await tree.ask(Fork(session, new_id(), at=1))
    assert sorted(file.name for file in worktree_of(tree, fork["id"]).glob("[a-z]*")) == [
        "app.txt",
        "first",
        "src",
    ]
    await go_on(tree, session, "second", writes({"second": "2\n"}))
    assert await files_by_run(tree, session) == [["first"], ["second"]]


async def test_a_fork_goes_back_to_a_runs_files_and_conversation(tree, repo):
    tree.pi.on("first", writes({"file": "good\n"}), "It is good.")
    session = (await tree.finish("first", worktree=True))["id"]
    folder = worktree_of(tree, session)
    await go_on(tree, session, "second", writes({"file": "bad\n", "junk": "junk\n"}), "It is bad.")
    tree.git("add", "--all", cwd=folder)
    tree.git("commit", "--message=Bad", cwd=folder)

    fork = await tree.ask(Fork(session, new_id(), at=1))
    assert (fork["name"], fork["last_text"], tree.said(fork["id"])) == (
        "first (from run 1)",
        "It is good.",
        ["first"],
    )
    assert await tree.ask(Diff(fork["id"])) == await tree.ask(Diff(session, 1))
    assert ((folder / "file").read_text(), tree.said(session)) == ("bad\n", ["first", "second"])
    await go_on(tree, fork["id"], "third", writes({"more": "more\n"}))
    assert await files_by_run(tree, fork["id"]) == [["more"]]

    shutil.rmtree(folder)
    prompted = (await tree.ask(Fork(session, new_id(), prompt="fourth", at=2)))["id"]
    await tree.settled(prompted)
    assert (worktree_of(tree, prompted) / "junk").exists()
    assert await files_by_run(tree, prompted) == [[]]
    assert await merge_all(tree, fork["id"]) == [None]
    assert (repo / "file").read_text() == "good\n"
    assert not (repo / "junk").exists()


async def test_a_run_that_has_no_files_is_refused_with_the_cause(tree, repo):
    isolated, reader = await work(tree, "first"), (await tree.finish("read", read_only=True))["id"]
    forks = [Fork(isolated, new_id(), at=number) for number in (-1, 2)]
    for request in (*forks, *(Diff(isolated, number) for number in (0, -1, 2))):
        refusal = await tree.refused(request)
        assert refusal.code == "not_found"
        assert "its history has 1 run" in str(refusal)
    assert "it only reads" in str(await tree.refused(Fork(reader, new_id(), at=1)))
    assert [(run["asked"], run["changes"]) for run in await tree.ask(ListRuns(reader))] == [("read", None)]

    (repo / ".git/info/attributes").write_text("*.odd filter=odd\n")
    tree.git("config", "filter.odd.clean", "false")
    tree.git("config", "filter.odd.required", "true")
    assert (await go_on(tree, isolated, "second", writes({"file.odd": "odd\n"})))["state"] == "idle"
    assert "filter 'odd' failed" in str(await tree.refused(Diff(isolated, 2)))
    assert len(tree.rows()) == 2
