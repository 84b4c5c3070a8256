"""The transcript's styles, in the colours of the user's Pi theme.

A line of the transcript lies on a *surface*: the terminal's own background, or one of Pi's tinted boxes. Each
style has a palette entry for each surface, so a new theme changes the palette and no line is laid out again.
"""

import re
from collections import Counter
from collections.abc import Iterable, Mapping
from functools import partial
from typing import Any, Literal

import urwid

from ...protocol.surroundings import DescribePi
from ..context.board import Board
from ..kit import theme
from ..kit.lines import Line

Surface = Literal["plain", "prompt", "notice", "pending", "success", "error"]

# Each box has Pi's name for its tint, and then what stands in until Pi has answered, on dark and on light.
_TINTS = {
    "prompt": ("userMessageBg", "#22323f", "#e1e8ee"),
    "notice": ("customMessageBg", "h237", "h254"),
    "pending": ("toolPendingBg", "h236", "h255"),
    "success": ("toolSuccessBg", "#1f3227", "#dfefe3"),
    "error": ("toolErrorBg", "#432525", "#f8e3e1"),
}
# With 256 colours, Pi can round several of these tints to the same one. They then give way to these, which
# are for dark and for light.
_DISTINCT_TINTS = {
    "prompt": ("h17", "h189"),
    "pending": ("h236", "h255"),
    "success": ("h22", "h194"),
    "error": ("h52", "h224"),
}
# This is the colour of text that has no style. Outside a box it is the terminal's own, as in Pi.
_BODY_TEXT = {"plain": "", "prompt": "userMessageText", "notice": "customMessageText"}
# These are urwid's names for the first 16 colours. By number, it would not leave them to the terminal.
_TERMINALS_OWN = (
    *("black", "dark red", "dark green", "brown"),
    *("dark blue", "dark magenta", "dark cyan", "light gray"),
    *("dark gray", "light red", "light green", "yellow"),
    *("light blue", "light magenta", "light cyan", "white"),
)
# Each style has Pi's name for its colour, its settings, and the board's style that stands in for it.
_STYLES = {
    "": ("text", "", ""),
    "bold": ("text", "bold", "bold"),
    "italic": ("text", "italics", "italic"),
    "dim": ("muted", "", "dim"),
    "faint": ("dim", "", "faint"),
    "thinking": ("thinkingText", "italics", "thinking"),
    "bold_thinking": ("thinkingText", "bold,italics", "thinking"),
    "quote": ("mdQuote", "italics", "quote"),
    "accent": ("accent", "", "accent"),
    "warn": ("warning", "", "warn"),
    "good": ("success", "", "good"),
    "bad": ("error", "", "bad"),
    "heading": ("mdHeading", "bold", "heading"),
    "bullet": ("mdListBullet", "", "bullet"),
    "link": ("mdLink", "underline", "link"),
    "code": ("mdCode", "", "code"),
    "code_block": ("mdCodeBlock", "", "code_block"),
    "keyword": ("syntaxKeyword", "", "keyword"),
    "comment": ("syntaxComment", "", "comment"),
    "string": ("syntaxString", "", "string"),
    "number": ("syntaxNumber", "", "number"),
    "function": ("syntaxFunction", "", "function"),
    "type": ("syntaxType", "", "type"),
    "label": ("customMessageLabel", "bold", "title"),
    "tool": ("toolTitle", "bold", "bold"),
    "output": ("toolOutput", "", "dim"),
    "context": ("toolDiffContext", "", "dim"),
    "added": ("toolDiffAdded", "", "good"),
    "removed": ("toolDiffRemoved", "", "bad"),
    "added_word": ("toolDiffAdded", "standout", "good"),
    "removed_word": ("toolDiffRemoved", "standout", "bad"),
}
MATCH, CURRENT_MATCH = "match", "current match"


def on_surface(surface: Surface, lines: Iterable[Line]) -> list[Line]:
    """Returns the lines in the theme's colours for a surface."""
    return [
        [(f"{style if style in _STYLES else ''} on {surface}", text) for style, text in line]
        for line in lines
    ]


