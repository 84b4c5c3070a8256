"""Runs git. Every call blocks, so the supervisor makes them in threads.

Look-ups go through GitPython. Any other command may run the user's hooks or filters, and GitPython would
wait for whatever those leave in the background, force the C locale on them, and could not be interrupted.
So such a command is a plain process in a Unix session of its own, with its output in a file.

In the worktree of a fenced or confined session, such a command is enclosed as the session is, since that may
have rewritten a hook or a filter.
"""

import json
import os
import re
import shutil
import signal
import subprocess
import tempfile
import threading
import time
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO

from ..domain.confinement.enclosure import Enclosure
from ..domain.environment import without_git_location
from ..domain.errors import Code, Refusal
from ..domain.text import one_line
from .confinement import bubblewrap
from .confinement.git_commands import RUN_NO_PROGRAM, enclosed_git, only_lists_files
from .durability import flush_objects
from .git_folders import git_folder, shared_git_folder
from .own_git.exchange import exchange
from .own_git.folder import OwnGit
from .own_git.plain_git import DURABLY

# Hooks and submodule clones can be slow, but nothing may hang for ever.
_TIMEOUT = 600
_ALWAYS = {"GIT_TERMINAL_PROMPT": "0", "GIT_OPTIONAL_LOCKS": "0", "GIT_EDITOR": "true"}
# Each checkout has these files of its own, which are asked for several times in every run.
_IN_OWN_FOLDER = ("index", "MERGE_HEAD")
# The board gives these commands no ref but HEAD, and they move none.
_ABOUT_FILES = ("add", "config", "diff", "ls-files", "read-tree", "status", "update-index", "write-tree")
# The variables whose names begin like this can change the answer to a look-up.
_HEEDED = re.compile(r"GIT_(?!PYTHON_|SSL_)|HOME$|XDG_CONFIG_HOME$|SUDO_UID$|EMAIL$|PATH$")
_NOT_FOUND = 127, "", "git was not found on the PATH"
_SETTINGS = ("-c", "core.quotePath=false", *DURABLY)
# With these, the same commit can be made again.
AT_A_FIXED_TIME = dict.fromkeys(("GIT_AUTHOR_DATE", "GIT_COMMITTER_DATE"), "@0 +0000")
# Variables for a commit that is on none of the user's branches. They may have given git no name.
OWN_IDENTITY = {
    f"GIT_{role}_{field}": value
    for role in ("AUTHOR", "COMMITTER")
    for field, value in (("NAME", "agent-board"), ("EMAIL", "agent-board@localhost"))
}


class GitFailed(Refusal):
    """Its text is git's own reason."""

    def __init__(self, reason: str) -> None:
        super().__init__(reason, Code.GIT_FAILED)


class Interrupted(BaseException):
    """The leash was pulled. It is no Exception, so that nothing mistakes it for an answer from git."""


class _Watchdog:
    """Ends each process that outlasts the timeout. A timer thread for each would slow every command."""

    def __init__(self) -> None:
        self._deadlines: dict[subprocess.Popen[bytes], float] = {}
        self._lock = threading.Lock()
        self._is_awake = False

    @contextmanager
    def watching(self, process: subprocess.Popen[bytes]) -> Iterator[None]:
        with self._lock:
            self._deadlines[process] = time.monotonic() + _TIMEOUT
            if not self._is_awake:
                self._is_awake = True
                threading.Thread(target=self._watch, daemon=True).start()
        try:
            yield
        finally:
            with self._lock:
                del self._deadlines[process]

    def _watch(self) -> None:
        while True:
            time.sleep(1)
            with self._lock:
                if not self._deadlines:
                    self._is_awake = False
                    return
                overdue = [each for each, deadline in self._deadlines.items() if deadline < time.monotonic()]
            for process in overdue:
                # On this signal git removes its lock files.
                _signal_group(process, signal.SIGTERM)


_WATCHDOG = _Watchdog()


