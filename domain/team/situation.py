"""All that a team's rules are told about the world outside the team's own record."""

from collections.abc import Callable, Collection
from pathlib import PurePath

from attrs import frozen

from .members import Members
from .record import Card


@frozen
class Situation:
    members: Members
    now: float
    # Returns a file's text, or None if it is missing or blank.
    read_file: Callable[[PurePath], str | None]
    # The ids of the holders that are being dispatched just now.
    holders_on_their_way: Collection[str] = ()
    # The keys of the mail that is being handed over just now.
    mail_on_its_way: Collection[str] = ()
    # The keys of the asks whose answers a call is waiting for just now.
    awaited_asks: frozenset[str] = frozenset()

    def plan_file_text(self, card: Card) -> str | None:
        """Returns what the card's plan file says in its holder's checkout."""
        holder = self.members.get(card.holder)
        return self.read_file(PurePath(holder.checkout, card.plan_file)) if holder else None
