"""Work that starts from a remote's branch, keeps up with it and lands there, with git alone."""

import pytest
from agent_board.domain.errors import Code
from agent_board.domain.rows.groups import status_of
from agent_board.domain.session import commands
from agent_board.protocol.landing import Commit, Push
from agent_board.protocol.pull_requests import DeliverByRequest, Propose
from agent_board.protocol.request import new_id
from agent_board.protocol.sessions import Act, Purge
from agent_board.protocol.starting import DispatchOnce
from support.landing import a_round_later, at_rest, count_checks, go_on, in_diff, sync, work, worktree_of
from support.plans import at_end, start_plan
from support.scripted_pi import Gate, Tool, writes
from support.thorough import if_thorough


def group_of(tree, session):
    return status_of(tree.parts.feed.rows[session])


def branch_of(tree, session):
    return tree.row(session)["published"]["branch"]


async def pushed(tree, name, files=None, **options):
    session = await work(tree, name, files, **options)
    await tree.ask(Push(session))
    return session


async def test_work_starts_from_the_fresh_upstream_and_never_touches_main(tree, repo, team):
    tree.commit({"unpushed": "mine\n"})
    main = tree.git("rev-parse", "main")
    team.push({"theirs": "x\n"})
    tree.pi.on("Write it", writes({"file": "x\n"}))
    row = await tree.finish("Write it")
    folder = worktree_of(tree, session := row["id"])
    assert (row["worktree"]["target"], row["worktree"]["base"]) == ("origin/main", team.tip())
    assert not (folder / "unpushed").exists() and "1 unpushed commit" in " ".join(row["notes"])
    assert await in_diff(tree, session) == ["file"]
    assert "agent-board pr" in str(await tree.refused(Act(session, commands.Merge(force=True))))
    team.push({"file": "other\n"})
    await a_round_later(tree)
    assert tree.has(session, behind=1, conflicts=["file"]) and tree.git("rev-parse", "main") == main


@pytest.mark.parametrize(
    ("how", "deliver"), [("merge", "pr"), ("squash", "merge"), if_thorough("rebase", "pr")]
)
async def test_work_that_arrives_upstream_is_done_and_can_go_on(tree, repo, team, how, deliver):
    tree.git("config", "agent-board.deliver", deliver)
    main, session = tree.git("rev-parse", "main"), await pushed(tree, "file")
    await a_round_later(tree)
    assert group_of(tree, session) == "Pull requests"
    team.push({"theirs": "x\n"})
    team.merge(first := branch_of(tree, session), how)
    await a_round_later(tree)
    row = tree.row(session)
    assert (row["state"], row["landing"]["status"], row["changes"]["files"]) == ("completed", "landed", 1)
    assert not worktree_of(tree, session).exists() and tree.git("rev-parse", "main") == main
    fetches = team.fetches
    await tree.clock.advance(3600)
    assert team.fetches == fetches

    await go_on(tree, session, {"file": "more\n"})
    await tree.ask(Push(session))
    assert branch_of(tree, session) == f"{first}-2" and await in_diff(tree, session) == ["file"]


async def test_work_has_arrived_although_a_colleague_rewrote_its_lines_first(tree, repo, team):
    session = await pushed(tree, "file")
    team.push({"file": "better\n"}, branch_of(tree, session))
    await a_round_later(tree)
    assert tree.row(session)["incoming"] == 1
    team.merge(branch_of(tree, session))
    await a_round_later(tree)
    assert tree.row(session)["state"] == "completed"


async def test_work_that_was_not_pushed_keeps_its_row_open_when_the_rest_arrives(tree, repo, team):
    session = await pushed(tree, "file")
    await go_on(tree, session, {"file": "work\nmore\n"})
    team.merge(branch_of(tree, session))
    await a_round_later(tree)
    assert group_of(tree, session) == "Ready for review" and not tree.row(session)["conflicts"]
    assert (await sync(tree, session))["refusal"] is None and len(tree.said(session)) == 2
    assert (worktree_of(tree, session) / "file").read_text() == "work\nmore\n"


