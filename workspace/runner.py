"""Running git through GitPython. Every call blocks: make it in a thread."""

import os
import shutil
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

from ..domain.errors import Refusal
from ..domain.text import one_line

# Hooks and submodule clones can be slow, but nothing may hang for ever.
_TIMEOUT = 600
# Set inside git's hooks, where they would aim every command at one repository.
_LOCATION = (
    "GIT_DIR",
    "GIT_WORK_TREE",
    "GIT_INDEX_FILE",
    "GIT_COMMON_DIR",
    "GIT_PREFIX",
    "GIT_OBJECT_DIRECTORY",
)
_ALWAYS = {"GIT_TERMINAL_PROMPT": "0", "GIT_OPTIONAL_LOCKS": "0", "GIT_EDITOR": "true"}


class GitFailed(Refusal):
    """Its text is git's reason."""


class Git:
    def __init__(self, folder: str | Path, variables: Mapping[str, str]) -> None:
        self.folder = Path(folder)
        self._variables = {
            name: value for name, value in variables.items() if name not in _LOCATION
        } | _ALWAYS

    def at(self, folder: str | Path) -> "Git":
        return Git(folder, self._variables)

    def attempt(self, *arguments: str, stdin: str = "") -> tuple[int, str, str]:
        # Without this, importing GitPython fails where git is not on the supervisor's own PATH.
        os.environ.setdefault("GIT_PYTHON_REFRESH", "quiet")
        import git

        # GitPython adds to the supervisor's environment, and hooks must see the session's alone.
        unset = [word for name in os.environ.keys() - self._variables.keys() for word in ("-u", name)]
        command = [
            "/usr/bin/env",
            *unset,
            "git",
            "-C",
            str(self.folder),
            "-c",
            "core.quotePath=false",
            *arguments,
        ]
        with tempfile.TemporaryFile() as source:
            source.write(os.fsencode(stdin))
            source.seek(0)
            status, output, errors = git.Git("/").execute(
                command,
                istream=source,
                env=self._variables,
                with_extended_output=True,
                with_exceptions=False,
                kill_after_timeout=_TIMEOUT,
            )
        return status, str(output), errors

    def __call__(self, *arguments: str, stdin: str = "") -> str:
        status, output, errors = self.attempt(*arguments, stdin=stdin)
        if status:
            lines = [
                line
                for line in (errors or output).splitlines()
                if not line.startswith(("hint:", "Preparing", "Aborting"))
            ]
            reason = " ".join(lines).removeprefix("fatal: ").removeprefix("error: ")
            raise GitFailed(one_line(reason, 600).rstrip(".") or f"git exited with status {status}")
        return output

    def maybe(self, *arguments: str) -> str | None:
        status, output, _ = self.attempt(*arguments)
        return None if status else output

    def names(self, *arguments: str) -> list[str]:
        """For a command that was given -z."""
        return [name for name in self(*arguments).split("\0") if name]

    def commit(self, name: str) -> str | None:
        return self.maybe("rev-parse", "--quiet", "--verify", "--end-of-options", f"{name}^{{commit}}")

    def contains(self, descendant: str, ancestor: str) -> bool:
        return self.maybe("merge-base", "--is-ancestor", ancestor, descendant) is not None

    @contextmanager
    def scratch_index(self) -> Iterator["Git"]:
        """A git whose staging the checkout never sees."""
        index = self.folder / self("rev-parse", "--git-path", "index")
        with tempfile.TemporaryDirectory() as folder:
            scratch = self.at(self.folder)
            scratch._variables["GIT_INDEX_FILE"] = f"{folder}/index"
            if index.exists():
                # With its time, which git compares with the files' own.
                shutil.copy2(index, f"{folder}/index")
            yield scratch
