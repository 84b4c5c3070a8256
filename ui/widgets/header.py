"""The top of the board."""

from ...domain.rows.groups import GROUP_OF
from ...domain.text import dollars, plural
from ..shell import Shell, needs_user
from ..views.start_dialog import Defaults
from .lines import Line, joined, line_width, short_path, spread, wrap
from .theme import ICONS, STATE_STYLE


def header(shell: Shell, defaults: Defaults, width: int) -> list[Line]:
    board = shell.board
    title: Line = [("title", " Agent Board")]
    title += [("", "  "), ("badge", f" {shell.setup.label} ")] if shell.setup.label else []
    scope = "all projects" if board.grouping == "state" else f"all projects by {board.grouping}"
    if board.filter_text:
        kind = "filter" if board.found is None else "transcripts with"
        scope = f"{kind} “{board.filter_text}”: {len(board.visible())} of {len(board.rows)}"
    totals = joined(
        [("bold", f"{board.unread} unread") if board.unread else None, ("dim", dollars(max(board.cost, 0)))]
    )
    first = spread(
        [*title, ("warn" if board.filter_text else "dim", f"  {scope}")],
        [("", " "), *totals, ("", " ")],
        width,
    )

    present = [(state, group) for state, group in GROUP_OF.items() if board.counts[state]]
    counts = joined(
        ((STATE_STYLE[state], f"{board.counts[state]} {group.lower()}") for state, group in present)
    )
    if line_width(counts) > width - 30:
        counts = joined(
            (STATE_STYLE[state], f"{ICONS[state][0]} {board.counts[state]}") for state, _ in present
        )
    counts = [("", " "), *(counts or [("dim", "no sessions")])]
    if to_sign := sum(map(needs_user, shell.cards)):
        counts += [("faint", " · "), ("ask", f"{plural(to_sign, 'card')} to sign")]
    lines = [
        first,
        spread(counts, [*launch_defaults(defaults, width - line_width(counts) - 4), ("", " ")], width),
    ]
    for trouble in filter(None, (shell.trouble, defaults.problem)):
        lines += [[("", " "), *line] for line in wrap([("ask", trouble)], width - 2)]
    return [*lines, []]


def launch_defaults(defaults: Defaults, room: int) -> Line:
    choices = defaults.choices
    rest = [
        defaults.model,
        choices.thinking,
        choices.agent and f"@{choices.agent}",
        choices.isolation if choices.isolation != "auto" else "",
    ]
    line = joined(("dim", part) for part in (short_path(choices.directory), *rest) if part)
    short = joined(("dim", part.rsplit("/", 1)[-1]) for part in (choices.directory, *rest) if part)
    return next((each for each in (line, short) if line_width(each) <= room), [])