class Leash:
    """Lets another thread see which git command is running, and end it."""

    def __init__(self) -> None:
        # The subcommand that is running, such as "commit".
        self.command: str | None = None
        self._processes: set[subprocess.Popen[bytes]] = set()
        self._pulled = False
        # A leash lasts for one job, and so long no commit's history changes.
        self.merge_bases: dict[tuple[str, ...], str] = {}

    def pull(self) -> None:
        """Ends the running commands with their hooks. They and all later ones raise `Interrupted`."""
        self._pulled = True
        for process in self._processes.copy():
            _signal_group(process, signal.SIGTERM)

    def check(self) -> None:
        if self._pulled:
            raise Interrupted

    def wait_for(self, process: subprocess.Popen[bytes], command: str, *, is_confined: bool = False) -> int:
        """Returns the exit status of a process that leads a group of its own."""
        self._processes.add(process)
        self.command = command
        if self._pulled:
            self.pull()
        with _WATCHDOG.watching(process):
            status = process.wait()
        self._processes.remove(process)
        self.command = None
        if is_confined:
            status = bubblewrap.exit_status(status)
        if status < 0:
            _signal_group(process, signal.SIGKILL)
        self.check()
        if status < 0:
            # Or a caller that reads the status as yes or no would take this for a no.
            raise GitFailed(f"git {command} was killed, or took over {_TIMEOUT} s")
        return status


