"""Completing an @ or a / in the task box and the reply boxes."""

import os
import subprocess

import pytest
import trio
import trio.testing
from agent_board.domain.environment import Environment
from agent_board.domain.rows.row import OpenDialog, WorktreeView
from agent_board.protocol.board_state import Recall
from agent_board.protocol.sessions import Act
from agent_board.protocol.starting import DescribeCheckout, Dispatch, ListAgents, ListModels
from agent_board.protocol.surroundings import DescribePi, ListPaths
from agent_board.protocol.wire import to_json
from agent_board.ui.completion.name_search import NameSearch
from agent_board.ui.home.footer import footer
from agent_board.workspace import path_listing
from attrs import evolve
from support.bench import WholeBoard
from support.simulation import row

PATHS = [
    "Makefile",
    "README.md",
    "explore",
    "my docs/",
    "src/",
    "my docs/a plan.md",
    "src/app.py",
    "src/lib.py",
]
COMMANDS = {"skill:verify": "Runs the checks", "fix": "Fixes a bug", "model": "Hidden by Pi's own", "a b": ""}
VARIABLES = {"PATH": os.environ["PATH"], "GIT_CONFIG_NOSYSTEM": "1"}


class Sources:
    """Stands in for git and Pi, and notes what each was asked about."""

    def __init__(self):
        self.listed, self.asked_pi, self.may_answer = [], [], trio.Event()
        self.may_answer.set()

    async def list_paths(self, request):
        self.listed.append(request.cwd)
        await self.may_answer.wait()
        return PATHS

    async def describe_pi(self, request):
        self.asked_pi.append(request.cwd)
        await self.may_answer.wait()
        return {"commands": COMMANDS, "plain": {}, "boxed": {}}


@pytest.fixture
def sources(bench, monkeypatch):
    async def at_once(function, *arguments, **_):
        return function(*arguments)

    monkeypatch.setattr(trio.to_thread, "run_sync", at_once)
    sources = Sources()
    bench.handlers |= {ListPaths: sources.list_paths, DescribePi: sources.describe_pi}
    return sources


@pytest.fixture
async def board(bench, sources, tmp_path):
    bench.answers |= {
        Recall: [{"history": ["first", "read @src/a"]}],
        Dispatch: [to_json(row())],
        Act: [to_json(row())] * 3,
        DescribeCheckout: [trio.sleep_forever],
        ListAgents: [{"explore": "Reads the code", "code": "Writes it", "v1.2": "Has no @name"}],
        ListModels: [{"default": None, "scoped": [], "models": []}],
    }
    board = WholeBoard(bench, environment=Environment({"HOME": str(tmp_path)}, str(tmp_path)))
    await board.home.restore(None)
    return board


def typed(bench):
    return bench.navigator.top.editor.value


def in_worktree(session_id, status="ready"):
    tree = WorktreeView(f"/trees/{session_id}", "branch", None, "main", status)
    return evolve(row(session_id), cwd=f"{tree.path}/src", project="/p", worktree=tree, unread=False)


