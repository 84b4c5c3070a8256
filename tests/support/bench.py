"""What a view of the board needs around it, with a scripted supervisor and no terminal."""

import inspect

import trio.testing
import urwid
from agent_board.actors.api.output import page_of
from agent_board.domain.environment import Environment
from agent_board.domain.errors import Refusal
from agent_board.protocol.machines import ListMachines
from agent_board.protocol.output import ReadOutput
from agent_board.ui.context.board import Board
from agent_board.ui.context.help import HelpView
from agent_board.ui.context.requests import Requests
from agent_board.ui.home.footer import footer
from agent_board.ui.home.keyboard import Keyboard
from agent_board.ui.home.screen import Home
from agent_board.ui.keys import keymap_with
from agent_board.ui.kit.navigation import Navigator
from agent_board.ui.kit.status_line import StatusLine
from agent_board.ui.transcript.conversation import ConversationPager
from agent_board.ui.transcript.reader import TranscriptReader

urwid.set_encoding("utf-8")
SIZE = (100, 30)


class Bench:
    """The small things that views are given. The supervisor's answers are queued in `answers`, by type.

    An answer is a result, a `Refusal`, or an async function that returns one in its own time.
    """

    def __init__(self, nursery):
        self.size = SIZE
        self.navigator = Navigator(lambda: self.size)
        self.status = StatusLine(lambda _seconds: None)
        self.requests = Requests(self._ask, nursery, self.status.error, lambda: None)
        self.keyboard = Keyboard(
            self.navigator,
            keymap_with({}),
            self.status,
            lambda _key: False,
            on_mouse=self._click,
            spawn=self.requests.spawn,
        )
        self.asked, self.answers = [], {}
        # Async functions that answer every request of a type.
        self.handlers = {}
        self.machines = []
        # The conversation or output of whichever session is asked about.
        self.output_file = "/no/such/file"
        self.navigator.open(HelpView(self.navigator, keymap_with({})))

    async def _ask(self, request):
        if isinstance(request, ReadOutput):
            return page_of(str(self.output_file), request)
        if isinstance(request, ListMachines):
            return list(self.machines)
        self.asked.append(request)
        if type(request) in self.handlers:
            return await self.handlers[type(request)](request)
        answer = self.answers[type(request)].pop(0) if type(request) in self.answers else None
        if inspect.iscoroutinefunction(answer):
            answer = await answer()
        if isinstance(answer, Refusal):
            raise answer
        return answer

    def new_context(self, keymap=None, environment=None, screen=None):
        """Returns what views are given. It has no main screen until `Home` is built with it."""
        keymap, environment = keymap or keymap_with({}), environment or Environment({}, "/p")
        return Board(self.navigator, self.status, self.requests, keymap, environment, screen, None, unused)

    def _click(self, event):
        self.navigator.widget.mouse_event(self.size, *event, True)

    def sent(self, kind):
        return [request for request in self.asked if isinstance(request, kind)]

    async def press(self, *keys):
        """Presses each key by itself: a letter is never taken for the start of a word."""
        for key in keys:
            self.keyboard.take([key, "focus in"], [])
            await trio.testing.wait_all_tasks_blocked()

    async def type(self, keys):
        """Presses keys with no time between them, as in a word."""
        for key in keys:
            self.keyboard.press(key)
            await trio.testing.wait_all_tasks_blocked()

    @property
    def screen(self):
        return b"\n".join(self.navigator.widget.render(self.size).text).decode()


async def open_conversation(bench, session, file):
    bench.output_file = file
    view = ConversationPager(session, TranscriptReader(session.id, bench.requests))
    await view.catch_up()
    return view


def unused(*_):
    raise AssertionError("The view should not have called this.")


class WholeBoard:
    """All the board's views on a bench of 80x24, wired as they really are."""

    def __init__(self, bench, keymap=None, environment=None):
        self.keymap = keymap or keymap_with({})
        self.bench = bench
        self.copied = []
        bench.size = (80, 24)
        self.context = bench.new_context(self.keymap, environment, self)
        self.sessions, self.home = self.context.sessions, Home(self.context)
        bench.navigator.open(self.home)

    def copy(self, text):
        self.copied.append(text)

    def colours(self):
        return None, None

    def add_styles(self, _palette):
        pass

    def footer(self, width):
        context = self.bench.navigator.top.context
        lines = footer(self.bench.status.latest, self.keymap, context, self.sessions, width)
        return "".join(text for line in lines for _, text in line).strip()

    def show(self, *rows):
        self.sessions.update(rows)