class Git:
    """Git in one folder and one environment."""

    def __init__(self, folder: str | Path, variables: Mapping[str, str]) -> None:
        self.folder = Path(folder)
        self.leash = Leash()
        self._variables = without_git_location(variables) | _ALWAYS
        self._options: tuple[str, ...] = ()
        # Further variables for commands in certain folders. See `borrowing`.
        self._in_folders: Mapping[Path, Mapping[str, str]] = {}

    @property
    def variables(self) -> Mapping[str, str]:
        return self._variables

    def at(self, folder: str | Path) -> "Git":
        """Returns git in another folder, on the same leash."""
        other = Git(folder, self._variables)
        other.leash, other._options, other._in_folders = self.leash, self._options, self._in_folders
        return other

    def with_files_in(self, folder: Path, index: Path) -> "Git":
        """Returns git in the same repository, with the same objects, but among other files."""
        other = self.at(folder)
        places = {"GIT_WORK_TREE": str(folder), "GIT_INDEX_FILE": str(index)}
        other._variables = self._environment | places | {"GIT_DIR": self("rev-parse", "--absolute-git-dir")}
        return other

    def in_environment(self, variables: Mapping[str, str]) -> "Git":
        """Returns git with these variables in place of its own, on the same leash."""
        other = Git(self.folder, variables)
        other.leash = self.leash
        return other

    def unleashed(self) -> "Git":
        """Returns this git on a new leash, to tidy up with after the old one was pulled."""
        return Git(self.folder, self._variables)

    def using(self, *settings: str, **variables: str) -> "Git":
        """Returns this git with further `name=value` settings and environment variables."""
        other = self.at(self.folder)
        other._variables = self._variables | variables
        other._options += tuple(word for setting in settings for word in ("-c", setting))
        return other

    def borrowing(self, *objects: Path, writing_to: Path | None = None, also_in: Iterable[str] = ()) -> "Git":
        """Returns this git with further folders of objects to read, and perhaps another for new ones.

        That holds here and in the checkouts `also_in`, but in no other folder, which may be a submodule.
        """
        quoted = (json.dumps(str(each), ensure_ascii=False) for each in objects if each.is_dir())
        variables = {"GIT_ALTERNATE_OBJECT_DIRECTORIES": os.pathsep.join(quoted)}
        variables |= {"GIT_OBJECT_DIRECTORY": str(writing_to)} if writing_to else {}
        other = self.using()
        other._in_folders = dict.fromkeys((self.folder, *map(Path, also_in)), variables)
        return other

    def __call__(self, *arguments: str, stdin: str | Path = "", into: IO[bytes] | None = None) -> str:
        """Returns the command's output without its last newline, or raises `GitFailed`."""
        status, output, errors = self.attempt(*arguments, stdin=stdin, into=into)
        if status:
            raise GitFailed(reason_in(errors or output) or f"git {arguments[0]} exited with status {status}")
        return output

    def attempt(
        self, *arguments: str, stdin: str | Path = "", into: IO[bytes] | None = None
    ) -> tuple[int, str, str]:
        """Returns the command's exit status, output and error output.

        Its input can come from the file at a path, and its output can go `into` a file.
        """
        self.leash.check()
        if arguments[0] in ("update-ref", "branch"):
            self._flush_objects()
        words = [*self._command(), *arguments]
        enclosure = self._exchange(reads_refs=arguments[0] not in _ABOUT_FILES)
        is_confined = enclosure is not None and arguments[0] not in RUN_NO_PROGRAM
        if is_confined and only_lists_files(arguments):
            words, is_confined = [*self._command(), "-c", "core.fsmonitor=false", *arguments], False
        if enclosure and is_confined:
            with _as_git_failure():
                words = enclosed_git(words, enclosure, self._environment)
        outcome = self._run(words, arguments[0], stdin, into, is_confined=is_confined)
        if arguments[0] not in (*_ABOUT_FILES, *RUN_NO_PROGRAM):
            self._exchange(reads_refs=False)
        return outcome

    def _flush_objects(self) -> None:
        """No ref may point to anything that is not on disk, whoever wrote that."""
        with suppress(OSError, RuntimeError):
            flush_objects(shared_git_folder(self.folder) / "objects")

    def _exchange(self, *, reads_refs: bool) -> Enclosure | None:
        """In a worktree of the board's, brings it in step with the repository and returns its enclosure."""
        own = OwnGit.around(self.folder)
        # A verb that is run from behind the fence is enclosed already, and could not write there.
        if own is None or not os.access(own.home, os.W_OK):
            return None
        with _as_git_failure():
            return exchange(own, self._variables, reads_refs=reads_refs).enclosure

    @property
    def _environment(self) -> dict[str, str]:
        return {**self._in_folders.get(self.folder, {}), **self._variables}

    def _run(
        self, words: list[str], name: str, stdin: str | Path, into: IO[bytes] | None, *, is_confined: bool
    ) -> tuple[int, str, str]:
        with (
            stdin.open("rb") if isinstance(stdin, Path) else tempfile.TemporaryFile() as source,
            tempfile.TemporaryFile() as output,
            tempfile.TemporaryFile() as errors,
        ):
            if isinstance(stdin, str):
                source.write(os.fsencode(stdin))
                source.seek(0)
            try:
                process = subprocess.Popen(
                    words,
                    stdin=source,
                    stdout=into or output,
                    stderr=errors,
                    cwd="/",
                    env=self._environment,
                    start_new_session=True,
                )
            except FileNotFoundError:
                return _NOT_FOUND
            status = self.leash.wait_for(process, name, is_confined=is_confined)
            return status, _text_in(output), _text_in(errors)

    def names(self, *arguments: str, stdin: str = "") -> list[str]:
        """Runs a command that prints NUL-separated entries, and returns them."""
        return [name for name in self(*arguments, stdin=stdin).split("\0") if name]

    def query(self, *arguments: str) -> tuple[int, str, str]:
        """Like `attempt`, for a quick look-up that runs no hook or filter. Its errors are in English."""
        self.leash.check()
        self._exchange(reads_refs=arguments[0] not in _ABOUT_FILES)
        # Without this, importing GitPython fails where git is not on the supervisor's own PATH.
        os.environ.setdefault("GIT_PYTHON_REFRESH", "quiet")
        import git

        # GitPython adds to the supervisor's environment, and git must heed the session's alone.
        foreign = [name for name in os.environ.keys() - self._environment.keys() if _HEEDED.match(name)]
        # Going through env takes a third longer.
        unsetting = ["/usr/bin/env", *(word for name in foreign for word in ("-u", name))] if foreign else []
        try:
            status, output, errors = git.Git("/").execute(
                [*unsetting, *self._command(), *arguments],
                env=self._environment | {"LC_ALL": "C"},
                with_extended_output=True,
                with_exceptions=False,
                kill_after_timeout=_TIMEOUT,
                start_new_session=True,
            )
        except git.GitCommandNotFound:
            return _NOT_FOUND
        if status < 0:
            raise GitFailed(f"git {arguments[0]} was killed")
        return status, str(output), errors

    def look_up(self, *arguments: str) -> str | None:
        """Returns the output of a `query`, or None if git has no answer."""
        status, output, _ = self.query(*arguments)
        return None if status else output

    def commit(self, name: str) -> str | None:
        """Returns the id of the commit that a name stands for, if there is one."""
        return self.look_up("rev-parse", "--quiet", "--verify", "--end-of-options", f"{name}^{{commit}}")

    def users_commit(self, ref: str) -> str | None:
        """Like `commit`, but in a worktree it asks the user's repository, as a session can move its copy."""
        own = OwnGit.beside(self.folder)
        return (self.at(own.ties().project) if own.exists else self).commit(ref)

    def merge_base(self, *commits: str) -> str | None:
        """Returns the newest commit that the first has in common with the others, all given by their ids."""
        known = self.leash.merge_bases
        if commits not in known and (found := self.look_up("merge-base", *commits)):
            known[commits] = found
        return known.get(commits)

    def contains(self, descendant: str, ancestor: str) -> bool:
        return self.look_up("merge-base", "--is-ancestor", ancestor, descendant) is not None

    def path_of(self, name: str) -> Path:
        """Returns where git keeps one of its own files for this checkout, such as "index" or "hooks"."""
        if name in _IN_OWN_FOLDER and "GIT_INDEX_FILE" not in self._variables:
            # From a folder below the checkout's root, only git can tell.
            with suppress(OSError, RuntimeError, ValueError):
                if ((own := git_folder(self.folder)) / "HEAD").is_file():
                    return own / name
        return Path(self("rev-parse", "--path-format=absolute", "--git-path", name))

    @contextmanager
    def scratch_index(self) -> Iterator["Git"]:
        """Yields git with a copy of the index, so that the checkout never sees what it stages."""
        index = self.path_of("index")
        with tempfile.TemporaryDirectory() as folder:
            if index.exists():
                # With its time, which git compares with the files' own.
                shutil.copy2(index, f"{folder}/index")
            yield self.using(GIT_INDEX_FILE=f"{folder}/index")

    def _command(self) -> list[str]:
        return ["git", "-C", str(self.folder), *_SETTINGS, *self._options]


def reason_in(errors: str) -> str:
    """Returns git's complaint as one line, without its hints."""
    lines = [line for line in errors.splitlines() if not line.startswith(("hint:", "Preparing", "Aborting"))]
    return one_line(" ".join(lines).removeprefix("fatal: ").removeprefix("error: "), 600).rstrip(".")


@contextmanager
def _as_git_failure() -> Iterator[None]:
    try:
        yield
    except (Refusal, OSError) as error:
        raise GitFailed(str(error).rstrip(".")) from None


def _text_in(file: IO[bytes]) -> str:
    file.seek(0)
    return os.fsdecode(file.read()).removesuffix("\n")


def _signal_group(process: subprocess.Popen[bytes], number: int) -> None:
    # Bubblewrap is spared, so that git is still waited for while it removes its lock files.
    if number == signal.SIGTERM and bubblewrap.terminate_inside(process.pid):
        return
    with suppress(ProcessLookupError, PermissionError):
        os.killpg(process.pid, number)