@pytest.mark.parametrize(
    ("keys", "text"),
    [
        ([*"see @app", "tab"], "see src/app.py "),
        ([*"(@LIB", "tab"], "(src/lib.py "),
        ([*"see @s/lb", "tab"], "see src/lib.py "),
        ([*"see @sr", "tab", "down", "enter"], "see src/lib.py "),
        ([*"see @sr", "tab", *" now"], "see src/ now"),
        ([*"see @sr", "tab", *"li", "tab"], "see src/lib.py "),
        ([*"see @my", "tab", "tab", *"now"], 'see "my docs/a plan.md" now'),
        ([*'see @"a pl', "tab"], 'see "my docs/a plan.md" '),
        ([*"see  now", *["left"] * 4, *"@rea", "tab", "x"], "see README.md xnow"),
        ([*"@ex", "tab"], "@explore "),
        ([*"@ex", "down", "tab"], "explore "),
        ([*"@Make", "tab"], "Makefile "),
        ([*"see @Make", "tab"], "see Makefile "),
        ([*"see @cod", "tab"], "see @cod"),
        ([*"@v1", "tab"], "@v1"),
        ([*"me@app", "tab"], "me@app"),
        ([*"!cat @app", "tab"], "!cat @app"),
        ([*"/ver", "tab"], "/skill:verify "),
        ([*"/skill:", "tab"], "/skill:verify "),
        ([*"@code /f", "tab"], "@code /fix "),
        ([*"then /f", "tab"], "then /f"),
        ([*"/mode", "tab"], "/mode"),
        ([*"see @[(*\\^-", "tab"], "see @[(*\\^-"),
        ([*"see @a", "esc", "p", "tab", "tab"], "see src/app.py "),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
async def test_what_a_task_is_completed_to(bench, board, keys, text):
    await bench.press("i", *keys)
    assert typed(bench) == text


@pytest.mark.parametrize("text", ["mail me@app", "see @app", "see @src/app.py", "/f", "/fix", "/etc/hosts"])
async def test_enter_sends_what_was_typed_whatever_is_offered(bench, board, text):
    board.show(row())
    await bench.press("r", *text, "enter", "esc", "i", *text, "enter", "enter")
    assert [request.command.text for request in bench.sent(Act) if hasattr(request.command, "text")] == [text]
    assert [request.task.prompt for request in bench.sent(Dispatch)] == [text]


@pytest.mark.parametrize(
    ("text", "agent", "prompt"),
    [
        ("@Makefile go", None, "@Makefile go"),
        ("@explore go", "explore", "go"),
        ("@nobody go", "nobody", "go"),
    ],
)
async def test_a_leading_file_is_not_taken_for_an_agent(bench, board, tmp_path, text, agent, prompt):
    for name in ("Makefile", "explore"):
        (tmp_path / name).touch()
    await bench.press("i", *text, "enter", "enter")
    assert [(each.task.launch.agent, each.task.prompt) for each in bench.sent(Dispatch)] == [(agent, prompt)]


async def test_escape_closes_the_list_for_the_word_and_then_the_box(bench, board):
    await bench.press("i", *"@")
    assert "→ @code     agent: Writes it" in bench.screen
    await bench.press("esc", "e")
    assert "completes" not in bench.screen
    assert "New task" in bench.screen
    await bench.press(*" @")
    assert "→ Makefile" in bench.screen
    await bench.press("esc", "esc")
    assert "New task" not in bench.screen


async def test_a_recalled_task_opens_no_list_to_catch_the_arrows(bench, board):
    await bench.press("i", "up", "up")
    assert typed(bench) == "first"


async def test_keys_do_not_wait_for_offers_and_pi_is_asked_only_after_a_slash(bench, board, sources):
    sources.may_answer = trio.Event()
    await bench.press("i", *"see a/b @app")
    assert (len(sources.listed), sources.asked_pi) == (1, [])
    await bench.press("ctrl u", *"/ve", "tab")
    assert "Asking Pi" in bench.screen
    sources.may_answer.set()
    await trio.testing.wait_all_tasks_blocked()
    assert (typed(bench), len(sources.asked_pi)) == ("/skill:verify ", 1)


@pytest.mark.parametrize(("status", "folder"), [("ready", "/trees/a/src"), ("merged", "/p/src")])
async def test_a_reply_has_its_sessions_files_and_its_projects_commands(
    bench, board, sources, status, folder
):
    board.show(in_worktree("a", status))
    await bench.press("r", *"@ex", "tab", "ctrl a", *"/f", "tab")
    assert (typed(bench), sources.listed, sources.asked_pi) == ("/fix explore ", [folder], ["/p/src"])


async def test_tab_in_a_word_never_leads_to_another_session(bench, board):
    board.show(in_worktree("a"), evolve(in_worktree("b"), unread=True))
    board.sessions.select("a")
    await bench.press("r", *"@zzz", "tab")
    assert board.sessions.selected.id == "a"
    await bench.press(" ", "tab")
    assert board.sessions.selected.id == "b"


async def test_the_answer_to_a_dialog_is_offered_no_commands(bench, board, sources):
    board.show(evolve(row(), dialog=OpenDialog("d", "input")))
    await bench.press("r", *"/f", "tab", *" @app", "tab")
    assert (typed(bench), sources.asked_pi) == ("/f src/app.py ", [])


async def test_a_reply_to_several_is_completed_from_their_project(bench, board, sources):
    board.show(in_worktree("a"), in_worktree("b"))
    await bench.press("m", "a", "r", *"@app", "tab", "enter")
    assert ([each.command.text for each in bench.sent(Act)], sources.listed) == (
        ["src/app.py "] * 2,
        ["/p/src"],
    )


def make(folder, *names):
    for name in names:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).touch()


async def all_in(folder):
    return (await path_listing.paths_in(str(folder), VARIABLES))[:100]


async def test_the_files_are_those_that_git_sees(tmp_path):
    make(tmp_path, "src/kept.py", "old/gone.py")
    for command in (["init", "-q"], ["add", "."], ["config", "core.fsmonitor", "touch ran; false"]):
        subprocess.run(["git", *command], cwd=tmp_path, env=VARIABLES, check=True)  # noqa: ASYNC221
    (tmp_path / "old/gone.py").unlink()
    (tmp_path / ".gitignore").write_text("build\n")
    make(tmp_path, "build/out", "-é\u202f 日.md", "two\nlines", "\x1b[31m", "\u202eevil")
    assert await all_in(tmp_path) == ["-é\u202f 日.md", "src/", ".gitignore", "src/kept.py"]
    assert (await all_in(tmp_path / "src"), await all_in(tmp_path / "build")) == (["kept.py"], ["out"])
    assert not (tmp_path / "ran").exists()


async def test_outside_git_the_folder_is_walked(tmp_path):
    make(tmp_path, "a/b/c.txt", "node_modules/x/y.js", ".cache/z")
    (tmp_path / "loop").symlink_to(tmp_path)
    assert await all_in(tmp_path) == ["a/", "loop", "node_modules/", ".cache/", "a/b/", "a/b/c.txt"]
    assert await all_in(tmp_path / "missing") == []


def test_the_best_match_comes_first_among_twenty_thousand():
    paths = [f"cafe{number % 100}/chart_of_everything_{number}.py" for number in range(20_000)]
    best = ["z/Cafe\u0301.py", "z/old_café.py", "café/z.py", "z/c_a_f_é.py"]
    assert NameSearch([*paths, *reversed(best)], "/").find("café", 50) == best


@pytest.mark.parametrize(
    ("keys", "expected"),
    [
        (["r", *"see"], ["enter send", "tab next for you", "esc back"]),
        (["r", *"@s"], ["enter send", "tab complete", "esc close list"]),
        (["r", *"@s", "down"], ["enter complete", "tab complete", "esc close list"]),
        (["r", *"@s", "esc"], ["enter send", "tab complete", "esc back"]),
        (["i", *"@s", "down"], ["enter complete", "esc close list"]),
        (["i", *"go", "enter"], ["enter start"]),
        (["i", *"go", "enter", "up"], ["enter change"]),
    ],
)
async def test_the_footer_says_what_each_key_would_do_now(bench, board, keys, expected):
    board.show(in_worktree("a"))
    await bench.press(*keys)
    view = bench.navigator.top
    (line,) = footer(None, board.keymap, view.context, board.sessions, 200, view.reworded_hints())
    assert set(expected) <= set("".join(text for _, text in line).strip().split("  "))


async def test_what_is_typed_over_a_recalled_task_outlasts_the_arrow_keys(bench, board):
    await bench.press("i", *"draft", "up", "ctrl c", *"new words", "up", "down")
    assert typed(bench) == "new words"
    await bench.press("down")
    assert typed(bench) == "draft"


async def test_starting_a_recalled_task_keeps_the_draft_among_the_earlier_tasks(bench, board):
    await bench.press("i", *"draft", "up", "up", "enter", "enter")
    assert ([request.task.prompt for request in bench.sent(Dispatch)], typed(bench)) == (["first"], "")
    recalled = []
    for _ in range(4):
        await bench.press("up")
        recalled.append(typed(bench))
    assert recalled == ["first", "draft", "read @src/a", "read @src/a"]


async def test_a_draft_of_any_length_outlasts_the_start_of_a_recalled_task(bench, board):
    long_draft = "word " * 5000
    await bench.press("i")
    editor = bench.navigator.top.editor
    editor.paste(long_draft)
    await bench.press("up", "up", "enter", "enter", "up", "up")
    assert [request.task.prompt for request in bench.sent(Dispatch)] == ["first"]
    assert editor.value == long_draft


async def test_a_reply_to_several_keeps_its_draft_until_it_is_sent(bench, board):
    board.show(in_worktree("a"), in_worktree("b"))
    await bench.press("m", "a", "r", "enter", *"one\\", "enter", *"@s", "esc", "esc")
    assert not bench.sent(Act)
    await bench.press("r", "enter", "r")
    assert ([each.command.text for each in bench.sent(Act)], typed(bench)) == (["one\n@s"] * 2, "")
