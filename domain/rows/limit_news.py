"""Tells when a provider's limit is news, which is once however many rows it holds up."""

from .row import Row


class LimitNews:
    """It must be told of every change to every row."""

    def __init__(self) -> None:
        self._model_by_row: dict[str, str] = {}

    def is_news(self, session_id: str, row: Row | None) -> bool:
        """True if the row has a limit that no row had until now. None stands for a row that is gone."""
        if row is None or row.limit is None:
            self._model_by_row.pop(session_id, None)
            return False
        is_first = row.limit.model not in self._model_by_row.values()
        self._model_by_row[session_id] = row.limit.model
        return is_first
