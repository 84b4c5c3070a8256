"""Images reach the model with a task or a reply."""

import pytest
from support.images import images_in, png
from support.rig import eventually


def files(folder, *names):
    for shade, name in enumerate(names):
        (folder / name).write_bytes(png(shade))
    return [folder / name for name in names]


@pytest.mark.core
def test_an_image_is_kept_with_its_text_until_the_model_has_it(rig, model):
    first, second, third = files(rig.project, "a.png", "b.png", "c.png")
    assert "no model" in rig.refused("run", "--shell", "--image", first, "ls")
    model.on("Match", (gate := rig.gate()).turn, "Done")
    session = rig.run("Match @b.png.", "--image", first)
    gate.reached()
    assert images_in(model.requests[0]) == [png(0), png(1)]
    rig.cli("reply", session, "--follow-up", "--image", third, "And this")
    for file in (first, second, third):
        file.unlink()
    rig.kill_supervisor()
    gate.open()
    rig.until(session, state="idle", pending=0)
    assert images_in(model.requests[-1]) == [png(0), png(1), png(2)]
    assert "And this\n> [image]" in rig.cli("logs", session).stdout


def test_an_image_is_dropped_on_a_box_of_the_board(rig, model, terminal):
    rig.configure('worker = "hosted"')
    dropped, _ = files(rig.project, "Screen Shot.png", "logo.png")
    board = terminal()
    board.see("No sessions yet")
    board.type("Make it like ")
    board.paste(f"'{dropped}' ")
    board.see("New task with 1 image")
    board.press("Enter")
    board.see("Start a session")
    board.press("Enter")
    board.see("In Progress")
    assert images_in(model.requests[0]) == [png(0)]
    board.press("Space")
    board.see("continues the conversation")
    board.type("Add @log")
    board.see("logo.png")
    board.press("Tab")
    board.see("Reply with 1 image")
    board.press("Enter")
    eventually(lambda: images_in(model.requests[-1]) == [png(0), png(1)], "both images")
