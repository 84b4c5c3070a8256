"""Merging from the board: the dialog, what it sends, and what rows and notifications say of the queue."""

import pytest
import trio
from agent_board.domain.errors import Refusal
from agent_board.domain.rows.commit_message import suggested_message
from agent_board.domain.rows.row import WorktreeView
from agent_board.domain.session import commands
from agent_board.domain.session.parts.work import Landing
from agent_board.domain.session.state import State
from agent_board.domain.worktree import Changes, CheckResult, FileChange
from agent_board.protocol.changes import CountChanges
from agent_board.protocol.landing import ListChecks, MergeMany, PreviewLanding, SaveCheck
from agent_board.protocol.sessions import Act
from agent_board.ui.landing.merging import Merger
from agent_board.ui.landing.queue_tally import QueueTally
from attrs import evolve
from support.bench import WholeBoard
from support.odd_texts import HUGE_TEXTS
from support.simulation import row

QUEUED, LANDED = Landing("queued", position=1), Landing("landed", "abc", "Merged into main.")
FAILED = Landing(
    "failed",
    reason="The check failed. --force skips the check.\nFAILED test_total",
    resolution="possible",
    cause="The check failed.",
    output="FAILED test_total",
)
SENT_BACK = Landing("failed", reason="Not merged yet.", resolution="sent_back")


def worked(key="a", status="ready", target="main", **fields):
    worktree = WorktreeView(f"/w/{key}", f"board/{key}", "base", target, status)
    changes = Changes(1, 2, 0, (FileChange(f"{key}.py", 2, 0),))
    usual = {"name": f"Task {key}", "last_text": f"I did {key}.", "worktree": worktree, "changes": changes}
    return evolve(row(key, state=State.IDLE), **usual | fields)


def preview(files=2, commits=1, **fields):
    paths = [{"path": f"file{n}.py", "added": 1, "removed": 0} for n in range(min(files, 300))]
    return {
        "changes": {"files": files, "added": files, "removed": 0, "paths": paths},
        "commit_count": commits,
        "commits": [f"abc{n} Commit {n}" for n in range(min(commits, 30))],
        "has_uncommitted": True,
        "is_fast_forward": True,
    } | fields


def checks(own=None, repository=None, suggested=None):
    return {"own": own, "repository": repository, "suggested": suggested, "upstream": None, "deliver": None}


class MergingBoard(WholeBoard):
    """It follows the queues as the board's loop does. Git never answers it unless a test says how."""

    def __init__(self, bench):
        super().__init__(bench)
        self.queues = QueueTally()
        bench.answers |= {PreviewLanding: [trio.sleep_forever] * 9, ListChecks: [trio.sleep_forever] * 9}

    def show(self, *rows):
        """Takes rows from the supervisor, and returns the counts of each queue that has emptied."""
        for each in rows:
            self.queues.note(self.sessions.rows.get(each.id), each)
        self.sessions.update(rows)
        reports = self.queues.take_reports(self.sessions.rows)
        for report in reports:
            self.context.part(Merger).report(report)
        return [report.counts for report in reports]

    @property
    def commands(self):
        return [request.command for request in self.bench.sent(Act)]


@pytest.fixture
async def board(bench):
    return MergingBoard(bench)


@pytest.mark.parametrize(
    ("keys", "squash"), [(["y"], False), (["enter"], False), (["s"], True), (["down", "enter"], True)]
)
async def test_the_dialogs_keys_queue_the_work_before_git_has_answered(bench, board, keys, squash):
    board.show(worked(check=CheckResult("failed")))
    await bench.press("M")
    assert all(text in bench.screen for text in ("a.py  +2 -0", "reading…", "Merge into main", "I did a."))
    await bench.press(*keys)
    (merge,) = board.commands
    assert merge == commands.Merge(squash=squash, key=merge.key, message="Task a\n\nI did a.", wait=False)
    assert bool(merge.key)
    assert "Merge into" not in bench.screen
    assert bench.sent(SaveCheck) == []


@pytest.mark.parametrize("key", ["esc", "n"])
async def test_backing_out_sends_nothing(bench, board, key):
    board.show(worked())
    await bench.press("M", key)
    assert "Merge into" not in bench.screen
    assert board.commands == []


