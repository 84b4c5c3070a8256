"""A worktree's set-up: what runs, who must agree, and what the row shows meanwhile."""

from pathlib import Path

from agent_board.domain.errors import Code
from agent_board.protocol.starting import OfferSetUp, SaveSetUp
from support.landing import work
from support.rig import alive

SCRIPT = ".pi/agent-board-setup"


def log_of(row):
    log = Path(row["worktree"]["path"], "log")
    return log.read_text().split() if log.exists() else []


async def asked(tree):
    row = await tree.finish("task", worktree=True)
    assert SCRIPT in row["question"]
    return row["id"]


async def test_the_saved_command_runs_before_the_script_and_needs_no_trust(tree, repo):
    tree.commit({"package-lock.json": "", ".gitignore": "log\n"})
    offer = await tree.ask(OfferSetUp("src"))
    assert offer == {"command": "npm ci", "lock_files": ["package-lock.json"], "check": None}
    assert (await tree.refused(SaveSetUp(".", "a\0b"))).code is Code.INVALID
    await tree.ask(SaveSetUp("src", "echo command >> log"))
    assert await tree.ask(OfferSetUp(".")) is None
    assert log_of(await tree.finish("task", worktree=True, cwd=str(repo / "src"))) == ["command"]

    tree.commit({SCRIPT: "echo script >> log"})
    assert log_of(await tree.finish("task", worktree=True, trust=True)) == ["command", "script"]
    await tree.answer(declined := await asked(tree), "no")
    row = await tree.until(declined, state="idle")
    assert (log_of(row), row["notes"]) == (
        ["command"],
        [f"{SCRIPT} was not run, as the repository is not trusted."],
    )


async def test_the_check_is_offered_with_or_without_a_set_up_and_then_runs_after_the_first_task(tree, repo):
    tree.commit({"Makefile": "test:\n\ttrue\n"})
    assert await tree.ask(OfferSetUp("src")) == {"command": None, "lock_files": [], "check": "make test"}
    await tree.ask(SaveSetUp("src", check="test -e Makefile"))
    assert await tree.ask(OfferSetUp(".")) is None
    assert tree.row(await work(tree, "task"))["check"]["status"] == "passed"


async def test_a_check_that_names_an_ignored_program_is_warned_of_unless_a_set_up_may_make_it(tree, repo):
    async def notes(**options):
        return " ".join((await tree.ask(tree.dispatch("task", worktree=True, **options)))["notes"])

    for name in (".venv/bin/pytest", "src/tool"):
        (repo / name).parent.mkdir(parents=True, exist_ok=True)
        (repo / name).touch(0o755)
    tree.commit({".gitignore": ".venv\n"})
    tree.git("config", "agent-board.check", "src/tool && .venv/bin/pytest -q")
    assert "names .venv/bin/pytest, which git does not track" in await notes()
    assert "names ../.venv/bin/pytest," in await notes(check="../.venv/bin/pytest", cwd=str(repo / "src"))
    assert not await notes(check="src/tool --skip=.venv/bin/pytest")
    tree.git("config", "agent-board.setup", "true")
    assert not await notes()


async def test_a_yes_answers_every_row_and_holds_until_the_script_changes(tree, repo):
    tree.commit({SCRIPT: "echo one >> log", ".gitignore": "log\n"})
    first, second = await asked(tree), await asked(tree)
    await tree.answer(first, "yes")
    for session in (first, second):
        assert log_of(await tree.until(session, state="idle")) == ["one"]
    await tree.kill_and_restart()
    assert log_of(await tree.finish("task", worktree=True)) == ["one"]

    (repo / SCRIPT).write_text("echo two >> log")
    session = await asked(tree)
    # The yes is to what the user was asked about, not to what is there by the time that it runs.
    (repo / SCRIPT).write_text("echo three >> log")
    await tree.answer(session, "yes")
    assert not log_of(await tree.until(session, state="needs_input"))
    await tree.answer(session, "yes")
    assert log_of(await tree.until(session, state="idle")) == ["three"]


async def test_output_is_live_on_the_row_and_check_seconds_ends_the_set_up(tree, repo):
    tree.configure("check_seconds = 60")
    gate = tree.shell_gate()
    progress = r"printf 'Resolving\n10%%\r\033[32m90%% of left-pad\033[0m\n\033[?25h\n'"
    tree.git("config", "agent-board.setup", f"sleep 600 & echo $! > ~/pid; {progress}; {gate.command}")
    session = await tree.run("task", worktree=True)
    await tree.until(session, state="working", summary="Setting up: 90% of left-pad")
    await tree.reached(gate)
    row = await tree.settled(session, within=70)
    assert row["state"] == "failed"
    assert "ended after 60 s" in row["error"]
    started = int((tree.home / "pid").read_text())
    await tree.clock.until(lambda: not alive(started), "what it started to end")
    assert not Path(row["worktree"]["path"]).exists()
