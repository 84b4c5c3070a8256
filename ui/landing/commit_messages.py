"""The commit message of each session's merge: what the board suggests, and what the user has made of that."""

from ...domain.rows.badges import is_merged
from ...domain.rows.commit_message import key_of_edited_message, suggested_message
from ...domain.rows.row import Row
from ..context.memory import Memory


class CommitMessages:
    """An edited message is kept until its work has landed, through refusals and the closing of the board."""

    def __init__(self, memory: Memory) -> None:
        self._memory = memory

    def edited(self, row: Row) -> str | None:
        text: str | None = self._memory.get(key_of_edited_message(row))
        return text

    def of(self, row: Row) -> str:
        return self.edited(row) or suggested_message(row)

    def keep(self, row: Row, text: str) -> None:
        """Keeps what the user has typed. If that is nothing, the suggestion is back."""
        is_own = text.strip() not in ("", suggested_message(row))
        self._memory.remember(key_of_edited_message(row), text if is_own else None)

    def forget_if_landed(self, row: Row) -> None:
        if is_merged(row):
            self._memory.remember(key_of_edited_message(row), None)
