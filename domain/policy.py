"""Settings and the fixed policies, as data."""

from typing import Literal

from attrs import Factory, frozen

# Seconds before each restart of a worker that has not completed a turn since the last.
BACKOFF = (0.5, 1.0, 2.0)
RESTARTS_PER_RUN = 10
# A session may itself be what brings the supervisor down.
SUPERVISOR_CRASHES_PER_TURN = 10
# Older interrupted work may no longer be wanted, so a person decides.
RESUME_WITHIN = 12 * 3600
WARM_WORKERS = 4
QUIET_AFTER = 60.0
# Before trying again to hand a reply to Pi.
RETRY_DELAY = 1.0
# How often a failed --check goes back to the session.
CHECK_RETRIES = 2
# Counting changes runs git, so a busy session is counted no more often than this.
MEASURE_INTERVAL = 2.0
SUMMARY_INTERVAL = 15.0
MAIL_SECONDS = 24 * 3600
# Mail from other sessions that one takes, and that may wake it, between two replies from a person.
MAIL_BETWEEN_REPLIES = 50
WAKES_BETWEEN_REPLIES = 5
# How often a session that leads is asked about one card, before the user is asked instead.
ASKS_OF_LEAD = 8


@frozen
class Settings:
    max_running: int = 8
    stall_seconds: float = 300
    idle_seconds: float = 600
    # Longer than the 30 s for which Pi waits on a lock that a killed Pi left behind.
    start_seconds: float = 45
    isolation: Literal["auto", "always"] = "auto"
    worker: Literal["headless", "hosted"] = "headless"
    summary_model: str = "auto"
    notify: str | None = None
    keys: dict[str, tuple[str, ...]] = Factory(dict)
