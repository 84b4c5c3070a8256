"""The limits on what a request may hold, and the checks that enforce them."""

from .errors import Code, Refusal
from .text import one_line

TEXT_BYTES = 4 * 1024 * 1024
NAME_CHARACTERS = 200
# The longest check or set-up command that is saved for a repository.
CHECK_CHARACTERS = 10_000
# The most replies that may wait for one session.
UNDELIVERED = 100
# The most tasks that one request may start, and the most models that one task may be given to.
TASKS_AT_ONCE = 1000
ATTEMPTS = 8


def checked_text(text: str, what: str) -> str:
    """Returns the text, or refuses it if it is empty or too large. `what` names it in the refusal."""
    if not text.strip():
        raise Refusal(f"The {what} is empty. Say what the agent should do.", Code.INVALID)
    if len(text.encode(errors="replace")) > TEXT_BYTES:
        raise Refusal(
            f"The {what} is over 4 MiB. Put it in a file and name the file instead.", Code.TOO_LARGE
        )
    return text


def checked_commit_message(message: str) -> str:
    """Returns the message with plain line ends, or refuses one that git could not take."""
    if not message.strip() or "\0" in message:
        raise Refusal("The commit message is empty or has a NUL in it. Give it as plain text.", Code.INVALID)
    return checked_text(message, "commit message").replace("\r\n", "\n").strip()


def checked_command(command: str, what: str) -> str:
    """Returns a shell command to save for a repository, or refuses it. `what` names it in the refusal."""
    command = command.strip()
    if "\0" in command or len(command) > CHECK_CHARACTERS:
        raise Refusal(
            f"A {what} is at most {CHECK_CHARACTERS:,} characters of plain text. "
            "Put it in a script, and name the script.",
            Code.INVALID,
        )
    return command


def checked_name(name: str, what: str = "name") -> str:
    """Returns the name as one printable line, or refuses it if it is empty or too long."""
    if len(name) > NAME_CHARACTERS:
        raise Refusal(
            f"The {what} is over {NAME_CHARACTERS} characters. Choose a shorter one.", Code.TOO_LARGE
        )
    line = one_line(name, NAME_CHARACTERS)
    if not line:
        raise Refusal(f"The {what} is empty. Give at least one character.", Code.INVALID)
    return line
