"""Builds what queues work to land, and opens the merge dialog for it."""

from collections.abc import Callable, Sequence

from ...domain.rows.row import Row
from ...domain.session.commands import Merge
from ..context.memory import Memory
from ..context.requests import Requests
from ..context.session_list import SessionList
from ..kit.editor import Editor
from ..kit.navigation import Navigator
from ..kit.status_line import StatusLine
from ..landing.commit_messages import CommitMessages
from ..landing.merging import Merger


class Merging:
    def __init__(
        self,
        navigator: Navigator,
        status: StatusLine,
        requests: Requests,
        sessions: SessionList,
        memory: Memory,
        *,
        merge_key: str,
        edit_outside: Callable[[Editor], None],
    ) -> None:
        self._navigator = navigator
        self._requests = requests
        self._sessions = sessions
        self._edit_outside = edit_outside
        self._messages = CommitMessages(memory)
        self.merger = Merger(
            requests,
            status,
            navigator,
            sessions,
            self._messages,
            open_dialog=self.open_dialog,
            merge_key=merge_key,
        )

    def forget_landed_messages(self) -> None:
        """Drops the edited commit messages of work that landed while no board was open."""
        for row in self._sessions.rows.values():
            self._messages.forget_if_landed(row)

    def open_dialog(self, rows: Sequence[Row], on_accept: Callable[[], None] = lambda: None) -> None:
        from ..landing.dialog import MergeDialog
        from ..landing.proposal import MergePlan

        def queue(accepted: Sequence[Row], merge: Merge) -> None:
            on_accept()
            self.merger.queue(accepted, merge)

        view = MergeDialog(
            self._navigator,
            MergePlan(rows, self._sessions, self._requests),
            self._messages,
            self._requests,
            queue=queue,
            edit_outside=self._edit_outside,
        )
        self._navigator.open(view)
