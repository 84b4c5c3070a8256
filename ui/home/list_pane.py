"""The header and the list of sessions, which the main screen, peek and the inputs all show."""

from typing import Any

import urwid
from attrs import frozen


@frozen
class ListPane:
    header: urwid.Widget
    rows: urwid.Widget

    def above(self, *parts: Any) -> Any:
        """Returns a whole screen: the header and the list, above a view's own widgets."""
        own_part = urwid.Pile([("pack", part) for part in parts])
        return urwid.Pile([("pack", self.header), self.rows, ("pack", own_part)])
