"""Refuses work that has a conflict which nobody has resolved, whoever committed it.

Files may well have markers of their own, as a test of a merge tool does. So new ones count only if git says
that the file is unmerged, if they lack their partner, or if they hold lines that used to be outside them.
"""

import os
import re
from collections.abc import Sequence

from ...domain.errors import Code, Refusal
from ...domain.text import one_line
from ..runner import Git

_MARKER = re.compile(r"^(?:<{7,}|>{7,}) .*$", re.MULTILINE)
_BLOCK = re.compile(
    r"^(<{3,}) [^\n]*\n(.*?)^(?:\|{3,} .*?^)?={3,}\n(.*?)^>{3,} [^\n]*$", re.MULTILINE | re.DOTALL
)
_VERSIONS_READ = 30


def refuse_unmerged(tree: Git) -> None:
    """Refuses while git has a conflict open that shows no decision, as staging would pass it off as one."""
    stages: dict[str, dict[str, str]] = {}
    for entry in tree.names("ls-files", "-z", "--unmerged"):
        facts, path = entry.split("\t", 1)
        # Stage 1 is the common ancestor, and 2 and 3 are the two sides.
        stages.setdefault(path, {})[facts.split()[2]] = facts.split()[1]
    marked = []
    for path, blobs in stages.items():
        file = tree.folder / path
        content = file.read_bytes() if file.is_file() else b"\0"
        text, sides = _plain(os.fsdecode(content)), [blobs[stage] for stage in "23" if stage in blobs]
        known = "\n".join(_text(tree, side) for side in sides)
        has_new_block = _BLOCK.search(text) and not _BLOCK.search(known)
        if has_new_block or set(_MARKER.findall(text)) - set(_MARKER.findall(known)):
            marked.append(path)
        # Git writes no markers for a deleted side, nor where it takes the file for binary.
        elif len(sides) < 2 or b"\0" in content[:8000] or _is_as_git_left_it(tree, path, *sides):
            raise Refusal(
                f"The conflict in {path} is not resolved. Have the session decide it, and `git add` it.",
                Code.WRONG_STATE,
            )
    _refuse(marked)


def refuse_markers(git: Git, files: str, tips: Sequence[str], base: str) -> None:
    """Looks at the tree `files`, which is to be committed on the commits `tips`."""
    options = ("-r", "-z", "--name-only", "--no-renames", "--text", "--diff-filter=AM", "-G^(<{3,}|>{7,}) ")
    paths = git.names("diff-tree", *options, base, files)
    # The file may have been renamed since.
    gone = (
        git.names("diff-tree", "-r", "-z", "--name-only", "--no-renames", "--diff-filter=D", base, files)
        if paths
        else []
    )
    names = gone[:_VERSIONS_READ]
    _refuse([path for path in paths if _has_conflict(git, [path, *names], files, tips, base)])


def _has_conflict(git: Git, names: list[str], files: str, tips: Sequence[str], base: str) -> bool:
    """`names` are the file's path, and those that it may have had."""
    text = _text(git, f"{files}:{names[0]}")
    earlier = "".join(_text(git, f"{base}:{name}") for name in names)
    outside = "\n" + _BLOCK.sub("", text)
    if set(_MARKER.findall(outside)) - set(_MARKER.findall(earlier)):
        return True
    blocks = [block for block in _BLOCK.finditer(text) if block[0] not in earlier]
    if any(re.search(">>>>>>> refs/(heads|remotes)/", block[0]) for block in blocks):
        return True
    sides = {f"\n{side}" for block in blocks for side in block.groups()[1:] if side.strip()}
    for name in names if sides else ():
        log = ("rev-list", "--full-history", f"-{_VERSIONS_READ}", *tips, base, "--", f":(literal){name}")
        for commit in git(*log).split():
            version = "\n" + _BLOCK.sub("", _text(git, f"{commit}:{name}"))
            if any(version.count(side) > outside.count(side) for side in sides):
                return True
    return False


def _is_as_git_left_it(tree: Git, path: str, ours: str, theirs: str) -> bool:
    attributes = tree("check-attr", "-z", "merge", "--", path).split("\0")
    is_binary = "\0" in tree.attempt("cat-file", "blob", theirs)[1][:8000]
    has_no_markers = is_binary or attributes[2] not in ("unspecified", "set", "text")
    return has_no_markers and tree("hash-object", "--", path) == ours


def _text(git: Git, blob: str) -> str:
    return _plain(git.attempt("cat-file", "blob", blob)[1]) + "\n"


def _plain(text: str) -> str:
    """Makes markers readable in UTF-16, and with CRLF."""
    return text.replace("\0", "").replace("\r\n", "\n")


def _refuse(paths: list[str]) -> None:
    if paths:
        raise Refusal(
            f"Conflict markers are still in {one_line(', '.join(paths), 600)}. "
            "Have the session resolve them.",
            Code.WRONG_STATE,
        )
