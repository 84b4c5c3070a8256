"""The header's lines about what happened while the user was away."""

from ...domain.text import dollars
from ...protocol.reports import RecapJson
from .lines import Line, indented, joined, wrap
from .theme import READY_STYLE

# The style and the words for each outcome.
_OUTCOMES = {
    "ready": (READY_STYLE, "ready for review"),
    "asking": ("ask", "asking"),
    "failed": ("bad", "failed"),
    "turned_back": ("warn", "turned back"),
    "landed": ("good", "landed"),
    "finished": ("", "finished"),
}


def recap_lines(seconds_away: float, recap: RecapJson, width: int) -> list[Line]:
    counts, limited = recap["sessions"], recap["seconds_limited"]
    outcomes = joined(
        (style, f"{counts[key]} {words}") for key, (style, words) in _OUTCOMES.items() if counts[key]
    )
    heading = joined(
        [
            ("bold", f"While you were away, for {_duration(seconds_away)}"),
            ("warn", f"{_duration(limited)} lost to limits") if limited >= 60 else None,
            ("", f"{dollars(recap['cost'])} spent"),
        ]
    )
    lines = [*wrap(heading, width - 4), *(wrap(outcomes, width - 4) if outcomes else [])]
    return [[], *indented(lines, ("accent", " ▎ "))]


def _duration(seconds: float) -> str:
    hours, minutes = divmod(int(seconds // 60), 60)
    if hours >= 48:
        return f"{hours // 24} days"
    return f"{hours} h {minutes} min" if hours else f"{minutes} min"
