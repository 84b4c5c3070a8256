"""What conflicts with a target and what has arrived in it, on real repositories."""

import shutil

import pytest
from agent_board.domain.errors import Refusal
from agent_board.domain.session.parts.landing import Basis, Comparison, LandedWork
from agent_board.domain.worktree import Target, Worktree
from agent_board.workspace.comparison.branch_tips import BranchTips
from agent_board.workspace.comparison.comparing import compare
from agent_board.workspace.comparison.lost_landings import follow
from agent_board.workspace.making import worktrees
from agent_board.workspace.removing.retiring import retire_purged
from support.scratch_repository import Repository

BRANCH = "board/work"


def lines(**changed):
    """Returns twenty lines, of which `l3="x"` replaces the third."""
    return "".join(f"{changed.get(f'l{n}', f'line {n}')}\n" for n in range(1, 21))


class Scene:
    """The user's checkout, and a session's worktree."""

    def __init__(self, folder):
        self.main = Repository.create(folder / "main", {"app.txt": lines(), "src/lib.txt": "lib\n" * 9})
        self.work = Repository(folder / "work")
        self.worktree = Worktree(
            str(self.work.root), BRANCH, self.tip, str(self.main.root), Target("main"), "ready"
        )
        worktrees.register(self.main.git, self.worktree, self.tip)
        worktrees.check_out(self.main.git, self.worktree)

    @property
    def tip(self):
        return self.main.run("rev-parse", "main")

    def compare(self, **last):
        branch_tip = self.main.git.commit(BRANCH)
        basis = Basis(0, self.worktree.base, self.tip, branch_tip, may_have_landed=True)
        return compare(self.main.git, self.worktree, basis, Comparison(**last), {})

    def purge(self):
        retire_purged(self.main.git, self.worktree, "op", "id", force=False)
        assert not self.work.root.exists()

    def purge_is_refused(self):
        with pytest.raises(Refusal, match="would destroy") as refusal:
            self.purge()
        return refusal.value.details

    def work_in_two_commits(self):
        self.work.commit({"app.txt": lines(l3="work"), "new.bin": "\0one"})
        self.work.commit({"app.txt": lines(l3="work", l9="more"), "src/lib.txt": None})

    def squash(self):
        self.main.run("merge", "--squash", BRANCH)
        self.main.commit({})


@pytest.fixture
def scene(tmp_path):
    return Scene(tmp_path)


@pytest.mark.parametrize(
    ("work", "main", "conflicts"),
    [
        ({"app.txt": lines(l3="work")}, {"app.txt": lines(l3="main")}, ("app.txt",)),
        ({"app.txt": lines(l3="work")}, {"app.txt": lines(l15="main")}, ()),
        ({"app.txt": lines(l3="work")}, {"other.txt": "main\n"}, ()),
        ({"app.txt": lines(l3="work")}, {"app.txt": None}, ("app.txt",)),
        ({"app.txt": lines(l3="work")}, {"app.txt": None, "moved.txt": lines(l3="main")}, ("moved.txt",)),
        ({"-né w\n*.txt": "work\n"}, {"-né w\n*.txt": "main\n"}, ("-né w\n*.txt",)),
        ({"a.bin": "\0work"}, {"a.bin": "\0main"}, ("a.bin",)),
        ({"src/new.txt": "work\n"}, {"src/lib.txt": None, "lib/lib.txt": "lib\n" * 9}, ("lib/new.txt",)),
        ({"docs": "work\n"}, {"docs/index.md": "main\n"}, ("docs",)),
    ],
)
def test_uncommitted_work_conflicts_as_a_merge_would_and_no_trace_is_left(scene, work, main, conflicts):
    scene.work.write(work)
    scene.main.commit(main)
    before = scene.main.files(), scene.work.files(), Repository(scene.main.root / ".git").files()
    found = scene.compare()
    assert (found.conflicts, found.arrived_in) == (conflicts, None)
    assert (scene.main.files(), scene.work.files(), Repository(scene.main.root / ".git").files()) == before


def test_a_conflict_that_is_being_resolved_stays_until_its_markers_are_gone(scene):
    scene.work.commit({"app.txt": lines(l3="work")})
    scene.main.commit({"app.txt": lines(l3="main")})
    scene.work.git.attempt("merge", "main")
    assert scene.compare().conflicts == ("app.txt",)
    scene.work.write({"app.txt": lines(l3="both")})
    assert scene.compare().conflicts == ()


def test_a_worktree_whose_folder_is_gone_is_compared_by_its_branch(scene):
    scene.work.commit({"app.txt": lines(l3="work")})
    scene.main.commit({"app.txt": lines(l3="main")})
    shutil.rmtree(scene.work.root)
    assert scene.compare().conflicts == ("app.txt",)


def merge(scene):
    scene.main.run("merge", "--no-ff", "-m", "Merge", BRANCH)


def cherry_pick(scene):
    scene.main.run("cherry-pick", f"{BRANCH}~", BRANCH)


def rebase(scene):
    scene.work.run("rebase", "main")
    scene.main.run("merge", "--ff-only", BRANCH)


def apply_uncommitted(scene):
    scene.main.git("apply", stdin=scene.work.run("diff", "--binary", scene.worktree.base) + "\n")
    scene.main.commit({"unrelated.txt": "in the same commit\n"})
    scene.work.run("reset", scene.worktree.base)


