"""The message of a session's commits, which is the same from the board and from the shell."""

import textwrap

from ..text import gist, one_line, printable
from .row import Row

# With its subject, a message of this size can still be edited in the box.
_LONGEST_BODY = 1500
_BODY_WIDTH = 72


def suggested_message(row: Row) -> str:
    """Returns the row's name and its account of its work. After a push, the subject says what came since."""
    account = account_of(row)
    if row.published and not row.plan and (subject := one_line(gist(account), _BODY_WIDTH).rstrip(".")):
        return subject if account.rstrip(".") == subject else f"{subject}\n\n{account}"
    return f"{row.name}\n\n{account}".strip()


def account_of(row: Row) -> str:
    """Returns what the session says that it did, as the body of a commit or a pull request."""
    # A question, an error or a command's output is no account of anything.
    has_account = not (row.command or row.question or row.error)
    text = (row.last_text or "").strip() if has_account else ""
    earlier, _, last = text.rpartition("\n\n")
    # An offer to do more is for the user.
    return _as_commit_body(earlier if earlier and last.endswith("?") else text)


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


def key_of_edited_message(row: Row) -> str:
    """Returns the key under which the board keeps what the user has made of the message."""
    return f"commit message {row.id}" + (f" {row.published.commit}" if row.published else "")
