"""Finds the secrets of the user's files that were copied into a worktree, such as .env, in other files."""

import re
from collections.abc import Sequence
from pathlib import Path

from ...domain.errors import Code, Refusal
from ...domain.text import one_line
from ...domain.worktree import Worktree
from ..files import read_text
from ..runner import Git, GitFailed, reason_in

_CHARACTERS_READ = 1 << 16
# A value counts by the name that it is given, by its place in an address, or as a line of a key.
_NAMED = re.compile(
    r"\b[\w.-]{0,60}(?:key|token|secret|passw(?:or)?d|pass|pwd|credential)s?"
    r"""["']?[ \t]*[=:][ \t]*["']?([^\s"',#]+)""",
    re.IGNORECASE,
)
_IN_ADDRESS = re.compile(r"://[^\s/:@]*:[^\s/@]+@[\w.-]+")
_LINE_OF_KEY = re.compile(r"PRIVATE KEY-----\s+(?:\S+\s+)?([A-Za-z0-9+/]{40,})")
# A shorter value, or a plain word, might be anywhere by chance, and so counts only with its name.
_TELLING = re.compile(r"(?=.*\d)(?=.*[A-Za-z]).{8,}|.{20,}")


def secrets_of(git: Git, worktree: Worktree, base: str, commits: Sequence[str]) -> list[str]:
    """Returns those of the secrets that are in one of the trees or `commits`, and that `base` lacks."""
    found: set[str] = set()
    for root in (worktree.source, worktree.path):
        for text in (read_text(Path(root, path), _CHARACTERS_READ) for path in worktree.copied):
            found |= {each[1] if _TELLING.fullmatch(each[1]) else each[0] for each in _NAMED.finditer(text)}
            found |= {*_IN_ADDRESS.findall(text), *_LINE_OF_KEY.findall(text)}
    used = _grep(git, [each for each in found if "\0" not in each], commits, "-h", "-o")
    return sorted(set(used) - set(_grep(git, used, [base], "-h", "-o")))


def refuse_secrets(git: Git, worktree: Worktree, files: str, base: str) -> None:
    """Refuses the tree `files` if it has a secret that the commit `base` does not."""
    if holders := _grep(git, secrets_of(git, worktree, base, [files]), [files], "-l"):
        paths = [each.removeprefix(f"{files}:") for each in holders]
        raise Refusal(
            f"{one_line(', '.join(paths), 300)} has a secret from a file that was copied from your checkout, "
            "such as .env. Have the session take it out, or `agent-board discard` that file.",
            Code.WRONG_STATE,
            files=paths[:1000],
        )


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
