"""Prints the figures of docs/reference/performance.md. Run it through scripts/benchmark."""

import json
import os
import signal
import sys
import threading
import time
from collections.abc import Callable
from contextlib import closing
from functools import partial
from itertools import pairwise
from pathlib import Path
from statistics import median

from agent_board.demo.model import Turn, call
from agent_board.domain.text import plural
from agent_board.domain.worktree import Target, Worktree
from agent_board.protocol.board_state import Remember
from agent_board.workspace import checkouts
from agent_board.workspace.making import worktrees
from agent_board.workspace.runner import Git
from confinement import confinement
from every_verb import every_verb
from instruments import (
    Screen,
    bare_pi,
    cpu_seconds,
    fill,
    megabytes,
    now,
    open_board,
    report,
    repository,
    spawn_time,
    typical,
    until_request,
)
from landing import landing
from large_diff import diff
from machines import machines, many_machines, moves, scaling_out
from many_tasks import growth, night, thirty, thousand
from merge_queues import merge_queues
from plans import large_plans, plans
from preview import preview
from review import key_times, large_diff
from support.rig import COMMAND, Rig, bash, eventually, rigged
from team import team
from verbs import verbs

MEASURES: dict[str, Callable[[], None]] = {}
# 50 words a second, about what a provider sends.
STREAM = Turn("word " * 6000, pace=0.02)


def measure(function: Callable[[], None]) -> Callable[[], None]:
    MEASURES[function.__name__] = function
    return function


@measure
def start() -> None:
    with rigged() as rig:
        repository(rig)
        spawn = spawn_time(rig)

        def run(round_: int) -> float:
            seconds = until_request(rig, lambda: rig.run(f"run {round_}"))
            rig.cli("done", rig.settled(f"run {round_}")["id"])
            return seconds

        report("run, start to model request", typical(run), spawn)


@measure
def board() -> None:
    for rows in (1000, 10_000):
        with rigged() as rig:
            repository(rig)
            fill(rig, rows)
            spawn = spawn_time(rig)
            rig.cli("supervisor", "start")
            rig.ask(Remember("choices", {"isolation": "in place"}))
            print(f"Supervisor memory at {rows} rows: {megabytes(rig.address.pid()):.0f} MB")
            report(f"Launch to painted board, {rows} rows", typical(lambda _: _launch(rig), 5), spawn)
            with closing(open_board(rig)) as screen:
                _dispatch_and_reply(rig, screen, rows, spawn)


def _launch(rig: Rig) -> float:
    with closing(Screen(rig, COMMAND)) as screen:
        return screen.shows("stored task") - screen.began


def _dispatch_and_reply(rig: Rig, screen: Screen, rows: int, spawn: float) -> None:
    def send(text: str, keys: str = "") -> float:
        screen.type(text)
        # The time that a short sentence takes to type.
        screen.rest(1.5)
        screen.type(keys)
        screen.rest(0.1)
        seconds = until_request(rig, lambda: screen.type("\r"))
        screen.rest(0.3)
        return seconds

    def dispatch(round_: int) -> float:
        rig.cli("done", f"task {round_ - 1}", status=None)
        return send(f"task {round_}", "\r")

    def revive(_: int) -> float:
        rig.cli("stop", "task 5")
        screen.rest(0.1)
        return send("again")

    def event(round_: int) -> float:
        rig.model.on(
            "hold", Turn(calls=bash(f"sleep 0.3 # event{round_}").calls, hold=(hold := threading.Event()))
        )
        rig.cli("reply", "task 5", "hold")
        screen.rest(0.5)
        began = now()
        hold.set()
        seconds = screen.shows(f"event{round_}") - began
        screen.rest(0.6)
        return seconds

    # With no pause, the key would be taken for the start of a word.
    screen.type("i")
    screen.rest(0.5)
    report(f"Board dispatch, Enter to model request, {rows} rows", typical(dispatch, 5), spawn)
    screen.type(" ")
    report(f"Reply from peek, live worker, {rows} rows", typical(lambda _: send("more"), 5))
    report(f"Reply from peek, exited worker, {rows} rows", typical(revive, 5), spawn)
    report(f"Model's last byte to row change, {rows} rows", typical(event, 5))


@measure
def worktree() -> None:
    for files in (2000, 20_000):
        with rigged() as rig:
            repository(rig, files)
            spawn = spawn_time(rig)
            with closing(open_board(rig)) as screen:
                _dispatch_to_worktrees(rig, screen, files, spawn)


