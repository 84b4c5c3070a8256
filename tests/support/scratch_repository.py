"""Small git repositories for tests that need no supervisor."""

import os
import shutil
import subprocess
from pathlib import Path

from agent_board.workspace.own_git.exchange import exchange_around
from agent_board.workspace.runner import Git

VARIABLES = {
    "PATH": os.environ["PATH"],
    "GIT_CONFIG_NOSYSTEM": "1",
    "GIT_CONFIG_GLOBAL": os.devnull,
    "GIT_AUTHOR_NAME": "Test",
    "GIT_AUTHOR_EMAIL": "test@example.invalid",
    "GIT_COMMITTER_NAME": "Test",
    "GIT_COMMITTER_EMAIL": "test@example.invalid",
}


class Repository:
    """A checkout. A file's text may begin with "-> " for a symlink or "#!" for a program; None deletes it."""

    def __init__(self, root):
        self.root, self.git = root, Git(root, VARIABLES)

    @classmethod
    def create(cls, root, files):
        root.mkdir(parents=True)
        repository = cls(root)
        repository.run("init", "-b", "main", "--template=")
        repository.commit(files)
        return repository

    def run(self, *arguments):
        # As before a session's command.
        exchange_around(self.root, VARIABLES)
        done = subprocess.run(
            ["git", *map(str, arguments)], cwd=self.root, env=VARIABLES, capture_output=True
        )
        assert done.returncode == 0, done.stderr
        return os.fsdecode(done.stdout).rstrip("\n")

    def write(self, files):
        for name, text in files.items():
            path = self.root / name
            if path.is_symlink() or path.is_file():
                path.unlink()
            elif path.is_dir():
                shutil.rmtree(path)
            if text is None:
                continue
            path.parent.mkdir(parents=True, exist_ok=True)
            if text.startswith("-> "):
                path.symlink_to(text[3:])
            else:
                path.write_text(text)
                path.chmod(0o755 if text.startswith("#!") else 0o644)

    def commit(self, files):
        self.write(files)
        self.run("add", "-A")
        self.run("commit", "--allow-empty", "-m", "Change")

    def copy(self, root):
        return Repository(shutil.copytree(self.root, root, symlinks=True))

    def files(self):
        """Returns the mode and content of all that is in the checkout, folders included."""
        found = {}
        for parent, folders, files in os.walk(self.root):
            folders[:] = set(folders) - {".git"}
            for path in (Path(parent, name) for name in {*folders, *files} - {".git"}):
                content = path.readlink() if path.is_symlink() else path.is_file() and path.read_bytes()
                found[str(path.relative_to(self.root))] = (path.lstat().st_mode, content)
        return found

    def state(self):
        index = self.run("ls-files", "--stage", "-t")
        return self.files(), index, self.run("--no-optional-locks", "status", "--porcelain=2", "--branch")
