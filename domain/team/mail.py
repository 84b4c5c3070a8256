"""A team's unread mail. Whether a session takes some just now is decided in kinship.py."""

from .. import limits
from ..errors import Refusal
from ..policy import MAIL_SECONDS
from .record import Mail, Team


def send(team: Team, mail: Mail) -> None:
    if sum(each.to == mail.to for each in team.mail) >= limits.UNDELIVERED:
        raise Refusal(
            f"{mail.to} has {limits.UNDELIVERED} unread messages already. Wait until it has read them."
        )
    limits.checked_text(mail.text, "mail")
    team.mail.append(mail)


def inbox(team: Team, owner: str, *, reader: str) -> list[Mail]:
    """Anyone may look; only its owner's look counts as reading."""
    unread = [mail for mail in team.mail if mail.to == owner]
    if reader == owner:
        team.mail = [mail for mail in team.mail if mail.to != owner]
    return unread


def listen(team: Team, member: str, *, listening: bool) -> None:
    team.listeners = [each for each in team.listeners if each != member] + ([member] if listening else [])


def expire(team: Team, now: float) -> None:
    team.mail = [mail for mail in team.mail if now - mail.sent_at < MAIL_SECONDS]
