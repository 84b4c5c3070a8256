"""What the review view is to show."""

from attrs import frozen

from ...domain.rows.row import Row


@frozen
class Subject:
    row: Row
    # With this it is what that run alone did, from which nothing can be discarded.
    run: int | None = None