async def test_checks_are_skipped_only_by_a_key_of_its_own_and_only_that_time(bench, board):
    bench.answers[ListChecks] = [checks("pytest", "make lint")] * 2
    board.show(worked())
    await bench.press("M")
    assert "pytest" in bench.screen
    assert "make lint" in bench.screen
    await bench.press("f")
    assert "Merge into main, unchecked" in bench.screen
    assert board.commands == []
    await bench.press("y", "M", "y")
    assert [merge.force for merge in board.commands] == [True, False]


@pytest.mark.parametrize(
    ("keys", "saved"), [(["c", "enter"], "npm test"), (["c", *" -s", "enter"], "npm test -s"), (["x"], "")]
)
async def test_the_answer_to_a_suggested_check_is_saved(bench, board, keys, saved):
    bench.answers[ListChecks] = [checks(suggested="npm test")]
    board.show(worked())
    await bench.press("M")
    assert "the project seems to have `npm test`" in bench.screen
    await bench.press(*keys)
    assert (bench.sent(SaveCheck), board.commands) == ([SaveCheck("a", saved)], [])
    assert "seems to have" not in bench.screen
    assert ("lands unchecked" in bench.screen) == (not saved)


async def test_an_edited_message_outlasts_a_refusal_and_a_failed_check_but_not_its_landing(bench, board):
    bench.answers[Act] = [Refusal("No."), None, None, None]
    board.show(worked())
    await bench.press("M", "e", "ctrl a", *"feat: ", "enter", "y")
    assert bench.status.latest.text == "No."
    await bench.press("M", "y")
    board.show(worked(landing=FAILED))
    await bench.press("M", "s")
    board.show(worked(status="merged", landing=LANDED))
    board.show(worked())
    await bench.press("M", "y")
    subjects = [merge.message.partition("\n")[0] for merge in board.commands]
    assert subjects == ["feat: Task a"] * 3 + ["Task a"]


async def test_a_selection_is_queued_together_and_what_is_left_out_is_named(bench, board):
    refusal = {"error": "It lacks a signature.", "code": "wrong_state", "details": {}}
    bench.answers[MergeMany] = [
        [{"session": "a", "refusal": None}, {"session": "b", "refusal": refusal}],
        [{"session": "d", "refusal": None}],
    ]
    board.show(worked("a"), worked("b"), worked("c", worktree=None), worked("d"))
    await bench.press("end", "up", "M", "e", "!", "esc", "esc", "m", "a", "M")
    assert all(text in bench.screen for text in ("Merge 3 sessions?", "“Task c” has no worktree"))
    await bench.press("y")
    sent = [
        (request.sessions, request.merge.message, request.merge.wait) for request in bench.sent(MergeMany)
    ]
    assert sent == [(("a", "b"), None, False), (("d",), "Task d!\n\nI did d.", False)]
    board.show(worked("a", status="merged", landing=LANDED))
    assert bench.status.latest.text == "“Task b” is not queued: It lacks a signature."
    assert board.sessions.marked is None


@pytest.mark.parametrize("height", [24, 40])
async def test_the_fullest_dialog_fits_with_all_its_parts(bench, board, height):
    bench.size = (80, height)
    bench.answers |= {ListChecks: [checks("own", suggested="npm test")], PreviewLanding: [preview(900, 70)]}
    files = tuple(f"file{n}.py" for n in range(99))
    board.show(worked(last_text="Words. " * 999, conflicts=files, landing=FAILED))
    await bench.press("M")
    lines = bench.screen.splitlines()
    top, bottom = (next(n for n, line in enumerate(lines) if corner in line) for corner in "╭╰")
    assert bottom - top + 1 == height - 1
    parts = (
        "900 files",
        "70 of its own",
        "Conflicts  file0.py",
        "The check failed",
        "own",
        "Task a",
        "Cancel",
    )
    assert [part for part in parts if part not in bench.screen] == []


