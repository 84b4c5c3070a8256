"""The dialog in which one reply is typed for several sessions."""

from collections.abc import Awaitable, Callable

from ..completion.scope import Scope
from ..completion.view import CompletingView, MakeCompleter
from ..context.memory import Memory
from ..kit.dialogs import Prompt, framed
from ..kit.editor import EditorBox
from ..kit.navigation import Navigator

_DRAFT = "draft for several"


class ReplyPrompt(CompletingView, Prompt):
    def __init__(
        self,
        navigator: Navigator,
        spawn: Callable[[Callable[[], Awaitable[object]]], None],
        make_completer: MakeCompleter,
        scope: Scope | None,
        memory: Memory,
        title: str,
        send: Callable[[str], Awaitable[object]],
    ) -> None:
        super().__init__(navigator, spawn, title, self._send_and_forget, memory.get(_DRAFT) or "")
        self._memory = memory
        self._send = send
        completions = self.completion_list(make_completer, lambda: scope)
        self.widget = framed(title, EditorBox(self.editor), completions)

    def after_input(self) -> None:
        self._memory.remember(_DRAFT, self.editor.value or None)

    def do_submit(self) -> None:
        if not self.editor.break_line_at_backslash() and self.editor.value.strip():
            super().do_submit()

    async def _send_and_forget(self, text: str) -> None:
        await self._send(text)
        if self._memory.get(_DRAFT) == text:
            self._memory.remember(_DRAFT, None)
