"""Completions and the Start dialog's fields, as far as real Pi."""


def test_what_is_completed_and_filled_in_reaches_the_session(rig, repo, terminal):
    rig.commit({"my docs/plan.md": "A plan.\n", ".pi/prompts/mend.md": "Mend this: $@"})
    rig.trust({repo: True})
    (skill := rig.agent / "skills/tidy").mkdir(parents=True)
    (skill / "SKILL.md").write_text("---\nname: tidy\ndescription: Tidies up\n---\nSweep first.")
    board = terminal(size=(80, 24))
    board.see("New task")
    board.type("/tid")
    board.see("→ /skill:tidy", "Tidies up")
    board.press("Tab")
    board.type("@plan")
    board.see("→ my docs/plan.md")
    board.press("Tab", "Enter")
    board.see("Confinement  off")
    for steps, text in ((9, "Chores"), (8, "home,small"), (7, "touch checked.txt")):
        board.press(*["Up"] * steps)
        board.send(text)
    board.press("Enter")
    board.selected("Chores")
    row = rig.settled("Chores")
    assert (row["tags"], row["launch"]["check"]) == (["home", "small"], "touch checked.txt")
    (first,) = rig.said("Chores")
    assert "Sweep first." in first
    assert first.endswith('"my docs/plan.md"')
    assert "@" not in first

    board.press("Space")
    board.type("/men")
    board.see("→ /mend")
    board.press("Tab")
    # Only the session's worktree has this file. The list is open, and Enter sends all the same.
    board.type("@checked")
    board.see("→ checked.txt")
    board.press("Enter")
    board.see("Heard: Mend this: @checked")
