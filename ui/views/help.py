"""The help, drawn from the key table."""

import urwid

from ...domain.rows.groups import GROUP_OF
from ..keys import CONTEXTS, label
from ..shell import Shell, View
from ..widgets.lines import Line, Lines, fit, indented, joined, rule, wrap
from ..widgets.pager import Pager
from ..widgets.theme import ALIVE, ICONS, STATE_STYLE

# The same in every view, so they are listed for the first only.
_COMMON = ("page_up", "page_down", "top", "bottom", "interrupt")


class Help(View):
    context = "page"

    def __init__(self, shell: Shell) -> None:
        super().__init__(shell)
        self._pager = Pager(self._draw)
        title = Lines(lambda width: [rule([("title", "Help")], width, "accent", [("dim", "↑↓ scroll")])])
        self.widget = urwid.Frame(self._pager, header=title)

    def _draw(self, width: int) -> list[Line]:
        keymap = self.shell.keymap
        icons = [
            (STATE_STYLE[state], f"{ICONS[state][0]} {group.lower()}") for state, group in GROUP_OF.items()
        ]
        legend = (
            f"\nA filled icon is unread. {ALIVE} means that its Pi is alive. "
            "On the right are the names for [keys]."
        )
        lines = indented(wrap([*joined(icons, "  "), ("dim", legend)], width - 2), ("", " "))
        for context, heading in CONTEXTS.items():
            lines += [[], [("title", f" {heading}")]]
            for binding in keymap.bindings:
                if context in binding.contexts and (context == "list" or binding.action not in _COMMON):
                    keys = " ".join(map(label, keymap.keys(context, binding.action)))
                    room = min(width - 16, 90)
                    first, *rest = indented(
                        wrap([("", binding.help)], room - 24), ("bold", f" {keys:23}"), ("", " " * 24)
                    )
                    lines += [[*fit(first, room), ("faint", f" {binding.action}")], *rest]
        return lines

    def act(self, action: str) -> bool:
        return self._pager.move(action) or super().act(action)
