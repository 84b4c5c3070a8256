"""Comments, read marks and discards, on real git. Only Pi is scripted."""

import pytest
from agent_board.domain.errors import Code
from agent_board.domain.review import comments
from agent_board.domain.review.discarding import DiscardRequest, ShownHunk
from agent_board.domain.rows.filters import parse_filter
from agent_board.domain.session import commands, reviewing
from agent_board.protocol.request import new_id
from agent_board.protocol.review import (
    AddComment,
    Discard,
    ListComments,
    MarkFiles,
    ReadReview,
    RemoveComment,
    SendComments,
)
from agent_board.protocol.sessions import Purge
from agent_board.protocol.watching import Show
from agent_board.protocol.wire import row_from
from support.confinement import needs_bubblewrap
from support.landing import at_rest, queue, work, worktree_of
from support.scripted_pi import Gate, writes

LINES = "".join(f"line {number}\n" for number in range(1, 31))
EDITED = LINES.replace("line 2\n", "two\n").replace("line 20\n", "twenty\n")


@pytest.fixture
async def session(tree, repo):
    tree.commit({"a.txt": LINES, "old.txt": "old\n" * 9})
    return await work(tree, "task", {"a.txt": EDITED, "new.txt": "new\n"})


def comment(session, path, line, end_line=None, text="Why?", **fields):
    return AddComment(session, new_id(), path, text, line, end_line, **fields)


def discard(session, *paths, **fields):
    return Discard(session, DiscardRequest(new_id(), paths, **fields))


async def places(tree, session):
    listed = await tree.ask(ListComments(session, sent=True))
    return [(each["path"], each["line"], each["end_line"], each["outdated"]) for each in listed]


async def shown(tree, session, **options):
    return {each["path"]: each["read"] for each in (await tree.ask(ReadReview(session, **options)))["files"]}


async def test_only_idle_work_that_has_not_landed_is_ready(tree, session):
    untouched = (await tree.finish("untouched", worktree=True))["id"]
    tree.pi.on("in place", writes({"here.txt": "here\n"}))
    in_place = (await tree.finish("in place"))["id"]

    def matching(text):
        return {row["id"] for row in tree.rows() if parse_filter(text)(row_from(row))}

    assert matching("is:ready") == {session}
    assert matching("s:in progress") == {session, untouched, in_place}
    tree.commit({"a.txt": EDITED, "new.txt": "new\n"}, message="The same work, by hand")
    assert (await tree.ask(Show(session)))["landing"]["status"] == "landed"
    assert matching("is:ready") == set()


async def test_comments_follow_their_lines_through_edits_a_rename_a_crash_and_gc(tree, session):
    folder = worktree_of(tree, session)
    await tree.ask(first := comment(session, "a.txt", 2))
    await tree.ask(comment(session, str(folder / "a.txt"), 19, 21, "Too\nlong \x1b[2J"))
    assert (await tree.ask(first))["number"] == 1
    await tree.ask(comment(session, "a.txt", 20, text="Keep it", removed=True))
    await tree.kill_and_restart()
    (folder / "a.txt").unlink()
    (folder / "b.txt").write_text("top\nmore\n" + EDITED.replace("two\n", "2\nand a half\n"))
    tree.git("gc", "--prune=now")
    assert (await places(tree, session))[1:] == [("b.txt", 4, 5, True), ("b.txt", 22, 24, False)]

    assert await tree.ask(send := SendComments(session, "key")) == 3
    assert await tree.ask(send) == 3
    await tree.settled(session)
    assert tree.said(session)[1:] == [
        "I reviewed your changes and left 3 comments. Please deal with each.\n\n"
        "a.txt:20 (lines that you removed)\n> line 20\nKeep it\n\n"
        "b.txt:4-5 (these lines have changed since I commented)\n> two\nWhy?\n\n"
        "b.txt:22-24\n> line 19\n> twenty\n> line 21\nToo\nlong \x1b[2J"
    ]
    assert await tree.ask(ListComments(session)) == []
    assert "no unsent comments" in str(await tree.refused(SendComments(session, "other")))


