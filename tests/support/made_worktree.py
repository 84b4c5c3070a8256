"""Makes a worktree as the supervisor does, for tests that need no supervisor."""

from pathlib import Path

from agent_board.domain.session.parts.work import Work
from agent_board.domain.worktree import SetUpPeriod, Target, Worktree
from agent_board.workspace import furnishings
from agent_board.workspace.comparison import own_work
from agent_board.workspace.making import worktrees
from agent_board.workspace.publishing.committing import commit_pending
from agent_board.workspace.records.repository import Records
from agent_board.workspace.records.snapshots import take_seed
from agent_board.workspace.removing import removal
from attrs import evolve

from .scratch_repository import Repository


class MadeWorktree(Repository):
    """`set_up` is called with the new worktree. `note` is what its row would say."""

    def __init__(self, source, name="tree", *, main=None, seed=None, subfolder=".", set_up=None):
        root = Path(source.root.parent, "store", name)
        super().__init__(root)
        self.main = (main or source).git
        target = source.run("branch", "--show-current")
        planned = Worktree(
            str(root),
            f"board/{name}",
            source.run("rev-parse", "HEAD"),
            str(source.root),
            Target(target),
            seed=seed,
        )
        beginning = worktrees.choose_beginning(self.main, planned)
        worktrees.register(self.main, beginning.worktree, beginning.new_branch_at)
        if seed:
            self.records(seed.taken_from).lend_seed(seed)
        worktrees.check_out(self.main, beginning.worktree)
        began = (root / ".git").stat().st_ctime_ns
        furnished, complaint = worktrees.furnish(self.main, beginning.worktree, None, subfolder)
        if set_up:
            set_up(self)
            furnishings.record_changes(self.git)
        period = SetUpPeriod(began, worktrees.next_clock_tick(furnished))
        self.worktree = evolve(furnished, status="ready", set_up=period)
        self.note = " ".join(filter(None, (beginning.note, complaint)))

    def read(self, name):
        return (self.root / name).read_text()

    def changed(self):
        """Returns the paths that its row would count."""

        class Session:
            work = Work(
                str(self.root), str(self.main.folder), base=self.worktree.base, worktree=self.worktree
            )

        return sorted(change.path for change in own_work.changes(self.git, Session).paths)

    def at_stake(self):
        found = removal.at_stake(self.main, self.worktree)
        return sorted([*found.uncommitted, *found.unseen])

    def committed(self):
        """Commits what is pending, as a merge does. Returns the paths that would land."""
        tip = commit_pending(self.main, self.worktree, "Work")
        return self.main.names("diff", "--name-only", "-z", f"{self.worktree.target}...{tip}")

    def records(self, *also_in):
        checkouts = [str(self.root), *filter(None, also_in)]
        return Records.of(self.main, self.root.parent / "records", self.root.name, checkouts, None)

    def seed(self):
        return take_seed(self.records(), str(self.root), self.worktree.copied)

    def remove(self):
        removal.set_aside(self.worktree, "id")
        removal.unregister(
            self.main, self.worktree, self.main.commit(self.worktree.branch), operation_id="op"
        )
        removal.delete_set_aside(self.worktree)
