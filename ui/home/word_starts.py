"""Tells a letter that is a command at the list from one that begins a word.

A letter that another follows within a moment began a word, and the word begins a task. Until that moment
has passed, the letter is in doubt. If all that it does can be taken back, it acts at once, and is taken
back should a word follow. Any other letter waits. A key that types nothing, such as Enter, ends the doubt.
"""

from collections.abc import Awaitable, Callable
from functools import partial
from typing import Protocol, runtime_checkable

import trio
from attrs import frozen

from ..context.keymap import Keymap
from ..kit.navigation import Navigator

WORD_SECONDS = 0.25
# The end of that time is a wait of its own. A board that was held up then reads the keys that came
# meanwhile before it decides that none did.
_LAST_LOOK_SECONDS = 0.01

_MOVES = frozenset(["up", "down", "page_up", "page_down", "top", "bottom", "next_attention"])
# A task may begin with one of these, so they are no second letter of the key that opens its box.
_TASK_PREFIXES = "@!"


@runtime_checkable
class TakesWords(Protocol):
    """A view whose letters are commands, and in which a word begins a task."""

    def aim(self) -> object:
        """Returns a value that stays the same for as long as a key would act on the same session."""

    def bookmark(self) -> Callable[[], None]:
        """Returns a function that puts the screen back as it is now."""

    def begin_task(self, text: str) -> None: ...


@frozen(eq=False)
class _Letter:
    """A letter in doubt."""

    key: str
    action: str
    view: TakesWords
    context: str
    aim: object
    # This is None if the letter has not acted yet.
    take_back: Callable[[], None] | None
    # It followed another move, and no word begins with "jj".
    is_repeated_move: bool


class WordStarts:
    def __init__(
        self,
        navigator: Navigator,
        keymap: Keymap,
        spawn: Callable[[Callable[[], Awaitable[object]]], None],
        run_key: Callable[[str], None],
    ) -> None:
        """`run_key` does what a key does in the view on top."""
        self._navigator = navigator
        self._keymap = keymap
        self._spawn = spawn
        self._run_key = run_key
        self._in_doubt: _Letter | None = None

    def press(self, key: str) -> None:
        """Runs a key now, holds it back, or makes a word of it and the letter before."""
        before = self._in_doubt
        if before and self._continues_word(before, key):
            self._in_doubt = None
            if before.take_back:
                before.take_back()
            before.view.begin_task(before.key + key)
            self._navigator.top.after_input()
            return
        self.end_doubt()
        view, context = self._navigator.top, self._navigator.top.context
        action = self._keymap.action(context, key)
        if not (action and len(key) == 1 and key.isalnum() and isinstance(view, TakesWords)):
            self._run_key(key)
            return
        binding = self._keymap.binding(context, action)
        take_back = view.bookmark() if binding and binding.is_harmless else None
        is_repeated_move = action in _MOVES and before is not None and before.action in _MOVES
        self._in_doubt = _Letter(key, action, view, context, view.aim(), take_back, is_repeated_move)
        self._spawn(partial(self._end_doubt_in_time, self._in_doubt))
        if take_back:
            self._run_key(key)

    def end_doubt(self) -> None:
        """Takes the latest letter for a command, and runs it if it has been waiting."""
        letter, self._in_doubt = self._in_doubt, None
        if letter is None or letter.take_back:
            return
        # Its session may have gone in the meantime, or a question may have opened by itself.
        top: object = self._navigator.top
        if top is letter.view and letter.view.aim() == letter.aim:
            self._run_key(letter.key)

    def _continues_word(self, letter: _Letter, key: str) -> bool:
        if len(key) != 1 or letter.is_repeated_move:
            return False
        if letter.action in _MOVES:
            # A move is often followed at once by another, or by a key such as Space.
            action = self._keymap.action(letter.context, key)
            return action is None or (key.isalnum() and action not in _MOVES)
        return not (letter.action == "new" and key in _TASK_PREFIXES)

    async def _end_doubt_in_time(self, letter: _Letter) -> None:
        await trio.sleep(WORD_SECONDS - _LAST_LOOK_SECONDS)
        await trio.sleep(_LAST_LOOK_SECONDS)
        if self._in_doubt is letter:
            self.end_doubt()
