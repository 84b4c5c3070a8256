"""Merging a session's worktree into its target branch."""

from functools import partial

from attrs import evolve

from ...domain.errors import Code, Refusal
from ...domain.rows.row import Row
from ...domain.session import commands
from ...domain.text import one_line, plural
from ...protocol.messages import Act, new_id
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
        # With a key, a request that is sent again after a lost connection takes effect only once.
        self._requests.spawn(partial(self._merge, row, evolve(merge, key=new_id())))

    async def _merge(self, row: Row, merge: commands.Merge) -> None:
        try:
            after = await self._requests.ask(Act(row.id, merge))
        except Refusal as refusal:
            # If resolving is what was refused, as it is for a shell job, offering it again would not help.
            if refusal.code is not Code.CONFLICT or merge.resolve:
                raise
            self._offer_to_resolve(row, merge, refusal.details["target"], refusal.details["files"])
            return
        landing = after["landing"]
        if landing and landing["status"] == "landed":
            self._status.say(landing["reason"] or "Merged.")
        else:
            self._status.say("It is resolving the conflicts. Merge again when it has finished.")

    def _offer_to_resolve(self, row: Row, merge: commands.Merge, target: str, files: list[str]) -> None:
        text = f"It conflicts with {target} in {one_line(', '.join(files), 500)}. Your checkout is unchanged."
        resolve = partial(self._start, row, evolve(merge, resolve=True))
        confirm(self._navigator, "Merge conflict", text, "Have the session resolve it", resolve)
