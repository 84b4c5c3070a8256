"""Colours and icons. The colours are mid tones, which read on a dark background and on a light one."""

import re
from typing import Any

from ...domain.rows.groups import is_ready
from ...domain.rows.row import Row
from ...domain.session.state import State
from .lines import Line

# Each style has a 16-colour form, a 256-colour form, and something that stands in without colour.
_STYLES = {
    "": ("default", "default", ""),
    "bold": ("default,bold", "default,bold", "bold"),
    "italic": ("default,italics", "default,italics", "italics"),
    "dim": ("default,faint", "h244", ""),
    "faint": ("default,faint", "h242", ""),
    "thinking": ("default,faint,italics", "h244,italics", "italics"),
    "accent": ("light blue", "h32", ""),
    "title": ("light blue,bold", "h32,bold", "bold"),
    "link": ("light blue,underline", "h32,underline", "underline"),
    "ask": ("brown,bold", "h172,bold", "bold"),
    "warn": ("brown", "h172", ""),
    "good": ("dark green", "h35", ""),
    "bad": ("light red", "h167", ""),
    "code": ("dark cyan", "h37", ""),
    "keyword": ("dark magenta", "h134", "bold"),
    "badge": ("brown,standout", "h172,standout", "standout"),
}
# These have a background of their own. Each has a 16-colour form, and then a foreground and a background for
# a dark terminal, and for a light one.
_TINTED = {
    "added": ("dark green", ("h157", "h22"), ("h22", "h194"), "bold"),
    "removed": ("light red", ("h217", "h52"), ("h88", "h224"), ""),
    "added word": ("dark green,standout", ("h231", "h22"), ("h16", "h157"), "underline"),
    "removed word": ("light red,standout", ("h231", "h52"), ("h16", "h217"), "underline"),
}
# The parts of Markdown and code have names of their own, as a Pi theme colours each in the transcript.
_LOOK_ALIKES = {
    "heading": "title",
    "bullet": "accent",
    "quote": "italic",
    "code_block": "code",
    "comment": "dim",
    "string": "good",
    "number": "warn",
    "function": "accent",
    "type": "code",
}
_STYLES |= {part: _STYLES[style] for part, style in _LOOK_ALIKES.items()}
# On a light background, each of these colours gives way to one with more contrast.
_ON_LIGHT = {
    "h172": "h130",
    "h37": "h30",
    "h35": "h28",
    "h32": "h25",
    "h167": "h160",
    "h134": "h91",
    "h244": "h241",
    "h242": "h245",
}
# These are the backgrounds of the selected line.
_LIGHT_TINT, _DARK_TINT = "h254", "h236"
# Each style has a twin for the selected line, whose name ends in this.
_SELECTED = "+selected"

STATE_STYLE = {
    State.NEEDS_INPUT: "ask",
    State.WORKING: "accent",
    State.QUEUED: "dim",
    State.IDLE: "code",
    State.FAILED: "bad",
    State.STOPPED: "dim",
    State.COMPLETED: "good",
}
READY_STYLE, READY_ICON = "keyword", "±"
# Each state has an icon for a session that has been read, and then one for a session that has not.
ICONS = {
    State.NEEDS_INPUT: "◇◆",
    State.WORKING: "▷▶",
    State.QUEUED: "◌◌",
    State.IDLE: "○●",
    State.FAILED: "✗✘",
    State.STOPPED: "□■",
    State.COMPLETED: "✓✔",
}
ALIVE = "•"


def status_style(row: Row) -> str:
    """Returns the style of the group that a row is in, unless it is pinned."""
    return READY_STYLE if is_ready(row) else STATE_STYLE[row.state]


def icon(row: Row) -> str:
    return ICONS[row.state][row.unread] + (ALIVE if row.process == "alive" else " ")


def as_selected(line: Line) -> Line:
    return [(style + _SELECTED, text) for style, text in line]


def palette(background: str | None) -> list[Any]:
    """Returns urwid's palette for a terminal whose background is given as rgb:RRRR/GGGG/BBBB."""
    tint = _selection_tint(background or "")
    entries = []
    for name, (basic, rich, mono) in _STYLES.items():
        if tint == _LIGHT_TINT:
            rich = ",".join(_ON_LIGHT.get(part, part) for part in rich.split(","))
        entries.append((name, basic, "default", mono or None, rich, "default"))
        entries.append((name + _SELECTED, basic, "default", "standout", rich, tint))
    for name, (basic, on_dark, on_light, mono) in _TINTED.items():
        colours = on_light if tint == _LIGHT_TINT else on_dark
        entries += [(each, basic, "default", mono or None, *colours) for each in (name, name + _SELECTED)]
    return entries


def is_light(background: str) -> bool:
    return _selection_tint(background) == _LIGHT_TINT


def _selection_tint(background: str) -> str:
    """Returns the selected line's background. It has none if the terminal's own is not known."""
    channels = re.findall(r"[0-9a-f]{2,4}", background.lower()[len("rgb:") :])
    if len(channels) < 3:
        return "default"
    brightness = sum(int(channel[:2], 16) for channel in channels[:3]) / 3
    return _LIGHT_TINT if brightness > 128 else _DARK_TINT
