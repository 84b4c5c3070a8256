"""Settings and the fixed policies, as data."""

import math
from typing import Literal

from attrs import Factory, frozen

from .machines import MachineSettings
from .user_commands import UserCommand

# Seconds before each restart of a worker that has not completed a turn since the last.
BACKOFF = (0.5, 1.0, 2.0)
RESTARTS_PER_RUN = 10
# A run fails after this many crashes within one turn, as it may itself be what brings the supervisor down.
SUPERVISOR_CRASHES_PER_TURN = 10
# A run interrupted more seconds ago than this may no longer be wanted, so a person decides.
RESUME_WITHIN = 12 * 3600
# How many idle Pi processes are kept, so that a reply need not wait for one to start.
WARM_WORKERS = 4
# Seconds of silence after which a working session counts as quiet.
QUIET_AFTER = 60.0
# Seconds before trying again to hand a reply to Pi.
RETRY_DELAY = 1.0
# Counting changes runs git, so a busy session is counted at most once in this many seconds.
MEASURE_INTERVAL = 2.0
# The fewest seconds between two summaries of a working session.
SUMMARY_INTERVAL = 15.0
# How long a member waits for the answer to its question, unless it says otherwise.
ASK_SECONDS = 300
# How long a team keeps its mail.
MAIL_SECONDS = 24 * 3600
# Between two replies from a person: how much mail a session takes from others, and how often that wakes it.
MAIL_BETWEEN_REPLIES = 50
WAKES_BETWEEN_REPLIES = 5
# How often a session that leads is asked about one card, before the user is asked instead.
ASKS_OF_LEAD = 8


@frozen
class Settings:
    """What the user can set in config.toml."""

    max_running: int = 8
    # How long Pi may be silent, with no request to its model open, before it is restarted.
    stall_seconds: float = 300
    # How long an idle Pi is kept.
    idle_seconds: float = 600
    # How long Pi may take to start. It exceeds the 30 s that Pi waits on a lock left by a killed Pi.
    start_seconds: float = 45
    # How long a check or a set-up may take before it is ended and counts as failed. 0 means no limit.
    check_seconds: float = 3600
    # "always" gives the first writer in a checkout a worktree too.
    isolation: Literal["auto", "always"] = "auto"
    # "hosted" runs an interactive Pi from the start, so that attaching never waits.
    worker: Literal["headless", "hosted"] = "headless"
    # Whether new Pi sessions are confined, where neither their task nor git's config says.
    sandbox: bool = False
    # Whether Pi sessions in worktrees are fenced, likewise.
    fence: bool = True
    # The folder for new worktrees, if not the usual one.
    worktrees: str | None = None
    # How long a run waits for its provider before it fails, and the models that it goes on with meanwhile.
    limit_wait_hours: float = 12
    fallback_models: tuple[str, ...] = ()
    # The most dollars that all sessions may spend in any 24 hours.
    daily_budget: float | None = None
    # How many checks and set-ups run at once in one repository. None means half the cores, and at least 2.
    max_checks: int | None = None
    # Whether ready work is combined and checked ahead of its landing.
    forecast: bool = True
    # Whether the machine is kept from idle sleep while sessions run.
    keep_awake: bool = True
    summary_model: str = "auto"
    notify: str | None = None
    keys: dict[str, tuple[str, ...]] = Factory(dict)
    commands: tuple[UserCommand, ...] = ()
    machines: tuple[MachineSettings, ...] = ()

    @property
    def check_limit(self) -> float:
        """`check_seconds` as a timeout, which is infinite if there is no limit."""
        return self.check_seconds or math.inf


# The settings that say how a session runs, and so hold on other machines too, unless those have their own.
FOR_MACHINES = (
    "summary_model", "fallback_models", "limit_wait_hours", "stall_seconds", "check_seconds", "sandbox",
    "fence",
)  # fmt: skip
