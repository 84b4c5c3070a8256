"""The upper part of the merge dialog: what will land where, in as many lines as the screen has room for."""

from collections.abc import Sequence
from itertools import cycle

from attrs import frozen

from ...domain.rows.badges import cause_of, is_turned_back, was_sent_back
from ...domain.rows.row import Row
from ...domain.session.plans.schedule import DONE
from ...domain.session.plans.texts import left_out_of_merge
from ...domain.text import one_line, plural
from ..kit.lines import Line, clipped, fit, indented, joined, left_out, paragraph, rule, width_of
from .commit_messages import CommitMessages
from .proposal import MergeProposal

_LABEL_WIDTH = 11
_WIDEST_NAME = 26
# This is enough for a file's counts of up to four digits each.
_COUNTS_WIDTH = 13
_READING: Line = [("faint", "reading…")]


@frozen
class _Section:
    label: str
    lines: Sequence[Line]
    # There are this many further lines that are not even known, as for the files past the first few hundred.
    unlisted: int = 0
    # Its label is then a rule above it, and its lines have the dialog's whole width.
    is_wide: bool = False


def merge_summary(plan: MergeProposal, messages: CommitMessages, width: int, height: int) -> list[Line]:
    room = width - _LABEL_WIDTH
    if len(plan.rows) == 1:
        (row,) = plan.rows
        sections = [
            _turned_back(row, room),
            _unfinished(row, room),
            _files(row, plan, room),
            _commits(row, plan, room),
            _conflicts(row, room),
            _checks(plan, room),
            _left_out(plan),
            _message(row, plan, messages, width),
        ]
    else:
        sections = [_sessions(plan), _checks(plan, room), _messages(plan, messages), _left_out(plan)]
    sections = [section for section in sections if section.lines]
    lines: list[Line] = []
    shares = _shares(sections, height - sum(section.is_wide for section in sections))
    for section, share in zip(sections, shares, strict=True):
        if section.is_wide:
            lines += [rule([("dim", section.label)], width), *_cut(section, share)]
        else:
            label = ("dim", f"{section.label:{_LABEL_WIDTH}}")
            lines += indented(_cut(section, share), label, ("", " " * _LABEL_WIDTH))
    return lines


def _shares(sections: Sequence[_Section], height: int) -> list[int]:
    """Gives each section a line, and then deals out the rest in turn to those that have more to show."""
    wanted = [len(section.lines) + bool(section.unlisted) for section in sections]
    shares = [1] * len(sections)
    for index in cycle(range(len(sections))):
        if sum(shares) >= min(height, sum(wanted)):
            break
        shares[index] += shares[index] < wanted[index]
    return shares


def _cut(section: _Section, share: int) -> list[Line]:
    """Returns a section in this many lines. The last of them says how many are left out."""
    lines = list(section.lines[:share])
    hidden = len(section.lines) - len(lines) + section.unlisted
    if hidden and share > 2:
        return [*lines[: share - 1], left_out(hidden + len(lines) - share + 1, "more line")]
    if hidden:
        lines[-1] = [*lines[-1], ("faint", " …")]
    return lines


def _turned_back(row: Row, width: int) -> _Section:
    cause = cause_of(row)
    style = "warn" if was_sent_back(row) else "bad"
    return _Section("Last time", paragraph(style, cause, width) if is_turned_back(row) and cause else [])


def _unfinished(row: Row, width: int) -> _Section:
    unlanded = sum(task.status not in DONE for task in row.plan.tasks) if row.plan else 0
    return _Section("Tasks", paragraph("bad", left_out_of_merge(unlanded), width) if unlanded else [])


def _left_out(plan: MergeProposal) -> _Section:
    return _Section("Left out", [[("warn", sentence)] for sentence in plan.left_out])


def _changes(row: Row, plan: MergeProposal) -> tuple[int, Line, list[tuple[str, int, int]]]:
    """Returns the number of files, the totals and each file's counts: the row's, until git has answered."""
    if preview := plan.previews.get(row.id):
        found = preview["changes"]
        count, added, removed = found["files"], found["added"], found["removed"]
        files = [(file["path"], file["added"], file["removed"]) for file in found["paths"]]
    elif row.changes:
        count, added, removed = row.changes.files, row.changes.added, row.changes.removed
        files = [(file.path, file.added, file.removed) for file in row.changes.paths]
    else:
        return 0, _READING, []
    totals: Line = [("", plural(count, "file")), *_counts(added, removed)]
    return count, totals, files


