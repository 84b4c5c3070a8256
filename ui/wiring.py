"""Where the board's parts are built and connected.

This is the one file that knows all of them. Nothing is handed the `Wiring` itself: each view and action
gets the few objects and functions that it uses, so each can be built in a test without the others.

The views that draw Markdown or code are imported when they are first opened, because their libraries
would slow the board's start.
"""

from collections.abc import Callable, Sequence
from contextlib import AbstractAsyncContextManager
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any, Protocol

from ..domain.environment import Environment
from ..domain.rows.groups import is_ready
from ..domain.rows.row import Row
from ..domain.session.commands import MarkRead, Merge
from ..protocol.attachment import Attachment
from ..protocol.messages import Follow
from .absence import Absence
from .actions.adopting import AdoptionDialogs
from .actions.attaching import ask_how_to_attach, loses_background_work
from .actions.copying import offer_to_copy
from .actions.deleting import Deleter
from .actions.merging import Merger
from .actions.outside_editor import edit_outside, open_file
from .actions.programs import Programs
from .actions.session_commands import SessionCommands
from .actions.set_up_offer import SetUpOffer
from .actions.setting import SessionSetter
from .actions.starting import TaskStarter
from .card_list import CardList
from .commit_messages import CommitMessages
from .completion.scope import Scope, reply_scope
from .keys import Keymap
from .memory import Memory
from .merge_plan import MergePlan
from .navigation import Navigator, View
from .openings import AttachAndQuit, Opening, PickSessionToAdopt, ShowChildren
from .requests import Requests
from .review.round import ReviewRound
from .review.subject import Subject
from .session_list import SessionList
from .spare_pi import SparePi
from .status_line import StatusLine
from .task_defaults import TaskDefaults
from .task_history import TaskHistory
from .terminal import TerminalLender
from .undo import UndoHistory
from .views.action_menu import ActionMenu
from .views.filter_input import FilterInput
from .views.handover import Handover
from .views.help import HelpView
from .views.home import Home
from .views.merge_dialog import MergeDialog
from .views.task_input import TaskInput
from .widgets.editor import Editor
from .widgets.header import Header
from .widgets.list_pane import ListPane
from .widgets.preview import ListWithPreview, Preview
from .widgets.row_list import RowList

if TYPE_CHECKING:
    from .actions.theming import ThemeFollower
    from .completion.completer import Completer
    from .pi_setups import PiSetups


class ConnectToPi(Protocol):
    """Opens a terminal's connection to a session's Pi, which any of `keys` detaches."""

    def __call__(
        self, session: str, keys: list[str], *, interrupt: bool
    ) -> AbstractAsyncContextManager[Attachment]: ...


