"""Shows a patch on a terminal as `git diff` would: coloured, and in the pager that the user gave git."""

import os
import signal
import subprocess
import sys
from collections.abc import Iterator
from contextlib import suppress
from typing import IO

import click

from ..domain.errors import Code, Refusal
from ..domain.text import UNPRINTABLE, one_line

# Git gives these to a pager unless they are set. With them, less shows colours and leaves a short text be.
_PAGER_DEFAULTS = {"LESS": "FRX", "LV": "-c"}
_COLOURS = {"+": "green", "-": "red", "@": "cyan"}
# A longer line is read in pieces.
_PIECE = 1 << 20
# What a shell exits with when it can't find or run a command.
_NOT_RUN = (126, 127)


def page(patch: IO[str], folder: str) -> None:
    """Shows the patch, by the git settings that apply in `folder`."""
    pager = _pager(folder)
    in_colour = _git(folder, "config", "--get-colorbool", "color.diff", "true") != "false"
    if pager is None:
        sys.stdout.writelines(_lines(patch, in_colour=in_colour))
        return
    in_colour = in_colour and _git(folder, "config", "--type=bool", "color.pager") != "false"
    # Ctrl+C is the pager's to answer, and it must not be left running on the terminal.
    usual_answer = signal.signal(signal.SIGINT, lambda *_: None)
    process = subprocess.Popen(
        pager,
        shell=True,
        stdin=subprocess.PIPE,
        cwd=folder if os.path.isdir(folder) else None,  # noqa: PTH112
        env={**_PAGER_DEFAULTS, **os.environ, "GIT_PAGER_IN_USE": "true"},
        encoding=sys.stdout.encoding,
        errors="replace",
    )
    assert process.stdin
    with suppress(BrokenPipeError), process.stdin:
        process.stdin.writelines(_lines(patch, in_colour=in_colour))
    status = process.wait()
    signal.signal(signal.SIGINT, usual_answer)
    if status in _NOT_RUN:
        raise Refusal(
            f"Git's pager “{one_line(pager)}” could not be run. Install it, or set GIT_PAGER.",
            Code.NOT_SET_UP,
        )


def visible(text: str) -> str:
    """Returns the text with each character that could act on a terminal spelled out, as less does."""
    return UNPRINTABLE.sub(lambda found: _spelled(ord(found[0])), text)


def _spelled(code: int) -> str:
    if code < 0x80:
        return f"^{chr(code ^ 0x40)}"
    return f"<{code - 0xDC00:02X}>" if code >= 0xDC80 else f"<U+{code:04X}>"


def _pager(folder: str) -> str | None:
    """Returns the shell command that `git diff` would page with, if there is one."""
    # This is a yes, a no or a command.
    is_wanted = _git(folder, "config", "--type=bool", "pager.diff")
    if is_wanted == "false":
        return None
    for_diff = None if is_wanted or "GIT_PAGER" in os.environ else _git(folder, "config", "pager.diff")
    pager = for_diff or _git(folder, "var", "GIT_PAGER")
    return None if pager in ("", "cat") else pager


def _git(folder: str, *arguments: str) -> str:
    done = subprocess.run(["git", "-C", folder, *arguments], capture_output=True, check=False)
    return os.fsdecode(done.stdout).strip()


def _lines(patch: IO[str], *, in_colour: bool) -> Iterator[str]:
    """Yields the patch with nothing in it that could act on a terminal, but for git's usual colours."""
    in_header, at_start, colour = True, True, None
    while piece := patch.readline(_PIECE):
        if at_start:
            in_header = piece.startswith("diff ") or (in_header and not piece.startswith("@@"))
            colour = None if in_header else _COLOURS.get(piece[0])
        at_start = piece.endswith("\n")
        text = visible(piece.removesuffix("\n"))
        if in_colour and (colour or in_header):
            text = click.style(text, fg=colour, bold=in_header or None)
        yield f"{text}\n" if at_start else text
