"""The words that a team's record shares with clients, which need none of the rest."""

from typing import Literal, get_args

Lane = Literal["backlog", "plan", "execute", "review", "done"]
LANES: tuple[Lane, ...] = get_args(Lane)
# Stands in for a session's id where it is the user who acts, leads or sends.
USER = "user"
