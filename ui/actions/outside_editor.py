"""Writing a task or a reply in the user's own editor."""

import shlex
import tempfile
from collections.abc import Mapping
from pathlib import Path

import trio

from ...domain.errors import Refusal
from ..terminal import TerminalLender
from ..widgets.editor import Editor


def editor_command(variables: Mapping[str, str]) -> str:
    """Returns the user's editor, as the start of a shell command."""
    return variables.get("VISUAL") or variables.get("EDITOR") or "vi"


async def edit_outside(editor: Editor, terminal: TerminalLender, variables: Mapping[str, str]) -> None:
    """Opens the text of a box in $VISUAL or $EDITOR, and puts back what was saved."""
    command = editor_command(variables)
    with tempfile.TemporaryDirectory(prefix="agent-board-") as folder:
        file = Path(folder, "message.md")
        file.write_text(editor.value, encoding="utf-8", errors="replace")
        with terminal.lend():
            command_line = f"{command} {shlex.quote(str(file))}"
            finished = await trio.run_process(command_line, shell=True, stdin=None, check=False)
            if finished.returncode or not file.exists():
                raise Refusal(
                    f"`{command}` exited with status {finished.returncode}, so the text is as it was. "
                    "Check $EDITOR."
                )
            editor.value = file.read_text(encoding="utf-8-sig", errors="replace").rstrip("\n")
