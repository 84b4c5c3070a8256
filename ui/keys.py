"""The one table of keys. It feeds dispatch, the footer, the help and `[keys]` in config.toml."""

import difflib
import re
from collections.abc import Mapping

from attrs import evolve, frozen

from ..domain.errors import Refusal
from ..domain.text import one_line
from .widgets.lines import Line, joined, line_width


@frozen
class Binding:
    action: str
    # In Pi's syntax.
    keys: tuple[str, ...]
    contexts: tuple[str, ...]
    help: str
    # Its word in the footer, for those that are shown there.
    hint: str | None


def _bind(action: str, keys: str, contexts: str, help: str, hint: str | None = None) -> Binding:
    return Binding(action, tuple(keys.split()), tuple(contexts.split()), help, hint)


# Each context's heading in the help.
CONTEXTS = {
    "list": "The list",
    "select": "Selecting several",
    "input": "Typing a task",
    "start": "The Start dialog",
    "filter": "Filtering",
    "peek": "Peek",
    "transcript": "Transcript",
    "diff": "Diff",
    "cards": "Cards",
    "attached": "Attached to Pi",
}
# Here a key that types a character is always text.
_TYPING = ("input", "filter", "peek", "start", "picker", "prompt", "handover")
_PAGERS = "transcript diff page"
_LISTS = "list select"
_EVERYWHERE = f"{_LISTS} {_PAGERS} {' '.join(_TYPING)} choice cards"

TABLE = (
    _bind("new", "i", "list", "type a new task", "new task"),
    _bind("peek", "space", "list", "peek: latest output, question and reply box", "peek"),
    _bind("attach", "enter right >", "list", "attach to the real Pi; on a heading, fold it", "attach"),
    _bind("reply", "r", "list transcript diff", "reply", "reply"),
    _bind("transcript", "v", "list", "live transcript", "transcript"),
    _bind("filter", "/", "list", "filter: s:STATE a:AGENT p:PROJECT t:TAG is:unread, or text", "filter"),
    _bind("toggle", "space", "select", "select or unselect", "toggle"),
    _bind("select_all", "a", "select", "select all", "all"),
    _bind("select_none", "u", "select", "select none", "none"),
    _bind("done", "d", _LISTS, "mark done", "done"),
    _bind("delete", "ctrl+x", _LISTS, "stop; once stopped, delete", "stop/delete"),
    _bind("diff", "D", "list transcript", "diff of all its changes", "diff"),
    _bind("merge", "M", "list diff", "merge its worktree", "merge"),
    _bind("submit", "enter", "input", "open the Start dialog; after a \\, a new line", "start"),
    _bind("submit", "enter", "start", "start, or change the field", "start"),
    _bind("submit", "enter", "filter", "keep the filter", "keep"),
    _bind("submit", "enter", "peek", "send: an answer, or a reply that steers now", "send"),
    _bind("submit", "enter", "picker prompt choice", "choose", "ok"),
    _bind(
        "start_attached", "alt+enter shift+enter", "input start", "start, and attach at once", "start+attach"
    ),
    _bind("follow_up", "alt+enter shift+enter", "peek", "send when the run has finished", "follow up"),
    _bind("editor", "ctrl+g", "input peek", "write it in your editor", "editor"),
    _bind("search", "ctrl+f", "filter", "search all transcripts for this text", "search transcripts"),
    _bind("search", "ctrl+f", "list", "search all transcripts"),
    _bind("next_attention", "tab", "list peek", "next session that needs you", "next for you"),
    _bind("stop", "ctrl+s", f"{_LISTS} peek", "stop"),
    _bind("resume", "R", "list", "resume a stopped or failed session"),
    _bind("rename", "ctrl+r", "list", "rename"),
    _bind("pin", "ctrl+t", "list", "pin or unpin"),
    _bind("fork", "F", "list", "fork it, with its work so far"),
    _bind("select", "m", _LISTS, "select several"),
    _bind("delete_group", "X", "list", "delete the group's inactive rows"),
    _bind("undo", "u", "list", "undo a delete"),
    _bind("grouping", "g", "list", "group by state, project or tag"),
    _bind("fold", "left z", "list", "fold or unfold the group"),
    _bind("cards", "c", "list", "this repository's cards"),
    _bind("sign", "y", "cards", "sign its plan or its work", "sign"),
    _bind("reject", "x", "cards", "reject it, with a note", "reject"),
    _bind("new", "i", "cards", "add a card", "new"),
    _bind("start_card", "s", "cards", "dispatch a holder", "start"),
    _bind("peek", "space", "cards", "peek at its holder", "peek"),
    _bind("diff", "D", "cards", "diff of its holder's changes", "diff"),
    _bind("next", "tab", "cards", "next repository"),
    _bind("up", "up left k", "cards", "previous card"),
    _bind("down", "down right j", "cards", "next card"),
    _bind("adopt", "A", "list", "adopt one of Pi's recent sessions"),
    _bind("attach", "enter right >", "transcript", "attach", "attach"),
    _bind("attach", "right", "peek", "attach, when the box is empty"),
    _bind("expand", "e", "transcript", "expand a tool's box; so does a click", "expand"),
    _bind("thinking", "t", "transcript", "fold or unfold thinking", "thinking"),
    _bind("next", "n tab", "transcript diff", "next tool, or next file", "next"),
    _bind("previous", "p shift+tab", "transcript diff", "previous tool, or previous file"),
    _bind("page_up", "pageUp", "handover", "a page up"),
    _bind("page_down", "pageDown", "handover", "a page down"),
    _bind("complete", "tab", "picker", "complete", "complete"),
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
    _bind("detach", "ctrl+] left", "attached", "detach; a key without Ctrl or Alt only on an empty editor"),
    _bind("back", "escape left < q", _PAGERS, "back", "back"),
    _bind("back", "escape", f"select cards {' '.join(_TYPING)} choice", "back", "back"),
    _bind("back", "escape", "list", "clear the filter"),
    _bind("help", "?", "list", "this help", "help"),
    _bind("quit", "q", "list", "close the board; sessions carry on"),
    _bind("interrupt", "ctrl+c", _EVERYWHERE, "clear the text, or close the board"),
)

