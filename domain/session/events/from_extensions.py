"""What the user's own extensions do in a session's Pi."""

from attrs import frozen

from ..parts.extensions import Level


@frozen
class BackgroundChanged:
    """These are the names of all that extensions now have running."""

    agents: tuple[str, ...]
    servers: tuple[str, ...]


@frozen
class Woken:
    """An extension has started a run, and Pi holds it back until the `Admit` effect."""


@frozen
class Noticed:
    """An extension has failed, or has a message for the user."""

    level: Level
    text: str


@frozen
class SubagentSeen:
    """An extension has started an agent of its own."""


ExtensionEvent = BackgroundChanged | Woken | Noticed | SubagentSeen
