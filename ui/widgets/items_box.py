"""The dialog in which the items of a task are typed, one on each line."""

from collections.abc import Callable

from ..navigation import Navigator, View
from .dialogs import DIALOG_WIDTH, framed
from .editor import Editor, EditorBox
from .lines import Line, LinesWidget

# The dialog's border and padding take this many columns.
_MARGINS = 4


class ItemsBox(View):
    """Every change goes to `keep` at once, so there is nothing to confirm or to lose."""

    context = "prompt"
    dialog_width = DIALOG_WIDTH
    editor: Editor

    def __init__(self, navigator: Navigator, text: str, keep: Callable[[str], None]) -> None:
        super().__init__(navigator)
        self.editor = Editor("one item on each line", lambda: keep(self.editor.value))
        self.editor.value = text
        hint: Line = [("faint", "Enter on an empty line ends the list.")]
        self.widget = framed("Items", EditorBox(self.editor), LinesWidget(lambda _: [[], hint]))

    def type(self, key: str) -> None:
        self.editor.keypress((min(DIALOG_WIDTH, self.navigator.width) - _MARGINS,), key)

    def do_submit(self) -> None:
        line_so_far = str(self.editor.edit_text)[: self.editor.edit_pos].rpartition("\n")[2]
        if line_so_far.strip():
            self.editor.insert_text("\n")
        else:
            self.close()