async def test_sync_merges_both_branches_checks_and_rewrites_nothing(tree, repo, team):
    session = await pushed(tree, "file")
    first, checked = team.tip(branch := branch_of(tree, session)), count_checks(tree, "[ ! -e bad ]")
    team.push({"upstream": "x\n"})
    team.push({"colleague": "x\n"}, branch)
    await go_on(tree, session, {"pending": "x\n"})
    assert "sync" in str(await tree.refused(Push(session)))
    outcome = await sync(tree, session)
    assert [each["branch"] for each in outcome["taken"]] == [f"origin/{branch}", "origin/main"]
    assert tree.has(session, behind=0, incoming=0) and len(checked()) == len(tree.said(session)) == 2
    assert await in_diff(tree, session) == ["colleague", "file", "pending"]
    await tree.ask(Push(session))
    assert team.git("merge-base", first, branch, cwd=team.bare) == first

    team.push({"bad": "x\n"})
    assert (await sync(tree, session))["refusal"]["code"] == "check_not_passed"
    assert tree.row(session)["check"]["status"] == "failed" and len(tree.said(session)) == 2


async def test_only_a_conflict_goes_to_the_model_and_only_so_often(tree, repo, team):
    session = await work(tree, "file")
    team.push({"file": "theirs\n"})
    assert (await tree.refused(Propose(session))).code is Code.CONFLICT
    assert (await sync(tree, session))["refusal"]["code"] == "conflict" and len(tree.said(session)) == 4
    (worktree_of(tree, session) / "file").write_text("both\n")
    assert (await sync(tree, session))["refusal"] is None and tree.has(session, behind=0, conflicts=[])

    team.push({"file": "again\n", "other": "x\n"})
    tree.pi.on("these files conflict", writes({"file": "all three\n"}))
    assert (await sync(tree, session))["refusal"] is None
    assert tree.row(session)["behind"] == 0 and await in_diff(tree, session) == ["file"]


@pytest.mark.parametrize("is_local", [False, True])
async def test_work_on_an_existing_branch_is_pushed_there_and_its_diff_stays_its_own(
    tree, repo, team, is_local
):
    team.push({"theirs": "x\n"}, "feature")
    if is_local:
        tree.git("fetch", "origin", "feature:feature")
    session = await pushed(tree, "file", branch="feature")
    assert (team.branches(), team.text("feature", "file")) == (["feature", "main"], "work")
    team.push({"later": "x\n"}, "feature")
    await sync(tree, session)
    await a_round_later(tree)
    assert await in_diff(tree, session) == ["file"] and group_of(tree, session) == "Pull requests"
    team.merge("feature")
    await a_round_later(tree)
    assert tree.row(session)["state"] == "completed"


async def test_base_and_a_new_branch_name(tree, repo, team):
    tree.git("config", "--unset", "agent-board.deliver")
    team.push({"fix": "x\n"}, "release")
    session = await pushed(tree, "file", base="release", branch="me/fix")
    assert tree.row(session)["worktree"]["target"] == "origin/release" and team.text("me/fix", "fix") == "x"
    tree.git("branch", "topic")
    await tree.act(await work(tree, "local", base="topic"), commands.Merge())
    assert tree.git("show", "topic:local") == "work" and not (repo / "local").exists()
    refused = [
        {"base": "nowhere"},
        {"branch": "--force"},
        {"branch": "a..b"},
        {"branch": "me"},
        {"branch": "release", "base": "main"},
        {"base": "main", "worktree": False},
        {"pr": 1},
    ]
    for options in refused:
        await tree.refused(tree.dispatch("No", **options))
    assert len(tree.rows()) == 2


async def test_a_branch_that_the_user_makes_meanwhile_is_not_overwritten(tree, repo):
    tree.configure("max_running = 1")
    tree.pi.on("Hold", gate := Gate())
    await tree.run("Hold")
    session = await tree.run("Later", branch="mine")
    assert (await tree.refused(tree.dispatch("Again", branch="mine"))).code is Code.IN_USE
    tree.git("branch", "mine", theirs := tree.git("commit-tree", "-m", "Mine", "-p", "HEAD", "HEAD^{tree}"))
    gate.open()
    assert (await tree.settled(session))["worktree"]["branch"] == f"board/mine-{session}"
    await tree.ask(Purge(session))
    assert tree.git("rev-parse", "mine") == theirs


