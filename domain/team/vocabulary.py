"""The words that a team's record shares with clients, which need none of the rest."""

from typing import Literal, get_args

from attrs import frozen

Lane = Literal["backlog", "plan", "execute", "review", "done"]
LANES: tuple[Lane, ...] = get_args(Lane)
# Stands in for a session's id where it is the user who acts, leads or sends.
USER = "user"


@frozen
class TeamRequest:
    """What a verb, the board or the `board_team` tool asks of a team."""

    action: str
    card: int | None = None
    member: str | None = None
    text: str | None = None
    paths: tuple[str, ...] = ()
    force: bool = False
    # A request that is repeated with the same key is answered again, and changes nothing.
    key: str | None = None
    # For `ask`: the seconds to wait for the answer.
    timeout: float | None = None
