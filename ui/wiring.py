"""Where the board's parts are built and connected.

This is the one file that knows all of them. It builds the main screen, and a class from `features/` for each
group of views. Nothing is handed the `Wiring` itself: each feature, view and action gets the few objects and
functions that it uses, so each can be built in a test without the others.
"""

from collections.abc import Callable
from functools import partial
from typing import Any

from ..domain.environment import Environment, TerminalColours
from ..domain.rows.row import Row
from ..domain.session.commands import MarkRead
from .context.card_list import CardList
from .context.commands import SessionCommands
from .context.memory import Memory
from .context.outside_editor import edit_outside, open_file
from .context.requests import Requests
from .context.session_list import SessionList
from .context.spare_pi import SparePi
from .context.undo import UndoHistory
from .features.attaching import Attaching, ConnectToPi
from .features.completing import Completing
from .features.merging import Merging
from .features.replying import Replying
from .features.reviewing import Reviewing
from .features.starting import Starting
from .features.transcripts import Transcripts
from .home.absence import Absence
from .home.header import Header
from .home.list_pane import ListPane
from .home.preview import ListWithPreview, Preview
from .home.row_list import RowList
from .home.screen import Home
from .keys import Keymap
from .kit.editor import Editor
from .kit.navigation import Navigator
from .kit.status_line import StatusLine
from .kit.terminal import TerminalLender
from .openings import AttachAndQuit, Opening, PickSessionToAdopt, ShowChildren
from .sessions.adopting import AdoptionDialogs
from .sessions.copying import offer_to_copy
from .sessions.deleting import Deleter
from .sessions.filter_input import FilterInput
from .sessions.programs import Programs
from .sessions.setting import SessionSetter
from .start.defaults import TaskDefaults

