"""Settles which branch a new session starts from, lands on and pushes to, where that is not the checked-out
one.
"""

from attrs import define, evolve

from ...domain.environment import Environment
from ...domain.errors import Code, OptionRefusal, Refusal
from ...domain.github import addresses, answers
from ...domain.github.answers import Json
from ...domain.session.parts.notes import Topic
from ...domain.session.parts.publication import HostedRepository, Publication
from ...domain.session.record import Session
from ...domain.task import Task
from ...domain.text import one_line
from ...domain.worktree import Aim, Checkout, Target
from ...workspace.project.git_config import saved_delivery
from ...workspace.remotes import branches, strangers
from ...workspace.remotes.fetching import ask_default_branch
from ...workspace.runner import Git
from ..hub import Hub
from ..kernel.git_threads import run_git
from ..remotes.fetcher import IN_PASSING, WHEN_ASKED, Fetcher
from ..remotes.gh import Gh, Unavailable
from ..remotes.github import GitHub, hosted_at

_MAY_PUSH = ("ADMIN", "MAINTAIN", "WRITE")


@define(eq=False, slots=False)
class Aimer:
    _hub: Hub
    _fetcher: Fetcher
    _gh: Gh

    async def aim(
        self,
        task: Task,
        session: Session,
        checkout: Checkout | None,
        environment: Environment,
        *,
        may_fetch: bool,
    ) -> Aim | None:
        """Fills in on a drafted session what it must know of that branch.

        None stands for the checked-out one.
        """
        if checkout is None or checkout.head is None:
            if task.names_branch:
                raise OptionRefusal(
                    f"{task.cwd} is in no git repository with a commit.", "Start it elsewhere.", "cwd"
                )
            return None
        git = Git(checkout.repo, environment.variables)
        if task.pr is not None:
            return await self._at_pull_request(git, task, session)
        for name in (each for each in (task.base, task.branch) if each is not None):
            if not await run_git(branches.is_branch_name, git, name):
                raise Refusal(f"“{one_line(name)}” can't be the name of a branch.", Code.INVALID)
        if task.branch and (aim := await self._at_existing(git, task.branch, session)):
            if task.base or task.bring_changes:
                raise Refusal(
                    f"{aim.target} exists, so the session starts from that alone. Drop --base.", Code.INVALID
                )
            return aim
        by_request = await run_git(saved_delivery, git) == "pr"
        if task.base:
            aim = await self._at_base(git, task.base, session, prefers_remote=by_request)
        elif by_request:
            aim = await self._at_upstream(git, checkout.branch, may_fetch=may_fetch)
        elif task.branch:
            aim = Aim(Target(checkout.branch or ""), checkout.head)
        else:
            return None
        return evolve(aim, branch=task.branch and await self._new_name(git, task.branch))

    async def with_fresh_base(self, aim: Aim, session: Session, environment: Environment) -> Aim:
        """For sessions that must all start from one commit, which can't then be left until their turns."""
        project = session.work.project
        await self._fetcher.fetch(
            project, [aim.target], environment.variables, patience=IN_PASSING, since=session.created_at
        )
        return evolve(
            aim, base=await run_git(Git.commit, Git(project, environment.variables), aim.target.ref)
        )

    async def _at_upstream(self, git: Git, branch: str | None, *, may_fetch: bool) -> Aim:
        """It is fetched when the worktree is made, and now only if it has never been."""
        upstream = await run_git(branches.upstream_of, git, branch or "HEAD")
        if upstream is None:
            raise Refusal(
                "agent-board.deliver is pr, but the repository has no remote that its branch follows. "
                "Add one, or use --base.",
                Code.NOT_SET_UP,
            )
        default = await run_git(branches.known_default_branch, git, upstream.remote)
        # A branch that was never pushed has no tip there.
        for target in filter(None, (upstream if branch else None, default)):
            if tip := await run_git(Git.commit, git, target.ref):
                return Aim(target, tip)
        if may_fetch:
            default = await run_git(ask_default_branch, git, upstream.source)
            targets = [upstream, *([evolve(upstream, branch=default.branch)] if default else [])]
            await self._fetcher.require(str(git.folder), targets, git.variables)
            for target in targets:
                if tip := await run_git(Git.commit, git, target.ref):
                    return Aim(target, tip)
        raise Refusal(
            f"There is no {upstream} to start from. Push that first, or use --base.", Code.NOT_FOUND
        )

    async def _at_base(self, git: Git, name: str, session: Session, *, prefers_remote: bool) -> Aim:
        local = await run_git(Git.commit, git, Target(name).ref)
        if local and not prefers_remote:
            return Aim(Target(name), local)
        remote = None if local else await run_git(branches.spelled_with_remote, git, name)
        remote = remote or await run_git(branches.upstream_of, git, name)
        tip, failure = await self._look_for(git, remote, session)
        if remote and tip:
            return Aim(remote, tip)
        if local:
            return Aim(Target(name), local)
        where = f", and {failure}" if failure else f" or on {remote.remote}" if remote else ""
        raise OptionRefusal(
            f"There is no branch {name} here{where}.", "Give --base a branch.", "base", Code.NOT_FOUND
        )

    async def _at_existing(self, git: Git, name: str, session: Session) -> Aim | None:
        """The user's own copy of the branch is the target, unless the remote has all of that and more."""
        local = await run_git(Git.commit, git, Target(name).ref)
        spelled = None if local else await run_git(branches.spelled_with_remote, git, name)
        remote = spelled or await run_git(branches.namesake_of, git, name)
        tip, _ = await self._look_for(git, remote, session)
        main = None if tip or spelled else await run_git(branches.main_remote, git)
        if remote and main and main != remote.source:
            # The user pushes to a fork, and the branch may be in what that was forked from.
            remote = await run_git(branches.on_remote, git, main, name)
            tip, _ = await self._look_for(git, remote, session)
        if (
            remote
            and tip
            and (local is None or (local != tip and await run_git(Git.contains, git, tip, local)))
        ):
            return Aim(remote, tip, pushes_to=remote)
        if spelled:
            raise Refusal(
                f"There is no {name}. For a new branch, leave out {spelled.remote}/.", Code.NOT_FOUND
            )
        return Aim(Target(name), local, pushes_to=remote if tip else Target(name)) if local else None

    async def _look_for(
        self, git: Git, branch: Target | None, session: Session
    ) -> tuple[str | None, str | None]:
        """Returns a remote branch's commit, and why that may be out of date."""
        if branch is None:
            return None, None
        is_known = await run_git(Git.commit, git, branch.ref) is not None
        patience = IN_PASSING if is_known else WHEN_ASKED / 4
        failures = await self._fetcher.fetch(str(git.folder), [branch], git.variables, patience=patience)
        if failure := failures.get(branch.remote):
            session.notes[Topic.REMOTE] = f"It goes by what was last seen of {branch}, as {failure}."
        return await run_git(Git.commit, git, branch.ref), failure

    async def _new_name(self, git: Git, name: str) -> str:
        if other := await run_git(branches.branch_in_the_way, git, name):
            raise Refusal(
                f"Git can't have a branch {name} beside {other}. Choose another name.", Code.INVALID
            )
        return name

    async def _at_pull_request(self, git: Git, task: Task, session: Session) -> Aim:
        assert task.pr
        github, remote = GitHub(self._gh, git.variables), await run_git(branches.main_remote, git)
        try:
            repository = await github.require(await hosted_at(git, remote) if remote else None)
            found, user = await github.in_full(repository, task.pr)
        except Unavailable as cause:
            raise Refusal(
                f"#{task.pr} can't be looked up, as {cause}. Use --branch instead.", Code.NOT_SET_UP
            ) from None
        assert remote
        request = answers.pull_request_in(found, repository)
        if not request.is_open:
            raise Refusal(
                f"#{task.pr} is {request.state}. Start from its base with --base instead.", Code.WRONG_STATE
            )
        upstream = await run_git(branches.on_remote, git, remote, request.base)
        target = evolve(upstream, branch=found["headRefName"])
        if found["isCrossRepository"]:
            target = await _on_fork(git, found, repository, upstream, only_reads=session.only_reads)
            is_own = found["headRepository"]["nameWithOwner"].partition("/")[0].lower() == user.lower()
            session.work.is_strangers |= not (is_own or task.trust)
        await self._fetcher.require(str(git.folder), [target], git.variables)
        if (tip := await run_git(Git.commit, git, target.ref)) is None:
            raise Refusal(f"The branch of #{task.pr} has been deleted.", Code.NOT_FOUND)
        session.publication = Publication(into=upstream, pull_request=evolve(request, stamp=""))
        return Aim(target, tip, pushes_to=target)


async def _on_fork(
    git: Git, found: Json, repository: HostedRepository, upstream: Target, *, only_reads: bool
) -> Target:
    """Returns a pull request's branch, on a remote that is not added to the user's config."""
    fork, number = found["headRepository"], found["number"]
    if fork is None:
        raise Refusal(f"The fork that #{number} came from has been deleted.", Code.NOT_FOUND)
    if not (only_reads or found["maintainerCanModify"] or fork["viewerPermission"] in _MAY_PUSH):
        raise Refusal(
            f"#{number} is from {fork['nameWithOwner']}, which takes no pushes of yours. "
            "Ask its author to allow edits by maintainers, or add --read-only.",
            Code.NOT_ALLOWED,
        )
    own = next(
        each for each in await run_git(branches.addresses_of, git, upstream.source) if str(repository) in each
    )
    address = addresses.address_of_fork(own, repository, fork["nameWithOwner"])
    return Target(found["headRefName"], f"{strangers.REMOTE_PREFIX}{number}", address)
