"""Takes files or a hunk out of a worktree's work, and brings them back.

It goes in two steps. `plan` changes no file: it works out the tree that the worktree is to have, and puts
what will be taken out among the session's records, as a commit whose diff is exactly that. `carry_out` then
writes the files, and can be repeated after a crash.
"""

import json
import os
from pathlib import Path

from attrs import evolve

from ...domain.errors import Code, Refusal
from ...domain.review.comments import Place, path_within
from ...domain.review.discarding import Discarded, DiscardPlan, DiscardRequest, ShownHunk
from ...domain.review.patches import HUNK_HEADER, NO_FILE, SUBMODULE, ChangedFile, Hunk, without_hunk
from ...domain.session.record import Session
from ..drafts import drafts, put_in_place
from ..hooks import without_hooks
from ..own_git.folder import OwnGit
from ..records.repository import Records
from ..runner import OWN_IDENTITY, Git, GitFailed, reason_in
from .trees import (
    Trees,
    checked_id,
    compare,
    list_changes,
    put_in_index,
    staged,
    text_of,
    with_changes,
    work_of,
)


def plan(records: Records, session: Session, request: DiscardRequest) -> DiscardPlan:
    with records.writing():
        return _plan(records, session, request)


def _plan(records: Records, session: Session, request: DiscardRequest) -> DiscardPlan:
    assert session.work.checkout
    git = records.git
    tree = git.at(session.work.checkout)
    if not tree.folder.exists():
        raise Refusal(f"{tree.folder} is gone. A reply to {session.id} makes it again.", Code.WRONG_STATE)
    work, refs = work_of(tree, session), _refs_of(records)
    if request.undo and not refs:
        raise Refusal(f"Nothing has been discarded from {session.id}.", Code.WRONG_STATE)
    if request.undo:
        goal = _with_discard_undone(records, tree, work.after, refs[-1])
    elif request.hunk:
        goal = with_changes(git, work.after, _reverting_hunk(git, tree, work.after, request.hunk))
    else:
        goal = with_changes(git, work.after, _reverting_paths(tree, work, request.paths))
    changes = list_changes(git, Trees(work.after, goal))
    _require_nothing_lost(tree.folder, changes)
    if request.undo:
        ref = refs[-1]
    else:
        ref = f"{records.ref('discarded')}/{int(refs[-1].rpartition('/')[2]) + 1 if refs else 1}"
        rest = _commit(git, goal, f"The work of {session.id} that was kept")
        discarded = _commit(git, work.after, f"Discarded from {session.id}", rest)
        as_on_disk = with_changes(git, work.after, _unfiltered(tree, changes))
        records.keep(_ref_of_bytes(ref), _commit(git, as_on_disk, "The same files before any filter"))
        records.keep(ref, discarded)
    paths = tuple(each.path for each in changes)
    was_pushed = not request.undo and _was_pushed(tree, session, work.before, paths)
    return DiscardPlan(Discarded(request.key, ref, paths, was_pushed), work.after, goal)


def carry_out(records: Records, session: Session, planned: DiscardPlan, *, is_undo: bool) -> None:
    assert session.work.checkout
    git = records.git
    tree = without_hooks(git.at(session.work.checkout))
    changes = list_changes(git, Trees(planned.before, planned.after))
    with staged(tree, session) as scratch:
        now = scratch("write-tree")
        edited = {each.path for each in list_changes(git, Trees(planned.before, now)) if each.mode != NO_FILE}
        unfinished = {each.path for each in list_changes(git, Trees(now, planned.after))}
        if paths := sorted(edited & unfinished & set(planned.outcome.paths)):
            raise Refusal(f"{Place(paths[0])} changed meanwhile. Look at it again.", Code.WRONG_STATE)
        put_in_index(scratch, changes)
        with drafts(scratch, [each.path for each in changes if each.mode != NO_FILE]) as folder:
            if is_undo:
                _write_very_bytes(records, planned, folder)
            put_in_place(folder, tree.folder, [each.path for each in changes])
    OwnGit.beside(tree.folder).note_discarded(planned.outcome.paths)
    # The index is about to name these files, so the worktree's own git must have them.
    records.lend(each.blob for each in changes if each.mode != NO_FILE)
    # Or the session's next commit would bring back what it had staged.
    put_in_index(tree, changes)
    if is_undo:
        for ref in (planned.outcome.ref, _ref_of_bytes(planned.outcome.ref)):
            records.bare("update-ref", "-d", ref)


def _ref_of_bytes(ref: str) -> str:
    return ref.replace("/discarded/", "/discarded-bytes/")


def _unfiltered(tree: Git, changes: list[ChangedFile]) -> list[ChangedFile]:
    """Returns, for the files that are about to change, entries with their very bytes."""
    files = [
        each for each in changes if each.old_mode.startswith("100") and (tree.folder / each.path).is_file()
    ]
    quoted = "".join(f"{json.dumps(each.path, ensure_ascii=False)}\n" for each in files)
    blobs = tree("hash-object", "-w", "--no-filters", "--stdin-paths", stdin=quoted).split()
    return [evolve(each, mode=each.old_mode, blob=blob) for each, blob in zip(files, blobs, strict=True)]


def _write_very_bytes(records: Records, planned: DiscardPlan, folder: Path) -> None:
    """Gives each draft that comes back unchanged whatever a filter had taken out of it."""
    git, ref = records.git, planned.outcome.ref
    filtered, as_on_disk = records.bare.commit(ref), records.bare.commit(_ref_of_bytes(ref))
    if not (filtered and as_on_disk):
        return
    merged = {each.path for each in list_changes(git, Trees(filtered, planned.after))}
    for each in list_changes(git, Trees(filtered, as_on_disk)):
        if each.path not in merged and (folder / each.path).is_file():
            with (folder / each.path).open("wb") as file:
                status, _, errors = git.attempt("cat-file", "blob", each.blob, into=file)
            if status:
                raise GitFailed(reason_in(errors))


