"""What the board asks of GitHub: how pull requests stand, their comments and logs, and to open one."""

import re
import subprocess
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import cast

import trio
from attrs import define, evolve

from ...domain.errors import Code, Refusal
from ...domain.github import addresses, answers, queries
from ...domain.github.answers import Json, Remark
from ...domain.session.parts.publication import FailedCheck, HostedRepository, PullRequest
from ...workspace.remotes.branches import addresses_of
from ...workspace.runner import Git
from ..kernel.git_threads import run_git
from .gh import Gh, NotSetUp, Variables

# So many pull requests are asked about in one query.
_AT_ONCE = 50
_MOST_PAGES = 20


@define(eq=False, slots=False)
class GitHub:
    """GitHub as one user's `gh` reaches it. Each method raises `Unavailable`, or GitHub's own refusal."""

    _gh: Gh
    _variables: Variables

    async def require(self, repository: HostedRepository | None) -> HostedRepository:
        if repository is None or not await self._gh.knows(self._variables, repository.host):
            raise NotSetUp(f"{repository.host if repository else 'the remote'} is no GitHub that gh knows")
        return repository

    async def standings(
        self, repository: HostedRepository, subjects: Sequence[int | str]
    ) -> list[list[Json]]:
        """Returns, for each number or name of a branch, the pull requests that it fits, the newest first."""
        found = []
        for start in range(0, len(subjects), _AT_ONCE):
            some = subjects[start : start + _AT_ONCE]
            values = {f"s{index}": subject for index, subject in enumerate(some)}
            data = (await self._query(repository, queries.standings(some), values))["repository"]
            for name, subject in values.items():
                found.append(
                    answers.nodes_of({"nodes": [data[name]]} if isinstance(subject, int) else data[name])
                )
        return found

    async def in_full(self, repository: HostedRepository, number: int) -> tuple[Json, str]:
        """Returns a pull request with its texts and rights, and the user's own login."""
        data = await self._query(repository, queries.IN_FULL, {"number": number})
        if data["repository"]["pullRequest"] is None:
            raise Refusal(f"{repository} has no pull request #{number}.", Code.NOT_FOUND)
        return data["repository"]["pullRequest"], data["viewer"]["login"]

    async def failures_of(self, request: PullRequest) -> tuple[FailedCheck, ...]:
        return answers.failures_in(await self._all(request, queries.CHECKS), request.head)

    async def remarks_on(self, request: PullRequest) -> list[Remark]:
        threads, reviews = (
            await self._all(request, queries.THREADS),
            await self._all(request, queries.REVIEWS),
        )
        return list(answers.remarks_in(threads, reviews, request.head))

    async def log_of(self, request: PullRequest, failure: FailedCheck) -> str:
        if failure.job is None:
            return failure.text
        path = f"repos/{request.repository}/actions/jobs/{failure.job}/logs"
        log = await self._gh.request(self._variables, request.repository.host, "GET", path)
        return await trio.to_thread.run_sync(answers.end_of_job, log.decode(errors="replace"))

    async def open(self, repository: HostedRepository, fields: Mapping[str, object]) -> int:
        """Returns the new pull request's number."""
        path = f"repos/{repository}/pulls"
        return cast(
            int, (await self._gh.rest(self._variables, repository.host, "POST", path, fields))["number"]
        )

    async def change(self, request: PullRequest, fields: Mapping[str, object]) -> None:
        path = f"repos/{request.repository}/pulls/{request.number}"
        await self._gh.rest(self._variables, request.repository.host, "PATCH", path, fields)

    async def set_draft(self, host: str, standing: Json, *, is_draft: bool) -> None:
        mutation = queries.TO_DRAFT if is_draft else queries.TO_READY
        await self._gh.graphql(self._variables, host, mutation, {"id": standing["id"]})

    async def _all(self, request: PullRequest, query: str) -> list[Json]:
        """Returns a list from all its pages.

        It is empty if there has been a push since `request` was read.
        """
        nodes, after = [], None
        for _ in range(_MOST_PAGES):
            data = await self._query(request.repository, query, {"number": request.number, "after": after})
            found = data["repository"]["pullRequest"] or {}
            page = (found.get("statusCheckRollup") or found).get("page")
            if page is None or found["headRefOid"] != request.head:
                return []
            nodes += answers.nodes_of(page)
            if not page["pageInfo"]["hasNextPage"]:
                break
            after = page["pageInfo"]["endCursor"]
        return nodes

    async def _query(self, repository: HostedRepository, query: str, values: Mapping[str, object]) -> Json:
        values = {"owner": repository.owner, "name": repository.name, **values}
        return await self._gh.graphql(self._variables, repository.host, query, values)


async def hosted_at(git: Git, remote: str, *, for_push: bool = False) -> HostedRepository | None:
    """Returns the repository that a remote is, on whatever forge. Nothing is asked over the network."""
    found = None
    for address in await run_git(addresses_of, git, remote, for_push=for_push):
        if repository := addresses.repository_at(address):
            host = (
                await _behind_alias(git, repository.host)
                if addresses.is_over_ssh(address)
                else repository.host
            )
            # Without a dot it is likely to be a short name, which git rewrites.
            if "." in host:
                return evolve(repository, host="github.com" if host.endswith(".github.com") else host)
            found = repository
    return found


async def _behind_alias(git: Git, host: str) -> str:
    """People with two accounts give GitHub two names in ssh's config."""
    with suppress(OSError), trio.move_on_after(5):
        command = ["ssh", "-G", "--", host]
        done = await trio.run_process(
            command, capture_stdout=True, stderr=subprocess.DEVNULL, check=False, env=dict(git.variables)
        )
        if found := re.search(r"(?m)^hostname (\S+)$", done.stdout.decode(errors="replace")):
            return found[1].lower()
    return host
