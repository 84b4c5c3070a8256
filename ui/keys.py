"""The one table of keys. It feeds dispatch, the footer, the help and `[keys]` in config.toml."""

import difflib
import re
from collections.abc import Mapping, Sequence
from typing import Self

from attrs import evolve, frozen

from ..domain.errors import Refusal
from ..domain.text import one_line
from ..domain.user_commands import UserCommand
from ..protocol.surroundings import BoardSettingsJson


@frozen
class Binding:
    """Keys, and the action that they run in some contexts. Each view names its context."""

    action: str
    # These are in Pi's syntax, as in "ctrl+x".
    keys: tuple[str, ...]
    contexts: tuple[str, ...]
    help: str
    # The footer shows this word for it. With none, only the help lists it.
    hint: str | None


def _bind(action: str, keys: str, contexts: str, help: str, hint: str | None = None) -> Binding:
    return Binding(action, tuple(keys.split()), tuple(contexts.split()), help, hint)


# The action of each of the user's own commands is named by this, and then by the command's name.
USER_COMMAND = "commands."

# The help has a section for each of these contexts.
HELP_HEADINGS = {
    "list": "The list",
    "select": "Selecting several",
    "input": "Typing a task",
    "start": "The Start dialog",
    "filter": "Filtering",
    "peek": "Peek",
    "transcript": "Transcript",
    "search": "Searching a transcript",
    "diff": "Reviewing",
    "comment": "Writing a comment",
    "history": "A session's history",
    "attempts": "Comparing attempts",
    "message": "Editing a commit message",
    "cards": "Cards",
    "attached": "Attached to Pi",
}
# In these contexts, a key that types a character is always text.
_TYPING = (
    *("input", "filter", "peek", "start", "picker", "prompt"),
    *("message", "handover", "comment", "find", "search"),
)
# A transcript is in the context "matches" for as long as a search of it is kept.
_TRANSCRIPT = "transcript matches"
_PAGERS = f"{_TRANSCRIPT} diff page"
_LISTS = "list select"
_EVERYWHERE = f"{_LISTS} {_PAGERS} {' '.join(_TYPING)} choice cards history attempts"
_DETACH_HELP = (
    "detach; a key without Ctrl or Alt only on an empty editor. Ctrl+G opens Pi's editor. To detach with it "
    'instead, put detach = ["ctrl+]", "left", "ctrl+g"] under [keys] in config.toml'
)

