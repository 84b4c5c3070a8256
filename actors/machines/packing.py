"""Puts sessions in a parcel for another machine, and reads them from one.

sessions.json      the `Manifest` below
pack               the objects of their records and luggage
conversations/ID   a session's file, or a shell job's output
luggage/NAME/      each worktree's luggage, by the name of its folder
lfs/ID/, kept/ID/  the Git LFS files among its records, and on the way home the files that were kept of it
"""

import hashlib
import json
import shutil
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path

from attrs import define, evolve

from ...domain.codec import strict_converter
from ...domain.errors import Code, Refusal
from ...domain.machines import Origin, is_listed
from ...domain.scheduling import placement, tasks
from ...domain.session.moving import with_paths
from ...domain.session.parts.notes import Topic
from ...domain.session.record import Session
from ...domain.text import one_line
from ...protocol.request import Json
from ...workspace import checkouts
from ...workspace.carrying import history, luggage, replicas
from ...workspace.carrying.parcels import copy_files, ids_in, listed_files, write_pack
from ...workspace.carrying.replicas import Given
from ...workspace.durability import flush_disk
from ...workspace.files import link_or_copy
from ...workspace.making import worktrees
from ...workspace.records.repository import Records
from ...workspace.runner import Git
from ..hub import Hub

_converter = strict_converter()


@define
class Manifest:
    # With the paths that they have on the sending machine.
    sessions: list[Json]
    # There: the folders that hold worktrees, any worktree that is elsewhere, and the user's checkouts.
    trees: list[str]
    worktrees: list[str]
    checkouts: list[str]
    # Each session's refs among its records.
    refs: dict[str, dict[str, str]]
    # The byte of its file at which a conversation in the parcel begins.
    conversation_from: int = 0


def session_json(session: Session) -> Json:
    record: Json = _converter.unstructure(session)
    return record


def session_from(record: Json) -> Session:
    return _converter.structure(record, Session)


def users_checkouts(hub: Hub, party: Sequence[Session]) -> list[str]:
    """Returns the checkouts that a party's work comes from, which on a machine is their replica."""
    ours = {each.work.checkout for each in party if each.work.is_in_worktree}
    works = (each.work for each in party)
    found = (
        *(work.worktree.source if work.worktree else work.checkout for work in works),
        *(
            each.family.deferred.checkout.root
            for each in party
            if each.family.deferred and each.family.deferred.checkout
        ),
    )
    theirs = (each for each in found if each and each not in ours and Path(each).parent not in hub.trees.all)
    return list(dict.fromkeys((*theirs, party[0].work.project)))


def _records_of(git: Git, hub: Hub, session: Session) -> Records:
    work, deferred = session.work, session.family.deferred
    folders = list(filter(None, [work.checkout, work.worktree.source if work.worktree else None]))
    base = work.base or (deferred.checkout.head if deferred and deferred.checkout else None)
    return Records.of(git, hub.folders.records(work.project), session.id, folders, base)


def pack_party(
    git: Git, hub: Hub, party: Sequence[Session], parcel: Path, given: Given, crossing: Sequence[str] | None
) -> None:
    """Fills a parcel with all that the sessions have.

    `crossing` has the paths and globs of the loose files that may go, or is None on the way home.
    """
    worktrees.require_repository(git)
    sources, sessions, texts = users_checkouts(hub, party), [each.draft() for each in party], {}
    for session in sessions:
        work, file = session.work, Path(session.conversation.file)
        session.notes.pop(Topic.MOVE, None)
        # These name the user's own files, as they were recorded to guard them.
        past = session.history
        unrecorded = past.unrecorded and evolve(past.unrecorded, checkout=None)
        session.history = evolve(past, open_run=evolve(past.open_run, checkout=None), unrecorded=unrecorded)
        if work.checkout and not work.is_in_worktree:
            _give_worktree(git, hub, session, parcel)
        if work.worktree and work.has_ready_worktree:
            folder = parcel / "luggage" / Path(work.worktree.path).name
            if not folder.exists():
                luggage.pack(_records_of(git, hub, session), work.worktree, folder, given.known_in)
                _hold_back(folder / "loose", crossing, session, hub)
            texts[session.id] = luggage.text_of(folder)
        if file.exists():
            link_or_copy(file, parcel / "conversations" / session.id)
        if crossing is None:
            copy_files(hub.folders.kept(session.id), parcel / "kept" / session.id)
    _pack_records(git, hub, sessions, parcel, given, texts, sources)


def pack_copy(git: Git, hub: Hub, session: Session, parcel: Path, size: int, digest: str) -> None:
    """Fills a parcel with a session's recorded runs, and its conversation beyond the hub's part."""
    start = 0
    with suppress(FileNotFoundError), Path(session.conversation.file).open("rb") as file:
        start = size if hashlib.sha256(file.read(size)).hexdigest() == digest else 0
        file.seek(start)
        (parcel / "conversations").mkdir()
        with (parcel / "conversations" / session.id).open("wb") as copy:
            shutil.copyfileobj(file, copy)
    _pack_records(
        git, hub, [session], parcel, replicas.last_given(git.folder), {}, [session.work.project], start
    )


