"""Which model a session is to use, and what it has learnt about that model's provider."""

from attrs import frozen


@frozen
class ModelAnswer:
    """A request that a provider has answered, which shows that the model could be used when it was made."""

    model: str
    asked_at: float
    # It was sent to find out whether a limit had ended.
    is_probe: bool = False


@frozen
class ModelChoice:
    """What a session knows of its model, beyond the one in use, which is its conversation's."""

    # The model that its first Pi will most likely start with.
    expected: str | None = None
    # The chosen model, for as long as a fallback stands in for it.
    returns_to: str | None = None
    # The board has changed the model or the thinking level, and no Pi has recorded that yet.
    is_unapplied: bool = False
    # Pi knows what the model in use costs.
    is_priced: bool = True
    last_answer: ModelAnswer | None = None
    # When each of its latest waits for a provider began and ended.
    waits: tuple[tuple[float, float], ...] = ()


@frozen
class Setback:
    """A provider's error that time may cure, with the time that the provider named, if any."""

    # Nothing shows that the server was reached, so it may never have been there.
    may_be_unreachable: bool = False
    retry_in: float | None = None
    retry_at: float | None = None


@frozen
class Limit:
    """A provider's refusal to serve a model for now, be it a rate limit, a usage limit or an outage."""

    model: str
    # The provider's error.
    reason: str
    met_at: float
    retry_at: float
    # How many tries in a row have been refused.
    tries: int
    # The provider named `retry_at`, so there is no hope before then.
    is_time_named: bool = False


@frozen
class ProviderWait:
    """How one run is faring with providers."""

    # The model that Pi's latest request went to, and when. If that failed for a passing cause, `setback`.
    asked_model: str | None = None
    asked_at: float = 0.0
    setback: Setback | None = None

    # The limits that keep it from its models, in the order in which it prefers those.
    limits: tuple[Limit, ...] = ()
    # It is queued because they leave it no model. `waited` has the seconds that it has spent so.
    is_held: bool = False
    waited: float = 0.0
    # It was let through a limit, to find out for all whether that has ended.
    is_probing: bool = False
    # A person has asked for it to be tried without waiting any longer.
    is_due_now: bool = False
    # The limit that it last met itself, unless it has been answered since.
    met: Limit | None = None
    # How often in a row it was refused again, although the model had answered others in between.
    lone_failures: int = 0

    # The run has used a fallback. The fallbacks that have failed it for good are passed over.
    has_fallen_back: bool = False
    unusable: tuple[str, ...] = ()

    @property
    def retry_at(self) -> float | None:
        """When a run that is held is next tried."""
        return min(limit.retry_at for limit in self.limits) if self.is_held else None


@frozen
class ModelRoute:
    """The scheduler's word on which model a queued run is to use."""

    # None holds the run back.
    model: str | None
    limits: tuple[Limit, ...] = ()
    is_probe: bool = False