_NAMED = {"escape": "esc", "return": "enter", "space": " ", "pageup": "page up", "pagedown": "page down"}
_NAMED |= {name: name for name in "esc enter tab backspace delete insert home end up down left right".split()}  # noqa: SIM905
_NAMED |= {f"f{number}": f"f{number}" for number in range(1, 13)}
_LABELS = {
    "left": "←",
    "right": "→",
    "up": "↑",
    "down": "↓",
    "escape": "esc",
    "pageUp": "pgup",
    "pageDown": "pgdn",
}
_KEY = re.compile(r"((?:(?:ctrl|alt|shift|super)\+)*)(.+)", re.I)


def urwid_name(key: str) -> str | None:
    # A terminal sends these three as Tab and Enter.
    if key.lower() in ("ctrl+i", "ctrl+j", "ctrl+m") or not (parsed := _KEY.fullmatch(key)):
        return None
    modifiers, base = set(parsed[1].lower().split("+")), parsed[2]
    name = base if len(base) == 1 else _NAMED.get(base.lower())
    if name and len(base) == 1 and parsed[1]:
        name = base.lower()
        if modifiers == {"shift", ""} and base.isalpha():
            return base.upper()
    order = (("shift", "shift "), ("alt", "meta "), ("ctrl", "ctrl "), ("super", "super "))
    return name and "".join(prefix for modifier, prefix in order if modifier in modifiers) + name


def label(key: str) -> str:
    return _LABELS.get(key, key)


class Keymap:
    def __init__(self, overrides: Mapping[str, tuple[str, ...]], source: object = "config.toml") -> None:
        _check(overrides, source)
        self.bindings = [evolve(each, keys=overrides.get(each.action, each.keys)) for each in TABLE]
        self._actions: dict[tuple[str, str | None], str] = {}
        # What the user bound wins over a default; among defaults, the first.
        for binding in sorted(self.bindings, key=lambda each: each.action not in overrides):
            for context in binding.contexts:
                for key in binding.keys:
                    name = urwid_name(key)
                    if context in _TYPING and len(name or "") == 1:
                        continue
                    taken = self._actions.setdefault((context, name), binding.action)
                    if (
                        taken != binding.action
                        and binding.action in overrides
                        and context in ("list", "attached")
                    ):
                        raise Refusal(
                            f"{source}: [keys] gives {key} to both {taken} and {binding.action}. Change one."
                        )

    def shadowed(self) -> list[str]:
        """A warning for each action that the user's keys have left with none."""
        lost = {
            each.action: context
            for each in self.bindings
            for context in each.contexts
            if each.keys and context not in _TYPING and not self.keys(context, each.action)
        }
        return [
            f"[keys] leaves {action} with no key in the {context} view." for action, context in lost.items()
        ]

    def action(self, context: str, key: str) -> str | None:
        return self._actions.get((context, key))

    def keys(self, context: str, action: str) -> list[str]:
        found = (
            key
            for each in self.bindings
            if each.action == action and context in each.contexts
            for key in each.keys
        )
        return [key for key in dict.fromkeys(found) if self.action(context, urwid_name(key) or "") == action]

    def first(self, context: str, action: str) -> str:
        return next(map(label, self.keys(context, action)), "(unbound)")

    def hints(self, context: str, width: int) -> Line:
        hints: list[Line] = [
            [("bold", self.first(context, each.action)), ("dim", f" {each.hint}")]
            for each in self.bindings
            if each.hint and context in each.contexts and self.keys(context, each.action)
        ]
        # The last is the way out, or to the rest, so it always stays.
        while len(hints) > 1 and line_width(joined(hints, "  ")) > width:
            del hints[-2]
        return joined(hints, "  ")


def _check(overrides: Mapping[str, tuple[str, ...]], source: object) -> None:
    actions = sorted({binding.action for binding in TABLE})
    for action, keys in overrides.items():
        if action not in actions:
            near = difflib.get_close_matches(action, actions, 1)
            remedy = f"Did you mean {near[0]}?" if near else f"The actions are {', '.join(actions)}."
            raise Refusal(f"{source}: [keys] has no action “{one_line(action)}”. {remedy}")
        for key in keys:
            if urwid_name(key) is None:
                raise Refusal(
                    f"{source}: [keys] {action} has “{one_line(key)}”, which is no key. "
                    "Write one like ctrl+x."
                )