TABLE = (
    _bind("new", "i", "list", "type a new task", "new task"),
    _bind("peek", "space", "list", "peek: latest output, question and reply box", "peek"),
    _bind("attach", "enter right >", "list", "attach to the real Pi; on a heading, fold it", "attach"),
    _bind("review", "V", "list", "review the work that is ready, one session after another", "review"),
    _bind("next", "n tab", "matches", "earlier match", "earlier"),
    _bind("previous", "p N shift+tab", "matches", "later match", "later"),
    _bind("reply", "r", f"{_LISTS} {_TRANSCRIPT}", "reply", "reply"),
    _bind("mark_read", "space", "diff", "mark the file as read and go to the next, or unmark it", "read"),
    _bind("comment", "c", "diff", "comment on the line, range or file; on a comment, edit it", "comment"),
    _bind("send_comments", "S", "diff", "send the comments as one reply", "send"),
    _bind("transcript", "v", "list", "live transcript", "transcript"),
    _bind(
        "filter", "/", "list", "filter: s:STATE a:AGENT p:PROJECT t:TAG is:ready is:unread, or text", "filter"
    ),
    _bind("toggle", "space", "select", "select or unselect", "toggle"),
    _bind("select_all", "a", "select", "select all", "all"),
    _bind("select_none", "u", "select", "select none", "none"),
    _bind("done", "d", _LISTS, "mark done", "done"),
    _bind("delete", "ctrl+x", _LISTS, "delete; on one running session, stop", "delete"),
    _bind("diff", "D", f"list {_TRANSCRIPT}", "diff of all its changes", "diff"),
    _bind("merge", "M", f"{_LISTS} diff", "queue its work to land", "merge"),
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
    _bind("search", "ctrl+f", "list", "search all transcripts"),
    _bind("next_attention", "tab", "list peek", "next session that needs you", "next for you"),
    _bind("stop", "ctrl+s", _LISTS, "stop", "stop"),
    _bind("stop", "ctrl+s", "peek", "stop"),
    _bind("resume", "R", _LISTS, "resume a stopped, failed or limited session", "resume"),
    _bind("set", "S", _LISTS, "change its model, thinking, check, limits or tags", "change"),
    _bind("rename", "ctrl+r", "list", "rename"),
    _bind("pin", "ctrl+t", "list", "pin or unpin"),
    _bind("fork", "F", "list", "fork it, with its work so far"),
    _bind("unmerge", "U", "list", "revert its landed work", "unmerge"),
    _bind("shell", "ctrl+o", "list", "open a shell in its directory", "shell"),
    _bind("open_editor", "ctrl+e", "list", "open its directory in your editor"),
    _bind("copy", "ctrl+y", _LISTS, "copy its path, branch or last answer"),
    _bind("select", "m", _LISTS, "select several"),
    _bind("delete_group", "X", "list", "delete the group's inactive rows"),
    _bind("undo", "u", "list", "undo the last done, delete, pin, rename or discard"),
    _bind("preview", "|", _LISTS, "hide or show the preview"),
    _bind("preview_down", "ctrl+d shift+down", _LISTS, "scroll the preview down"),
    _bind("preview_up", "ctrl+u shift+up", _LISTS, "scroll the preview up"),
    _bind("grouping", "g", "list", "group by state, project or tag"),
    _bind("fold", "left z", "list", "fold or unfold the group"),
    _bind("cards", "c", "list", "this repository's cards"),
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
    _bind("history", "H", "list", "its runs: what each did, and going back to one", "history"),
    _bind("up", "up k", "history", "earlier run", "earlier"),
    _bind("down", "down j", "history", "later run", "later"),
    _bind("diff", "enter D", "history", "review what this run did", "review"),
    _bind("fork", "F", "history", "fork it as it was after this run", "fork from here"),
    _bind("attempts", "C", "list", "compare it with its rivals, and pick one", "compare"),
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
    _bind("adopt", "A", "list", "adopt one of Pi's recent sessions"),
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
    _bind("up", "up k", f"{_LISTS} {_PAGERS}", "up"),
    _bind("down", "down j", f"{_LISTS} {_PAGERS}", "down"),
    _bind("up", "up", "input", "earlier task"),
    _bind("down", "down", "input", "later task"),
    _bind("up", "up", "peek filter picker", "previous session"),
    _bind("down", "down", "peek filter picker", "next session"),
    _bind("page_up", "pageUp", f"{_LISTS} {_PAGERS} peek cards", "a page up"),
    _bind("page_down", "pageDown", f"{_LISTS} {_PAGERS} peek cards", "a page down"),
    _bind("top", "home", f"{_LISTS} {_PAGERS}", "to the top"),
    _bind("bottom", "end", f"{_LISTS} {_PAGERS}", "to the end"),
    _bind("detach", "ctrl+] left", "attached", _DETACH_HELP),
    _bind("menu", ": ctrl+p", _LISTS, "search all that can be done here", "actions"),
    _bind("back", "escape left < q", _PAGERS, "back", "back"),
    _bind("back", "escape", f"select cards {' '.join(_TYPING)} choice", "back", "back"),
    _bind("back", "escape", "list", "clear the filter"),
    _bind("help", "?", "list diff", "this help", "help"),
    _bind("quit", "q", "list", "close the board; sessions carry on"),
    _bind("interrupt", "ctrl+c", _EVERYWHERE, "clear the text, or close the board"),
)

# This maps Pi's name for each key that is no character to urwid's.
_URWID_NAMES = {
    "escape": "esc",
    "return": "enter",
    "space": " ",
    "pageup": "page up",
    "pagedown": "page down",
}
_SAME_NAMES = "esc enter tab backspace delete insert home end up down left right"
_URWID_NAMES |= {name: name for name in _SAME_NAMES.split()}
_URWID_NAMES |= {f"f{number}": f"f{number}" for number in range(1, 13)}
_LABELS = {
    "left": "←",
    "right": "→",
    "up": "↑",
    "down": "↓",
    "escape": "esc",
    "pageUp": "pgup",
    "pageDown": "pgdn",
}
# Urwid writes modifiers in this order, under these names.
_URWID_MODIFIERS = {"shift": "shift ", "alt": "meta ", "ctrl": "ctrl ", "super": "super "}
_KEY = re.compile(r"((?:(?:ctrl|alt|shift|super)\+)*)(.+)", re.I)


def urwid_name(key: str) -> str | None:
    """Returns urwid's name for a key in Pi's syntax, or None if no terminal can send such a key."""
    parsed = _KEY.fullmatch(key)
    arrives_as_tab_or_enter = key.lower() in ("ctrl+i", "ctrl+j", "ctrl+m")
    if not parsed or arrives_as_tab_or_enter:
        return None
    modifiers, base = set(parsed[1].lower().split("+")) - {""}, parsed[2]
    if len(base) == 1 and not modifiers:
        return base
    if len(base) == 1 and modifiers == {"shift"} and base.isalpha():
        return base.upper()
    name = base.lower() if len(base) == 1 else _URWID_NAMES.get(base.lower())
    prefix = "".join(theirs for ours, theirs in _URWID_MODIFIERS.items() if ours in modifiers)
    return name and prefix + name


def label(key: str) -> str:
    """Returns a key as the screen shows it."""
    return _LABELS.get(key, key)


