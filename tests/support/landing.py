"""Shorthands for tests of landings that run on the in-process `Tree`."""

import re
from pathlib import Path

from agent_board.domain.session import commands
from agent_board.protocol.changes import Diff
from agent_board.protocol.landing import MergeMany
from agent_board.protocol.pull_requests import Sync
from agent_board.protocol.request import new_id

from support.scripted_pi import writes


async def work(tree, name, files=None, **options):
    """Returns the id of a session that has written these files, or one called `name`, in a worktree."""
    tree.pi.on(name, writes(files or {name: "work\n"}))
    return (await tree.finish(name, worktree=True, **options))["id"]


async def go_on(tree, session, files):
    """Has a session write these files in a further run."""
    tree.pi.on(prompt := new_id(), writes(files))
    await tree.send(session, prompt)
    await tree.settled(session)


def worktree_of(tree, session):
    return Path(tree.parts.directory.find(session).work.checkout)


def landing_of(tree, session):
    return tree.row(session)["landing"]


def count_checks(tree, command="true"):
    """Sets the repository's check. Returns a function that gives the commits that it has run on."""
    log = tree.home / "checked"
    log.write_text("")
    tree.git("config", "agent-board.check", f"git rev-parse HEAD >> {log}; {command}")
    return lambda: log.read_text().split()


async def merge_all(tree, *sessions, **options):
    """Returns the code that each session was refused with, or None."""
    outcomes = await tree.begin(MergeMany(sessions, commands.Merge(**options))).result(within=60)
    return [each["refusal"] and each["refusal"]["code"] for each in outcomes]


async def queue(tree, *sessions):
    assert not any(await merge_all(tree, *sessions, wait=False))


async def at_rest(tree):
    await tree.clock.until(lambda: not tree.parts.repositories.has_work, "the repository to rest", within=60)
    await tree.clock.advance(0.1)


def add_submodule(tree):
    tree.git("init", "-b", "main", library := tree.home / "library")
    tree.commit({"library.txt": "first\n"}, cwd=library)
    tree.git("-c", "protocol.file.allow=always", "submodule", "add", library, "vendor")
    tree.git("commit", "-m", "Add a submodule")


async def in_diff(tree, session):
    return re.findall(r"(?m)^diff --git a/(\S+)", await tree.ask(Diff(session)))


async def a_round_later(tree):
    """Lets the remotes be asked once more, as for a client that watches, and the rows be compared."""
    tree.parts.watchers.add_viewer("test")
    await tree.clock.advance(60)
    await tree.clock.advance(3)
    await at_rest(tree)


async def sync(tree, session):
    (outcome,) = await tree.begin(Sync((session,))).result(within=60)
    return outcome
