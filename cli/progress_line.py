"""One line on standard error that is drawn again and again, while a verb waits."""

import os
import sys

_CLEAR_LINE = "\r\x1b[K"


def draw_progress(text: str) -> None:
    """Replaces the line with a printable text, and an empty one erases it. Only a terminal is shown it."""
    if sys.stderr.isatty():
        from wcwidth import clip

        width = os.get_terminal_size(sys.stderr.fileno()).columns or 80
        print(_CLEAR_LINE + clip(text, 0, width - 1), end="", file=sys.stderr, flush=True)
