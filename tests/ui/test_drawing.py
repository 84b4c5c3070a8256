"""The board's parts that need no terminal."""

import json
import re

import pytest
import urwid
from agent_board.domain.rows.filters import parse_filter
from agent_board.domain.session.state import State
from agent_board.domain.task import Launch
from agent_board.domain.text import error_gist
from agent_board.protocol.transport.attachment import DetachKeys
from agent_board.ui.context.keymap import urwid_name
from agent_board.ui.context.session_list import SessionList
from agent_board.ui.keys import keymap_with
from agent_board.ui.kit import markdown
from agent_board.ui.kit.editor import Editor
from agent_board.ui.kit.lines import fit, line_width, wrap
from hypothesis import example, given
from hypothesis import strategies as st
from support.bench import open_conversation
from support.simulation import row

urwid.set_encoding("utf-8")
AWKWARD = st.text(st.sampled_from("ab |-*`#>1.\n\t日é\u0301\x1b[\u202e\u1100😀"), max_size=80)


@given(AWKWARD, st.integers(4, 30))
@example("\u1100" * 60, 10)
def test_any_text_fits_and_holds_no_control_sequence(text, width):
    for line in (*wrap([("", text)], width), *markdown.render(text, width), [("", text)]):
        fitted = fit(line, width)
        assert line_width(fitted) == width
        assert not re.search("[\x00-\x1f\u202e]", "".join(part for _, part in fitted))


def test_a_paste_is_deleted_whole_and_a_cleared_text_can_be_had_back():
    editor = Editor()
    editor.value = "see "
    editor.paste("line\n" * 3000)
    for key in ("left", "x", "right"):
        editor.keypress((80,), key)
    editor.clear()
    editor.keypress((80,), "ctrl y")
    assert editor.value == "see x" + "line\n" * 3000
    editor.keypress((80,), "backspace")
    assert editor.value == ""


def test_every_default_key_reaches_its_action():
    keymap = keymap_with({})
    for binding in keymap_with({}).bindings:
        # One without a key is in the menu.
        for context in binding.contexts if binding.keys else ():
            assert {keymap.action(context, urwid_name(key)) for key in binding.keys} == {binding.action}, (
                context,
                binding,
            )


def test_a_letter_is_never_a_command_while_typing():
    keymap = keymap_with({"back": ("b",), "done": ("a",)})
    assert (keymap.action("list", "b"), keymap.action("input", "b"), keymap.action("peek", "b")) == (
        "back",
        None,
        None,
    )
    assert "select_all" in keymap.shadowed()[0]


@pytest.mark.parametrize(
    ("reads", "found"),
    [
        ([b"ab\x1d"], 2),
        ([b"\x1b[93;5u"], 0),
        ([b"\x1b[93;", b"133:1u"], 0),
        ([b"\x1b[27;5;93~"], 0),
        ([b"\x1b[93;5:3u"], None),
        ([b"\x1b[1098::93;5u"], 0),
        ([b"\x1b[1098:1066:93;133:", b"1u"], 0),
        ([b"\x1b[43::93;5u"], None),
        ([b"\x1b[20", b"0~", b"\x1d"], None),
        ([b"\x1b[200~\x1d\x1b[201~", b"\x1d"], 0),
    ],
)
def test_the_detach_key_is_found_in_every_encoding_but_not_in_a_paste(reads, found):
    keys = DetachKeys(["ctrl+]", "left"])
    assert [keys.find(read) for read in reads][-1] == found


@given(
    st.lists(st.tuples(st.sampled_from("abcde"), st.sampled_from(list(State)), st.booleans())),
    st.sampled_from(["", "s:queued"]),
)
def test_the_selection_follows_its_session_through_any_regrouping(changes, text):
    board = SessionList()
    board.folded = {"Failed", "Done"}
    board.update(map(row, "abcde"))
    board.set_filter(text)
    board.move(2)
    selected = board.selected.id
    for key, state, pinned in changes:
        board.update([row(key, state=state, pinned=pinned)])
        assert board.selected.id == selected


