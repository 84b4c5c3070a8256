"""A session's state machine with its effects carried out on paper: no process, no file, no clock."""

from agent_board.domain.policy import Settings
from agent_board.domain.rows.overlaps import Overlap
from agent_board.domain.rows.projection import row_of
from agent_board.domain.session import commands, effects
from agent_board.domain.session.delivery import Confirmed, Located, Prompted, UserMessage
from agent_board.domain.session.lifecycle import apply_input
from agent_board.domain.session.parts.conversation import Conversation, Response
from agent_board.domain.session.parts.run import Wait
from agent_board.domain.session.parts.usage import Usage
from agent_board.domain.session.parts.work import Work
from agent_board.domain.session.progress import Ready, Responded, RunStarted, Settled, Spawned, TurnEnded
from agent_board.domain.session.provider_waits import Admission
from agent_board.domain.session.record import Session
from agent_board.domain.session.recovery import Died, Ended
from agent_board.domain.session.state import State
from agent_board.domain.session.transition import Context
from agent_board.domain.session.watchdog import Tick, next_alarm
from agent_board.domain.task import Launch
from attrs import astuple


def blank(key="s", **fields):
    """A session with these fields, each put into the part that has it."""
    session = Session(key, key, 0, 0, Conversation(f"/{key}.jsonl"), Work("/p", "/p"))
    for name, value in fields.items():
        owners = (session, *astuple(session, recurse=False))
        setattr(next(owner for owner in owners if hasattr(owner, name)), name, value)
    return session


def row(key="s", **fields):
    return row_of(blank(key, **fields), Overlap())


class Simulation:
    def __init__(self, **launch):
        self.session = blank(launch=Launch(**launch))
        self.time, self.settings, self.slot_free = 0.0, Settings(), True
        # The session file's messages, and the state of the Pi that writes them.
        self.file, self.alive, self.busy, self.queued, self.unread = [], False, False, None, None
        self.spawns = 0

    @property
    def row(self):
        return row_of(self.session, Overlap())

    @property
    def recorded(self):
        return [message for message in self.file if isinstance(message, str)]

    def apply(self, event):
        context = Context(self.time, self.time, self.settings)
        self.session, todo = apply_input(self.session, event, context)
        if self.session.state is State.QUEUED and self.session.run and not self.session.ending:
            self.session, more = apply_input(
                self.session, Admission(None if self.slot_free else Wait("slot", "full")), context
            )
            todo += more
        for effect in todo:
            self._perform(effect)

    def _has_flight(self):
        flight = self.session.conversation.flight
        return (
            bool(flight) and sum(isinstance(each, str) for each in self.file[flight.offset :]) > flight.ahead
        )

    def _perform(self, effect):
        match effect:
            case effects.Spawn():
                assert not self.alive, "two writers"
                self.alive, self.spawns = True, self.spawns + 1
                self.apply(Spawned(1))
            case effects.Locate():
                self.apply(Located(effect.reply_id, len(self.file)))
            case effects.Deliver():
                assert (self.unread, self.queued) == (None, None), "two replies in flight"
                self.unread = effect.reply.text
            case effects.Confirm():
                self.apply(Confirmed(self._has_flight()))
            case effects.ClearQueue():
                self.queued = None
            case effects.End():
                self.alive, self.busy, self.queued, self.unread = False, False, None, None
                fresh = self.file[self.session.conversation.audited_to :]
                last = fresh[-1] if fresh and isinstance(fresh[-1], Response) else None
                self.apply(Ended(self._has_flight(), Usage(), len(self.file), last))

    def send(self, text, follow_up=False):
        self.apply(commands.Send(text, text, follow_up))

    def work(self, response=None, heard=True):
        """Pi's next small step. Unless it is `heard`, Pi dies before its events are read."""
        news, worker = [], self.session.worker
        if not self.alive:
            return
        if not worker.ready:
            news = [Ready("id", "m", None)]
        elif self.unread:
            self.queued, self.unread = self.unread, None
            news = [Prompted("queued")] if self.busy else [Prompted("started"), RunStarted()]
            self.busy = True
        elif self.queued:
            self.file.append(self.queued)
            self.queued, news = None, [UserMessage()]
        elif self.busy:
            self.file.append(response := response or Response("Fine", "done"))
            self.busy = response.stop == "tools"
            news = [
                Responded(response),
                TurnEnded(),
                *([] if self.busy else [Settled()]),
            ]
        for event in news if heard else [Died("killed")]:
            if self.alive:
                self.apply(event)

    def get_going(self):
        """Until the model has been asked."""
        while not self.busy or self.queued or self.unread:
            self.work() if self.alive else self.wait()

    def wait(self, seconds=None):
        """For so long, or until the next alarm."""
        end = next_alarm(self.session, self.settings) if seconds is None else self.time + seconds
        while (due := next_alarm(self.session, self.settings)) <= end < float("inf"):
            self.time = max(self.time, due)
            self.apply(Tick())
        self.time = end if end < float("inf") else self.time

    def settle(self):
        for _ in range(1000):
            if self.session.state.settled:
                return
            self.work() if self.alive else self.wait()
        raise AssertionError(f"stuck: {self.session}")
