"""Ready work is combined and checked ahead, and a landing then has little left to do."""

import pytest
from agent_board.domain.session import commands
from agent_board.protocol.watching import Show
from support.landing import add_submodule, at_rest, count_checks, go_on, merge_all, work, worktree_of
from support.scripted_pi import Gate

pytestmark = pytest.mark.forecast
HOOKS = "pre-commit prepare-commit-msg commit-msg post-commit post-index-change reference-transaction"


def statuses(tree, sessions):
    return [(tree.row(each)["forecast"] or {}).get("status") for each in sessions]


async def forecast(tree, *sessions):
    await tree.clock.until(lambda: all(statuses(tree, sessions)), "a forecast", within=20)
    return statuses(tree, sessions)


async def several(tree, *files):
    """Returns the sessions in the order of the list, which has the newest first."""
    sessions = []
    for number, each in enumerate(files):
        sessions.insert(0, await work(tree, f"task {number}", each))
        await tree.clock.advance(0.01)
    return sessions


@pytest.mark.fenced
async def test_it_commits_nothing_runs_no_hook_and_spares_the_landing_its_check(tree, repo):
    sessions = await several(tree, {"a": "1"}, {"b": "2"})
    checks = count_checks(tree, f"[ -e a ] && [ -e b ] && ! touch {repo}/escaped")
    for name in HOOKS.split():
        (hook := repo / ".git/hooks" / name).write_text(f"#!/bin/sh\necho {name} >> {tree.home}/hooks\n")
        hook.chmod(0o755)
    before = tree.git("log", "--all", "--format=%H %D")
    assert await forecast(tree, *sessions) == ["passes"] * 2
    assert not (tree.home / "hooks").exists(), (tree.home / "hooks").read_text()
    assert tree.git("log", "--all", "--format=%H %D") == before
    assert tree.git("status", "--porcelain", cwd=worktree_of(tree, sessions[0])) == "?? b"
    assert tree.row(sessions[0])["badges"] == ["would land"]

    await tree.kill_and_restart()
    await tree.parts.watchers.bring_all_up_to_date()
    assert statuses(tree, sessions) == ["passes"] * 2
    commits = tree.store.commits
    await tree.clock.advance(3600)
    assert tree.store.commits == commits
    assert await merge_all(tree, *reversed(sessions)) == [None] * 2
    assert (len(checks()), statuses(tree, sessions)) == (1, [None] * 2)


async def test_each_row_says_what_would_turn_it_back_and_the_landing_only_confirms_that(tree, repo):
    sessions = await several(tree, {"same": "1"}, {"bad": ""}, {"same": "2"}, {"x": ""}, {"y": ""}, {"z": ""})
    checks = count_checks(tree, "! ls bad && ! ls x y")
    assert await forecast(tree, *sessions) == ["passes", "passes", "fails", "passes", "fails", "conflict"]
    assert tree.row(sessions[5])["forecast"]["reason"] == "It conflicts with task 2, ahead of it, in same."
    assert tree.row(sessions[4])["forecast"]["reason"].endswith("behind other ready work.\nbad")
    ahead = len(checks())
    refused = "check_not_passed"
    assert await merge_all(tree, *sessions) == [None, None, refused, None, refused, "conflict"]
    assert len(checks()) == ahead + 2


async def test_a_failure_only_guides_the_search(tree, repo):
    first, second = await several(tree, {"x": ""}, {"y": ""})
    count_checks(tree, "! ls x y")
    assert await forecast(tree, first, second) == ["passes", "fails"]
    assert await merge_all(tree, second, first) == [None, "check_not_passed"]

    count_checks(tree, f"[ ! -e {first} ] && [ ! -e y -o -e ~/mended ]")
    assert await forecast(tree, first) == ["fails"]
    (tree.home / "mended").touch()
    assert await merge_all(tree, first) == [None]


@pytest.mark.parametrize("change", ["run", "edit", "target", "check", "done"])
async def test_it_is_withdrawn_as_soon_as_anything_that_it_rests_on_changes(tree, repo, change):
    first, second = await several(tree, {"x": ""}, {"y": ""})
    count_checks(tree, "[ -e x ] && [ ! -e bad ]")
    assert await forecast(tree, first, second) == ["passes"] * 2
    if change == "run":
        await go_on(tree, second, {"bad": ""})
    elif change == "edit":
        (worktree_of(tree, first) / "bad").touch()
        await tree.ask(Show(first))
    elif change == "target":
        tree.commit({"bad": ""})
    elif change == "check":
        count_checks(tree, "false")
    else:
        await tree.act(second, commands.MarkDone())
    await tree.parts.watchers.bring_all_up_to_date()
    assert statuses(tree, [first, second]) == [None] * 2
    assert await forecast(tree, first) == ["fails"]


@pytest.mark.parametrize("difference", ["hook", "included file"])
async def test_a_pass_counts_only_for_a_landing_that_would_have_the_same_files(tree, repo, difference):
    tree.commit({".gitignore": "local\n", ".worktreeinclude": "local\n"})
    session = await work(tree, "task")
    count_checks(tree, "! grep -s broken local")
    if difference == "hook":
        (hook := repo / ".git/hooks/post-checkout").write_text("#!/bin/sh\necho broken > local\n")
        hook.chmod(0o755)
    assert await forecast(tree, session) == ["passes"]
    if difference == "included file":
        (repo / "local").write_text("broken")
    assert await merge_all(tree, session) == ["check_not_passed"]


async def test_uncommitted_work_in_a_submodule_would_fail(tree, repo):
    add_submodule(tree)
    tree.git("config", "--global", "protocol.file.allow", "always")
    session = await work(tree, "task", {"a": "", "vendor/library.txt": "edited"})
    assert await forecast(tree, session) == ["fails"]
    assert "has uncommitted changes" in tree.row(session)["forecast"]["reason"]


async def test_sessions_and_real_landings_come_first(tree, repo):
    tree.configure("max_checks = 1")
    tree.pi.on("slow", slow := Gate())
    await tree.run("slow", worktree=True)
    first, _ = await several(tree, {"x": ""}, {"y": ""})
    gate = tree.shell_gate()
    checks = count_checks(tree, f"if [ -e x ] && [ -e y ]; then {gate.command}; fi")
    await tree.clock.advance(100)
    assert not checks()
    await tree.clock.until(lambda: gate.reached, within=30)
    slow.open()
    await tree.clock.until(lambda: len(checks()) == 2, "the session's own check")
    assert await merge_all(tree, first) == [None]
    await at_rest(tree)
    assert not gate.holding()


async def test_work_that_could_not_be_committed_says_so_and_the_setting_turns_it_off(tree, repo):
    tree.configure("forecast = false")
    session = await work(tree, "task", {"app.txt": "<<<<<<< ours\nline 1\n"})
    await tree.clock.advance(600)
    assert statuses(tree, [session]) == [None]
    tree.configure("")
    assert await forecast(tree, session) == ["fails"]
    assert "Conflict markers" in tree.row(session)["forecast"]["reason"]
