"""What a session keeps of its life in a team. The cards, mail and claims are the team's own."""

from attrs import define


@define
class Membership:
    # Says which signature of the user's its card waits for.
    awaited_signature: str | None = None
    # It holds a card whose plan is not approved yet.
    planning: bool = False
    # Since a person last replied: how much mail it took from other sessions, and how often that woke it.
    mail_taken: int = 0
    mail_wakes: int = 0
    # The key of the last question that a member put to it, and the words that next ended its turn.
    question: str | None = None
    spoken_answer: str | None = None
