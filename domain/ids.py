"""Makes the ids that the supervisor chooses itself."""

import hashlib


def derived_id(*parts: object) -> str:
    """Returns an id that is the same for the same parts, so that doing a thing twice does it once."""
    return hashlib.sha256(repr(parts).encode()).hexdigest()[:8]
