"""The advice in the reason for a merge that was turned back, and how the board leaves it out.

A reason is worded for the command line. The board has keys for what it advises, and less room.
"""

import re

from ..session.parts.landing import Landing

ADVICE_TO_FORCE = "--force skips the check."
_ADVICE_TO_RESOLVE = re.compile(r" `agent-board merge \S+ --resolve` has the session [a-z ]+\.")


def advice_to_resolve(session: str, remedy: str) -> str:
    return f"`agent-board merge {session} --resolve` has the session {remedy}."


def cause_and_output(landing: Landing | None) -> tuple[str, str]:
    """Returns a reason's sentences without their advice on options, and the output that follows them."""
    sentences, _, output = ((landing and landing.reason) or "").partition("\n")
    sentences = _ADVICE_TO_RESOLVE.sub("", sentences).removesuffix(f" {ADVICE_TO_FORCE}")
    return sentences, output