@pytest.mark.parametrize(
    ("text", "matches"),
    [
        ("s:Needs input a:rev t:UI p:p is:unread", True),
        ('s:"needs_input"', True),
        ("s:running,done", False),
        ("#12", False),
        ("#123 example.com/x", True),
        ("t:u", False),
    ],
)
def test_filters(text, matches):
    fields = {
        "launch": Launch(agent="review"),
        "tags": ("ui",),
        "refs": ("#123", "https://example.com/x"),
        "unread": True,
    }
    assert parse_filter(text)(row(state=State.NEEDS_INPUT, **fields)) is matches


async def test_paging_through_a_long_transcript_misses_nothing(bench, tmp_path):
    session = row(state=State.IDLE)
    entries = (
        {
            "type": "message",
            "id": f"m{n}",
            "parentId": f"m{n - 1}" if n else None,
            "message": {"role": "user", "content": f"<{n}>"},
        }
        for n in range(300)
    )
    (tmp_path / "s").write_text("".join(json.dumps(entry) + "\n" for entry in entries))
    view = await open_conversation(bench, session, tmp_path / "s")

    def shown():
        return [int(n) for n in re.findall(r"<(\d+)>", b"".join(view.render((40, 24)).text).decode())]

    for action, end in (("page_up", 0), ("page_down", 299)):
        seen = set(shown())
        for _ in range(70):
            view.move(action)
            seen.update(shown())
        assert seen == set(range(300))
        assert end in shown()
    await view.go_to_start()
    assert shown()[0] == 0
    view.go_to_end()
    assert shown()[-1] == 299


@pytest.mark.parametrize(
    ("error", "shown"),
    [
        ('529 {"type":"error","error":{"type":"x","message":"Too \\"busy\\""},"id":"1"}', '529: Too "busy"'),
        ('401: {"message":"The key expired"}', "401: The key expired"),
        ('OpenAI API error (429): {"message":"No credit","code":"x"}', "429: No credit"),
        ('{"error":{"message":"{\\"error\\":{\\"message\\":\\"Quota\\"}}","code":429}}', "Quota"),
        (
            '429: {"message":"Provider returned error","metadata":{"raw":"Upstream is busy"}}\nmore',
            "429: Upstream is busy",
        ),
        ('400 {"error":{"message":"[1308][Limit reached]"}}', "400: [1308][Limit reached]"),
        ('got status: INTERNAL. {"error":{"message":"It broke"}}', "It broke"),
        ('Provider returned error\n{"error":{"message":"It broke"}}', "It broke"),
        ('500 {"message":"bad \\q"}', None),
        ('The check failed: {"message":"no"}', None),
    ],
)
def test_a_providers_error_is_summed_up_by_its_message(error, shown):
    assert error_gist(error) == (shown or error)


def test_a_users_key_holds_in_every_view_that_has_its_action():
    keymap = keymap_with({"merge": ("y",)})
    assert {keymap.action(context, "y") for context in ("list", "select", "diff", "cards")} == {"merge"}
    assert "those of: sign." in keymap.shadowed()[0]


def test_the_actions_that_have_lost_their_keys_are_named_in_one_warning():
    (warning,) = keymap_with({"pin": ("V",), "rename": ("ctrl+o",)}).shadowed()
    assert "review, shell." in warning


def test_the_lines_of_a_box_start_under_its_first_word():
    editor = Editor()
    editor.value = "one two three\n\nfour"
    drawn = editor.render((12,), focus=True)
    assert [line.decode().rstrip() for line in drawn.text] == [" ❯ one two", "   three", "", "   four"]
    assert drawn.cursor == (7, 3)
    for key in ("up", "up", "home", "x"):
        editor.keypress((12,), key)
    assert editor.value.replace("x", "") == "one two three\n\nfour"
    assert editor.get_cursor_coords((12,))[0] == 4


@given(AWKWARD, st.integers(4, 30), st.lists(st.sampled_from(["up", "down", "left", "home", "end"])))
def test_the_caret_stays_in_the_box(text, width, keys):
    editor = Editor("a placeholder")
    editor.value = text
    for key in ("end", *keys):
        editor.keypress((width,), key)
        drawn = editor.render((width,), focus=True)
        assert drawn.cursor[0] < width
        assert drawn.cursor[1] < drawn.rows() == editor.rows((width,))
