"""The dialog in which one reply is typed for several sessions."""

from collections.abc import Awaitable, Callable

from ..completion.scope import Scope
from ..completion.view import CompletingView, MakeCompleter
from ..navigation import Navigator
from ..widgets.dialogs import Prompt, framed
from ..widgets.editor import EditorBox


class ReplyPrompt(CompletingView, Prompt):
    def __init__(
        self,
        navigator: Navigator,
        spawn: Callable[[Callable[[], Awaitable[object]]], None],
        make_completer: MakeCompleter,
        scope: Scope | None,
        title: str,
        send: Callable[[str], Awaitable[object]],
    ) -> None:
        super().__init__(navigator, spawn, title, send)
        completions = self.completion_list(make_completer, lambda: scope)
        self.widget = framed(title, EditorBox(self.editor), completions)
