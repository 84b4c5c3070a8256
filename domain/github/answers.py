"""Reads GitHub's answers to the queries in queries.py."""

import hashlib
import json
import re
from collections.abc import Iterable, Iterator
from typing import Any

from attrs import frozen

from ..review.comments import COMMENT_CHARACTERS
from ..session.parts.publication import (
    ChecksState,
    FailedCheck,
    HostedRepository,
    PullRequest,
    RequestState,
    ReviewState,
)
from ..text import one_line, printable

Json = dict[str, Any]

_STATES: dict[str, RequestState] = {"OPEN": "open", "MERGED": "merged", "CLOSED": "closed"}
_CHECKS: dict[str, ChecksState] = {"SUCCESS": "passed", "FAILURE": "failed", "ERROR": "failed"}
_REVIEWS: dict[str, ReviewState] = {
    "CHANGES_REQUESTED": "changes_requested",
    "APPROVED": "approved",
    "REVIEW_REQUIRED": "required",
}
# When one job of a matrix fails, the others are cancelled. So those count only if nothing else has failed.
_FAILED = ("FAILURE", "ERROR", "TIMED_OUT", "STARTUP_FAILURE")
_GIVEN_UP = ("CANCELLED", "ACTION_REQUIRED", "STALE")
_MOST_FAILURES = 20
_LOG_KEPT = 12_000


@frozen
class Remark:
    """What somebody has written in a review.

    Without `lines` it is about the whole file, or the whole work.
    """

    key: str
    author: str
    text: str
    path: str = ""
    lines: tuple[int, int] | None = None
    on_removed: bool = False
    # It has been resolved, or was about code that has changed since.
    is_withdrawn: bool = False


def pull_request_in(standing: Json, repository: HostedRepository) -> PullRequest:
    """Returns all but its failures."""
    rollup, state = standing["statusCheckRollup"], _STATES[standing["state"]]
    # There is a decision only where the branch's rules ask for reviews.
    opinions = {each["state"] for each in nodes_of(standing["latestOpinionatedReviews"])}
    decision = standing["reviewDecision"] or next((each for each in _REVIEWS if each in opinions), "")
    return PullRequest(
        repository,
        standing["number"],
        one_line(standing["url"], 500),
        "draft" if state == "open" and standing["isDraft"] else state,
        standing["headRefOid"],
        standing["baseRefName"],
        checks=_CHECKS.get(rollup["state"], "pending") if rollup else None,
        review=_REVIEWS.get(decision),
        stamp=hashlib.sha256(json.dumps(standing, sort_keys=True).encode()).hexdigest()[:16],
    )


def nodes_of(connection: Json | None) -> list[Json]:
    """GitHub gives null for what the user may not see."""
    return list(filter(None, (connection or {}).get("nodes") or ()))


def of_branch(standings: Iterable[Json], repository: HostedRepository) -> list[Json]:
    """Leaves out those from another repository's branch of the same name. An open one comes first."""
    heads = ((each, (each["headRepository"] or {}).get("nameWithOwner", "")) for each in standings)
    own = [each for each, head in heads if head.lower() == str(repository).lower()]
    return sorted(own, key=lambda each: each["state"] != "OPEN")


def failures_in(contexts: list[Json], commit: str) -> tuple[FailedCheck, ...]:
    def ended_as(outcomes: tuple[str, ...]) -> list[Json]:
        return [each for each in contexts if (each.get("conclusion") or each.get("state")) in outcomes]

    return tuple(
        _failure(each, commit) for each in (ended_as(_FAILED) or ended_as(_GIVEN_UP))[:_MOST_FAILURES]
    )


def _failure(context: Json, commit: str) -> FailedCheck:
    is_job = ((context.get("checkSuite") or {}).get("app") or {}).get("slug") == "github-actions"
    said = (context.get(field) for field in ("title", "summary", "description", "detailsUrl", "targetUrl"))
    return FailedCheck(
        hashlib.sha256(f"{commit} {context['id']}".encode()).hexdigest()[:8],
        one_line(context.get("name") or context["context"], 100),
        context["databaseId"] if is_job else None,
        "\n".join(printable(each)[:2000] for each in said if each),
    )


def remarks_in(threads: list[Json], reviews: list[Json], head: str) -> Iterator[Remark]:
    """Leaves out what has not been submitted, and the kind words of an approval."""
    for review in reviews:
        if review["body"].strip() and review["state"] in ("CHANGES_REQUESTED", "COMMENTED", "DISMISSED"):
            is_current = review["state"] != "DISMISSED" and (review["commit"] or {}).get("oid") == head
            yield Remark(*_written(review), is_withdrawn=not is_current)
    for thread in threads:
        last, is_withdrawn = thread["line"], thread["isResolved"] or thread["isOutdated"]
        lines = (min(thread["startLine"] or last, last), last) if last else None
        for comment in nodes_of(thread["comments"]):
            if comment["state"] == "SUBMITTED" and comment["body"].strip():
                yield Remark(
                    *_written(comment), thread["path"], lines, thread["diffSide"] == "LEFT", is_withdrawn
                )


def _written(comment: Json) -> tuple[str, str, str]:
    text = printable(comment["body"].replace("\r\n", "\n"))[:COMMENT_CHARACTERS]
    return comment["id"], one_line((comment["author"] or {}).get("login", "ghost"), 60), text


def end_of_job(log: str) -> str:
    """Returns a job's log up to its last error, after which it only tidies up, and without its times."""
    log = printable(re.sub(r"(?m)^\ufeff?\d{4}-\d\d-\d\dT[\d:.]+Z ", "", log.replace("\r\n", "\n")))
    if errors := list(re.finditer(r"(?m)^##\[error\].*", log)):
        log = log[: errors[-1].end()]
    return log[-_LOG_KEPT:].strip()
