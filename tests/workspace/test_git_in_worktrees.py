"""Git behaves in a session's worktree as it does in the user's checkout."""

import pytest
from agent_board.domain.worktree import Target, Worktree
from agent_board.workspace.making import worktrees
from agent_board.workspace.removing import removal
from agent_board.workspace.submodules import update_hint
from support.made_worktree import MadeWorktree
from support.scratch_repository import Repository

FILE_URLS = ("-c", "protocol.file.allow=always")


@pytest.fixture
def source(tmp_path):
    return Repository.create(tmp_path / "my source", {"app": "app\n", "in/a": "a\n", "out/b": "b\n"})


@pytest.fixture
def library(source, tmp_path):
    """The user's clone of a submodule, whose remote can no longer be reached."""
    upstream = Repository.create(tmp_path / "library", {"code": "v1\n"})
    source.run(*FILE_URLS, "submodule", "add", upstream.root, "vendor/my lib")
    source.commit({})
    upstream.root.rename(tmp_path / "unreachable")
    return Repository(source.root / "vendor/my lib")


@pytest.mark.parametrize("hooks", [".githooks", ".git/hooks", "../shared hooks", "linked"])
def test_hooks_run_wherever_a_relative_path_leads(source, hooks):
    source.write({".git/info/exclude": ".githooks\nlinked\n", "linked": "-> ../elsewhere"})
    folder = "../elsewhere" if hooks == "linked" else hooks
    source.write({f"{folder}/commit-msg": '#!/bin/sh\necho Hooked >> "$1"'})
    source.run("config", "core.hooksPath", hooks)
    tree = MadeWorktree(source)
    tree.commit({"app": "work\n"})
    assert (tree.run("log", "-1", "--format=%B"), tree.committed()) == ("Change\nHooked", ["app"])


def test_checking_files_out_runs_no_hook(source, tmp_path):
    worktree = Worktree(str(tmp_path / "tree"), "board/a", None, str(source.root), Target("main"))
    worktrees.register(source.git, worktree, "main")
    for name in ("post-checkout", "post-index-change", "reference-transaction"):
        source.write({f".git/hooks/{name}": f"#!/bin/sh\ntouch {tmp_path}/ran"})
    worktrees.check_out(source.git, worktree)
    assert (tmp_path / "tree/app").exists()
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize("condition", ["onbranch:main", "gitdir:**/my source/.git"])
def test_includes_for_the_users_branch_or_folder_apply(source, tmp_path, condition):
    included = '[a]\nflag\ntext = "\\"x\\" \\\\ #"\nlater = no\nmany = 2\n[b "x.y"]\nz = 1\n'
    (tmp_path / "included").write_text(included)
    source.run("config", "a.many", "1")
    source.run("config", f"includeIf.{condition}.path", tmp_path / "included")
    with (source.root / ".git/config").open("a") as config:
        config.write("[a]\nlater = yes\n")
    tree = MadeWorktree(source)
    for asked in (["--bool", "a.flag"], ["a.text"], ["a.later"], ["--get-all", "a.many"], ["b.x.y.z"]):
        assert tree.run("config", *asked) == source.run("config", *asked)


def test_settings_and_sparse_patterns_come_from_the_users_own_worktree(source, tmp_path):
    source.run("worktree", "add", "-b", "topic", tmp_path / "linked")
    linked = Repository(tmp_path / "linked")
    linked.run("sparse-checkout", "set", "in")
    linked.run("config", "--worktree", "user.nickname", "linked")
    tree = MadeWorktree(linked, main=source, set_up=lambda tree: tree.write({"made": "made\n"}))
    assert tree.run("config", "user.nickname") == "linked"
    assert not (tree.root / "out").exists()
    tree.write({"out/new": "outside the patterns\n", "in/a": "work\n"})
    fork = MadeWorktree(linked, "fork", main=source, seed=tree.seed())
    assert tree.changed() == tree.committed() == fork.committed() == ["in/a", "out/new"]


@pytest.mark.parametrize("place", [".gitattributes", ".git/info/attributes", "my attributes"])
def test_attributes_that_are_not_committed_apply(source, place):
    source.write({place: "app text eol=crlf\n"})
    source.run("config", "core.attributesFile", "my attributes")
    tree = MadeWorktree(source)
    assert ((tree.root / "app").read_bytes(), tree.committed()) == (b"app\r\n", [])


