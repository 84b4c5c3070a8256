"""The rules of a team's unread mail. deliveries.py decides when it is handed over."""

from collections.abc import Collection

from .. import limits
from ..errors import Code, Refusal
from ..policy import MAIL_SECONDS
from .record import Mail, Team


def send(team: Team, mail: Mail) -> None:
    if sum(each.to == mail.to for each in team.mail) >= limits.UNDELIVERED:
        raise Refusal(
            f"{mail.to} has {limits.UNDELIVERED} unread messages already. Wait until it has read them.",
            Code.TOO_LARGE,
        )
    limits.checked_text(mail.text, "mail")
    team.mail.append(mail)


def inbox(team: Team, owner: str, *, reader: str, on_its_way: Collection[str] = ()) -> list[Mail]:
    """Returns a member's unread mail. Anyone may look, but only the owner's look counts as reading.

    The owner is not shown the mail whose keys are `on_its_way` to it as messages, or it would get it twice.
    """
    unread = [mail for mail in team.mail if mail.to == owner]
    if reader == owner:
        unread = [mail for mail in unread if mail.key not in on_its_way]
        team.mail = [mail for mail in team.mail if mail not in unread]
    return unread


def listen(team: Team, member: str, *, listening: bool) -> None:
    team.listeners = [each for each in team.listeners if each != member] + ([member] if listening else [])


def expire(team: Team, now: float) -> None:
    team.mail = [mail for mail in team.mail if now - mail.sent_at < MAIL_SECONDS]
