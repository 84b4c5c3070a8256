"""Builds the parts of the supervisor that deal with other machines, at either end of a link."""

from ...domain.errors import Code, Refusal
from ...domain.machines import HERE
from ...domain.rows.lookup import find
from ...workspace.files import delete_folder
from ..hub import Hub
from ..notifier import Notifier
from ..plans.plans import Plans
from ..remotes.fetcher import Fetcher
from ..repository.repositories import Repositories
from ..repository.script_approvals import ScriptApprovals
from ..repository.watching.watchers import Watchers
from .accounts import Accounts
from .bringer import Bringer
from .copies import Copies
from .departures import Departures
from .links import Links
from .move_steps import MoveSteps
from .outbox import Give, Outbox
from .replicas import Replicas
from .resting import Resting
from .rooms import Rooms
from .sender import Sender
from .spread_plans import SpreadPlans


class Machines:
    def __init__(
        self,
        hub: Hub,
        notifier: Notifier,
        repositories: Repositories,
        watchers: Watchers,
        plans: Plans,
        approvals: ScriptApprovals,
        fetcher: Fetcher,
    ) -> None:
        self._hub = hub
        self.links = Links(hub, notifier)
        self.rows = self.links.rows
        self.replicas = Replicas(hub, self.links, watchers)
        self.copies = Copies(hub, self.links, self.replicas)
        self.departures = Departures(hub, self.links, repositories, plans, approvals, self.copies)
        steps = MoveSteps(hub, self.links)
        self.refusals = steps.refusals
        self.sender = Sender(hub, self.links, steps, self.replicas, self.departures, fetcher)
        self.bringer = Bringer(hub, self.links, steps, self.sender, self.replicas, self.copies, plans)
        self.outbox = Outbox(hub, self.links, self.bringer)
        self.accounts = Accounts(hub, self.links)
        self.rooms = Rooms(hub, self.links)
        self.spread_plans = SpreadPlans(hub, self.links, plans, self.bringer, self.outbox)
        Resting(self.links, self._has_move_with)
        self.links.open_moves = lambda: [*self.departures.by_key, *self.bringer.fetches]
        hub.directory.require_not_elsewhere = self._require_not_elsewhere

    def start(self, give_here: Give) -> None:
        # No parcel outlives the supervisor that began it.
        delete_folder(self._hub.folders.parcels)
        self.links.take_settings()
        self._hub.branches["machines"].start(self.links.follow_settings, "settings")
        self._hub.branches["machines"].start(self._go_on_with_moves, "moves")
        self._hub.branches["machines"].start(self.spread_plans.run, "plans")
        self.outbox.start(give_here)

    async def _go_on_with_moves(self) -> None:
        while not self._hub.closing.is_set():
            change = self.links.changed.next
            self.bringer.go_on()
            self.sender.go_on(self.bringer.unreleased)
            await change.wait()

    def _has_move_with(self, name: str) -> bool:
        sessions = self._hub.directory.sessions
        return name in (
            *(sessions[each].journey.destination for each in self.sender.due),
            *(each.to for each in self.departures.by_key.values()),
            *(each.machine for each in self.bringer.fetches.values()),
        )

    @property
    def has_unfinished_work(self) -> bool:
        """True if something waits here that a machine should get, or the hub should."""
        has_replies = any(not each.refusal for kept in self.rows.kept.values() for each in kept)
        is_sending = any(each.to for each in self.departures.by_key.values())
        return bool(has_replies or is_sending or self.bringer.fetches or self.sender.due)

    @property
    def expects_news(self) -> bool:
        """True while sessions are at work on a machine, or a pod is yet to be given back."""
        return any(
            (self.rows.unsettled[each.name] and not each.record.is_stopped)
            or (each.record.has_pod and each.link)
            for each in self.links.by_name.values()
        )

    def _require_not_elsewhere(self, wanted: str) -> None:
        feed, sessions = self._hub.feed, self._hub.directory.sessions
        if len(feed.rows) == len(sessions) or (row := find(feed.rows, wanted)).id in sessions:
            return
        if refusal := self.refusals.get(row.id):
            raise Refusal(str(refusal), refusal.code, **refusal.details | {"is_elsewhere": True})
        where = (
            f"on {row.machine}. `agent-board move {row.id} --to {HERE}` brings it here"
            if row.machine
            else "on its way to the hub"
        )
        raise Refusal(f"{row.id} is {where}.", Code.WRONG_STATE, is_elsewhere=True)
