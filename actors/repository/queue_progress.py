"""Where each session stands in a landing queue, for its row.

It follows from the repositories' stored operations, so a row says "queued" exactly while that is true.
"""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager

from ...domain.repository import queue
from ...domain.repository.operations import Operation
from ...domain.repository.queue import Activity
from ...domain.session.parts.landing import QueuePlace


class QueueProgress:
    def __init__(self) -> None:
        # Each is told the ids of the sessions whose place has changed.
        self.observers: list[Callable[[list[str]], None]] = []
        self._operations: dict[str, Sequence[Operation]] = {}
        self._places: dict[str, dict[str, QueuePlace]] = {}
        self._activities: dict[str, Activity] = {}

    def place_of(self, project: str, session_id: str) -> QueuePlace | None:
        return self._places.get(project, {}).get(session_id)

    def operations_changed(self, project: str, operations: Sequence[Operation]) -> None:
        self._operations[project] = operations
        self._refresh(project)

    @contextmanager
    def showing(self, project: str, batch_id: str) -> Iterator[Callable[[Activity], None]]:
        """Yields a function that says what a batch is busy with. That ends with the block."""

        def show(activity: Activity) -> None:
            self._activities[batch_id] = activity
            self._refresh(project)

        try:
            yield show
        finally:
            self._activities.pop(batch_id, None)
            self._refresh(project)

    def _refresh(self, project: str) -> None:
        before = self._places.get(project, {})
        self._places[project] = after = queue.places(self._operations[project], self._activities)
        if changed := [each for each in {**before, **after} if before.get(each) != after.get(each)]:
            for observer in self.observers:
                observer(changed)
