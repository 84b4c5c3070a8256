"""A worktree that is checked out while its task is typed: when it is used, and that it never stays behind."""

import shutil
from dataclasses import replace
from pathlib import Path

import pytest
from agent_board.domain.session import commands
from agent_board.protocol.sessions import Purge
from agent_board.protocol.starting import Dispatch, Prewarm
from support.confinement import needs_bubblewrap
from support.landing import add_submodule
from support.rig import alive
from support.scripted_pi import Gate

HOOKS = ("post-checkout", "post-index-change", "reference-transaction", "fsmonitor")


class Typed:
    """A task that is being typed. As the board does, it keeps the prompt to itself until the start."""

    def __init__(self, tree, **options):
        self._tree = tree
        self.task = tree.dispatch("fix the bug", prefer_worktree=True, **options).task
        self.folder = tree.trees / f"project-{self.task.id}"

    @property
    def wish(self):
        return Prewarm(replace(self.task, prompt="?"))

    async def prepared(self):
        await self._tree.ask(self.wish)
        await self._tree.clock.quiet()
        self._written_at = (self.folder / "src/lib.txt").stat().st_mtime_ns
        self.spare_pis = self._tree.pi.of(self.task.id)
        return self

    async def start(self, **changes):
        await self._tree.ask(Dispatch(replace(self.task, **changes)))
        self.row = await self._tree.settled(self.task.id)
        assert self.row["state"] == "idle", self.row
        return self.row

    @property
    def has_same_files(self):
        file = self.folder / "src/lib.txt"
        return file.exists() and file.stat().st_mtime_ns == self._written_at

    @property
    def used(self):
        """Whether the files that were checked out ahead are the session's, and whether the spare Pi is."""
        return self.has_same_files, self.row["pid"] in [pi.pid for pi in self.spare_pis]


def write(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)


def add_hook(tree, name, body):
    write(hook := tree.project / ".git/hooks" / name, f"#!/bin/sh\n{body}\n")
    hook.chmod(0o755)


def traces(tree):
    """Returns all that an abandoned task may not leave."""
    git_folder = tree.project / ".git"
    return [
        *tree.git("for-each-ref", "--format=%(refname)", "refs/heads/board").split(),
        *git_folder.glob("worktrees/*"),
        *tree.trees.glob("*"),
        *tree.root.glob("locks/*"),
        *tree.pi.living,
        *(
            [key for key in tree.store.load_records() if key.startswith("repository/")]
            if tree.supervisor
            else []
        ),
    ]


async def nothing_is_left(tree, within=10):
    await tree.clock.until(lambda: not tree.parts.repositories.has_work, "the clean-up", within=within)
    assert traces(tree) == []


def state_of(tree, row):
    """Returns what a session finds in its worktree, and what git and its row say of that."""
    folder = Path(row["worktree"]["path"])
    files = {
        str(path.relative_to(folder)): path.read_bytes() if path.is_file() else None
        for path in folder.rglob("*")
        if path.name != ".git"
    }
    assert tree.git("branch", "--show-current", cwd=folder) == row["worktree"]["branch"]
    status = tree.git("status", "--porcelain", "--ignored", cwd=folder)
    notes = [note for note in row["notes"] if not note.startswith("Overlaps")]
    return files, status, tree.git("rev-parse", "HEAD", cwd=folder), row["changes"], notes


async def test_the_task_gets_the_files_and_the_pi_and_no_hook_runs_before_its_start(tree, repo):
    log = tree.home / "hooks.log"
    add_submodule(tree)
    for name in HOOKS:
        add_hook(tree, name, f"echo {name} >> {log}; [ {name} != fsmonitor ]")
    tree.git("config", "--global", "core.hooksPath", repo / ".git/hooks")
    tree.git("config", "--global", "core.fsmonitor", repo / ".git/hooks/fsmonitor")
    write(repo / "AGENTS.md", "Untracked.\n")
    typed = await Typed(tree).prepared()
    assert not log.exists()
    assert (typed.folder / "AGENTS.md").exists()
    assert tree.rows() == []
    assert tree.git("branch") == "* main"
    row = await typed.start()
    assert typed.used == (True, True)
    assert row["worktree"]["branch"] == f"board/fix-the-bug-{row['id']}"
    assert (log.read_text().count("post-checkout"), row["changes"]["files"]) == (1, 0)
    assert sorted(tree.trees.glob("*")) == [typed.folder, Path(f"{typed.folder}.own-git")]


