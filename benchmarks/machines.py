"""Measures other machines over real sshd, on a link with a 50 ms round trip."""

import subprocess
import time
from collections.abc import Callable
from contextlib import closing
from functools import partial
from statistics import median

from agent_board.demo.model import Turn
from instruments import Screen, cpu_seconds, fill, now, open_board, report, repository, typical
from support.machines import Box, Machines
from support.rig import COMMAND, Rig, eventually, rigged

ONE_WAY = 0.025
MACHINES, ROWS = 8, 1000


def _timed(action: Callable[[], object]) -> float:
    began = now()
    action()
    return now() - began


def machines() -> None:
    with rigged() as rig, closing(Machines(rig)) as others:
        repository(rig, 100)
        box = others.start(has_board=False)
        box.link(ONE_WAY)
        report("machine add, installing", _timed(partial(rig.cli, "machine", "add", "box", "--ssh", "box")))
        here, there = (rig.finish("task", "--worktree", *flags)["id"] for flags in ((), ("--on", "box")))
        _replies(rig, here, there)
        _typing(rig, box, there)
        _frozen(rig, others, box)


def _replies(rig: Rig, here: str, there: str) -> None:
    def reply(session: str, number: int) -> float:
        seconds = _timed(partial(rig.cli, "reply", session, f"reply {number}"))
        rig.cli("wait", session)
        time.sleep(1)
        return seconds

    times = [(reply(here, number), reply(there, number)) for number in range(15)]
    for what, seconds in zip(("here", "there"), zip(*times, strict=True), strict=True):
        report(f"reply, {what}", median(seconds))


def _typing(rig: Rig, box: Box, session: str) -> None:
    def echo(screen: Screen) -> float:
        screen.rest(2)
        return typical(
            lambda number: screen.answers(chr(0x3B1 + number), chr(0x3B1 + number), after=0.15), 20
        )

    with closing(Screen(rig, *box.ssh("-t"), "pi")) as screen:
        screen.shows("large")
        report("Typing echo, Pi over plain ssh", echo(screen))
    with closing(Screen(rig, COMMAND, "attach", session)) as screen:
        screen.shows("back to the board")
        report("Typing echo, attached", echo(screen))


def _frozen(rig: Rig, others: Machines, box: Box) -> None:
    report("list, linked", typical(lambda _: _timed(partial(rig.cli, "list"))))
    box.link("frozen")
    began = now()
    report("list, frozen", typical(lambda _: _timed(partial(rig.cli, "list"))))
    eventually(lambda: not others.listed()["connected"])
    report("A silent link is noticed", now() - began)


def moves() -> None:
    for files in (100, 20_000):
        with rigged() as rig, closing(Machines(rig)) as others:
            repository(rig, files)
            others.add().link(ONE_WAY)
            start = partial(
                rig.cli, "run", "--on", "box", "--wait", "--shell", "echo work > $AGENT_BOARD_SESSION"
            )
            report(f"First job there, {files} files", _timed(start))
            report(f"Further job there, {files} files", typical(lambda _, start=start: _timed(start), 3))
            local = partial(
                rig.cli, "run", "--worktree", "--wait", "--shell", "echo work > $AGENT_BOARD_SESSION"
            )
            report(f"The same here, {files} files", typical(lambda _, local=local: _timed(local), 3))
            remote, near = (
                [row["id"] for row in rig.rows() if row["machine"] == place] for place in ("box", None)
            )
            for place in ("box", "here"):
                report(
                    f"move --to {place}, {files} files",
                    _timed(partial(rig.cli, "move", near[0], "--to", place)),
                )
            for what, sessions in (("there", remote), ("here", near)):
                times = [_timed(partial(rig.cli, "merge", each)) for each in sessions]
                report(f"merge of work {what}, {files} files", median(times))


def many_machines() -> None:
    with rigged() as rig, closing(Machines(rig)) as others:
        repository(rig)
        for number in range(MACHINES):
            box = others.start(f"box{number}")
            fill(rig, ROWS, store=box.store, first=number * ROWS)
            box.link(ONE_WAY)
            rig.cli("machine", "add", box.name, "--ssh", box.name)
        rig.cli("supervisor", "stop")
        report("list, with the supervisor's start", _timed(partial(rig.cli, "list")))
        eventually(lambda: all(others.listed(name)["connected"] for name in others.boxes))
        assert len(rig.rows()) == MACHINES * ROWS
        report(
            "list",
            typical(
                lambda _: _timed(
                    partial(subprocess.run, [COMMAND, "list"], env=rig.env, capture_output=True)
                ),
                3,
            ),
        )
        with closing(open_board(rig)) as screen:
            screen.rest(10)
            report("Key to paint", typical(lambda _: screen.answers("\x1b[B", "▌", after=0.07), 100))
            hub = rig.address.pid()
            screen.rest(3)
            before = cpu_seconds(hub)
            screen.rest(40)
            print(f"Idle hub, {MACHINES * ROWS} rows: {(cpu_seconds(hub) - before) / 40:.2%} of a core")


def _sixty_tasks(rig: Rig, place: str) -> float:
    began = now()
    items = "\n".join(map(str, range(60)))
    ids = rig.cli("run", "--on", place, "--each", "-", "task {item}", input=items).stdout.split()
    subprocess.run([COMMAND, "wait", *ids], env=rig.env, capture_output=True, check=True)
    return now() - began


def _add_warm(rig: Rig, others: Machines, count: int, max_running: int) -> None:
    """Each has run a task, and so has its replica."""
    for name in (f"box{number}" for number in range(count)):
        others.add(name, "--max-running", max_running).link(ONE_WAY)
        rig.finish("warm", "--on", name)


def scaling_out() -> None:
    def after_five_seconds(_: object) -> Turn:
        time.sleep(5)
        return Turn("Done.")

    with rigged() as rig, closing(Machines(rig)) as others:
        repository(rig, 100)
        rig.configure("max_running = 4\n")
        _add_warm(rig, others, 2, 4)
        rig.finish("warm", "--worktree")
        rig.model.unscripted = after_five_seconds
        one, three = _sixty_tasks(rig, "box0"), _sixty_tasks(rig, "any")
        print(
            f"Sixty tasks: {one:.1f} s on one machine, {three:.1f} s on three, {three / one:.2f}", flush=True
        )
    for count in (2, 8):
        with rigged() as rig, closing(Machines(rig)) as others:
            repository(rig, 100)
            # So that its own share of the tasks is small and alike in both.
            rig.configure("max_running = 1\n")
            _add_warm(rig, others, count, 64 // count)
            before = cpu_seconds(rig.address.pid())
            _sixty_tasks(rig, "any")
            report(
                f"The hub's CPU for a task, {count} machines", (cpu_seconds(rig.address.pid()) - before) / 60
            )
