"""Recognises a reply that is one of Pi's built-in slash commands.

Only Pi's own editor knows those commands, so a worker would pass one to the model as text. Each is therefore
carried out here or refused. As in that editor, any other text that begins with a slash is left alone.
"""

from typing import TYPE_CHECKING

from attrs import frozen

from ..errors import Code, Refusal
from . import commands

# Clients use this file too, and the session's record is slow to import.
if TYPE_CHECKING:
    from .record import Session

_WITH_ARGUMENT = ("model", "thinking", "name", "compact", "export", "import", "bug", "login")
_ALONE = (
    "settings", "scoped-models", "tree", "share", "copy", "session", "changelog", "hotkeys", "fork", "clone",
    "trust", "logout", "new", "resume", "reload", "debug", "quit",
)  # fmt: skip
# What does the same job from outside Pi.
_INSTEAD = {
    "model": "set ID --model MODEL",
    "thinking": "set ID --thinking LEVEL",
    "name": "rename ID NAME",
    "session": "show ID",
    "fork": "fork ID",
    "clone": "fork ID",
    "new": "run PROMPT",
    "quit": "stop ID",
}


@frozen
class BuiltIn:
    name: str
    argument: str


def built_in(text: str) -> BuiltIn | None:
    """Returns the built-in command that a text is, if it is one."""
    word, _, argument = text.strip().partition(" ")
    name = word[1:] if word.startswith("/") else None
    if name in _WITH_ARGUMENT or (name in _ALONE and not argument):
        return BuiltIn(word[1:], argument.strip())
    return None


def as_meant(command: commands.Command, session: "Session") -> commands.Command:
    """Returns the board's own command for a reply such as `/model x`, and any other command as it is."""
    if isinstance(command, commands.Send):
        typed = built_in(command.text)
    elif isinstance(command, commands.Answer) and session.outcome.question and not session.open_dialog:
        typed = built_in(command.value)
    else:
        return command
    match typed:
        case BuiltIn("model", model) if model:
            return commands.Set(model=model)
        case BuiltIn("thinking", level) if level:
            return commands.Set(thinking=level.lower())
        case BuiltIn("name", name) if name:
            return commands.Rename(name)
    return command


def check_prompt(text: str) -> None:
    """Refuses a built-in command as the first prompt of a session."""
    if typed := built_in(text):
        raise Refusal(f"/{typed.name} is a command of Pi's, not a task. Say what to do.", Code.INVALID)


def check_reply(typed: BuiltIn, session: "Session") -> None:
    """Refuses a built-in command that a worker can't carry out now. It can only compact."""
    if typed.name != "compact":
        instead = _INSTEAD.get(typed.name, "attach ID").replace("ID", session.id)
        raise Refusal(f"/{typed.name} needs Pi's own screen. Use `agent-board {instead}`.", Code.INVALID)
    if session.run or session.conversation.outbox:
        raise Refusal(
            f"/compact would cut short the work of {session.id}. Send it once that run has ended.",
            Code.WRONG_STATE,
        )
