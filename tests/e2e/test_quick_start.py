"""A task from the board finds its worktree checked out and its Pi running, and leaves nothing if abandoned."""

import os
import signal

import psutil
from support.confinement import needs_bubblewrap
from support.rig import alive, bash, eventually


def spare_pi(rig):
    return eventually(
        lambda: rig.processes(lambda p: p.name() == "pi" and "AGENT_BOARD_WORKER" in p.environ())
    )[0]


def give_pi_a_server(rig):
    rig.extension(
        'pi.on("session_start", async () => {'
        '(await import("node:child_process")).spawn("sleep", ["600"], {detached: true, stdio: "ignore"}); });'
    )


def server_of_spare(rig):
    return eventually(lambda: rig.processes(lambda p: p.cmdline() == ["sleep", "600"]))[0].pid


def traces(rig):
    folders = [*rig.store.glob("trees/*"), *rig.store.glob("locks/*"), *rig.project.glob(".git/worktrees/*")]
    return [*folders, *rig.git("for-each-ref", "refs/heads/board").split()]


def test_the_pi_that_started_while_typing_works_on_the_current_tip_unless_it_is_outdated(
    rig, repo, model, terminal
):
    (repo / ".git/info/exclude").write_text("AGENTS.md\n")
    (repo / "AGENTS.md").write_text("A rule that git ignores.")
    model.on("task", bash("cat late.txt; git branch --show-current"), "Read it")
    board = terminal()
    board.see("scripted/large")
    board.type("the task")
    spare = spare_pi(rig)
    rig.commit({"late.txt": "committed meanwhile\n"})
    board.press("Enter", "Enter")
    board.see("Read it")
    row, sent = rig.show("the task"), str(model.requests[0].body)
    branch = row["worktree"]["branch"]
    assert (row["pid"], rig.said("the task", "toolResult")) == (
        spare.pid,
        [f"committed meanwhile\n{branch}\n"],
    )
    assert "A rule that git ignores." in sent and f"on the branch board/the-task-{row['id']};" in sent

    rig.cli("stop", "the task")
    give_pi_a_server(rig)
    board.type("another")
    server = server_of_spare(rig)
    (repo / "AGENTS.md").write_text("A later rule.")
    board.press("Enter", "Enter")
    board.see("Heard: another")
    assert not alive(server)
    assert "A later rule." in str(model.requests[-1].body)


def test_nothing_is_left_of_a_text_that_was_erased_or_whose_board_or_supervisor_was_killed(
    rig, repo, terminal
):
    def is_clean(server):
        return not (alive(server) or traces(rig))

    give_pi_a_server(rig)
    board = terminal()
    board.see("scripted/large")
    board.type("erased")
    server = server_of_spare(rig)
    board.press("C-u")
    board.escape("New task")
    eventually(lambda: is_clean(server))

    board.type("i the supervisor dies")
    server, spare = server_of_spare(rig), spare_pi(rig)
    rig.kill_supervisor()
    # The board starts the next one.
    eventually(lambda: is_clean(server) and not alive(spare.pid))

    board.press("C-u")
    board.escape("New task")
    board.type("i the board dies")
    server = server_of_spare(rig)
    (process,) = psutil.Process(int(board.ask("#{pane_pid}"))).children()
    os.kill(process.pid, signal.SIGKILL)
    eventually(lambda: is_clean(server))
    assert rig.rows() == []


@needs_bubblewrap
def test_a_confined_pi_that_started_while_typing_commits_on_its_branch(rig, repo, model, terminal):
    rig.configure("sandbox = true")
    model.on("task", bash("touch ~/stray; cp late.txt copy; git add .; git commit -m Mine"), "Committed")
    board = terminal()
    board.see("scripted/large")
    board.type("the task")
    spare = spare_pi(rig)
    rig.commit({"late.txt": "committed meanwhile\n"})
    board.press("Enter", "Enter")
    board.see("Committed")
    row = rig.settled("the task")
    assert row["pid"] in (spare.pid, spare.ppid())
    assert not (rig.home / "stray").exists()
    rig.cli("merge", row["id"])
    assert rig.git("show", "--format=%s", "--name-only").split() == ["Mine", "copy"]
