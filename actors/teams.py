"""Keeps each repository's team, and applies what its members and the user ask of it."""

import copy
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from pathlib import Path
from typing import Any

import cattrs
import trio

from ..domain import cards, claims, limits
from ..domain.codec import strict_converter
from ..domain.errors import Refusal
from ..domain.lookup import find
from ..domain.policy import MAIL_SECONDS
from ..domain.row import iso
from ..domain.session import State
from ..domain.team import USER, Card, Mail, Team, TeamRequest
from ..domain.text import one_line
from ..pi.skills import skill_text
from ..protocol.messages import Json, new_id
from .members import Member, RowMember
from .roster import Roster

_converter = strict_converter()
_PREFIX = "team/"
_KEYS_KEPT = 50


class Teams:
    def __init__(self, roster: Roster) -> None:
        self._roster = roster
        self._turn = trio.Lock()
        self.by_repo: dict[str, Team] = {}
        self._damaged = set()
        for key, value in roster.services.records.items():
            try:
                if key.startswith(_PREFIX):
                    self.by_repo[key.removeprefix(_PREFIX)] = _converter.structure(value, Team)
            except (cattrs.BaseValidationError, TypeError):
                self._damaged.add(key.removeprefix(_PREFIX))
                roster.services.warnings.append(
                    f"The cards of {key.removeprefix(_PREFIX)} are damaged in the store."
                )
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
            if team != before:
                with trio.CancelScope(shield=True):
                    await self._roster.services.persister.save_records(
                        {_PREFIX + repo: _converter.unstructure(team)}
                    )
                self.by_repo[repo] = team
                self._publish()
                self._roster.stir()

    def _prune(self, team: Team) -> None:
        sessions = self._roster.sessions

        def is_gone(member: str) -> bool:
            return (
                not member.startswith("pi-")
                and member != USER
                and (member not in sessions or sessions[member].archived)
            )

        team.claims = {path: holder for path, holder in team.claims.items() if self._holds_claims(holder)}
        team.mail = [mail for mail in team.mail if time.time() - mail.sent_at < MAIL_SECONDS]
        team.letters = [letter for letter in team.letters if not is_gone(letter.to)]
        team.lead = USER if is_gone(team.lead) else team.lead
        for card in list(team.cards):
            if card.holder and card.lane != "done" and is_gone(card.holder):
                cards.to_backlog(team, card)

    def _holds_claims(self, holder: str) -> bool:
        member = self._roster.member(holder)
        return member is not None and (member.session is None or member.session.open)

    def _publish(self) -> None:
        self._roster.services.feed.publish_cards(
            [card_json(team, card) for team in self.by_repo.values() for card in team.cards]
        )

    def forbidden_write(self, member: Member, path: Path) -> str | None:
        if (team := self.by_repo.get(member.project)) is None:
            return None
        relative = _relative(member, path)
        live = Team(
            team.repo,
            claims={held: holder for held, holder in team.claims.items() if self._holds_claims(holder)},
        )
        own = relative if path.is_relative_to(member.checkout) else None
        return cards.unapproved_write(team, member.id, own) or (
            relative and claims.trespass(live, member.id, relative)
        )

    def resolve(self, wanted: str | None) -> Member:
        if wanted is None:
            raise Refusal("Say which session, by its id or name.")
        return self._roster.member(wanted) or RowMember(self._roster, find(self._roster.sessions, wanted).id)

    async def handle(self, repo: str, actor: str, request: TeamRequest) -> Any:
        other = None
        if request.action in (
            "assign",
            "offer",
            "claim",
            "mail",
            "inbox",
            "claim_paths",
            "release_paths",
            "lead",
        ):
            wanted = request.member or (actor if request.action not in ("assign", "offer", "mail") else None)
            other = (
                None
                if request.action == "lead" and wanted == USER
                else self.resolve(None if wanted == USER else wanted)
            )
        if other and actor == USER and request.card is None and request.action != "lead":
            repo = other.project
        if other and other.project != repo:
            raise Refusal(
                f"{other.id} works in {other.project}, and this team is that of {repo}. "
                "Choose another session."
            )
        async with self.changing(repo) as team:
            if request.key in team.keys:
                return card_json(team, team.cards[(request.card or 0) - 1]) if team.cards else "Done."
            before = copy.deepcopy(team)
            result = self._apply(team, actor, other, request)
            if request.key and team != before:
                team.keys = [*team.keys, request.key][-_KEYS_KEPT:]
        return result

    def _apply(self, team: Team, actor: str, other: Member | None, request: TeamRequest) -> Any:
        match request.action:
            case "cards":
                return [card_json(team, card) | {"plan": None, "note": None} for card in team.cards]
            case "add":
                return card_json(team, cards.add(team, request.text or ""))
            case "members":
                return self._members(team)
            case "lead":
                cards.set_lead(team, actor, other.id if other else USER)
            case "limit":
                cards.set_limit(team, actor, request.text or "", request.card or 0)
            case "listen" | "unlisten":
                team.listeners = [each for each in team.listeners if each != actor] + [actor] * (
                    request.action == "listen"
                )
            case "mail" | "inbox" if other:
                return self._mail(team, actor, other, request)
            case "claim_paths" | "release_paths" if other:
                return self._claims(team, actor, other, request)
            case _:
                self._move_card(team, team.card(request.card), actor, other, request)
                return card_json(team, team.card(request.card))
        return "Done."

    def _move_card(
        self, team: Team, card: Card, actor: str, other: Member | None, request: TeamRequest
    ) -> None:
        if other and other.session and (not other.session.open or other.session.launch.shell):
            raise Refusal(
                f"{other.id} is done, deleted or a shell job, so it can't hold a card. "
                "Choose another session."
            )
        match request.action:
            case "show":
                pass
            case "assign" if other:
                cards.assign(team, card, actor, other.id)
            case "offer" if other:
                cards.offer(team, card, actor, other.id)
            case "claim" if other:
                _require_self(actor, other)
                cards.claim(team, card, other.id)
            case "release":
                cards.release(team, card, actor)
            case "reclaim":
                cards.reclaim(team, card, actor)
            case "plan":
                written = self.plan_on_disk(card)
                text = (request.text or written) if actor == USER else (written or request.text)
                if text is None and card.holder:
                    raise Refusal(f"There is no plan yet. Write {card.plan_file} first, or give its text.")
                cards.plan(team, card, actor, text or "")
            case "submit":
                cards.submit(team, card, actor)
            case "approve":
                cards.approve(
                    team,
                    card,
                    actor,
                    f"{skill_text('execute')}\n\nWhen it is done, submit it with board_team.",
                )
            case "review":
                cards.review(team, card, actor, force=request.force)
            case "reject":
                cards.reject(team, card, actor, request.text or "")
            case _:
                raise Refusal(f"There is no team action “{one_line(request.action, 40)}”. See docs/teams.md.")

    def plan_on_disk(self, card: Card) -> str | None:
        with suppress(OSError):
            if holder := self._roster.member(card.holder or ""):
                return (
                    Path(holder.checkout, card.plan_file)
                    .read_text(encoding="utf-8-sig", errors="replace")
                    .strip()
                    or None
                )
        return None

    def _members(self, team: Team) -> list[Json]:
        roster, holders = self._roster, set(team.claims.values())
        rows = [RowMember(roster, each.id) for each in roster.sessions.values() if each.project == team.repo]
        everyone: list[Member] = [*rows, *(guest for guest in roster.guests if guest.project == team.repo)]
        return [
            {
                "id": member.id,
                "name": member.name,
                "state": member.state,
                "cards": [
                    card.number for card in team.cards if card.holder == member.id and card.lane != "done"
                ],
                "claims": claims.held_by(team, member.id),
                "lead": member.id == team.lead,
            }
            for member in everyone
            if member.in_team or member.id in holders
        ]

    def _mail(self, team: Team, actor: str, other: Member, request: TeamRequest) -> Any:
        unread = [mail for mail in team.mail if mail.to == other.id]
        if request.action == "inbox":
            # Anyone may look; only its owner's look counts as reading.
            team.mail = [mail for mail in team.mail if actor != other.id or mail not in unread]
            return [{"from": mail.sender, "text": mail.text, "sent_at": iso(mail.sent_at)} for mail in unread]
        if actor != USER and not other.in_team:
            raise Refusal(f"{other.id} is not in the team. The members action lists who is.")
        if len(unread) >= limits.UNDELIVERED:
            raise Refusal(
                f"{other.id} has {len(unread)} unread messages already. Wait until it has read them."
            )
        text = limits.checked_text(request.text or "", "mail")
        team.mail.append(Mail(f"mail-{request.key or new_id()}", actor, other.id, text, time.time()))
        return f"Sent to {other.id}."

    def _claims(self, team: Team, actor: str, other: Member, request: TeamRequest) -> list[str]:
        _require_self(actor, other)
        paths = []
        for path in request.paths:
            if (relative := _relative(other, Path(other.checkout, path).resolve())) is None:
                raise Refusal(
                    f"{one_line(path)} is outside {other.project}. Give paths relative to the repository."
                )
            paths.append(relative)
        if request.action == "release_paths":
            claims.release(team, other.id, paths)
        elif not self._holds_claims(other.id):
            raise Refusal(f"{other.id} is done or deleted, so it can hold no claim. Reply to it first.")
        else:
            holders = filter(None, map(self._roster.member, team.claims.values())) if request.force else ()
            claims.claim(team, other.id, paths, [each.id for each in holders if not _is_running(each)])
        return claims.held_by(team, other.id)


def _is_running(member: Member) -> bool:
    return bool(member.session.run) if member.session else member.state is State.WORKING


def _require_self(actor: str, other: Member) -> None:
    if actor not in (USER, other.id):
        raise Refusal(f"A session can do that only for itself. Mail {other.id} instead.")


def _relative(member: Member, path: Path) -> str | None:
    return next(
        (
            str(path.relative_to(root))
            for root in (member.checkout, member.project)
            if path.is_relative_to(root)
        ),
        None,
    )


def card_json(team: Team, card: Card) -> Json:
    names = (
        "number",
        "title",
        "lane",
        "holder",
        "offered_to",
        "plan",
        "plan_file",
        "note",
        "reviewer",
        "verdict",
        "awaits",
    )
    return {name: getattr(card, name) for name in names} | {"signer": team.signer(card), "repo": team.repo}
