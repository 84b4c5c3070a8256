"""What a step of a chain gets of the work before it, and how that work is listed and landed."""

import re

import pytest
from agent_board.domain.review.discarding import DiscardRequest
from agent_board.domain.session import commands, why_not
from agent_board.protocol.changes import Diff
from agent_board.protocol.landing import Check, Commit, PreviewLanding, Push
from agent_board.protocol.request import new_id
from agent_board.protocol.review import Discard
from agent_board.protocol.sessions import Act, Purge
from agent_board.protocol.starting import Fork
from support.landing import count_checks, go_on, in_diff, merge_all, work, worktree_of
from support.scripted_pi import Gate, Tool, writes
from support.thorough import if_thorough


async def step(tree, name, after, files=None, **options):
    tree.pi.on(name, writes(files or {}))
    return (await tree.finish(name, after=after, **options))["id"]


def listed(tree, session):
    return [each["path"] for each in tree.row(session)["changes"]["paths"]]


def texts_in(folder, *names):
    return [(folder / name).read_text() for name in names]


async def land(tree, *sessions):
    for session in sessions:
        assert await merge_all(tree, session) == [None], tree.row(session)["landing"]


@pytest.mark.parametrize("worktree", [None, True])
async def test_a_step_after_several_has_a_worktree_with_all_their_work_and_is_checked(tree, repo, worktree):
    first = await work(tree, "first")
    tree.commit({"committed": "work\n"}, cwd=worktree_of(tree, first))
    tree.commit({"users": "later\n"})
    second, checked = await work(tree, "second"), count_checks(tree)
    joined = await step(tree, "join", (first, second), {"joined": "work\n"}, worktree=worktree)
    assert await in_diff(tree, joined) == ["committed", "first", "joined", "second"]
    assert (tree.row(joined)["check"]["status"], len(checked())) == ("passed", 1)
    assert tree.row(joined)["worktree"]["target"] == "main"
    assert tree.git("status", "--porcelain") == ""
    assert tree.said(joined) == ["join"]


@pytest.mark.parametrize(
    ("order", "together"),
    [("abj", False), if_thorough("bja", False), ("jab", False), if_thorough("ajb", True), ("jba", True)],
)
async def test_a_joined_step_and_those_before_it_land_in_any_order(tree, repo, order, together):
    rows = {"a": await work(tree, "first"), "b": await work(tree, "second")}
    tree.commit({"committed": "work\n"}, cwd=worktree_of(tree, rows["b"]))
    files = dict.fromkeys(("first", "second", "committed"), "better\n")
    rows["j"] = await step(tree, "join", tuple(rows.values()), files)
    if together:
        assert await merge_all(tree, *map(rows.get, order)) == [None] * 3
    else:
        await land(tree, *map(rows.get, order))
    assert texts_in(repo, *files) == ["better\n"] * 3


@pytest.mark.parametrize(
    "order", [if_thorough((0, 1, 2, 3, 4)), if_thorough((4, 3, 2, 1, 0)), (0, 4, 1, 3, 2)]
)
async def test_work_that_went_through_two_joins_and_a_fork_lands_once(tree, repo, order):
    first, second = await work(tree, "first"), await work(tree, "second")
    inner = await step(tree, "inner", (first, second), {"first": "better\n"})
    outer = await step(tree, "outer", (inner, second), {"second": "better\n"})
    fork = (await tree.ask(Fork(outer, new_id())))["id"]
    await go_on(tree, fork, {"first": "best\n", "second": "best\n"})
    await land(tree, *((first, second, inner, outer, fork)[place] for place in order))
    assert texts_in(repo, "first", "second") == ["best\n"] * 2


@pytest.mark.parametrize("root_lands_first", [False, True])
async def test_work_that_two_sides_have_from_one_root_is_no_conflict(tree, repo, root_lands_first):
    root = await work(tree, "root", {"ours": "root\n", "theirs": "root\n"})
    tree.pi.on("beside", gate := Gate(), writes({"ours": "beside\n"}))
    beside = await tree.run("beside", after=(root,))
    await tree.reached(gate)
    apart = await step(tree, "apart", (root,), {"theirs": "apart\n"})
    gate.open()
    await tree.settled(beside)
    if root_lands_first:
        await land(tree, root)
    joined = await step(tree, "join", (beside, apart))
    assert texts_in(worktree_of(tree, joined), "ours", "theirs") == ["beside\n", "apart\n"]
    await go_on(tree, joined, {"theirs": "joined\n"})
    await land(tree, apart, joined)
    assert texts_in(repo, "ours", "theirs") == ["beside\n", "joined\n"]


async def test_a_step_has_the_work_in_a_submodule_of_any_that_it_follows(tree, repo):
    tree.git("clone", repo, library := tree.home / "library")
    tree.git("-c", "protocol.file.allow=always", "submodule", "add", library, "library")
    tree.git("commit", "-m", "Add a library")
    first, second, third = [await work(tree, name) for name in ("first", "second", "third")]
    tree.commit({"committed": "work\n"}, cwd=(inner := worktree_of(tree, second) / "library"))
    (inner / "loose").write_text("work\n")
    joined = await step(tree, "join", (first, second, third))
    assert texts_in(worktree_of(tree, joined) / "library", "committed", "loose") == ["work\n"] * 2