def _give_worktree(git: Git, hub: Hub, session: Session, parcel: Path) -> None:
    """Has a session that works in the user's checkout go on in a worktree, with the files as they are."""
    work, checkout = session.work, checkouts.find_checkout(git.at(session.work.checkout or ""))
    if checkout is None or checkout.head is None:
        raise Refusal(
            f"{work.checkout} has no commit to start a worktree from. Commit first.", Code.WRONG_STATE
        )
    records = _records_of(git, hub, session)
    placement.plan_worktree(session, checkout, hub.trees.current)
    assert work.worktree
    work.worktree, work.base = evolve(work.worktree, status="ready"), checkout.head
    luggage.pack_checkout(records, checkout.root, parcel / "luggage" / Path(work.worktree.path).name)
    session.notes[Topic.MOVE] = (
        f"It has a worktree since it moved. What it had done is still in {checkout.root} too."
    )


def _hold_back(loose: Path, crossing: Sequence[str] | None, session: Session, hub: Hub) -> None:
    staying = [each for each in listed_files(loose) if crossing is not None and not is_listed(each, crossing)]
    for name in staying:
        (loose / name).unlink()
    if staying and session.work.worktree:
        session.notes[Topic.MOVE] = (
            f"Not listed in its machine's `files`, and so not there: {one_line(', '.join(staying), 200)}. "
            f"That is in {hub.folders.left_behind(session.work.worktree.path)} until it returns."
        )


def _pack_records(
    git: Git,
    hub: Hub,
    sessions: Sequence[Session],
    parcel: Path,
    given: Given,
    texts: Mapping[str, str],
    sources: list[str],
    conversation_from: int = 0,
) -> None:
    stored, known, refs = list(map(session_json, sessions)), given.known_in(), {}
    for session, record in zip(sessions, stored, strict=True):
        text = f"{json.dumps(record)} {texts.get(session.id, '')}"
        # Most that have not begun have nothing but a commit which the other side has too.
        if ids_in(text) - known or session.history.runs or session.id in texts:
            records = _records_of(git, hub, session)
            refs[session.id] = history.gather(records, text, known)
            copy_files(records.large_files, parcel / "lfs" / session.id)
    if tips := [tip for each in refs.values() for tip in each.values()]:
        write_pack(records.bare, parcel / "pack", tips, known)
    paths = [each.work.worktree.path for each in sessions if each.work.worktree]
    manifest = Manifest(stored, list(map(str, hub.trees.all)), paths, sources, refs, conversation_from)
    (parcel / "sessions.json").write_text(json.dumps(_converter.unstructure(manifest)))


def ids_of_sessions_in(parcel: Path) -> set[str]:
    return {each["id"] for each in json.loads((parcel / "sessions.json").read_bytes())["sessions"]}


def unpack_records(git: Git, hub: Hub, parcel: Path, origin: Origin) -> tuple[list[Session], Manifest]:
    """Returns the sessions in a parcel with this machine's paths, once it has their records."""
    worktrees.require_repository(git)
    manifest, trees = (
        _converter.structure(json.loads((parcel / "sessions.json").read_bytes()), Manifest),
        hub.trees.current,
    )
    places = dict.fromkeys(manifest.trees, str(trees)) | dict.fromkeys(manifest.checkouts, origin.source)
    places |= {path: str(trees / Path(path).name) for path in manifest.worktrees}
    sessions = [session_from(with_paths(each, places, origin.project)) for each in manifest.sessions]
    for session in sessions:
        tasks.check_id(session.id)
        if session.work.worktree and Path(session.work.worktree.path).parent != trees:
            raise Refusal(f"{session.id} names a worktree that is not among the board's.", Code.MALFORMED)
    carried = [(_records_of(git, hub, each), each) for each in sessions if each.id in manifest.refs]
    if carried:
        history.take_in([(records, manifest.refs[each.id]) for records, each in carried], parcel / "pack")
    for records, session in carried:
        copy_files(parcel / "lfs" / session.id, records.large_files)
    return sessions, manifest


def unpack_work(git: Git, hub: Hub, parcel: Path, sessions: Sequence[Session], manifest: Manifest) -> None:
    """Gives the repository the sessions' branches, and puts their luggage where their worktrees will be."""
    delivered = set()
    for session in (each for each in sessions if each.id in manifest.refs):
        records, worktree = _records_of(git, hub, session), session.work.worktree
        history.give_back(records, session)
        if worktree and worktree.status == "ready" and worktree.path not in delivered:
            delivered.add(worktree.path)
            luggage.deliver(records, worktree, parcel / "luggage" / Path(worktree.path).name)
        if (parcel / "kept" / session.id).exists():
            hub.folders.all_kept.mkdir(0o700, exist_ok=True)
            copy_files(parcel / "kept" / session.id, hub.folders.kept(session.id))
    # The other side deletes its own once it hears of the arrival.
    if manifest.refs:
        flush_disk(hub.folders.root)
