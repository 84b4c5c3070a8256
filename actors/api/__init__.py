"""Answers requests, in a module for each family of them. Every way in goes through routing.py.

So a rule that is kept here holds for a client of the socket and for a model's tool alike.
"""

# Importing a module registers its handlers.
from . import (  # noqa: F401
    adopting,
    attempts,
    board_state,
    changes,
    comments,
    disk,
    landing,
    links,
    machines,
    output,
    plans,
    pull_requests,
    reports,
    review,
    sessions,
    starting,
    surroundings,
    syncing,
    teams,
    watching,
)
