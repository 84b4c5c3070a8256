"""Builds the JSON with which a team's requests are answered."""

from ...domain.rows.row import iso
from ...domain.team import claims
from ...domain.team.members import Members
from ...domain.team.record import Card, Mail, Team
from ...domain.team.requests import RequestOutcome
from ...domain.team.vocabulary import TeamRequest
from ...protocol.teams import BriefCardJson, CardJson, MailJson, MemberJson, StartedCardJson, TeamResult


def result_of(request: TeamRequest, outcome: RequestOutcome, team: Team, members: Members) -> TeamResult:
    """Returns the answer to a request that has been applied to this team."""
    match request.action:
        case "cards":
            return [_brief_card_json(team, card) for card in team.cards]
        case "members":
            return _members_json(team, members)
        case "inbox":
            return [_mail_json(mail) for mail in outcome.unread]
        case "answer":
            return "Answered."
        case "mail":
            return f"Sent to {request.member}."
        case "claim_paths" | "release_paths" if request.member:
            return claims.held_by(team, request.member)
    return card_json(team, team.card(outcome.card)) if outcome.card else "Done."


def card_json(team: Team, card: Card) -> CardJson:
    return {**_brief_card_json(team, card), "plan": card.plan, "note": card.note}


def started_card_json(team: Team, card: Card) -> StartedCardJson:
    return {**card_json(team, card), "check": card.check}


def _brief_card_json(team: Team, card: Card) -> BriefCardJson:
    return {
        "number": card.number,
        "title": card.title,
        "lane": card.lane,
        "holder": card.holder,
        "offered_to": card.offered_to,
        "plan_file": card.plan_file,
        "reviewer": card.reviewer,
        "verdict": card.verdict,
        "awaits": card.awaits,
        "signer": team.signer(card),
        "repo": team.repo,
    }


def _members_json(team: Team, members: Members) -> list[MemberJson]:
    return [
        {
            "id": member.id,
            "name": member.name,
            "state": member.state.value,
            "cards": [card.number for card in team.cards if card.holder == member.id and card.lane != "done"],
            "claims": claims.held_by(team, member.id),
            "lead": member.id == team.lead,
        }
        for member in members.of_project(team.repo)
        if member.in_team or member.id in team.claims.values()
    ]


def _mail_json(mail: Mail) -> MailJson:
    return {"from": mail.sender, "text": mail.text, "sent_at": iso(mail.sent_at)}
