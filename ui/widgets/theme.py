"""Colours. Mid tones on the terminal's own background, so that they read on dark and on light."""

import re
from typing import Any

from ...domain.rows.row import Row
from ...domain.session.state import State

# For each name: its 16-colour form, its 256-colour form, and what stands in without colour.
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
_LIGHT_TINT = "h254"
SELECTED = "+selected"

STATE_STYLE = {
    State.NEEDS_INPUT: "ask",
    State.WORKING: "accent",
    State.QUEUED: "dim",
    State.IDLE: "code",
    State.FAILED: "bad",
    State.STOPPED: "dim",
    State.COMPLETED: "good",
}
# Read, then unread.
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


def icon(row: Row) -> str:
    return ICONS[row.state][row.unread] + (ALIVE if row.process == "alive" else " ")


def palette(background: str | None) -> list[Any]:
    """`background` is the terminal's, as rgb:RRRR/GGGG/BBBB. Unknown, the selection gets no tint."""
    channels = [int(part[:2], 16) for part in re.findall(r"[0-9a-f]{2,4}", (background or "").lower()[4:])]
    tint = "default" if len(channels) < 3 else _LIGHT_TINT if sum(channels[:3]) > 384 else "h236"
    entries = []
    for name, (basic, rich, mono) in _STYLES.items():
        if tint == _LIGHT_TINT:
            rich = ",".join(_ON_LIGHT.get(part, part) for part in rich.split(","))
        entries.append((name, basic, "default", mono or None, rich, "default"))
        entries.append((name + SELECTED, basic, "default", "standout", rich, tint))
    return entries
