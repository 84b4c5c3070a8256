"""The searchable menu of all that can be done from the list. It is drawn from the table of keys."""

from collections.abc import Callable, Sequence
from functools import partial

from ...domain.rows.row import Row
from ..context.actions import is_offered
from ..context.commands import named
from ..context.keymap import USER_COMMAND, Binding, Keymap, label
from ..kit.dialogs import Pick, Picker
from ..kit.navigation import Navigator

# Moving about needs no menu.
_LEFT_OUT = frozenset(
    ["up", "down", "page_up", "page_down", "top", "bottom", "preview_up", "preview_down"]
) | {"back", "interrupt", "menu"}
# The dialog's border and box, and the board's header and footer, take this many lines.
_OTHER_LINES = 9
_NAME_COLUMN = 14


class ActionMenu(Picker):
    dialog_width = 80

    def __init__(
        self,
        navigator: Navigator,
        keymap: Keymap,
        context: str,
        rows: Sequence[Row],
        run: Callable[[str], object],
    ) -> None:
        """It offers what applies to `rows`, and gives `run` the name of the action that is chosen."""
        picks = _picks(keymap, context, rows)
        title = f"Actions for {named(rows)}" if rows else "Actions"
        super().__init__(navigator, title, partial(_best_first, picks), run)
        self._count = len(picks)

    @property
    def picks_shown(self) -> int:  # type: ignore[override]
        return max(min(self._count, self.navigator.height - _OTHER_LINES), 1)


def _picks(keymap: Keymap, context: str, rows: Sequence[Row]) -> list[Pick]:
    offered = [
        binding
        for binding in keymap.bindings
        if context in binding.contexts
        and binding.action not in _LEFT_OUT | keymap.turned_off
        and is_offered(binding, rows)
    ]
    return [
        Pick(each.action, _describe(each), next(map(label, keymap.keys(context, each.action)), ""))
        for each in offered
    ]


def _describe(binding: Binding) -> str:
    """Returns an action's name, and in a second column whatever its help adds to that."""
    name = binding.action.removeprefix(USER_COMMAND).replace("_", " ")
    further = "" if binding.help == name else binding.help.removeprefix(f"{name}: ")
    return f"{name:{_NAME_COLUMN}} {further}"


def _best_first(picks: Sequence[Pick], text: str) -> list[Pick]:
    """Returns the picks that have every word, in their text or key.

    One by that name comes first, then those that begin so.
    """
    words = text.casefold().split()

    def matches(pick: Pick) -> bool:
        return all(word in f"{pick.label} {pick.remark}".casefold() for word in words)

    def distance(pick: Pick) -> tuple[bool, bool]:
        name, typed = pick.value.removeprefix(USER_COMMAND).replace("_", " ").casefold(), " ".join(words)
        return name != typed, not pick.label.casefold().startswith(typed)

    return sorted(filter(matches, picks), key=distance)
