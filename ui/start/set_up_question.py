"""Offering, once for each repository, the commands that would set up its worktrees and check their work."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from functools import partial

import trio

from ...domain.errors import Refusal
from ...protocol.starting import OfferSetUp, SaveSetUp, SetUpOfferJson
from ..context.board import Board
from ..kit.dialogs import FieldBox, Menu, Option
from .defaults import TaskDefaults

# Seconds that a task waits to hear whether there is an offer.
_PATIENCE = 2.0


class SetUpQuestion:
    """Looks for an offer while a task is typed. If git is very slow, the offer comes with a later task."""

    def __init__(self, board: Board) -> None:
        self._board = board
        self._defaults = board.part(TaskDefaults)
        # These go by the directory that they were looked up for.
        self._offers: dict[str, SetUpOfferJson | None] = {}
        # An answer that could not be saved must not keep tasks from starting there.
        self._answered: set[str] = set()
        # For each directory that has been asked about, whether the first answer has come.
        self._looked: dict[str, trio.Event] = {}

    def look_at_repository(self) -> None:
        """Finds out in the background what the chosen directory's repository has, and needs."""
        self._board.requests.spawn(self.look)
        self._board.requests.spawn(self._defaults.load_checkout)

    async def look(self) -> None:
        directory = self._defaults.choices.directory
        looked = self._looked.setdefault(directory, trio.Event())
        with suppress(Refusal):
            self._offers[directory] = await self._board.requests.ask(OfferSetUp(directory))
        looked.set()

    def ask_first(
        self, text: str, start: Callable[[SaveSetUp | None], None], back_out: Callable[[], None]
    ) -> None:
        """Calls `start` with the answer to save, if anything was asked. Or else calls `back_out`."""
        directory = self._defaults.choices.directory
        looked = self._looked.get(directory)

        async def ask_once_looked(looked: trio.Event) -> None:
            with trio.move_on_after(_PATIENCE):
                await looked.wait()
            self._ask_if_offered(directory, text, start, back_out)

        if looked is not None and not looked.is_set() and self._defaults.may_get_worktree(text):
            self._board.requests.spawn(partial(ask_once_looked, looked))
        else:
            self._ask_if_offered(directory, text, start, back_out)

    def _ask_if_offered(
        self,
        directory: str,
        text: str,
        start: Callable[[SaveSetUp | None], None],
        back_out: Callable[[], None],
    ) -> None:
        offer = self._offers.get(directory)
        if offer is None or directory in self._answered or not self._defaults.may_get_worktree(text):
            start(None)
            return

        def answer(chosen: SaveSetUp) -> None:
            self._answered.add(directory)
            self._offers.clear()
            start(chosen)

        self._ask(
            SaveSetUp(directory, offer["command"], offer["check"]), offer["lock_files"], answer, back_out
        )

    def _ask(
        self,
        offered: SaveSetUp,
        lock_files: list[str],
        answer: Callable[[SaveSetUp], None],
        back_out: Callable[[], None],
    ) -> None:
        navigator = self._board.navigator

        def edit(field: str, title: str) -> None:
            def keep(command: str) -> None:
                menu.close()
                self._ask(replace(offered, **{field: command.strip()}), lock_files, answer, back_out)

            navigator.open(FieldBox(navigator, title, "Empty for none.", getattr(offered, field), keep))

        paragraphs, edits, declined = [], [], offered
        if offered.command is not None:
            files = ", ".join(lock_files)
            paragraphs.append(
                f"A new worktree has none of your dependencies. Going by {files}, this set-up would install "
                f"them:\n    {offered.command or '(none)'}"
            )
            edits.append(
                Option("e", "Edit the set-up…", partial(edit, "command", "The set-up command"), closes=False)
            )
            declined = replace(declined, command="")
        if offered.check is not None:
            paragraphs.append(
                f"This check would test work after each run, and before it lands:\n"
                f"    {offered.check or '(none)'}"
            )
            edits.append(Option("c", "Edit the check…", partial(edit, "check", "The check"), closes=False))
            declined = replace(declined, check="")
        options = [
            Option("y", "Yes", partial(answer, offered)),
            *edits,
            Option("n", "No, and don't ask again", partial(answer, declined)),
        ]
        question = "\n\n".join([*paragraphs, "Your answer is kept in git config, under agent-board."])
        menu = Menu(navigator, "Set up this repository's worktrees?", question, options, on_cancel=back_out)
        navigator.open(menu)
