"""Gathers the board's keys, which feed dispatch, the footer, the menu, the help and `[keys]` in config.toml.

What the list does to sessions is declared beside its code: see context/actions.py. The keys here are those
that a view answers itself, with a method such as `do_back`.
"""

from collections.abc import Mapping, Sequence

from ..domain.user_commands import UserCommand
from ..protocol.surroundings import BoardSettingsJson

# Importing these declares the list's actions.
from .attach import attaching  # noqa: F401
from .cards import actions as _cards  # noqa: F401
from .context.actions import LIST_ACTIONS
from .context.keymap import TYPING, Binding, Keymap, check_keys
from .disk import actions as _disk  # noqa: F401
from .history import actions as _history  # noqa: F401
from .landing import merging, publishing  # noqa: F401
from .machines import actions as _machines  # noqa: F401
from .plans import actions as _plans  # noqa: F401
from .reply import actions as _reply  # noqa: F401
from .review import actions as _review  # noqa: F401
from .sessions import actions, adopting, copying, deleting, filter_input, programs, setting  # noqa: F401
from .start import task_input  # noqa: F401
from .transcript import actions as _transcript  # noqa: F401


def _bind(
    action: str, keys: str, contexts: str, help: str, hint: str | None = None, *, is_harmless: bool = False
) -> Binding:
    return Binding(action, tuple(keys.split()), tuple(contexts.split()), help, hint, is_harmless)


# A transcript is in the context "matches" for as long as a search of it is kept.
_TRANSCRIPT = "transcript matches"
_PAGERS = f"{_TRANSCRIPT} diff page plan draft"
_LISTS = "list select"
_EVERYWHERE = f"{_LISTS} {_PAGERS} {' '.join(TYPING)} choice cards machines disk history attempts"
_DETACH_HELP = (
    "detach; a key without Ctrl or Alt only on an empty editor. Ctrl+G opens Pi's editor. To detach with it "
    'instead, put detach = ["ctrl+]", "left", "ctrl+g"] under [keys] in config.toml'
)

