"""Answers the requests about a session's pull request."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from ...domain.errors import Code, Refusal
from ...domain.repository.occupancy import require_idle_worktree, sharers
from ...domain.repository.publishing import Proposing, by_hand
from ...domain.rows.lookup import find
from ...domain.session import why_not
from ...domain.session.landing import Retargeted
from ...domain.session.parts.publication import FailedCheck, PullRequest
from ...domain.session.publishing import LogsSent
from ...domain.session.record import Session
from ...domain.session.shared_work import answering_for_requests, is_followed
from ...protocol.pull_requests import (
    DeliverByRequest,
    FailedCheckJson,
    ProposalJson,
    Propose,
    ReadFailedChecks,
    ReadRequestTexts,
    RequestTextsJson,
    SendFailedChecks,
)
from ...protocol.request import new_id
from ...workspace.project.git_config import save_delivery
from ...workspace.remotes.branches import upstream_of
from ...workspace.runner import Git
from ..kernel.git_threads import run_git
from ..parts import Parts
from ..remotes.gh import Unavailable
from ..remotes.github import GitHub
from ..roster.caller import Caller
from .landing import checked_message, push_json
from .table import answers

# GitHub's limit, in characters.
_LONGEST_BODY = 65_536
# So many logs go in one reply.
_MOST_LOGS = 5


@answers(Propose)
async def propose(parts: Parts, request: Propose, caller: Caller) -> ProposalJson:
    session = await parts.find_verified(request.session)
    why_not.require(why_not.share, session)
    parts.teams.require_signed(session)
    if request.title is not None and not request.title.strip():
        raise Refusal("The title is empty. Give one, or leave it out.", Code.INVALID)
    if len(request.body or "") > _LONGEST_BODY:
        raise Refusal(f"The body is over the {_LONGEST_BODY:,} characters that GitHub takes.", Code.TOO_LARGE)
    proposing = Proposing(
        id=new_id(),
        session=session.id,
        worktree=require_idle_worktree(session, parts.directory.active.values(), "pr"),
        message=checked_message(request.message),
        title=request.title,
        body=request.body,
        draft=request.draft,
        force=request.force,
    )
    done = await parts.repositories.carry_out(session, proposing, caller.sender)
    return {
        **push_json(done),
        "upstream": str(done.upstream),
        "passed": list(done.passed),
        "conflicts": list(done.conflicts),
        "pull_request": parts.feed.json_of(session.id)["pull_request"] if done.pull_request else None,
        "opened": done.is_new,
        "by_hand": by_hand(done) if done.by_hand_because else None,
        "link": done.link,
    }


@answers(ReadRequestTexts)
async def read_texts(parts: Parts, request: ReadRequestTexts, caller: Caller) -> RequestTextsJson:
    known = _pull_request_of(parts.directory.find(request.session))
    with _saying_why_unavailable():
        found, _ = await GitHub(parts.gh, caller.sender.variables).in_full(known.repository, known.number)
    return {"title": found["title"], "body": found["body"].replace("\r\n", "\n")}


@answers(ReadFailedChecks)
async def read_failed_checks(
    parts: Parts, request: ReadFailedChecks, caller: Caller
) -> list[FailedCheckJson]:
    known = _pull_request_of(await _with_latest_news(parts, request.session, caller))
    return await _logs(parts, known, known.failures, caller)


@answers(SendFailedChecks)
async def send_failed_checks(parts: Parts, request: SendFailedChecks, caller: Caller) -> list[str]:
    if request.key in parts.directory.find(request.session).conversation.accepted:
        return []
    session = await _with_latest_news(parts, request.session, caller)
    known, unsent = _pull_request_of(session), session.publication.unsent_failures[:_MOST_LOGS]
    if not unsent:
        why = "The session has had its logs" if known.failures else "CI has not failed on its newest commit"
        raise Refusal(f"There is nothing to send for #{known.number}. {why}.", Code.WRONG_STATE)
    await parts.watchers.bring_up_to_date(session.id)
    if parts.directory.find(session.id).comparison.incoming:
        raise Refusal(
            f"CI ran on commits that others have pushed. `agent-board sync {session.id}` brings them in.",
            Code.WRONG_STATE,
        )
    if session.work.is_strangers and not all(each.key in request.read for each in unsent):
        raise Refusal(
            f"A stranger's code wrote that log. Read it with `agent-board ci {session.id}`, "
            "and give --read its key.",
            Code.NOT_ALLOWED,
        )
    logs = await _logs(parts, known, unsent, caller)
    opening = f"Fix what CI has found\n\nIt has failed on the pull request, at {known.head[:8]}. Don't push."
    reply = "\n\n".join(
        [opening, *(f"The end of the log of “{each['name']}”:\n\n{each['log']}" for each in logs)]
    )
    await parts.plans.undo_stop_of(session)
    await parts.router.ask(
        session.id, LogsSent(request.key, reply, tuple(each.key for each in unsent)), caller.sender
    )
    await parts.plans.catch_up_with(session)
    return [each.name for each in unsent]


async def _with_latest_news(parts: Parts, name: str, caller: Caller) -> Session:
    session = parts.directory.find(name)
    _pull_request_of(session)
    rows = filter(is_followed, (session, *sharers(session, parts.directory.sessions)))
    session = answering_for_requests(rows).get(session.work.checkout, session)
    session = await parts.upstreams.hear_now(session, caller.sender)
    if silence := session.publication.silence:
        raise Refusal(f"There is no telling how its CI stands now, as {silence.cause}.", Code.GIT_FAILED)
    return session


async def _logs(
    parts: Parts, known: PullRequest, failures: Sequence[FailedCheck], caller: Caller
) -> list[FailedCheckJson]:
    github = GitHub(parts.gh, caller.sender.variables)
    with _saying_why_unavailable():
        return [
            {"key": each.key, "name": each.name, "log": await github.log_of(known, each)} for each in failures
        ]


@contextmanager
def _saying_why_unavailable() -> Iterator[None]:
    try:
        yield
    except Unavailable as cause:
        raise Refusal(f"GitHub was not asked, as {cause}.", Code.GIT_FAILED) from None


def _pull_request_of(session: Session) -> PullRequest:
    if session.publication.pull_request is None:
        raise Refusal(
            f"{session.id} has no pull request. `agent-board pr {session.id}` opens one.", Code.WRONG_STATE
        )
    return session.publication.pull_request


@answers(DeliverByRequest)
async def deliver_by_request(parts: Parts, request: DeliverByRequest, caller: Caller) -> None:
    project = find(parts.feed.rows, request.session).project
    git = Git(project, caller.sender.variables)
    await run_git(save_delivery, git, "pr")
    for session in list(parts.directory.sessions.values()):
        worktree = session.work.worktree if session.open and session.work.project == project else None
        if (
            worktree is None
            or worktree.target.remote
            or worktree.is_for_existing_branch
            or not worktree.target
        ):
            continue
        upstream = await run_git(upstream_of, git, worktree.target.branch)
        is_free = not (session.lands_by_itself or parts.repositories.has_operation_of(session))
        tip = await run_git(Git.commit, git, upstream.ref) if upstream else None
        if upstream and tip and is_free:
            await parts.router.ask(session.id, Retargeted(worktree.source, upstream))
