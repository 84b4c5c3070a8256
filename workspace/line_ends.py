"""Finds the files that git shows as modified only because they were committed before a rule on line ends."""

import hashlib
from contextlib import suppress

from .git_folders import git_folder
from .runner import Git

_LARGEST_TEXT = 1 << 24


def as_checked_out(tree: Git) -> list[str]:
    """Returns the files with CRLF that have the very bytes of HEAD, and that `git add` might yet change."""
    index = git_folder(tree.folder) / "index"
    # An index has its paths in plain text, though it may leave out how one begins.
    if not (index.is_file() and b"attributes\0" in index.read_bytes()):
        return []
    fields = tree.attempt("diff-index", "-z", "--diff-filter=M", "--no-renames", "HEAD", "--")[1].split("\0")
    found = []
    for entry, path in zip(fields[::2], fields[1::2], strict=False):
        old_mode, mode, committed, staged, _ = entry[1:].split()
        # Git gives zeros where it would have to read the file.
        if old_mode == mode and mode.startswith("100") and not staged.strip("0"):
            with suppress(OSError):
                file = tree.folder / path
                if file.stat().st_size <= _LARGEST_TEXT and _is_blob(file.read_bytes(), committed):
                    found.append(path)
    return found


def _is_blob(content: bytes, blob: str) -> bool:
    algorithm = "sha1" if len(blob) == 40 else "sha256"
    return (
        b"\r\n" in content
        and hashlib.new(algorithm, b"blob %d\0" % len(content) + content).hexdigest() == blob
    )
