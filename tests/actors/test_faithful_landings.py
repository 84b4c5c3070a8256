"""Work is done, checked and landed under the user's own git set-up. Only Pi is scripted."""

import pytest
from agent_board.domain.errors import Code
from agent_board.domain.session import commands
from agent_board.protocol.sessions import Act
from support.confinement import needs_bubblewrap
from support.git_tools import ENCRYPTED, POINTER, stored, use_git_crypt, use_husky, use_lfs
from support.landing import at_rest, count_checks, landing_of, merge_all, work, worktree_of
from support.thorough import if_thorough

pytestmark = pytest.mark.fenced

# Confinement allows less than the fence, behind which the other tests here run.
free_or_confined = pytest.mark.parametrize(
    "sandbox", [if_thorough(False), pytest.param(True, marks=needs_bubblewrap)]
)


def check(tree, command):
    tree.git("config", "agent-board.check", command)


async def land(tree, session):
    assert await merge_all(tree, session) == [None], landing_of(tree, session)
    assert tree.git("status", "--porcelain") == ""
    assert tree.row(session)["worktree"]["status"] == "merged"


@free_or_confined
@pytest.mark.parametrize(
    ("use", "old", "new", "as_stored"),
    [
        (use_git_crypt, "secret/a.key", "secret/b.key", ENCRYPTED),
        (use_lfs, "large/a.bin", "large/b.bin", POINTER),
    ],
    ids=["git-crypt", "lfs"],
)
async def test_filtered_files_are_plain_everywhere_but_in_git(tree, repo, use, old, new, as_stored, sandbox):
    use(tree)
    # With new attributes, the user's checkout is updated by another git command.
    session = await work(tree, "task", {new: "new\n", ".gitattributes": "*.md text\n"}, sandbox=sandbox)
    assert ((worktree_of(tree, session) / old).read_text(), tree.row(session)["notes"]) == ("old\n", [])
    check(tree, f"grep -x old {old} && grep -x new {new}")
    await land(tree, session)
    assert (repo / new).read_text() == "new\n"
    assert stored(tree, new).startswith(as_stored)

    session = await work(tree, "again", {old: "old\nmore\n"}, sandbox=sandbox)
    await land(tree, session)
    assert (repo / old).read_text() == "old\nmore\n"
    assert stored(tree, old).startswith(as_stored)


async def test_nothing_lands_in_plain_text_while_git_crypt_is_locked(tree, repo):
    use_git_crypt(tree)
    session = await work(tree, "task", {"secret/b.key": "new\n"})
    tree.git("crypt", "export-key", tree.home / "key")
    tree.git("crypt", "lock")
    assert "git-crypt unlock" in str(await tree.refused(Act(session, commands.Merge())))
    check(tree, "grep -q GITCRYPT secret/a.key")
    await land(tree, await work(tree, "while locked"))

    tree.git("crypt", "unlock", tree.home / "key")
    check(tree, "grep -x old secret/a.key && grep -x new secret/b.key")
    await land(tree, session)
    assert stored(tree, "secret/b.key").startswith(ENCRYPTED)


async def test_a_large_file_that_cannot_be_had_is_named_on_the_row_and_by_a_failed_check(tree, repo):
    use_lfs(tree)
    (tree.home / "absent").write_text("absent\n")
    tree.commit({"large/b.bin": tree.git("lfs", "pointer", "--file", tree.home / "absent") + "\n"})
    session = await work(tree, "task")
    assert "A filter failed" in tree.row(session)["notes"][0]
    assert tree.row(session)["changes"]["files"] == 1
    assert (worktree_of(tree, session) / "large/a.bin").read_text() == "old\n"
    check(tree, "grep -x absent large/b.bin")
    assert await merge_all(tree, session) == [Code.CHECK_NOT_PASSED]
    assert "A filter failed" in landing_of(tree, session)["reason"]

    tree.commit({"large/b.bin": "absent\n", "other": ""})
    await land(tree, session)


@free_or_confined
async def test_huskys_hooks_refuse_and_reformat_what_lands(tree, repo, sandbox):
    pre_commit = "[ ! -e bad ]\nsed -i s/work/formatted/ task\ngit add task\n"
    use_husky(tree, {"pre-commit": pre_commit, "commit-msg": 'echo Hooked >> "$1"\n'})
    session = await work(tree, "task", {"task": "work\n", "bad": ""}, sandbox=sandbox)
    refusal = await tree.refused(Act(session, commands.Merge()))
    assert "husky - pre-commit script failed" in str(refusal)
    (worktree_of(tree, session) / "bad").unlink()
    check(tree, "git hook run pre-commit")
    await land(tree, session)
    assert ((repo / "task").read_text(), tree.git("log", "-1", "--format=%B").split()[-1]) == (
        "formatted\n",
        "Hooked",
    )
    assert tree.git("ls-files", ".husky").split() == [".husky/commit-msg", ".husky/pre-commit"]


