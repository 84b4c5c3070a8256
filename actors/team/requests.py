"""What each team request means, whether it comes from a verb, the board or the `board_team` tool."""

import copy
import time
from pathlib import Path
from typing import Any

from ...domain.errors import Refusal
from ...domain.rows.row import iso
from ...domain.session.record import Session
from ...domain.session.state import State
from ...domain.team import cards, claims, mail
from ...domain.team.record import USER, Card, Mail, Team, TeamRequest, card_json
from ...domain.text import one_line
from ...pi.skills import skill_text
from ...protocol.messages import Json, new_id
from ..roster.directory import Directory
from ..roster.participants import Participant, Participants, real_path, relative_path
from .teams import Teams

_KEYS_KEPT = 50
# The actions that name a member, and those that are about the one who asks unless they name another.
_ABOUT_ANOTHER = ("assign", "offer", "mail")
_ABOUT_ONESELF = ("claim", "inbox", "claim_paths", "release_paths")


class Teamwork:
    def __init__(self, directory: Directory, participants: Participants, teams: Teams) -> None:
        self._directory = directory
        self._participants = participants
        self._teams = teams

    async def handle(self, repo: str, actor: str, request: TeamRequest) -> Any:
        other = self._subject(actor, request)
        # The user can mail a session, or claim for it, from any directory.
        if other and actor == USER and request.card is None and request.action != "lead":
            repo = other.project
        if other and other.project != repo:
            raise Refusal(
                f"{other.id} works in {other.project}, and this team is that of {repo}. "
                "Choose another session."
            )
        if other and other.session and request.action in ("mail", "lead"):
            _require_model(other.session)
        if request.action == "approve":
            await self._require_plan_unchanged(repo, request)
        async with self._teams.changing(repo) as team:
            if request.key and request.key in team.answered:
                return self._outcome(team, actor, other, request, team.answered[request.key])
            before = copy.deepcopy(team)
            number = self._change(team, actor, other, request)
            if request.key and team != before:
                team.answered = dict([*team.answered.items(), (request.key, number)][-_KEYS_KEPT:])
            return self._outcome(team, actor, other, request, number)

    def forbidden_write(self, writer: Participant, path: Path) -> str | None:
        return self._teams.forbidden_write(writer, path)

    def require_signed(self, session: Session) -> None:
        """The steps of a chain share a worktree, so merging one merges them all."""
        if team := self._teams.by_repo.get(session.work.project):
            there = [
                each.id
                for each in self._directory.sessions.values()
                if each.work.checkout == session.work.checkout
            ]
            cards.require_signed(team, there)

    async def _require_plan_unchanged(self, repo: str, request: TeamRequest) -> None:
        async with self._teams.changing(repo) as team:
            card = team.card(request.card)
            changed = card.plan and cards.reread_plan(team, card, self._teams.plan_on_disk(card))
        if changed:
            raise Refusal(f"{card.plan_file} has changed, and was recorded again. Read it, then approve.")

    def _subject(self, actor: str, request: TeamRequest) -> Participant | None:
        wanted = request.member
        if request.action in _ABOUT_ONESELF:
            wanted = wanted or actor
        elif request.action not in _ABOUT_ANOTHER and (request.action != "lead" or wanted in (None, USER)):
            return None
        if wanted is None or wanted == USER:
            raise Refusal("Say which session, by its id or name.")
        return self._participants.get(wanted) or self._participants.of(self._directory.find(wanted))

    def _change(self, team: Team, actor: str, other: Participant | None, request: TeamRequest) -> int | None:
        """Returns the number of the card that it concerns."""
        text = request.text or ""
        match request.action:
            case "cards" | "members" | "inbox":
                pass
            case "add":
                return cards.add(team, text).number
            case "lead":
                cards.set_lead(team, actor, other.id if other else USER)
            case "limit":
                cards.set_limit(team, actor, text, request.card or 0)
            case "listen" | "unlisten":
                mail.listen(team, actor, listening=request.action == "listen")
            case "mail" if other:
                if actor != USER and not other.in_team:
                    raise Refusal(f"{other.id} is not in the team. The members action lists who is.")
                mail.send(team, Mail(f"mail-{request.key or new_id()}", actor, other.id, text, time.time()))
            case "claim_paths" | "release_paths" if other:
                self._change_claims(team, actor, other, request)
            case _:
                self._move_card(team, team.card(request.card), actor, other, request)
                return request.card
        return None

    def _outcome(
        self, team: Team, actor: str, other: Participant | None, request: TeamRequest, number: int | None
    ) -> Any:
        match request.action:
            case "cards":
                return [card_json(team, card, texts=False) for card in team.cards]
            case "members":
                return self._members(team)
            case "inbox" if other:
                unread = mail.inbox(team, other.id, reader=actor)
                return [{"from": m.sender, "text": m.text, "sent_at": iso(m.sent_at)} for m in unread]
            case "mail" if other:
                return f"Sent to {other.id}."
            case "claim_paths" | "release_paths" if other:
                return claims.held_by(team, other.id)
        return card_json(team, team.card(number)) if number else "Done."

    def _move_card(
        self, team: Team, card: Card, actor: str, other: Participant | None, request: TeamRequest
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
            case "release" | "reclaim":
                (cards.release if request.action == "release" else cards.reclaim)(team, card, actor)
                if card.holder and card.holder != actor:
                    # As mail, since one that is at rest need not be woken to hear it.
                    word = f"Card {card.number} ({card.title}) is no longer yours. Do no more work on it."
                    mail.send(team, Mail(f"mail-{new_id()}", actor, card.holder, word, time.time()))
            case "plan":
                written = self._teams.plan_on_disk(card)
                text = (request.text or written) if actor == USER else (written or request.text)
                if text is None and card.holder:
                    raise Refusal(f"There is no plan yet. Write {card.plan_file} first, or give its text.")
                cards.plan(team, card, actor, text or "")
                card.file_text = written
            case "submit":
                cards.submit(team, card, actor)
            case "approve":
                instructions = f"{skill_text('execute')}\n\nWhen it is done, submit it with board_team."
                cards.approve(team, card, actor, instructions)
            case "review":
                cards.review(team, card, actor, force=request.force)
            case "reject":
                cards.reject(team, card, actor, request.text or "")
            case _:
                raise Refusal(f"There is no team action “{one_line(request.action, 40)}”. See docs/teams.md.")

    def _members(self, team: Team) -> list[Json]:
        holders = set(team.claims.values())
        rows = [
            self._participants.of(each)
            for each in self._directory.sessions.values()
            if each.work.project == team.repo
        ]
        everyone: list[Participant] = [
            *rows,
            *(guest for guest in self._participants.users_pis if guest.project == team.repo),
        ]
        return [
            {
                "id": member.id,
                "name": member.name,
                "state": member.state,
                "cards": [c.number for c in team.cards if c.holder == member.id and c.lane != "done"],
                "claims": claims.held_by(team, member.id),
                "lead": member.id == team.lead,
            }
            for member in everyone
            if member.in_team or member.id in holders
        ]

    def _change_claims(self, team: Team, actor: str, other: Participant, request: TeamRequest) -> None:
        _require_self(actor, other)
        paths = []
        for path in request.paths:
            if "*" in path:
                raise Refusal(f"{one_line(path)} is a pattern. Name files or folders.")
            if (relative := relative_path(other, real_path(other.checkout, path))) is None:
                raise Refusal(
                    f"{one_line(path)} is outside {other.project}. Give paths relative to the repository."
                )
            paths.append(relative)
        if request.action == "release_paths":
            claims.release(team, other.id, paths)
        elif not self._teams.can_hold_claims(other.id):
            raise Refusal(f"{other.id} is done or deleted, so it can hold no claim. Reply to it first.")
        else:
            holders = filter(None, map(self._participants.get, team.claims.values())) if request.force else ()
            claims.claim(team, other.id, paths, [each.id for each in holders if not _is_running(each)])


def _is_running(member: Participant) -> bool:
    return bool(member.session.run) if member.session else member.state is State.WORKING


def _require_model(session: Session) -> None:
    if session.archived or session.launch.shell:
        raise Refusal(f"{session.id} is deleted or a shell job, so it reads nothing. Choose another session.")


def _require_self(actor: str, other: Participant) -> None:
    if actor not in (USER, other.id):
        raise Refusal(f"A session can do that only for itself. Mail {other.id} instead.")
