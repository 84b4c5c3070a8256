"""What peek and the preview say about a session, as lines: its figures, output, changes and question."""

from ...domain.rows.badges import is_about_to_begin, is_queued, is_turned_back
from ...domain.rows.remote_facts import remote_facts
from ...domain.rows.row import Row
from ...domain.session.answers import picked
from ...domain.session.state import State
from ...domain.text import dollars, plural
from ..kit.lines import (
    Line,
    clipped,
    indented,
    joined,
    left_out,
    paragraph,
    program_output,
    short_path,
    wrap,
)
from ..kit.theme import STATE_STYLE
from . import landing_lines
from .plan_graph import graph_lines

_LATEST_CHARACTERS = 12_000
_WIDEST_PROSE = 110
_FILES_SHOWN = 6
_NOTICES_SHOWN = 3
_OPTIONS_SHOWN = 200
_LONGEST_OPTION = 1000


def figures(row: Row, cost: float) -> Line:
    """Returns one line with the session's id, confinement, model, usage, cost and place."""
    facts = (
        row.id,
        machine(row),
        protection(row),
        row.model,
        tokens(row),
        dollars(cost),
        row.worktree.branch if row.worktree else directory(row),
    )
    return joined(("dim", fact) for fact in facts if fact)


def machine(row: Row) -> str | None:
    return f"on {row.machine}" if row.machine else None


def directory(row: Row) -> str:
    """Another machine's path has nothing to do with the home folder here."""
    return row.cwd if row.machine else short_path(row.cwd)


def tokens(row: Row) -> str:
    """Returns a text such as "3 turns, 1.2k in, 80 out"."""
    usage = row.usage
    tokens_in = usage.input + usage.cache_read + usage.cache_write
    return f"{plural(usage.turns, 'turn')}, {_rounded(tokens_in)} in, {_rounded(usage.output)} out"


def surroundings(row: Row) -> Line:
    """Returns the session's ports, unless it is done and they may have gone to another."""
    ports = row.ports if row.state is not State.COMPLETED else None
    return [("dim", f"ports {ports.first}-{ports.last}")] if ports else []


def _rounded(count: int) -> str:
    if count >= 1e6:
        return f"{count / 1e6:.1f}M"
    return f"{count / 1e3:.1f}k" if count >= 1e3 else str(count)


def results(row: Row, width: int, merge_key: str) -> list[list[Line]]:
    """Returns a section each for the latest output, the changes, the notes, the merge and unsent replies."""
    # The preview imports this file at the board's start, which Markdown's libraries would slow.
    from ..kit import markdown

    text = _latest_text(row)
    output = program_output(text, width) if row.command else markdown.render(text, min(width, _WIDEST_PROSE))
    merge = landing_lines.details(row, width, merge_key)
    return [
        output,
        graph(row, width),
        changed_files(row, _FILES_SHOWN),
        notes(row, width),
        [line for _, fact in remote_facts(row) for line in paragraph("accent", fact, width)],
        merge,
        unsent(row),
    ]


def graph(row: Row, width: int) -> list[Line]:
    return graph_lines(row.plan.tasks, width, is_draft=row.plan.status == "draft") if row.plan else []


def notes(row: Row, width: int) -> list[Line]:
    """Returns the row's standing remarks, and what its extensions have said or have running."""
    lines: list[Line] = []
    # Why a merge was turned back is among the notes too, and has a section of its own here.
    shown_apart = row.landing.reason if row.landing and is_turned_back(row) else None
    for note in row.notes:
        if note != shown_apart:
            lines += indented(paragraph("dim", note, width - 2), ("warn", "! "), ("", "  "))
    return lines + notices(row, width, _NOTICES_SHOWN) + background(row, width)


def unsent(row: Row) -> list[Line]:
    label = ("dim", "Task: ") if is_about_to_begin(row) else ("warn", "Unsent: ")
    return [[label, ("", reply)] for reply in row.unsent]