class Keymap:
    """The table of keys, with the user's own bindings in place of the defaults."""

    def __init__(
        self,
        overrides: Mapping[str, tuple[str, ...]],
        source: object = "config.toml",
        commands: Sequence[UserCommand] = (),
    ) -> None:
        """`overrides` has the keys of each action that the user rebound. Refusals name `source`."""
        _check(overrides, source)
        self.commands = commands
        self.turned_off = {action for action, keys in overrides.items() if not keys}
        self.bindings = [evolve(each, keys=overrides.get(each.action, each.keys)) for each in TABLE]
        self.bindings += [_command_binding(command, source) for command in commands]
        users_own = {*overrides, *(USER_COMMAND + command.name for command in commands)}
        # This maps a context and urwid's name for a key to the action.
        self._actions: dict[tuple[str, str | None], str] = {}
        # The answers of `keys` so far, as the footer asks for dozens at every paint.
        self._keys: dict[tuple[str, str], list[str]] = {}

        def precedence(claim: tuple[Binding, str]) -> int:
            return claim[0].action not in users_own

        # The first binding to claim a key keeps it.
        claims = ((binding, context) for binding in self.bindings for context in binding.contexts)
        for binding, context in sorted(claims, key=precedence):
            for key in binding.keys:
                name = urwid_name(key)
                if context in _TYPING and len(name or "") == 1:
                    continue
                owner = self._actions.setdefault((context, name), binding.action)
                user_bound_it_twice = owner != binding.action and binding.action in users_own
                if user_bound_it_twice and context in ("list", "attached"):
                    table = "[commands]" if binding.action.startswith(USER_COMMAND) else "[keys]"
                    raise Refusal(
                        f"{source}: {table} gives {key} to both {owner} and {binding.action}. Change one."
                    )

    def shadowed(self) -> list[str]:
        """Returns a warning if the user has given all the keys of some actions to others."""
        lost = dict.fromkeys(
            each.action
            for each in self.bindings
            for context in each.contexts
            if each.keys and context not in _TYPING and not self.keys(context, each.action)
        )
        remedy = "Under [keys] in config.toml, give each another key, or [] for none."
        return [f"Your own keys have taken those of: {', '.join(lost)}. {remedy}"] if lost else []

    @classmethod
    def of(cls, settings: BoardSettingsJson) -> Self:
        commands = [
            UserCommand(each["name"], each["run"], tuple(each["keys"]), each["terminal"])
            for each in settings["commands"]
        ]
        return cls(
            {action: tuple(keys) for action, keys in settings["keys"].items()}, settings["file"], commands
        )

    def action(self, context: str, key: str) -> str | None:
        """Returns the action of a key, which is given by urwid's name for it."""
        return self._actions.get((context, key))

    def keys(self, context: str, action: str) -> list[str]:
        """Returns the keys, in Pi's syntax, that really run an action in a context."""
        if (context, action) not in self._keys:
            bindings = (each for each in self.bindings if each.action == action and context in each.contexts)
            bound = dict.fromkeys(key for binding in bindings for key in binding.keys)
            working = [key for key in bound if self.action(context, urwid_name(key) or "") == action]
            self._keys[context, action] = working
        return self._keys[context, action]

    def first_label(self, context: str, action: str) -> str:
        """Returns the key that a message should name for an action."""
        return next(map(label, self.keys(context, action)), "(unbound)")

    def detach_keys(self) -> list[str]:
        """Returns the keys that detach from Pi, with each chord in lower case, as the relay expects it."""
        return [key.lower() if "+" in key else key for key in self.keys("attached", "detach")]

    def hints(self, context: str) -> list[tuple[str, str]]:
        """Returns a key and a word for each action that the footer lists in a context."""
        return [
            (self.first_label(context, action), word) for action, word in self.hint_words(context).items()
        ]

    def hint_words(self, context: str) -> dict[str, str]:
        """Returns the footer's word for each action that has one, and has a key, in a context."""
        return {
            each.action: each.hint
            for each in self.bindings
            if each.hint and context in each.contexts and self.keys(context, each.action)
        }


def _command_binding(command: UserCommand, source: object) -> Binding:
    _check_keys(command.keys, f"{source}: [commands.{command.name}]")
    help = f"run `{one_line(command.run, 80)}`"
    return Binding(USER_COMMAND + command.name, command.keys, ("list", "select"), help, command.name)


def _check(overrides: Mapping[str, tuple[str, ...]], source: object) -> None:
    """Refuses a `[keys]` table that names an unknown action or key."""
    actions = sorted({binding.action for binding in TABLE})
    for action, keys in overrides.items():
        if action not in actions:
            near = difflib.get_close_matches(action, actions, 1)
            remedy = f"Did you mean {near[0]}?" if near else f"The actions are {', '.join(actions)}."
            raise Refusal(f"{source}: [keys] has no action “{one_line(action)}”. {remedy}")
        _check_keys(keys, f"{source}: [keys] {action}")


def _check_keys(keys: Sequence[str], place: str) -> None:
    for key in keys:
        if urwid_name(key) is None:
            raise Refusal(f"{place} has “{one_line(key)}”, which is no key. Write one like ctrl+x.")
