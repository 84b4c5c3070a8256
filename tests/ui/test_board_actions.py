"""What the list offers for a row or a selection, and how that is undone, on the whole board's views."""

import pytest
import trio
from agent_board.domain.errors import Code, Refusal
from agent_board.domain.rows.row import WorktreeView
from agent_board.domain.session import commands
from agent_board.domain.session.state import State
from agent_board.domain.user_commands import UserCommand
from agent_board.domain.worktree import Changes
from agent_board.persistence.settings import load_settings
from agent_board.protocol.sessions import Act, Purge
from agent_board.ui import keys
from agent_board.ui.context.actions import ListAction
from agent_board.ui.context.session_names import by_name
from agent_board.ui.keys import keymap_with
from attrs import evolve
from support.bench import WholeBoard
from support.simulation import row

TREE = WorktreeView("/trees/a", "board/the-branch", "base", "main", "ready")


def idle(key, **fields):
    return evolve(row(key, state=State.IDLE), **{"name": f"task {key}"} | fields)


@pytest.fixture
async def board(bench):
    board = WholeBoard(bench)
    board.show(*map(idle, "abc"))
    return board


def given(bench):
    """Returns the commands that were sent since the last call."""
    sent = [(request.session, request.command) for request in bench.sent(Act)]
    bench.asked.clear()
    return sent


async def test_undo_takes_actions_back_from_the_last_and_names_each(bench, board):
    await bench.press("ctrl x", "y", "down", "d", "ctrl t", "ctrl r", "!", "enter")
    given(bench)
    undone = []
    for _ in range(5):
        await bench.press("u")
        undone.append((given(bench), bench.status.latest.text))
    assert undone == [
        ([("b", commands.Rename("task b"))], "Undid the rename. “task b!” is “task b” again."),
        ([("b", commands.Pin(False))], "Undid pinning “task b”."),
        ([("b", commands.Reopen())], "Undid marking “task b” done."),
        ([("a", commands.Restore())], "Undid the delete. Restored “task a”."),
        ([], "Nothing to undo here. `agent-board restore` brings back older deletes."),
    ]


async def test_undo_waits_for_its_action_and_leaves_out_what_was_refused(bench, board):
    answer = trio.Event()
    bench.answers[Act] = [answer.wait, Refusal("No."), None, Refusal("No."), None, None]
    await bench.press("m", "a", "d", "u")
    assert given(bench) == [("a", commands.MarkDone())]
    answer.set()
    bench.answers[Act][2:] = [None, None, Refusal("Nor this.")]
    await bench.press("down")
    assert given(bench)[2:] == [("a", commands.Reopen()), ("c", commands.Reopen())]
    await bench.press("d", "u")
    assert (len(given(bench)), bench.status.latest.text[:15]) == (1, "Nothing to undo")


async def test_an_undo_that_could_not_reach_the_supervisor_can_be_tried_again(bench, board):
    bench.answers[Act] = [None, Refusal("Gone.", Code.UNREACHABLE), None]
    await bench.press("d", "u", "u")
    assert bench.status.latest.text == "Undid marking “task a” done."


async def test_a_selection_is_replied_to_stopped_resumed_and_tagged(bench, board):
    board.show(idle("a", state=State.FAILED), idle("c", command="make"))
    await bench.press("m", "a", "r", *"go on", "enter")
    assert sorted((key, command.text) for key, command in given(bench)) == [("a", "go on"), ("b", "go on")]
    await bench.press("R")
    assert sorted(given(bench)) == [("a", commands.Resume()), ("c", commands.Resume())]
    await bench.press("ctrl s")
    assert sorted(given(bench)) == [(key, commands.Stop()) for key in "abc"]
    await bench.press(":", *"tag", "enter", "g", *"ui", "enter")
    assert sorted(given(bench)) == [(key, commands.Set(tag=("ui",))) for key in "abc"]


async def test_a_session_that_is_slow_to_stop_keeps_no_other_running(bench, board):
    bench.answers[Act] = [trio.sleep_forever] * len(board.sessions.rows)
    await bench.press("m", "a", "ctrl s")
    assert sorted(given(bench)) == [(key, commands.Stop()) for key in sorted(board.sessions.rows)]


