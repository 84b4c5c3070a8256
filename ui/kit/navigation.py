"""The stack of open views. The one on top gets the keys."""

from collections.abc import Callable
from itertools import zip_longest
from typing import Any, Protocol

import trio
import urwid

from ...protocol.transport.async_client import Update


class TextBox(Protocol):
    """What a view needs of the box that takes its typing."""

    @property
    def is_empty(self) -> bool: ...

    def keypress(self, size: tuple[int], key: str) -> str | None: ...

    def paste(self, text: str) -> None: ...

    def begin_word(self) -> None: ...

    def clear(self) -> None: ...


class View:
    """One screen or dialog. A key that is bound to the action `name` runs the view's `do_name` method."""

    widget: Any
    # This names the part of the key table that applies while the view is on top.
    context: str
    # Pastes, and keys that are bound to nothing, go here.
    editor: TextBox | None = None
    # A view with a width floats over the one below it. Any other fills the screen.
    dialog_width: int | None = None
    # A dialog with this is drawn in place of the dialog that opened it, rather than over it.
    replaces_dialog = False

    def __init__(self, navigator: "Navigator") -> None:
        self.navigator = navigator

    def act(self, action: str) -> bool:
        """Runs the view's handler for a key's action.

        Returns False if it has none or the handler returns False, so that the key is typed instead.
        """
        handler = getattr(self, f"do_{action}", None)
        return handler is not None and handler() is not False

    def type(self, key: str) -> None:
        """Takes a key that ran no action."""
        if self.editor:
            self.editor.keypress((self.navigator.width,), key)

    def paste(self, text: str) -> None:
        if self.editor:
            self.editor.paste(text)

    def reworded_hints(self) -> dict[str, str]:
        """Returns the footer's word for each key that just now does something else than usual, by label."""
        return {}

    def after_input(self) -> None:
        """Is called on the top view once a key or a paste has been handled."""

    def after_mouse_in_list(self, *, clicked: bool) -> None:
        """Is called on the top view once a click or the wheel has moved the selection in the list."""

    def after_update(self, update: Update) -> None:
        """Is called on every open view once news from the supervisor has been applied to the rows."""

    def after_close(self) -> None:
        """Is called once the view has left the stack."""

    def close(self) -> None:
        self.navigator.close(self)

    def do_back(self) -> None:
        self.close()

    def do_interrupt(self) -> None:
        if self.editor and not self.editor.is_empty:
            self.editor.clear()
        else:
            self.navigator.quit()


class Navigator:
    """Opens and closes views, and keeps one widget that shows them."""

    def __init__(
        self, screen_size: Callable[[], tuple[int, int]], faded: Callable[[Any], Any] = lambda widget: widget
    ) -> None:
        """`faded` returns a widget as it is to be drawn behind a dialog."""
        self._screen_size = screen_size
        self._faded = faded
        # The bottom one comes first.
        self.views: list[View] = []
        self.widget: Any = urwid.WidgetPlaceholder(urwid.SolidFill(" "))
        # This is set once the board is to close.
        self.quitting = trio.Event()
        self._on_return: dict[View, Callable[[], None]] = {}

    @property
    def width(self) -> int:
        return self._screen_size()[0]

    @property
    def height(self) -> int:
        return self._screen_size()[1]

    @property
    def top(self) -> View:
        return self.views[-1]

    def open(self, view: View, on_return: Callable[[], None] | None = None) -> None:
        """Puts a view on top. `on_return` runs when it is closed."""
        self.views.append(view)
        if on_return:
            self._on_return[view] = on_return
        self.restack()

    def close(self, view: View, *, returning: bool = True) -> None:
        """Closes a view if it is open. It is not `returning` if the user is going on to somewhere else."""
        if view not in self.views:
            return
        self.views.remove(view)
        view.after_close()
        on_return = self._on_return.pop(view, None)
        if on_return and returning:
            on_return()
        self.restack()

    def restack(self) -> None:
        """Builds what is shown from the views' widgets. A view that replaces its widget must call this."""
        shown: Any = urwid.SolidFill(" ")
        for view, above in zip_longest(self.views, self.views[1:]):
            if view.dialog_width and above and above.replaces_dialog:
                continue
            if view.dialog_width:
                shown = urwid.Overlay(
                    view.widget, self._faded(shown), "center", view.dialog_width, ("relative", 40), "pack"
                )
            else:
                shown = view.widget
        self.widget.original_widget = shown

    def quit(self) -> None:
        self.quitting.set()