async def test_a_step_joins_what_has_landed_already_and_what_has_lost_its_folder(tree, repo):
    first, second = await work(tree, "first"), await work(tree, "second")
    await land(tree, first)
    await tree.ask(Commit(second))
    worktree_of(tree, second).rename(tree.home / "elsewhere")
    joined = await step(tree, "join", (first, second))
    assert texts_in(worktree_of(tree, joined), "first", "second") == ["work\n"] * 2
    assert await in_diff(tree, joined) == ["second"]


async def test_work_that_lands_while_a_step_is_set_up_is_not_that_steps(tree, repo):
    first, second = await work(tree, "first"), await work(tree, "second")
    gate = tree.shell_gate()
    tree.git("config", "agent-board.setup", gate.command)
    tree.pi.on("join", writes({"first": "better\n"}))
    joined = await tree.run("join", after=(first, second))
    await tree.reached(gate)
    await land(tree, first)
    gate.open()
    await tree.settled(joined)
    await land(tree, joined)
    assert texts_in(repo, "first", "second") == ["better\n", "work\n"]


async def test_a_step_joins_work_in_the_checkout_without_writing_there(tree, repo):
    tree.pi.on("first", writes({"first": "work\n"}))
    first, second = (await tree.finish("first"))["id"], await work(tree, "second")
    joined = await step(tree, "join", (first, second), {"first": "better\n"})
    assert await in_diff(tree, joined) == ["first", "second"]
    assert texts_in(repo, "first") == ["work\n"]
    await land(tree, joined)
    assert texts_in(repo, "first", "second") == ["better\n", "work\n"]


async def test_a_step_says_whose_work_is_in_another_repository(tree, repo):
    tree.git("clone", repo, other := tree.home / "other")
    here, there = await work(tree, "here"), await work(tree, "there", cwd=str(other))
    joined = await step(tree, "join", (there, here))
    assert await in_diff(tree, joined) == ["here"]
    assert f"without the work of {there}" in " ".join(tree.row(joined)["notes"])


async def rivals_for_a_line(tree):
    return [await work(tree, name, {"src/lib.txt": f"{name}\n", name: ""}) for name in ("first", "second")]


@pytest.mark.parametrize("order", [(2, 0, 1), if_thorough((0, 2, 1)), if_thorough((1, 2, 0))])
async def test_a_step_is_asked_to_resolve_a_conflict_first_and_then_all_lands(tree, repo, order):
    earlier = await rivals_for_a_line(tree)
    tree.git("config", "agent-board.setup", "! grep -q '<<<<' src/lib.txt")
    read = Tool(lambda folder: (folder / "src/lib.txt").read_text())
    tree.pi.on("join", read, writes({"src/lib.txt": "both\n"}))
    joined = (await tree.finish("join", after=tuple(earlier)))["id"]
    (prompt,) = tree.said(joined)
    assert "resolve" in prompt
    assert "- src/lib.txt" in prompt
    assert re.match(
        f"<<<<<<< .*\nfirst\n=======\nsecond\n>>>>>>> .*{earlier[1]}\n", tree.said(joined, "toolResult")[0]
    )
    await land(tree, *([*earlier, joined][place] for place in order))
    assert texts_in(repo, "src/lib.txt") == ["both\n"]


async def test_a_step_is_told_of_its_conflict_once_across_a_kill_during_its_set_up(tree, repo):
    earlier, gate = await rivals_for_a_line(tree), tree.shell_gate()
    tree.git("config", "agent-board.setup", gate.command)
    joined = await tree.run("join", after=tuple(earlier))
    await tree.reached(gate)
    await tree.kill()
    gate.open()
    await tree.start()
    await tree.settled(joined)
    assert "".join(tree.said(joined)).count("- src/lib.txt") == 1


async def test_a_conflict_is_for_the_first_writer_to_resolve_even_after_a_reader(tree, repo):
    reader = await step(tree, "look", tuple(await rivals_for_a_line(tree)), read_only=True)
    writer = await step(tree, "mend", (reader,), {"src/lib.txt": "both\n"})
    later = await step(tree, "go on", (writer,))
    assert ["resolve" in tree.said(each)[0] for each in (reader, writer, later)] == [False, True, False]


@pytest.mark.parametrize("kind", ["text", "committed", "binary", "deleted"])
async def test_a_conflict_that_a_step_leaves_unresolved_does_not_land(tree, repo, kind):
    first, second = await rivals_for_a_line(tree)
    if kind == "binary":
        await go_on(tree, second, {"src/lib.txt": "\0"})
    if kind == "deleted":
        (worktree_of(tree, second) / "src/lib.txt").unlink()
    joined = await step(tree, "join", (first, second))
    if kind == "committed":
        tree.commit({}, cwd=worktree_of(tree, joined), message="Markers")
    assert "src/lib.txt" in str(await tree.refused(Act(joined, commands.Merge())))


