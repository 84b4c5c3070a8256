"""What the user's own Pi extensions have running for a session, and what they have said."""

from typing import Literal

from attrs import frozen

# A notice is one of Pi's three levels, or says that an extension needed the screen that a headless Pi lacks.
Level = Literal["info", "warning", "error", "screen"]


@frozen
class Background:
    """The names of what extensions have running in one Pi. All of it is lost if that Pi is ended."""

    # The run lasts until these have ended, and have had the chance to wake the session.
    agents: tuple[str, ...] = ()
    # These may never end, so nothing waits for them.
    servers: tuple[str, ...] = ()
    # An extension has started a run, which Pi holds back until it is admitted.
    waking: bool = False


NO_BACKGROUND = Background()


@frozen
class Notice:
    level: Level
    text: str
    # The number of the run that it came in, or after.
    run: int