def standing(row: Row, typed: str, width: int) -> list[Line]:
    """Returns the session's question or error, or else what it is doing.

    If `typed` names one of the question's options, that option is pointed at.
    """
    if row.question:
        return paragraph("ask", row.question, width) + _options(row.options or (), typed, width)
    if row.error:
        return paragraph("bad", row.error, width)
    if is_queued(row) or (is_turned_back(row) and not row.mid_run):
        # How its merge stands is the latest news, and is shown just above.
        return []
    already_shown = _latest_text(row).replace("`", "").replace("**", "")
    lines: list[Line] = []
    for text in dict.fromkeys((row.summary, row.activity)):
        if text and text not in already_shown:
            lines += wrap([(STATE_STYLE[row.state], text)], width)
    return lines


def _latest_text(row: Row) -> str:
    """Returns the end of the session's latest text, saying how much came before it."""
    text = row.last_text or ""
    if len(text) <= _LATEST_CHARACTERS:
        return text
    return f"… {len(text) - _LATEST_CHARACTERS:,} earlier characters …\n\n{text[-_LATEST_CHARACTERS:]}"


def _options(options: tuple[str, ...], typed: str, width: int) -> list[Line]:
    chosen = picked(typed, options) if typed else None
    lines: list[Line] = []
    for number, option in enumerate(options[:_OPTIONS_SHOWN], 1):
        pointer, style = ("❯", "bold") if option == chosen else (" ", "")
        mark = f"{pointer} {number}  "
        text = wrap([(style, clipped(option, _LONGEST_OPTION))], width - len(mark) - 1)
        lines += indented(text, ("accent", mark), ("", " " * len(mark)))
    if len(options) > _OPTIONS_SHOWN:
        lines.append(left_out(len(options) - _OPTIONS_SHOWN, "more option"))
    return lines


def changed_files(row: Row, most: int) -> list[Line]:
    if row.changes is None:
        return []
    lines: list[Line] = []
    for file in row.changes.paths[:most]:
        added, removed = f"+{file.added}", f"-{file.removed}"
        lines.append([("good", f"{added:>5}"), ("bad", f" {removed:<5}"), ("", file.path)])
    if row.changes.files > most:
        lines.append([("dim", f"{'':11}and {row.changes.files - most} more")])
    return lines


def protection(row: Row) -> str | None:
    """Returns a word for a session that is kept out of the checkout otherwise than is usual in a worktree."""
    if row.sandbox:
        return "confined"
    return "no fence" if row.worktree and not (row.fenced or row.command) else None


def notices(row: Row, width: int, most: int | None = None) -> list[Line]:
    """Returns the row's notices, or only the `most` latest."""
    with_levels = list(zip(row.notices, row.extensions.levels if row.extensions else (), strict=True))
    shown = with_levels[-most:] if most else with_levels
    earlier = len(row.notices) - len(shown)
    lines = [left_out(earlier, "earlier notice")] if earlier else []
    for notice, level in shown:
        style = {"error": "bad", "info": "dim"}.get(level, "warn")
        lines += indented(paragraph(style, notice, width - 2), (style, "! "), ("", "  "))
    return lines


def background(row: Row, width: int) -> list[Line]:
    return [line for entry in row.background for line in paragraph("dim", f"Background {entry}", width)]


def change_counts(row: Row) -> Line:
    """Returns how many files and lines a session has changed, as in "2f +10 -3"."""
    changes = row.changes
    if not changes or not changes.files:
        return []
    return [("dim", f"{changes.files}f "), ("good", f"+{changes.added}"), ("bad", f" -{changes.removed}")]


def offline_lines(reason: str | None, width: int) -> list[Line]:
    """Says why a view can show no more than it has, while there is no supervisor to ask."""
    return indented(paragraph("ask", reason, width - 2), ("", " ")) if reason else []
