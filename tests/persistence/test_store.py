"""The store, its only writer and the search index, on real files."""

import sqlite3
import threading
from contextlib import closing

import pytest
import trio
from agent_board.actors.persister import Persister
from agent_board.domain.errors import Code, Refusal
from agent_board.persistence import search_index
from agent_board.persistence.store import Store, inspect
from attrs import evolve
from support.simulation import blank

PAGE = 4096


@pytest.fixture
def store(tmp_path):
    with closing(Store.open(tmp_path)) as opened:
        yield opened


@pytest.fixture
async def persister(store, nursery):
    running = Persister(store)
    nursery.start_soon(running.run)
    return running


def stored(store):
    return {session.id: session.name for session in store.load()[0]}, store.load_records()


@pytest.mark.parametrize("key", ["plain", "é日本", "caf\udce9", "\ud83d", "\udcc3\udca9", "nul\0byte", ""])
def test_any_key_is_found_replaced_and_removed(store, key):
    store.write({}, {key: 1, "é": "another"})
    store.write({}, {key: key})
    assert store.load_records() == {key: key, "é": "another"}
    store.write({}, {key: None})
    assert store.load_records() == {"é": "another"}


def test_a_key_that_was_stored_as_plain_text_is_still_replaced(store, tmp_path):
    with closing(sqlite3.connect(tmp_path / "board.db")) as db, db:
        db.execute("INSERT INTO records VALUES ('team/é', '1')")
    store.write({}, {"team/é": None})
    assert store.load_records() == {}


def test_a_damaged_record_is_named_and_hides_no_other(store, tmp_path):
    store.write({}, {"good": 1, "bad": 2})
    with closing(sqlite3.connect(tmp_path / "board.db")) as db, db:
        db.execute("UPDATE records SET value = CAST(x'7bff' AS TEXT) WHERE key = 'bad'")
    assert store.load_records() == {"good": 1}
    assert "“bad” is damaged" in inspect(tmp_path)[1][0]


def damaged_copies(whole):
    yield b"garbage!" * 20 + whole[160:]
    for size in (50, PAGE, len(whole) // 2, len(whole) - PAGE):
        yield whole[:size]
    yield whole.replace(b"CREATE TABLE records", b"CREATE \xff\xfeBLE records")
    for start in range(PAGE, len(whole), PAGE):
        yield whole[:start] + b"\xff" * PAGE + whole[start + PAGE :]


def test_damage_to_any_page_is_refused_with_the_remedy_and_left_untouched(store, tmp_path):
    store.write({key: blank(key) for key in "abcdef"}, {"draft": "text"})
    store.close()
    for number, content in enumerate(damaged_copies((tmp_path / "board.db").read_bytes())):
        (root := tmp_path / str(number)).mkdir()
        (root / "board.db").write_bytes(content)
        for use in (Store.open, inspect):
            with pytest.raises(Refusal, match=r"board\.db is damaged.*backup") as refused:
                use(root)
            assert refused.value.code is Code.STORE_FAILED
        assert (root / "board.db").read_bytes() == content


@pytest.mark.parametrize("use", [Store.open, inspect])
def test_a_folder_in_the_stores_place_is_refused(tmp_path, use):
    (tmp_path / "board.db").mkdir()
    with pytest.raises(Refusal, match="is not a file"):
        use(tmp_path)


async def test_a_bad_value_refuses_only_its_own_write_and_all_of_that(store, persister):
    refused = {}

    async def commit(key, record):
        try:
            await persister.commit({key: blank(key)}, {key: record})
        except Refusal as refusal:
            refused[key] = refusal.code

    persister.save_soon(evolve(blank("unfit"), name=object()))
    persister.save_soon(blank("unawaited"))
    async with trio.open_nursery() as nursery:
        for key, record in (("before", 1), ("bad", object()), ("after", 2)):
            nursery.start_soon(commit, key, record)
    await persister.save(blank("later"))
    sessions, records = stored(store)
    assert (set(sessions), records) == ({"unawaited", "before", "after", "later"}, {"before": 1, "after": 2})
    assert refused == {"bad": Code.STORE_FAILED}


async def test_when_the_store_fails_what_happened_is_kept_and_what_was_asked_is_refused(store, persister):
    store._db.execute("PRAGMA query_only = ON")
    persister.save_soon(evolve(blank("a"), name="happened"))
    with pytest.raises(Refusal, match="read-only"):
        await persister.commit({"a": evolve(blank("a"), name="asked")}, {"draft": 1})
    store._db.execute("PRAGMA query_only = OFF")
    await persister.flush()
    assert stored(store) == ({"a": "happened"}, {})


async def test_the_latest_write_of_a_session_wins(store, persister):
    persister.save_soon(blank("a"))
    await persister.commit({"a": None}, {})
    assert stored(store) == ({}, {})


async def test_busy_threads_do_not_hold_up_the_store(store, persister, nursery):
    shared, release = trio.to_thread.current_default_thread_limiter(), threading.Event()
    shared.total_tokens = 1
    nursery.start_soon(trio.to_thread.run_sync, release.wait)
    while shared.available_tokens:
        await trio.lowlevel.checkpoint()
    try:
        with trio.fail_after(60):
            await persister.save_records({"draft": 1})
    finally:
        release.set()
    assert store.load_records() == {"draft": 1}


class Transcripts:
    """Session files with a message a line, and a note of which the index has read."""

    def __init__(self, root):
        self.root, self.files, self.were_read = root, {}, []

    def add(self, session, text):
        self.files[session] = str(self.root / session)
        with (self.root / session).open("a") as file:
            file.write(text + "\n")

    def search(self, query):
        return set(search_index.search(self.root, self.files, self._read, query))

    def _read(self, file, start):
        self.were_read.append(file)
        for line in (self.root / file).read_text()[start:].splitlines(keepends=True):
            start += len(line)
            yield line, start

    def index_bytes(self):
        return b"".join(path.read_bytes() for path in self.root.glob("search.db*"))


@pytest.fixture
def transcripts(tmp_path):
    made = Transcripts(tmp_path)
    # In many steps, so that the index merges segments and frees pages that held the words.
    for step in range(40):
        made.add("kept", f"shared harmless {step} " * 50)
        made.add("purged", f"shared xyzzyplugh {step} " * 50)
        assert made.search("shared") == {"kept", "purged"}
    assert b"yzzyplugh" in made.index_bytes()
    del made.files["purged"], made.were_read[:]
    return made


def test_forgetting_a_session_erases_its_text_and_keeps_the_others_indexed(transcripts):
    search_index.forget(transcripts.root, "purged")
    assert b"yzzyplugh" not in transcripts.index_bytes()
    assert (transcripts.search("shared"), transcripts.were_read) == ({"kept"}, [])


def test_a_search_erases_a_session_that_was_never_forgotten(transcripts):
    assert transcripts.search("shared") == {"kept"}
    assert b"yzzyplugh" not in transcripts.index_bytes()


def test_a_damaged_index_is_dropped_by_a_purge_and_built_again(transcripts):
    with (transcripts.root / "search.db").open("r+b") as file:
        file.write(b"garbage")
    search_index.forget(transcripts.root, "purged")
    assert transcripts.index_bytes() == b""
    assert transcripts.search("harmless") == {"kept"}
