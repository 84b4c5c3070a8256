"""What the board's dialogs are told about a repository, and the check that they save in it."""

import shutil
from pathlib import Path

from agent_board.domain.errors import Code
from agent_board.protocol.landing import ListChecks, PreviewLanding, SaveCheck
from agent_board.protocol.starting import DescribeCheckout


async def job(tree, command):
    row = await tree.finish(command, shell=command, worktree=True)
    return row["id"], Path(row["worktree"]["path"])


async def test_a_preview_has_the_work_as_it_is_now_and_none_of_the_targets_commits(tree, repo):
    session, folder = await job(tree, "echo a > a.txt && git add . && git commit -qm 'Add a'")
    preview = await tree.ask(PreviewLanding(session))
    assert (preview["has_uncommitted"], preview["is_fast_forward"]) == (False, True)

    tree.commit({"theirs.txt": "theirs\n"})
    (folder / "by hand.txt").write_text("one\ntwo\n")
    preview = await tree.ask(PreviewLanding(session))
    assert [(file["path"], file["added"]) for file in preview["changes"]["paths"]] == [
        ("a.txt", 1),
        ("by hand.txt", 2),
    ]
    assert list(preview["commits"]) == [tree.git("log", "-1", "--format=%h Add a", cwd=folder)]
    assert (preview["commit_count"], preview["has_uncommitted"], preview["is_fast_forward"]) == (
        1,
        True,
        False,
    )

    shutil.rmtree(folder)
    preview = await tree.ask(PreviewLanding(session))
    assert (preview["commit_count"], preview["changes"]["files"], preview["has_uncommitted"]) == (1, 1, False)


async def test_a_check_is_suggested_until_an_answer_is_saved_even_a_no(tree, repo):
    tree.commit({"Makefile": "test:\n\ttrue\n"})
    session, _ = await job(tree, "true")
    assert (await tree.ask(ListChecks(session))).items() >= {
        "own": None,
        "repository": None,
        "suggested": "make test",
    }.items()
    for command in ("", "--unset", 'echo "$HOME" \\ ; # é\nexit 0'):
        await tree.ask(SaveCheck(session, command))
        assert (await tree.ask(ListChecks(session))).items() >= {
            "own": None,
            "repository": command,
            "suggested": None,
        }.items()
        assert tree.git("config", "agent-board.check") == command
    assert (await tree.refused(SaveCheck(session, "a\0b"))).code is Code.INVALID


async def test_a_session_with_no_worktree_has_no_preview(tree, repo):
    session = (await tree.finish("task"))["id"]
    assert (await tree.refused(PreviewLanding(session))).code is Code.WRONG_STATE


async def test_a_directory_is_described_by_its_whole_checkout(tree):
    (tree.project / "loose.txt").touch()
    for _ in ("outside git", "before the first commit"):
        assert await tree.ask(DescribeCheckout(".")) == {
            "has_commit": False,
            "uncommitted": 0,
            "check": None,
            "sandbox": False,
        }
        tree.git("init", "-b", "main")
    tree.commit({"src/lib.txt": "lib\n"})
    (tree.project / "loose.txt").write_text("changed\n")
    (tree.project / "new.txt").touch()
    tree.git("config", "agent-board.check", "make test")
    tree.git("config", "agent-board.sandbox", "true")
    described = await tree.ask(DescribeCheckout("src"))
    assert described == {"has_commit": True, "uncommitted": 2, "check": "make test", "sandbox": True}