__all__ = ["ConnectToPi", "Wiring"]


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
        self._copy = copy

        self.absence = Absence(memory, requests)
        self._defaults = TaskDefaults(environment.cwd, memory, requests.ask)
        self._undo_history = UndoHistory()
        self._commands = SessionCommands(
            requests, status, navigator, sessions, self._undo_history, keymap.first_label("list", "undo")
        )
        self._setter = SessionSetter(navigator, requests, self._commands, self._defaults)
        self._deleter = Deleter(self._commands, status, navigator, sessions, keymap)
        self._adoption = AdoptionDialogs(requests, status, navigator, sessions.select)

        row_list = RowList(
            sessions,
            on_mouse=lambda clicked: navigator.top.after_mouse_in_list(clicked=clicked),
            has_keys=lambda: navigator.top is self._home,
        )
        header = Header(sessions, cards, self._defaults, lambda: requests.offline_reason, self.absence, badge)
        self._previewed = ListWithPreview(row_list, Preview(sessions, requests, keymap), sessions, memory)
        self._list_pane = ListPane(header, self._previewed)

        colours = terminal_colours
        self._wire_reading(colours, add_styles, redraw_in, connect_to_pi)
        self._wire_landing()
        self._wire_typing(colours, ListPane(header, row_list))
        self._home: Home = Home(
            navigator,
            sessions,
            status,
            keymap,
            memory,
            widget=self._list_pane.above(self._starting.box),
            list_height=lambda: row_list.height,
            shortcuts=self._list_shortcuts(),
            back_quits=bool(environment.option("INSIDE_PI")),
        )
        navigator.open(self._home)

    def _wire_reading(
        self,
        colours: Callable[[], TerminalColours],
        add_styles: Callable[[list[Any]], None],
        redraw_in: Callable[[float], None],
        connect_to_pi: ConnectToPi,
    ) -> None:
        """Builds the two ways to see a conversation: its transcript, and its own Pi."""
        self._transcripts = Transcripts(
            self._navigator,
            self._requests,
            self._sessions,
            self._memory,
            colours=colours,
            add_styles=add_styles,
            redraw_in=redraw_in,
            mark_read=self._mark_read,
            act_in_list=self._act_in_list,
        )
        self._attaching = Attaching(
            self._navigator,
            self._status,
            self._requests,
            self._terminal,
            self._keymap,
            connect_to_pi=connect_to_pi,
            open_transcript=self._transcripts.open,
            make_transcript=self._transcripts.make,
            act_in_list=self._act_in_list,
        )

    def _wire_landing(self) -> None:
        """Builds reviewing, and the merging that it leads to."""
        shared = self._navigator, self._status, self._requests, self._sessions
        merge_key = self._keymap.first_label("list", "merge")
        self._merging = Merging(*shared, self._memory, merge_key=merge_key, edit_outside=self._edit_outside)
        self.merger = self._merging.merger
        self._reviewing = Reviewing(
            *shared,
            self._keymap,
            self._commands,
            self._undo_history,
            is_at_list=lambda: self._navigator.top is self._home,
            act_in_list=self._act_in_list,
            mark_read=self._mark_read,
            open_merge_dialog=self._merging.open_dialog,
            edit_outside=self._edit_outside,
            open_file=partial(open_file, self._terminal, self._environment.variables),
        )

    def _wire_typing(self, colours: Callable[[], TerminalColours], list_without_preview: ListPane) -> None:
        """Builds the boxes for tasks and replies, which share their completions and their spare Pi."""
        shared = self._navigator, self._status, self._requests, self._sessions, self._memory
        completing = Completing(self._requests, self._keymap, colours)
        spare = SparePi(self._requests)
        self._starting = Starting(
            *shared,
            self._defaults,
            spare,
            self._list_pane,
            opening_key=self._keymap.first_label("list", "new"),
            start_key=self._keymap.first_label("start", "submit"),
            peek=lambda: self._home.act("peek"),
            attach=partial(self._attaching.take_over, interrupt=False),
            edit_outside=self._edit_outside,
            make_completer=completing.make_completer,
        )
        self._replying = Replying(
            *shared,
            self._keymap,
            self._commands,
            spare,
            list_without_preview,
            mark_read=self._mark_read,
            attach=self._attaching.attach,
            edit_outside=self._edit_outside,
            make_completer=completing.make_completer,
        )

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
            "help": self._open_help,
            "adopt": self._adoption.pick_session,
            "peek": on_selected(self._replying.open_peek),
            "reply": self._reply,
            "attach": on_selected(self._attaching.enter),
            "transcript": on_selected(self._transcripts.open),
            "review": self._reviewing.begin_round,
            "diff": on_selected(self._reviewing.open_diff),
            "history": on_selected(self._reviewing.open_history),
            "attempts": on_selected(self._reviewing.open_attempts),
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
        self._starting.open_task_input()

    def begin_with(self, opening: Opening) -> None:
        match opening:
            case PickSessionToAdopt():
                self._adoption.pick_session()
            case ShowChildren(ids):
                self._sessions.show_family(ids, "this conversation's children")
            case AttachAndQuit():
                self._attaching.attach_and_quit(opening)

    async def restore(self, importable_store: str | None) -> None:
        """Brings back the last board's draft and choices. Offers, once, to import a Node board's store."""
        await self._memory.load()
        self._requests.spawn(self.absence.recall)
        self._starting.recall()
        self._home.recall_arrangement()
        self._merging.forget_landed_messages()
        if importable_store and not self._memory.get("import offered"):
            self._memory.remember("import offered", True)
            self._adoption.offer_import(importable_store)
        await self._defaults.load_offers()

    # The views that belong to the list itself

    def _open_help(self) -> None:
        from .context.help import HelpView

        self._navigator.open(HelpView(self._navigator, self._keymap))

    def _open_menu(self) -> None:
        from .home.action_menu import ActionMenu

        home = self._home
        rows = self._sessions.targets()
        self._navigator.open(ActionMenu(self._navigator, self._keymap, home.context, rows, home.hold_aim()))

    def _reply(self) -> None:
        if self._sessions.marked is None:
            self._home.act("peek")
        else:
            self._replying.reply_to_several(self._sessions.targets())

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

    def _open_cards(self) -> None:
        from .cards.view import CardsView

        view = CardsView(
            self._navigator,
            self._cards,
            self._sessions.rows,
            self._requests,
            new_card_key=self._keymap.first_label("cards", "new"),
            peek=partial(self._home.act_on, action="peek"),
            open_diff=self._reviewing.open_diff,
            offer_merge=lambda holder: self.merger.offer([holder]),
        )
        view.start_at(self._sessions.selected, self._defaults.choices.directory)
        self._navigator.open(view)

    # Small jobs that several features share

    def _act_in_list(self, row: Row, action: str) -> bool:
        return self._home.act_on(row, action)

    def _mark_read(self, row: Row) -> None:
        if row.unread and not self._requests.offline_reason:
            self._requests.command(row.id, MarkRead())

    def _edit_outside(self, editor: Editor) -> None:
        self._requests.spawn(partial(edit_outside, editor, self._terminal, self._environment.variables))
