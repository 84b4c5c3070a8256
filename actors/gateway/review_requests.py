"""Answers the requests of a review: to read the work, mark files, comment on lines and discard."""

from ...protocol.messages.review import (
    AddComment,
    Discard,
    EditComment,
    ListComments,
    MarkFiles,
    ReadFile,
    ReadHunks,
    ReadReview,
    RemoveComment,
    SendComments,
)
from ...protocol.review_results import DiscardJson
from ..repository.repositories import Repositories
from ..review.access import ReviewAccess
from ..review.commenting import Commenting
from ..review.showing import Showing
from ..roster.router import Router
from .request_table import ConnectedClient, RequestTable


def add_review_requests(
    table: RequestTable, access: ReviewAccess, router: Router, repositories: Repositories
) -> None:
    showing, comments = Showing(access), Commenting(access, router)

    async def edit_comment(request: EditComment, client: ConnectedClient) -> None:
        await comments.change(request.session, request.number, request.text, client.sender)

    async def remove_comment(request: RemoveComment, client: ConnectedClient) -> None:
        await comments.change(request.session, request.number, None, client.sender)

    async def discard(request: Discard, client: ConnectedClient) -> DiscardJson:
        session = access.find(request.session)
        outcome = await repositories.discard(session, request.what, client.sender)
        return {
            "id": session.id,
            "paths": list(outcome.paths),
            "ref": outcome.ref,
            "was_pushed": outcome.was_pushed,
            "git_dir": str(access.folders.records(session.work.project)),
        }

    table.add(ReadReview, lambda request, client: showing.review(request, client.sender))
    table.add(ReadHunks, lambda request, client: showing.hunks(request, client.sender))
    table.add(ReadFile, lambda request, client: showing.file(request, client.sender))
    table.add(MarkFiles, lambda request, client: showing.mark(request, client.sender))
    table.add(AddComment, lambda request, client: comments.add(request, client.sender))
    table.add(ListComments, lambda request, client: comments.listed(request, client.sender))
    table.add(SendComments, lambda request, client: comments.send(request, client.sender))
    table.add(EditComment, edit_comment)
    table.add(RemoveComment, remove_comment)
    table.add(Discard, discard)
