"""Runs the commands that the guide's pages give."""

import re
import subprocess
from pathlib import Path

from .rig import CHECKOUT, COMMAND, PATIENCE


def page(name):
    return CHECKOUT / f"docs/guide/{name}.md"


def follow_the_pages(rig, pages):
    """Runs the pages' shell blocks in one shell that stops at a failure. Returns what each command printed."""
    guide = "".join(each.read_text() for each in pages)
    blocks = re.findall(r"^```sh\n(.*?)^```", guide, re.M | re.S)
    commands = "".join(blocks).splitlines()
    # `set -e` overlooks a failure before `&&`, so each line is tested as a whole.
    script = "".join(f"{command} || exit\nprintf '\\0'\n" for command in commands)
    shell = subprocess.run(
        ["bash", "-c", script],
        env=rig.env | {"PATH": f"{Path(COMMAND).parent}:{rig.env['PATH']}"},
        cwd=rig.project,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        timeout=PATIENCE * 2,
    )
    *outputs, last = shell.stdout.split("\0")
    assert shell.returncode == 0, f"{commands[len(outputs)]}\n{last}"
    return dict(zip(commands, outputs, strict=True))