async def test_a_shell_job_runs_on_the_joined_work_and_not_on_a_conflict(tree, repo):
    first, second = await rivals_for_a_line(tree)
    job = await tree.finish("job", shell="cat first second src/lib.txt", after=(first, second))
    assert "conflicts in src/lib.txt" in job["error"]
    await go_on(tree, second, {"src/lib.txt": "lib\n"})
    await tree.act(job["id"], commands.Resume())
    assert (await tree.settled(job["id"]))["last_text"] == "first\n"


@pytest.mark.parametrize("worktree", [None, True])
async def test_a_reader_gets_the_diff_of_the_writer_before_it_once(tree, repo, worktree):
    tree.pi.on("write", writes({"new": "the work\n"}))
    writer = await tree.run("write", worktree=worktree)
    reader = await step(tree, "look", (writer,), agent="review")
    await tree.kill_and_restart()
    await go_on(tree, reader, {})
    assert ["+the work" in text for text in tree.said(reader)] == [True, False]


async def test_a_reader_gets_the_diffs_of_several_writers_up_to_a_limit(tree, repo):
    earlier = await work(tree, "first"), await work(tree, "second", {"second": "long\n" * 50_000})
    (prompt,) = tree.said(await step(tree, "look", earlier, read_only=True))
    assert all(text in prompt for text in ("+work", "+long", "cut off"))
    assert len(prompt) < 201_000


async def test_a_reader_is_not_work_to_land_and_names_no_commit(tree, repo):
    writer, other = await work(tree, "write"), await work(tree, "other", {"write": "too\n"})
    reader = await step(tree, "look", (writer,), agent="review")
    assert (tree.row(reader)["changes"], tree.row(other)["overlaps"]) == (None, [writer])
    for request in (Act(reader, commands.Merge()), Commit(reader), Push(reader)):
        assert "only reads" in str(await tree.refused(request))
    await land(tree, writer)
    assert tree.git("log", "-1", "--format=%s") == "write"
    assert tree.has(reader, state="completed", changes=None)


async def test_a_purge_does_not_leave_work_with_only_a_reader(tree, repo):
    writer = await work(tree, "write")
    reader = await step(tree, "look", (writer,), read_only=True)
    assert "would destroy" in str(await tree.refused(Purge(writer)))
    for session in (writer, reader):
        await tree.ask(Purge(session, force=True))
    assert tree.git("branch", "--list", "board/*") == ""


async def test_rows_that_share_a_worktree_list_what_a_merge_of_either_lands(tree, repo):
    first = await work(tree, "first")
    second = await step(tree, "second", (first,), {"second": "work\n"})
    assert listed(tree, first) == listed(tree, second) == ["first", "second"]
    await tree.finish("job", shell="rm second; touch third", after=(second,))
    await go_on(tree, first, {"fourth": ""})
    await tree.kill_and_restart()
    assert listed(tree, first) == listed(tree, second) == ["first", "fourth", "third"]
    await land(tree, first)
    assert tree.git("show", "--name-only", "--format=").split() == listed(tree, first)


async def test_a_step_overlaps_its_sibling_but_not_those_that_it_follows(tree, repo):
    first, second = await work(tree, "first"), await work(tree, "second")
    joined = await step(tree, "join", (first, second))
    beside, apart = [await step(tree, name, (joined,), {"last": name}) for name in ("beside", "apart")]
    overlaps = [tree.row(each)["overlaps"] for each in (first, second, joined, beside, apart)]
    assert overlaps == [[], [], [], [apart], [beside]]


async def test_a_step_that_starts_without_the_work_before_it_does_overlap_that(tree, repo):
    first = await work(tree, "first")
    second = await step(tree, "second", (first,), {"first": "other\n"}, worktree=True)
    assert tree.row(second)["overlaps"] == [first]


async def test_work_does_not_overlap_the_branch_that_it_is_to_land_on(tree, repo):
    stack = [await work(tree, "bottom", {"file": "bottom\n"})]
    for name in ("middle", "top"):
        await tree.ask(Commit(stack[-1]))
        stack.append(await work(tree, name, {"file": name}, cwd=str(worktree_of(tree, stack[-1]))))
    assert [tree.row(each)["overlaps"] for each in stack] == [[]] * 3


@pytest.mark.parametrize("is_stopped", [False, True])
async def test_a_step_that_is_still_waiting_has_not_run_yet(tree, repo, is_stopped):
    tree.pi.on("first", Gate())
    waiting = await tree.run("second", after=(await tree.run("first", worktree=True),))
    if is_stopped:
        await tree.act(waiting, commands.Stop())
    discard = Discard(waiting, DiscardRequest(new_id(), paths=("app.txt",)))
    merge = Act(waiting, commands.Merge())
    for request in (merge, discard, *(kind(waiting) for kind in (Commit, Push, Diff, Check, PreviewLanding))):
        assert "has not run yet" in str(await tree.refused(request)), request
    assert why_not.merge(tree.parts.feed.rows[waiting]).cause == "has not run yet"