async def test_a_purge_takes_a_named_branch_for_no_home_and_spares_the_users_namesake(tree, repo):
    session = await work(tree, "file", branch="mine")
    await tree.ask(Commit(session))
    assert (await tree.refused(Purge(session))).code is Code.WOULD_DESTROY
    await tree.act(session, commands.Merge())
    tree.git("branch", "mine")
    await tree.ask(Purge(session, force=True))
    assert tree.git("branch", "--list", "mine") == "mine"


async def test_one_fetch_serves_all_rows_and_offline_they_say_how_old_their_news_is(tree, repo, team):
    sessions = [await pushed(tree, name) for name in ("first", "second", "third")]
    for viewer, expected in ((None, 2), ("test", 10)):
        if viewer:
            await a_round_later(tree)
        before = team.fetches
        await tree.clock.advance(600)
        assert team.fetches - before == expected
    team.go_offline()
    await a_round_later(tree)
    assert all(tree.row(each)["stale"]["since"] for each in sessions)
    assert "last seen" in " ".join(tree.row(await work(tree, "offline"))["notes"])
    assert "may be more" in (await sync(tree, sessions[0]))["refusal"]["error"]
    team.come_back()
    await a_round_later(tree)
    assert not any(tree.row(each)["stale"] for each in sessions)


async def test_a_remote_that_hangs_holds_nothing_up_for_long(tree, repo, team):
    gate = tree.shell_gate()
    tree.git("config", "remote.origin.uploadpack", f"{gate.command}; git-upload-pack")
    rows = [await tree.settled(await tree.run(name), within=20) for name in ("first", "second")]
    assert [row["state"] for row in rows] == ["idle", "idle"] and gate.reached == 1


async def test_without_gh_pr_checks_pushes_and_gives_the_link(tree, repo, team):
    tree.git("config", "--unset", "agent-board.deliver")
    tree.git("config", "remote.origin.url", "https://gitlab.invalid/acme/shop.git")
    tree.git(
        "config", "--add", "--global", f"url.{team.bare.parent.parent}/.insteadOf", "https://gitlab.invalid/"
    )
    tree.pi.on("Add the file", writes({"file": "x\n"}), "It has one line.")
    session = (await tree.finish("Add the file", worktree=True))["id"]
    count_checks(tree, "[ ! -e file ] || [ ! -e bad ]")
    team.push({"bad": "x\n"})
    assert (await tree.refused(Propose(session))).code is Code.CHECK_NOT_PASSED and team.branches() == [
        "main"
    ]
    count_checks(tree)
    done = await tree.ask(Propose(session))
    assert done["link"].startswith("https://gitlab.invalid/acme/shop/-/merge_requests/new?")
    assert (
        team.git("log", "-1", "--format=%B", done["branch"], cwd=team.bare)
        == "Add the file\n\nIt has one line."
    )
    assert tree.row(session)["worktree"]["target"] == "origin/main"


async def test_choosing_pull_requests_gives_open_work_the_upstream(tree, repo, team):
    tree.git("config", "--unset", "agent-board.deliver")
    session = await work(tree, "file")
    await tree.ask(DeliverByRequest(session))
    assert (tree.git("config", "agent-board.deliver"), tree.row(session)["worktree"]["remote"]) == (
        "pr",
        "origin",
    )


async def test_a_plan_starts_from_the_upstream_resolves_a_sync_in_a_task_and_lands_there(tree, repo, team):
    team.push({"theirs": "x\n"})
    plan = await start_plan(tree, {"first": []})
    await at_end(tree, plan)
    assert (worktree_of(tree, plan) / "theirs").exists()
    team.push({"first": "theirs\n"})
    tree.pi.on(
        "git merge origin/main", Tool(lambda folder: tree.git("merge", "-Xours", "origin/main", cwd=folder))
    )
    assert (await sync(tree, plan))["refusal"] is None and tree.row(plan)["behind"] == 0
    await tree.ask(Propose(plan))
    team.merge(branch_of(tree, plan))
    await a_round_later(tree)
    assert [row["state"] for row in tree.rows()] == ["completed"] * 3 and team.text("main", "first") == "work"