def commit(files):
    return lambda tree: tree.commit(files)


def edit(name, text):
    return lambda tree: write(tree.project / name, text)


def git(*commands):
    return lambda tree: [tree.git(*command.split()) for command in commands]


def hook(body):
    return lambda tree: add_hook(tree, "post-checkout", body)


def move_submodule(tree):
    tree.commit({"library.txt": "second\n"}, cwd=tree.project / "vendor")
    tree.git("commit", "-am", "Move the submodule")


def include_secret(tree):
    tree.commit({".gitignore": ".env\n", ".worktreeinclude": ".env\n"})
    write(tree.project / ".env", "KEY=1\n")


def nothing(tree):
    pass


LOCAL = edit("AGENTS.md", "Mine.\n")
EXTENSION = commit({".pi/extensions/gate/deep/index.ts": "import '../../../../app.txt'\n"})
BOTH, FILES, NEITHER = (True, True), (True, False), (False, False)
# What is done before the typing, what during it, how the task is then started, and what can be used.
CHANGES = {
    "the tip moves": (LOCAL, git("rm -q app.txt", "commit -qm Remove"), {}, BOTH),
    "another branch": (nothing, git("switch -qc other", "mv app.txt b.txt", "commit -qm Move"), {}, BOTH),
    "the tip brings instructions": (nothing, commit({"AGENTS.md": "New.\n"}), {}, FILES),
    "the tip moves under an extension": (EXTENSION, commit({"app.txt": "new\n"}), {}, FILES),
    "the tip brings attributes": (nothing, commit({"src/.gitattributes": "* eol=crlf\n"}), {}, NEITHER),
    "a local file is committed": (LOCAL, git("add -A", "commit -qm Add"), {}, FILES),
    "a local file is edited": (LOCAL, edit("AGENTS.md", "Changed.\n"), {}, FILES),
    "a local file is removed": (edit(".pi/skills/a/SKILL.md", "A\n"), git("clean -qfd"), {}, FILES),
    "an extension is edited": (EXTENSION, edit(".pi/extensions/gate/deep/index.ts", "//\n"), {}, FILES),
    "settings lead outside": (edit(".pi/settings.json", '{"skills": ["../../run"]}'), nothing, {}, BOTH),
    "changes are brought": (nothing, edit("app.txt", "mine\n"), {"bring_changes": True}, BOTH),
    "a local file is brought": (LOCAL, nothing, {"bring_changes": True}, FILES),
    "an ignored file is included": (include_secret, nothing, {}, BOTH),
    "an included file is edited": (include_secret, edit(".env", "KEY=2\n"), {}, FILES),
    "a submodule moves": (add_submodule, move_submodule, {}, BOTH),
    "a submodule goes": (add_submodule, git("rm -q vendor", "commit -qm Remove"), {}, NEITHER),
    "git's settings change": (nothing, git("config core.autocrlf true"), {}, NEITHER),
    "sparse patterns change": (git("sparse-checkout set src"), git("sparse-checkout set b"), {}, NEITHER),
    "a hook builds": (hook("echo built > out.txt"), nothing, {}, BOTH),
    "a hook makes a skill": (
        hook("mkdir -p .agents/skills/a; touch .agents/skills/a/S.md"),
        nothing,
        {},
        FILES,
    ),
    "a set-up is saved": (nothing, git("config agent-board.setup true"), {}, FILES),
}


