"""What the summary model has been asked about a session, and what it said."""

from attrs import Factory, define

from .usage import Usage


@define
class Summary:
    # The start of the first prompt.
    brief: str = ""
    # The user chose the session's name, so no title replaces it.
    named: bool = False
    # A title has been asked for.
    titled: bool = False
    # The summary model's line. One that comes back with an older ticket is too late.
    digest: str | None = None
    digest_ticket: int = 0
    usage: Usage = Factory(Usage)
    # The model that last answered.
    model: str | None = None
    # The value of `summary_model` with which a request has failed. No more are made while it stands.
    failed_with: str | None = None
