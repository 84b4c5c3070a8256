"""Writing a task or a reply in the user's own editor, and opening a file there."""

import shlex
import tempfile
from collections.abc import Mapping
from pathlib import Path

import trio

from ...domain.errors import Refusal
from ...domain.text import one_line
from ..kit.editor import Editor
from ..kit.terminal import TerminalLender

# These editors take a line as `--goto FILE:LINE`, and as `FILE:LINE`. Others take `+LINE FILE`.
TAKE_GOTO = ("code", "code-insiders", "codium", "cursor", "windsurf")
TAKE_COLON = ("subl", "zed", "hx", "helix")


async def open_file(
    terminal: TerminalLender, variables: Mapping[str, str], checkout: str, path: str, line: int
) -> None:
    """Opens a file at a line in $VISUAL or $EDITOR, and returns when that has ended."""
    command, file = editor_command(variables), Path(checkout, path)
    if not file.is_file():
        raise Refusal(f"{one_line(path)} is not a file in {checkout} now, so it can't be opened.")
    program = Path(command.strip().partition(" ")[0]).name
    if program in TAKE_GOTO:
        arguments = ["--goto", f"{file}:{line}"]
    else:
        arguments = [f"{file}:{line}"] if program in TAKE_COLON else [f"+{line}", str(file)]
    with terminal.lend():
        command_line = f"{command} {shlex.join(arguments)}"
        finished = await trio.run_process(command_line, shell=True, stdin=None, check=False, cwd=checkout)
        if finished.returncode:
            raise Refusal(f"`{command}` exited with status {finished.returncode}. Check $EDITOR.")


def editor_command(variables: Mapping[str, str]) -> str:
    """Returns the user's editor, as the start of a shell command."""
    return variables.get("VISUAL") or variables.get("EDITOR") or "vi"


async def edit_outside(editor: Editor, terminal: TerminalLender, variables: Mapping[str, str]) -> None:
    """Opens the text of a box in $VISUAL or $EDITOR, and puts back what was saved."""
    editor.value = (await edited(editor.value, "message.md", terminal, variables)).rstrip("\n")


async def edited(text: str, file_name: str, terminal: TerminalLender, variables: Mapping[str, str]) -> str:
    """Opens a text in $VISUAL or $EDITOR, and returns what was saved."""
    command = editor_command(variables)
    with tempfile.TemporaryDirectory(prefix="agent-board-") as folder:
        file = Path(folder, file_name)
        file.write_text(text, encoding="utf-8", errors="replace")
        with terminal.lend():
            command_line = f"{command} {shlex.quote(str(file))}"
            finished = await trio.run_process(command_line, shell=True, stdin=None, check=False)
            if finished.returncode or not file.exists():
                raise Refusal(
                    f"`{command}` exited with status {finished.returncode}, so the text is as it was. "
                    "Check $EDITOR."
                )
            return file.read_text(encoding="utf-8-sig", errors="replace")
