"""The help, which is drawn from the table of keys."""

from itertools import zip_longest

import urwid

from ...domain.rows.groups import GROUP_OF
from ..kit.lines import Line, LinesWidget, fit, indented, joined, rule, wrap
from ..kit.navigation import Navigator, View
from ..kit.pager import Pager
from ..kit.theme import ALIVE, ICONS, READY_ICON, READY_STYLE, STATE_STYLE
from .actions import ListAction
from .keymap import HELP_HEADINGS, Binding, Keymap, label

# These are the same in every view, so only the list's section has them.
_COMMON_ACTIONS = ("page_up", "page_down", "top", "bottom", "interrupt")
# Keys that are wider than their column go on to a further line.
_NARROW_KEYS, _WIDE_KEYS = 13, 24
_ROOMY = 110
_NAMES_COLUMN = 16
_WIDEST_HELP = 72


class HelpView(View):
    context = "page"

    def __init__(self, navigator: Navigator, keymap: Keymap, only: str | None = None) -> None:
        """With `only`, it has just the keys of that context."""
        super().__init__(navigator)
        self._keymap = keymap
        self._only = only
        self._pager = Pager(self._draw)
        title = LinesWidget(
            lambda width: [rule([("title", "Help")], width, "accent", [("dim", "↑↓ scroll")])]
        )
        self.widget = urwid.Frame(self._pager, header=title)

    def _draw(self, width: int) -> list[Line]:
        lines = [] if self._only else _legend(width)
        for context, heading in HELP_HEADINGS.items():
            if self._only not in (None, context):
                continue
            lines += [[], [("title", f" {heading}")]]
            for binding in sorted(self._keymap.bindings, key=_comes_later):
                listed_already = context != "list" and binding.action in _COMMON_ACTIONS
                if context in binding.contexts and not listed_already:
                    lines += self._describe(binding, context, width)
        return lines

    def _describe(self, binding: Binding, context: str, width: int) -> list[Line]:
        """Returns a binding's keys, what they do, and the name of its action."""
        keys = " ".join(map(label, self._keymap.keys(context, binding.action)))
        keys_width = _WIDE_KEYS if width >= _ROOMY else _NARROW_KEYS
        help_width = min(width - keys_width - _NAMES_COLUMN - 1, _WIDEST_HELP)
        columns = (
            wrap([("bold", keys)], keys_width - 1),
            wrap([("", binding.help)], help_width),
            [[("faint", f" {binding.action}")]],
        )
        return [
            [("", " "), *fit(left or [], keys_width), *fit(middle or [], help_width), *(right or [])]
            for left, middle, right in zip_longest(*columns)
        ]

    def act(self, action: str) -> bool:
        return self._pager.move(action) or super().act(action)


def _comes_later(binding: Binding) -> tuple[bool, bool]:
    """The list's section begins with what needs no session, and goes on with what the footer offers."""
    is_of_list = bool({"list", "select"} & set(binding.contexts))
    needs_no_session = isinstance(binding, ListAction) and binding.is_useful is None
    return not (is_of_list and binding.hint), not needs_no_session


def _legend(width: int) -> list[Line]:
    icons = [(STATE_STYLE[state], f"{ICONS[state][0]} {group.lower()}") for state, group in GROUP_OF.items()]
    text = (
        f" counts those that are ready for review. A filled icon is unread. "
        f"{ALIVE} means that its Pi is alive. On the right are the names for [keys]."
    )
    legend = [*joined(icons, "  "), (READY_STYLE, f"\n{READY_ICON}"), ("dim", text)]
    return indented(wrap(legend, width - 2), ("", " "))
