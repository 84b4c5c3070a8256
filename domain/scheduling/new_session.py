"""Makes the session that a task becomes."""

import hashlib
import re

from .. import limits
from ..preambles import without_instructions
from ..session import commands
from ..session.command_handlers import StartWithoutPrompt
from ..session.parts.conversation import Conversation
from ..session.parts.run import Terminal
from ..session.parts.summary import Summary
from ..session.parts.work import Work
from ..session.record import Session
from ..task import Task
from ..text import one_line, title_of

# With the digest of a key of `run --once`, this is the record that has the id of its purged session.
ONCE_PREFIX = "once/"


def new_session(task: Task, session_file: str, now: float) -> Session:
    """Returns the task's session without its prompt, which goes through the outbox as any reply does."""
    asked = without_instructions(task.prompt)
    return Session(
        id=task.id,
        name=title_of(task.prompt) if task.name is None else limits.checked_name(task.name),
        created_at=now,
        updated_at=now,
        conversation=Conversation(session_file),
        work=Work(task.cwd, project=task.cwd, approved=task.trust or None),
        launch=task.launch,
        tags=tuple(dict.fromkeys(limits.checked_name(tag, "tag") for tag in task.tags)),
        refs=references(asked),
        once=once_digest(task.once) if task.once else None,
        summary=Summary(brief=one_line(asked, 600), named=task.name is not None),
        terminal=Terminal(start_hosted=task.hosted),
    )


def once_digest(key: str) -> str:
    """The key itself is not kept, as it outlives a purge."""
    return hashlib.sha256(key.encode(errors="surrogatepass")).hexdigest()


def references(prompt: str) -> tuple[str, ...]:
    """Returns the ticket numbers and links in a prompt, by which people remember a task."""
    found = re.findall(r"#\d{1,9}|https?://[^\s<>\"]{1,300}", prompt[:100_000])
    return tuple(dict.fromkeys(found))[:50]


def first_message(task: Task) -> commands.Send | StartWithoutPrompt:
    """Returns what starts a task's session: its prompt, or for a shell job only the word to start."""
    return (
        StartWithoutPrompt() if task.launch.shell else commands.Send(task.id, task.prompt, images=task.images)
    )
