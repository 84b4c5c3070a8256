"""The help, drawn from the key table."""

import urwid

from ..domain.groups import GROUP_OF
from .keys import CONTEXTS, label
from .lines import Line, Lines, fit, joined, rule
from .pager import Pager
from .shell import Shell, View
from .theme import ALIVE, ICONS, STATE_STYLE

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
        lines: list[Line] = [
            [("", " "), *joined(icons, " ")],
            [
                (
                    "dim",
                    f" A filled icon is unread. {ALIVE} means that its Pi is alive. On the right, "
                    "names for [keys].",
                )
            ],
        ]
        for context, heading in CONTEXTS.items():
            lines += [[], [("title", f" {heading}")]]
            for binding in keymap.bindings:
                if context in binding.contexts and (context == "list" or binding.action not in _COMMON):
                    keys = " ".join(map(label, keymap.keys(context, binding.action)))
                    said = [*fit([("bold", f" {keys}")], 15 if len(keys) < 14 else 24), ("", binding.help)]
                    lines.append([*fit(said, min(width - 15, 84)), ("faint", binding.action)])
        return lines

    def act(self, action: str) -> bool:
        return self._pager.move(action) or super().act(action)
