"""The dialog that lists the other machines with the state of each link, and does what `machine` does."""

import shlex
from collections.abc import Callable
from functools import partial

import trio

from ...domain.errors import Code, Refusal
from ...domain.machines import require_name
from ...domain.text import one_line, plural
from ...protocol.machines import MachineJson, RemoveMachine, StopMachine, words_for_link
from ...protocol.transport.routes import THIS_COMMAND
from ..context.board import Board
from ..context.on_screen import run_on_screen, wait_for_enter
from ..kit.dialogs import CANCEL, DIALOG_WIDTH, FieldBox, Menu, Option, confirm, framed
from ..kit.lines import Line, LinesWidget, first_lines, fit, paragraph
from ..kit.navigation import View

# The supervisor pushes no news of links.
_REFRESH_SECONDS = 2
_MACHINES_SHOWN, _DETAIL_LINES = 8, 4
_HOW_TO_REACH = "A host for your own ssh. Or flags of `machine add`, such as --ssh HOST --slurm OPTIONS."


class MachinesView(View):
    context = "machines"
    dialog_width = DIALOG_WIDTH

    def __init__(self, board: Board) -> None:
        super().__init__(board.navigator)
        self._board = board
        self._machines = board.machines
        self._index = 0
        self.widget = framed("Machines", LinesWidget(self._draw))

    def open(self) -> None:
        self.navigator.open(self)
        self._board.requests.spawn(self._keep_fresh)

    async def _keep_fresh(self) -> None:
        await self._machines.load()
        while self in self.navigator.views:
            self._board.requests.redraw()
            await trio.sleep(_REFRESH_SECONDS)
            self._machines.refresh()

    @property
    def _pointed(self) -> MachineJson | None:
        machines = self._machines.all
        return machines[min(self._index, len(machines) - 1)] if machines else None

    def _draw(self, width: int) -> list[Line]:
        machines, pointed = self._machines.all, self._pointed
        if pointed is None:
            advice = f"No machines yet. {self._board.key('new', self.context)} adds one that ssh can reach."
            return paragraph("dim", advice if self._machines.is_loaded else "Loading…", width)
        top = max(machines.index(pointed) - _MACHINES_SHOWN + 1, 0)
        name_width = max(len(each["name"]) for each in machines)
        lines = [_line(each, name_width, each is pointed) for each in machines[top : top + _MACHINES_SHOWN]]
        if (below := len(machines) - top - _MACHINES_SHOWN) > 0:
            lines.append([("faint", f"  ↓ {below} more")])
        through = pointed["through"] or "nothing"
        about = f"Through {one_line(through, 60)}; {one_line(words_for_link(pointed), 500)}."
        return [*lines, [], *first_lines(paragraph("dim", about, width), _DETAIL_LINES)]

    def do_up(self) -> None:
        self._index = max(min(self._index, len(self._machines.all) - 1) - 1, 0)

    def do_down(self) -> None:
        self._index = min(self._index + 1, max(len(self._machines.all) - 1, 0))

    def do_new(self) -> None:
        def ask_how(name: str) -> None:
            require_name(name)
            self._ask(f"How to reach {name}", _HOW_TO_REACH, name, partial(add, name))

        def add(name: str, how: str) -> None:
            self._lend_to("add", *_flags_in(how), "--", name)

        self._ask("Add a machine", "Its name on this board.", "", ask_how)

    def _ask(self, title: str, hint: str, text: str, keep: Callable[[str], None]) -> None:
        self.navigator.open(FieldBox(self.navigator, title, hint, text, lambda typed: keep(typed.strip())))

    def do_connect(self) -> None:
        if machine := self._pointed:
            self._lend_to("connect", machine["name"])

    def do_login(self) -> None:
        if machine := self._pointed:
            self._lend_to("login", machine["name"])

    def _lend_to(self, verb: str, *arguments: str) -> None:
        """Runs a verb on the terminal, as ssh may ask for a password there, and Pi needs it."""

        async def run() -> None:
            with self._board.terminal.lend():
                print(f"agent-board machine {verb} {arguments[-1]}. Ctrl+C goes back.", flush=True)
                words = [*THIS_COMMAND, "machine", verb, *arguments]
                status = await run_on_screen(words, self._board.environment.variables)
                # The other two say what is missing there.
                if status or verb != "login":
                    await wait_for_enter()
            await self._machines.load()

        self._board.requests.spawn(run)

    def do_stop(self) -> None:
        async def stop(name: str) -> None:
            self._board.status.say(f"Stopping {name}…")
            await self._board.requests.ask(StopMachine(name))
            self._board.status.say(f"Stopped {name}.")
            await self._machines.load()

        if machine := self._pointed:
            text = "That ends its supervisor, job or pod. Its sessions resume when it is next needed."
            run = partial(self._board.requests.spawn, partial(stop, machine["name"]))
            confirm(self.navigator, f"Stop {machine['name']}?", text, "Stop it", run)

    def do_delete(self) -> None:
        if machine := self._pointed:
            text = "The board forgets it and its rows. No session there is deleted."
            run = partial(self._board.requests.spawn, partial(self._remove, machine["name"], force=False))
            confirm(self.navigator, f"Remove {machine['name']}?", text, "Remove it", run)

    async def _remove(self, name: str, *, force: bool) -> None:
        try:
            remarks = await self._board.requests.ask(RemoveMachine(name, force))
        except Refusal as refusal:
            if refusal.code is not Code.WOULD_DESTROY or self.navigator.top is not self:
                raise
            count = plural(len(refusal.details["sessions"]), "session")
            text = f"It has {count} whose work has not landed. {self._board.key('move')} moves a session."
            run = partial(self._board.requests.spawn, partial(self._remove, name, force=True))
            # Cancel comes first, so that a second Enter forgets nothing.
            options = [CANCEL, Option("f", "Remove it, and leave that work there", run)]
            self.navigator.open(Menu(self.navigator, f"Remove {name} all the same?", text, options))
            return
        if remarks:
            self._board.status.warn(f"Removed {name}. {' '.join(remarks)}", until_key=True)
        else:
            self._board.status.say(f"Removed {name}.")
        await self._machines.load()


def _line(machine: MachineJson, name_width: int, is_pointed: bool) -> Line:
    link = ("good", "connected") if machine["connected"] else ("warn", "away     ")
    link = ("dim", "idle     ") if machine["idle"] and not machine["running"] else link
    counts = f"  {plural(machine['sessions'], 'session')}, {machine['running']} running"
    name = fit([("bold" if is_pointed else "", machine["name"])], name_width + 2)
    return [("accent", "❯ " if is_pointed else "  "), *name, link, ("dim", counts)]


def _flags_in(how: str) -> list[str]:
    try:
        words = shlex.split(how)
    except ValueError as error:
        raise Refusal(f"{error}.", Code.INVALID) from None
    if not words:
        raise Refusal(_HOW_TO_REACH, Code.INVALID)
    return words if words[0].startswith("--") else ["--ssh", *words]
