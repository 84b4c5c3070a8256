"""Tells when a provider's limit is news, which is once however many rows it holds up."""

from collections import Counter

from .row import Row


class LimitNews:
    """It must be told of every change to every row."""

    def __init__(self) -> None:
        self._rows_by_model: Counter[str] = Counter()

    def is_news(self, before: Row | None, after: Row | None) -> bool:
        """True if the row has met a limit that no other row has. None stands for a row that is not there."""
        limit = after.limit if after else None
        is_first = limit is not None and not self._rows_by_model[limit.model]
        if before and before.limit:
            self._rows_by_model[before.limit.model] -= 1
        if limit:
            self._rows_by_model[limit.model] += 1
        return is_first
