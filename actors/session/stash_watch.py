"""Watches the stash that a session's worktree shares with the user, from the start of each run.

A confined session has a stash of its own, which needs no watching.
"""

import json
import re
from contextlib import suppress
from functools import partial
from pathlib import Path

from ...domain.errors import Refusal
from ...domain.session import events
from ...domain.session.record import Session
from ...pi import session_file
from ...pi.messages import blocks, mapping, text_of
from ...workspace.runner import Git
from ...workspace.runs import shared_stash
from ..git_threads import run_git

_DROPPED = re.compile(r"^Dropped .*", re.MULTILINE)


async def begin_run(session: Session, tree: Git) -> None:
    if session.sandbox:
        return
    with suppress(Refusal, OSError):
        await run_git(shared_stash.begin_run, tree, session_file.size(session.conversation.file))


async def put_back_taken(session: Session, git: Git) -> events.Noted | None:
    """Restores the stash entries that the session took from others, and returns the note for its row."""
    if (worktree := session.work.worktree) is None or session.sandbox:
        return None
    tree, branch = git.at(worktree.path), worktree.branch
    with suppress(Refusal, OSError):
        if note := await run_git(
            shared_stash.put_back_taken, tree, branch, partial(_commands_since, session)
        ):
            return events.Noted("stash", note)
    return None


def _commands_since(session: Session, start: int) -> str:
    """Returns the commands that a session has run since a byte of its file, and what git dropped."""
    file = session.conversation.file
    if session.launch.shell:
        printed = Path(file).read_bytes()[start:].decode(errors="replace")
        return "\n".join([session.launch.shell, *_DROPPED.findall(printed)])
    texts = []
    for entry in session_file.entries(file, start):
        message = mapping(entry.get("message"))
        if message.get("role") == "assistant":
            calls = (block for block in blocks(message.get("content")) if block.get("name") == "bash")
            texts += [json.dumps(call.get("arguments")) for call in calls]
        elif message.get("role") == "toolResult":
            texts += _DROPPED.findall(text_of(message.get("content")))
    return "\n".join(texts)