async def test_a_comment_that_is_about_nothing_or_one_too_many_is_refused(tree, session, monkeypatch):
    (worktree_of(tree, session) / "link").symlink_to(tree.home)
    causes = {
        "outside": [comment(session, path, 1) for path in ("../x", "/etc/passwd", ".git", "a\0")],
        "no file": [comment(session, path, 1) for path in ("none", "link/.gitconfig", ".", "--help")],
        "30 lines, so there is no line 31": [comment(session, "a.txt", 29, 31)],
        "count from 1": [comment(session, "a.txt", 0), comment(session, "a.txt", 3, 2)],
        "empty": [comment(session, "a.txt", 1, text=" ")],
        "full id": [comment(session, "a.txt", 1, tree="--output=x")],
        "no comment 7": [RemoveComment(session, 7)],
    }
    for cause, requests in causes.items():
        for request in requests:
            assert cause in str(await tree.refused(request)), request
    assert comments.MOST_UNSENT == 500
    monkeypatch.setattr(reviewing, "MOST_UNSENT", 1)
    await tree.ask(comment(session, "a.txt", 1))
    assert (await tree.refused(comment(session, "a.txt", 2))).code is Code.TOO_LARGE
    await tree.ask(RemoveComment(session, 1))
    assert (await tree.ask(comment(session, "a.txt", 2)))["number"] == 2


async def test_a_mark_clears_when_its_file_changes_and_only_what_is_new_is_unseen(tree, session):
    folder, review = worktree_of(tree, session), await tree.ask(ReadReview(session))
    await tree.ask(MarkFiles(session, review["base"], review["after"], ("a.txt",)))
    assert await shown(tree, session) == {"a.txt": True, "new.txt": False}
    assert await shown(tree, session, unseen=True) == {"new.txt": False}

    tree.commit({"theirs.txt": "the target's\n"})
    tree.git("merge", "main", cwd=folder)
    assert await shown(tree, session) == {"a.txt": True, "new.txt": False}

    tree.pi.on("I reviewed", writes({"a.txt": EDITED.replace("two", "2")}))
    await tree.ask(comment(session, "a.txt", 2))
    await tree.ask(SendComments(session, "key"))
    await tree.settled(session)
    review = await tree.ask(ReadReview(session))
    assert review["unseen"] and review["text"].endswith("-two\n+2\n line 3\n line 4\n line 5")
    assert [each["path"] for each in review["files"]] == ["a.txt"]
    assert await shown(tree, session, unseen=False) == {"a.txt": False, "new.txt": False}


@pytest.mark.parametrize("sandbox", [False, pytest.param(True, marks=needs_bubblewrap)])
async def test_discards_are_kept_undone_in_turn_and_purged(tree, repo, sandbox):
    tree.commit({"a.txt": LINES, "old.txt": "old\n" * 9})
    session = await work(tree, "task", {"a.txt": EDITED[:-1], "d/*\n.txt": "new\n"}, sandbox=sandbox)
    folder = worktree_of(tree, session)
    (folder / "old.txt").rename(folder / "moved.txt")
    review = await tree.ask(ReadReview(session))
    hunk = ShownHunk(review["before"], review["after"], "a.txt", 17)
    first = await tree.ask(discard(session, hunk=hunk))
    assert (folder / "a.txt").read_text() == LINES.replace("line 2\n", "two\n")[:-1]
    assert "changed since it was shown" in str(await tree.refused(discard(session, hunk=hunk)))

    second = await tree.ask(request := discard(session, "d", "moved.txt"))
    assert second["paths"] == ["d/*\n.txt", "moved.txt", "old.txt"] and await tree.ask(request) == second
    assert (folder / "old.txt").exists()
    assert not (folder / "d").exists()
    await tree.until(session, lambda row: row["changes"]["files"] == 1)
    tree.git("gc", "--prune=now")
    assert "-line 20\n+twenty\n" in tree.git("--git-dir", first["git_dir"], "show", first["ref"])

    (folder / "a.txt").write_text("top\n" + (folder / "a.txt").read_text())
    await tree.ask(discard(session, undo=True))
    await tree.ask(discard(session, undo=True))
    assert (folder / "a.txt").read_text() == "top\n" + EDITED[:-1]
    assert list(await shown(tree, session)) == ["a.txt", "d/*\n.txt", "moved.txt"]
    assert "Nothing has been discarded" in str(await tree.refused(discard(session, undo=True)))

    await tree.ask(comment(session, "a.txt", 1))
    await tree.ask(discard(session, "."))
    await tree.ask(Purge(session, force=True))
    assert session not in tree.git("for-each-ref")