async def test_a_conflict_asks_to_be_resolved_only_while_the_user_is_still_on_its_row(bench, board):
    conflict = {"landing": Landing("conflict", reason="It conflicts."), "conflicts": ("a.py", "b.py")}
    board.show(worked("a"), worked("b"))
    await bench.press("M", "s")
    board.show(worked("a", **conflict))
    assert "It conflicts with main in a.py, b.py." in bench.screen
    await bench.press("y", "down", "M", "y", "i")
    board.show(worked("b", **conflict))
    assert "Merge conflict" not in bench.screen
    assert "M on its row" in bench.status.latest.text
    await bench.press("esc", "M", "r")
    sent = [(merge.squash, merge.resolve) for merge in board.commands]
    assert sent == [(True, False), (True, True), (False, False), (False, True)]


async def test_each_queue_is_reported_once_when_it_has_emptied(board):
    assert board.show(worked("old", landing=FAILED), *(worked(key, landing=QUEUED) for key in "abc")) == []
    assert board.show(worked("quick"), worked("other", target="next", landing=QUEUED)) == []
    assert board.show(worked("a", landing=LANDED), worked("b", landing=FAILED)) == []
    assert board.show(worked("quick", status="merged", landing=LANDED)) == []
    assert board.show(worked("c", landing=QUEUED, archived=True)) == ["2 landed, 1 turned back"]
    assert board.show(worked("a", landing=evolve(LANDED, reason="Merged, and a hook failed."))) == []
    assert board.show(worked("other", target="next")) == []


async def test_what_the_user_does_with_git_is_not_reported_as_a_queue(board):
    board.show(worked("by hand", landing=FAILED), worked("merged", status="merged", landing=LANDED))
    for changed in (
        worked("by hand", landing=LANDED),
        worked("by hand", landing=FAILED),
        worked("merged", status="merged", landing=evolve(LANDED, commit="rebased")),
        worked("merged", landing=Landing("reverted", reason="main was reset.")),
    ):
        assert board.show(changed) == []


async def test_work_that_was_sent_back_is_resolved_and_then_to_be_reviewed(bench, board):
    board.show(worked(landing=FAILED))
    assert board.show(worked(landing=SENT_BACK, state=State.WORKING)) == ["1 sent back to resolve"]
    assert "resolving · " in bench.screen
    board.show(worked(landing=SENT_BACK, summary="Fixed it."))
    assert "review the fix · Fixed it." in bench.screen
    await bench.press("M")
    assert "Last time  Not merged yet" in bench.screen
    assert "have the session" not in bench.screen


@pytest.mark.parametrize(
    ("landing", "is_offered"), [(FAILED, True), (Landing("failed", reason="A hook refused."), False)]
)
async def test_resolving_is_offered_only_for_a_fault_in_the_work(bench, board, landing, is_offered):
    board.show(worked(landing=landing))
    await bench.press("M")
    assert ("have the session resolve" in bench.screen) == is_offered
    assert "--" not in bench.screen


async def test_a_key_that_arrives_with_a_click_acts_on_the_clicked_row(bench, board):
    board.show(worked("a"), worked("b"))
    line = next(number for number, text in enumerate(bench.screen.splitlines()) if "Task b" in text)
    assert board.sessions.selected.id == "a"
    bench.keyboard.take([("mouse press", 1, 10, line), "M"], [])
    assert "Merge “Task b”?" in bench.screen


async def test_a_long_path_gives_way_to_its_counts_and_the_message_keeps_its_lines(bench, board):
    changes = Changes(1, 1200, 3, (FileChange("deep/" * 30 + "cart.py", 1200, 3),))
    board.show(worked(changes=changes, last_text="Done:\n\n- one\n- two"))
    await bench.press("M")
    assert all(text in bench.screen for text in ("deep/cart.py  +1200 -3", "│ - one  ", "│ - two  "))


