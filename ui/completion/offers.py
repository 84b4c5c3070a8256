"""Works out what a word could become: an agent, a file, a skill or a prompt template."""

from collections.abc import Callable, Mapping
from functools import partial

import trio
from attrs import frozen

from ...domain.scheduling.agents import split_mention
from ...domain.session.pi_commands import built_in
from ...domain.text import one_line
from ...protocol.surroundings import DescribePi, ListPaths
from ..context.board import Board
from .name_search import NameSearch
from .scope import Scope
from .words import Word, spelt

# Whoever wants one beyond these types another letter.
MOST_OFFERS = 50


@frozen
class Completion:
    label: str
    # This takes the place of the word.
    replacement: str
    remark: str = ""

    @property
    def is_folder(self) -> bool:
        return self.label.endswith("/")


class Offers:
    """Answers at once from what it last fetched. `refresh` fetches in the background."""

    def __init__(self, board: Board) -> None:
        self._board = board
        # A list of files can be large, so only one directory's is kept.
        self._files: dict[str, NameSearch] = {}
        self._commands: dict[str, dict[str, str]] = {}
        # This has the sign and the directory of each fetch that is under way.
        self._fetching: set[tuple[str, str]] = set()

    def refresh(self, word: Word, scope: Scope, then: Callable[[], None]) -> None:
        """Fetches anew what the word is completed from, unless that is under way, and calls `then`."""
        directory = scope.files_in if word.sign == "@" else scope.commands_in
        if directory is not None and (word.sign, directory) not in self._fetching:
            self._fetching.add((word.sign, directory))
            self._board.requests.spawn(partial(self._fetch, word.sign, directory, then))

    async def _fetch(self, sign: str, directory: str, then: Callable[[], None]) -> None:
        try:
            if sign == "@":
                paths = await self._board.requests.ask(ListPaths(directory))
                search = await trio.to_thread.run_sync(NameSearch, paths, "/", abandon_on_cancel=True)
                self._files = {directory: search}
            else:
                setup = await self._board.requests.ask(DescribePi(directory, *self._board.screen.colours()))
                self._commands[directory] = _usable(setup["commands"] if setup else {})
        finally:
            self._fetching.remove((sign, directory))
        then()

    def is_fetching(self, word: Word, scope: Scope) -> bool:
        return (word.sign, scope.files_in if word.sign == "@" else scope.commands_in) in self._fetching

    def for_word(self, word: Word, scope: Scope) -> list[Completion]:
        if word.sign == "/":
            return _command_offers(word.typed, self._commands.get(scope.commands_in or "", {}))
        begins_task = word.is_first and scope.agents is not None
        agents = (
            _agent_offers(word.typed, scope.agents or {})
            if begins_task and not (word.is_quoted or word.is_plain)
            else []
        )
        typed, search = word.typed.removeprefix("./"), self._files.get(scope.files_in)
        paths = search.find(typed, MOST_OFFERS + 1) if search else []
        files = [Completion(path, spelt(path, is_first=word.is_first)) for path in paths]
        # A folder that has just been completed gives way to what is in it.
        files = [file for file in files if not (file.is_folder and file.label == typed)]
        return [*agents, *files][:MOST_OFFERS]


def _usable(commands: Mapping[str, str]) -> dict[str, str]:
    """Leaves out the commands that Pi could not be sent: those with a space, or a built-in one's name."""
    return {
        name: about
        for name, about in sorted(commands.items())
        if name.isprintable() and " " not in name and not built_in(f"/{name}")
    }


def _command_offers(typed: str, commands: Mapping[str, str]) -> list[Completion]:
    names = NameSearch(list(commands), ":").find(typed, MOST_OFFERS)
    return [Completion(f"/{name}", f"/{name}", one_line(commands[name])) for name in names]


def _agent_offers(typed: str, agents: Mapping[str, str]) -> list[Completion]:
    """Offers the agents that an @ can choose. A name with a dot or a space needs the Start dialog."""
    names = [name for name in sorted(agents) if split_mention(f"@{name} task")[0] == name]
    starting = [name for name in names if name.casefold().startswith(typed.casefold())]
    return [Completion(f"@{name}", f"@{name}", one_line(f"agent: {agents[name]}")) for name in starting]