@pytest.mark.parametrize("required", ["true", "false"])
def test_a_filter_may_be_a_script_in_the_repository(source, required):
    scripts = {"z/up": "#!/bin/sh\ntr a-z A-Z", "z/down": "#!/bin/sh\ntr A-Z a-z"}
    source.commit(scripts | {".gitattributes": "app filter=case\n"})
    for key, value in {"smudge": "z/up", "clean": "z/down", "required": required}.items():
        source.run("config", f"filter.case.{key}", value)
    tree = MadeWorktree(source)
    assert (tree.read("app"), tree.note, tree.changed()) == ("APP\n", "", [])


def test_a_filter_that_fails_is_a_note_and_spoils_only_its_file(source):
    source.commit({".gitattributes": "app filter=f\nin/a filter=f\n"})
    source.run("config", "filter.f.smudge", "if [ %f = app ]; then echo no server >&2; exit 1; fi; tr a A")
    source.run("config", "filter.f.clean", "tr A a")
    source.run("config", "filter.f.required", "true")
    tree = MadeWorktree(source)
    assert (tree.read("app"), tree.read("in/a"), tree.changed()) == ("app\n", "A\n", [])
    assert "no server" in tree.note


def test_a_branch_called_board_is_no_obstacle(source):
    source.run("branch", "board")
    tree = MadeWorktree(source)
    tree.commit({"app": "work\n"})
    assert tree.run("branch", "--show-current") == "agent-board/tree"
    assert len(removal.at_stake(source.git, tree.worktree).commits) == 1


def test_the_row_says_when_the_branch_is_behind_what_was_fetched(source, tmp_path):
    source.run("clone", source.root, tmp_path / "clone")
    clone = Repository(tmp_path / "clone")
    source.commit({"app": "newer\n"})
    assert MadeWorktree(clone, "before").note == ""
    clone.run("fetch")
    assert MadeWorktree(clone).note == "It started from main, which was 1 commit behind origin/main."


def test_a_submodule_has_the_users_settings_hooks_and_unpushed_commits(source, library):
    library.commit({"code": "unpushed\n"})
    source.commit({})
    library.run("config", "user.nickname", "inner")
    library.write({f"{library.git.path_of('hooks')}/commit-msg": '#!/bin/sh\necho Hooked >> "$1"'})
    tree = MadeWorktree(source, set_up=lambda tree: tree.write({"vendor/my lib/built": "made\n"}))
    inner = Repository(tree.root / "vendor/my lib")
    assert (tree.read("vendor/my lib/code"), tree.note, tree.at_stake()) == ("unpushed\n", "", [])
    for asked in (["config", "user.nickname"], ["remote", "-v"], ["rev-parse", "origin/main"]):
        assert inner.run(*asked) == library.run(*asked)
    inner.commit({"code": "work\n"})
    assert inner.run("show", "--format=%B", "--name-only").split() == ["Change", "Hooked", "code"]
    assert tree.committed() == ["vendor/my lib"]
    assert "git submodule update" in update_hint(source.git, "main", "board/tree")
    assert update_hint(source.git, "main^^", "main^^") is None


@pytest.mark.parametrize("commits_outside", [False, True])
def test_a_fork_has_its_sources_work_in_a_submodule(source, library, commits_outside):
    source.run("config", "submodule.recurse", "true")
    origin = MadeWorktree(source)
    inner = Repository(origin.root / "vendor/my lib")
    inner.commit({"code": "committed\n"})
    if commits_outside:
        origin.commit({})
    inner.write({"pending": "pending\n"})
    fork = MadeWorktree(source, "fork", seed=origin.seed(), set_up=lambda _: None)
    assert (fork.read("vendor/my lib/code"), fork.read("vendor/my lib/pending")) == (
        "committed\n",
        "pending\n",
    )
    assert (fork.note, fork.at_stake()) == ("", ["vendor/my lib"])


def test_a_submodule_that_the_user_left_out_stays_out(source, library):
    source.run("submodule", "deinit", "--all")
    tree = MadeWorktree(source)
    assert (tree.note, list((tree.root / "vendor/my lib").iterdir()), tree.changed()) == ("", [], [])


def test_a_submodule_that_cannot_be_had_is_a_note(source, library):
    source.run("update-index", "--cacheinfo", f"160000,{'1' * 40},vendor/my lib")
    source.run("commit", "-m", "A commit that nobody has")
    tree = MadeWorktree(source)
    assert "The submodule vendor/my lib is empty" in tree.note
    assert (tree.changed(), tree.committed()) == ([], [])
