"""The part that only a confined session has. docs/confinement.md says what such a session can do."""

from attrs import frozen


@frozen
class Sandbox:
    # The confined session that started this one with a verb, and may therefore reply to it or stop it.
    started_by: str | None = None
