"""Keeps each repository's team: one change at a time, stored, and then shown."""

import copy
import time
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager, suppress
from pathlib import Path
from typing import Any

import cattrs
import trio

from ...domain.codec import strict_converter
from ...domain.errors import Refusal
from ...domain.session.news_and_mail import forebears
from ...domain.session.state import State
from ...domain.team import cards, claims, mail
from ...domain.team.record import USER, Card, Team, card_json
from ..persister import Persister
from ..roster.directory import Directory
from ..roster.participants import Participant, Participants, relative_path

_converter = strict_converter()
_PREFIX = "team/"


class Teams:
    def __init__(
        self,
        directory: Directory,
        participants: Participants,
        persister: Persister,
        records: dict[str, Any],
        warnings: list[str],
        publish: Callable[[list[dict[str, Any]]], None],
    ) -> None:
        self._directory = directory
        self._participants = participants
        self._persister = persister
        self._publish_cards = publish
        self._turn = trio.Lock()
        self.by_repo: dict[str, Team] = {}
        self._damaged = set()
        for key, value in records.items():
            try:
                if key.startswith(_PREFIX):
                    self.by_repo[key.removeprefix(_PREFIX)] = _converter.structure(value, Team)
            except (cattrs.BaseValidationError, TypeError):
                self._damaged.add(key.removeprefix(_PREFIX))
                warnings.append(f"The cards of {key.removeprefix(_PREFIX)} are damaged in the store.")
        self._publish()

    @asynccontextmanager
    async def changing(self, repo: str) -> AsyncIterator[Team]:
        """A draft, which counts only once it is on disk."""
        if repo in self._damaged:
            raise Refusal(f"The cards of {repo} are damaged in the store. Restore board.db from a backup.")
        async with self._turn:
            before = self.by_repo.get(repo) or Team(repo)
            team = copy.deepcopy(before)
            self._prune(team)
            yield team
            team.lead_rests = self._lead_rests(team)
            if team != before:
                with trio.CancelScope(shield=True):
                    await self._persister.save_records({_PREFIX + repo: _converter.unstructure(team)})
                self.by_repo[repo] = team
                self._publish()
                self._directory.announce()

    def _prune(self, team: Team) -> None:
        sessions = self._directory.sessions

        def is_gone(member: str) -> bool:
            return (
                not member.startswith("pi-")
                and member != USER
                and (member not in sessions or sessions[member].archived)
            )

        team.claims = {path: holder for path, holder in team.claims.items() if self.can_hold_claims(holder)}
        mail.expire(team, time.time())
        team.letters = [letter for letter in team.letters if not is_gone(letter.to)]
        team.lead = USER if is_gone(team.lead) else team.lead
        for card in list(team.cards):
            if card.holder and card.lane != "done" and is_gone(card.holder):
                cards.to_backlog(team, card)

    def _lead_rests(self, team: Team) -> bool:
        if (lead := self._participants.get(team.lead)) is None or lead.session is None:
            return lead is None
        due = lead.state is not State.STOPPED and any(letter.to == lead.id for letter in team.letters)
        return not (lead.session.run or due)

    def can_hold_claims(self, holder: str) -> bool:
        member = self._participants.get(holder)
        return member is not None and (member.session is None or member.session.open)

    def _publish(self) -> None:
        self._publish_cards([card_json(team, card) for team in self.by_repo.values() for card in team.cards])

    def forbidden_write(self, member: Participant, path: Path) -> str | None:
        if (team := self.by_repo.get(member.project)) is None:
            return None
        relative = relative_path(member, path)
        live = Team(
            team.repo,
            claims={held: holder for held, holder in team.claims.items() if self.can_hold_claims(holder)},
        )
        return cards.unapproved_write(team, member.id, path, member.checkout) or (
            relative and claims.trespass(live, forebears(member.id, self._directory.sessions), relative)
        )

    def plan_on_disk(self, card: Card) -> str | None:
        with suppress(OSError):
            if holder := self._participants.get(card.holder or ""):
                text = Path(holder.checkout, card.plan_file).read_text(encoding="utf-8-sig", errors="replace")
                return text.strip() or None
        return None
