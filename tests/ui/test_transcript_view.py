"""How the transcript draws each kind of item, in which colours, and how it is searched."""

import json
import re
from types import SimpleNamespace

import pytest
import trio
import urwid
from agent_board.actors.team import prompts
from agent_board.domain.environment import Environment
from agent_board.domain.rows.stream import LiveOutput, LiveTool
from agent_board.domain.session.state import State
from agent_board.domain.team.record import Card
from agent_board.pi import inquiry
from agent_board.pi.inquiry import PiSetups
from agent_board.pi.transcript import Said, ToolCall
from agent_board.protocol.output import ReadOutput
from agent_board.protocol.surroundings import DescribePi
from agent_board.protocol.transport.async_client import Streaming
from agent_board.ui.transcript import blocks, pi_theme, unrecorded
from agent_board.ui.transcript.pi_theme import ThemeFollower
from agent_board.ui.transcript.text_search import Needle
from agent_board.ui.transcript.view import TranscriptView
from attrs import asdict, evolve
from support.odd_texts import ODD_TEXTS
from support.simulation import row

WHITE, BLACK = "rgb:ffff/ffff/ffff", "rgb:0000/0000/0000"
NUMBERS = "".join(f"{number}\n" for number in range(101, 113))


def words(lines):
    """Returns the text of each line that has any, without a title's mark."""
    texts = (re.sub(r" {2,}[✓✗…] $", "", "".join(text for _, text in line)).strip() for line in lines)
    return list(filter(None, texts))


def done(name, output="", status="success", **arguments):
    return ToolCall("", name, arguments, status, output)


# Boxes


@pytest.mark.parametrize(
    ("call", "expected"),
    [
        (done("read", "text", path="a.py", offset=10, limit=40), ["read a.py:10-49"]),
        (done("read", "text", path="a.py"), ["read a.py"]),
        (done("read", "No such file", "error", path="a.py"), ["read a.py", "No such file"]),
        (done("grep", "a:1: x", pattern="x+", path="src", glob="*.c"), ["grep /x+/ in src (*.c)", "a:1: x"]),
        (done("find", "a.py", pattern="*.py"), ["find *.py in .", "a.py"]),
        (evolve(done("edit", "Replaced", path="a"), diff="-1 x\n+1 y"), ["edit a", "-1 x", "+1 y"]),
        (
            evolve(done("bash", NUMBERS, command="seq", timeout=9), seconds=61),
            ["$ seq (timeout 9s)", "… 7 earlier lines", "108", "109", "110", "111", "112", "Took 1m 1s"],
        ),
        (
            done("bash", f"{NUMBERS}\n\nCommand exited with code 3", "error", command="seq"),
            ["$ seq", "… 7 earlier lines", "108", "109", "110", "111", "112", "Command exited with code 3"],
        ),
        (
            evolve(
                done("codemode", "Script completed\nWall time 0.5 seconds\nOutput:\n\n96", code="go()"),
                nested=[evolve(done("read", path="a"), seconds=0.015), done("ls", "", "error")],
                seconds=0.5,
            ),
            ["codemode", "go()", "✓ read a 15ms", "✗ ls", "96", "Took 0.5s"],
        ),
    ],
)
def test_each_tool_has_the_form_that_pi_gives_it(call, expected):
    assert words(blocks.tool_call(call, 80, expanded=False)) == expected


@pytest.mark.parametrize("status", ["pending", "success", "error"])
def test_a_box_is_tinted_from_edge_to_edge_for_its_status(status):
    for line in blocks.tool_call(done("bash", "out", status, command="x"), 40, expanded=False):
        assert len("".join(text for _, text in line)) == 40
        assert all(style.endswith(f" on {status}") for style, _ in line)


def test_a_running_script_holds_the_calls_that_it_makes():
    live = LiveOutput(
        tools=[
            LiveTool("s", "codemode", 10, ended=13),
            LiveTool("s/1", "read a.py", 10, "s", failed=False, ended=10.25),
            LiveTool("s/2", "$ make", 11, "s", ended=13),
            LiveTool("other/1", "ls", 11, "other"),
        ]
    )
    call = unrecorded.up_to_date(ToolCall("s", "codemode", {}), live, row(state=State.WORKING))
    shown = words(blocks.tool_call(call, 80, expanded=False))
    assert shown == ["codemode", "✓ read a.py 250ms", "… $ make 2.0s", "Elapsed 3.0s"]


@pytest.mark.parametrize(
    ("stored", "expected"),
    [
        ("Fix **it**", ["❯ Fix it"]),
        ('<skill name="ship" location="/s">\nFirst, this.\n</skill>\n\nnow', ["❯ now", "[skill] ship"]),
        (
            prompts.for_new_holder(Card(7, "Add it", "p.md")),
            ["❯ You hold card 7: Add it", "[board] instructions"],
        ),
    ],
    ids=["typed", "skill", "card"],
)
def test_a_prompt_keeps_its_preamble_until_it_is_expanded(stored, expected):
    prompt = Said("user", stored)
    assert words(blocks.message(prompt, 80)) == expected
    assert ("First, " in " ".join(words(blocks.message(prompt, 80, expanded=True)))) == blocks.is_box(prompt)


