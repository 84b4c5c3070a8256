"""The review view on a bench of 80x24, with a scripted supervisor, and the rules that it rests on."""

import difflib
import random

import pytest
import trio
from agent_board.domain.errors import Refusal
from agent_board.domain.review.comments import Place
from agent_board.domain.review.patches import ChangedFile, follow
from agent_board.domain.rows.row import WorktreeView
from agent_board.domain.session.state import State
from agent_board.domain.worktree import Changes
from agent_board.protocol.review import AddComment, Discard, ReadFile, ReadHunks, ReadReview, SendComments
from agent_board.ui.review.colours import changed_words
from attrs import evolve
from support.bench import WholeBoard
from support.simulation import row

OLD = [f"line {number}" for number in range(1, 101)]
NEW = [{"line 5": "line five", "line 60": "line sixty"}.get(line, line) for line in OLD]


def hunks(old, new, context=3):
    return "\n".join(list(difflib.unified_diff(old, new, n=context, lineterm=""))[2:])


def review(files, comments=(), first_page=None):
    """`files` has each path's hunks, or those and the fields in which it is no ordinary change."""
    entries, text = [], ""
    for path, given in files.items():
        patch, fields = (given, {}) if isinstance(given, str) else given
        counts = {"added": patch.count("\n+"), "removed": patch.count("\n-")}
        usual = {"old_path": path, "old_mode": "100644", "mode": "100644"} | counts
        usual |= dict.fromkeys(("binary", "generated", "read"), False)
        entries.append({"path": path, "start": len(text), "end": len(text + patch)} | usual | fields)
        text += patch
    trees = {"base": "old", "before": "old", "after": "new", "checkout": "/w", "unseen": False, "unlisted": 0}
    return trees | {"task": "Do it", "files": entries, "text": text[:first_page], "comments": list(comments)}


def comment(path, line, text="Why?", **fields):
    flags = dict.fromkeys(("outdated", "removed", "sent", "reviewer", "author"), False) | fields
    return {
        "number": line,
        "path": path,
        "line": line,
        "end_line": line,
        "text": text,
        "quote": "was",
    } | flags


async def opened(bench, *answers):
    board = WholeBoard(bench)
    worktree = WorktreeView("/w", "board/a", "base", "main", "ready")
    board.show(evolve(row("a", state=State.IDLE), worktree=worktree, changes=Changes(1, 1, 1, ())))
    bench.answers[ReadReview] = list(answers)
    await bench.press("V")


def at_cursor(bench):
    return [" ".join(line.partition("▌")[2].split()) for line in bench.screen.splitlines() if "▌" in line]


@pytest.mark.parametrize(
    ("new", "lines", "expected"),
    [
        ("x a b c d", (2, 3), (3, 4, False)),
        ("a b x c d", (2, 3), (2, 4, False)),
        ("a b c x d", (2, 3), (2, 3, False)),
        ("a B C d", (3, 3), (3, 3, True)),
        ("a x y z d", (3, 3), (2, 4, True)),
        ("a d", (2, 3), (1, 1, True)),
        ("c d", (1, 1), (1, 1, True)),
        ("c d", (4, 4), (2, 2, False)),
    ],
)
def test_lines_are_followed_through_a_change(new, lines, expected):
    change = ChangedFile("f", "f", "100644", "100644", "", "", hunks(list("abcd"), new.split(), 0))
    place, is_touched = follow(Place("f", *lines), change)
    assert (place.line, place.end_line, is_touched) == expected


def test_changed_words_are_marked_only_in_lines_that_are_alike():
    assert changed_words("total = sum(items)", "total = max(items, 0)") == ([(8, 11)], [(8, 11), (17, 20)])
    assert changed_words("import os", "return total + 1") == ([], [])


async def test_a_diff_that_is_refused_closes_and_says_why(bench):
    await opened(bench, Refusal("Not a repository."))
    assert (bench.navigator.top.context, bench.status.latest.text) == ("list", "Not a repository.")


async def test_what_has_no_lines_takes_one_and_odd_text_stays_text(bench):
    files = {
        "b": ("", {"old_path": "a"}),
        "run": ("", {"mode": "100755"}),
        "logo": ("", {"binary": True}),
        "uv.lock": (hunks([], ["pinned"]), {"generated": True}),
        "odd\n\x1b[2J": hunks([], ["\x1b]0;x\x07\u202e\udcff", "日" * 10**6]),
    }
    await opened(bench, review(files, [comment("odd\n\x1b[2J", 1, "a\x1b[2Jb")]))
    shown = [line.partition("│")[2] for line in bench.screen.splitlines() if "│" in line]
    expected = ["b · renamed from a", "run · now executable", "logo · binary", "▸ uv.lock · generated"]
    expected += ["odd^J^[[2J", "^[]0;x^G<U+202E><FF>", "On line 1", "a^[[2Jb"]
    assert all(text in line for text, line in zip(expected, shown, strict=False)), shown
    await bench.press("end")
    assert "a line of 1,000,000 characters" in bench.screen
    await bench.press("/", *"pinn", "enter")
    assert at_cursor(bench) == ["1 + pinned"]


