"""Gives the review view its diff. The first answer has only the start of the text, so that it comes soon."""

from collections.abc import Sequence

from ...domain.environment import Environment
from ...domain.errors import Code, Refusal
from ...domain.review.comments import Place
from ...domain.review.patches import ChangedFile
from ...domain.session.record import Session
from ...domain.session.run_history import files_of
from ...protocol.messages.review import MarkFiles, ReadFile, ReadHunks, ReadReview
from ...protocol.review_results import ReviewFileJson, ReviewJson
from ...workspace.review import marks
from ...workspace.review.reading import Reading, among_files, read_between, read_work
from ...workspace.review.trees import Trees, checked_id, compare, text_of
from ..git_threads import run_git, run_in_records
from .access import ReviewAccess, require_files
from .commenting import comment_json

# These count characters. A page fits in a frame however many of them JSON has to escape.
_FIRST_PAGE, _PAGE, _ALL_PAGES = 100_000, 2_000_000, 30_000_000
_MOST_FILES = 20_000


class Showing:
    def __init__(self, access: ReviewAccess) -> None:
        self._access = access

    async def review(self, request: ReadReview, asker: Environment) -> ReviewJson:
        async with self._access.reading(request.session, asker) as (session, records):
            if request.run is not None:
                _, before, after = files_of(await self._access.once_recorded(session), request.run)
                reading = await run_git(
                    read_between, records.git, session, Trees(before.commit, after.commit)
                )
            else:
                require_files(session)
                reading = await run_in_records(read_work, records, session, unseen=request.unseen)
        return _review_json(session, reading)

    async def hunks(self, request: ReadHunks, asker: Environment) -> str:
        async with self._access.reading(request.session, asker) as (session, records):
            files = await run_git(
                compare, among_files(records.git, session), _trees(request.before, request.after)
            )
        return "".join(_texts(files))[request.start :][:_PAGE]

    async def file(self, request: ReadFile, asker: Environment) -> str:
        async with self._access.reading(request.session, asker) as (session, records):
            tree, path = checked_id(request.tree), request.path
            text = (
                None
                if "\0" in path
                else await run_git(text_of, among_files(records.git, session), tree, path)
            )
        if text is None:
            raise Refusal(f"There is no file {Place(path)}.", Code.NOT_FOUND)
        if len(text) > _PAGE:
            raise Refusal(
                f"{Place(path)} is too long to show more of. Open it in your editor.", Code.TOO_LARGE
            )
        return text

    async def mark(self, request: MarkFiles, asker: Environment) -> None:
        async with self._access.changing(request.session, asker) as (_, records):
            shown = _trees(request.base, request.tree)
            await run_in_records(marks.mark, records, shown, set(request.paths), is_read=request.read)


def _trees(before: str, after: str) -> Trees:
    return Trees(checked_id(before), checked_id(after))


def _texts(files: Sequence[ChangedFile]) -> list[str]:
    """Returns each file's hunks. A file for which there is no room left gets none."""
    texts, room = [], _ALL_PAGES
    for file in files[:_MOST_FILES]:
        texts.append(file.hunks if len(file.hunks) <= room else "")
        room -= len(texts[-1])
    return texts


def _review_json(session: Session, reading: Reading) -> ReviewJson:
    texts, start = _texts(reading.files), 0
    files: list[ReviewFileJson] = []
    for file, text in zip(reading.files, texts, strict=False):
        files.append(
            {
                "path": file.path,
                "old_path": file.old_path,
                "old_mode": file.old_mode,
                "mode": file.mode,
                "added": file.hunks.count("\n+"),
                "removed": file.hunks.count("\n-"),
                "binary": file.is_binary,
                "generated": file.path in reading.generated,
                "read": file.path in reading.read,
                "start": start,
                "end": start + len(text),
            }
        )
        start += len(text)
    return {
        "task": session.summary.brief,
        "checkout": session.work.checkout or session.work.cwd,
        "base": reading.base,
        "before": reading.shown.before,
        "after": reading.shown.after,
        "unseen": reading.is_unseen,
        "files": files,
        "unlisted": len(reading.files) - len(files),
        "text": "".join(texts)[:_FIRST_PAGE],
        "comments": list(map(comment_json, reading.comments)),
    }