@pytest.mark.parametrize("name", ["bash", "read", "write", "edit", "grep", "codemode", "\x1b[2J", ""])
@pytest.mark.parametrize("odd", ["\x1b]0;x\x07\x1b[2J\x9b\ud800日本\r\t", None, -1, [{}]], ids=ascii)
def test_odd_arguments_and_output_are_only_ever_text(name, odd):
    keys = ("command", "path", "pattern", "glob", "code", "content", "offset", "limit", "timeout")
    inner = ToolCall("", name, dict.fromkeys(keys, odd), "error", str(odd), seconds=0)
    call = evolve(inner, nested=[inner], diff=f"-{odd}\n+{odd}\n\n" if name == "edit" else None)
    for width, expanded in ((1, False), (7, True), (80, False)):
        lines = Needle("日").marked(blocks.tool_call(call, width, expanded=expanded), None)
        assert all(text.isprintable() for line in lines for _, text in line)


def test_odd_markdown_hides_nothing_of_a_prompt_or_a_thought():
    text = ODD_TEXTS["surplus cell"]
    thought = blocks.thought(text, None, 80, ongoing=False, folded=False)
    assert all("NEEDLE" in words(lines)[-1] for lines in (blocks.message(Said("user", text), 80), thought))


# Colours


def palette(colours, background=None):
    """Returns the rich foreground and background of each style, once urwid has accepted them all."""
    entries = pi_theme.palette(colours, colours, background)
    urwid.display.common.BaseScreen.register_palette(urwid.display.raw.Screen(), entries)
    return {name: (foreground, tint) for name, *_, foreground, tint in entries}


def test_pis_colours_become_the_palette_and_nonsense_is_passed_over():
    styles = palette(
        {
            "text": "\x1b[38;5;200m",
            "accent": "\x1b[38;5;5m",
            "muted": "\x1b[39m\x1b[2m",
            "error": "\x1b[38;5;999m",
            "warning": "\x1b[38;2;300;0;0m",
            "toolSuccessBg": "\x1b[48;2;1;2;3m",
        }
    )
    assert styles[" on plain"] == ("default", "default")
    assert styles["bold on success"] == ("h200,bold", "#010203")
    foregrounds = [styles[f"{style} on plain"][0] for style in ("accent", "dim", "bad", "warn")]
    assert foregrounds == ["dark magenta", "default,faint", "h167", "h172"]


@pytest.mark.parametrize(("background", "rounded_to"), [(WHITE, 255), (BLACK, 235)])
def test_the_tints_differ_in_256_colours_even_if_pis_do_not(background, rounded_to):
    tokens = ("userMessageBg", "toolPendingBg", "toolSuccessBg", "toolErrorBg")
    styles = palette(dict.fromkeys(tokens, f"\x1b[48;5;{rounded_to}m"), background)
    tints = [styles[f" on {surface}"][1] for surface in ("prompt", "pending", "success", "error")]
    levels = {urwid.AttrSpec("default", tint, 256).get_rgb_values()[3:] for tint in tints}
    assert [sum(each) > 384 for each in levels] == [background == WHITE] * 4


async def test_pi_is_asked_again_only_after_a_change_and_its_theme_is_remembered(
    bench, monkeypatch, tmp_path
):
    asked, palettes = [], []

    async def ask_pi(_environment, directory, _colours):
        asked.append(directory)
        return inquiry.PiSetup(plain={"accent": f"\x1b[38;5;{100 + len(asked)}m"})

    monkeypatch.setattr(inquiry, "ask_pi", ask_pi)
    setups, environment = PiSetups(), Environment({"PI_CODING_AGENT_DIR": str(tmp_path)}, "/")

    async def answer():
        return asdict(await setups.of(environment, "/p", (WHITE, BLACK)))

    bench.answers[DescribePi] = [answer] * 3
    context = bench.new_context(
        screen=SimpleNamespace(colours=lambda: (WHITE, BLACK), add_styles=palettes.append)
    )
    follower = ThemeFollower(context)
    for changes_settings in (False, False, True):
        if changes_settings:
            (tmp_path / "settings.json").touch()
        follower.follow("/p")
        await bench.press("unbound")
    ThemeFollower(context).use_last_known()
    accents = [entry[4] for entries in palettes for entry in entries if entry[0] == "accent on plain"]
    assert (len(asked), accents) == (2, ["h101", "h102", "h102"])


@pytest.mark.parametrize("pi", ["false", "true", "no-such-pi"])
async def test_a_pi_that_gives_no_answer_is_no_error(pi, tmp_path):
    variables = {"PATH": "/usr/bin:/bin", "AGENT_BOARD_PI": pi, "PI_CODING_AGENT_DIR": str(tmp_path)}
    assert await inquiry.ask_pi(Environment(variables, "/"), "/", (None, None)) is None


# Searching


def said(text):
    return {"role": "assistant", "content": text}