def _dispatch_to_worktrees(rig: Rig, screen: Screen, files: int, spawn: float) -> None:
    def dispatch(_: int, meanwhile: Callable[[], object] = lambda: None) -> float:
        screen.type(name := f"task {len(rig.model.requests)}.")
        screen.rest(3)
        meanwhile()
        screen.type("\r")
        screen.rest(0.1)
        seconds = until_request(rig, lambda: screen.type("\r"))
        screen.rest(0.3)
        row = rig.settled(name)
        assert rig.git("-C", row["worktree"]["path"], "rev-parse", "HEAD") == rig.git("rev-parse", "main")
        # At once: on some disks, deleting files takes many times longer after they have been flushed.
        rig.cli("rm", "--purge", row["id"])
        return seconds

    def move_tip() -> None:
        rig.commit({"d0/f0.txt": f"changed at {now()}\n"})

    report(
        f"Board dispatch to a worktree, Enter to model request, {files} files", typical(dispatch, 7), spawn
    )
    report("  with a commit made meanwhile", typical(partial(dispatch, meanwhile=move_tip), 3), spawn)
    (rig.project / "AGENTS.md").write_text("Not committed, so it is copied.\n")
    report("  with an untracked AGENTS.md", typical(dispatch, 3), spawn)


@measure
def keys() -> None:
    with rigged() as rig:
        fill(rig, 10_000)
        rig.configure("max_running = 16")
        rig.model.unscripted = lambda _: STREAM
        with closing(open_board(rig)) as screen:
            pids = screen.process.pid, rig.address.pid()
            before = cpu_seconds(*pids)
            screen.rest(35)
            print(f"Idle CPU, board plus supervisor, 10000 rows: {(cpu_seconds(*pids) - before) / 35:.2%}")
            for number in range(16):
                rig.run(f"stream {number}")
                screen.rest(0.1)
            screen.rest(4)

            def press(round_: int) -> float:
                screen.rest(0.07)
                return screen.answers("\x1b[A" if round_ % 2 else "\x1b[B", "▌")

            report("Key to paint, 10000 rows, 16 sessions streaming", typical(press, 100))


@measure
def tools() -> None:
    with rigged() as rig:
        repository(rig)
        fill(rig, 10_000)

        def round_trip() -> float:
            return median(b.received - a.received for a, b in pairwise(rig.model.requests[-61:]))

        write = call("write", path="out.txt", content="x")
        for name, turn, *flags in (
            ("bash", bash("true")),
            ("write", write),
            ("fenced bash", bash("true"), "--worktree"),
        ):
            bare, ours, memory = [], [], []
            for _ in range(3):
                rig.model.on("loop", *[turn] * 60)
                with bare_pi(rig, "loop") as (_, pid):
                    bare.append(round_trip())
                    theirs = megabytes(pid)
                rig.model.on("loop", *[turn] * 60)
                rig.cli("wait", session := rig.run("loop", *flags))
                ours.append(round_trip())
                memory.append(megabytes(rig.show(session)["pid"]) / theirs)
                rig.cli("done", session)
            print(
                f"Tool round trip ({name}), 10000 rows: {median(ours) * 1000:.1f} ms, "
                f"bare Pi {median(bare) * 1000:.1f} ms"
            )
        print(f"Memory per running session: {median(memory):.2f} bare Pi ({theirs:.0f} MB)")


@measure
def crowd() -> None:
    with rigged() as rig:
        rig.configure("max_running = 64")
        rig.model.on("flood", *[Turn("word " * 10_000)] * 11)
        session, sizes = rig.finish("flood")["id"], []
        for _ in range(10):
            sizes.append(megabytes(rig.address.pid()))
            rig.cli("reply", session, "flood")
            rig.cli("wait", session)
        print(
            f"Supervisor memory over 100000 events: {sizes[0]:.0f} to {megabytes(rig.address.pid()):.0f} MB"
        )
        rig.cli("rm", session)

        rig.model.unscripted = lambda _: STREAM
        streaming = [rig.run(f"stream {number}") for number in range(32)]
        pids = [rig.until(each, lambda row: row["last_text"])["pid"] for each in streaming]
        ours, theirs = cpu_seconds(rig.address.pid()), cpu_seconds(*pids)
        time.sleep(10)
        ours, theirs = cpu_seconds(rig.address.pid()) - ours, cpu_seconds(*pids) - theirs
        print(
            "Supervisor CPU while 32 sessions stream: "
            f"{ours / theirs:.2f} of their Pis' ({ours / 10:.0%} of a core)"
        )
        rig.cli("rm", *streaming)
        _sixty_four(rig)


