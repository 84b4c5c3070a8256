"""What keeps a store that is on Slurm safe, and how Slurm's words are read."""

import math
import sqlite3
import subprocess
import sys
from contextlib import closing

import pytest
from agent_board.domain.errors import Refusal
from agent_board.persistence.settings import machine_from
from agent_board.persistence.store import Store
from agent_board.protocol.transport.shared_store import Byte, NodeLocks, require_safe, why_unsafe
from agent_board.protocol.transport.slurm import seconds_in


@pytest.mark.parametrize(
    ("kind", "options", "cause"),
    [
        ("nfs4", "rw,vers=4.2,hard,local_lock=none", None),
        ("nfs", "rw,vers=3,hard,nolock,local_lock=all", "keeps its locks to each node"),
        ("nfs", "rw,hard,local_lock=posix", "keeps its locks to each node"),
        ("nfs4", "rw,soft", "may drop writes"),
        ("nfs4", "rw,hard,nocto", "old files"),
        ("lustre", "rw,flock,lazystatfs", None),
        ("lustre", "rw,localflock", "keeps its locks to each node"),
        ("lustre", "rw,noflock", "without flock"),
        ("gpfs", "rw", None),
        ("ext4", "rw", None),
        ("beegfs", "rw", "not known to hold"),
        ("fuse.sshfs", "rw", "not known to hold"),
    ],
)
def test_a_file_system_is_taken_only_if_its_locks_hold_across_nodes(kind, options, cause):
    why = why_unsafe(kind, options.split(","))
    assert cause in why if cause else why is None


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux has /proc")
def test_a_folder_is_judged_by_the_mount_that_it_is_on(tmp_path):
    require_safe(tmp_path / "store")
    with pytest.raises(Refusal, match=r"is on proc, whose locks .* with --folder"):
        require_safe(tmp_path / "/proc/store")


def test_a_lock_is_seen_from_another_process_until_its_holder_dies(tmp_path):
    hold = f"import pathlib, sys; from {NodeLocks.__module__} import *; NodeLocks(pathlib.Path(sys.argv[1])).wait_for(Byte.JOB); print(flush=True); input()"
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with (
        closing(NodeLocks(tmp_path)) as locks,
        subprocess.Popen([sys.executable, "-c", hold, tmp_path], **pipes) as job,
    ):
        job.stdout.readline()
        assert (locks.is_taken(Byte.JOB), locks.is_taken(Byte.STORE)) == (True, False)
        job.kill()
        job.wait()
        assert not locks.is_taken(Byte.JOB)


def test_a_shared_store_has_no_shared_memory_and_undoes_a_dead_nodes_half_write(tmp_path):
    with closing(Store.open(tmp_path, is_shared=True)) as store:
        store.write({}, {"kept": 1})
        assert not list(tmp_path.glob("*-shm"))
    half = "import os, sqlite3, sys; db = sqlite3.connect(sys.argv[1]); db.execute('PRAGMA cache_size = 1'); db.execute('DELETE FROM records'); db.execute('INSERT INTO records VALUES (1, zeroblob(999999))'); os._exit(0)"
    subprocess.run([sys.executable, "-c", half, tmp_path / "board.db"], check=True)
    with (
        closing(sqlite3.connect(f"file:{tmp_path}/board.db?mode=ro", uri=True)) as db,
        pytest.raises(sqlite3.OperationalError),
    ):
        db.execute("SELECT * FROM records")
    with closing(Store.open(tmp_path, is_shared=True)) as store:
        assert store.load_records() == {"kept": 1}


def test_durations_are_read_as_squeue_writes_them():
    texts = ("0:07", "59:00", "8:00:00", "2-01:00:30", "UNLIMITED", "NOT_SET", "INVALID")
    assert list(map(seconds_in, texts)) == [7, 3540, 28_800, 176_430, math.inf, math.inf, 0]


@pytest.mark.parametrize(
    ("table", "cause"),
    [
        ({"slurm": "--array=1-9"}, "none of --array"),
        ({"slurm": "--arr=1-9"}, "none of --array"),
        ({"slurm": "-M other"}, "none of --array"),
        ({"slurm": "'unclosed"}, "options of sbatch"),
        ({"slurm": "", "kubernetes": "c", "image": "i"}, "needs one of"),
        ({"slurm": "", "folder": "relative"}, "all nodes share"),
        ({"kubernetes": "c"}, "needs an image"),
        ({"kubernetes": "c", "image": "i", "secret": "--all"}, "as Kubernetes has them"),
        ({"kubernetes": "c", "image": "i", "memory": "lots"}, "16Gi"),
        ({"ssh": "box", "image": "i"}, "image"),
    ],
)
def test_a_cluster_that_is_described_wrongly_is_refused(table, cause):
    with pytest.raises(Refusal, match=cause):
        machine_from("name", table, "config.toml")
