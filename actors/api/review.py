"""Answers the requests of a review: to read the work, to mark files and to discard.

The first answer has only the start of the diff's text, so that it comes soon.
"""

from collections.abc import Sequence

from ...domain.errors import Code, Refusal
from ...domain.repository.discarding import Discarding
from ...domain.repository.occupancy import require_idle_worktree
from ...domain.review.comments import Place
from ...domain.review.patches import ChangedFile
from ...domain.session import why_not
from ...domain.session.plans.report import landing_of
from ...domain.session.record import Session
from ...domain.session.review_gate import ReviewAsked
from ...domain.session.run_history import files_of
from ...protocol.request import new_id
from ...protocol.review import (
    AskForReview,
    Discard,
    DiscardJson,
    MarkFiles,
    ReadFile,
    ReadHunks,
    ReadReview,
    ReviewFileJson,
    ReviewJson,
)
from ...protocol.rows import RowJson
from ...workspace.review import gate, marks
from ...workspace.review.reading import Reading, among_files, read_between, read_work
from ...workspace.review.trees import Trees, checked_id, compare, text_of
from ..kernel.git_threads import run_git, run_in_records
from ..parts import Parts
from ..roster.caller import Caller
from .comments import comment_json, note_shown
from .review_access import changing, reading, require_files
from .table import answers

# These count characters. A page fits in a frame however many of them JSON has to escape.
_FIRST_PAGE, _PAGE, _ALL_PAGES = 100_000, 2_000_000, 30_000_000
_MOST_FILES = 20_000


@answers(ReadReview)
async def read_review(parts: Parts, request: ReadReview, caller: Caller) -> ReviewJson:
    async with reading(parts, request.session, caller) as (session, records):
        if request.run is not None:
            _, before, after = files_of(await parts.directory.once_recorded(session), request.run)
            found = await run_git(read_between, records.git, session, Trees(before.commit, after.commit))
        elif request.landing is not None:
            work = landing_of(session, request.landing).work
            found = await run_git(read_between, records.git, session, Trees(work.before, work.after))
        else:
            require_files(session)
            found = await run_in_records(read_work, records, session, unseen=request.unseen)
    await note_shown(parts, session, found.comments, caller)
    return _review_json(session, found)


@answers(AskForReview)
async def ask_for_review(parts: Parts, request: AskForReview, caller: Caller) -> RowJson:
    async with reading(parts, request.session, caller) as (session, records):
        if request.key not in session.conversation.accepted:
            why_not.require(why_not.review, session)
            if (await run_in_records(gate.diff_of, records, session)).digest is None:
                raise Refusal(
                    f"{session.id} has changed nothing, so there is nothing to review.", Code.WRONG_STATE
                )
            await parts.router.ask(session.id, ReviewAsked(request.key), caller.sender)
    await parts.plans.catch_up_with(session)
    return parts.feed.json_of(session.id)


@answers(ReadHunks)
async def read_hunks(parts: Parts, request: ReadHunks, caller: Caller) -> str:
    async with reading(parts, request.session, caller) as (session, records):
        files = await run_git(
            compare, among_files(records.git, session), _trees(request.before, request.after)
        )
    return "".join(_texts(files))[request.start :][:_PAGE]


@answers(ReadFile)
async def read_file(parts: Parts, request: ReadFile, caller: Caller) -> str:
    async with reading(parts, request.session, caller) as (session, records):
        tree, path = checked_id(request.tree), request.path
        text = None if "\0" in path else await run_git(text_of, among_files(records.git, session), tree, path)
    if text is None:
        raise Refusal(f"There is no file {Place(path)}.", Code.NOT_FOUND)
    if len(text) > _PAGE:
        raise Refusal(f"{Place(path)} is too long to show more of. Open it in your editor.", Code.TOO_LARGE)
    return text


@answers(MarkFiles)
async def mark_files(parts: Parts, request: MarkFiles, caller: Caller) -> None:
    async with changing(parts, request.session, caller) as (_, records):
        shown = _trees(request.base, request.tree)
        await run_in_records(marks.mark, records, shown, set(request.paths), is_read=request.read)


@answers(Discard)
async def discard(parts: Parts, request: Discard, caller: Caller) -> DiscardJson:
    session = parts.directory.find(request.session)
    verb = "undo" if request.what.undo else "discard"
    worktree = require_idle_worktree(session, parts.directory.active.values(), verb)
    discarding = Discarding(id=new_id(), session=session.id, worktree=worktree, request=request.what)
    outcome = (await parts.repositories.carry_out(session, discarding, caller.sender)).outcome
    assert outcome
    return {
        "id": session.id,
        "paths": list(outcome.paths),
        "ref": outcome.ref,
        "was_pushed": outcome.was_pushed,
        "git_dir": str(parts.folders.records(session.work.project)),
    }


def _trees(before: str, after: str) -> Trees:
    return Trees(checked_id(before), checked_id(after))


def _texts(files: Sequence[ChangedFile]) -> list[str]:
    """Returns each file's hunks. A file for which there is no room left gets none."""
    texts, room = [], _ALL_PAGES
    for file in files[:_MOST_FILES]:
        texts.append(file.hunks if len(file.hunks) <= room else "")
        room -= len(texts[-1])
    return texts


def _review_json(session: Session, found: Reading) -> ReviewJson:
    texts, start = _texts(found.files), 0
    files: list[ReviewFileJson] = []
    for file, text in zip(found.files, texts, strict=False):
        files.append(
            {
                "path": file.path,
                "old_path": file.old_path,
                "old_mode": file.old_mode,
                "mode": file.mode,
                "added": file.hunks.count("\n+"),
                "removed": file.hunks.count("\n-"),
                "binary": file.is_binary,
                "generated": file.path in found.generated,
                "read": file.path in found.read,
                "start": start,
                "end": start + len(text),
            }
        )
        start += len(text)
    return {
        "task": session.summary.brief,
        "checkout": session.work.checkout or session.work.cwd,
        "base": found.base,
        "before": found.shown.before,
        "after": found.shown.after,
        "unseen": found.is_unseen,
        "files": files,
        "unlisted": len(found.files) - len(files),
        "text": "".join(texts)[:_FIRST_PAGE],
        "comments": list(map(comment_json, found.comments)),
    }
