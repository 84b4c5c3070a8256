"""A *parcel* is a folder that crosses a link. This fills one, and turns it into bytes and back."""

import re
import shutil
import tarfile
import tempfile
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO

from ...domain.errors import Code, Refusal
from ...domain.text import one_line
from ..files import delete_folder, names_in
from ..runner import Git

_OBJECT_ID = re.compile(r"\b(?:[0-9a-f]{40}|[0-9a-f]{64})\b")


@contextmanager
def new_parcel(parcels: Path) -> Iterator[Path]:
    """Yields an empty folder in `parcels`, and deletes it afterwards."""
    parcels.mkdir(0o700, exist_ok=True)
    folder = Path(tempfile.mkdtemp(dir=parcels))
    try:
        yield folder
    finally:
        delete_folder(folder)


def write_archive(folder: Path, file: IO[bytes]) -> None:
    with tarfile.open(fileobj=file, mode="w") as archive:
        for path in listed_files(folder):
            entry = archive.gettarinfo(folder / path, path)
            if entry.issym():
                archive.addfile(entry)
                continue
            # It would otherwise be written as a link, if an earlier file is the same one.
            entry.type, entry.size = tarfile.REGTYPE, (folder / path).stat().st_size
            with (folder / path).open("rb") as content:
                archive.addfile(entry, content)


def read_archive(file: IO[bytes], folder: Path) -> None:
    """Writes nothing outside the folder. Tarfile's own filter would refuse a link that points out."""
    with tarfile.open(fileobj=file, mode="r") as archive:
        for entry in archive:
            path = within(folder, entry.name)
            path.parent.mkdir(parents=True, exist_ok=True)
            if entry.issym():
                path.symlink_to(entry.linkname)
            elif content := archive.extractfile(entry):
                with path.open("xb") as copy:
                    shutil.copyfileobj(content, copy)
                path.chmod(entry.mode & 0o777)


def within(folder: Path, name: str) -> Path:
    """Returns a path from another machine as one in the folder, or refuses if it would lead out of that."""
    path = folder / name
    if ".." in path.parts[len(folder.parts) :] or not path.parent.resolve().is_relative_to(folder.resolve()):
        raise Refusal(f"{one_line(name)} leads out of the folder that it belongs in.", Code.INVALID)
    return path


def copy_files(source: Path, destination: Path, paths: Iterable[str] | None = None) -> None:
    """Copies these files and links, or all, to the same places in another folder, replacing what is there."""
    for name in listed_files(source) if paths is None else paths:
        path = within(destination, name)
        path.parent.mkdir(parents=True, exist_ok=True)
        path.unlink(missing_ok=True)
        shutil.copy(source / name, path, follow_symlinks=False)


def listed_files(folder: Path, top: str = "") -> list[str]:
    """Returns the files and links at or under a path in a folder, relative to the folder."""
    path = folder / top
    if path.is_symlink() or path.is_file():
        return [top]
    return [each for name in sorted(names_in(path)) for each in listed_files(folder, str(Path(top, name)))]


def ids_in(text: str) -> set[str]:
    """Returns all in a text that could be the full id of one of git's objects."""
    return set(_OBJECT_ID.findall(text))


def objects_named_in(git: Git, text: str) -> dict[str, str]:
    """Returns the type of each of the repository's objects whose full id is in a text, by that id."""
    names = "".join(f"{name}\n" for name in ids_in(text))
    answers = git("cat-file", "--batch-check=%(objectname) %(objecttype)", stdin=names) if names else ""
    return {name: kind for name, kind in map(str.split, answers.splitlines()) if kind != "missing"}


def write_pack(git: Git, file: Path, tips: Iterable[str], known: Collection[str]) -> None:
    """Packs all that these objects need, but for what a repository has which has the `known` commits."""
    if wanted := set(tips).difference(known):
        revisions = [*wanted, *(f"^{each}" for each in objects_named_in(git, " ".join(known)))]
        file.parent.mkdir(parents=True, exist_ok=True)
        with file.open("wb") as pack:
            options = ("--quiet", "--revs", "--stdout", "--delta-base-offset")
            git("pack-objects", *options, stdin="".join(f"{each}\n" for each in revisions), into=pack)


def read_pack(git: Git, file: Path) -> None:
    if file.exists():
        git("index-pack", "--stdin", stdin=file)