async def test_a_reply_that_one_of_a_selection_refuses_is_kept_and_reaches_none_twice(bench, board):
    bench.answers[Act] = [None, Refusal("It is full."), None, None, None, None]
    await bench.press("m", "a", "r", *"hi", "enter")
    assert bench.status.latest.text == "Replied to 2 sessions. It is full."
    await bench.press("enter")
    assert len({command for _, command in given(bench)}) == 1


@pytest.mark.parametrize(
    ("fields", "start", "absent"),
    [
        ({"question": "Why?"}, "r answer  space peek", "merge"),
        ({"state": State.WORKING}, "space peek  enter attach  ctrl+s stop", "done"),
        ({"state": State.FAILED}, "R resume", "stop"),
        ({"worktree": TREE, "changes": Changes(1, 1, 0, ())}, "M merge", "resume"),
        ({"command": "make"}, "enter output", "reply"),
    ],
)
async def test_the_footer_has_the_keys_that_apply_to_the_row(bench, board, fields, start, absent):
    board.show(idle("a", **fields))
    board.sessions.select("a")
    narrow = board.footer(80)
    assert start in narrow and narrow.endswith(": actions  ? help")
    assert absent not in board.footer(300)


async def test_the_menu_is_searched_and_offers_what_applies_with_its_key(bench, board):
    await bench.press(":")
    assert "Actions for “task a”" in bench.screen and "resume" not in bench.screen
    await bench.press(*"pin")
    (line,) = [line for line in bench.screen.splitlines() if "pin or unpin" in line]
    assert "ctrl+t" in line and "mark done" not in bench.screen
    await bench.press("enter")
    assert given(bench) == [("a", commands.Pin(True))]


async def test_the_menu_does_not_act_on_the_session_that_takes_the_place_of_its_own(bench, board):
    await bench.press(":", *"done")
    board.sessions.update([], ["a"])
    await bench.press("enter")
    assert (given(bench), bench.status.latest.kind) == ([], "warning")


async def test_the_menu_follows_the_table_of_keys_and_the_users_settings(bench, monkeypatch):
    added = ListAction("novel", ("ctrl+n",), ("list",), "do a novel thing", None, run=print)
    monkeypatch.setattr(keys, "LIST_ACTIONS", [*keys.LIST_ACTIONS, added])
    board = WholeBoard(
        bench, keymap_with({"done": (), "pin": ("p",)}, commands=[UserCommand("lint", "make lint")])
    )
    bench.size = (80, 60)
    board.show(idle("a"))
    await bench.press(":")
    shown = " ".join(bench.screen.split())
    assert all(text in shown for text in ("a novel thing ctrl+n", "pin or unpin p ", "lint run `make lint`"))
    assert "mark done" not in shown


async def test_a_path_branch_or_answer_is_copied(bench, board):
    board.show(idle("a", cwd="/trees/a", worktree=TREE, last_text="two\n\x1b[31mlines"))
    for key in "pba":
        await bench.press("ctrl y", key)
    await bench.press("m", "a", "ctrl y", "p")
    others = board.sessions.rows["b"].cwd
    assert board.copied == ["/trees/a", "board/the-branch", "two\nlines", f"/trees/a\n{others}\n{others}"]


@pytest.mark.parametrize(
    ("text", "shown"),
    [
        ("0a1b2c3d is running.", "“Fix (it)” is running."),
        ("Waiting for 0a1b2c3d (Fix (it)), which writes", "Waiting for “Fix (it)”, which writes"),
        ("Reply to 0a1b2c3d.", "Reply to “Fix (it)”."),
        ("Run `agent-board restore 0a1b2c3d` first.", None),
        ("board/fix-0a1b2c3d, /t/0a1b2c3d, 0a1b2c3d.txt, 0a1b2c3d99 and ffffffff", None),
    ],
)
def test_an_id_in_a_message_becomes_a_name_unless_it_is_part_of_something_else(text, shown):
    assert by_name(text, {"0a1b2c3d": "Fix (it)"}) == (shown or text)