async def test_a_row_and_peek_show_the_place_the_output_and_the_reason(bench, board):
    running = CheckResult("running", "collected 3\n10%\r\x1b[32m50%\n\n")
    checking = worked("a", landing=Landing("checking", reason="Running `pytest`.", position=1), check=running)
    waiting = worked("b", landing=Landing("queued", reason="Waiting for a.", position=2))
    board.show(checking, waiting, worked("c", landing=FAILED), worked("d", conflicts=("d.py",), sandbox=True))
    on_rows = ("checking #1 · 50%", "to land #2 · Waiting", "turned back · The check", "conflicts · ")
    assert [text for text in on_rows if text not in bench.screen] == []
    await bench.press(" ")
    for texts in (
        ("Number 1 in the landing queue. Running `pytest`.", "collected 3"),
        ("Number 2 in the landing queue",),
        ("Turned back. The check failed.", "FAILED test_total", "have the session resolve it"),
        ("It conflicts with main in d.py.", "d · confined"),
    ):
        assert [text for text in texts if text not in bench.screen] == []
        await bench.press("down")


async def test_only_landed_work_is_unmerged_and_only_after_confirming(bench, board):
    board.show(worked("a"), worked("b", status="merged", landing=LANDED, revertible=True))
    await bench.press("U")
    assert "nothing to unmerge" in bench.status.latest.text
    await bench.press("down", "U")
    assert board.commands == []
    await bench.press("y")
    assert [(type(command), command.wait) for command in board.commands] == [(commands.Unmerge, False)]


def test_the_suggested_body_is_the_sessions_account_wrapped_and_cut_between_paragraphs():
    account = f"- {'word ' * 20}\n\n```\n{'code ' * 20}\n```\n\n{'Too long. ' * 200}"
    assert suggested_message(worked(last_text=account)).split("\n") == [
        *("Task a", "", "-" + " word" * 14, " " + " word" * 6),
        *("", "```", ("code " * 20).strip(), "```"),
    ]
    for fields in ({"command": "make"}, {"question": "Which?"}, {"error": "It failed."}, {"last_text": None}):
        assert suggested_message(worked(**fields)) == "Task a"


@pytest.mark.parametrize("name", ["one line", "wide characters", "empty lines"])
async def test_no_text_stops_the_dialog_or_peek_from_opening(bench, board, name):
    text = "\x1b[2J" + HUGE_TEXTS[name]()
    bench.answers |= {ListChecks: [checks(text, suggested=text)], PreviewLanding: [Refusal(text)]}
    odd = {"last_text": text, "conflicts": (text,), "check": CheckResult("running", text)}
    board.show(worked(landing=Landing("failed", reason=f"{text}\n{text}"), **odd))
    for keys, title in ((["M"], "Cancel"), (["e"], "Commit message"), (["esc", "esc", " "], "Reply")):
        await bench.press(*keys)
        assert title in bench.screen
        assert "\x1b" not in bench.screen


async def test_a_row_that_the_first_release_merged_is_not_offered_an_unmerge(bench, board):
    board.show(worked(status="merged"))
    assert "unmerge" not in board.footer(300)
    await bench.press("U")
    assert bench.navigator.top is board.home
    assert "nothing to unmerge" in bench.status.latest.text


@pytest.mark.parametrize(("files_now", "context"), [(0, "list"), (1, "choice")])
async def test_a_row_with_no_changes_is_offered_a_merge_only_if_it_has_some_by_now(
    bench, board, files_now, context
):
    bench.answers[CountChanges] = [{"files": files_now}]
    board.show(evolve(worked(), changes=Changes(0, 0, 0, ())))
    assert "merge" not in board.footer(300)
    await bench.press("M")
    assert bench.navigator.top.context == context


async def test_work_that_was_landed_by_hand_says_so(bench, board):
    board.show(worked(landing=Landing("landed", "abc", "It is in main.", by_hand=True)))
    assert "landed · " in bench.screen
    assert "Ready for review" not in bench.screen


async def test_a_checks_output_moves_no_row_out_of_review(bench, board):
    board.show(worked(landing=Landing("failed", reason="It failed.\nMerging it only removes its worktree.")))
    assert "Ready for review" in bench.screen


async def test_a_child_with_changes_is_listed_in_the_group_that_the_header_counts(bench, board):
    board.show(evolve(worked("parent"), changes=None), evolve(worked("child"), parent="parent"))
    assert "1 to review · 1 in progress" in bench.screen
    assert "Ready for review 1" in bench.screen
    assert "In Progress 1" in bench.screen