_VIEWS_KEYS = (
    _bind("next", "n tab", "matches", "earlier match", "earlier"),
    _bind("previous", "p N shift+tab", "matches", "later match", "later"),
    _bind("reply", "r", _TRANSCRIPT, "reply", "reply"),
    _bind("mark_read", "space", "diff", "mark the file as read and go to the next, or unmark it", "read"),
    _bind("comment", "c", "diff", "comment on the line, range or file; on a comment, edit it", "comment"),
    _bind("send_comments", "S", "diff", "send the comments as one reply", "send"),
    _bind("toggle", "space", "select", "select or unselect", "toggle", is_harmless=True),
    _bind("select_all", "a", "select", "select all", "all", is_harmless=True),
    _bind("select_none", "u", "select", "select none", "none", is_harmless=True),
    _bind("diff", "D", _TRANSCRIPT, "diff of all its changes", "diff"),
    _bind("approve", "y", "draft", "approve the plan, which starts it", "approve"),
    _bind("editor", "e ctrl+g", "draft plan", "edit the plan in your editor", "edit"),
    _bind("reply", "r", "draft", "reply to the planner", "reply"),
    _bind("attach", ">", "draft", "attach to the planner"),
    _bind("diff", "D", "plan", "review the whole change", "review"),
    _bind("reply", "r", "plan", "add a task that follows all the others", "add a task"),
    _bind("skip_task", "s", "plan", "go on without a task", "skip a task"),
    _bind("merge", "M", "diff plan", "queue its work to land", "merge"),
    _bind("skip", "s", "diff", "skip to the next session that is ready", "skip"),
    _bind("next_hunk", "]", "diff", "next hunk or comment", "hunk"),
    _bind("previous_hunk", "[", "diff", "previous hunk or comment"),
    _bind("next", "n tab", "diff", "next file, or next match of a search", "file"),
    _bind("previous", "p shift+tab", "diff", "previous file, or previous match"),
    _bind("find", "/", "diff", "find text in the diff", "find"),
    _bind("range", "v", "diff", "begin a range of lines", "range"),
    _bind("expand", "e enter", "diff", "more context; on a file's name, fold or unfold it", "context"),
    _bind("fold", "z", "diff", "fold or unfold the file"),
    _bind("editor", "o ctrl+g", "diff", "open the file at this line in your editor", "open"),
    _bind("discard", "x", "diff", "discard the hunk; on a comment, remove it", "discard"),
    _bind("discard_file", "X", "diff", "discard all changes to the file"),
    _bind("undo", "u", "diff", "undo the latest discard"),
    _bind("unseen", "a", "diff", "all changes, or only what is new since you last looked", "all/new"),
    _bind("side_by_side", "|", "diff", "side by side, or in one column"),
    _bind("file_list", "f", "diff", "show or hide the list of files"),
    _bind("next_task", "t", "diff", "for a plan: what the next task landed; after the last, the whole"),
    _bind("previous_task", "T", "diff", "for a plan: what the task before landed"),
    _bind("account", "i", "diff", "the task, the session's account and its check, in full"),
    _bind("reply", "r", "diff", "reply"),
    _bind("submit", "enter", "comment", "keep the comment; after a \\, a new line", "keep"),
    _bind("submit", "enter", "find", "find", "find"),
    _bind("submit", "enter", "input", "open the Start dialog; after a \\, a new line", "start"),
    _bind("submit", "enter", "start", "start, or change the field", "start"),
    _bind("submit", "enter", "filter", "keep the filter", "keep"),
    _bind("submit", "enter", "peek", "send: an answer, or a reply that steers now", "send"),
    _bind("submit", "enter", "message", "keep the message; after a \\, a new line", "keep"),
    _bind("submit", "enter", "picker prompt choice", "choose", "ok"),
    _bind(
        "start_attached", "alt+enter shift+enter", "input start", "start, and attach at once", "start+attach"
    ),
    _bind("follow_up", "alt+enter shift+enter", "peek", "send when the run has finished", "follow up"),
    _bind("editor", "ctrl+g", "input peek message comment", "write it in your editor", "editor"),
    _bind("search", "ctrl+f", "filter", "search all transcripts for this text", "search transcripts"),
    _bind(
        "next_attention", "tab", "list peek", "next session that needs you", "next for you", is_harmless=True
    ),
    _bind("stop", "ctrl+s", "peek", "stop"),
    _bind("select", "m", _LISTS, "select several", is_harmless=True),
    _bind("preview", "|", _LISTS, "hide or show the preview"),
    _bind("preview_down", "ctrl+d shift+down", _LISTS, "scroll the preview down"),
    _bind("preview_up", "ctrl+u shift+up", _LISTS, "scroll the preview up"),
    _bind("grouping", "g", "list", "group by state, project or tag", is_harmless=True),
    _bind("fold", "left z", "list", "fold or unfold the plan or the group", is_harmless=True),
    _bind("sign", "y", "cards", "sign its plan or its work", "sign"),
    _bind("reject", "x", "cards", "reject it, with a note", "reject"),
    _bind("new", "i", "cards", "add a card", "new"),
    _bind("start_card", "s", "cards", "dispatch a holder", "start"),
    _bind("peek", "space", "cards", "peek at its holder", "peek"),
    _bind("diff", "D", "cards", "diff of its holder's changes", "diff"),
    _bind("merge", "M", "cards", "queue its holder's work to land", "merge"),
    _bind("next", "tab", "cards", "next repository"),
    _bind("up", "up left k", "cards", "previous card"),
    _bind("down", "down right j", "cards", "next card"),
    _bind("new", "a", "machines", "add a machine", "add"),
    _bind("connect", "c", "machines", "connect now, where ssh can ask for a password", "connect"),
    _bind("login", "l", "machines", "open Pi there, to /login", "log in"),
    _bind("stop", "s", "machines", "end its supervisor", "stop"),
    _bind("delete", "x", "machines", "forget it and its rows", "remove"),
    _bind("up", "up k", "machines", "previous machine"),
    _bind("down", "down j", "machines", "next machine"),
    _bind("clean", "c", "disk", "free what can be made again", "clean"),
    _bind("purge", "x", "disk", "remove its session for good", "purge"),
    _bind("up", "up k", "disk", "larger folder"),
    _bind("down", "down j", "disk", "smaller folder"),
    _bind("back", "escape q", "machines disk", "back", "back"),
    _bind("up", "up k", "history", "earlier run", "earlier"),
    _bind("down", "down j", "history", "later run", "later"),
    _bind("diff", "enter D", "history", "review what this run did", "review"),
    _bind("fork", "F", "history", "fork it as it was after this run", "fork from here"),
    _bind("next", "right tab l", "attempts", "next attempt", "next"),
    _bind("previous", "left shift+tab h", "attempts", "previous attempt"),
    _bind("diff", "enter D", "attempts", "review this attempt", "review"),
    _bind("pick", "P", "attempts", "keep this attempt, and archive its rivals", "pick"),
    _bind("reply", "r", "attempts", "reply", "reply"),
    _bind("up", "up k", "attempts", "scroll its diff up"),
    _bind("down", "down j", "attempts", "scroll its diff down"),
    _bind("page_up", "pageUp", "history attempts", "a page up in the diff"),
    _bind("page_down", "pageDown space", "history attempts", "a page down in the diff", "scroll"),
    _bind("top", "home", "history attempts", "to the top"),
    _bind("bottom", "end", "history attempts", "to the end"),
    _bind("back", "escape q", "history attempts", "back", "back"),
    _bind("attach", "enter right >", _TRANSCRIPT, "attach", "attach"),
    _bind("attach", "right", "peek", "attach, when the box is empty"),
    _bind("search", "/ ctrl+f", _TRANSCRIPT, "search it", "search"),
    _bind("submit", "enter", "search", "keep the search", "keep"),
    _bind("up", "up", "search", "earlier match", "earlier"),
    _bind("down", "down", "search", "later match", "later"),
    _bind("expand", "e", _TRANSCRIPT, "expand a tool's box; so does a click", "expand"),
    _bind("thinking", "t", _TRANSCRIPT, "fold or unfold thinking", "thinking"),
    _bind("next", "n tab", "transcript", "next tool, or earlier match of a search", "next"),
    _bind("previous", "p shift+tab", "transcript", "previous tool, or later match"),
    _bind("page_up", "pageUp", "handover", "a page up"),
    _bind("page_down", "pageDown", "handover", "a page down"),
    _bind("complete", "tab", "picker", "complete", "complete"),
    _bind("complete", "tab", "input", "complete an @agent, an @file, a /skill or a /template"),
    _bind("down", "down tab", "start choice", "next field"),
    _bind("up", "up shift+tab", "start choice", "previous field"),
    _bind("up", "up k", f"{_LISTS} {_PAGERS}", "up", is_harmless=True),
    _bind("down", "down j", f"{_LISTS} {_PAGERS}", "down", is_harmless=True),
    _bind("up", "up", "input", "earlier task"),
    _bind("down", "down", "input", "later task"),
    _bind("up", "up", "peek filter picker", "previous session"),
    _bind("down", "down", "peek filter picker", "next session"),
    _bind("page_up", "pageUp", f"{_LISTS} {_PAGERS} peek cards", "a page up", is_harmless=True),
    _bind("page_down", "pageDown", f"{_LISTS} {_PAGERS} peek cards", "a page down", is_harmless=True),
    _bind("top", "home", f"{_LISTS} {_PAGERS}", "to the top", is_harmless=True),
    _bind("bottom", "end", f"{_LISTS} {_PAGERS}", "to the end", is_harmless=True),
    _bind("detach", "ctrl+] left", "attached", _DETACH_HELP),
    _bind("menu", ": ctrl+p", _LISTS, "search all that can be done here", "actions", is_harmless=True),
    _bind("back", "escape left < q", _PAGERS, "back", "back"),
    _bind("back", "escape", f"select cards {' '.join(TYPING)} choice", "back", "back"),
    _bind("back", "escape", "list", "clear the filter"),
    _bind("help", "?", "list diff cards", "this help", "help", is_harmless=True),
    _bind("help", "?", f"select {_TRANSCRIPT} plan draft history attempts machines disk", "this help"),
    _bind("quit", "q", "list", "close the board; sessions carry on"),
    _bind("interrupt", "ctrl+c", _EVERYWHERE, "clear the text, or close the board"),
)


def keymap_with(
    overrides: Mapping[str, Sequence[str]],
    source: object = "config.toml",
    commands: Sequence[UserCommand] = (),
) -> Keymap:
    """Returns the keys as the user's `[keys]` and `[commands]` make them. Refusals name `source`."""
    for command in commands:
        check_keys(command.keys, f"{source}: [commands.{command.name}]")
    of_list = sorted([*LIST_ACTIONS, *map(programs.action_for, commands)], key=lambda action: action.rank)
    return Keymap([*of_list, *_VIEWS_KEYS], {name: tuple(keys) for name, keys in overrides.items()}, source)


def keymap_of(settings: BoardSettingsJson) -> Keymap:
    commands = [
        UserCommand(each["name"], each["run"], tuple(each["keys"]), each["terminal"])
        for each in settings["commands"]
    ]
    return keymap_with(settings["keys"], settings["file"], commands)