class Wiring:
    """Builds the main screen and opens it. The other views are built when a key asks for them."""

    def __init__(
        self,
        *,
        navigator: Navigator,
        status: StatusLine,
        requests: Requests,
        memory: Memory,
        terminal: TerminalLender,
        sessions: SessionList,
        cards: CardList,
        keymap: Keymap,
        environment: Environment,
        connect_to_pi: ConnectToPi,
        redraw_in: Callable[[float], None],
        copy: Callable[[str], None],
        terminal_colours: Callable[[], tuple[str | None, str | None]],
        add_styles: Callable[[list[Any]], None],
        badge: str | None,
    ) -> None:
        self._navigator = navigator
        self._status = status
        self._requests = requests
        self._memory = memory
        self._terminal = terminal
        self._sessions = sessions
        self._cards = cards
        self._keymap = keymap
        self._environment = environment
        self._connect_to_pi = connect_to_pi
        self._redraw_in = redraw_in
        self._copy = copy
        self._terminal_colours = terminal_colours
        self._add_styles = add_styles

        self.absence = Absence(memory, requests)
        self._spare = SparePi(requests)
        self._defaults = TaskDefaults(environment.cwd, memory, requests.ask)
        self._set_up = SetUpOffer(requests, navigator, self._defaults)
        self._undo = UndoHistory()
        self._commands = SessionCommands(
            requests, status, navigator, sessions, self._undo, keymap.first_label("list", "undo")
        )
        self._setter = SessionSetter(navigator, requests, self._commands, self._defaults)
        self._deleter = Deleter(self._commands, status, navigator, sessions, keymap)
        self._messages = CommitMessages(memory)
        self.merger = Merger(
            requests,
            status,
            navigator,
            sessions,
            self._messages,
            open_dialog=self._open_merge_dialog,
            merge_key=keymap.first_label("list", "merge"),
        )
        self._adoption = AdoptionDialogs(requests, status, navigator, sessions.select)

        row_list = RowList(
            sessions,
            on_mouse=lambda clicked: navigator.top.after_mouse_in_list(clicked=clicked),
            has_keys=lambda: navigator.top is self._home,
        )
        header = Header(sessions, cards, self._defaults, lambda: requests.offline_reason, self.absence, badge)
        self._previewed = ListWithPreview(row_list, Preview(sessions, requests, keymap), sessions, memory)
        self._list_pane = ListPane(header, self._previewed)
        self._list_alone = ListPane(header, row_list)
        self._task_input = TaskInput(
            navigator,
            sessions,
            self._list_pane,
            status,
            TaskHistory(memory),
            TaskStarter(requests, self._defaults, self._spare),
            opening_key=keymap.first_label("list", "new"),
            open_start_dialog=self._open_start_dialog,
            offer_set_up=self._set_up.ask_first,
            peek=lambda: self._home.act("peek"),
            attach=partial(self._take_over, interrupt=False),
            make_completer=self._make_completer,
            scope=self._task_scope,
            edit_outside=self._edit_outside,
        )
        self._home: Home = Home(
            navigator,
            sessions,
            status,
            keymap,
            memory,
            widget=self._list_pane.above(self._task_input.box),
            list_height=lambda: row_list.height,
            shortcuts=self._list_shortcuts(),
            back_quits=bool(environment.option("INSIDE_PI")),
        )
        navigator.open(self._home)

    def _list_shortcuts(self) -> dict[str, Callable[[], object]]:
        """Returns what the list's keys do, by the names that the table of keys gives their actions."""
        sessions, commands = self._sessions, self._commands
        programs = Programs(self._requests, self._status, self._terminal, self._environment.variables)

        def on_selected(run: Callable[[Row], None]) -> Callable[[], object]:
            return lambda: run(sessions.selected) if sessions.selected else None

        return {
            "new": self.open_task_input,
            "filter": partial(self._open_filter, searches_transcripts=False),
            "search": partial(self._open_filter, searches_transcripts=True),
            "cards": self._open_cards,
            "help": lambda: self._navigator.open(HelpView(self._navigator, self._keymap)),
            "adopt": self._adoption.pick_session,
            "peek": on_selected(self._open_peek),
            "reply": self._reply,
            "attach": on_selected(self._enter),
            "transcript": on_selected(self._open_transcript),
            "review": self._begin_reviewing,
            "diff": on_selected(self._open_diff),
            "history": on_selected(self._open_history),
            "attempts": on_selected(self._open_attempts),
            "merge": lambda: self.merger.offer(sessions.targets()),
            "unmerge": on_selected(self.merger.offer_to_unmerge),
            "set": lambda: self._setter.offer(sessions.targets()),
            "pin": on_selected(commands.toggle_pin),
            "rename": on_selected(commands.rename),
            "fork": on_selected(commands.fork),
            "done": lambda: commands.mark_done(sessions.targets()),
            "stop": lambda: commands.stop(sessions.targets()),
            "resume": lambda: commands.resume(sessions.targets()),
            "delete": self._deleter.stop_or_delete,
            "delete_group": self._deleter.delete_group,
            "undo": commands.undo,
            "menu": self._open_menu,
            "preview": partial(self._previewed.toggle, self._status.say),
            "preview_down": partial(self._previewed.scroll, 1),
            "preview_up": partial(self._previewed.scroll, -1),
            "shell": on_selected(programs.open_shell),
            "open_editor": on_selected(programs.open_editor),
            "copy": lambda: offer_to_copy(self._navigator, self._status, self._copy, sessions.targets()),
            **programs.shortcuts(self._keymap.commands, sessions.targets),
        }

    # What the board does once the first rows are in

    def open_task_input(self) -> None:
        self._task_input.open()
        self._look_at_repository()

    def begin_with(self, opening: Opening) -> None:
        match opening:
            case PickSessionToAdopt():
                self._adoption.pick_session()
            case ShowChildren(ids):
                self._sessions.show_family(ids, "this conversation's children")
            case AttachAndQuit(row, how):
                interrupt = how == "interrupt"
                if how == "ask" or loses_background_work(row, interrupt=interrupt):
                    self._attach(row, self._navigator.quit)
                else:
                    self._take_over(row, self._navigator.quit, interrupt=interrupt)

    async def restore(self, importable_store: str | None) -> None:
        """Brings back the last board's draft and choices. Offers, once, to import a Node board's store."""
        await self._memory.load()
        self._requests.spawn(self.absence.recall)
        self._defaults.recall()
        self._requests.spawn(self._set_up.look)
        self._task_input.recall_draft()
        self._home.recall_arrangement()
        for row in self._sessions.rows.values():
            self._messages.forget_if_landed(row)
        if importable_store and not self._memory.get("import offered"):
            self._memory.remember("import offered", True)
            self._adoption.offer_import(importable_store)
        await self._defaults.load_offers()

    # Opening views

    def _open_menu(self) -> None:
        home = self._home
        rows = self._sessions.targets()
        self._navigator.open(ActionMenu(self._navigator, self._keymap, home.context, rows, home.hold_aim()))

    def _reply(self) -> None:
        if self._sessions.marked is None:
            self._home.act("peek")
        else:
            from .views.reply_prompt import ReplyPrompt

            rows, spawn = self._sessions.targets(), self._requests.spawn
            prompt = partial(ReplyPrompt, self._navigator, spawn, self._make_completer, reply_scope(rows))
            self._commands.reply_to_several(rows, prompt)

    def _open_filter(self, *, searches_transcripts: bool) -> None:
        view = FilterInput(
            self._navigator,
            self._sessions,
            self._list_pane,
            self._requests,
            self._status,
            searches_transcripts=searches_transcripts,
        )
        self._navigator.open(view)

    def _open_start_dialog(self, text: str) -> None:
        from .views.start_dialog import StartDialog

        view = StartDialog(
            self._navigator,
            self._defaults,
            text,
            recent_projects=self._sessions.recent_projects,
            start=self._task_input.start,
            on_input=self._task_input.after_input,
            on_new_directory=self._look_at_directory,
        )
        self._navigator.open(view)
        self._look_at_repository()

    def _look_at_directory(self) -> None:
        self._requests.spawn(self._defaults.load_offers)
        self._look_at_repository()

    def _look_at_repository(self) -> None:
        self._requests.spawn(self._set_up.look)
        self._requests.spawn(self._defaults.load_checkout)

    def _open_merge_dialog(self, rows: Sequence[Row], on_accept: Callable[[], None] = lambda: None) -> None:
        def queue(accepted: Sequence[Row], merge: Merge) -> None:
            on_accept()
            self.merger.queue(accepted, merge)

        view = MergeDialog(
            self._navigator,
            MergePlan(rows, self._sessions, self._requests),
            self._messages,
            self._requests,
            queue=queue,
            edit_outside=self._edit_outside,
        )
        self._navigator.open(view)

    def _open_peek(self, row: Row) -> None:
        from .views.peek import Peek
        from .widgets.reply_box import ReplyBox

        view = Peek(
            self._navigator,
            self._sessions,
            self._list_alone,
            ReplyBox(row, self._requests, self._status, self._memory, self._spare),
            page_up_key=self._keymap.first_label("peek", "page_up"),
            merge_key=self._keymap.first_label("list", "merge"),
            say=self._status.say,
            mark_read=self._mark_read,
            stop=lambda shown: self._commands.stop([shown]),
            attach=self._attach,
            make_completer=self._make_completer,
            edit_outside=self._edit_outside,
        )
        self._navigator.open(view)

    def _open_transcript(self, row: Row, on_return: Callable[[], None] | None = None) -> None:
        self._navigator.open(self._make_transcript(row), on_return)
        if not row.command:
            self._theme.follow(row.project)

    def _make_transcript(self, row: Row) -> View:
        """Builds the view of a session's conversation, or of its output if it is a shell job."""
        from .views.job_output import JobOutputView
        from .views.transcript import TranscriptView

        self._mark_read(row)
        if row.command:
            return JobOutputView(self._navigator, row, self._sessions.rows)
        self._theme.use_last_known()
        return TranscriptView(
            self._navigator,
            row,
            self._sessions.rows,
            self._requests,
            follow=self._follow,
            redraw_in=self._redraw_in,
            act_in_list=self._home.act_on,
        )

    def _open_diff(self, row: Row) -> None:
        """Opens a review. From the list, one of a session that is ready goes on to the others that are."""
        is_round = self._navigator.top is self._home and is_ready(row)
        self._open_review(Subject(row), ReviewRound(self._sessions, self._open_review) if is_round else None)

    def _begin_reviewing(self) -> None:
        if not ReviewRound(self._sessions, self._open_review).begin():
            self._status.say("Nothing is ready for review.")

    def _open_review(self, subject: Subject, review_round: ReviewRound | None = None) -> None:
        from .views.review import ReviewExits, ReviewView

        exits = ReviewExits(
            reply=partial(self._home.act_on, action="reply"),
            mark_read=self._mark_read,
            offer_merge=lambda row, then: self._open_merge_dialog([row], then),
            edit_outside=self._edit_outside,
            open_file=partial(open_file, self._terminal, self._environment.variables),
        )
        rows, requests = self._sessions.rows, self._requests
        view = ReviewView(
            self._navigator, subject, rows, requests, self._status, self._keymap, exits, review_round
        )
        self._navigator.open(view)

    def _open_history(self, row: Row) -> None:
        from .views.history import HistoryView

        shared = self._navigator, row, self._sessions.rows, self._requests
        self._navigator.open(HistoryView(*shared, open_review=self._open_review, fork=self._commands.fork))

    def _open_attempts(self, row: Row) -> None:
        from .views.attempts import AttemptsView

        if row.attempt is None:
            self._status.say("It has no rivals. Choose several models in the Start dialog to get some.")
            return
        shared = self._navigator, row, self._sessions.rows, self._requests
        review, pick, act = self._open_review, self._commands.pick, self._home.act_on
        self._navigator.open(AttemptsView(*shared, open_review=review, pick=pick, act_in_list=act))

    def _open_cards(self) -> None:
        from .views.cards import CardsView

        view = CardsView(
            self._navigator,
            self._cards,
            self._sessions.rows,
            self._requests,
            new_card_key=self._keymap.first_label("cards", "new"),
            peek=partial(self._home.act_on, action="peek"),
            open_diff=self._open_diff,
            offer_merge=lambda holder: self.merger.offer([holder]),
        )
        view.start_at(self._sessions.selected, self._defaults.choices.directory)
        self._navigator.open(view)

    # Attaching

    def _enter(self, row: Row) -> None:
        """Attaches to a session. A shell job has no Pi, so its output opens instead."""
        if row.command:
            self._open_transcript(row)
        else:
            self._attach(row)

    def _attach(self, row: Row, on_return: Callable[[], None] | None = None) -> None:
        """Attaches, asking first if a step is at stake. `on_return` runs when the user comes back."""
        ask_how_to_attach(
            self._navigator,
            row,
            take_over=partial(self._take_over, row, on_return),
            watch=partial(self._open_transcript, row, on_return),
            answer=partial(self._home.act_on, row, "peek"),
            on_cancel=on_return,
        )

    def _take_over(self, row: Row, on_return: Callable[[], None] | None = None, *, interrupt: bool) -> None:
        detach_keys = self._keymap.detach_keys()
        make_transcript = partial(self._make_transcript, row)
        view = Handover(self._navigator, row, self._status, self._terminal, make_transcript)
        # It opens at once, because the very next key is meant for Pi and not for the list.
        self._navigator.open(view, on_return)
        connection = self._connect_to_pi(row.id, detach_keys, interrupt=interrupt)
        self._requests.spawn(partial(view.visit, connection, detach_keys))

    # Small jobs that several views share

    @cached_property
    def _pi_setups(self) -> "PiSetups":
        from .pi_setups import PiSetups

        return PiSetups(self._environment, self._terminal_colours)

    @cached_property
    def _theme(self) -> "ThemeFollower":
        from .actions.theming import ThemeFollower

        return ThemeFollower(self._pi_setups, self._memory, self._requests, self._add_styles)

    def _task_scope(self) -> Scope:
        directory = self._defaults.choices.directory
        return Scope(directory, directory, self._defaults.agents)

    def _make_completer(self, editor: Editor, context: str, scope: Callable[[], Scope | None]) -> "Completer":
        from .completion.completer import Completer
        from .completion.files import files_in
        from .completion.offers import Offers

        files = partial(files_in, variables=self._environment.variables)
        offers = Offers(self._requests.spawn, files, self._commands_in)
        return Completer(editor, context, scope, offers, self._keymap)

    async def _commands_in(self, directory: str) -> dict[str, str]:
        setup = await self._pi_setups.of(directory)
        return setup.commands if setup else {}

    def _mark_read(self, row: Row) -> None:
        if row.unread and not self._requests.offline_reason:
            self._requests.command(row.id, MarkRead())

    def _follow(self, session_id: str | None) -> None:
        if not self._requests.offline_reason:
            self._requests.send(Follow(session_id))

    def _edit_outside(self, editor: Editor) -> None:
        self._requests.spawn(partial(edit_outside, editor, self._terminal, self._environment.variables))
