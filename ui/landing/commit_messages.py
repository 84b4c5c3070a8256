"""The commit message of each session's merge: what the board suggests, and what the user has made of that."""

import textwrap

from ...domain.rows.badges import is_merged
from ...domain.rows.row import Row
from ...domain.text import printable
from ..context.memory import Memory

# With its subject, a message of this size can still be edited in the box.
_LONGEST_BODY = 1500
_BODY_WIDTH = 72


def suggested_message(row: Row) -> str:
    """Returns the row's name, and below it the session's own account of its work."""
    # A question, an error or a command's output is no account of anything.
    has_account = not (row.command or row.question or row.error)
    body = _as_commit_body(row.last_text or "") if has_account else ""
    return f"{row.name}\n\n{body}".strip()


def _as_commit_body(text: str) -> str:
    """Returns as many whole paragraphs as there is room for, wrapped as git's own tools expect."""
    lines: list[str] = []
    in_code = False
    for line in printable(text.lstrip()[: 2 * _LONGEST_BODY]).split("\n"):
        in_code ^= line.lstrip().startswith("```")
        lines += [line.rstrip()] if in_code or line.startswith("|") else _wrapped(line)
    body = "\n".join(lines).strip()
    if len(body) <= _LONGEST_BODY:
        return body
    start = body[:_LONGEST_BODY]
    return start.rpartition("\n\n")[0].rstrip() or f"{start.rsplit(maxsplit=1)[0]} …"


def _wrapped(line: str) -> list[str]:
    after_bullet = len(line) - len(line.lstrip(" -*"))
    indent = " " * after_bullet if line[:after_bullet].endswith(" ") else ""
    pieces = textwrap.wrap(
        line, _BODY_WIDTH, subsequent_indent=indent, break_long_words=False, break_on_hyphens=False
    )
    return pieces or [""]


class CommitMessages:
    """An edited message is kept until its work has landed, through refusals and the closing of the board."""

    def __init__(self, memory: Memory) -> None:
        self._memory = memory

    def edited(self, row: Row) -> str | None:
        text: str | None = self._memory.get(_key(row))
        return text

    def of(self, row: Row) -> str:
        return self.edited(row) or suggested_message(row)

    def keep(self, row: Row, text: str) -> None:
        """Keeps what the user has typed. If that is nothing, the suggestion is back."""
        is_own = text.strip() not in ("", suggested_message(row))
        self._memory.remember(_key(row), text if is_own else None)

    def forget_if_landed(self, row: Row) -> None:
        if is_merged(row):
            self._memory.remember(_key(row), None)


def _key(row: Row) -> str:
    return f"commit message {row.id}"