def palette(plain: Mapping[str, str], boxed: Mapping[str, str], background: str | None) -> list[Any]:
    """Returns urwid's palette for Pi's colours outside and inside boxes. Those that are missing are made up.

    `background` is the terminal's, as rgb:RRRR/GGGG/BBBB.
    """
    stand_ins = {entry[0]: entry for entry in theme.palette(background)}
    entries = []
    for surface, tint in {"plain": "default", **_tints(boxed, background)}.items():
        colours = plain if surface == "plain" else boxed
        for style, (token, settings, stand_in) in _STYLES.items():
            _, basic, _, mono, own_colour, _ = stand_ins[stand_in]
            sequence = colours.get(_BODY_TEXT.get(surface, token) if token == "text" else token)
            basic, rich = _with(basic, settings), _with(_foreground(sequence or "") or own_colour, settings)
            entries.append((f"{style} on {surface}", basic, "default", mono, rich, tint))
    return entries + _match_entries(boxed)


def _tints(colours: Mapping[str, str], background: str | None) -> dict[str, str]:
    """Returns the background of each box."""
    tints = {}
    for surface, (token, on_dark, on_light) in _TINTS.items():
        stand_in = "default" if background is None else on_light if theme.is_light(background) else on_dark
        tints[surface] = _colour(colours.get(token, "")) or stand_in
    uses = Counter(tints[surface] for surface in _DISTINCT_TINTS)
    for surface, (on_dark, on_light) in _DISTINCT_TINTS.items():
        tint = tints[surface]
        if tint.startswith("h") and uses[tint] > 1:
            tints[surface] = on_light if _is_light(tint) else on_dark
    return tints


def _is_light(tint: str) -> bool:
    return sum(level or 0 for level in urwid.AttrSpec(tint, "default").get_rgb_values()[:3]) > 3 * 128


def _match_entries(colours: Mapping[str, str]) -> list[Any]:
    text = _foreground(colours.get("searchMatchText", "")) or "default"
    tint = _colour(colours.get("searchMatchBg", "")) or "default"
    return [
        (name, _with("default", settings), "default", settings, _with(text, settings), tint)
        for name, settings in ((MATCH, "underline"), (CURRENT_MATCH, "bold,standout"))
    ]


def _foreground(sequence: str) -> str | None:
    colour = _colour(sequence)
    return _with(colour, "faint") if colour and sequence.endswith("\x1b[2m") else colour


def _colour(sequence: str) -> str | None:
    """Returns urwid's name for the colour that an escape sequence of Pi's sets, or None if it sets none."""
    parsed = re.match(r"\x1b\[[34]([89](?:;\d{1,3})*)m", sequence)
    numbers = [int(number) for number in parsed[1].split(";")] if parsed else []
    match numbers:
        case [9]:
            return "default"
        case [8, 2, red, green, blue] if max(red, green, blue) < 256:
            return f"#{red:02x}{green:02x}{blue:02x}"
        case [8, 5, index] if index < 256:
            return _TERMINALS_OWN[index] if index < len(_TERMINALS_OWN) else f"h{index}"
    return None


def _with(colour: str, settings: str) -> str:
    """Adds settings such as bold to a colour. Urwid refuses one that is given twice."""
    return ",".join(dict.fromkeys(filter(None, f"{colour},{settings}".split(","))))


_MEMORY_KEY = "pi theme"


class ThemeFollower:
    """Pi takes about a second to say what its theme is. Until then, the last one that it named is used."""

    def __init__(self, board: Board) -> None:
        self._board = board
        self._in_use: object = None

    def use_last_known(self) -> None:
        _, background = self._board.screen.colours()
        known = self._board.memory.get(_MEMORY_KEY)
        if not known or known["background"] != background:
            known = {"plain": {}, "boxed": {}, "background": background}
        if known != self._in_use:
            self._in_use = known
            self._board.screen.add_styles(palette(known["plain"], known["boxed"], background))

    def follow(self, directory: str) -> None:
        """Changes to the theme that Pi has in a directory, as soon as that is known."""
        self._board.requests.spawn(partial(self._ask, directory))

    async def _ask(self, directory: str) -> None:
        foreground, background = self._board.screen.colours()
        if setup := await self._board.requests.ask(DescribePi(directory, foreground, background)):
            known = {"plain": setup["plain"], "boxed": setup["boxed"], "background": background}
            self._board.memory.remember(_MEMORY_KEY, known)
            self.use_last_known()
