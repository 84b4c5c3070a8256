"""Copying a session's path, branch or last answer to the clipboard."""

from collections.abc import Callable, Sequence
from functools import partial

from ...domain.rows.row import Row
from ...domain.text import one_line, printable
from ..context.actions import on_sessions
from ..context.board import Board
from ..context.commands import named
from ..kit.dialogs import Menu, Option

# Each has a key, a noun, and the way to find it in a row.
_COPYABLE: tuple[tuple[str, str, Callable[[Row], str | None]], ...] = (
    ("p", "path", lambda row: row.cwd),
    ("b", "branch", lambda row: row.worktree.branch if row.worktree else None),
    # It may be pasted into a terminal next, where a control sequence would act.
    ("a", "last answer", lambda row: printable(row.last_text or "")),
)


@on_sessions("copy", "ctrl+y", "copy its path, branch or last answer", rank=160)
def offer_to_copy(board: Board, rows: Sequence[Row]) -> None:
    """Asks which text to copy. Those of several sessions go one under another."""

    def take(noun: str, having: Sequence[Row], text: str) -> None:
        board.screen.copy(text)
        board.status.say(f"Sent the {noun} of {named(having)} to the terminal's clipboard.")

    options = []
    for key, noun, text_of in _COPYABLE:
        if having := [row for row in rows if text_of(row)]:
            text = "\n".join(text_of(row) or "" for row in having)
            label = f"{noun.capitalize():13}{one_line(text, 50)}"
            options.append(Option(key, label, partial(take, noun, having, text)))
    if options:
        about = "It goes through your terminal, so it works over ssh too."
        board.navigator.open(Menu(board.navigator, f"Copy from {named(rows)}", about, options))
