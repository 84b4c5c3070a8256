"""The verb `diff`: exact when piped, and in git's pager on a terminal."""

import json
import os
import subprocess
from pathlib import Path

from support.rig import COMMAND

FILES = {
    "picture.bin": bytes(range(256)) * 40,
    "latin1.txt": "café\r\nno line end".encode("latin-1"),
    "large.txt": b"a line of a file that is over five megabytes\n" * 130_000,
    "empty": b"",
    os.fsdecode(b"odd \xe9\x1b[31m\nname"): b"\x1b]0;title\x07\n",
}


def changed_worktree(rig, files):
    row = rig.finish("true", "--shell", "--worktree")
    for name, content in files.items():
        Path(row["cwd"], name).write_bytes(content)
    return row["id"], Path(row["cwd"])


def test_a_piped_diff_applies_byte_for_byte_whatever_the_users_settings(rig, repo):
    rig.commit({".gitattributes": "app.txt diff=loud\n", "moved.txt": "moved\n" * 9})
    for setting in ("diff.noprefix true", "diff.context 0", "color.ui always", "diff.loud.textconv rev"):
        rig.git("config", *setting.split())
    files = FILES | {"app.txt": (repo / "app.txt").read_bytes().replace(b"line 9\n", b"nine\n")}
    session, tree = changed_worktree(rig, files)
    (tree / "moved.txt").rename(tree / "there.txt")
    (tree / "there.txt").chmod(0o755)

    patch = subprocess.run([COMMAND, "diff", session], env=rig.env, capture_output=True, check=True).stdout
    subprocess.run(["git", "apply"], input=patch, cwd=repo, env=rig.env, check=True)
    assert {name: (repo / name).read_bytes() for name in files} == files
    assert os.access(repo / "there.txt", os.X_OK) and not (repo / "moved.txt").exists()

    whole = json.loads(rig.cli("diff", session, "--json").stdout)
    assert whole.pop("patch").encode(errors="surrogateescape") == patch
    assert whole == json.loads(rig.cli("diff", session, "--stat", "--json").stdout)
    assert (whole["files"], whole["added"], whole["removed"]) == (7, 130_004, 1)
    counts = [line.split(None, 2) for line in rig.cli("diff", session, "--stat").stdout.splitlines()]
    assert ["+1", "-0", "odd <E9>^[[31m^Jname"] in counts and counts[-1] == ["+130004", "-1", "in 7 files"]


def test_on_a_terminal_it_goes_to_gits_pager_as_plain_text(rig, repo, terminal):
    session, _ = changed_worktree(rig, {"new.txt": b"\x1b[2Jcaf\xe9\n"})
    rig.git("config", "core.pager", "sed s/^/core:$LESS:/")
    screen = terminal(f"agent-board diff {session}")
    screen.see("core:FRX:+^[[2Jcaf<E9>")
    assert "\x1b[32m+^[" in screen.screen("-e")
    rig.git("config", "pager.diff", "sed s/^/own:/")
    screen.run(f"agent-board diff {session}")
    screen.see("own:+++ b/new.txt")
    screen.run(f"GIT_PAGER=no-such-pager agent-board diff {session}")
    screen.see("Git's pager “no-such-pager” could not be run")
