"""The one error that reaches users."""


class Refusal(Exception):
    """A request that can't be met. Its text is one line: the cause, then the remedy."""