def _counts(added: int, removed: int) -> Line:
    return [("good", f"  +{added}"), ("bad", f" -{removed}")]


def _files(row: Row, plan: MergeProposal, width: int) -> _Section:
    count, totals, files = _changes(row, plan)
    widest = max((width_of(path[:width]) for path, _, _ in files), default=0)
    path_width = min(widest, width - _COUNTS_WIDTH)
    lines = [
        [*fit([("", _end_of_path(path, path_width))], path_width), *_counts(added, removed)]
        for path, added, removed in files
    ]
    return _Section("Files", lines if count == 1 else [totals, *lines], count - len(files))


def _end_of_path(path: str, width: int) -> str:
    """Shortens a path from its start, as its last part says most."""
    return path if len(path) <= width else f"…{path[len(path) - width + 1 :]}"


def _commits(row: Row, plan: MergeProposal, width: int) -> _Section:
    if problem := plan.problems.get(row.id):
        return _Section("Commits", paragraph("bad", problem, width))
    preview = plan.previews.get(row.id)
    if preview is None:
        return _Section("Commits", [_READING])
    count = preview["commit_count"]
    if not count:
        text = "a new one, of its uncommitted work" if preview["has_uncommitted"] else "none"
        return _Section("Commits", [[("", text)]])
    text = f"{count} of its own" + (", and a new one of its uncommitted work" * preview["has_uncommitted"])
    commits: list[Line] = [[("dim", commit)] for commit in preview["commits"]]
    return _Section("Commits", [[("", text)], *commits], count - len(commits))


def _conflicts(row: Row, width: int) -> _Section:
    files = one_line(", ".join(row.conflicts), 500)
    return _Section("Conflicts", paragraph("bad", files, width) if files else [])


def _checks(plan: MergeProposal, width: int) -> _Section:
    if plan.skips_checks:
        return _Section("Check", [[("bad", f"skipped: the work {_goes(plan)} unchecked")]])
    lines = [line for command in plan.commands for line in paragraph("code", one_line(command, 500), width)]
    offer = plan.repository_checks
    if offer and offer["suggested"] and offer["suggested"] not in plan.commands:
        start = "The repository has none" if lines else "none"
        lines += paragraph("warn", f"{start}, but the project seems to have `{offer['suggested']}`", width)
    elif not plan.knows_all_checks and not plan.problems:
        lines.append(_READING)
    elif plan.checks and not lines:
        lines.append([("warn", f"none: the work {_goes(plan)} unchecked")])
    return _Section("Check", lines)


def _goes(plan: MergeProposal) -> str:
    return "is pushed" if plan.is_for_remote else "lands"


def _message(row: Row, plan: MergeProposal, messages: CommitMessages, width: int) -> _Section:
    subject, _, body = messages.of(row).strip().partition("\n")
    lines = list(paragraph("bold", subject, width))
    # Empty lines are left out, as they would take the room of the files and commits.
    text = "\n".join(line for line in clipped(body).split("\n") if line.strip())
    lines += paragraph("", text, width) if text else []
    preview = plan.previews.get(row.id)
    is_unused = (
        preview and preview["is_fast_forward"] and not preview["has_uncommitted"] and not plan.is_for_remote
    )
    label = "Message, for a squash only: a merge lands the commits as they are" if is_unused else "Message"
    return _Section(label, lines, is_wide=True)


def _sessions(plan: MergeProposal) -> _Section:
    lines: list[Line] = []
    name_width = min(max(width_of(row.name) for row in plan.rows), _WIDEST_NAME)
    has_several_targets = len(plan.targets) > 1
    for row in plan.rows:
        preview = plan.previews.get(row.id)
        commits = preview and preview["commit_count"] + preview["has_uncommitted"]
        facts = joined(
            [
                ("bad", "conflicts") if row.conflicts else None,
                ("", f"into {row.worktree.target}") if has_several_targets and row.worktree else None,
                [("bad", plan.problems[row.id])] if row.id in plan.problems else _changes(row, plan)[1],
                ("dim", plural(commits, "commit")) if commits else None,
            ]
        )
        lines.append([*fit([("", row.name)], name_width), ("", "  "), *facts])
    return _Section("In order", lines)


def _messages(plan: MergeProposal, messages: CommitMessages) -> _Section:
    edited = sum(messages.edited(row) is not None for row in plan.rows)
    text = "each session's name and last answer" + (
        f", except for the {edited} that you have edited" if edited else ""
    )
    return _Section("Messages", [[("", text)]])