@free_or_confined
async def test_a_check_has_the_users_sparse_patterns_and_all_of_the_work(tree, repo, sandbox):
    tree.commit({"far/old": "old\n", "near/old": "old\n"})
    tree.git("sparse-checkout", "set", "--sparse-index", "near")
    session = await work(tree, "task", {"near/new": "", "far/new": ""}, sandbox=sandbox)
    check(tree, "ls near/old near/new far/new && [ ! -e far/old ]")
    await land(tree, session)
    assert (repo / "near/new").exists()
    assert not (repo / "far").exists()
    assert tree.git("ls-tree", "-r", "--name-only", "main", "far").split() == ["far/new", "far/old"]

    tree.git("sparse-checkout", "set", "far")
    check(tree, "ls far/old far/new && [ ! -e near ]")
    await land(tree, await work(tree, "moved", sandbox=sandbox))


@free_or_confined
async def test_a_check_has_the_sessions_commit_in_a_submodule(tree, repo, sandbox):
    library = tree.home / "library"
    tree.git("init", library)
    tree.commit({"code": "v1\n"}, cwd=library)
    tree.git("-c", "protocol.file.allow=always", "submodule", "add", library, "lib")
    tree.git("commit", "-m", "Add a library")
    session = await work(tree, "task", sandbox=sandbox)
    later = await work(tree, "later", sandbox=sandbox)
    tree.commit({"code": "v2\n"}, cwd=worktree_of(tree, session) / "lib")
    check(tree, "grep -x v2 lib/code && echo spoilt > lib/code")
    assert await merge_all(tree, session) == [None], landing_of(tree, session)
    assert "git submodule update" in landing_of(tree, session)["reason"]
    tree.git("submodule", "update")
    assert (repo / "lib/code").read_text() == "v2\n"
    await land(tree, later)


async def test_every_check_has_what_set_up_changed_and_none_of_the_users_edits(tree, repo):
    tree.commit({"AGENTS.md": "committed\n", ".gitignore": ".env\n", ".worktreeinclude": ".env\n"})
    (repo / "AGENTS.md").write_text("edited\n")
    (repo / ".env").write_text("one\n")
    log = tree.home / "log"
    sessions = [await work(tree, name) for name in "abc"]
    tree.git("config", "agent-board.setup", f"echo set-up >> {log}; echo patched >> src/lib.txt")
    count_checks(tree, f"echo $(cat AGENTS.md .env src/lib.txt) >> {log}")
    assert await merge_all(tree, sessions[0]) == await merge_all(tree, sessions[1]) == [None]
    (repo / ".env").write_text("two\n")
    assert await merge_all(tree, sessions[2]) == [None]
    one, two = "committed one lib patched", "committed two lib patched"
    assert log.read_text().splitlines() == ["set-up", one, "set-up", one, "set-up", two]


async def test_what_set_up_changed_does_not_stop_a_conflict_from_being_resolved(tree, repo):
    tree.git("config", "agent-board.setup", "echo patched >> src/lib.txt")
    session = await work(tree, "task", {"app.txt": "theirs\n"})
    tree.commit({"app.txt": "mine\n", "src/lib.txt": "newer\n"})
    await merge_all(tree, session, resolve=True)
    await at_rest(tree)
    assert "<<<<<<<" in (worktree_of(tree, session) / "app.txt").read_text()


@needs_bubblewrap
async def test_a_confined_worktree_is_furnished_too_and_so_is_one_made_from_it(tree, repo):
    tree.git("config", "agent-board.setup", "touch made")
    (repo / "AGENTS.md").write_text("mine\n")
    session = await work(tree, "task", sandbox=True)
    folder = worktree_of(tree, session)
    assert ((folder / "AGENTS.md").read_text(), tree.git("status", "-s", cwd=folder)) == ("mine\n", "?? task")
    other = await work(tree, "other", cwd=str(folder), sandbox=True)
    assert (worktree_of(tree, other) / "AGENTS.md").read_text() == "mine\n"
    assert await merge_all(tree, other, session) == [None, None]
    assert tree.git("ls-files").split() == ["app.txt", "other", "src/lib.txt", "task"]


KINDS = {
    "bare": ["clone --bare ../project bare", "-C bare worktree add ../mine main"],
    "separate git folder": ["clone --separate-git-dir=kept ../project mine"],
    "shallow": ["clone --depth=1 file://{project} mine"],
    "partial": [
        "-C ../project config uploadpack.allowFilter true",
        "clone --filter=blob:none file://{project} mine",
    ],
    "submodule": ["init", "-c protocol.file.allow=always submodule add {project} mine"],
    "sha256": ["init --object-format=sha256 -b main mine", "-C mine commit --allow-empty -m First"],
}


@pytest.mark.parametrize("kind", KINDS)
async def test_any_kind_of_repository_gets_a_worktree_and_a_checked_landing(tree, repo, kind):
    place = tree.home / "place"
    place.mkdir()
    for command in KINDS[kind]:
        tree.git(*command.format(project=repo).split(), cwd=place)
    mine = place / "mine"
    (mine / "AGENTS.md").write_text("mine\n")
    session = await work(tree, "task", cwd=str(mine), check="[ -e task ] && git log")
    folder = worktree_of(tree, session)
    assert ((folder / "AGENTS.md").read_text(), tree.git("status", "-s", cwd=folder)) == ("mine\n", "?? task")
    tree.commit({"AGENTS.md": "mine\n"}, cwd=mine)
    assert await merge_all(tree, session) == [None], landing_of(tree, session)
    assert (mine / "task").exists()
    assert tree.git("status", "-s", cwd=mine) == ""
    assert not folder.exists()
