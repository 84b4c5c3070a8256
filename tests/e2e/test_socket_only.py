"""A client needs nothing of the supervisor's but a stream of bytes to it."""

import json
import shlex
import subprocess
import sys

import pytest
import trio
from agent_board.cli.main import agent_board
from agent_board.protocol.output import ReadOutput, bytes_in
from agent_board.protocol.transport.async_client import LiveClient
from agent_board.protocol.transport.blocking_client import Client
from agent_board.protocol.transport.routes import PipedRoute
from agent_board.protocol.watching import Show
from support.confinement import needs_bubblewrap
from support.rig import COMMAND, bash

# These manage the supervisor or the installation, or run a program in a worktree.
NEED_FILES = {"supervisor", "doctor", "demo", "install-extension", "exec"}
RELAY = """
import os, socket, sys, threading
supervisor = socket.socket(socket.AF_UNIX)
supervisor.connect(sys.argv[1])
def answers():
    while data := supervisor.recv(65536):
        sys.stdout.buffer.write(data)
        sys.stdout.flush()
    os._exit(0)
threading.Thread(target=answers).start()
while data := os.read(0, 65536):
    supervisor.sendall(data)
os._exit(0)
"""


@pytest.fixture
def blind(rig):
    """The command, in a place where the store, Pi's folder and the worktrees are empty."""
    rig.cli("supervisor", "start")
    rig.trees.mkdir(exist_ok=True)
    hidden = [word for folder in (rig.agent, rig.trees) for word in ("--tmpfs", str(folder))]
    return ["bwrap", "--dev-bind", "/", "/", *hidden, str(COMMAND)]


@needs_bubblewrap
def test_every_verb_works_without_the_supervisors_files(rig, repo, model, blind, github):
    used = set()

    def verb(*arguments):
        used.add(arguments[0])
        options = {"env": rig.env, "cwd": repo, "stdin": subprocess.DEVNULL, "timeout": 60}
        done = subprocess.run([*blind, *map(str, arguments)], capture_output=True, text=True, **options)
        assert done.returncode == 0, done.stderr
        return done.stdout.strip()

    (rig.agent / "agents").mkdir()
    (rig.agent / "agents/poet.md").write_text("---\nname: poet\ndescription: Rhymes\n---\nRhyme.\n")
    rig.git("config", "agent-board.check", "true")
    model.on("task", bash("echo new > new.txt; echo other > other.txt"), "Which one should I use?")

    session = verb("run", "--worktree", "task")
    job = verb("run", "--shell", "echo printed")
    rig.until(session, state="needs_input")
    verb("answer", session, "This")
    verb("reply", session, "more")
    verb("wait", session, job)
    assert "Heard: more" in verb("logs", session)
    assert verb("logs", "-f", job) == "printed"
    assert "+new" in verb("diff", session)
    assert "Rhymes" in verb("agents")
    assert verb("path", session) == rig.show(session)["cwd"]
    for arguments in (["list"], ["show", session], ["search", "more"]):
        assert session in verb(*arguments)
    verb("history", session)
    verb("usage")
    verb("clean")
    verb("comment", "add", session, "new.txt:1", "Why?")
    verb("discard", session, "other.txt")
    for name in ("check", "commit", "push", "pin", "unpin"):
        verb(name, session)
    verb("review", session)
    verb("wait", session)
    (plan := rig.home / "plan.toml").write_text("[tasks.one]\nprompt = 'Talk'")
    assert "Talk" in verb("plan", "show", verb("plan", "start", plan))
    verb("set", session, "--tag", "blind")
    verb("rename", session, "Renamed")
    fork = verb("fork", session)
    verb("merge", session)
    assert (repo / "new.txt").exists()
    verb("unmerge", session)
    verb("sync", session)
    rig.git("push", "origin", "main:release")
    rig.git("branch", "--set-upstream-to=origin/release")
    verb("pr", session)
    github.pulls[0].ci("FAILURE", "It broke")
    assert "It broke" in verb("ci", session)
    for name in ("stop", "rm", "restore", "done"):
        verb(name, fork)
    verb("resume", job)
    verb("pick", verb("run", "--models", "large,large", "try").split()[0])
    verb("card", "add", "A card")
    verb("claim", session, "src")
    verb("release", session)
    verb("mail", "send", session, "Hello")
    outside = rig.agent / "outside.jsonl"
    outside.write_text(json.dumps({"type": "session", "version": 3, "id": "old", "cwd": str(repo)}) + "\n")
    verb("adopt", outside)
    (rig.store / "views").mkdir()
    verb("import", rig.store)
    verb("completions", "bash")
    verb("machine", "list")
    verb("move", session, "--to", "here")
    with subprocess.Popen([*blind, "events"], env=rig.env, stdout=subprocess.PIPE) as events:
        assert "id" in json.loads(events.stdout.readline())
        rig.cli("supervisor", "stop")
        try:
            assert events.wait(60) == 1
        finally:
            events.kill()
    assert set(agent_board.list_commands(None)) - used == NEED_FILES | {"events", "attach"}


@needs_bubblewrap
def test_the_board_works_without_the_supervisors_files(rig, repo, model, terminal, blind):
    rig.configure('[keys]\ntranscript = "T"')
    (rig.agent / "prompts").mkdir()
    (rig.agent / "prompts/mend.md").write_text("Mend this: $@")
    model.on("task", bash("echo fresh > only-there.txt"), "All written")
    rig.finish("echo print''ed", "--shell", "--name", "job")
    rig.finish("task", "--worktree")

    board = terminal(shlex.join(blind))
    board.selected("task")
    board.press("T")
    board.see("$ echo fresh", "All written")
    board.escape("$ echo fresh")
    board.press("D")
    board.escape("fresh")
    board.press("Space")
    board.type("/men")
    board.see("/mend")
    board.press("C-u")
    board.type("see @only")
    board.see("→ only-there.txt")
    board.press("C-u")
    board.escape("send")
    board.press("Enter")
    board.see("large •")
    board.press("C-]")
    board.selected("task")
    board.press("Down")
    board.selected("job")
    board.press("Enter")
    board.see("exit status 0", "printed")


async def test_both_clients_reach_the_supervisor_through_a_commands_pipes(rig, nursery):
    job = rig.finish("echo printed", "--shell")["id"]
    route = PipedRoute([sys.executable, "-c", RELAY, str(rig.address.socket)])
    blocking = Client(route)
    assert bytes_in(blocking.ask(ReadOutput(job))) == b"printed\n"
    blocking.close()

    async def drain(updates):
        async for _ in updates:
            pass

    live = LiveClient(route)
    nursery.start_soon(live.run)
    nursery.start_soon(drain, live.updates)
    with trio.fail_after(60):
        assert (await live.ask(Show(job)))["exit_status"] == 0