async def test_refusals_and_waiting_rows_name_sessions(bench, board):
    waiting = idle("a", state=State.QUEUED, summary="Waiting for 0a1b2c3d (the writer)")
    board.show(idle("0a1b2c3d", name="the writer"), waiting)
    bench.answers[Act] = [Refusal("0a1b2c3d is in the middle of a run.")]
    await bench.press("ctrl t")
    assert board.footer(80) == "“the writer” is in the middle of a run."
    assert "Waiting for “the writer” " in bench.screen


async def test_the_branch_gives_way_to_a_summary_that_needs_the_room(bench, board):
    bench.size, long = (130, 20), "word " * 18 + "end"
    board.show(idle("a", worktree=TREE, summary="short"), idle("b", worktree=TREE, summary=long))
    assert long in bench.screen
    assert bench.screen.count("the-branch") == 1


@pytest.mark.parametrize(
    ("config", "cause"),
    [
        ('commands = "ls"', "Make it tables such as [commands.NAME]"),
        ('[commands.a]\nkey = "p"', "[commands.a] has nothing to run"),
        ('[commands.a]\nrun = "ls"\nterminl = true', "Did you mean terminal?"),
        ('[commands.a]\nrun = ["ls"]', "run can't be ['ls']"),
        ('[commands.a]\nrun = "ls"\nkey = "hyper+p"', "[commands.a] has “hyper+p”, which is no key"),
        ('[keys]\npin = "p"\n[commands.a]\nrun = "ls"\nkey = "p"', "gives p to both commands.a and pin"),
    ],
)
def test_a_faulty_command_is_refused_with_its_cause(tmp_path, config, cause):
    (tmp_path / "config.toml").write_text(config)
    with pytest.raises(Refusal) as refused:
        settings = load_settings(tmp_path)
        keymap_with(settings.keys, commands=settings.commands)
    assert cause in str(refused.value)


def test_a_command_takes_a_default_key_and_the_user_is_told():
    keymap = keymap_with({}, commands=[UserCommand("git", "lazygit", ("g",))])
    assert keymap.action("list", "g") == "commands.git"
    assert "grouping" in keymap.shadowed()[0]


@pytest.mark.parametrize(("count", "words"), [(1, "1 needs input"), (2, "2 need input")])
async def test_the_header_counts_in_good_english(bench, count, words):
    WholeBoard(bench).show(*(row(str(number), state=State.NEEDS_INPUT) for number in range(count)))
    assert words in bench.screen


async def test_a_session_that_has_no_model_yet_does_not_change_the_columns(bench):
    board = WholeBoard(bench)
    board.show(*(evolve(row(key), name="a name that is long", model="p/a-large-one") for key in "ab"))
    before = "a-large-one" in bench.screen
    board.show(evolve(row("c"), model=None))
    assert before is False
    assert "a-large-one" not in bench.screen


async def test_all_that_is_listed_is_marked_as_read(bench, board):
    board.show(
        idle("a", unread=True), idle("b", unread=True, tags=("x",)), idle("c", unread=True, tags=("x",))
    )
    board.sessions.set_filter("t:x")
    await bench.press("a")
    assert sorted(given(bench), key=str) == [("b", commands.MarkRead()), ("c", commands.MarkRead())]


async def test_the_menu_opens_from_an_empty_box_and_a_colon_is_text_in_any_other(bench, board):
    await bench.press("i", ":")
    assert "Actions for" in bench.screen
    await bench.press("esc", "i", "x", ":")
    assert "❯ x:" in bench.screen


async def test_the_cards_have_a_help_of_their_own(bench, board):
    await bench.press("c", "?")
    assert "sign its plan or its work" in bench.screen


async def test_a_purge_asks_again_before_it_destroys_work(bench, board):
    bench.answers[Purge] = [None, Refusal("It has notes.txt.", Code.WOULD_DESTROY), None, None]
    await bench.press("m", "a", ":", *"purge", "enter", "enter")
    assert not bench.sent(Purge)
    await bench.press(":", *"purge", "enter", "y")
    assert "It has notes.txt." in bench.screen
    await bench.press("y", "f")
    assert bench.sent(Purge) == [Purge("a"), Purge("b"), Purge("c"), Purge("b", force=True)]
