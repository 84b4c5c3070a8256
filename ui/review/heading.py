"""The top of the review view: the task, the session's account of it, and how its work stands."""

import re
from collections.abc import Callable

from ...domain.rows.badges import REVIEW_BADGES, landing_badge
from ...domain.rows.row import Row
from ...domain.text import dollars, one_line, plural
from ..kit.lines import Line, Span, fit, indented, joined, paragraph, rule, spread
from ..rows.plan_report import short_report
from .painter import counts
from .work import ReviewedWork

# A screen of this many lines has room for more of the task and the account.
_TALL = 36
_CHECKS = {
    "passed": ("good", "check ✓"),
    "failed": ("bad", "check ✗ failed"),
    "running": ("accent", "checking"),
    "pending": ("warn", "not checked yet"),
}
_MARKUP = re.compile(r"(?m)^#+ |\*\*|`")
_CODE_BLOCK = re.compile(r"(?ms)^```.*?(?:^```|\Z)")


def heading(
    row: Row, work: ReviewedWork, size: tuple[int, int], *, position: str, key_of: Callable[[str], str]
) -> list[Line]:
    """`position` says how many more sessions wait to be reviewed."""
    (width, height), review = size, work.review
    is_tall = height >= _TALL
    said = (row.error or row.question or row.last_text or row.summary)[:3000]
    account = _MARKUP.sub("", _CODE_BLOCK.sub("[code]", said))
    texts = {"Task": row.command or (review["task"] if review else ""), "Says": account}
    if row.plan:
        texts = short_report(work.tasks)
    margin = max(map(len, texts), default=4) + 3
    most = {"Task": 1 + is_tall, "Says": 2 + is_tall, "Done": 2 + is_tall}
    lines = [
        rule([("bold", row.name)], width, "accent", [("dim", position)] if position else None),
        *(
            line
            for label, text in texts.items()
            for line in _labelled(label, margin, text, width, most.get(label, 1 + is_tall))
        ),
        spread([("", " " * margin), *joined(_standing(row))], [("", " "), *_unsent(work), ("", " ")], width),
    ]
    return [*lines, rule(_scope(work, key_of), width, right=_progress(work))]


def _labelled(label: str, margin: int, text: str, width: int, most: int) -> list[Line]:
    room = width - margin - 1
    lines = paragraph("", one_line(text, room * (most + 1)), room)
    if len(lines) > most:
        last, following = ("".join(part for _, part in line) for line in lines[most - 1 : most + 1])
        lines = [*lines[: most - 1], fit([("", f"{last.rstrip()} {following}")], room)]
    return indented(lines, ("dim", f" {label}".ljust(margin)), ("", " " * margin))


def _standing(row: Row) -> list[Span | None]:
    conflicts = None
    if row.conflicts:
        conflicts = "bad", f"conflicts in {one_line(', '.join(row.conflicts), 60)}"
    elif row.worktree and row.worktree.status == "ready":
        conflicts = "dim", "no conflicts"
    landing = landing_badge(row)
    return [
        ("accent", "still running") if row.mid_run else None,
        _CHECKS[row.check.status] if row.check else ("dim", "no check"),
        REVIEW_BADGES.get(row.review.status) if row.review else None,
        ("dim", dollars(row.plan.cost if row.plan else row.usage.cost)),
        conflicts,
        landing if landing and landing[1] != "conflicts" else None,
    ]


def _unsent(work: ReviewedWork) -> Line:
    return [("ask", f"{plural(work.unsent, 'comment')} to send")] if work.unsent else []


def _scope(work: ReviewedWork, key_of: Callable[[str], str]) -> Line:
    review = work.review
    if review is None:
        return []
    if review["unseen"]:
        return [("ask", "New since you last looked"), ("", "  "), ("bold", key_of("unseen")), ("dim", " all")]
    unlisted = f" · {plural(review['unlisted'], 'more file')} not shown" if review["unlisted"] else ""
    title = f"Run {work.subject.run} alone" if work.subject.run else "All changes"
    if work.report is None:
        return [("title", title), ("warn", unlisted)]
    if number := work.subject.landing:
        landings = work.report["landings"]
        title = f"Task {number} of {len(landings)}: {landings[number - 1]['task']}"
    hint = [("", "  "), ("bold", key_of("next_task")), ("dim", " next task" if number else " task by task")]
    return [("title", title), ("warn", unlisted), *hint]


def _progress(work: ReviewedWork) -> Line:
    files = [file for file in work.files if file.is_changed]
    added, removed = sum(file.entry["added"] for file in files), sum(file.entry["removed"] for file in files)
    read = sum(file.is_read for file in files)
    progress = ("good" if read == len(files) else "dim", f"{read} of {plural(len(files), 'file')} read")
    return joined([counts(added, removed), progress]) if files else []
