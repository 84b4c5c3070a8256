"""The dialog in which one text field of another dialog is edited."""

from collections.abc import Callable

from ...domain.errors import Refusal
from ..navigation import Navigator, View
from .dialogs import DIALOG_WIDTH, framed
from .editor import Editor, EditorBox
from .lines import Line, LinesWidget, paragraph


class FieldBox(View):
    """Enter hands the text to `keep`. If that refuses, the box stays open with the text and the reason."""

    context = "prompt"
    dialog_width = DIALOG_WIDTH
    editor: Editor

    def __init__(
        self, navigator: Navigator, title: str, hint: str, text: str, keep: Callable[[str], None]
    ) -> None:
        super().__init__(navigator)
        self._hint = hint
        self._keep = keep
        self._refusal: str | None = None
        self.editor = Editor(on_change=self._forget_refusal)
        self.editor.value = text
        self.widget = framed(title, EditorBox(self.editor), LinesWidget(self._draw))

    def _forget_refusal(self) -> None:
        self._refusal = None

    def _draw(self, width: int) -> list[Line]:
        style, text = ("bad", self._refusal) if self._refusal else ("faint", self._hint)
        return [[], *paragraph(style, text, width)]

    def do_submit(self) -> None:
        try:
            self._keep(self.editor.value)
        except Refusal as refusal:
            self._refusal = str(refusal)
        else:
            self.close()
