"""What the task input and the reply box have in common."""

import shlex
import tempfile
from pathlib import Path

import trio

from ...domain.errors import Refusal
from ..shell import View
from ..widgets.editor import Editor


class Composer(View):
    editor: Editor

    def do_editor(self) -> None:
        self.shell.spawn(self._edit_outside)

    async def _edit_outside(self) -> None:
        variables, editor = self.shell.setup.environment.variables, self.editor
        command = variables.get("VISUAL") or variables.get("EDITOR") or "vi"
        with tempfile.TemporaryDirectory(prefix="agent-board-") as folder:
            file = Path(folder, "message.md")
            file.write_text(editor.value, encoding="utf-8", errors="replace")
            with self.shell.lend_terminal():
                done = await trio.run_process(
                    f"{command} {shlex.quote(str(file))}", shell=True, stdin=None, check=False
                )
            if done.returncode or not file.exists():
                raise Refusal(
                    f"`{command}` exited with status {done.returncode}, so the text is as it was. "
                    "Check $EDITOR."
                )
            editor.value = file.read_text(encoding="utf-8-sig", errors="replace").rstrip("\n")