@pytest.fixture
def open_transcript(bench, tmp_path):
    async def open_with(*messages):
        file = tmp_path / "s"
        file.write_text("".join(json.dumps({"type": "message", "message": each}) + "\n" for each in messages))
        session = evolve(row(state=State.IDLE), session_file=str(file))
        bench.size, bench.output_file = (60, 20), file
        bench.navigator.open(TranscriptView(bench.new_context(), session))
        await trio.testing.wait_all_tasks_blocked()
        return bench.screen

    return open_with


def current_match(bench):
    """Returns the text of the first line of the current match."""
    lines = bench.navigator.widget.render(bench.size).content()
    line = next(each for each in lines if any(style == pi_theme.CURRENT_MATCH for style, _, _ in each))
    return b"".join(text for _, _, text in line).decode().strip()


async def test_a_search_goes_from_the_end_to_the_start_and_round_again(bench, open_transcript):
    await open_transcript(said("Pin one\n\npin two"), *(said(f"hay {n}") for n in range(200)), said("a PIN"))
    await bench.press("/", *"pin")
    assert "1 of 3" in bench.screen
    assert current_match(bench) == "a PIN"
    visited = []
    for keys in (["up"], ["enter", "n"], ["n"], ["p"]):
        await bench.press(*keys)
        visited.append(current_match(bench))
    assert visited == ["pin two", "Pin one", "a PIN", "Pin one"]
    assert "“pin” 3 of 3" in bench.screen
    await bench.press("esc")
    assert "Pin one" in bench.screen
    assert "3 of 3" not in bench.screen


@pytest.mark.parametrize("keys", [[], ["page up"] * 3], ids=["following", "scrolled"])
async def test_a_search_that_is_given_up_leaves_the_reader_where_they_were(bench, open_transcript, keys):
    await open_transcript(said("pin"), *(said(f"hay {n}") for n in range(200)))
    await bench.press(*keys)
    before = bench.screen
    await bench.press("/", *"pin.*")
    assert "no match" in bench.screen
    await bench.press("esc")
    assert bench.screen == before


async def test_a_box_opens_for_a_match_that_it_hides(bench, open_transcript):
    assert "102" not in await open_transcript({"role": "bashExecution", "command": "seq", "output": NUMBERS})
    await bench.press("/", *"102")
    assert current_match(bench) == "102"
    await bench.press("enter", "esc")
    assert "102" in bench.screen


@pytest.mark.parametrize(
    ("text", "wanted"),
    [
        ("The **total** is `a*b`.", "total is"),
        ("The **total** is `a*b`.", "a*b"),
        ("x" * 50 + " broken over lines", "broken over"),
        ("x" * 40_000 + " in the middle " + "x" * 40_000, "the middle"),
    ],
    ids=["marks", "literal", "wrapped", "left out"],
)
async def test_text_is_found_as_it_is_read(bench, open_transcript, text, wanted):
    await open_transcript(said(text))
    await bench.press("/")
    bench.navigator.top.paste(wanted)
    await trio.testing.wait_all_tasks_blocked()
    assert "1 of 1" in bench.screen
    assert wanted.split()[0] in current_match(bench)


@pytest.mark.parametrize("searches_first", [False, True])
async def test_a_search_finds_what_is_being_streamed(bench, open_transcript, tmp_path, searches_first):
    await open_transcript(said("hay"))
    view = bench.navigator.top

    async def stream(text):
        view.after_update(Streaming("s", LiveOutput(responding=bool(text), text=text)))
        await trio.testing.wait_all_tasks_blocked()

    text = "pin one\n\n" + "hay\n\n" * 40 + "pin two"
    await stream("" if searches_first else text)
    await bench.press("/", *"pin", "enter")
    await stream(text)
    await stream(text + "\n\npin three")
    assert "1 of 2" in bench.screen
    assert current_match(bench) == "pin two"
    with (tmp_path / "s").open("a") as file:
        file.write(json.dumps({"type": "message", "message": said(text + "\n\npin three")}) + "\n")
    await stream("")
    assert current_match(bench) == "pin two"
    await bench.press("n")
    assert current_match(bench) == "pin one"


async def test_a_later_key_ends_the_way_to_the_start(bench, open_transcript):
    await open_transcript(*(said(f"hay {n} " + "x" * 900) for n in range(2000)))
    bench.keyboard.take(["home", "end"], [])
    await trio.testing.wait_all_tasks_blocked()
    assert "scrolled" not in bench.screen


async def test_a_search_begins_again_in_another_file(bench, open_transcript, tmp_path):
    await open_transcript(said("pin"))
    await bench.press("/", *"pin", "enter")
    bench.output_file = tmp_path / "new"
    await bench.press("unbound")
    assert "no match" in bench.screen


async def test_it_says_when_there_is_no_supervisor_and_asks_for_none(bench, open_transcript):
    bench.requests.offline_reason = "The supervisor was stopped."
    assert "The supervisor was stopped." in await open_transcript(said("pin"))
    assert ReadOutput.in_passing