def _was_pushed(tree: Git, session: Session, base: str, paths: tuple[str, ...]) -> bool:
    assert session.work.worktree
    pushed = tree("for-each-ref", "--format=%(objectname)", f"refs/remotes/**/{session.work.worktree.branch}")
    log = ("log", "--format=", "--name-only", "-z", "--no-renames", "--no-show-signature")
    return bool(pushed) and not set(paths).isdisjoint(tree.names(*log, *pushed.split(), f"^{base}", "--"))


def _reverting_paths(tree: Git, work: Trees, paths: tuple[str, ...]) -> list[ChangedFile]:
    """Returns the changes that put files back to the base. Either name of a renamed file stands for both."""
    if not paths:
        raise Refusal("Name at least one file to discard.", Code.INVALID)
    changes, names = list_changes(tree, work, renames=True), set[str]()
    for given in paths:
        path = path_within(str(tree.folder), given)
        pairs = [(each.path, each.old_path) for each in changes]
        matching = [pair for pair in pairs if any(_is_within(name, path) for name in pair)]
        if not matching:
            raise Refusal(
                f"The session has not changed {Place(path)}, so nothing was discarded. "
                "Give the path as `diff` shows it.",
                Code.NOT_FOUND,
            )
        names.update(*matching)
    return [each for each in list_changes(tree, Trees(work.after, work.before)) if each.path in names]


def _is_within(name: str, path: str) -> bool:
    return path == "." or f"{name}/".startswith(f"{path}/")


def _reverting_hunk(git: Git, tree: Git, now: str, shown: ShownHunk) -> list[ChangedFile]:
    trees, name = Trees(checked_id(shown.before), checked_id(shown.after)), Place(shown.path)
    if any(each.path == shown.path for each in list_changes(git, Trees(trees.after, now))):
        raise Refusal(f"{name} has changed since it was shown. Look at it again.", Code.WRONG_STATE)
    file = next((each for each in compare(tree, trees) if each.path == shown.path), None)
    hunks = map(Hunk.of, HUNK_HEADER.finditer(file.hunks if file else ""))
    hunk = next((each for each in hunks if each.new_start == shown.line), None)
    if file is None or hunk is None:
        raise Refusal(f"{name} has no hunk at line {shown.line}.", Code.NOT_FOUND)
    # A file that was added, deleted or turned into a link is one change.
    if file.mode[:2] != file.old_mode[:2]:
        return [evolve(file, mode=file.old_mode, blob=file.old_blob)]
    old, new = _content(git, file.old_blob), _content(git, file.blob)
    if text_of(tree, trees.after, file.path) != new.removesuffix("\n"):
        raise Refusal(f"{name} is shown through a filter, so only all of it can be discarded.", Code.INVALID)
    blob = git("hash-object", "-w", "--no-filters", "--stdin", stdin=without_hunk(old, new, hunk))
    return [evolve(file, blob=blob)]


def _content(git: Git, blob: str) -> str:
    # This form puts a newline after the content, so the content's own last one is not lost.
    return git("cat-file", "--batch", stdin=blob).partition("\n")[2]


def _with_discard_undone(records: Records, tree: Git, now: str, ref: str) -> str:
    discarded = records.bare("rev-parse", "--verify", ref)
    ours = _commit(records.git, now, "The work as it is now", f"{discarded}^")
    status, merged, _ = tree.attempt("merge-tree", "--write-tree", "--no-messages", ours, discarded)
    if status:
        raise Refusal(
            f"The same lines have changed since they were discarded. "
            f"`{records.command_to_show(ref)}` has them.",
            Code.CONFLICT,
        )
    return merged


def _require_nothing_lost(root: Path, changes: list[ChangedFile]) -> None:
    """Refuses to write where something stands that no tree has, and so no ref would keep."""
    removed = {root / each.path for each in changes if each.mode == NO_FILE}
    for change in changes:
        if SUBMODULE in (change.mode, change.old_mode):
            raise Refusal(
                f"{Place(change.path)} is a repository of its own. Have the session put it back.",
                Code.INVALID,
            )
        if change.old_mode == NO_FILE and (unseen := _in_the_way(root, change.path) - removed):
            name = str(min(unseen).relative_to(root))
            raise Refusal(
                f"{Place(name)} would be overwritten, and git ignores it. Move it away first.",
                Code.IN_THE_WAY,
                files=[name],
            )


def _in_the_way(root: Path, path: str) -> set[Path]:
    """Returns the files that would have to go for a new one to be made at this path."""
    for step in (*reversed(Path(path).parents[:-1]), Path(path)):
        if _is_leaf(root / step):
            return {root / step}
    return set(filter(_is_leaf, (root / path).rglob("*")))


def _is_leaf(path: Path) -> bool:
    return path.is_symlink() or (os.path.lexists(path) and not path.is_dir())


def _commit(git: Git, tree: str, message: str, *parents: str) -> str:
    options = [word for parent in parents for word in ("-p", parent)]
    return git.using(**OWN_IDENTITY)("commit-tree", "--no-gpg-sign", "-m", message, *options, tree)


def _refs_of(records: Records) -> list[str]:
    """Returns the refs of a session's discards, the oldest first."""
    listing = ("for-each-ref", "--format=%(refname)", "--sort=version:refname")
    return records.bare(*listing, f"{records.ref('discarded')}/").split()