@pytest.mark.parametrize("land", [merge, Scene.squash, cherry_pick, rebase, apply_uncommitted])
def test_work_is_seen_to_have_landed_in_any_way_and_can_then_be_purged(scene, land):
    scene.work_in_two_commits()
    scene.main.commit({"app.txt": lines(l15="earlier")})
    assert scene.compare().arrived_in is None
    land(scene)
    landed = scene.tip
    assert scene.compare().arrived_in == landed
    scene.main.commit({"app.txt": lines(l3="rewritten", l15="earlier"), "new.bin": "\0two"})
    found = scene.compare()
    assert (found.arrived_in, found.conflicts) == (landed, ())
    scene.purge()


def test_work_has_landed_if_its_conflict_was_resolved_by_keeping_both_sides(scene):
    scene.work.write({"app.txt": lines() + "work\n"})
    scene.main.commit({"app.txt": lines() + "main\n"})
    assert scene.compare().conflicts == ("app.txt",)
    scene.main.commit({"app.txt": lines() + "main\nwork\n"})
    assert scene.compare().arrived_in == scene.tip


@pytest.mark.parametrize(
    ("work", "main"),
    [
        # The same line, but elsewhere.
        (lines(l3="line 3\nsame"), lines(l3="line 3\nmain", l15="line 15\nsame")),
        # The line that the work replaces is still there.
        (lines(l3="work"), lines(l3="line 3\nwork")),
        # Only one of two changes.
        (lines(l3="line 3\nwork", l9="more"), lines(l3="line 3\nmain\nwork")),
        # The work deletes what the target changes.
        (lines().replace("line 3\n", ""), lines(l3="main")),
        (lines(l3="  work"), lines(l3="work")),
    ],
)
def test_work_that_only_resembles_the_target_has_not_landed(scene, work, main):
    scene.work.commit({"app.txt": work})
    scene.main.commit({"app.txt": main})
    assert scene.compare().arrived_in is None
    assert scene.purge_is_refused()["commits"]


def test_more_work_than_arrived_has_not_landed_and_a_purge_names_only_that(scene):
    scene.work_in_two_commits()
    scene.main.run("cherry-pick", f"{BRANCH}~")
    assert scene.compare().arrived_in is None
    assert scene.purge_is_refused()["commits"]
    scene.main.run("cherry-pick", "-x", BRANCH)
    scene.main.run("commit", "--amend", "-m", "Reworded")
    scene.work.write({"later.txt": "more\n"})
    assert scene.compare().arrived_in is None
    assert scene.purge_is_refused() == {"files": ["later.txt"], "commits": []}


def test_a_nested_repository_or_an_ignored_file_still_stops_a_purge(scene):
    scene.work.commit({".gitignore": "notes.md\n"})
    scene.squash()
    scene.work.write({"notes.md": "mine\n"})
    assert scene.purge_is_refused() == {"files": ["notes.md"], "commits": []}
    scene.work.write({"notes.md": None, "inner/file.txt": "mine\n"})
    scene.work.run("init", "inner")
    assert scene.compare().arrived_in is None
    assert scene.purge_is_refused()["files"] == ["inner/"]


def test_commits_are_not_purged_because_the_files_are_back_at_the_base(scene):
    scene.work.commit({"app.txt": lines(l3="work")})
    scene.work.write({"app.txt": lines()})
    scene.main.commit({"app.txt": lines(l15="main")})
    assert scene.compare().arrived_in is None
    assert scene.purge_is_refused()["commits"]


def test_a_squash_that_was_reverted_has_not_landed(scene):
    scene.work_in_two_commits()
    scene.squash()
    landed = scene.tip
    scene.main.run("revert", "--no-edit", "HEAD")
    assert scene.compare(arrived_in=landed).arrived_in is None


def test_a_branch_that_was_landed_and_deleted_is_known_by_its_last_commit(scene):
    scene.work_in_two_commits()
    last_commit = scene.work.run("rev-parse", "HEAD")
    scene.squash()
    shutil.rmtree(scene.work.root)
    scene.main.run("worktree", "prune")
    scene.main.run("branch", "-D", BRANCH)
    assert scene.compare(last_commit=last_commit).arrived_in == scene.tip


def test_branches_are_read_only_after_a_move_even_a_packed_one(scene, monkeypatch):
    branches, git = BranchTips(), scene.main.git

    def read():
        tips = branches.read_if_moved(git, ("refs/heads/main", "refs/heads/board"))
        return tips and {ref.removeprefix("refs/heads/"): commit for ref, commit in tips.items()}

    assert read() == {"main": scene.tip, BRANCH: scene.tip}
    scene.main.run("pack-refs", "--all")
    read()
    scene.main.commit({"a": "a"})
    scene.main.run("pack-refs", "--all")
    assert read()["main"] == scene.tip
    scene.work.commit({"b": "b"})
    assert read()[BRANCH] == scene.work.run("rev-parse", "HEAD")
    shutil.rmtree(scene.main.root)
    assert read() == {}
    monkeypatch.setattr(git, "attempt", None)
    assert read() is None


@pytest.mark.parametrize("was_kept", [True, False])
def test_reset_work_is_the_worktrees_again_only_if_its_branch_has_it(scene, was_kept):
    before = scene.tip
    scene.work_in_two_commits()
    scene.squash()
    work = LandedWork(before, scene.tip)
    assert follow(scene.main.git, None, scene.worktree, work, work.after) is None
    scene.main.run("reset", "--hard", before)
    if not was_kept:
        scene.work.run("reset", "--hard", before)
    assert follow(scene.main.git, None, scene.worktree, work, work.after).base == (
        before if was_kept else None
    )
