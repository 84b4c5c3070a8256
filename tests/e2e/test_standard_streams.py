"""Verbs whose standard streams are closed, full, or read by nobody."""

import os
import subprocess
from pathlib import Path

import pytest
from support.rig import COMMAND, PATIENCE

needs_dev_full = pytest.mark.skipif(not Path("/dev/full").exists(), reason="This system has no /dev/full.")


def sh(rig, line, stdout=subprocess.PIPE):
    """Runs a verb with a shell's redirections. Returns its status and the lines of its stderr."""
    done = subprocess.run(
        ["sh", "-c", f'exec "$0" {line}', COMMAND],
        env=rig.env,
        cwd=rig.project,
        stdin=subprocess.DEVNULL,
        stdout=stdout,
        stderr=subprocess.PIPE,
        text=True,
        timeout=PATIENCE,
    )
    return done.returncode, done.stderr.splitlines()


def complaint(rig, line):
    status, lines = sh(rig, line)
    assert (status, len(lines)) == (1, 1), (line, lines)
    return lines[0]


def unread(rig, line):
    reader, writer = os.pipe()
    os.close(reader)
    with os.fdopen(writer) as pipe:
        return sh(rig, line, pipe)


def test_a_verb_with_no_streams_at_all_starts_a_supervisor_that_works(rig):
    assert sh(rig, "run task --name quiet --wait <&- >&- 2>&-") == (0, [])
    assert rig.said("quiet") == ["task"]
    assert sh(rig, "run --shell false --wait <&- >&- 2>&-") == (1, [])


def test_a_closed_stream_that_a_verb_needs_is_refused_with_the_remedy(rig):
    job = rig.settled(rig.run("echo words", "--shell"))["id"]
    for verb in ("list", "events", f"logs -f {job}", "card list --json", "completions bash"):
        assert "Standard output is closed" in complaint(rig, f"{verb} >&-")
    assert "Standard input is closed" in complaint(rig, "run - <&-")
    assert "Standard input can't be read" in complaint(rig, "run - 0>/dev/null")
    for redirection in ("<&-", ">&-"):
        assert "needs a terminal" in complaint(rig, redirection)


def test_a_reader_that_leaves_ends_a_listing_quietly_and_cuts_no_action_short(rig):
    jobs = [rig.run("true", "--shell") for _ in range(2)]
    for verb in ("events", "--help", f"pin {' '.join(jobs)}"):
        assert unread(rig, verb) == (0, [])
    assert [rig.show(job)["pinned"] for job in jobs] == [True, True]


@needs_dev_full
def test_a_full_output_fails_and_says_whether_the_verb_was_carried_out(rig, repo):
    assert "was carried out" in complaint(
        rig, "run --shell --worktree --name job 'echo new > app.txt' >/dev/full"
    )
    rig.settled("job")
    for verb in ("diff job", "events", "--version"):
        assert "No space left on device" in complaint(rig, f"{verb} >/dev/full")
    assert sh(rig, "show nobody 2>/dev/full") == (1, [])
    assert sh(rig, "no-such-verb 2>/dev/full") == (2, [])


def test_an_output_that_cannot_show_a_character_gets_a_stand_in(rig):
    job = rig.run("true", "--shell", "--name", "日本")
    assert f"{job}  ??" in rig.cli("show", job, env={"PYTHONIOENCODING": "latin-1"}).stdout
