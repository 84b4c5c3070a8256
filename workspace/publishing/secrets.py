"""Finds the secrets of the user's files that were copied into a worktree, such as .env, in other files."""

import re
from collections.abc import Iterator, Sequence
from pathlib import Path

from ...domain.errors import Code, Refusal
from ...domain.text import one_line
from ...domain.worktree import Worktree
from ..files import read_text
from ..runner import Git, GitFailed, reason_in

_CHARACTERS_READ = 1 << 16
# A value counts by its name, by its length and mix of characters, or by its place in an address or a key.
_NAMED = re.compile(
    r"""(?:key|token|secret|pass|pwd|credential)[\w.-]{0,60}["']?[ \t]*[=:][ \t]*["']?([^\s"',#]+)""",
    re.IGNORECASE,
)
_RANDOM = re.compile(r"(?<![A-Za-z0-9])(?=[A-Za-z]{0,200}\d)(?=\d{0,200}[A-Za-z])[A-Za-z0-9]{20,}")
_IN_ADDRESS = re.compile(r"://[^\s/:@]*:([^\s/@]+)@")
_LINE_OF_KEY = re.compile(r"PRIVATE KEY-----\s+(?:\S+\s+)?([A-Za-z0-9+/]{40,})")
# Any other value, such as "changeme", might be anywhere by chance, and counts only in a backup of its file.
_TELLING = re.compile(r"(?!\w+://)(?=.*\d)(?=.*[A-Za-z]).{8,}")
_MEANT_TO_BE_SHARED = re.compile(r"example|sample|template|dist|default|test", re.IGNORECASE)


def secrets_of(git: Git, worktree: Worktree, base: str, commits: Sequence[str]) -> list[str]:
    """Returns those of the secrets that are in one of the trees or `commits`, and that `base` lacks."""
    used = _grep(git, [each for each in _known(worktree) if "\0" not in each], commits, "-h", "-o")
    return sorted(set(used) - set(_grep(git, used, [base], "-h", "-o")))


def without_secrets(worktree: Worktree, text: str) -> str:
    """For a message that is made of a model's answer, which may well quote one."""
    for secret in sorted(_known(worktree), key=len, reverse=True):
        text = text.replace(secret, "[secret]")
    return text


def _known(worktree: Worktree) -> set[str]:
    found: set[str] = set()
    for text in _texts(worktree, worktree.copied):
        found |= set(filter(_TELLING.fullmatch, [*_NAMED.findall(text), *_IN_ADDRESS.findall(text)]))
        found |= {*_RANDOM.findall(text), *_LINE_OF_KEY.findall(text)}
    return found


def refuse_secrets(git: Git, worktree: Worktree, files: str, base: str) -> None:
    """Refuses the tree `files` if it has a secret that the commit `base` does not."""
    holders = _grep(git, secrets_of(git, worktree, base, [files]), [files], "-l")
    if paths := sorted(
        {*(each.removeprefix(f"{files}:") for each in holders), *_backups(git, worktree, files, base)}
    ):
        raise Refusal(
            f"{one_line(', '.join(paths), 300)} has a secret from a file that was copied from your checkout, "
            "such as .env. Have the session take it out, or `agent-board discard` that file.",
            Code.WRONG_STATE,
            files=paths[:1000],
        )


def _backups(git: Git, worktree: Worktree, files: str, base: str) -> Iterator[str]:
    """Yields the new files that are named after a copied one, and have one of its named values."""
    if not worktree.copied:
        return
    for path in git.names(
        "diff-tree", "-r", "-z", "--name-only", "--no-renames", "--diff-filter=A", base, files
    ):
        originals = [each for each in worktree.copied if Path(each).name in Path(path).name]
        if originals and not _MEANT_TO_BE_SHARED.search(Path(path).name):
            content = git.attempt("cat-file", "blob", f"{files}:{path}")[1]
            if any(
                each[0] in content for text in _texts(worktree, originals) for each in _NAMED.finditer(text)
            ):
                yield path


def _texts(worktree: Worktree, paths: Sequence[str]) -> list[str]:
    roots = (worktree.source, worktree.path)
    return [read_text(Path(root, path), _CHARACTERS_READ) for root in roots for path in paths]


def _grep(git: Git, texts: Sequence[str], trees: Sequence[str], *options: str) -> list[str]:
    if not (texts and trees):
        return []
    plain = (
        "--text",
        "--fixed-strings",
        "--no-color",
        "--no-line-number",
        "--no-column",
        "--no-recurse-submodules",
    )
    # On standard input, where no other process can read them.
    status, output, errors = git.attempt(
        "grep", *plain, *options, "-f", "-", *trees, "--", stdin="\n".join(texts)
    )
    if status > 1:
        raise GitFailed(reason_in(errors))
    return output.splitlines()
