"""The set phrases in the reason for a merge that was turned back, and how the board reads them.

A reason is worded for the command line. The board has keys for what it advises, and less room.
"""

import re

from ..session.parts.landing import Landing

SENT_BACK = "Not merged yet: it was sent back to resolve"
ADVICE_TO_FORCE = "--force skips the check."
_ADVICE_TO_RESOLVE = re.compile(r" `agent-board merge \S+ --resolve` has the session [a-z ]+\.")


def advice_to_resolve(session: str, remedy: str) -> str:
    return f"`agent-board merge {session} --resolve` has the session {remedy}."


def was_sent_back(landing: Landing | None) -> bool:
    """True if the session has been asked to put right what kept its work from landing."""
    return landing is not None and (landing.reason or "").startswith(SENT_BACK)


def advises_resolving(landing: Landing | None) -> bool:
    """True if the cause lies in the session's work, rather than in a hook, the checkout or the target."""
    return _ADVICE_TO_RESOLVE.search(_parts(landing)[0]) is not None


def cause_and_output(landing: Landing | None) -> tuple[str, str]:
    """Returns a reason's sentences without their advice on options, and the output that follows them."""
    sentences, output = _parts(landing)
    sentences = _ADVICE_TO_RESOLVE.sub("", sentences).removesuffix(f" {ADVICE_TO_FORCE}")
    return sentences, output


def _parts(landing: Landing | None) -> tuple[str, str]:
    sentences, _, output = ((landing and landing.reason) or "").partition("\n")
    return sentences, output
