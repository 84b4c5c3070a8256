"""The files that a replica is given beside its commits, so that its worktrees get what a local one would.

    checkout/      Pi's resources and git's own files, as the user's checkout has them, and the listed files
    git/           hooks and patterns from its git folder, and git-crypt's keys if those are listed
    pi/            the user's own instructions, agents, skills and trust decision
    listed         as JSON, the paths of the listed files

The replica keeps them in its git folder, and copies the first two into place after each checkout.
"""

import hashlib
import json
import os
import re
import shutil
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path

from attrs import frozen

from ...domain.errors import Code, Refusal
from ...domain.machines import GIVEN
from ..files import names_in, read_text
from ..furnishings import users_excludes
from ..git_folders import shared_git_folder
from ..hooks import hooks_in_checkout
from ..making.pi_resources import resources_in
from ..making.worktrees import files_for_git
from ..runner import Git
from .parcels import copy_files, listed_files, within

_MOST_BYTES = 500 * 1024**2
_CRYPT_KEYS = ".git/git-crypt"
_SECRET = re.compile(r"/(\.env[^/]*|[^/]*\.env)(/|$)")


@frozen
class GivenFiles:
    # Each file or link, or a file's content, by its place among the given files.
    by_place: dict[str, Path | bytes]
    # It changes whenever one of them does.
    digest: str

    @property
    def has_crypt_keys(self) -> bool:
        return any(place.startswith("git/git-crypt/") for place in self.by_place)

    def write(self, folder: Path) -> None:
        for place, file in self.by_place.items():
            (folder / place).parent.mkdir(parents=True, exist_ok=True)
            if isinstance(file, bytes):
                (folder / place).write_bytes(file)
            else:
                shutil.copy(file, folder / place, follow_symlinks=False)


def find_given_files(
    source: Git, subfolders: Iterable[str], patterns: Sequence[str], for_pi: Mapping[str, Path | bytes]
) -> GivenFiles:
    """`subfolders` are those in which Pi will run, and `patterns` the `files` of the machine's settings."""
    root, repository, hooks = source.folder, shared_git_folder(source.folder), source.path_of("hooks")
    in_checkout = [each for each in patterns if not each.startswith(".git/")]
    found = {str(path.relative_to(root)) for each in in_checkout for path in root.glob(each.strip("/"))}
    listed = sorted(name for top in found for name, _ in _files_at(root / top, top, None))
    wanted = [
        *files_for_git(root, hooks),
        *(each for folder in subfolders for each in resources_in(root, Path(folder))),
    ]
    tops: dict[str, Path | bytes] = {f"pi/{place}": each for place, each in for_pi.items()}
    tops |= {f"git/info/{name}": repository / "info" / name for name in ("exclude", "attributes")}
    tops |= {"listed": json.dumps(listed).encode(), **{f"checkout/{name}": root / name for name in listed}}
    if not hooks_in_checkout(root, hooks):
        tops["git/hooks"] = hooks
    if any(each.startswith(_CRYPT_KEYS) for each in patterns):
        tops["git/git-crypt"] = repository / "git-crypt"
    if (users_patterns := Path(users_excludes(source))).is_file():
        tops["git/info/exclude"] = os.fsencode(
            f"{read_text(users_patterns)}\n{read_text(repository / 'info/exclude')}"
        )
    files: dict[str, Path | bytes] = {}
    for path in wanted:
        files |= _files_at(root / path, f"checkout/{path}", root)
    for place, top in tops.items():
        files |= {place: top} if isinstance(top, bytes) else dict(_files_at(top, place, None))
    # Pi's folders are no place for these, but skills do keep their keys there.
    allowed = {f"checkout/{name}" for name in listed}
    files = {place: each for place, each in files.items() if place in allowed or not _SECRET.search(place)}
    return GivenFiles(files, _digest_of(files))


def _files_at(path: Path, place: str, checkout: Path | None, depth: int = 0) -> Iterator[tuple[str, Path]]:
    """Yields each file under its place. A link is followed, unless it leads into `checkout`."""
    real = Path(os.path.realpath(path))
    if real.name == "auth.json" or path.name == ".git" or path.suffix == ".sample" or depth > 8:
        return
    if path.is_symlink() and checkout and real.is_relative_to(checkout) and not path.readlink().is_absolute():
        yield place, path
    elif real.is_file():
        yield place, real
    else:
        for name in sorted(names_in(real)):
            yield from _files_at(path / name, f"{place}/{name}", checkout, depth + path.is_symlink())


def _digest_of(files: Mapping[str, Path | bytes]) -> str:
    digest, sizes = hashlib.sha256(), Counter[Path]()
    for place, file in sorted(files.items()):
        if isinstance(file, Path):
            status = file.lstat()
            sizes[file.parent] += status.st_size
        digest.update(os.fsencode(place) + (file if isinstance(file, bytes) else b"%d" % status.st_ctime_ns))
    if sizes.total() > _MOST_BYTES:
        raise Refusal(
            "Pi's resources and the listed files are over 500 MiB, which is too much to send. "
            f"Most is in {sizes.most_common(1)[0][0]}.",
            Code.TOO_LARGE,
        )
    return digest.hexdigest()


def _areas(replica: Path) -> dict[Path, Path]:
    files = replica / GIVEN / "files"
    return {files / "checkout": replica, files / "git": replica / ".git"}


def replace_given_files(replica: Path, new: Path) -> None:
    """Takes away what the user no longer gives, such as a file that they have struck from the list."""
    files = replica / GIVEN / "files"
    for area, place in {**_areas(replica), files: files}.items():
        for name in set(listed_files(area)) - set(listed_files(new / area.relative_to(files))):
            within(place, name).unlink(missing_ok=True)
    copy_files(new, files)
    # Git-crypt needs its keys to check files out.
    copy_files(files / "git", replica / ".git")


def put_given_files_in_place(replica: Path) -> None:
    copy_files(replica / GIVEN / "files" / "checkout", replica)
