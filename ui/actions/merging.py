"""Merging a session's worktree into its target branch."""

from functools import partial

from attrs import evolve

from ...domain.errors import Refusal
from ...domain.rows.row import Row
from ...domain.session import commands
from ...domain.text import plural
from ...protocol.messages import Act
from ..navigation import Navigator
from ..requests import Requests
from ..status_line import StatusLine
from ..widgets.dialogs import CANCEL, Menu, Option, confirm
from .session_commands import named


class Merger:
    def __init__(self, requests: Requests, status: StatusLine, navigator: Navigator) -> None:
        self._requests = requests
        self._status = status
        self._navigator = navigator

    def offer(self, row: Row) -> None:
        """Asks whether to merge or to squash, and then does so."""
        if row.worktree is None or row.worktree.status != "ready" or row.mid_run:
            # The supervisor will refuse this, and it knows best how to say why.
            self._requests.command(row.id, commands.Merge())
            return
        unchecked = bool(row.check and row.check.status != "passed")
        merge = commands.Merge(force=unchecked)
        label = f"Merge into {row.worktree.target}"
        if unchecked:
            label += " although its check has not passed"
        options = [
            Option("y", label, partial(self._start, row, merge)),
            Option("s", "Squash into one commit", partial(self._start, row, evolve(merge, squash=True))),
            CANCEL,
        ]
        if unchecked:
            # Enter takes the first option, and should not be enough to override a check.
            options.reverse()
        changes = row.changes
        text = f"{plural(changes.files, 'file')}, +{changes.added} -{changes.removed}. " if changes else ""
        text += "The worktree is removed afterwards."
        self._navigator.open(Menu(self._navigator, f"Merge {named([row])}?", text, options))

    def _start(self, row: Row, merge: commands.Merge) -> None:
        self._requests.spawn(partial(self._merge, row, merge))

    async def _merge(self, row: Row, merge: commands.Merge) -> None:
        try:
            after = await self._requests.ask(Act(row.id, merge))
        except Refusal as refusal:
            cause, offered, _ = str(refusal).partition(f" `agent-board merge {row.id} --resolve`")
            if not offered:
                raise
            resolve = partial(self._start, row, evolve(merge, resolve=True))
            confirm(self._navigator, "Merge conflict", cause, "Have the session resolve it", resolve)
            return
        if after["state"] == "completed":
            self._status.say(after["notes"][-1])
        else:
            self._status.say("It is resolving the conflicts. Merge again when it has finished.")