async def test_a_discard_never_loses_what_no_ref_would_keep(tree, session):
    folder = worktree_of(tree, session)
    (folder / ".gitignore").write_text("old.txt\n")
    tree.git("rm", "--cached", "old.txt", cwd=folder)
    (folder / "old.txt").write_text("precious")
    assert (await tree.refused(discard(session, "old.txt", "a.txt"))).code is Code.IN_THE_WAY
    assert "has not changed none" in str(await tree.refused(discard(session, "a.txt", "none")))
    assert "outside" in str(await tree.refused(discard(session, "../a.txt")))
    assert (folder / "a.txt").read_text() == EDITED

    await tree.ask(discard(session, "a.txt"))
    (folder / "a.txt").write_text(LINES.replace("line 2\n", "mine\n"))
    assert (await tree.refused(discard(session, undo=True))).code is Code.CONFLICT
    assert "mine" in (folder / "a.txt").read_text()


async def test_a_discard_is_refused_while_the_work_is_not_at_rest_in_a_worktree(tree, session):
    in_place = (await tree.finish("in place"))["id"]
    tree.pi.on("busy", gate := Gate())
    running = await tree.run("busy", worktree=True)
    await tree.reached(gate)
    tree.git("config", "agent-board.check", (check := tree.shell_gate()).command)
    await queue(tree, session)
    await tree.reached(check)
    for each, cause in {in_place: "directly in", running: "still running", session: "queued to land"}.items():
        assert cause in str(await tree.refused(discard(each, "a.txt")))
    await tree.act(session, commands.Stop())
    await at_rest(tree)


async def test_a_reply_waits_for_a_discard_which_a_crash_does_not_cut_short(tree, session):
    gate, folder = tree.shell_gate(), worktree_of(tree, session)
    tree.git("config", "filter.slow.smudge", f"({gate.command}) > /dev/null; cat")
    (tree.project / ".git/info/attributes").write_text("a.txt filter=slow\n")
    tree.begin(discard(session, "a.txt", "new.txt"))
    await tree.reached(gate)
    await tree.send(session, "more")
    await tree.until(session, state="queued", summary="Waiting for a discard in its checkout")
    await tree.kill()
    gate.open()
    await tree.start()
    await tree.settled(session)
    assert (folder / "a.txt").read_text() == LINES
    assert not (folder / "new.txt").exists()
    await tree.ask(discard(session, undo=True))
    assert (folder / "a.txt").read_text() == EDITED


async def test_one_runs_diff_can_be_read_and_commented_on(tree, session):
    tree.pi.on("more", writes({"a.txt": "top\n" + EDITED}))
    await tree.send(session, "more")
    await tree.settled(session)
    assert list(await shown(tree, session, run=2)) == ["a.txt"]
    first = await tree.ask(ReadReview(session, run=1))
    await tree.ask(comment(session, "a.txt", 2, tree=first["after"]))
    assert await places(tree, session) == [("a.txt", 3, 3, False)]
    assert "does not exist" in str(await tree.refused(ReadReview(session, run=3)))


async def test_work_in_place_is_reviewed_even_before_the_first_commit(tree):
    tree.git("init", "--initial-branch=main")
    tree.pi.on("task", writes({"text": "one\r\ntwo\r\n", "api.go": "// Code generated by x. DO NOT EDIT.\n"}))
    session = (await tree.finish("task"))["id"]
    (tree.project / "latin").write_bytes(b"caf\xe9\n")
    (tree.project / "logo").write_bytes(b"\0")
    tree.git("init", "nested")
    review = await tree.ask(ReadReview(session))
    kinds = {each["path"]: (each["added"], each["generated"], each["binary"]) for each in review["files"]}
    assert kinds == {
        "api.go": (1, True, False),
        "latin": (1, False, False),
        "logo": (0, False, True),
        "text": (2, False, False),
    }
    await tree.ask(MarkFiles(session, review["base"], review["after"], ("text",)))
    assert (await shown(tree, session))["text"]
    assert (await tree.ask(comment(session, "latin", 1)))["quote"] == "caf?"
    assert (await tree.ask(comment(session, "text", 1, 2)))["quote"] == "one\ntwo"
    assert tree.git("ls-files") == ""
