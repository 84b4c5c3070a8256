"""What comes from Pi, or goes to it, is bounded."""

import json
import shutil
import subprocess
import tempfile

import pytest
from agent_board.pi.agents import load_agents
from agent_board.pi.decoder import Lines
from support.rig import CHECKOUT, PATIENCE, TOOLS

NODE = shutil.which("node", path=TOOLS / "node/bin") or "node"


def with_link(serve, body):
    """Runs JavaScript with `link` connected to a server of its own, and returns the JSON that it prints."""
    with tempfile.TemporaryDirectory(dir="/tmp") as folder:
        program = f"""
            import {{ createServer }} from "node:net";
            import {{ Link }} from "{(CHECKOUT / "pi/extension/link.ts").as_uri()}";
            const finish = (value) => {{ console.log(JSON.stringify(value)); process.exit(0); }};
            const server = createServer({{ pauseOnConnect: true }}, {serve}).listen("{folder}/s");
            const link = new Link("{folder}/s", {{ type: "worker" }});
            await new Promise((connected) => link.socket.on("connect", connected));
            {body}
        """
        command = [NODE, "--input-type=module", "--eval", program]
        return json.loads(subprocess.check_output(command, timeout=PATIENCE))


def test_a_supervisor_that_does_not_read_is_spared_progress_and_at_last_hung_up_on():
    unsent = with_link(
        "() => {}",
        """
        const text = "x".repeat(1 << 20);
        for (let i = 0; i < 30; i++) link.send({ type: "message_update", text });
        const unsent = link.socket.writableLength;
        link.onLost = () => finish(unsent);
        for (let i = 0; i < 130; i++) link.send({ type: "message_end", text });
        """,
    )
    assert 8 << 20 < unsent < 10 << 20


def test_a_pi_that_never_takes_its_commands_hangs_up():
    serve = """(socket) => socket.on("error", () => {}).write('{"type": "prompt"}\\n'.repeat(20000))"""
    assert with_link(serve, "link.hold(); link.onLost = () => finish(link.held.length);") == 10_000


def test_a_line_that_never_ends_is_dropped_and_the_next_is_whole():
    lines = Lines(longest=10)
    assert [line for _ in range(100) for line in lines.feed(b"x" * 7)] == []
    assert lines.feed(b"end\nne") + lines.feed(b"xt\n") == [b"", b"next"]


@pytest.mark.parametrize("character", ["\0", "\ud83d"])
def test_an_agent_whose_prompt_cannot_reach_pi_is_skipped_by_name(tmp_path, character):
    agent = {"appendPromptUseDefault": False, "appendPromptTemplate": f"Be {character} brief"}
    (tmp_path / "agents.json").write_text(json.dumps({"agents": {"odd": agent}}))
    (problem,) = load_agents(tmp_path, str(tmp_path)).problems
    assert "The agent odd" in problem
    assert f"U+{ord(character):04X}" in problem
