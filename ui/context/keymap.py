"""Which key runs which action in which view, once the user's own `[keys]` have replaced the defaults."""

import difflib
import re
from collections.abc import Mapping, Sequence

from attrs import evolve, frozen

from ...domain.errors import Refusal
from ...domain.text import one_line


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
    # All that it does at the list can be taken back, so its letter acts before a word has been ruled out.
    is_harmless: bool = False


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
    "matches": "A transcript's matches",
    "diff": "Reviewing",
    "comment": "Writing a comment",
    "draft": "A plan that is proposed",
    "plan": "A plan that has started",
    "history": "A session's history",
    "attempts": "Comparing attempts",
    "message": "Editing a commit message",
    "cards": "Cards",
    "machines": "Machines",
    "disk": "Disk use",
    "attached": "Attached to Pi",
}


# In these contexts, a key that types a character is always text.
TYPING = (
    *("input", "filter", "peek", "start", "picker", "prompt"),
    *("message", "handover", "comment", "find", "search"),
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
        self, table: Sequence[Binding], overrides: Mapping[str, tuple[str, ...]], source: object
    ) -> None:
        """`overrides` has the keys of each action that the user rebound. Refusals name `source`."""
        _check(table, overrides, source)
        self.turned_off = {action for action, keys in overrides.items() if not keys}
        self.bindings = [evolve(each, keys=overrides.get(each.action, each.keys)) for each in table]
        users_own = {*overrides, *(each.action for each in table if each.action.startswith(USER_COMMAND))}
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
                if context in TYPING and len(name or "") == 1:
                    continue
                owner = self._actions.setdefault((context, name), binding.action)
                user_bound_it_twice = owner != binding.action and binding.action in users_own
                if user_bound_it_twice and context in ("list", "attached"):
                    section = "[commands]" if binding.action.startswith(USER_COMMAND) else "[keys]"
                    raise Refusal(
                        f"{source}: {section} gives {key} to both {owner} and {binding.action}. Change one."
                    )

    def shadowed(self) -> list[str]:
        """Returns a warning if the user has given all the keys of some actions to others."""
        lost = dict.fromkeys(
            each.action
            for each in self.bindings
            for context in each.contexts
            if each.keys and context not in TYPING and not self.keys(context, each.action)
        )
        remedy = "Under [keys] in config.toml, give each another key, or [] for none."
        return [f"Your own keys have taken those of: {', '.join(lost)}. {remedy}"] if lost else []

    def binding(self, context: str, action: str) -> Binding | None:
        return next(
            (each for each in self.bindings if each.action == action and context in each.contexts), None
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
        words = {each.action: each.hint or "" for each in self.hinted(context)}
        return [(self.first_label(context, action), word) for action, word in words.items()]

    def hinted(self, context: str) -> list[Binding]:
        """Returns the bindings that have a word for the footer, and a key, in a context."""
        in_context = (each for each in self.bindings if each.hint and context in each.contexts)
        return [each for each in in_context if self.keys(context, each.action)]


def _check(table: Sequence[Binding], overrides: Mapping[str, tuple[str, ...]], source: object) -> None:
    """Refuses a `[keys]` table that names an unknown action or key."""
    actions = sorted({each.action for each in table if not each.action.startswith(USER_COMMAND)})
    for action, keys in overrides.items():
        if action not in actions:
            near = difflib.get_close_matches(action, actions, 1)
            remedy = f"Did you mean {near[0]}?" if near else f"The actions are {', '.join(actions)}."
            raise Refusal(f"{source}: [keys] has no action “{one_line(action)}”. {remedy}")
        check_keys(keys, f"{source}: [keys] {action}")


def check_keys(keys: Sequence[str], place: str) -> None:
    for key in keys:
        if urwid_name(key) is None:
            raise Refusal(f"{place} has “{one_line(key)}”, which is no key. Write one like ctrl+x.")
