"""Which machine a session is to run on, and what it has brought along from the last."""

from attrs import frozen

from .usage import Usage


@frozen
class Journey:
    # The machine that it runs on. It is only set at the hub, which keeps the session until it has a run:
    # a new one until the machine can be reached, and one that has come home to be merged or pushed.
    place: str | None = None
    # The machine that the user has asked it to go to, whether or not it has a run.
    bound_for: str | None = None
    # How often it has changed machines. Each stay is booked apart, by the machine that it is on.
    moves: int = 0
    # What its conversation and its summaries had cost when it arrived.
    booked: tuple[Usage, Usage] = (Usage(), Usage())
    # The ignored files that came with it from `place`, and may therefore go back there.
    brought: tuple[str, ...] = ()
    # On a machine, those of the hub's folders that are there too, as on a cluster's shared file system.
    hubs_folders: tuple[str, ...] = ()
    # `place` was chosen for it, and can be chosen again for as long as it has not left.
    may_roam: bool = False
    # It is a plan that stays at the hub, and whose tasks run on any machine.
    is_spread: bool = False

    @property
    def destination(self) -> str | None:
        return self.bound_for or self.place
