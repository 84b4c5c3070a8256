"""What a reviewer is told: the task as its author was given it, the diff, and how to give its verdict."""

from ...domain.preambles import with_instructions
from ...domain.session.record import Session
from ...pi import session_file
from ...pi.messages import mapping, text_of

# The most characters of the task. The diff has a limit of its own.
_LONGEST_TASK = 100_000
_HOW = """\
Your directory is a throw-away copy of the work. Read and run whatever you like in it: nothing that you change
there is kept. Judge by the code, not by what its author says of it. Is all that was asked for there, is it
tested, is anything there that was not asked for, and is any of it wrong?
End by calling board_verdict: `needs_fix` with a finding for each thing that must be put right, or `pass`.
Paths are from the repository's root, and lines are those of the file as it is now."""


def prompt_for(author: Session, diff: str) -> str:
    """Reads the author's session file, so it blocks."""
    check, earlier = author.work.check, author.review.verdict
    sections = {"task": _task_of(author), "diff": diff}
    if earlier and earlier.status == "needs_fix":
        sections["earlier-findings"] = earlier.text
        sections["authors-answer"] = (author.conversation.last_text or "")[:_LONGEST_TASK]
    passed = check and check.status == "passed"
    checks = f"Its check (`{author.check_command}`) passed." if passed else "No check ran."
    body = [f"<{name}>\n{text}\n</{name}>" for name, text in sections.items()]
    return with_instructions(f"Review the work of {author.id}. {checks}", "\n\n".join([*body, _HOW]))


def _task_of(author: Session) -> str:
    """Returns all that the author was asked, and any plan of its card. The board's own notes are no task."""
    if author.plan:
        outline = author.plan.outline
        texts = [outline.goal or "", *(f"{name}: {task.prompt}" for name, task in outline.tasks.items())]
    else:
        messages = (mapping(entry.get("message")) for entry in session_file.entries(author.conversation.file))
        said = (text_of(message.get("content")) for message in messages if message.get("role") == "user")
        texts = [text for text in said if not text.startswith("[agent-board]")]
    plan = author.membership.approved_plan
    return "\n\n".join([*([f"<plan>\n{plan}\n</plan>"] if plan else []), *texts])[:_LONGEST_TASK]
