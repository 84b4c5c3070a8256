"""Pi as people set it up: their agent files, settings, logins and slow extensions."""

import pytest
from agent_board.demo.model import call


@pytest.mark.core
def test_an_agent_written_for_another_tool_gets_what_its_author_meant(rig, model):
    (folder := rig.agent / "agents").mkdir()
    (folder / "noshell.md").write_text(
        "---\ndescription: Use when: tests fail\nmodel: inherit\ntools: all\ndisallowedTools: Bash\n"
        "inheritProjectContext: false\n---\nMend it."
    )
    (folder / "code.md").write_text("---\ntools: Read, Bash(git diff:*)\n---\nLook.")
    (rig.project / "AGENTS.md").write_text("A rule of the project.")
    assert "Bash(git diff:*)" in rig.refused("run", "@code task")

    model.on("lead", call("board_delegate", task="mend", agent="noshell"), "done")
    rig.finish("lead", "--delegate")
    (child,) = (request for request in model.requests if request.user_texts == ["mend"])
    assert sorted(child.tools) == ["board_ask", "edit", "read", "write"]
    assert "A rule of the project." in str(model.requests[0].body)
    assert "A rule of the project." not in str(child.body)
