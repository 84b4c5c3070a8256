"""How the verbs print lines, tables and JSON."""

import json
import sys

import click

from ..domain.text import one_line, printable


def say(text: str, *, err: bool = False) -> None:
    """Prints a line, without any control sequence that could act on the terminal."""
    click.echo(printable(text), err=err)


def say_table(table: list[tuple[str, ...]]) -> None:
    """Prints rows in aligned columns. The last column is cut to the room that is left."""
    table = [tuple(map(one_line, row)) for row in table]
    widths = [max(map(_width, column)) for column in zip(*table, strict=True)][:-1]
    room = _terminal_columns() - sum(widths) - 2 * len(widths) if sys.stdout.isatty() else 200
    lines = []
    for *cells, last in table:
        padded = (cell + " " * (width - _width(cell)) for cell, width in zip(cells, widths, strict=True))
        lines.append("  ".join((*padded, last if len(last) <= room else one_line(last, max(room, 20)))))
    click.echo("\n".join(lines))


def _width(text: str) -> int:
    """Returns how many columns a printable text takes."""
    if text.isascii():
        return len(text)
    from wcwidth import wcswidth

    return wcswidth(text)


def _terminal_columns() -> int:
    import shutil

    return shutil.get_terminal_size().columns


def say_json(value: object) -> None:
    click.echo(json.dumps(value, indent=2))