@pytest.mark.parametrize("change", CHANGES)
async def test_whatever_changes_meanwhile_the_worktree_is_as_one_made_at_the_start(tree, repo, change):
    before, meanwhile, options, usable = CHANGES[change]
    before(tree)
    typed = await Typed(tree).prepared()
    meanwhile(tree)
    row = await typed.start(**options)
    assert (typed.used, len(typed.spare_pis)) == (usable, 1)
    assert state_of(tree, row) == state_of(tree, await tree.finish("plain", worktree=True, **options))
    assert [pi.pid for pi in tree.pi.of(row["id"]) if pi.alive] == [row["pid"]]
    assert row["worktree"]["target"] == tree.git("branch", "--show-current")
    await tree.clock.until(lambda: not list(tree.trees.glob("*.removing")), "the unfit spare to go")


async def test_a_set_up_runs_only_after_the_start_and_pi_only_after_that(tree, repo):
    tree.git("config", "agent-board.setup", "touch made.txt")
    typed = await Typed(tree).prepared()
    assert not (typed.folder / "made.txt").exists()
    assert typed.spare_pis == []
    await typed.start()
    assert (typed.folder / "made.txt").exists()
    assert typed.used == FILES


@needs_bubblewrap
@pytest.mark.parametrize(("is_known_early", "usable"), [(True, BOTH), (False, FILES)])
async def test_a_confined_task_gets_no_pi_from_before_its_confinement(tree, repo, is_known_early, usable):
    write(repo / "AGENTS.md", "Untracked.\n")
    typed = await Typed(tree, sandbox=is_known_early).prepared()
    row = await typed.start(sandbox=True)
    assert (typed.used, row["sandbox"]) == (usable, True)
    assert state_of(tree, row) == state_of(tree, await tree.finish("plain", sandbox=True))
    assert f"[{row['worktree']['branch']}]" in tree.git("worktree", "list")


@needs_bubblewrap
async def test_a_confined_spare_leaves_nothing_behind(tree, repo):
    await Typed(tree, sandbox=True).prepared()
    await tree.ask(Prewarm())
    await tree.clock.until(lambda: not traces(tree), "the spare to go")
    assert not [*tree.root.glob("tmp/*"), *tree.home.glob("agent/sessions/agent-board-*")]


async def test_what_a_hook_starts_outlives_a_spare_pi_that_it_made_useless(tree, repo):
    add_hook(tree, "post-checkout", f"echo rule > AGENTS.md; sleep 60 & echo $! > {tree.home}/pid")
    typed = await Typed(tree).prepared()
    await typed.start()
    server = int((tree.home / "pid").read_text())
    assert typed.used == FILES
    assert alive(server)
    await tree.act(typed.task.id, commands.Stop())
    await tree.clock.until(lambda: not alive(server))


async def test_another_subfolder_gets_its_own_instructions(tree, repo):
    write(repo / "src/AGENTS.md", "Only for src.\n")
    typed = await Typed(tree, cwd=str(repo / "src")).prepared()
    await typed.start(cwd=str(repo))
    assert typed.used == NEITHER
    assert not (typed.folder / "src/AGENTS.md").exists()


async def test_another_repository_of_the_same_name_gets_its_own_files(tree, repo):
    other = tree.home / "elsewhere/project"
    tree.git("init", "-b", "main", other)
    tree.commit({"other.txt": "other\n"}, cwd=other)
    typed = await Typed(tree).prepared()
    await typed.start(cwd=str(other))
    assert sorted(path.name for path in typed.folder.iterdir()) == [".git", "other.txt"]
    assert len(tree.git("worktree", "list").splitlines()) == 1


async def test_a_task_that_works_in_place_after_all_leaves_no_worktree(tree, repo):
    typed = await Typed(tree).prepared()
    assert (await typed.start(worktree=False))["cwd"] == str(repo)
    await tree.clock.until(lambda: not tree.parts.repositories.has_work)
    assert ([*tree.trees.glob("*"), *repo.glob(".git/worktrees/*")], len(tree.pi.living)) == ([], 1)