def _sixty_four(rig: Rig) -> None:
    def timed(*arguments: str) -> float:
        began = now()
        rig.cli(*arguments)
        return now() - began

    def all_in_tools() -> bool:
        return sum(row["summary"].startswith("$ ") for row in rig.rows()) == 64

    rig.model.unscripted = lambda request: (
        Turn("Done") if "finish" in request.user_texts else bash("sleep 600")
    )
    sessions = [rig.run(f"session {number}") for number in range(64)]
    eventually(all_in_tools)
    with closing(open_board(rig)) as screen:
        rig.kill_supervisor()
        began, presses = now(), []
        screen.rest(5)
        while not all_in_tools():
            presses += [
                screen.answers(key, text, after=0.5)
                for key, text in (("?", "filled icon"), ("q", "all projects"))
            ]
        print(f"Restart with 64 interrupted sessions: all back in {now() - began:.0f} s")
        report("  key to paint meanwhile", median(presses))
    report("stop, with 64 running", median(timed("stop", session) for session in sessions[:5]))
    os.kill(rig.show(sessions[5])["pid"], signal.SIGSTOP)
    report("stop, of a frozen Pi", timed("stop", sessions[5]))
    for session in sessions:
        rig.cli("reply", session, "finish")
    for process in rig.processes():
        if process.name() == "sleep":
            process.kill()
    rig.cli("wait", *sessions)
    print(f"Sessions that finished: {sum(row['last_text'] == 'Done' for row in rig.rows())} of 64")


@measure
def attach() -> None:
    def echo(screen: Screen) -> float:
        screen.rest(1)
        return typical(
            lambda round_: screen.answers(chr(0x3B1 + round_), chr(0x3B1 + round_), after=0.06), 20
        )

    with rigged() as rig:
        with closing(Screen(rig, rig.pi)) as screen:
            screen.shows("large")
            bare = echo(screen)
        rig.model.on("task", "The transcript's end")
        rig.finish("task")
        with closing(open_board(rig)) as screen:
            screen.answers("\r", "back to the board")
            print(f"Typing echo: {echo(screen) * 1000:.1f} ms attached, bare Pi {bare * 1000:.1f} ms")

            def again(_: int) -> float:
                screen.answers("\x1d", "Agent Board")
                screen.rest(0.5)
                return screen.answers("\r", "back to the board")

            report("Re-attach, key to painted Pi", typical(again))


@measure
def transcript() -> None:
    with rigged() as rig:
        row = rig.finish("task")
        rig.cli("stop", row["id"])
        with Path(row["session_file"]).open("a") as file:
            for number in range(12_000):
                content = [
                    {"type": "text", "text": "Some **prose** to read. " * 175 + f"\n\nmessage{number}"}
                ]
                entry = {"type": "message", "id": f"m{number}", "parentId": f"m{number - 1}"}
                file.write(json.dumps(entry | {"message": {"role": "assistant", "content": content}}) + "\n")
            size = file.tell() / 1e6

        def first_open(_: int) -> float:
            with closing(open_board(rig)) as screen:
                return screen.answers("v", "message11999")

        report(f"Transcript of a {size:.0f} MB session, key to paint", typical(first_open, 3))


@measure
def isolation() -> None:
    with rigged() as rig:
        repository(rig, 5000)
        git, plain, ours = Git(rig.project, rig.env), [], []
        for number in range(7):
            began = now()
            rig.git("worktree", "add", "-b", f"plain{number}", rig.home / f"plain{number}")
            plain.append(now() - began)
            began = now()
            # All the git that isolation adds to a dispatch.
            checkouts.uncommitted(git)
            planned = Worktree(
                str(rig.home / f"ours{number}"), f"ours{number}", None, str(rig.project), Target("main")
            )
            beginning = worktrees.choose_beginning(git, planned)
            worktrees.register(git, planned, beginning.new_branch_at)
            worktrees.check_out(git, planned)
            worktrees.furnish(git, planned, None)
            worktrees.next_clock_tick(planned)
            ours.append(now() - began)
        print(
            "Isolation, 5000 files: "
            f"{median(ours) / median(plain):.2f} of git worktree add ({median(plain) * 1000:.0f} ms)"
        )


@measure
def review() -> None:
    for files in (200, 1):
        with rigged() as rig:
            session = large_diff(rig, files)
            spawn, what = spawn_time(rig), f"Review of 100,000 lines in {plural(files, 'file')}"
            assert rig.show(session)["changes"]["files"] == files

            def first_open(_: int) -> float:
                with closing(open_board(rig)) as screen:
                    return screen.answers("D", "value_0_0")

            report(f"{what}, key to first screen", typical(first_open, 5), spawn)
            with closing(open_board(rig)) as screen:
                screen.answers("D", "value_0_0")
                # A letter that came sooner would make a word with the D.
                screen.rest(0.3)
                for name, seconds in key_times(screen).items():
                    report(f"{what}, {name} to paint", seconds)


for function in (
    confinement,
    landing,
    merge_queues,
    preview,
    verbs,
    every_verb,
    diff,
    night,
    thirty,
    thousand,
    growth,
    plans,
    large_plans,
    team,
    machines,
    moves,
    many_machines,
    scaling_out,
):
    measure(function)

if __name__ == "__main__":
    for name in sys.argv[1:] or MEASURES:
        MEASURES[name]()