async def test_context_opens_from_both_ends_of_a_gap_and_brings_its_comment_beside_its_line(bench):
    bench.answers[ReadFile] = ["\n".join(NEW)]
    await opened(bench, review({"f": hunks(OLD, NEW)}, [comment("f", 30), comment("untouched", 2)]))
    assert "> was" in bench.screen
    await bench.press("]", "]", "k")
    assert at_cursor(bench) == ["⋯ 48 lines"]
    await bench.press("e", "e")
    assert at_cursor(bench) == ["⋯ 8 lines"]
    await bench.press("e", "[", "k")
    assert at_cursor(bench) == ["30 line 30"] and "> was" not in bench.screen
    await bench.press("end")
    assert "untouched · no changes" in bench.screen


async def test_a_refused_comment_keeps_its_text_and_one_that_is_typed_ahead_is_stored_first(bench):
    stored = trio.Event()

    async def slowly():
        await stored.wait()
        return comment("f", 5)

    bench.answers |= {AddComment: [Refusal("The disk is full."), slowly], SendComments: [1]}
    await opened(bench, review({"f": hunks(OLD, NEW)}))
    await bench.press("]", "c", *"Why?", "enter")
    assert bench.status.latest.text == "The disk is full."
    await bench.press("v", "j", "j", "c", *"Range", "esc", "esc", "k", "k", "c", "enter", "S")
    assert not bench.sent(SendComments)
    stored.set()
    await bench.press("j")
    assert {(each.text, each.line, each.removed, each.tree) for each in bench.sent(AddComment)} == {
        ("Why?", 5, True, "old")
    }
    assert bench.status.latest.text.endswith("Nothing else is ready for review.")


async def test_the_last_change_can_be_discarded_and_brought_back(bench):
    one = review({"f": hunks(OLD, NEW)})
    bench.answers[Discard] = [{"paths": ["f"]}] * 2
    await opened(bench, one, review({}), one)
    await bench.press("X", "j")
    assert "No changes are left" in bench.screen
    await bench.press("u")
    assert "line five" in bench.screen
    assert [(each.what.paths, each.what.undo) for each in bench.sent(Discard)] == [
        (("f",), False),
        ((), True),
    ]


async def test_the_boards_undo_reaches_the_discards_that_the_review_has_not_undone(bench):
    one = review({"f": hunks(OLD, NEW)})
    bench.answers[Discard] = [{"paths": ["f"]}] * 4
    await opened(bench, *[one] * 4)
    history = bench.navigator.top._board.undo
    await bench.press("X", "X", "u", "esc")
    assert (await history.undo()).endswith("has its changes to f back.")
    assert [each.what.undo for each in bench.sent(Discard)] == [False, False, True, True]
    assert not history


async def test_a_long_diff_is_shown_before_all_of_it_has_come(bench):
    files = {"big": "@@ -0,0 +1,50000 @@" + "\n+x" * 50_000, "last": hunks([], ["NEEDLE"])}
    may_answer = trio.Event()

    async def rest():
        await may_answer.wait()
        return review(files)["text"][999:]

    bench.answers[ReadHunks] = [rest]
    await opened(bench, review(files, first_page=999))
    assert "1 + x" in bench.screen
    may_answer.set()
    await bench.press("j", "end")
    assert "50000 + x" in bench.screen and at_cursor(bench) == ["1 + NEEDLE"]


@pytest.mark.parametrize("size", [(20, 8), (80, 24), (200, 50)])
async def test_no_keys_take_the_cursor_off_the_screen(bench, size):
    files = {
        "a.py": hunks(OLD, [line * 9 for line in NEW[:9]] + NEW[9:]) + "\n\\ No newline at end of file",
        "d/gone": (hunks(OLD[:30], []), {"mode": "000000"}),
        "d/logo": ("", {"binary": True}),
    }
    comments = [comment("a.py", 5, "long " * 500), comment("d/gone", 3, removed=True), comment("other", 0)]
    bench.answers[ReadFile] = ["\n".join(NEW)] * 9
    await opened(bench, review(files, comments))
    bench.size = size
    keys = [*"jjjkk][npezv|f ", "page down", "page up", "home", "end"]
    for key in random.Random(1).choices(keys, k=200):
        await bench.press(key)
        assert "▌" in bench.screen, key
