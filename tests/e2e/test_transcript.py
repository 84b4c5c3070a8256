"""The transcript in a real terminal, with the theme and the nested calls of a real Pi."""

import json

from agent_board.demo.model import call
from support.rig import TOOLS, eventually


def test_the_transcript_has_the_users_theme_a_scripts_calls_and_a_search(rig, model, terminal, pi_version):
    built_in = f"pi-{pi_version}/node_modules/@earendil-works/pi-coding-agent/dist/modes/interactive/theme"
    theme = json.loads((TOOLS / built_in / "light.json").read_text()) | {"name": "mine"}
    theme["colors"] |= {"userMessageBg": 101, "toolPendingBg": 102, "toolSuccessBg": 103}
    (rig.agent / "themes").mkdir()
    (rig.agent / "themes" / "mine.json").write_text(json.dumps(theme))
    rig.pi_settings(theme="mine", defaultTools=["+codemode"])
    gate = rig.gate()
    (rig.project / "a.py").write_text("".join(f"line {number}\n" for number in range(20)))
    wait = rig.script("wait", gate.command)
    script = f'text(await tools.read({{path: "a.py"}}));\nawait tools.bash({{command: "{wait}"}});'
    model.on("task", call("codemode", code=script), "Finished")
    rig.run("task")
    board = terminal()

    def see_tint(number):
        eventually(lambda: f"48;5;{number}m" in board.screen("-e"), lambda: ascii(board.screen("-e")))

    board.selected("task")
    board.press("v")
    board.match(r"✓ read a.py [\d.]+m?s\n … \$ \S+/wait [\d.]+m?s")
    see_tint(101)
    see_tint(102)
    gate.open()
    board.see("Finished")
    assert "line 17" not in board.match(r"✓ \$ \S+/wait [\d.]+m?s")
    see_tint(103)
    board.press("/")
    board.send("LINE 17")
    board.see("line 17", "1 of 1", "n earlier")