def slow_down_checkouts(tree):
    gate = tree.shell_gate()
    tree.commit({".gitattributes": "app.txt filter=slow\n"})
    tree.git("config", "filter.slow.smudge", f"{gate.command}; cat")
    return gate


async def test_a_start_during_the_checkout_waits_for_it_even_if_the_next_task_is_typed(tree, repo):
    gate, typed = slow_down_checkouts(tree), Typed(tree)
    tree.begin(typed.wish)
    await tree.reached(gate)
    await tree.ask(Dispatch(typed.task))
    await tree.ask(Prewarm())
    gate.open()
    assert (await tree.settled(typed.task.id))["state"] == "idle"
    assert (gate.reached, (typed.folder / "app.txt").read_text()) == (1, (repo / "app.txt").read_text())


async def test_a_queued_row_has_its_spare_brought_up_to_date_or_purged(tree, repo):
    tree.configure("max_running = 1")
    tree.pi.on("first", gate := Gate())
    await tree.run("first")
    await tree.reached(gate)
    kept, purged = Typed(tree), Typed(tree)
    for typed in (kept, purged):
        await tree.ask(Dispatch((await typed.prepared()).task))
    await tree.ask(Purge(purged.task.id))
    await tree.clock.advance(200)
    tree.commit({"late.txt": "late\n"})
    gate.open()
    kept.row = await tree.settled(kept.task.id)
    assert kept.used == FILES
    assert (kept.folder / "late.txt").exists()
    assert {path.stem for path in (*tree.trees.glob("*"), *repo.glob(".git/worktrees/*"))} == {
        kept.folder.name
    }


async def let_go(tree):
    await tree.ask(Prewarm())


async def close_the_board(tree):
    tree.client.close()


async def kill_the_supervisor(tree):
    await tree.kill_and_restart()


async def stop_the_supervisor(tree):
    await tree.leave()
    assert traces(tree) == []
    await tree.start()


@pytest.mark.parametrize("is_finished", [True, False])
@pytest.mark.parametrize("abandon", [let_go, close_the_board, kill_the_supervisor, stop_the_supervisor])
async def test_an_abandoned_task_leaves_nothing(tree, repo, abandon, is_finished):
    gate = slow_down_checkouts(tree)
    if is_finished:
        gate.open()
        await Typed(tree).prepared()
    else:
        tree.begin(Typed(tree).wish)
        await tree.reached(gate)
    assert len(traces(tree)) >= 4
    await abandon(tree)
    await nothing_is_left(tree)
    assert not any(map(alive, gate.pids))


async def test_a_record_that_git_was_killed_while_writing_goes_too(tree, repo):
    typed = await Typed(tree).prepared()
    await tree.kill()
    (repo / ".git/worktrees" / typed.folder.name / "gitdir").write_text("")
    await tree.start()
    await nothing_is_left(tree)


async def test_a_spare_lasts_for_two_minutes_from_the_last_key(tree, repo):
    typed = await Typed(tree).prepared()
    await tree.clock.advance(100)
    await tree.ask(typed.wish)
    await tree.clock.advance(119)
    assert (typed.has_same_files, tree.pi.living) == (True, typed.spare_pis)
    await nothing_is_left(tree, within=2)


async def test_a_spare_that_cannot_be_made_or_was_deleted_does_not_fail_its_task(tree, repo):
    (blocker := tree.trees).touch()
    typed = Typed(tree)
    await tree.ask(typed.wish)
    await tree.clock.until(lambda: not tree.parts.repositories.has_work)
    blocker.unlink()
    await typed.prepared()
    shutil.rmtree(typed.folder)
    await typed.start()
    assert typed.used == NEITHER
    assert (typed.folder / "app.txt").exists()
