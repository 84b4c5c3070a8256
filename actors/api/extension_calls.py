"""Answers what our Pi extension asks and waits for: the board's tools, and whether a write may go ahead."""

import json
from pathlib import Path

from ...domain.codec import explain, strict_converter
from ...domain.errors import Code, Refusal
from ...domain.scheduling.delegation import News
from ...domain.scheduling.placement import misplaced_write
from ...domain.session.review_gate import MOST_FINDINGS, VerdictGiven
from ...domain.session.whereabouts import whereabouts
from ...domain.team import asks
from ...domain.team.vocabulary import TeamRequest
from ...pi.messages import Record, mapping, sequence, string
from ...protocol.parsing import parsed
from ...protocol.request import new_id
from ...protocol.teams import Teamwork
from ...workspace.files import unshare
from ..parts import Parts
from ..roster.caller import Caller
from ..roster.participants import Participant, real_path
from . import plans
from .hosted_calls import HostedCalls
from .routing import answer
from .shell_commands import ShellCommands, advice


async def answer_worker(parts: Parts, session_id: str, call: Record) -> str:
    """Answers a call from the Pi of a session on the board."""
    caller, arguments = parts.participants.get(session_id), mapping(call.get("arguments"))
    if caller is None or (session := caller.session) is None:
        raise Refusal("This Pi has no row on the board yet.", Code.NOT_FOUND)
    match call.get("name"):
        case "whereabouts":
            return whereabouts(session, session.work.ports)
        case "may_run":
            return await HostedCalls(parts).may_run(session, string(arguments.get("text")))
        case "may_switch":
            await HostedCalls(parts).may_switch(session, string(arguments.get("file")))
        case "switched":
            await HostedCalls(parts).switched(session, arguments)
        case "before_command":
            return await ShellCommands(parts).before(session, string(arguments.get("command")))
        case "after_command":
            return await ShellCommands(parts).after(session, string(arguments.get("watched")))
        case "refused":
            return advice(session, string(arguments.get("what")))
        case "board_verdict":
            await parts.router.ask(session.id, _verdict_in(arguments))
            return _tool_result(News("Your verdict is recorded. End your turn.", ()))
        case "board_plan":
            return _tool_result(News(await plans.propose(parts, session, dict(arguments)), ()))
        case "board_report":
            return _tool_result(await parts.delegation.report(session, arguments))
        case _:
            return await answer_call(parts, caller, call)
    return ""


async def answer_call(parts: Parts, caller: Participant, call: Record) -> str:
    """Answers a call that the user's own Pi can make as well."""
    arguments = mapping(call.get("arguments"))
    match call.get("name"):
        case "may_write":
            _require_may_write(parts, caller, real_path(caller.cwd, string(arguments.get("path"))))
            return ""
        case "board_delegate":
            # A card's holder that may not write yet may not have others do it either.
            held_back = parts.teams.forbidden_write(caller, Path("/"))
            return _tool_result(await parts.delegation.delegate(caller, arguments, no_writers=held_back))
        case "board_children":
            return _tool_result(await parts.delegation.manage(caller, arguments))
        case "board_team":
            fields = {key: value for key, value in arguments.items() if value is not None}
            request = parsed(fields | {"key": new_id(), "force": False}, TeamRequest)
            if request.action == "ask":
                call_id = string(arguments.get("call"))
                ask = await parts.teams.ask(caller.project, caller.id, request, call_id)
                return _tool_result(News(asks.report(ask), (ask.answer_key,)))
            outcome = await answer(
                parts, Teamwork(caller.cwd, request), Caller(caller.environment, participant=caller)
            )
            text = outcome if isinstance(outcome, str) else json.dumps(outcome, ensure_ascii=False)
            return _tool_result(News(text, ()))
    raise Refusal(
        "The supervisor is too old for this. Run `agent-board supervisor restart`.", Code.VERSION_MISMATCH
    )


def _verdict_in(arguments: Record) -> VerdictGiven:
    def given(fields: Record) -> Record:
        return {name: value for name, value in fields.items() if value is not None}

    findings = [given(mapping(each)) for each in sequence(arguments.get("findings"))]
    if len(findings) > MOST_FINDINGS:
        raise Refusal(f"Give at most {MOST_FINDINGS} findings, the worst first.", Code.TOO_LARGE)
    try:
        return strict_converter().structure(given(arguments) | {"findings": findings}, VerdictGiven)
    except Exception as error:
        raise Refusal(f"That is no verdict: {explain(error)}.", Code.INVALID) from None


def _require_may_write(parts: Parts, caller: Participant, path: Path) -> None:
    misplaced = misplaced_write(caller.session, path, parts.trees.all) if caller.session else None
    if reason := misplaced or parts.teams.forbidden_write(caller, path):
        raise Refusal(reason, Code.NOT_ALLOWED)
    worktree = caller.session.work.worktree if caller.session else None
    if worktree and path.is_relative_to(worktree.path):
        # An installer may have linked it to a cache, and so to the same file in the user's checkout.
        try:
            unshare(path)
        except OSError as error:
            raise Refusal(f"{path} is a hard link, and can't be copied: {error.strerror}.") from None


def _tool_result(news: News) -> str:
    return json.dumps({"text": news.text, "told": news.tokens})
