"""Offering, once for each repository, the command that would make its new worktrees ready to work in."""

from collections.abc import Callable
from contextlib import suppress
from functools import partial

from ...domain.errors import Refusal
from ...protocol.starting import OfferSetUp, SetUpOfferJson
from ..context.board import Board
from ..kit.dialogs import Menu, Option, Prompt
from .defaults import TaskDefaults


class SetUpQuestion:
    """Looks for an offer while a task is typed. If that is slow, the offer comes with a later task."""

    def __init__(self, board: Board) -> None:
        self._board = board
        self._defaults = board.part(TaskDefaults)
        # These go by the directory that they were looked up for.
        self._offers: dict[str, SetUpOfferJson | None] = {}
        # An answer that could not be saved must not keep tasks from starting there.
        self._answered: set[str] = set()

    def look_at_repository(self) -> None:
        """Finds out in the background what the chosen directory's repository has, and needs."""
        self._board.requests.spawn(self.look)
        self._board.requests.spawn(self._defaults.load_checkout)

    async def look(self) -> None:
        directory = self._defaults.choices.directory
        with suppress(Refusal):
            self._offers[directory] = await self._board.requests.ask(OfferSetUp(directory))

    def ask_first(self, text: str, start: Callable[[str | None], None]) -> None:
        """Calls `start` with the command to save, which is empty for a no and None if nothing was asked.

        If the user backs out of the question, it is not called.
        """
        directory = self._defaults.choices.directory
        offer = self._offers.get(directory)
        if offer is None or directory in self._answered or not self._defaults.may_get_worktree(text):
            start(None)
            return

        def answer(command: str) -> None:
            self._answered.add(directory)
            self._offers.clear()
            start(command.strip())

        async def answer_as_typed(command: str) -> None:
            answer(command)

        navigator, command = self._board.navigator, offer["command"]
        prompt = Prompt(navigator, self._board.requests.spawn, "The set-up command", answer_as_typed, command)
        options = [
            Option("y", "Yes, run it in each new worktree", partial(answer, command)),
            Option("e", "Edit the command…", partial(navigator.open, prompt)),
            Option("n", "No, and don't ask again", partial(answer, "")),
        ]
        question = (
            "A new worktree has none of your installed dependencies.\n"
            f"Going by {', '.join(offer['lock_files'])}, this would install them:\n\n    {command}\n\n"
            "Your answer is kept in git config agent-board.setup."
        )
        navigator.open(Menu(navigator, "Set up this repository's worktrees?", question, options))