async def test_a_key_starts_one_session_ever(tree, repo):
    def once(key, *items):
        task = tree.dispatch("Do {item}", once=key).task
        return DispatchOnce((task,), {new_id(): item for item in items} or None)

    first, second = await tree.ask_at_once(once("issue 1"), once("issue 1"))
    assert first["ids"] == second["ids"] and len(tree.rows()) == 1
    await tree.settled(session := first["ids"][0])
    await tree.ask(Purge(session))
    await at_rest(tree)
    await tree.kill_and_restart()
    answer = await tree.ask(once("issue {item}", "1", "2", "2"))
    assert (answer["ids"], answer["started"]) == ([session, tree.rows()[0]["id"]], 1)
    assert "{item}" in str(await tree.refused(once("issue", "3")))


async def test_a_secret_that_the_model_quotes_is_not_in_the_commits_message(tree, repo, team):
    team.push({".gitignore": ".env\n", ".worktreeinclude": ".env\n"})
    tree.git("pull")
    (repo / ".env").write_text("API_KEY=hunter2hunter2\n")
    tree.pi.on("Use the key", writes({"file": "x\n"}), "It works with hunter2hunter2.")
    branch = (await tree.ask(Push((await tree.finish("Use the key"))["id"])))["branch"]
    assert team.git("log", "-1", "--format=%b", branch, cwd=team.bare) == "It works with [secret]."


@pytest.mark.parametrize("change", ["dropped", "amended", "deleted"])
async def test_commits_that_the_remote_has_dropped_are_not_published_again(tree, repo, team, change):
    team.push({"theirs": "x\n"}, "feature")
    session = await pushed(tree, "file", branch="feature")
    team.push({"leak": "x\n"}, "feature")
    await sync(tree, session)
    await go_on(tree, session, {"more": "x\n"})
    team.git("push", "--force", "origin", ":feature" if change == "deleted" else "HEAD~2:feature")
    if change == "amended":
        team.push({"no leak": "x\n"}, "feature")
    assert "Change leak" in str(await tree.refused(Push(session)))
    outcome = await sync(tree, session)
    assert outcome["refusal"] is None and len(tree.said(session)) == 2
    await tree.ask(Push(session))
    assert await in_diff(tree, session) == ["file", "more"]
    history = team.git("log", "--format=", "--name-only", "feature", "^main", cwd=team.bare).split("\n")
    kept = {"dropped": {"theirs"}, "amended": {"theirs", "no leak"}, "deleted": set()}[change]
    assert set(history) == {"file", "more", *kept}


async def test_work_whose_remote_branch_is_deleted_is_not_purged_and_is_ready_again(tree, repo, team):
    session = await pushed(tree, "file")
    team.git("push", "origin", f":{branch_of(tree, session)}")
    assert (await tree.refused(Purge(session))).code is Code.WOULD_DESTROY
    await a_round_later(tree)
    assert group_of(tree, session) == "Ready for review"


async def test_work_on_a_branch_that_is_merged_and_deleted_is_for_main_from_then_on(tree, repo, team):
    team.push({"theirs": "x\n"}, "feature")
    tree.git("fetch")
    tree.git("switch", "feature")
    session = await work(tree, "file")
    team.merge("feature")
    assert (await sync(tree, session))["refusal"] is None
    later = await work(tree, "later")
    assert [tree.row(each)["worktree"]["target"] for each in (session, later)] == ["origin/main"] * 2
    assert (await tree.ask(Propose(session)))["upstream"] == "origin/main" and await in_diff(
        tree, session
    ) == ["file"]


async def test_an_existing_branch_is_found_upstream_of_a_fork_and_its_conflict_is_told(tree, repo, team):
    team.fork("user/shop")
    tree.git("remote", "add", "mine", team.folder_of("user/shop"))
    tree.git("config", "remote.pushDefault", "mine")
    team.push({"app.txt": "theirs\n"}, "feature")
    team.push({"app.txt": "main's\n"})
    done = await tree.ask(Propose(await work(tree, "file", branch="feature")))
    assert (done["remote"], done["branch"], done["conflicts"]) == ("origin", "feature", ["app.txt"])
