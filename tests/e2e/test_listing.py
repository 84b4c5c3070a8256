"""The verbs tell of a session what the board does."""


def test_a_shell_job_with_changes_is_ready_until_it_is_marked_done(rig, repo):
    job = rig.finish("echo new > new.txt", "--shell", "--worktree")["id"]
    rig.finish("true", "--shell", "--worktree")
    rig.until(job, lambda row: row["changes"] and row["changes"]["files"], state="completed")
    assert [row["id"] for row in rig.rows("is:ready")] == [job]
    assert job not in rig.cli("doctor", status=None).stdout
    rig.cli("done", job)
    assert rig.rows("is:ready") == []


def test_list_has_the_boards_badges_and_a_purge_goes_on_after_a_refusal(rig, repo):
    rig.git("config", "agent-board.check", "false")
    job = rig.finish("echo new > new.txt", "--shell", "--worktree")["id"]
    other = rig.finish("true", "--shell")["id"]
    rig.cli("merge", job, status=1)
    assert "[turned back]" in rig.cli("list").stdout

    purged = rig.cli("rm", "--purge", job, other, status=1)
    assert purged.stdout == f"Purged {other}.\n"
    assert job in purged.stderr
    assert [row["id"] for row in rig.rows()] == [job]


def test_a_queued_row_says_what_it_waits_for(rig):
    rig.configure("max_running = 1")
    first = rig.run((gate := rig.gate()).command, "--shell")
    gate.reached()
    waiting = [rig.run("true", "--shell"), rig.run("true", "--shell", "--after", first)]
    assert [rig.show(session)["waiting"] for session in (first, *waiting)] == [
        None,
        {"kind": "slot", "on": None, "until": None},
        {"kind": "session", "on": first, "until": None},
    ]
