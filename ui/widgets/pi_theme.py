"""The transcript's styles, in the colours of the user's Pi theme.

A line of the transcript lies on a *surface*: the terminal's own background, or one of Pi's tinted boxes. Each
style has a palette entry for each surface, so a new theme changes the palette and no line is laid out again.
"""

import re
from collections.abc import Iterable, Mapping
from typing import Any, Literal

from . import theme
from .lines import Line, fit

Surface = Literal["plain", "prompt", "notice", "pending", "success", "error"]

# Each box has Pi's name for its tint, and then what stands in until Pi has answered, on dark and on light.
_TINTS = {
    "prompt": ("userMessageBg", "h237", "h254"),
    "notice": ("customMessageBg", "h236", "h255"),
    "pending": ("toolPendingBg", "h236", "h255"),
    "success": ("toolSuccessBg", "#1f3227", "#dfefe3"),
    "error": ("toolErrorBg", "#432525", "#f8e3e1"),
}
# This is the colour of text that has no style, in the boxes where that is not "text".
_BODY_TEXT = {"prompt": "userMessageText", "notice": "customMessageText"}
# Each style has Pi's name for its colour, its settings, and the board's style that stands in for it.
_STYLES = {
    "": ("text", "", ""),
    "bold": ("text", "bold", "bold"),
    "italic": ("text", "italics", "italic"),
    "dim": ("muted", "", "dim"),
    "faint": ("dim", "", "faint"),
    "thinking": ("thinkingText", "italics", "thinking"),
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


def on_surface(surface: Surface, lines: Iterable[Line], width: int) -> list[Line]:
    """Returns the lines at exactly this width, in the theme's colours for a surface."""
    return [
        [(f"{style if style in _STYLES else ''} on {surface}", text) for style, text in fit(line, width)]
        for line in lines
    ]


def palette(plain: Mapping[str, str], boxed: Mapping[str, str], background: str | None) -> list[Any]:
    """Returns urwid's palette for Pi's colours outside and inside boxes. Those that are missing are made up.

    `background` is the terminal's, as rgb:RRRR/GGGG/BBBB.
    """
    stand_ins = {entry[0]: entry for entry in theme.palette(background)}
    entries = []
    for surface in ("plain", *_TINTS):
        colours = plain if surface == "plain" else boxed
        tint = _tint(surface, boxed, background)
        for style, (token, settings, stand_in) in _STYLES.items():
            _, basic, _, mono, own_colour, _ = stand_ins[stand_in]
            sequence = colours.get(_BODY_TEXT.get(surface, token) if token == "text" else token)
            colour = _urwid_colour(sequence) if sequence else own_colour
            entries.append(
                (
                    f"{style} on {surface}",
                    _with(basic, settings),
                    "default",
                    mono,
                    _with(colour, settings),
                    tint,
                )
            )
    return entries + _match_entries(boxed)


def _tint(surface: str, colours: Mapping[str, str], background: str | None) -> str:
    if surface not in _TINTS:
        return "default"
    token, on_dark, on_light = _TINTS[surface]
    if token in colours:
        return _urwid_colour(colours[token])
    if background is None:
        return "default"
    return on_light if theme.is_light(background) else on_dark


def _match_entries(colours: Mapping[str, str]) -> list[Any]:
    text, tint = (_urwid_colour(colours.get(token, "")) for token in ("searchMatchText", "searchMatchBg"))
    return [
        (name, _with("default", settings), "default", settings, _with(text, settings), tint)
        for name, settings in ((MATCH, "underline"), (CURRENT_MATCH, "bold,standout"))
    ]


def _urwid_colour(sequence: str) -> str:
    """Returns urwid's name for the colour that an escape sequence of Pi's sets."""
    colour = "default"
    if rgb := re.match(r"\x1b\[[34]8;2;(\d+);(\d+);(\d+)m", sequence):
        colour = "#" + bytes(map(int, rgb.groups())).hex()
    elif indexed := re.match(r"\x1b\[[34]8;5;(\d+)m", sequence):
        colour = f"h{indexed[1]}"
    return _with(colour, "faint" if sequence.endswith("\x1b[2m") else "")


def _with(colour: str, settings: str) -> str:
    """Adds settings such as bold to a colour. Urwid refuses one that is given twice."""
    return ",".join(dict.fromkeys(filter(None, f"{colour},{settings}".split(","))))
