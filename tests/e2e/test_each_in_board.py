"""Starting a session for each item of a list, from the Start dialog."""


def test_pasted_and_typed_items_each_get_a_session_and_a_worktree(rig, repo, model, terminal):
    board = terminal(size=(80, 24))
    board.see("scripted/large")
    board.send("Port {item} now")
    board.see("❯ Items", "paste a list")
    board.paste(" a.js\r\n\r\nb.js \n")
    board.see("2 items", "a.js, b.js", "one for each item")
    board.escape("Start a session")
    board.press("Enter")
    board.see("2 items")
    board.press("Up")
    board.send("c.js")
    board.see("Enter on an empty line")
    board.press("Enter")
    board.see("3 items")
    board.press("Enter")
    names = ["a.js", "b.js", "c.js"]
    board.gone("Port {item}")
    board.see(*names)
    rows = [rig.settled(name) for name in names]
    assert [rig.said(row["id"]) for row in rows] == [[f"Port {name} now"] for name in names]
    assert len({row["worktree"]["path"] for row in rows}) == 3
    assert len({tuple(row["tags"]) for row in rows}) == 1

    board.send("Again {item}")
    board.see("paste a list")
